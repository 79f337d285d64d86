"""Every difference between Linux, macOS and Windows. No other module asks which this is."""

import errno
import os
import re
import stat
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from marketplace.model.errors import MktError

if TYPE_CHECKING:
    from subprocess import Popen

Kill = Callable[[], object]

# Windows has no run bit, and makes links only in Developer Mode.
HAS_MODES_AND_LINKS = sys.platform != "win32"
HAS_KEYCHAIN = sys.platform == "darwin"
HAS_CERTIFICATE_FOLDER = sys.platform == "linux"
# Python's own ssl module reads the system's certificate store only on Windows.
HAS_CERTIFICATE_STORE = sys.platform == "win32"
BINARY: int = getattr(os, "O_BINARY", 0)
# Elsewhere the locale says what a pipe carries. On Windows it names a code page that few read.
OUTPUT_ENCODING = "utf-8" if sys.platform == "win32" else None

_POLICY_FOLDERS = {
    "darwin": "/Library/Application Support/ClaudeCode",
    "win32": r"C:\Program Files\ClaudeCode",
}
POLICY_FOLDER = Path(_POLICY_FOLDERS.get(sys.platform, "/etc/claude-code"))
POLICY_KEY = r"SOFTWARE\Policies\ClaudeCode"

_WHOLE_PATH = "\\\\?\\"
_NOT_A_WINDOWS_NAME = r'(?i)[<>:"|?*\\\x00-\x1f]|[. ]$|^(con|prn|aux|nul|(com|lpt)\d) *(\.|$)'
_SCANNER_PAUSES = (0.05, 0.2, 1.0)
_CREATE_SUSPENDED, _SYNCHRONIZE, _WAIT_TIMEOUT, _ACCESS_DENIED = 0x4, 0x100000, 0x102, 5

# Files


def long_path(path: Path | str) -> str:
    """The spelling that Windows takes beyond 260 characters. Add to it only by os.path.join."""
    if sys.platform != "win32" or str(path).startswith(_WHOLE_PATH):
        return str(path)
    whole = os.path.abspath(path)
    return _WHOLE_PATH + (f"UNC{whole[1:]}" if whole.startswith("\\\\") else whole)


def can_name_file(name: str) -> bool:
    return sys.platform != "win32" or not re.search(_NOT_A_WINDOWS_NAME, name)


def rename(source: Path, target: Path) -> None:
    if sys.platform != "win32":
        return os.replace(source, target)
    for pause in (0, *_SCANNER_PAUSES):  # a virus scanner holds new files for a moment
        time.sleep(pause)
        with suppress(PermissionError):
            return os.replace(source, target)
    held = target if os.path.lexists(target) else source
    cause = "it is read-only, or another program has it open. Close that program and try again"
    raise PermissionError(errno.EACCES, cause, str(held))


def unlink(path: Path | str) -> None:
    if sys.platform == "win32" and not os.path.islink(path):  # which keeps read-only files
        os.chmod(path, stat.S_IWRITE)
    os.unlink(path)


def copy_owner(original: os.stat_result, duplicate: Path | str) -> None:
    if sys.platform != "win32":
        os.chown(duplicate, original.st_uid, original.st_gid)


def has_our_group(status: os.stat_result) -> bool:
    return sys.platform == "win32" or status.st_gid == os.getegid()


def shares_local_settings(checkout: Path) -> bool:
    """Whether Claude Code keeps one local settings file for all the folders of a checkout."""
    if sys.platform == "win32":
        return False
    paths = (checkout, checkout / ".git", checkout / ".claude")
    return all(path.stat().st_uid == os.geteuid() for path in paths if path.exists())


# Accounts and limits


def is_root() -> bool:
    return sys.platform != "win32" and os.geteuid() == 0


def find_user(uid: int) -> tuple[str, str, list[int]] | None:
    """Their name, home and groups, the main group first."""
    if sys.platform != "win32":
        import pwd

        with suppress(KeyError):
            name, _, _, gid, _, home, _ = pwd.getpwuid(uid)
            return name, home, [gid, *os.getgrouplist(name, gid)]
    return None


