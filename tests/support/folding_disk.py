"""folding_disk.py BACKING MOUNT: serves a disk that keeps the case of names and ignores it."""

import os
import sys

from fuse import FUSE, Operations

_FIELDS = ("mode", "ino", "nlink", "uid", "gid", "size", "atime", "mtime", "ctime")


def stored(path):
    folder = sys.argv[1]
    for name in filter(None, path.split("/")):
        present = os.listdir(folder) if os.path.isdir(folder) else ()
        same = (other for other in present if other.casefold() == name.casefold())
        folder = os.path.join(folder, next(same, name))
    return folder


def by_path(function):
    return staticmethod(lambda path, *rest: function(stored(path), *rest))


class Disk(Operations):
    chmod, chown, mkdir, open = map(by_path, (os.chmod, os.lchown, os.mkdir, os.open))
    readlink, rmdir, unlink = map(by_path, (os.readlink, os.rmdir, os.unlink))

    def getattr(self, path, handle=None):
        status = os.lstat(stored(path))
        return {f"st_{field}": getattr(status, f"st_{field}") for field in _FIELDS}

    def readdir(self, path, handle):
        return [".", "..", *os.listdir(stored(path))]

    def rename(self, old, new):
        source, target = stored(old), stored(new)
        if source == target:
            target = os.path.join(os.path.dirname(target), os.path.basename(new))
        os.rename(source, target)

    def symlink(self, path, destination):
        os.symlink(destination, stored(path))

    def link(self, path, original):
        os.link(stored(original), stored(path))

    def utimens(self, path, times=None):
        os.utime(stored(path), times, follow_symlinks=False)

    def truncate(self, path, length, handle=None):
        os.truncate(stored(path), length)

    def create(self, path, mode, info=None):
        return os.open(stored(path), os.O_RDWR | os.O_CREAT, mode)

    def read(self, path, size, offset, handle):
        return os.pread(handle, size, offset)

    def write(self, path, data, offset, handle):
        return os.pwrite(handle, data, offset)

    def release(self, path, handle):
        os.close(handle)


uncached = dict.fromkeys(("entry_timeout", "attr_timeout", "negative_timeout"), 0)
FUSE(Disk(), sys.argv[2], foreground=True, use_ino=True, **uncached)
