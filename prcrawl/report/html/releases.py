"""Builds the report's data on releases, from what `shipped` says of each pull request."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from prcrawl.branch_names import newest_first
from prcrawl.changes.shipped import OnBranch


def _release(landing: OnBranch) -> str:
    """Name the first release. Git forbids spaces in one, so the other words cannot be a tag."""
    return landing.first_release or f"unreleased on {landing.branch}"


def _caveat(landing: OnBranch) -> str | None:
    """Say why the branch may not hold the whole change today."""
    if landing.status == "reverted":
        return "reverted"
    if landing.reverted_by:
        return "partly reverted"
    return "partial" if landing.extent == "part" else None


class Releases:
    """Counts pull requests by first release, as their landings are added."""

    def __init__(self) -> None:
        self._pulls: Counter[str] = Counter()
        self._branches: dict[str, set[str]] = defaultdict(set)
        self._caveats: dict[str, Counter[str]] = defaultdict(Counter)
        self._unreleased: set[str] = set()

    def add(self, landings: list[OnBranch]) -> list[dict[str, Any]]:
        """Count one pull request's landings, and return them as the scripts read them."""
        # A change that was reverted before any release is in none, and awaits none.
        landings = [each for each in landings if each.first_release or each.status != "reverted"]
        # Several branches can share a tag, under which the pull request counts once.
        caveats: dict[str, set[str | None]] = defaultdict(set)
        for landing in landings:
            name = _release(landing)
            self._branches[name].add(landing.branch)
            caveats[name].add(_caveat(landing))
            if not landing.first_release:
                self._unreleased.add(name)
        for name, found in caveats.items():
            self._pulls[name] += 1
            self._caveats[name].update(sorted(filter(None, found)))
        return [
            {
                "release": _release(each),
                "branch": each.branch,
                "caveat": _caveat(each),
                # Only a copy has SHAs that the pull request's relations may lack.
                "commits": each.commits if each.by else [],
            }
            for each in landings
        ]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        """Yield what each branch has not released, and then the tags, newest version first."""
        tags = self._pulls.keys() - self._unreleased
        for name in [*newest_first(self._unreleased), *newest_first(tags)]:
            yield {
                "name": name,
                "branches": newest_first(self._branches[name]),
                "pulls": self._pulls[name],
                "caveats": self._caveats[name],
            }
