"""Front matter, read as leniently as Claude Code reads it.

Only the types of the fields matter here, down to the items of a list, so text is not unescaped.
"""

import re
from typing import Any

from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject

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
_SAMPLES: JsonObject = {"null": None, "bool": True, "int": 0, "float": 0.0, "map": {}, "seq": []}


def fields(text: str) -> JsonObject | None:
    """None without any front matter. Raises MktError if it cannot be read."""
    if not (block := _BLOCK.match(text)):
        return None
    source = block[1].replace("\r\n", "\n")
    return _common_fields(source) or _parsed_fields(source)


def _common_fields(source: str) -> JsonObject | None:
    found, position = {}, 0
    while position < len(source):
        field = _FIELD.match(source, position)
        if not field or field[1] == "shell":  # the one field whose text is judged
            return None
        body, position = f"{field[2]}\n{field[3]}", field.end()
        found[field[1]] = next((v for form, v in _COMMON_FORMS if re.fullmatch(form, body)), None)
        if found[field[1]] is None:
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
    return {
        key.value: list(map(_sample, node.value)) if node.id == "sequence" else _sample(node)
        for key, node in root.value
        if key.id == "scalar"
    }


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


def _sample(node: Any) -> Any:
    return _SAMPLES.get(str(node.tag).rpartition(":")[2], node.value)
