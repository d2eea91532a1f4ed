"""Matches the names in labels and commands to real branches."""

import re
from collections.abc import Callable, Iterable

from prcrawl.report.backports.model import ANY

_PREFIX = re.compile(r"^(?:(?:releases?|rel|stable|maint|maintenance|support|branch)[/_-])?")
_SUFFIX = re.compile(r"(?:[.-][xy])*(?:[_-](?:stable|maintenance|maint|release|branch|lts))?$")


def _bare(name: str) -> str:
    return re.sub(r"^v(?=\d)", "", _PREFIX.sub("", name.lower()))


def _series(name: str) -> str:
    return _SUFFIX.sub("", _bare(name))


# Closest first: `1.15.x` is `release/v1.15.x` before it is `release/1.15`.
_SPELLINGS: tuple[Callable[[str], str], ...] = (str, str.lower, _bare, _series)


class Branches:
    def __init__(self, names: Iterable[str]) -> None:
        self.names = sorted(set(names))
        self._by_spelling: list[dict[str, list[str]]] = [{} for _ in _SPELLINGS]
        for spell, index in zip(_SPELLINGS, self._by_spelling, strict=True):
            for name in self.names:
                index.setdefault(spell(name), []).append(name)

    def candidates(self, name: str) -> list[str]:
        for spell, index in zip(_SPELLINGS, self._by_spelling, strict=True):
            # `stable/1.2` may be short for nothing, but it is not `release/1.2`.
            if found := [each for each in index.get(spell(name), ()) if _may_be(name, each)]:
                return found
        return []

    def column(self, name: str | None) -> str:
        """The one branch that it can mean, or else the name as written."""
        found = self.candidates(name) if name else [ANY]
        return found[0] if len(found) == 1 else name or ANY


def _may_be(one: str, other: str) -> bool:
    prefixes = {_prefix(one), _prefix(other)} - {""}
    return len(prefixes) < 2


def _prefix(name: str) -> str:
    return name.lower().removesuffix(_PREFIX.sub("", name.lower())).rstrip("/_-")


def newest_first(names: Iterable[str]) -> list[str]:
    """By version, so that 3.10 comes before 3.9, and ANY last."""

    def order(name: str) -> tuple[bool, list[int], str]:
        version = [-int(digits) for digits in re.findall(r"[0-9]{1,9}", name)]
        return name == ANY, [*version, 1], name

    return sorted(set(names), key=order)
