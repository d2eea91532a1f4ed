"""Works out what is left of each backport and revert after later reverts and relands."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from prcrawl.items import Evidence, Extent, Landing, Pull, RelationKind
from prcrawl.relations.facts import landed_at
from prcrawl.relations.join import Stored
from prcrawl.relations.pairs import Pair


class Effects:
    """Follows chains of backports, reverts and relands.

    A reland is given as a pair whose relation is `references`. A batch is one pull request that
    backports or reverts several changes.
    """

    def __init__(self, pairs: Iterable[Pair], stored: Stored) -> None:
        self._stored = stored
        self._pairs: list[Pair] = []
        self._from: dict[tuple[str, str], list[Pair]] = defaultdict(list)
        self._to: dict[tuple[str, str], list[Pair]] = defaultdict(list)
        for pair in pairs:
            self._add(pair)

    def _add(self, pair: Pair) -> None:
        self._pairs.append(pair)
        self._from[pair.source, pair.edge.relation].append(pair)
        self._to[pair.target, pair.edge.relation].append(pair)

    def settled(self) -> list[Pair]:
        """Return the backports and reverts with their final states and extents. Call it once."""
        self._add_what_backports_carry()
        self._settle_from_last_to_first()
        on_branch = defaultdict(list)
        for pair in self._pairs:
            if pair.edge.relation != "references" and pair.edge.state in ("merged", "reverted"):
                on_branch[pair.target, pair.edge.relation, pair.edge.branch].append(pair)
        for pairs in on_branch.values():
            self._combine_parts(pairs)
            self._correct_by_clone(pairs)
        return [pair for pair in self._pairs if pair.edge.relation != "references"]

    def _add_what_backports_carry(self) -> None:
        """Add the pairs that a backport implies when its original is a revert or a reland."""
        for copy in [pair for pair in self._pairs if pair.edge.relation == "backport_of"]:
            for original in sorted({copy.target} | self._originals(copy.target)):
                for revert in list(self._from[original, "reverts"]):
                    self._carry(copy, revert, "reverts", "backport-of-revert")
                for reland in list(self._from[original, "references"]):
                    self._carry(copy, reland, "references", "backport-of-reland")
                    if not self._from[reland.target, "reverts"]:
                        self._carry(copy, reland, "backport_of", "backport-of-reland")

    def _carry(self, copy: Pair, carried: Pair, relation: RelationKind, rule: str) -> None:
        stated = {pair.target for pair in self._from[copy.source, relation]}
        # A backport of a pull request that redoes the same change does not take it back.
        if relation == "reverts":
            stated |= {pair.target for pair in self._from[copy.source, "backport_of"]}
        if carried.target in {copy.source, *stated}:
            return
        words = f"backport of {carried.edge.source}"
        edge = replace(
            copy.edge,
            relation=relation,
            target=carried.edge.target,
            extent="whole" if copy.is_whole and carried.is_whole else "part",
            evidence=[Evidence(copy.edge.evidence[0].url, words, rule)],
        )
        parts = carried.parts if copy.is_whole else frozenset()
        self._add(Pair(edge, copy.carriers, parts, carried.all_parts))

    def _settle_from_last_to_first(self) -> None:
        """Settle each pair after those that may undo it. Pairs in a cycle stay as they are."""
        waiting = {
            pair: list(self._undoers(pair)) for pair in self._pairs if pair.edge.state == "merged"
        }
        while ready := [
            pair
            for pair, undoers in waiting.items()
            if not any(undoer in waiting for undoer, _ in undoers)
        ]:
            for pair in ready:
                standing = [each for each in waiting.pop(pair) if each[0].edge.state == "merged"]
                self._settle(pair, standing)

    def _settle(self, pair: Pair, undoers: list[tuple[Pair, bool]]) -> None:
        """Mark the pair as reverted, or as only a part, given what `_undoers` found for it."""
        direct = [undoer for undoer, is_direct in undoers if is_direct]
        by_target = [undoer for undoer, is_direct in undoers if not is_direct]
        extents = {self._undone_by_source(pair, direct), self._undone_by_target(pair, by_target)}
        if "whole" in extents:
            pair.edge.state = "reverted"
        elif "part" in extents:
            pair.edge.extent, pair.parts = "part", frozenset()

    def _undone_by_source(self, pair: Pair, reverts: list[Pair]) -> Extent | None:
        """Return how much of a pair is undone by reverts of its source, which may be a batch."""
        siblings = [
            each for each in self._from[pair.source, pair.edge.relation] if each is not pair
        ]
        others = frozenset().union(*(each.carriers for each in siblings)) - pair.carriers
        taken = frozenset().union(*(revert.parts for revert in reverts))
        for revert in reverts:
            if revert.is_whole or (taken and taken >= (pair.carriers or revert.all_parts)):
                return "whole"
        for revert in reverts:
            if revert.parts:
                is_hit = bool(
                    revert.parts & pair.carriers
                    if siblings and pair.carriers
                    else revert.parts - others
                )
            else:
                # A revert of some of a batch may say which of its originals it means.
                named = {each.target for each in self._from[revert.source, "reverts"]}
                is_hit = named.isdisjoint(each.target for each in siblings)
            if is_hit:
                return "part"
        return None

    def _undone_by_target(self, pair: Pair, undoers: list[Pair]) -> Extent | None:
        """Return how much of a pair is undone by reverts or relands that name an original."""
        if not undoers:
            return None
        whole = {undoer.target for undoer in undoers if undoer.is_whole}
        batch = {each.target for each in self._from[pair.target, "backport_of"]}
        if pair.target in whole or (whole and (len(batch) < 2 or whole >= batch)):
            return "whole"
        taken = frozenset().union(*(undoer.parts for undoer in undoers))
        return "whole" if taken and taken >= (pair.parts or undoers[0].all_parts) else "part"

    def _undoers(self, pair: Pair) -> Iterator[tuple[Pair, bool]]:
        """Yield what may undo the pair on its branch, and whether that names the pair's source."""
        branch = pair.edge.branch
        for revert in self._to[pair.source, "reverts"]:
            if revert.edge.branch == branch or None in (branch, revert.edge.branch):
                yield revert, True
        changes = {pair.target} | self._originals(pair.target)
        if pair.edge.relation == "reverts":
            copies = self._reachable(
                pair.target, lambda each: (copy.source for copy in self._to[each, "backport_of"])
            )
            reverts = {pair.source} | self._originals(pair.source)
            later = [self._to[each, "references"] for each in changes | copies | reverts]
        else:
            later = [self._to[each, "reverts"] for each in changes]
        for undoer in (undoer for each in later for undoer in each):
            is_here = branch and undoer.edge.branch == branch and undoer.source != pair.source
            if is_here and not self._precedes(undoer.source, pair.source):
                yield undoer, False

    def _combine_parts(self, pairs: list[Pair]) -> None:
        """Mark a partial pair as whole once it and the earlier ones cover all of the target."""
        taken: set[str] = set()
        for pair in sorted(pairs, key=lambda pair: self._landed_at(pair.source) or ""):
            if pair.edge.state == "merged" and pair.parts:
                taken |= pair.parts
                if taken >= pair.all_parts:
                    pair.edge.extent = "whole"

    def _correct_by_clone(self, pairs: list[Pair]) -> None:
        """Correct the copies, or the reverts, of one target on one branch by its landing there."""
        landing = self._current_landing(pairs[0])
        if landing is None:
            return
        if pairs[0].edge.relation == "reverts":
            is_in_effect, is_whole = bool(landing.reverted_by), landing.reverted
        else:
            is_in_effect, is_whole = not landing.reverted, landing.extent == "whole"
        standing = [pair for pair in pairs if pair.edge.state == "merged"]
        for pair in standing or pairs:
            pair.edge.state = "merged" if is_in_effect else "reverted"
            if is_in_effect:
                pair.edge.extent = "whole" if is_whole else "part"

    def _current_landing(self, pair: Pair) -> Landing | None:
        """Return the target's landing on the pair's branch, unless more has happened since."""
        target, branch = self._stored.record(pair.target), pair.edge.branch
        if not (isinstance(target, Pull) and target.landings_complete):
            return None
        copies = self._to[pair.target, "backport_of"]
        changes = [*copies, *self._to[pair.target, "references"]]
        for change in (pair.target, *(copy.source for copy in copies)):
            changes += self._to[change, "reverts"]
        times = (self._landed_at(each.source) for each in changes if each.edge.branch == branch)
        if target.fetched_at and any(time and time > target.fetched_at for time in times):
            return None
        return next(
            (each for each in self._stored.landings(target.id) if each.branch == branch), None
        )

    def _originals(self, change: str) -> set[str]:
        return self._reachable(
            change, lambda each: (pair.target for pair in self._from[each, "backport_of"])
        )

    @staticmethod
    def _reachable(start: str, neighbours: Callable[[str], Iterable[str]]) -> set[str]:
        found: set[str] = set()
        pending = [start]
        while pending:
            new = set(neighbours(pending.pop())) - found
            found |= new
            pending += new
        return found

    def _precedes(self, one: str, other: str) -> bool:
        first, second = self._landed_at(one), self._landed_at(other)
        return bool(first and second and first < second)

    def _landed_at(self, change: str) -> str | None:
        return landed_at(self._stored.record(change))
