"""What is wrong with a name or a source under any policy."""

import re
from collections.abc import Iterator
from functools import cache
from shlex import quote

from marketplace.audit.findings import Fault
from marketplace.model import names
from marketplace.model.entries import PluginSource, plugin_source
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, as_object, as_text
from marketplace.model.sources import Source

_NO_SECRET = "Revoke it and take it out. Use a git credential helper, or ${VARIABLE} in a header."


@cache
def marketplace_faults(name: str, source: Source, catalog_name: str | None) -> tuple[Fault, ...]:
    """`catalog_name` is given for one that is registered, which fewer name rules apply to."""
    faults = [*_name_faults(name[:1000], source, catalog_name), *_transport_faults(name, source)]
    if "headersHelper" in source.fields:
        message = "Its headersHelper runs a command whenever the catalog is fetched."
        faults.append(Fault.of("runs-code", name, message, "Review the command."))
    for entry in map(as_object, source.fields.get("plugins", ())):
        faults += entry_faults(f"{entry.get('name')}@{name}", entry)
    return tuple(faults)


def entry_source(entry: JsonObject, plugin_root: str | None = None) -> PluginSource | None:
    """None for an entry that cannot be installed, which is for `mkt validate` to explain."""
    try:
        return plugin_source(entry, plugin_root)
    except MktError:
        return None


def entry_faults(plugin: str, entry: JsonObject) -> Iterator[Fault]:
    fields = as_object(entry.get("source"))
    url = as_text(fields.get("url")) or as_text(fields.get("registry")) or ""
    headers = {name: str(value) for name, value in as_object(entry.get("headers")).items()}
    return _transport_faults(plugin, Source({"source": "url", "url": url, "headers": headers}))


def is_commit(ref: str | None) -> bool:
    return bool(ref and re.fullmatch("[0-9a-f]{40}", ref))


def _name_faults(name: str, source: Source, catalog_name: str | None) -> Iterator[Fault]:
    at_add = names.refusal(name, source)
    refused = at_add if catalog_name is None else names.load_refusal(name, catalog_name, source)
    if refused and refused.reason != "lookalike":
        fix = (
            f'Have its publisher change "name" in the catalog of {source}, then run `mkt migrate`.'
        )
        if source.is_inline:
            fix = "Run `mkt migrate` there, which renames it and loses nothing."
        yield Fault.of("name-refused", name, str(refused), fix)
    elif doubt := str(at_add or names.caution(name) or ""):
        fix = f"Check who publishes {source}, or run `mkt marketplace remove {quote(name)}`."
        yield Fault.of("name-lookalike", name, doubt, fix)


def _transport_faults(subject: str, source: Source) -> Iterator[Fault]:
    if not source.is_inline and source.has_secret:  # inline entries are judged one by one
        message = f"{source} has a password or token in its URL or headers."
        yield Fault.of("secret-in-source", subject, message, _NO_SECRET)
    if source.address and source.address.scheme in ("http", "git"):
        message = f"{source} is fetched without encryption, so the network can replace it."
        yield Fault.of("insecure-transport", subject, message, "Change the URL to https or ssh.")
