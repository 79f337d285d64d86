"""Reading shell commands just well enough to tell what they fetch and run."""

import re
from collections.abc import Iterator

_PROSE = re.compile(
    r"""\\.|(?<!\S)\#[^\n]*"""
    r"""|(?<!<)<<-?[ ]?['"]?(?P<end>[A-Za-z_]\w{0,40}+).*?(?:\n[ \t]*+(?P=end)\b|\Z)"""
    r"""|(?P<run>(?:-l?c|-Command|eval)[ ])?(?P<quoted>'[^']*+'?|"(?:[^"\\]|\\.)*+"?)""",
    re.DOTALL,
)
_FETCH = r"(?:curl|wget|iwr|irm|Invoke-WebRequest|Invoke-RestMethod)\b"
_SHELL = r"(?:(?:ba|z|da|k)?sh|iex|Invoke-Expression)"
_PIPED = re.compile(
    rf"{_FETCH}(?:[^|;\n\\]|\\\n?){{1,300}}+\|\s{{0,40}}+(?:sudo (?:-\w+ )?)?(?:env )?"
    rf"(?:\w++=\S*+ ){{0,5}}(?:/[\w/]{{0,20}}/)?"
    rf"(?:{_SHELL}(?![\w.-])(?! -c)|(?:python3?|node|perl|ruby)(?: -(?!\S)|[ \t]*+(?![^\n;&)`])))"
)
_SUBSTITUTED = re.compile(rf"""\b(?:{_SHELL}|eval|source) (?:-c )?["']?[$<]?\({_FETCH}""")
_RUNNER = re.compile(
    r"(?<![\w.-])(npx|bunx|pnpx|uvx|(?:pnpm|yarn) dlx|npm exec|bun x|pipx run|uv tool run)"
    r"(?:\.cmd|\.exe)?[ \t]((?:[^\n;&|)`\\]|\\\n?){1,400})"
)
_PACKAGE_OPTIONS = ("--package", "--from", "--spec")
_VALUE_OPTIONS = (
    "--python", "--with", "-w", "--index", "--index-url", "--extra-index-url", "--default-index",
    "--registry", "--cache", "--prefix", "--loglevel", "--directory", "--env-file", "--prerelease",
    "--refresh-package", "--with-requirements", "-p",
)  # fmt: skip
_LOCAL_OPTIONS = ("--no-install", "--no", "--offline", "--version", "--help")
_PACKAGE = r"@?[A-Za-z][\w.+:/@^~=<>!,*#\[\]-]*"
_EXACT = r"(?:@v?\d+\.\d+\.\d+(?:[-+][\w.]+)?|[@#][0-9a-f]{40}(?:#.*)?)$"
_EXACT_IN_PYTHON = r"(?:==|(?<!/)@)\d[\w.+!]*$"


def without_prose(script: str) -> str:
    """Comments, here-documents and quoted sentences become blanks, so that positions stay."""

    def blanked(match: re.Match[str]) -> str:
        quoted = match["quoted"]
        is_code = quoted and (match["run"] or " " not in quoted or quoted.startswith('"$('))
        return match[0] if is_code or match[0].startswith("\\") else " " * len(match[0])

    return _PROSE.sub(blanked, script)


def piped_downloads(text: str) -> Iterator[int]:
    """Where `text` hands a download to a shell or an interpreter."""
    if any(word in text for word in ("curl", "wget", "iwr ", "irm ", "Invoke-")):
        yield from (match.start() for match in _PIPED.finditer(text))
        if re.search(rf"\({_FETCH}", text):
            yield from (match.start() for match in _SUBSTITUTED.finditer(text))


def unpinned_packages(text: str) -> Iterator[tuple[int, str, str]]:
    """The position, the runner and the package, wherever the registry chooses the version."""
    for match in _RUNNER.finditer(text):
        is_python = match[1].startswith(("uv", "pipx"))
        package = _package(match[2], is_python=is_python)
        is_exact = re.search(_EXACT, package) or (
            is_python and re.search(_EXACT_IN_PYTHON, package)
        )
        if re.fullmatch(_PACKAGE, package) and not is_exact and not package.startswith("file:"):
            yield match.start(), match[1], package


def _package(arguments: str, *, is_python: bool) -> str:
    words = (word.strip("\"'") for word in arguments.split() if word != "\\")
    for word in words:
        option, _, value = word.partition("=")
        if not word.startswith("-"):
            return word
        if option in _LOCAL_OPTIONS:
            break
        if option in _PACKAGE_OPTIONS or (option == "-p" and not is_python):
            return value.strip("\"'") or next(words, "")
        if option in _VALUE_OPTIONS and not value:
            next(words, "")
    return ""
