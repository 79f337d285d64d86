"""How one marketplace stands, judged from the disk alone."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from marketplace.content.catalog import Entry
from marketplace.content.marketplace import Marketplace, read_marketplace
from marketplace.diagnose.files import USE_HELPER, declaration_problem, stores_password
from marketplace.diagnose.problems import DOCTOR, Effect, Problem
from marketplace.model import names
from marketplace.model.errors import MktError, attempt
from marketplace.model.ids import PluginId
from marketplace.model.sources import Git, Local, Remote, Source, matches
from marketplace.state.installation import Installation
from marketplace.state.registry import Registration
from marketplace.state.settings import Declaration

_BARRED = ("marketplace-blocked", "marketplace-refused")


class MarketplaceState(NamedTuple):
    name: str
    source: Source | None
    registration: Registration | None
    stored: Marketplace | None
    problems: list[Problem]  # the gravest first

    @property
    def usable(self) -> Marketplace | None:
        """Its stored catalog, if that may be installed from."""
        return None if any(p.code in _BARRED for p in self.problems) else self.stored


def diagnose_marketplace(installation: Installation, name: str) -> MarketplaceState:
    known = None if installation.registry.fault else installation.registry.find(name)
    if not known:
        return _unregistered(installation, name)
    # Claude Code loads a copy even when its registration has lost the source.
    root = installation.readable(known.location)
    stored = attempt(lambda: read_marketplace(known.source or Git(""), root, name))
    found = stored if isinstance(stored, Marketplace) else None
    problems = list(_registration_problems(installation, known))
    if known.source:
        catalog_name = found.catalog.name if found else name
        problems[:0] = _bars(installation, name, catalog_name, known.source)
    if isinstance(stored, MktError):
        code = "marketplace-missing" if isinstance(known.source, Local) else "folder-missing"
        if stored.code != "manifest_missing":
            code = "catalog-unreadable"
        remedy = f"Run `mkt marketplace update {name}`."
        problems.append(Problem(code, name, known.location, stored.message, remedy))
    problems.sort(key=lambda problem: problem.effect is Effect.NONE)
    return MarketplaceState(
        name, known.source, known, found, _concerning(installation, name, problems, known)
    )


def hides(declared: Source, registered: Source) -> bool:
    """Whether a user's or a managed declaration makes Claude Code ignore a registration."""
    return isinstance(registered, Remote) and not matches(registered, declared)


def hiding_declaration(installation: Installation, known: Registration) -> Declaration | None:
    personal = (d for d in installation.declarations(known.name) if d.is_personal and not d.flaw)
    declared = next(personal, None)
    if declared and declared.source and known.source and hides(declared.source, known.source):
        return declared
    return None


def usable_marketplaces(installation: Installation) -> list[Marketplace]:
    """The stored ones that can be installed from."""
    states = [diagnose_marketplace(installation, k.name) for k in installation.registry.all()]
    for state in states:
        if not state.usable:
            installation.warn(f'"{state.name}" is left out. {state.problems[0].message}')
    return [state.usable for state in states if state.usable]


def offered(installation: Installation) -> dict[PluginId, Entry]:
    return {
        PluginId(name, marketplace.name): entry
        for marketplace in usable_marketplaces(installation)
        for name, entry in marketplace.catalog.entries.items()
    }


def suggest_migration(installation: Installation, marketplace: Marketplace) -> None:
    name, catalog, advice = marketplace.name, marketplace.catalog, "Run `mkt migrate`."
    if catalog.name != name:
        installation.warn(f'The publisher has renamed "{name}" to "{catalog.name}". {advice}')
    for plugin in installation.records.plugins:
        if plugin.marketplace == name and catalog.successor(plugin.name) != plugin.name:
            installation.warn(f"The publisher has renamed or withdrawn {plugin}. {advice}")


def _unregistered(installation: Installation, name: str) -> MarketplaceState:
    declared = next(iter(installation.declarations(name)), None)
    source = (
        declared.source if declared else names.OFFICIAL_SOURCE if name == names.OFFICIAL else None
    )
    file, problems = installation.registry.path, []
    if declared and (declared.flaw or not source):
        problems.append(declaration_problem(declared))
    elif source:
        problems += _bars(installation, name, name, source)
        cause = f'The marketplace "{name}" is declared but not fetched.'
        problems.append(Problem("marketplace-unregistered", name, file, cause, "Run `mkt sync`."))
    else:
        cause = f'The marketplace "{name}" is not added.'
        remedy = "Run `mkt marketplace add`, or `mkt uninstall`."
        problems.append(Problem("marketplace-unknown", name, file, cause, remedy))
    return MarketplaceState(name, source, None, None, _concerning(installation, name, problems))


def _bars(
    installation: Installation, name: str, catalog_name: str, source: Source
) -> list[Problem]:
    file = installation.registry.path
    try:
        installation.policy.check(source)
    except MktError as error:
        return [Problem("marketplace-blocked", name, file, error.message)]
    if refused := names.load_refusal(name, catalog_name, source):
        return [Problem("marketplace-refused", name, file, refused.error(source).message)]
    return []


def _registration_problems(installation: Installation, known: Registration) -> Iterator[Problem]:
    def problem(code: str, cause: str, effect: Effect, file: Path | None = None) -> Problem:
        cause = f'The registration of "{known.name}" {cause}'
        return Problem(code, known.name, file or installation.registry.path, cause, DOCTOR, effect)

    if known.damage:
        effect = Effect.STOPS if known.is_lost else Effect.IMPAIRS
        yield problem("registration-damaged", f"is damaged. {known.damage}", effect)
    elif known.recorded_path != str(known.location):
        cause = f"points at {known.recorded_path}, not {known.location}."
        yield problem("path-moved", cause, Effect.STOPS if known.is_lost else Effect.NONE)
    if known.source and stores_password(known.source):
        yield problem("password-stored", f"has a password in a URL. {USE_HELPER}", Effect.NONE)
    if declared := hiding_declaration(installation, known):
        cause = f"is ignored by Claude Code: {declared.file} declares {declared.source} instead."
        yield problem("registration-hidden", cause, Effect.STOPS, declared.file)


def _concerning(
    installation: Installation,
    name: str,
    problems: Iterable[Problem],
    known: Registration | None = None,
) -> list[Problem]:
    def used() -> tuple[PluginId, ...]:
        plugins = dict.fromkeys([*installation.records.plugins, *installation.mentioned_plugins()])
        return tuple(plugin for plugin in plugins if plugin.marketplace == name)

    return [problem._replace(plugins=used(), target=known) for problem in problems]
