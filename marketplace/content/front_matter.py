"""Front matter, read as leniently as Claude Code reads it."""

import re
from collections.abc import Iterator
from typing import Any

from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_list, as_object

_BLOCK = re.compile(r"\ufeff?---[ \t]*\r?\n(.*?)---", re.DOTALL)
_FIELD = re.compile(r"([\w-]+):(.*)\n((?: .*\n|- .*\n|\n)*)")
_PLAIN = r"(?!(?i:true|false|null)\s)[^\W\d][^:\n]*(?::\S[^:\n]*)*"
_QUOTED = r""""(?:[^"\\\n]|\\["\\nt])*"|'(?:[^'\n]|'')*'"""
_SCALAR = f"(?:{_PLAIN}|{_QUOTED})"
_WORD = r"""(?:(?!true|false|null)[A-Za-z][\w .()*/-]*|"[^"\\\n]*"|'[^'\n]*')"""
# What nearly all fields look like, and a value of that type. A YAML parser takes 50 times as long.
_COMMON_FORMS: tuple[tuple[str, Any], ...] = (
    (rf" +{_SCALAR}\n+", "text"),
    (r" +(?:true|false)\n+", True),
    (r" +\d+\.\d+\.\d+\n+", "text"),
    (r" +[|>][+-]?\n( +)\S.*\n(?:\1.*\n|\n)*", "text"),
    (rf" +\[(?:{_WORD}(?:, *{_WORD})*)?\]\n+", []),
    (rf"\n( *)- {_SCALAR}\n(?:\1- {_SCALAR}\n)*\n*", []),
    (rf"\n( +)[\w-]+: (?:{_SCALAR}|[\d.]+)\n(?:\1[\w-]+: (?:{_SCALAR}|[\d.]+)\n)*\n*", {}),
)
_LOOSE_VALUE = r"""(?m)^([A-Za-z_-]+): +(?!".*"$|'.*'$)(?=.*(?:[{}[\]*&#!|>%@`]|: ))(.+)$"""
_ESCAPED_LETTER = r"\\[xuU\n]"
_TOOLS = r"(?m)^allowed-tools:(.*+(?:\n(?:[ \t#-].*+)?(?=\n))*+)"
_TYPED: JsonObject = {"null": None, "bool": True, "int": 0, "float": 0.0}
_OLD_NUMBER = r"[-+]?0b[01]+|.*_.*"  # YAML 1.2 reads these as text, though ruamel.yaml does not
_MAX_VALUES = 100_000  # aliases can make a short text stand for any number of values


def outline(text: str) -> JsonObject | None:
    """Each field with a value of the right type. None without any front matter."""
    if (source := block_of(text)) is None:
        return None
    return _common_fields(source) or _parsed_fields(source)


def field(text: str, name: str) -> Any:
    """One field's value. Raises MktError if it may be there, but cannot be read."""
    source = block_of(text) or ""
    if name not in source and not re.search(_ESCAPED_LETTER, source):
        return None
    return _parsed_fields(source).get(name)


def allowed_tools(text: str) -> str:
    """The field as one text. Where the YAML is broken, what it seems to say."""
    source = block_of(text) or ""
    written = re.sub(r"(?<!\S)#.*", "", " ".join(re.findall(_TOOLS, source)))
    is_plain = written and not re.search(r"\\|(?:^|[\[,-])\s*+\*\w", written)  # no escape or alias
    if is_plain:
        return written
    try:
        value = field(text, "allowed-tools")
    except MktError:
        return written
    return " ".join([written, *(tool for tool in as_list(value) if isinstance(tool, str))])


def block_of(text: str) -> str | None:
    block = _BLOCK.match(text)
    return block[1].replace("\r\n", "\n") if block else None


def _common_fields(source: str) -> JsonObject | None:
    found, position = {}, 0
    while position < len(source):
        match = _FIELD.match(source, position)
        if not match or match[1] == "shell":  # the one field whose text is judged
            return None
        body, position = f"{match[2]}\n{match[3]}", match.end()
        found[match[1]] = next((v for form, v in _COMMON_FORMS if re.fullmatch(form, body)), None)
        if found[match[1]] is None:
            return None
    return found


def _parsed_fields(source: str) -> JsonObject:
    try:
        root = _compose(source)
    except MktError:
        # Claude Code's second try: `hint: [a] [b]` is taken for text, and tabs for indentation.
        source = re.sub(_LOOSE_VALUE, r'\1: "text"', source)
        root = _compose(re.sub(r"(?m)^\t+", lambda tabs: "  " * len(tabs[0]), source))
    if root is None:
        return {}
    if root.id != "mapping":
        raise MktError("error_validation", "It must consist of `key: value` lines")
    for key, node in root.value:
        is_delimited = source.startswith(tuple("\"'[{"), node.start_mark.index)
        if is_delimited and re.search(
            r"\n[^\s\]}]", source[node.start_mark.index : node.end_mark.index]
        ):
            line = key.start_mark.line + 2  # YAML demands this, though ruamel.yaml does not
            raise MktError("error_validation", f"Indent the lines that continue line {line}")
    try:
        return as_object(_value(root, iter(range(_MAX_VALUES, 0, -1))))
    except RecursionError:
        raise MktError("error_validation", "It is nested too deeply") from None


def _compose(source: str) -> Any:
    """Nodes, since building values would refuse repeated keys and odd dates, which pass."""
    import warnings

    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        with warnings.catch_warnings(action="ignore"):
            return YAML(typ="safe").compose(source)
    except (YAMLError, ValueError, RecursionError) as error:
        problem = getattr(error, "problem", None) or type(error).__name__
        mark = getattr(error, "problem_mark", None)
        where = f" (line {mark.line + 2})" if mark else ""
        raise MktError("error_validation", f"It is not YAML: {problem}{where}") from None


def _value(node: Any, allowance: Iterator[int]) -> Any:
    """Of a number or a boolean only the type is kept."""
    if not next(allowance, 0):
        raise MktError("error_validation", f"It has more than {_MAX_VALUES:,} values")
    if node.id == "scalar":
        if re.fullmatch(_OLD_NUMBER, node.value):
            return node.value
        return _TYPED.get(str(node.tag).rpartition(":")[2], node.value)
    if node.id == "sequence":
        return [_value(item, allowance) for item in node.value]
    own = {key.value: _value(item, allowance) for key, item in node.value if key.id == "scalar"}
    for merged in as_list(own.pop("<<", None)):
        own = as_object(merged) | own
    return own
