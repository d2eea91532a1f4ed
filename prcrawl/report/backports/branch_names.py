"""Matches the names in labels and commands to real branches, and recognises release branches."""

import re
from collections.abc import Callable, Collection, Iterable

from prcrawl.relations.branch_kinds import is_likely_release
from prcrawl.report.backports.model import ANY

_CHANNEL = r"(?:releases?|rel|stable|maint|maintenance|support|branch|version)"
_PREFIX = re.compile(rf"^(?:{_CHANNEL}(?:[/_-]|(?=\d)))?")
_SUFFIX = re.compile(r"(?:[._-][xy])*(?:[_-](?:stable|maintenance|maint|release|branch|lts))?$")


def _bare(name: str) -> str:
    """Strip the prefix: `release/v1.15.x` becomes `1.15.x`."""
    return re.sub(r"^v(?=\d)", "", _PREFIX.sub("", name.lower()))


def _series(name: str) -> str:
    """Strip the prefix and the suffix: `release/v1.15.x` and `release-1_15` become `1.15`."""
    return re.sub(r"(?<=\d)[_-](?=\d)", ".", _SUFFIX.sub("", _bare(name)))


# From the strictest comparison to the loosest, so that `1.15.x` prefers `release/v1.15.x` to
# `release/1.15`.
_SPELLINGS: tuple[Callable[[str], str], ...] = (str, str.lower, _bare, _series)


class BranchNames:
    """The branches that exist, which can be looked up by a shortened name."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = sorted(set(names))
        self._by_spelling: list[dict[str, list[str]]] = [{} for _ in _SPELLINGS]
        for spell, index in zip(_SPELLINGS, self._by_spelling, strict=True):
            for name in self.names:
                index.setdefault(spell(name), []).append(name)

    def candidates(self, name: str) -> list[str]:
        """Return the branches that the name could mean, by the strictest comparison that fits."""
        for spell, index in zip(_SPELLINGS, self._by_spelling, strict=True):
            alike = index.get(spell(name), ())
            if found := [each for each in alike if _prefixes_agree(name, each)]:
                return found
        return []

    def column(self, name: str | None) -> str:
        """Return the only branch that the name can mean, or else the name as written."""
        found = self.candidates(name) if name else [ANY]
        return found[0] if len(found) == 1 else name or ANY


def _prefixes_agree(one: str, other: str) -> bool:
    """`1.2` may mean `release/1.2`, but `stable/1.2` may not."""
    prefixes = {_prefix(one), _prefix(other)} - {""}
    return len(prefixes) < 2


def _prefix(name: str) -> str:
    return name.lower().removesuffix(_PREFIX.sub("", name.lower())).rstrip("/_-")


def is_release_branch(name: str, requested: Collection[str] = ()) -> bool:
    """Tell a release branch from a scratch or feature branch, by its name.

    `requested` holds the branches that a label, command or option names. They count whatever they
    are called, which is how a code name such as `humble` is recognised.
    """
    return name in requested or is_likely_release(name)


def newest_first(names: Iterable[str]) -> list[str]:
    """Sort branches by version, so that 3.10 comes before 3.9, with ANY last."""

    def sort_key(name: str) -> tuple[bool, list[int], str]:
        version = [-int(digits) for digits in re.findall(r"[0-9]{1,9}", name)]
        return name == ANY, [*version, 1], name

    return sorted(set(names), key=sort_key)
