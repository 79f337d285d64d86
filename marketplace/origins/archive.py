"""A plugin that is a zip file."""

import ipaddress
import re

from marketplace.fetch import command, http
from marketplace.fetch.folders import copy_plugin
from marketplace.model.address import parse_address
from marketplace.model.content import Revision
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object, as_text
from marketplace.model.shapes import STRING, matching, record, without_problem
from marketplace.model.sources import Url
from marketplace.model.text import redact
from marketplace.origins.base import Delivery, Order, Origin, Program, SourceType

ROUTING_HEADER = "(?i)host$|cookie$|forwarded$|via$|connection$|proxy-|x-forwarded-"
_METADATA_HOSTS = ("localhost", "metadata", "metadata.google.internal", "instance-data")
_METADATA_ADDRESSES = ("100.100.100.200", "192.0.0.192", "fd00:ec2::254")


class Archive(Origin):
    def __init__(self, fields: JsonObject, entry: JsonObject) -> None:
        self._url: str = fields["url"]
        self._headers = {name: str(text) for name, text in as_object(entry.get("headers")).items()}
        self._is_strict = entry.get("strict", True)
        self.asked = fields.get("sha256")
        if helper := as_text(entry.get("headersHelper")):
            self.program = Program(helper, {"kind": "headers_helper", "url": str(self)})

    def __str__(self) -> str:
        return redact(f"archive:{self._url}")

    @property
    def server(self) -> Url:
        return Url(self._url, self._headers)

    @property
    def missing_pin(self) -> str | None:
        return None if self.asked else "sha256"

    def fetch(self, order: Order) -> Delivery:
        from marketplace.fetch.archive import MAX_DOWNLOAD, unzip  # loads the compression libraries

        if self.program and self._is_strict:
            message = 'An entry with a headersHelper needs "strict": false.'
            raise MktError("error_validation", message)
        workspace, expected = order.workspace, self.asked or order.revision.download
        if not (file := http.stored(workspace, expected)):
            headers = self._request_headers(order)
            file = http.download(workspace, self._url, headers, MAX_DOWNLOAD, _url_problem)
        if expected and file.name != expected.lower():
            message = f"The SHA-256 of its archive is {file.name}, not {expected}."
            raise MktError("hash_mismatch", message)
        folder = unzip(file, workspace.new_folder())
        copy = copy_plugin(folder, folder, workspace.new_path())
        return Delivery(copy, Revision(download=file.name), file.name[:12])

    def _request_headers(self, order: Order) -> dict[str, str]:
        own = dict(self._headers)
        if self.program and not order.workspace.offline:
            variables = {
                "CLAUDE_CODE_PLUGIN_NAME": order.plugin.name,
                "CLAUDE_CODE_PLUGIN_ARCHIVE_URL": self._url,
            }
            helper = self.program.command
            own |= command.helper_headers(helper, order.config, variables, trusted=False)
        own = {name: text for name, text in own.items() if not re.match(ROUTING_HEADER, name)}
        source, ours = order.marketplace.source, parse_address(self._url)
        theirs = parse_address(source.url) if isinstance(source, Url) else None
        if ours and theirs and ours.origin == theirs.origin:
            return order.marketplace_headers() | own
        return own


def _url_problem(url: str) -> str | None:
    import socket

    address = parse_address(url)
    if not address or address.scheme != "https":
        return "an archive's URL must be https"
    host = address.host.rstrip(".")
    try:
        # inet_aton also reads the octal, hex and short forms that resolvers accept.
        ip = ipaddress.ip_address(host if ":" in host else socket.inet_aton(host))
    except (OSError, ValueError):
        is_refused = host in _METADATA_HOSTS or host.endswith(".localhost")
    else:
        ip = getattr(ip, "ipv4_mapped", None) or ip
        is_near = ip.is_loopback or ip.is_link_local or ip.is_unspecified
        is_refused = is_near or str(ip) in _METADATA_ADDRESSES
    return f"{host} is a loopback, link-local or cloud-metadata host" if is_refused else None


_FIELDS = {
    "url": without_problem(STRING, _url_problem),
    "sha256": matching("[0-9a-fA-F]{64}", "must be 64 hex digits"),
}
TYPE = SourceType(record(_FIELDS, "url"), Archive)
