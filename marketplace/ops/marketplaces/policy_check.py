"""`policy check`: the verdict that `marketplace add` would reach, as far as it needs no fetch."""

from contextlib import suppress
from pathlib import Path

from marketplace.model import names
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject
from marketplace.model.policy import misspellings
from marketplace.model.sources import Source
from marketplace.ops.change import Result
from marketplace.ops.marketplaces.add import require_free, typed_source
from marketplace.state import managed
from marketplace.state.configuration import Configuration
from marketplace.state.registry import local_root, read_catalog


def policy_check(config: Configuration, text: str, name: str | None, file: Path | None) -> Result:
    if file:
        config.managed_documents = managed.documents_at(file)
    policy = config.policy  # one that cannot be read is no verdict, so it is not caught below
    for path, document in config.managed_documents.items():
        for key, meant in misspellings(document).items():
            config.warn(f'"{key}" in {path} has no effect. Did you mean {meant}?')
    fields: JsonObject = {}
    try:
        source = typed_source(text)
        fields["source"] = source.redacted()
        policy.check(source)
        _check_name(config, source, name)
    except MktError as error:
        refusal = {"allowed": False, "reason": error.code} | error.fields
        return Result([error.message], fields | refusal, failure=error.code)
    return Result([f"{source} is allowed."], fields | {"allowed": True})


def _check_name(config: Configuration, source: Source, name: str | None) -> None:
    if name is None and not source.is_fetched:
        with suppress(MktError):
            name = read_catalog(source, local_root(source)).name
    if name is None:
        return
    names.check(name, source)
    known = config.registry.sources().get(name)
    if not known or known.place != source.place:
        require_free(config, name, source)
        names.check_clashes(name, source, config.registry.sources())
    if caution := names.caution(name):
        config.warn(caution)
