"""The `source` that names a plugin's exact content, and whether it installs as upstream's does."""

from marketplace.content.inventory import components
from marketplace.content.plugin import Plugin
from marketplace.fetch.submodules import is_related
from marketplace.model.content import Revision, compare
from marketplace.model.errors import MktError
from marketplace.model.jsontext import JsonObject, present
from marketplace.model.sources import Git, address_of, place
from marketplace.model.text import abridged, without_secrets
from marketplace.origins import parse_origin
from marketplace.origins.base import Origin
from marketplace.origins.relative import submodule_paths
from marketplace.resolve.comparison import files_of
from marketplace.resolve.package import Offer, Package
from marketplace.resolve.wrappers import origin_of

_PIN_FIELDS = {"npm": "version", "archive": "sha256"}  # the git sources have `sha`
_SHOWN = 5


def pinned(offer: Offer, revision: Revision) -> JsonObject:
    folder, repository = offer.entry.folder, offer.repository
    if folder and repository:
        source = _pointer_into(repository, folder)
    else:
        source = offer.entry.written["source"]
    pins = {"sha": revision.commit, "version": revision.release, "sha256": revision.download}
    return source | {_pin_field(source): pins[_pin_field(source)]}


def unpinned(source: JsonObject) -> JsonObject:
    return {field: value for field, value in source.items() if field != _pin_field(source)}


def pin_of(source: JsonObject) -> str:
    return str(source.get(_pin_field(source), ""))


def followed_origin(source: JsonObject) -> Origin:
    return parse_origin({"source": unpinned(source)}, None)


def publisher_of(source: JsonObject) -> str:
    """Equal for two sources that the same people control."""
    origin = followed_origin(source)
    if origin.repository:
        return place(origin.repository).location
    address = address_of(origin.server) if origin.server else None
    return f"{source.get('package', '')} at {address.host if address else 'the usual registry'}"


def require_public(access: JsonObject) -> None:
    if without_secrets(access) != access:
        raise refusal("Its address or headers hold a credential", "secret_in_source")


def require_faithful(upstream: Package, pointed: Package) -> None:
    """For a plugin that lies in its marketplace, which Claude Code treats in ways of its own."""
    folder, root = upstream.offer.entry.folder or ".", upstream.offer.marketplace.root
    modules = [path for path in submodule_paths(root) if is_related(path, [folder])]
    if modules and folder != ".":
        raise refusal(f"A pointer would install it without the submodule {modules[0]}")
    if difference := compare(files_of(upstream), files_of(pointed)):
        paths = abridged([path for paths in difference for path in paths], _SHOWN)
        raise refusal(f"It has links that leave its folder, so a pointer would lack {paths}")
    if extra := unlisted_skills(upstream.plugin, pointed.plugin):
        cause = "A pointer would also load skills that its entry leaves out"
        raise refusal(f"{cause}: {abridged(extra, _SHOWN)}")


def unlisted_skills(upstream: Plugin, elsewhere: Plugin) -> list[str]:
    """Only at the root of its own marketplace does a plugin load just the skills that it lists."""
    if upstream.entry.folder != ".":
        return []
    listed = set(components(upstream))
    skills = (part for part in components(elsewhere) if part.kind == "skill")
    return [skill.files[0] for skill in skills if skill not in listed]


def refusal(cause: str, code: str = "not_pinnable") -> MktError:
    advice = "`mkt catalog add --vendor` copies it into this repository instead."
    return MktError(code, f"{cause}. {advice}")


def _pointer_into(repository: Git, folder: str) -> JsonObject:
    if folder == ".":
        return origin_of(repository)
    return present(source="git-subdir", url=repository.url, path=folder, ref=repository.ref)


def _pin_field(source: JsonObject) -> str:
    return _PIN_FIELDS.get(source["source"], "sha")
