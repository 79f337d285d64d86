"""A World whose programs are the Windows builds, under Wine. scripts/set-up-wine provides them.

Each has a new drive C: and registry, in namespaces that end with it. The test's own folders are
mounted there, so a test reads and writes them as it does on Linux.
"""

import os
import subprocess
from pathlib import Path, PureWindowsPath

from tests.support.world import CHECKOUT, COVERAGE, World, skip_without, write

WINE = os.environ.get("MKT_TEST_WINE")
HOME = r"C:\users\someone"
PROJECT = r"C:\project"
PYTHON = r"C:\programs\conda\python.exe"
GIT_FOLDER = r"C:\programs\git\mingw64\bin"
PATH_WITHOUT_GIT = r"C:\programs\conda;C:\programs\conda\Library\bin;C:\programs\claude"
_LOADER = "/usr/lib/wine/wine64"
_LINUX_ONLY = (
    "GIT_SSL_CAINFO", "SSL_CERT_FILE", "NODE_EXTRA_CA_CERTS", "GIT_SSH_COMMAND",
    "NPM_CONFIG_PREFIX", COVERAGE,
)  # fmt: skip
_BOOT = """
wine=$1 checkout=$2 world=$3 root=$1/root
c=$root/tmp/prefix/drive_c
attach() { mkdir -p "$2" && mount --bind "$1" "$2"; }
mount --rbind /dev "$root/dev"
mount -t proc proc "$root/proc"
mount -t tmpfs tmpfs "$root/tmp"
mount -t tmpfs tmpfs "$root/etc"
cd "$root/tmp"
mkdir prefix changes work
mount -t overlay overlay -o lowerdir=../template,upperdir=changes,workdir=work prefix
attach "$wine/programs" "$c/programs"
attach "$checkout" "$c/mkt"
attach "$world/home" "$c/users/someone"
attach "$world/project" "$c/project"
attach "$world/etc/claude-code" "$c/Program Files/ClaudeCode"
mkdir -p "$root/etc/ssl/certs" "$root/etc/fonts"
echo "<fontconfig><cachedir>/tmp/fonts</cachedir></fontconfig>" >"$root/etc/fonts/fonts.conf"
cp "$world/ca.pem" "$root/etc/ssl/certs/ca-certificates.crt"  # Wine's store of trusted roots
chroot "$root" /usr/lib/wine/wineserver64 --persistent
chroot "$root" /usr/lib/wine/wine64 wineboot >/dev/null 2>&1
echo ready
read -r _ || true
"""


class Windows(World):
    def __init__(self, root, host):
        skip_without("MKT_TEST_WINE to name what scripts/set-up-wine made", WINE)
        super().__init__(root, host)
        (self.home / "AppData/Local/Temp").mkdir(parents=True)
        # This git trusts no certificate of the tests, so it reaches the host in plain text.
        rewrite = f'[url "{host.url}/"]\ninsteadOf = https://github.com/\n'
        write(self.home, {".gitconfig": f"{rewrite}[core]\nautocrlf = true\nsymlinks = false\n"})
        self.env = {name: text for name, text in self.env.items() if name not in _LINUX_ONLY}
        self.env |= {
            "USER": "someone",
            "WINEPREFIX": "/tmp/prefix",
            "WINEDEBUG": "-all",
            "WINEDLLOVERRIDES": "mscoree,mshtml,winedbg.exe=",
            "WINEPATH": f"{PATH_WITHOUT_GIT};{GIT_FOLDER}",
            "PYTHONPATH": r"C:\mkt;C:\mkt\tests\support\windows_defaults;C:\programs\libraries",
            "PYTHONPYCACHEPREFIX": r"C:\programs\bytecode",
        }
        namespaces = ["unshare", "--mount", "--pid", "--fork", "--kill-child"]
        self._machine = subprocess.Popen(
            [*namespaces, "sh", "-euc", _BOOT, "boot", WINE, CHECKOUT, root],
            env=self.env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        assert self._machine.stdout.readline(), "Wine did not start"

    def close(self):
        self._machine.stdin.close()
        self._machine.wait(60)
        self._machine.stdout.close()

    def start(self, *command, cwd=PROJECT, env=None, **options):
        spaces = Path(f"/proc/{self._machine.pid}/ns")
        folder = "/tmp/prefix/drive_c" + (cwd or PROJECT).removeprefix("C:").replace("\\", "/")
        enter = ["nsenter", f"--mount={spaces}/mnt", f"--pid={spaces}/pid_for_children"]
        inside = ["chroot", f"{WINE}/root", "/usr/bin/env", f"--chdir={folder}", _LOADER]
        variables = self.env | (env or {})
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        return subprocess.Popen(
            [*enter, *inside, *map(str, command)],
            env={name: str(value) for name, value in variables.items() if value is not None},
            encoding="utf-8",
            **pipes | options,
        )

    def python(self, code, *words, **options):
        return self.run(PYTHON, "-c", code, *words, **options)

    def mkt(self, *words, **options):
        return self.run(PYTHON, "-m", "marketplace", *words, **options)

    def outside(self, path):
        """Where the test finds a path of the Windows user's home."""
        return self.home / PureWindowsPath(path).relative_to(HOME)

    def without_git(self):
        return {"WINEPATH": PATH_WITHOUT_GIT}

    def set_registry(self, hive, text):
        key = rf"{hive}\SOFTWARE\Policies\ClaudeCode"
        self.run("reg", "add", key, "/v", "Settings", "/d", text, "/f")

    def snapshot(self):
        found = super().snapshot()
        return {path: found[path] for path in found if "/AppData/" not in path}
