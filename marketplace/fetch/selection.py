"""Which files of a commit a checkout holds."""

import os
import re
from collections.abc import Iterable
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from marketplace.fetch import modes
from marketplace.model.content import is_within
from marketplace.system import trees

_SETTINGS_FILES = (".gitattributes", ".gitmodules")


class Selection(NamedTuple):
    """These files and folders, with the links and git's own files on the way to them."""

    paths: tuple[str, ...] = ()  # none stands for all
    is_cone: bool = False  # whether every file on the way counts, as in `git sparse-checkout`

    @classmethod
    def of(cls, paths: Iterable[str], *, is_cone: bool = False) -> "Selection":
        named = {PurePosixPath(path) for path in paths}
        outermost = sorted(str(path) for path in named if named.isdisjoint(path.parents))
        return cls(() if "." in outermost else tuple(outermost), is_cone)

    def covers(self, path: str) -> bool:
        return not self.paths or any(is_within(path, each) for each in self.paths)

    def holds(self, file: str) -> bool:
        if self.covers(file):
            return True
        parent, _, name = file.rpartition("/")
        if self.is_cone or name in _SETTINGS_FILES:
            return not parent or self._leads_through(parent)
        return self._leads_through(file)

    def patterns(self) -> bytes:
        """The same, as a sparse-checkout file."""
        paths, lines = list(map(PurePosixPath, self.paths)), []
        for parent in map(_escaped, sorted({p for path in paths for p in path.parents})):
            if self.is_cone:
                lines += [f"{parent}/*", f"!{parent}/*/"]
                continue
            if parent:
                lines += [parent, f"!{parent}/"]
            lines += (f"{parent}/{name}" for name in _SETTINGS_FILES)
        return os.fsencode("\n".join([*lines, *map(_escaped, paths), ""]))

    def with_link_targets(self, checkout: Path) -> "Selection":
        """A plugin may link to files elsewhere in its repository."""
        if not self.paths:
            return self
        disk = modes.disk()
        root, targets = Path(disk.resolve(checkout)), []
        for link in (Path(entry) for entry in trees.walk(root) if disk.is_link(entry)):
            target, name = Path(disk.resolve(link)), link.relative_to(root).as_posix()
            if not target.is_relative_to(root):
                continue
            inside = target.relative_to(root)
            if not self.covers(name):
                behind = (PurePosixPath(p) for p in self.paths if p.startswith(f"{name}/"))
                targets += [(inside / path.relative_to(name)).as_posix() for path in behind]
            elif target not in link.parents:
                targets.append(inside.as_posix())
        return Selection.of([*self.paths, *(path for path in targets if "\n" not in path)])

    def _leads_through(self, folder: str) -> bool:
        return any(path.startswith(f"{folder}/") for path in self.paths)


def _escaped(path: PurePosixPath) -> str:
    return "".join("/" + re.sub(r"([*?[\\ ])", r"\\\1", part) for part in path.parts)
