"""A plugin's `license`, which is free text, as CycloneDX takes it."""

from marketplace.model.jsontext import JsonObject

# The schema refuses an id that SPDX does not list. Any licence that is not here goes by name.
_COMMON = """
    0BSD AGPL-3.0 AGPL-3.0-only AGPL-3.0-or-later Apache-2.0 Artistic-2.0 BSD-2-Clause BSD-3-Clause
    BSL-1.0 BUSL-1.1 CC-BY-4.0 CC-BY-NC-4.0 CC-BY-NC-SA-4.0 CC-BY-SA-4.0 CC0-1.0 Elastic-2.0 EPL-2.0
    EUPL-1.2 GPL-2.0 GPL-2.0-only GPL-2.0-or-later GPL-3.0 GPL-3.0-only GPL-3.0-or-later ISC
    LGPL-2.1 LGPL-2.1-only LGPL-2.1-or-later LGPL-3.0 LGPL-3.0-only LGPL-3.0-or-later MIT MIT-0
    MPL-2.0 SSPL-1.0 Unlicense UPL-1.0 WTFPL Zlib
"""
SPDX_IDS = {name.lower(): name for name in _COMMON.split()}


def license_choice(text: str) -> JsonObject:
    if spdx_id := SPDX_IDS.get(text.lower()):
        return {"license": {"id": spdx_id}}
    if _is_expression(text):
        return {"expression": text}
    return {"license": {"name": text}}


def _is_expression(text: str) -> bool:
    """Such as `MIT OR Apache-2.0`, which npm's custom puts in brackets."""
    if text.startswith("(") and text.endswith(")"):
        text = text[1:-1]
    words = text.split()
    names, operators = words[::2], words[1::2]
    return (
        len(names) == len(operators) + 1
        and all(name.lower() in SPDX_IDS for name in names)
        and all(operator in ("AND", "OR") for operator in operators)
    )