def switch_user(uid: int, groups: list[int]) -> None:
    if sys.platform != "win32":
        os.setgroups(list(dict.fromkeys(groups)))
        os.setgid(groups[0])
        os.setuid(uid)


def address_space_limit() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if limit == resource.RLIM_INFINITY else limit


# Programs


def ignore_programs_in_working_folder() -> None:
    """Windows looks there first, for mkt and for all that it starts. It may be a stranger's."""
    if sys.platform == "win32":
        os.environ["NODEFAULTCURRENTDIRECTORYINEXEPATH"] = "1"


def program_files(name: str) -> list[str]:
    if sys.platform == "win32":
        return [name + suffix for suffix in (".com", ".exe", ".bat", ".cmd")]
    return [name]


def command_line(words: Sequence[str | Path]) -> str | Sequence[str | Path]:
    """cmd.exe reads the arguments of a batch file, such as npm.cmd. Quotes make them inert."""
    if sys.platform != "win32" or Path(words[0]).suffix not in (".bat", ".cmd"):
        return words
    for word in words[1:]:
        if re.search(r'["%!\x00-\x1f]|\\$', str(word)):
            message = f"{Path(words[0]).name} cannot be given {word}, which cmd.exe would act on."
            raise MktError("error_validation", message)
    return " ".join(f'"{word}"' for word in words)


def start(command: str | Sequence[str | Path], **options: Any) -> tuple["Popen[bytes]", Kill]:
    """A string goes to the shell. Also returns what kills the program with all that it started."""
    import signal
    from subprocess import Popen

    shell = isinstance(command, str)
    if sys.platform != "win32":
        child = Popen(command, shell=shell, start_new_session=True, **options)
        return child, lambda: os.killpg(child.pid, signal.SIGKILL)
    import ctypes
    import weakref

    kernel = ctypes.windll.kernel32
    child = Popen(command, shell=shell, creationflags=_CREATE_SUSPENDED, **options)
    job, handle = kernel.CreateJobObjectW(None, None), int(vars(child)["_handle"])
    weakref.finalize(child, kernel.CloseHandle, job)
    is_in_job = kernel.AssignProcessToJobObject(job, handle)
    ctypes.windll.ntdll.NtResumeProcess(handle)
    return child, (lambda: kernel.TerminateJobObject(job, 1)) if is_in_job else child.kill


def is_running(pid: int) -> bool:
    if sys.platform == "win32":  # where os.kill would end the process
        import _winapi

        try:
            handle = _winapi.OpenProcess(_SYNCHRONIZE, False, pid)
        except OSError as error:
            return error.winerror == _ACCESS_DENIED
        try:
            return _winapi.WaitForSingleObject(handle, 0) == _WAIT_TIMEOUT
        finally:
            _winapi.CloseHandle(handle)
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass
    return True


# Device management


def policy_profiles() -> list[Path]:
    """Where macOS puts a configuration profile: the user's own, then the computer's."""
    if sys.platform != "darwin":
        return []
    top, user = Path("/Library/Managed Preferences"), find_user(os.geteuid())
    folders = [top / user[0], top] if user else [top]
    return [folder / "com.anthropic.claudecode.plist" for folder in folders]


def registry_policy(hive: str) -> str | None:
    """The text in HKLM or HKCU; empty for a value that is not text."""
    if sys.platform != "win32":
        return None
    import winreg

    top = {"HKLM": winreg.HKEY_LOCAL_MACHINE, "HKCU": winreg.HKEY_CURRENT_USER}[hive]
    try:
        with winreg.OpenKey(top, POLICY_KEY) as key:
            value = winreg.QueryValueEx(key, "Settings")[0]
    except FileNotFoundError:
        return None
    return value if isinstance(value, str) else ""


def wsl_drive() -> Path | None:
    """Drive C: of the Windows that this Linux runs in."""
    if sys.platform != "linux":
        return None
    is_wsl = os.environ.get("WSL_DISTRO_NAME") or "microsoft" in os.uname().release.lower()
    return Path("/mnt/c") if is_wsl else None
