"""A plugin's MCP servers, language servers and monitors."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from marketplace.authoring.validate.checked import CheckedFile
from marketplace.authoring.validate.paths import component_files
from marketplace.model import schema, shapes
from marketplace.model.address import parse_address
from marketplace.model.jsontext import JsonObject, as_list, as_object, as_text
from marketplace.model.manifest import LSP_SERVERS, MCP_SERVERS, MONITORS, parse_manifest

_SERVER = shapes.tagged("type", schema.MCP_TYPES, "stdio")
_LOOPBACK = r"(.+\.)?localhost|127(\.\d+){3}|::1"
_KNOWN_TOKEN = r"\b(gh[pousr]_|github_pat_|glpat-|sk-|xox[abprs]-|AKIA)[\w-]{16,}"
_SECRET_HEADER = "(?i)auth|token|key|secret|password"
_OPAQUE_VALUE = r"(\w+ )?(?=.*\d)(?=.*[A-Za-z])[\w.~+/=-]{20,}"


def check_inline(checked: CheckedFile, written: JsonObject) -> None:
    """The schema reports the malformed ones."""
    for declared in parse_manifest(written).declared(MCP_SERVERS):
        for name, server in declared.written.items():
            if not _SERVER(server):
                _check_values(checked, f"{declared.where}.{name}", server, _options(written, name))


def check_files(root: Path, written: JsonObject) -> Iterator[CheckedFile]:
    manifest = parse_manifest(written)
    for checked in component_files(root, MCP_SERVERS, manifest, "mcp"):
        if not checked.warnings:
            _check_mcp_file(checked, as_object(checked.read_json()), written)
        yield checked
    for kind, label, shape in (
        (LSP_SERVERS, "lsp", schema.LSP_SERVERS),
        (MONITORS, "monitors", schema.MONITORS),
    ):
        for trial in component_files(root, kind, manifest, label):
            if not trial.warnings and (data := trial.read_json()) is not None:
                trial.add_faults(shape(data))
            checked = CheckedFile(trial.path, label)
            for found in trial.errors:
                checked.warn(found.path, found.message, "component_invalid")
            yield checked


def _check_mcp_file(checked: CheckedFile, data: JsonObject, manifest: JsonObject) -> None:
    prefix = "mcpServers." if "mcpServers" in data else ""
    servers = data.get("mcpServers", data)
    checked.add_faults(shapes.OBJECT(servers), prefix)
    for name, server in as_object(servers).items():
        if "url" in as_object(server) and not {"type", "command"} & server.keys():
            checked.error(
                f"{prefix}{name}.type", 'A server with a "url" needs http, sse or ws here'
            )
        elif faults := _SERVER(server):
            checked.add_faults(faults, f"{prefix}{name}.")
        else:
            _check_values(checked, prefix + name, server, _options(manifest, name))


def _options(manifest: JsonObject, server: str) -> set[str]:
    channels = [
        c for c in as_list(manifest.get("channels")) if as_object(c).get("server") == server
    ]
    return {key for part in (manifest, *channels) for key in as_object(part.get("userConfig"))}


def _check_values(checked: CheckedFile, where: str, server: JsonObject, options: set[str]) -> None:
    for field, text in _texts(server):
        for key in re.findall(r"\$\{user_config\.([^}]+)\}", text):
            if key not in options:
                checked.error(f"{where}.{field}", f'"userConfig" declares no option "{key}"')
        if field.startswith("headers.") and _is_credential(field, text):
            advice = 'Everyone who installs the plugin can read it: use a "sensitive" option'
            checked.warn(f"{where}.{field}", f"This looks like a credential. {advice}")
    url = as_text(server.get("url"))
    if not url or "${" in url or server.get("type", "stdio") == "stdio":
        return
    checked.add_faults(schema.URL(url), f"{where}.url.")
    address = parse_address(re.sub("^ws:", "http:", url))
    if address and address.scheme == "http" and not re.fullmatch(_LOOPBACK, address.host):
        checked.warn(f"{where}.url", "Traffic to this host is not encrypted. Use https or wss")


def _texts(server: JsonObject) -> list[tuple[str, str]]:
    values: dict[str, Any] = {field: server.get(field) for field in ("command", "url")}
    values |= {f"args[{index}]": word for index, word in enumerate(as_list(server.get("args")))}
    for field in ("env", "headers"):
        values |= {f"{field}.{key}": text for key, text in as_object(server.get(field)).items()}
    return [(field, text) for field, text in values.items() if isinstance(text, str)]


def _is_credential(header: str, value: str) -> bool:
    is_opaque = re.search(_SECRET_HEADER, header) and re.fullmatch(_OPAQUE_VALUE, value)
    return bool(is_opaque or re.search(_KNOWN_TOKEN, value))
