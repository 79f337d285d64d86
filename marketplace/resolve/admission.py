"""Whether a marketplace may be had: its source before any fetch, and its name afterwards."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from marketplace.model import names, sources
from marketplace.model.address import split_login
from marketplace.model.errors import MktError
from marketplace.model.policy import Policy
from marketplace.model.sources import CATALOG_PATH, Git, Inline, Local, Source, place, storable
from marketplace.model.text import redact_json
from marketplace.model.typed import parse_typed
from marketplace.origins.base import inside_path
from marketplace.state.installation import Installation
from marketplace.state.places import absolute
from marketplace.state.settings import Declaration


class Admitted(NamedTuple):
    source: Source  # in the spelling to fetch and register
    registered_as: str | None


def typed_plugin_source(text: str) -> Source:
    """Here a folder need not have a catalog."""
    return sources.anchored(parse_typed(text, _local_source), Path.cwd())


def typed_source(text: str, sparse: Sequence[str] = ()) -> Source:
    source = sources.anchored(parse_typed(text, _local_marketplace), Path.cwd())
    if not sparse:
        return source
    if not isinstance(source, Git):
        raise MktError("invalid_source", f"--sparse needs a git source, and {source} is none.")
    for folder in sparse:
        inside_path(folder)
    return source._replace(sparse_paths=tuple(sparse))


def admit_source(policy: Policy, source: Source, code: str = "source_blocked_by_policy") -> None:
    """Both as it is fetched and as it is stored."""
    policy.check(source, code)
    policy.check(storable(source), code)
    sources.require_usable(source)


def admit_typed(installation: Installation, typed: Source) -> Admitted:
    admit_source(installation.policy, typed)
    for name, source in installation.registry.sources().items():
        if place(source) == place(typed) and (not isinstance(typed, Inline) or source == typed):
            if _sparse_paths(typed) not in ((), _sparse_paths(source)):
                message = f'"{name}" is already added from {source}, with other sparse folders.'
                advice = "`mkt marketplace set-source` changes them."
                raise MktError("name_taken", f"{message} {advice}")
            admit_source(installation.policy, source, "marketplace_policy_blocked")
            return Admitted(source, name)
    source = _as_declared(installation, typed)
    admit_source(installation.policy, source)
    return Admitted(source, None)


def admit_name(
    installation: Installation, name: str, source: Source, *, succeeding: str | None = None
) -> None:
    """`succeeding` is the marketplace whose place it takes, under that name or another."""
    if refused := names.refusal(name, source):
        error = refused.error(source)
        is_chosen = succeeding not in (None, name)
        raise (
            MktError(error.code, f"{refused} Choose another.", **error.fields)
            if is_chosen
            else error
        )
    if succeeding is None:
        _require_free(installation, name, source)
    elif succeeding != name:
        _require_no_stranger(installation, name, source, succeeding)
    others = {n: other for n, other in installation.registry.sources().items() if n != succeeding}
    names.check_clashes(name, source, others)
    if caution := names.caution(name):
        installation.warn(caution)


def conflict(name: str, known: Source, other: Source, declared: Declaration | None) -> MktError:
    """Same name, another source. `declared` is where a settings file says `other`."""
    where = f", declared in {declared.file}" if declared else ""
    message = f"is already added from a different source ({known}), not {other}{where}."
    return _taken(name, message, [known, other], declared)


def _require_free(installation: Installation, name: str, source: Source) -> None:
    for declared in reversed(installation.declarations(name)):
        if not (other := declared.source):
            continue
        is_exact = declared.is_personal or isinstance(source, Inline)
        if not (sources.matches(source, other) if is_exact else place(other) == place(source)):
            message = (
                f"is declared in {declared.file} with a different source ({other}), not {source}."
            )
            raise _taken(name, message, [other, source], declared)
    if known := installation.registry.find(name):
        if not known.source:
            raise MktError("name_taken", f'"{name}" is registered, but damaged. Run `mkt doctor`.')
        raise conflict(name, known.source, source, None)


def _require_no_stranger(installation: Installation, name: str, source: Source, old: str) -> None:
    """The name may be there already, from a teammate's or administrator's half of a rename."""
    declared = (declaration.source for declaration in installation.every_declaration(name))
    for other in filter(None, [installation.registry.sources().get(name), *declared]):
        if not sources.is_same_marketplace(other, source):
            message = (
                f'"{old}" cannot become "{name}": another marketplace has that name ({other}).'
            )
            raise MktError("name_taken", message, sources=_shown([other, source]))


def _taken(name: str, message: str, both: list[Source], declared: Declaration | None) -> MktError:
    advice = f"To move it and keep its plugins, run `mkt marketplace set-source {name} SOURCE`."
    code = "declared" if declared and declared.is_personal else "name_taken"
    return MktError(code, f'Marketplace "{name}" {message} {advice}', sources=_shown(both))


def _shown(both: list[Source]) -> object:
    return redact_json([source.to_json() for source in both])


def _as_declared(installation: Installation, typed: Source) -> Source:
    """Claude Code hides a registration that is spelled otherwise than the user declared it."""
    has_login = isinstance(typed, sources.Remote) and typed.url != split_login(typed.url)[0]
    if has_login or _sparse_paths(typed) or isinstance(typed, Inline):
        return typed
    for name in installation.declared_names():
        for declared in installation.declarations(name):
            if declared.is_personal and declared.source and place(declared.source) == place(typed):
                return declared.source
    return typed


def _sparse_paths(source: Source) -> tuple[str, ...]:
    return (source.sparse_paths or ()) if isinstance(source, Git) else ()


def _local_source(text: str) -> Local:
    path = absolute(text)
    if not path.exists():
        raise MktError("invalid_source", f"Path does not exist: {path}")
    if not path.is_dir() and path.suffix != ".json":
        raise MktError("invalid_source", f"File path must point to a .json file: {path}")
    return Local(str(path), is_file=not path.is_dir())


def _local_marketplace(text: str) -> Local:
    source = _local_source(text)
    path = Path(source.path)
    if not source.is_file and not (path / CATALOG_PATH).exists():
        message = f"Marketplace file not found at {path / CATALOG_PATH}."
        if (path / "HEAD").exists():
            message += f" To use it as a git repository, type {path.as_uri()}"
        raise MktError("manifest_missing", message)
    return source
