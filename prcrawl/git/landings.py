"""Follows a change through its copies and reverts, and says what each branch holds of it."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import reduce
from operator import and_, or_

from prcrawl.git.matches import Basis, Match, bare_subject
from prcrawl.git.objects import Node
from prcrawl.git.proposal import Change, Proposal
from prcrawl.items import Landing

# People put these trailers on each commit that they copy, so they can mean a single commit.
_COMMIT_TRAILERS = ("github-pull", "pr-url", "backport-pr-url")
_OLD_TRUNKS = ("master", "main")


@dataclass(frozen=True)
class Effect:
    """What a commit does to the change. `parts` has one bit for each part that it concerns."""

    node: Node
    parts: int
    # The match that is given as evidence. The pull request's own commits have none.
    found_by: Match | None = None
    # The kind of match from which `parts` is known.
    basis: Basis = Basis.SHA
    is_reland: bool = False
    removes: bool = False
    is_weak: bool = False
    is_partial: bool = False


class Spread:
    """Every commit that adds or removes some of one pull request's change."""

    def __init__(self, proposal: Proposal, change: Change) -> None:
        self._proposal, self._change, self._pull = proposal, change, proposal.pull
        self._matches, self._graph = proposal.matches, proposal.graph
        self._all = (1 << max(len(change.parts), 1)) - 1
        self._titles = [*proposal.titles, *(node.subject for node in change.wholes)]
        # A merge inside the pull request carries no part of its own.
        parts = dict.fromkeys(change.own, 0)
        for place, forms in enumerate(change.parts):
            parts |= dict.fromkeys(forms, 1 << place)
        parts |= dict.fromkeys(change.wholes, self._all)
        self._effects = {node: Effect(node, bits) for node, bits in parts.items()}
        is_on_trunk = self._pull.base_ref in (*_OLD_TRUNKS, next(iter(self._graph.bits)))
        self._originals = {
            original
            for node in (() if is_on_trunk else parts)
            for original in self._matches.originals(node, change.own[-1])
        } - parts.keys()
        self._follow()

    def _follow(self) -> None:
        whole = Effect(self._change.own[-1], self._all)
        waiting = deque(effect for effect in self._effects.values() if effect.parts)
        # Follow the commits before the number, because only they tell which part a copy has.
        for _ in range(len(waiting)):
            self._follow_one(waiting.popleft(), waiting)
        by_number = self._matches.of_number(self._pull.number, self._titles, self._pull.repo)
        for match in (*self._matches.of_patch(self._change.total, whole.node), *by_number):
            self._add(self._narrowed(whole, match), match, waiting)
        while waiting:
            self._follow_one(self._effects[waiting.popleft().node], waiting)

    def _follow_one(self, source: Effect, waiting: deque[Effect]) -> None:
        for match in self._matches_of(source):
            self._add(source, match, waiting)

    def _matches_of(self, source: Effect) -> Iterator[Match]:
        node = source.node
        yield from self._matches.of_commit(node)
        # To copy or revert a merge is to copy or revert all that it brought.
        merge = self._matches.merge_of.get(node)
        if merge in self._effects and not self._effects[merge].found_by:
            merge = None
        if merge:
            yield from self._matches.of_sha(merge.sha)
        for each in filter(None, (node, merge)):
            number = self._matches.own_number(each)
            if number and number != self._pull.number and source.found_by:
                for match in self._matches.of_number(number, [each.subject], self._pull.repo):
                    if not match.is_weak and self._matches.own_number(match.node) != number:
                        yield match

    def _narrowed(self, whole: Effect, match: Match) -> Effect:
        """Limit a match to one part if it names the pull request and has that part's subject."""
        subject = bare_subject(match.node.subject)
        # A squash is often called as its first commit is, so only a trailer can mean that commit.
        may_be_squash = bool(self._change.wholes) or subject == bare_subject(self._titles[0])
        if match.basis == Basis.NUMBER and (match.rule in _COMMIT_TRAILERS or not may_be_squash):
            for place, forms in enumerate(self._change.parts):
                if bare_subject(forms[0].subject) == subject:
                    return replace(whole, parts=1 << place)
        return whole

    def _add(self, source: Effect, match: Match, waiting: deque[Effect]) -> None:
        node, old = match.node, self._effects.get(match.node)
        if node is source.node or (old and not old.found_by) or not self._counts(source, match):
            return
        removes = source.removes != match.is_revert
        new = Effect(
            node,
            source.parts,
            match,
            match.basis,
            not removes and (source.removes or source.is_reland),
            removes,
            source.is_weak or match.is_weak,
            source.is_partial or (node.is_partial and match.basis != Basis.PATCH),
        )
        if old:
            new = _joined(old, new)
        if new != old:
            self._effects[node] = new
            waiting.append(new)

    def _counts(self, source: Effect, match: Match) -> bool:
        """Whether a match is a copy or revert, and not an original or another copy of that."""
        node, last = match.node, self._change.own[-1]
        if node in self._originals or self._graph.is_ancestor(node, last):
            return False
        if match.basis == Basis.NUMBER and node.committed < self._proposal.created:
            return False
        # A commit that was squashed away may have been undone within its own pull request.
        if match.is_revert and match.basis == Basis.PATCH and not source.node.is_in_graph:
            return False
        if match.is_revert or source.removes:
            return True
        if match.is_weak and (source.is_weak or source.parts != self._all):
            return False
        if match.is_stated:
            # A later commit that bears the number and has another title is a follow-up.
            return not (match.is_weak and self._graph.is_ancestor(last, node))
        # If this is a backport, a similar commit on another branch copies its original instead.
        if self._originals:
            return self._graph.is_ancestor(last, node)
        return True

    def landings(self) -> Iterator[Landing]:
        """Yield a row for each branch that holds some of the change, or once did."""
        effects = sorted(self._effects.values(), key=lambda effect: effect.node.index)
        for branch, bit in self._graph.bits.items():
            here = [effect for effect in effects if effect.node.branches & bit]
            sure = [effect for effect in here if not effect.is_weak]
            if _parts_of([effect for effect in sure if not effect.removes]) == self._all:
                here = sure
            adding = [effect for effect in here if not effect.removes]
            if _parts_of(adding):
                yield self._landing(branch, adding, here)

    def _landing(self, branch: str, adding: list[Effect], here: list[Effect]) -> Landing:
        added = _parts_of(adding)
        own = [effect for effect in adding if effect.found_by is None]
        copies = [effect for effect in adding if not effect.is_reland]
        # A reland is shown only where the branch has nothing else.
        shown = copies if _parts_of(copies) == added else adding
        matches = [effect.found_by for effect in shown if effect.found_by]
        best = None if _parts_of(own) == added else min(matches, key=_rank)
        rule = best.rule if best else self._how_own(branch)
        reverts: dict[Node, int] = {}
        held = 0
        for effect in here:
            if not effect.removes:
                held |= effect.parts
                reverts = {node: bits & ~effect.parts for node, bits in reverts.items()}
            elif held & effect.parts:
                reverts[effect.node] = effect.parts
                held &= self._all if effect.is_partial else ~effect.parts
        reverted_by = [node.sha for node, bits in reverts.items() if bits]
        is_whole = _parts_of([effect for effect in adding if not effect.is_partial]) == self._all
        tags = [
            reduce(or_, (effect.node.tags for effect in adding if effect.parts >> place & 1))
            for place in range(self._all.bit_length())
            if added >> place & 1
        ]
        return Landing(
            item=self._pull.id,
            branch=branch,
            commits=[effect.node.sha for effect in shown],
            how=rule if _parts_of(copies) else "reland",
            extent="whole" if is_whole and not (held and reverted_by) else "part",
            reverted=not held,
            first_tag=self._graph.first_tag(reduce(and_, tags), branch),
            confidence="medium" if any(effect.is_weak for effect in shown) else "high",
            reverted_by=reverted_by,
            evidence=best.evidence if best else None,
        )

    def _how_own(self, branch: str) -> str:
        """Say how the pull request's own commits came to be on a branch."""
        base = self._pull.base_ref
        # A pull request keeps the old name of a trunk that was renamed since.
        was_renamed = base in _OLD_TRUNKS and base not in self._graph.bits
        is_trunk = self._graph.bits[branch] == self._graph.trunk_bit
        return "merged" if branch == base or (was_renamed and is_trunk) else "ancestor"


def _joined(old: Effect, new: Effect) -> Effect:
    """Combine two findings on one commit. The better basis says what it does, and to what."""
    best, other = sorted((old, new), key=lambda effect: (effect.basis, not effect.removes))
    if best.removes != other.removes:
        return best
    is_exact = other.basis <= max(best.basis, Basis.PATCH)
    return replace(
        best,
        parts=best.parts | other.parts if is_exact else best.parts,
        found_by=min(filter(None, (old.found_by, new.found_by)), key=_rank),
        is_reland=old.is_reland or new.is_reland,
        is_weak=old.is_weak and new.is_weak,
    )


def _rank(match: Match) -> tuple[bool, bool, Basis]:
    """What a message states is better evidence for a reader than a likeness."""
    return match.is_weak, not match.is_stated, match.basis


def _parts_of(effects: list[Effect]) -> int:
    return reduce(or_, (effect.parts for effect in effects), 0)
