"""Reading shell commands just well enough to tell what they fetch and run."""

import re
from collections.abc import Iterator

from marketplace.model.text import CREDENTIAL_NAME

_PROSE = (
    r"""(?s)\\.|(?<!\S)\#[^\n]*"""
    r"""|(?<!<)<<-?[ ]?['"]?(?P<end>[A-Za-z_]\w{0,40}+).*?(?:\n[ \t]*+(?P=end)\b|\Z)"""
    r"""|(?P<run>(?:-l?c|-Command|eval)[ ])?(?P<quoted>'[^']*+'?|"(?:[^"\\]|\\.)*+"?)"""
)
_FETCH = r"(?:curl|wget|iwr|irm|Invoke-WebRequest|Invoke-RestMethod)\b"
_SHELL = r"(?:(?:ba|z|da|k)?sh|iex|Invoke-Expression)"
_PIPED = (
    rf"{_FETCH}(?:[^|;\n\\]|\\\n?){{1,300}}+\|\s{{0,40}}+(?:sudo (?:-\w+ )?)?(?:env )?"
    rf"(?:\w++=\S*+ ){{0,5}}(?:/[\w/]{{0,20}}/)?"
    rf"(?:{_SHELL}(?![\w.-])(?! -c)|(?:python3?|node|perl|ruby)(?: -(?!\S)|[ \t]*+(?![^\n;&)`])))"
)
_SUBSTITUTED = rf"""\b(?:{_SHELL}|eval|source) (?:-c )?["']?[$<]?\({_FETCH}"""
_RUNNER = (
    r"(?<![\w.-])(npx|bunx|pnpx|uvx|(?:pnpm|yarn) dlx|npm exec|bun x|pipx run|uv tool run"
    r"|(?:docker|podman) run)"
    r"(?:\.cmd|\.exe)?[ \t]((?:[^\n;&|)`\\]|\\\n?){1,400})"
)
_PACKAGE_OPTIONS = ("--package", "--from", "--spec")
_VALUE_OPTIONS = (
    "--python", "--with", "-w", "--index", "--index-url", "--extra-index-url", "--default-index",
    "--registry", "--cache", "--prefix", "--loglevel", "--directory", "--env-file", "--prerelease",
    "--refresh-package", "--with-requirements", "-p",
)  # fmt: skip
_LOCAL_OPTIONS = ("--no-install", "--no", "--offline", "--version", "--help")
_CONTAINER_SWITCHES = r"-[itd]+|--(?:rm|init|interactive|tty|detach|privileged|read-only)|-.*=.*"
_PACKAGE = r"(?!file:)@?[A-Za-z][\w.+:/@^~=<>!,*#\[\]-]*"
_EXACT = r"@v?\d+\.\d+\.\d+(?:[-+][\w.+-]+)?$|[@#/][0-9a-f]{40}\b"
_EXACT_IMAGE = r"@sha256:|:v?\d+\.\d+\.\d+[^/]*$"
_EXACT_IN_PYTHON = r"(?:==|(?<!/)@)\d[\w.+!]*$"


def without_prose(script: str) -> str:
    """Comments, here-documents and quoted sentences become blanks, so that positions stay."""

    def blanked(match: re.Match[str]) -> str:
        quoted = match["quoted"]
        is_code = quoted and (match["run"] or " " not in quoted or quoted.startswith('"$('))
        return match[0] if is_code or match[0].startswith("\\") else " " * len(match[0])

    return re.sub(_PROSE, blanked, script)


def piped_downloads(text: str) -> Iterator[int]:
    """Where `text` hands a download to a shell or an interpreter."""
    if any(word in text for word in ("curl", "wget", "iwr ", "irm ", "Invoke-")):
        yield from (match.start() for match in re.finditer(_PIPED, text))
        if re.search(rf"\({_FETCH}", text):
            yield from (match.start() for match in re.finditer(_SUBSTITUTED, text))


def unpinned_packages(text: str) -> Iterator[tuple[int, str, str]]:
    """The position, the runner and the package, wherever the registry chooses the version."""
    for match in re.finditer(_RUNNER, text):
        runner, words = match[1], (word.strip("\"'") for word in match[2].split() if word != "\\")
        if runner.startswith(("docker", "podman")):
            package, exact = _image(words), _EXACT_IMAGE
        elif runner.startswith(("uv", "pipx")):
            package, exact = _package(words, is_python=True), f"{_EXACT}|{_EXACT_IN_PYTHON}"
        else:
            package, exact = _package(words, is_python=False), _EXACT
        if re.fullmatch(_PACKAGE, package) and not re.search(exact, package):
            yield match.start(), runner, package


def _image(words: Iterator[str]) -> str:
    """One with a bare name may well have been built on this machine."""
    for word in words:
        if not word.startswith("-"):
            return word if "/" in word and "=" not in word else ""
        if not re.fullmatch(_CONTAINER_SWITCHES, word):
            next(words, "")
    return ""


def _package(words: Iterator[str], *, is_python: bool) -> str:
    for word in words:
        option, _, value = word.partition("=")
        if not word.startswith("-"):
            return word
        if option in _LOCAL_OPTIONS:
            break
        if option in _PACKAGE_OPTIONS or (option == "-p" and not is_python):
            return value.strip("\"'") or next(words, "")
        if not value and (option in _VALUE_OPTIONS or re.search(CREDENTIAL_NAME, option)):
            next(words, "")
    return ""
