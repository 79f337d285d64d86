"""Following a marketplace that managed settings have moved or renamed."""

from marketplace.diagnose.compliance import PolicyMove
from marketplace.diagnose.marketplaces import hiding_declaration
from marketplace.edit import pinning, registering, renaming
from marketplace.model.errors import MktError
from marketplace.model.sources import Remote, Source, place
from marketplace.resolve.admission import admit_name, admit_source
from marketplace.resolve.fetching import fetch_marketplace
from marketplace.resolve.session import Session
from marketplace.state.registry import Registration
from marketplace.system.checkouts import head_commit
from marketplace.transaction.draft import Draft


def follow(draft: Draft, session: Session, move: PolicyMove) -> None:
    former, name, source = move
    if former != name:
        renamed = renaming.under_new_name(draft, session, former, name, source)
        renaming.carry(draft, session, former, renamed)
    elif known := draft.registry.find(name):
        _take_source(draft, session, known, source)


def unhide(draft: Draft, session: Session, known: Registration) -> None:
    """The user's or the administrator's declaration is the one that counts."""
    declared = hiding_declaration(draft, draft.registry.find(known.name) or known)
    if declared and declared.source:
        _take_source(draft, session, known, declared.source)


def _take_source(draft: Draft, session: Session, known: Registration, source: Source) -> None:
    name = known.name
    admit_source(draft.policy, source)
    if known.source and place(source) == place(known.source) and head_commit(known.location):
        registering.write_registration(draft, name, source)
        return
    marketplace = fetch_marketplace(draft, session, source)
    if marketplace.name != name:
        raise MktError("name_mismatch", f'The catalog of {source} is named "{marketplace.name}".')
    admit_name(draft, name, source, succeeding=name)
    registering.register(draft, marketplace)
    copied = draft.user.declaration(name)  # Claude Code copies a managed one there
    if copied and isinstance(copied.source, Remote) and copied.source == known.source:
        registering.declare(draft, draft.user, name, source)
        pinning.follow_marketplace(draft, marketplace, only=draft.user)
