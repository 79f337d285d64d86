"""The marketplaces that one plan uses: checked, fetched where need be, and registered."""

import os
from collections.abc import Mapping
from enum import IntEnum
from functools import partial

from marketplace.fetch.workspace import attempt, parallel
from marketplace.model import names
from marketplace.model.errors import MktError, did_you_mean
from marketplace.model.lockfile import MarketplacePin
from marketplace.model.sources import Source
from marketplace.ops.resolving.market import (
    Market,
    fetch_market,
    read_market,
    repository,
    require_on_ref,
    require_same_owner,
)
from marketplace.ops.session import Session
from marketplace.state.configuration import Configuration
from marketplace.state.registry import Registration, is_untouched
from marketplace.state.settings import Declaration

_FRESH_SECONDS = 30


class Refresh(IntEnum):
    NO = 0
    IF_STALE = 1  # when Claude Code would
    YES = 2


class Markets:
    def __init__(self, config: Configuration, session: Session, *, register: bool = True) -> None:
        """Without `register`, nothing that is fetched enters the plan."""
        self.config = config
        self.session = session
        self.pins: dict[str, MarketplacePin] = {}
        self.held: set[str] = set()  # not refreshed merely for being stale
        self.refresh_failures: dict[str, MktError] = {}
        self.heeds_project = True  # whether a project's own idea of a name's source is an obstacle
        self.judges_names = True  # false for `migrate`, whose job is the refused ones
        self._register = register
        self._opened: dict[str, tuple[Refresh, Market | MktError]] = {}

    def get(self, name: str) -> Market | MktError:
        self.open({name: Refresh.NO})
        return self._opened[name][1]

    def __getitem__(self, name: str) -> Market:
        market = self.get(name)
        if isinstance(market, MktError):
            raise market
        return market

    def open(self, wanted: Mapping[str, Refresh]) -> None:
        """Fetch in parallel. A failure is kept, and raised when that marketplace is asked for."""
        due = [n for n in wanted if n not in self._opened or self._opened[n][0] < wanted[n]]
        for name in due:  # read settings and policy now, so that no thread has to
            self.config.declarations(name)
        for name, got in zip(due, parallel(lambda n: self._obtain(n, wanted[n]), due), strict=True):
            admitted = attempt(partial(self._admit, got)) if isinstance(got, Market) else got
            self._opened[name] = wanted[name], admitted

    def opened(self) -> list[Market]:
        return [market for _, market in self._opened.values() if isinstance(market, Market)]

    def adopt(self, market: Market) -> Market:
        """Make it the plan's marketplace of that name, with no further check."""
        config, name = self.config, market.name
        self._opened[name] = Refresh.YES, market
        known = config.registry.find(name)
        same = known and known.source and known.source.fields == market.source.fields
        if self._register and (market.is_staged or not same or (known and known.problem)):
            if market.is_staged:
                target = config.places.marketplace(name)
                if own := config.registry.local_within(target):
                    message = f'The folder of "{own.name}" is in the way: {own.location}.'
                    raise MktError("conflict", f"{message} Move it out of {target.parent} first.")
                config.place(market.root, target)
            managed = (
                {"declaredByManagedSettings": True} if name in config.policy.declarations else {}
            )
            config.registry.register(name, market.source, **managed)
        return market

    def warn_of_refresh_failures(self) -> None:
        for name, error in self.refresh_failures.items():
            self.config.warn(
                f'"{name}" was not refreshed, so its stored copy was used. {error.message}'
            )

    def check_new(self, name: str, source: Source) -> None:
        names.check(name, source)
        names.check_clashes(name, source, self.config.registry.sources())
        if caution := names.caution(name):
            self.config.warn(caution)

    def _admit(self, market: Market) -> Market:
        if not self.config.registry.find(market.name):
            self.check_new(market.name, market.source)
        return self.adopt(market)

    def _obtain(self, name: str, refresh: Refresh) -> Market:
        known = self.config.registry.find(name)
        source, pin = self.source_of(name), self.pins.get(name)
        self.config.policy.check(source, "marketplace_policy_blocked")
        if not known:
            market = self._fetch(name, source, pin)
            if market.catalog.name != name:
                raise MktError(
                    "name_mismatch",
                    f'Settings declare "{name}", but the catalog of {source} is named '
                    f'"{market.catalog.name}". '
                    f"Run `mkt marketplace rename {name} {market.catalog.name}`.",
                )
            return market
        market = self._current(known, source, pin, refresh)
        if self.judges_names and (refused := names.load_refusal(name, market.catalog.name, source)):
            raise refused.error(source)
        return market

    def _current(
        self, known: Registration, source: Source, pin: MarketplacePin | None, refresh: Refresh
    ) -> Market:
        name = known.name
        if source.is_local:
            return read_market(name, source, known.location)
        stored = attempt(lambda: read_market(name, source, known.location))
        edited = source.is_inline and known.source and known.source.fields != source.fields
        if isinstance(stored, MktError) or edited or not known.location.exists():
            return self._fetch(name, source, pin)
        if pin and not source.is_inline:
            return stored if stored.is_at(pin) else self._fetch(name, source, pin)
        if not self._is_due(known, refresh):
            return stored
        try:
            return self._refreshed(stored)
        except MktError as error:
            self.refresh_failures[name] = error
            return stored

    def _is_due(self, known: Registration, refresh: Refresh) -> bool:
        seeded = known.location.parent != self.config.places.marketplaces
        if (
            self.session.workspace.offline
            or seeded
            or not (known.source and known.source.is_fetched)
        ):
            return False
        quiet = os.environ.get("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC")
        stale = (
            not quiet and known.name not in self.held and not known.refreshed_within(_FRESH_SECONDS)
        )
        return refresh is Refresh.YES or (refresh is Refresh.IF_STALE and stale)

    def _refreshed(self, stored: Market) -> Market:
        source = stored.source
        if source.is_git and stored.commit:
            if repository(self.session, source).tip(source.ref) != stored.commit:
                require_same_owner(self.session, source, stored.root)
            elif is_untouched(stored.root):
                return stored
        fresh = self._fetch(stored.name, source, None)
        refused = names.refusal(fresh.catalog.name, source)
        if refused and refused.reason in names.SCHEMA_RULES:  # keep the copy that still loads
            raise refused.error(source)
        return stored if not source.is_git and fresh.catalog.data == stored.catalog.data else fresh

    def _fetch(self, name: str, source: Source, pin: MarketplacePin | None) -> Market:
        if pin and pin.commit and source.is_git:
            require_on_ref(
                self.config.policy, repository(self.session, source), source.ref, pin.commit
            )
        market = fetch_market(self.config, self.session, source, pin)._replace(name=name)
        if pin and source.is_fetched and not market.is_at(pin):
            message = f'The catalog of "{name}" is not the one that the lock pins.'
            raise MktError("hash_mismatch", f"{message} `mkt lock --upgrade {name}` accepts it.")
        return market

    def source_of(self, name: str) -> Source:
        """The registered source, once it is sure that the settings mean the same one."""
        config = self.config
        known, declared = config.registry.find(name), config.declarations(name)
        usable = [d for d in declared if d.source and not d.problem]
        source = (known and known.source) or (usable[0].source if usable else None)
        if source is None and not known and not declared and name == names.OFFICIAL:
            source = names.OFFICIAL_SOURCE
        if source is None:
            raise self._unknown(name, known, declared)
        for declaration in reversed(usable):
            assert declaration.source
            personal = declaration.scope in ("user", "managed")
            if declaration.source.place != source.place:
                if personal or self.heeds_project:
                    raise conflict(name, source, declaration.source, declaration)
            elif personal and (source.is_inline or not source.matches(declaration.source)):
                source = declaration.source  # or Claude Code would hide the marketplace
            elif source.is_inline and source.fields != declaration.source.fields:
                source = self._edited_inline(source, declaration, usable)
        return source

    def _edited_inline(
        self, source: Source, edit: Declaration, declared: list[Declaration]
    ) -> Source:
        """A project may edit the inline catalog that it uses, but not take over another's."""
        assert edit.source
        users = {r.project for r in self.config.records.all() if r.plugin.marketplace == edit.name}
        personal = any(d.scope in ("user", "managed") for d in declared)
        is_its_user = not personal and (not users or self.config.places.project in users)
        if is_its_user or (
            edit.scope == "baseline" and edit.name not in self.config.policy.declarations
        ):
            return edit.source
        if self.heeds_project:
            raise conflict(edit.name, source, edit.source, edit)
        return source

    def _unknown(
        self, name: str, known: Registration | None, declared: list[Declaration]
    ) -> MktError:
        if known:
            message = f'The registration of "{name}" is damaged. {known.problem} Run `mkt doctor`.'
            return MktError("error_validation", message)
        if declared:
            message = f'"{name}" in {declared[0].file} cannot be used. {declared[0].problem}'
            return MktError("invalid_source", message)
        advice = (
            did_you_mean(name, self.config.registry.view) or " Add it with `mkt marketplace add`."
        )
        return MktError("not_found", f'Marketplace "{name}" is not added.{advice}')


def conflict(
    name: str, known: Source, other: Source, declared: Declaration | None = None
) -> MktError:
    """Same name, another source. `declared` is where a settings file says `other`."""
    code = "declared" if declared and declared.scope in ("user", "managed") else "name_taken"
    where = f", declared in {declared.file}" if declared else ""
    return MktError(
        code,
        f'Marketplace "{name}" is already added from a different source ({known}), '
        f"not {other}{where}. "
        f"To move it and keep its plugins, run `mkt marketplace set-source {name} SOURCE`.",
        sources=[known.redacted(), other.redacted()],
    )


def not_configured(config: Configuration, name: str) -> MktError:
    known = [*config.registry.view, *config.declared_names()]
    advice = did_you_mean(name, known) or " `mkt marketplace list` shows those that are."
    return MktError("not_configured", f'Marketplace "{name}" is not added or declared.{advice}')
