"""Works out which backports and reverts were later reverted."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from prcrawl.items import Commit, Pull, Relation
from prcrawl.relations.join import Stored


class Effects:
    """An index of all `backport_of` and `reverts` relations, for following chains of them."""

    def __init__(self, relations: Iterable[Relation], stored: Stored) -> None:
        self._stored = stored
        self.originals: dict[str, set[str]] = defaultdict(set)
        self._reverts_of: dict[str, list[Relation]] = defaultdict(list)
        self._branch: dict[str, str | None] = {}
        # Two pages may spell one id in different case, so the first spelling is used throughout.
        spellings: dict[str, str] = {}
        for relation in relations:
            source = spellings.setdefault(relation.source.lower(), relation.source)
            target = spellings.setdefault(relation.target.lower(), relation.target)
            self._branch[source] = relation.branch or self._branch.get(source)
            if relation.relation == "backport_of":
                self.originals[source].add(target)
            else:
                self._reverts_of[target].append(replace(relation, source=source))

    def undone(self) -> set[str]:
        """Return the backports and reverts that were reverted by a revert that still stands."""
        undoers = {change: self._undoers(change) for change in self._branch}
        undone: set[str] = set()
        # Work backwards from the last revert of each chain. Changes in a cycle stay undecided.
        while settled := [
            change for change, others in undoers.items() if undoers.keys().isdisjoint(others)
        ]:
            for change in settled:
                if undoers.pop(change) - undone:
                    undone.add(change)
        return undone

    def _undoers(self, change: str) -> set[str]:
        """Return the merged reverts that take this change back on its branch."""
        branch = self._branch[change]
        direct = (
            revert
            for revert in self._reverts_of.get(change, ())
            if revert.branch == branch or None in (branch, revert.branch)
        )
        # On a release branch, a revert of the original takes back its backport.
        by_original = (
            revert
            for original in self._all_originals(change)
            for revert in self._reverts_of.get(original, ())
            if branch and revert.branch == branch and not self._precedes(revert.source, change)
        )
        return {r.source for r in (*direct, *by_original) if r.state == "merged"} - {change}

    def _all_originals(self, change: str) -> set[str]:
        found: set[str] = set()
        pending = [change]
        while pending:
            new = self.originals.get(pending.pop(), set()) - found
            found |= new
            pending += new
        return found

    def _precedes(self, one: str, other: str) -> bool:
        first, second = self._landed_at(one), self._landed_at(other)
        return bool(first and second and first < second)

    def _landed_at(self, change: str) -> str | None:
        record = self._stored.record(change)
        if isinstance(record, Commit):
            return record.committed_at
        return record.merged_at if isinstance(record, Pull) else None
