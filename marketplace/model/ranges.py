"""npm's version ranges, and the `name--vX.Y.Z` tags that they choose among."""

import re
from collections.abc import Iterable
from functools import cmp_to_key

_MAX_LENGTH = 256
# The usual forms are told without nodesemver, whose import takes longer than most commands' work.
_RELEASE = r"((0|[1-9][0-9]{0,8})\.){2}(0|[1-9][0-9]{0,8})"


def is_version(version: str) -> bool:
    if re.fullmatch(_RELEASE, version):
        return True
    import nodesemver

    return len(version) <= _MAX_LENGTH and nodesemver.valid(version, False) is not None


def is_range(text: str) -> bool:
    if re.fullmatch(rf"\*|(\^|~|>=)?{_RELEASE}", text):
        return True
    import nodesemver

    return len(text) <= _MAX_LENGTH and nodesemver.valid_range(text, False) is not None


def satisfies(version: str, text: str) -> bool:
    import nodesemver

    if text.strip() == "*" and not is_version(version):
        return True
    return is_version(version) and is_range(text) and nodesemver.satisfies(version, text, False)


def includes(text: str, version: str) -> bool:
    """For a ban, which must not let prereleases by as a dependency's range does."""
    import nodesemver

    if text.strip() in ("*", version):
        return True
    return is_version(version) and nodesemver.satisfies(version, text, False, True)


def is_older(version: str, than: str) -> bool:
    import nodesemver

    return is_version(version) and is_version(than) and nodesemver.lt(version, than, False)


def tag_prefix(plugin: str) -> str:
    return f"{plugin}--v"


def newest_first(versions: Iterable[str], ranges: Iterable[str]) -> list[str]:
    import nodesemver

    wanted = list(ranges)
    fitting = (v for v in versions if is_version(v) and all(satisfies(v, r) for r in wanted))
    return sorted(fitting, key=cmp_to_key(lambda a, b: nodesemver.compare(b, a, False)))
