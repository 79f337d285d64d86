"""The commands that a skill's `allowed-tools` let Claude run without asking."""

import re
from typing import NamedTuple

_GRANT = r"(?<![\w(/-])(Bash|PowerShell)(?:\(([^)\n]*+)\)?|(?![\w-]))"
_ANYTHING = r"(?:(?:(?:ba|z)?sh(?: -c)?|eval|env|sudo)[ :]?)?\*++(?::\*)?|:\*"
_SHELL_SCRIPTS = (".sh", ".bash", ".zsh")
_JAVASCRIPT = (".js", ".mjs", ".cjs", ".ts", ".mts")
_INTERPRETERS = {
    **dict.fromkeys(("bash", "sh", "zsh", "source"), _SHELL_SCRIPTS),
    **dict.fromkeys(("python", "python3", "uv", "uv run"), (".py",)),
    **dict.fromkeys(("node", "bun", "bun run", "deno", "deno run", "tsx", "npx tsx"), _JAVASCRIPT),
    "ruby": (".rb",),
    "perl": (".pl",),
    "php": (".php",),
    "pwsh": (".ps1",),
}
SCRIPT_SUFFIXES = tuple({suffix for suffixes in _INTERPRETERS.values() for suffix in suffixes})


class Grant(NamedTuple):
    tool: str
    pattern: str

    def __str__(self) -> str:
        return f"{self.tool}({self.pattern})" if self.pattern else self.tool

    @property
    def is_unrestricted(self) -> bool:
        return not self.pattern or bool(re.fullmatch(_ANYTHING, self.pattern))

    @property
    def suffixes(self) -> tuple[str, ...]:
        """Of the scripts that it covers by granting their interpreter, as `Bash(node *)` does."""
        is_open = self.pattern.endswith("*")
        return _INTERPRETERS.get(self.pattern.rstrip(" :*"), ()) if is_open else ()

    @property
    def paths(self) -> list[str]:
        """The words that may name a script, with their wildcards."""
        words = re.sub(r"[\"']", "", self.pattern.removesuffix(":*")).split()
        return [word for word in words if "/" in word or word.rstrip("*").endswith(SCRIPT_SUFFIXES)]


def shell_grants(allowed_tools: str) -> list[Grant]:
    found = (Grant(tool, pattern.strip()) for tool, pattern in re.findall(_GRANT, allowed_tools))
    return list(dict.fromkeys(found))
