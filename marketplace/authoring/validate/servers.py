"""A plugin's MCP servers, language servers and monitors."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from marketplace.authoring.validate.paths import component_files
from marketplace.authoring.validate.report import Report
from marketplace.model import schema, shapes
from marketplace.model.address import parse_address
from marketplace.model.jsontext import JsonObject, as_list, as_object, as_text

_SERVER = shapes.tagged("type", schema.MCP_TYPES, "stdio")
_LOOPBACK = r"(.+\.)?localhost|127(\.\d+){3}|::1"
_KNOWN_TOKEN = r"\b(gh[pousr]_|github_pat_|glpat-|sk-|xox[abprs]-|AKIA)[\w-]{16,}"
_SECRET_HEADER = "(?i)auth|token|key|secret|password"
_OPAQUE_VALUE = r"(\w+ )?(?=.*\d)(?=.*[A-Za-z])[\w.~+/=-]{20,}"


def check_inline(report: Report, manifest: JsonObject) -> None:
    """The schema reports the malformed ones."""
    declared = manifest.get("mcpServers")
    for index, servers in enumerate(as_list(declared)):
        prefix = f"mcpServers[{index}]" if isinstance(declared, list) else "mcpServers"
        for name, server in as_object(servers).items():
            if not _SERVER(server):
                _check_values(report, f"{prefix}.{name}", server, _options(manifest, name))


def check_files(root: Path, manifest: JsonObject) -> Iterator[Report]:
    for report in component_files(root, ".mcp.json", manifest.get("mcpServers"), "mcp"):
        if not report.warnings:
            _check_mcp_file(report, as_object(report.read_json()), manifest)
        yield report
    monitors = as_object(manifest.get("experimental")).get("monitors", manifest.get("monitors"))
    for kind, default, declared, shape in (
        ("lsp", ".lsp.json", manifest.get("lspServers"), schema.LSP_SERVERS),
        ("monitors", "monitors/monitors.json", monitors, schema.MONITORS),
    ):
        for trial in component_files(root, default, declared, kind):
            if not trial.warnings and (data := trial.read_json()) is not None:
                trial.add_faults(shape(data))
            report = Report(trial.file, kind)
            for found in trial.errors:
                report.warn(found.path, found.message, "component_invalid")
            yield report


def _check_mcp_file(report: Report, data: JsonObject, manifest: JsonObject) -> None:
    prefix = "mcpServers." if "mcpServers" in data else ""
    servers = data.get("mcpServers", data)
    report.add_faults(shapes.OBJECT(servers), prefix)
    for name, server in as_object(servers).items():
        if "url" in as_object(server) and not {"type", "command"} & server.keys():
            report.error(f"{prefix}{name}.type", 'A server with a "url" needs http, sse or ws here')
        elif faults := _SERVER(server):
            report.add_faults(faults, f"{prefix}{name}.")
        else:
            _check_values(report, prefix + name, server, _options(manifest, name))


def _options(manifest: JsonObject, server: str) -> set[str]:
    channels = [
        c for c in as_list(manifest.get("channels")) if as_object(c).get("server") == server
    ]
    return {key for part in (manifest, *channels) for key in as_object(part.get("userConfig"))}


def _check_values(report: Report, where: str, server: JsonObject, options: set[str]) -> None:
    for field, text in _texts(server):
        for key in re.findall(r"\$\{user_config\.([^}]+)\}", text):
            if key not in options:
                report.error(f"{where}.{field}", f'"userConfig" declares no option "{key}"')
        if field.startswith("headers.") and _is_credential(field, text):
            advice = 'Everyone who installs the plugin can read it: use a "sensitive" option'
            report.warn(f"{where}.{field}", f"This looks like a credential. {advice}")
    url = as_text(server.get("url"))
    if not url or "${" in url or server.get("type", "stdio") == "stdio":
        return
    report.add_faults(schema.URL(url), f"{where}.url.")
    address = parse_address(re.sub("^ws:", "http:", url))
    if address and address.scheme == "http" and not re.fullmatch(_LOOPBACK, address.host):
        report.warn(f"{where}.url", "Traffic to this host is not encrypted. Use https or wss")


def _texts(server: JsonObject) -> list[tuple[str, str]]:
    values: dict[str, Any] = {field: server.get(field) for field in ("command", "url")}
    values |= {f"args[{index}]": word for index, word in enumerate(as_list(server.get("args")))}
    for field in ("env", "headers"):
        values |= {f"{field}.{key}": text for key, text in as_object(server.get(field)).items()}
    return [(field, text) for field, text in values.items() if isinstance(text, str)]


def _is_credential(header: str, value: str) -> bool:
    is_opaque = re.search(_SECRET_HEADER, header) and re.fullmatch(_OPAQUE_VALUE, value)
    return bool(is_opaque or re.search(_KNOWN_TOKEN, value))
