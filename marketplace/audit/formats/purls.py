"""Package URLs for the rows of the inventory."""

import re
from urllib.parse import quote, urlencode

from marketplace.audit.inventory import MarketplaceUse, PluginUse
from marketplace.audit.masking import masked_json
from marketplace.model.address import Address, parse_address
from marketplace.model.content import is_commit
from marketplace.model.sources import Git, Url, address_of, parse_source

# A lock or a snapshot keeps only the label of a plugin's origin.
_GIT = re.compile(
    r"git:(?P<url>(\w[\w+]*://[^/]*|[^:]+:)[^ @]+)( \((?P<folder>.*)\))?(@(?P<ref>.+))?"
)
_NPM = re.compile(r"npm:(?P<package>@?[^@]+)(@(?P<exact>\d+\.\d+\.\d+(-[\w.-]+)?)|@.*)?")
_ARCHIVE = re.compile(r"archive:(?P<url>.+?)(@(?P<sha256>[0-9a-fA-F]{64}))?")


def marketplace_purl(row: MarketplaceUse) -> str:
    source, address = row.source.value, _masked_address(row)
    if address and isinstance(source, Git):
        return _in_repository(row.name, address, row.commit or _commit_in(source.ref), None)
    if address and isinstance(source, Url):
        return _purl("generic", row.name, None, download_url=_public(address))
    return _purl("generic", row.name, None)


def plugin_purl(row: PluginUse, marketplace: MarketplaceUse | None) -> str:
    """It names the plugin's own source where that is known, and never guesses a revision."""
    name, label = f"{row.marketplace}/{row.id.partition('@')[0]}", row.source or ""
    if npm := _NPM.fullmatch(label):
        return _purl("npm", npm["package"], npm["exact"])
    if (git := _GIT.fullmatch(label)) and (address := parse_address(git["url"])):
        return _in_repository(name, address, row.commit or _commit_in(git["ref"]), git["folder"])
    if (archive := _ARCHIVE.fullmatch(label)) and (address := parse_address(archive["url"])):
        checksum = archive["sha256"] and f"sha256:{archive['sha256'].lower()}"
        return _purl("generic", name, row.version, checksum=checksum, download_url=_public(address))
    is_in_git = marketplace and isinstance(marketplace.source.value, Git) and label.startswith("./")
    if marketplace and is_in_git and (address := _masked_address(marketplace)):
        return _in_repository(name, address, row.commit, label)
    return _purl("generic", name, row.version)


def _masked_address(row: MarketplaceUse) -> Address | None:
    return address_of(parse_source(masked_json(row.source.value.to_json())))


def _commit_in(ref: str | None) -> str | None:
    return ref if is_commit(ref) else None


def _in_repository(name: str, address: Address, commit: str | None, folder: str | None) -> str:
    if address.folded_host == "github.com" and len(address.segments) == 2:
        purl = _purl("github", address.repository_path.lower(), commit)
    else:
        purl = _purl("generic", name, commit, vcs_url=f"git+{_public(address)}")
    subpath = _path(folder or "")
    return f"{purl}#{subpath}" if subpath else purl


def _public(address: Address) -> str:
    """Without its login and its query."""
    scheme = "ssh" if "ssh" in address.scheme or address.scheme == "scp" else address.scheme
    port = f":{address.port}" if address.port else ""
    return f"{scheme}://{address.host}{port}/{address.path.lstrip('/')}"


def _purl(kind: str, name: str, version: str | None, **qualifiers: str | None) -> str:
    purl = f"pkg:{kind}/{_path(name) or 'unnamed'}"
    if version:
        purl += f"@{quote(version, safe=':')}"
    if given := sorted((key, value) for key, value in qualifiers.items() if value):
        purl += f"?{urlencode(given, safe=':', quote_via=quote)}"
    return purl


def _path(text: str) -> str:
    return "/".join(
        quote(part, safe=":") for part in text.split("/") if part not in ("", ".", "..")
    )
