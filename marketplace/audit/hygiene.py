"""What is wrong with a name or a source under any policy."""

from collections.abc import Iterator
from functools import cache
from shlex import quote

from marketplace.audit.findings import Breach
from marketplace.audit.inventory import SharedSource
from marketplace.content.catalog import Entry
from marketplace.model import names
from marketplace.model.jsontext import as_object
from marketplace.model.sources import Inline, Remote, Source, Url, address_of, has_secret
from marketplace.origins.base import Origin

_NO_SECRET = "Revoke it and take it out. Use a git credential helper, or ${VARIABLE} in a header."


@cache
def marketplace_breaches(name: str, shared: SharedSource, catalog_name: str | None) -> list[Breach]:
    """`catalog_name` is given for one that is registered, which fewer name rules apply to."""
    source = shared.value
    found = list(_name_breaches(name[:1000], source, catalog_name))
    if isinstance(source, Remote):
        found += _transport_breaches(name, source)
    if isinstance(source, Url) and source.headers_helper is not None:
        message = "Its headersHelper runs a command whenever the catalog is fetched."
        found.append(Breach.of("runs-code", name, message, "Review the command."))
    if isinstance(source, Inline):
        for entry in map(Entry, map(as_object, source.plugins)):
            found += entry_breaches(f"{entry.manifest.name}@{name}", entry)
    return found


def entry_breaches(plugin: str, entry: Entry) -> Iterator[Breach]:
    """An entry that cannot be installed still shows its address and headers to every reader."""
    server = entry.origin.server if isinstance(entry.origin, Origin) else None
    url = server.url if server else as_object(entry.written.get("source")).get("url", "")
    headers = {name: str(text) for name, text in as_object(entry.written.get("headers")).items()}
    return _transport_breaches(plugin, Url(str(url), headers))


def _name_breaches(name: str, source: Source, catalog_name: str | None) -> Iterator[Breach]:
    at_add = names.refusal(name, source)
    refused = at_add if catalog_name is None else names.load_refusal(name, catalog_name, source)
    if refused and refused.reason != "lookalike":
        fix = (
            f'Have its publisher change "name" in the catalog of {source}, then run `mkt migrate`.'
        )
        if isinstance(source, Inline):
            fix = "Run `mkt migrate` there, which renames it and loses nothing."
        yield Breach.of("name-refused", name, str(refused), fix)
    elif doubt := str(at_add or names.caution(name) or ""):
        fix = f"Check who publishes {source}, or run `mkt marketplace remove {quote(name)}`."
        yield Breach.of("name-lookalike", name, doubt, fix)


def _transport_breaches(subject: str, source: Remote) -> Iterator[Breach]:
    if has_secret(source):
        message = f"{source} has a password or token in its URL or headers."
        yield Breach.of("secret-in-source", subject, message, _NO_SECRET)
    if (address := address_of(source)) and address.scheme in ("http", "git"):
        message = f"{source} is fetched without encryption, so the network can replace it."
        yield Breach.of("insecure-transport", subject, message, "Change the URL to https or ssh.")
