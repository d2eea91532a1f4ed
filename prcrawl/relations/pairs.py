"""Gathers the statements about each backport or revert and its target, and finds its extent."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

from prcrawl.items import Commit, Pull, Relation
from prcrawl.relations.facts import KEPT_NUMBER, is_on_trunk, landed_at, pull_number_in, subject_of
from prcrawl.relations.join import Stored, joined, on_other_branches, same_title
from prcrawl.relations.text import quoted_subject, reapplied_subject
from prcrawl.urls import parse_id, same_repo

# These rules rest only on a title, or a number in it, that the copy took from its original.
_BY_TITLE = (KEPT_NUMBER, "inherited-number", "inherited-merge", "same-title")


@dataclass(slots=True, eq=False)
class Pair:
    """One edge of `backport_of` or `reverts`, or a reland, with the commits at its two ends."""

    edge: Relation
    # The source's commits that carry it. Empty if they are not known.
    carriers: frozenset[str] = frozenset()
    # The target's commits that it is known to concern, if it is not whole.
    parts: frozenset[str] = frozenset()
    # All of the target's commits, if it is not whole.
    all_parts: frozenset[str] = frozenset()
    # The SHAs by which the statements name the target.
    named: frozenset[str] = frozenset()
    # Its author says that it takes only a part.
    is_called_partial: bool = False
    source: str = field(init=False)
    target: str = field(init=False)

    def __post_init__(self) -> None:
        # Two pages may spell one id in different case.
        self.source, self.target = self.edge.source.lower(), self.edge.target.lower()

    @property
    def is_whole(self) -> bool:
        return self.edge.extent != "part"

    @property
    def is_backport(self) -> bool:
        return self.edge.relation == "backport_of"


# These commits have no change of their own that a backport or revert would name.
_NO_PART = re.compile(r"Merge (?:branch|remote-tracking|tag|commit|pull request) |fixup! |squash! ")


class Parts:
    """The commits of one change, by full SHA. `all` leaves out merges, fixups and undone ones."""

    def __init__(self, item: str, stored: Stored) -> None:
        self._item, self._stored = item, stored
        self.subjects = stored.subjects(item)
        record = stored.record(item)
        self.title = (record.title or "") if isinstance(record, Pull) else ""
        self.undone = self._undone_by_subject()
        self.all = frozenset(
            sha
            for sha, subject in self.subjects.items()
            if not _NO_PART.match(subject) and sha not in self.undone
        )

    def _undone_by_subject(self) -> set[str]:
        """Return each commit that a later one takes back, together with that later one."""
        undone: set[str] = set()
        later: dict[str, str] = {}
        for sha, subject in reversed(self.subjects.items()):
            if subject in later:
                undone |= {sha, later.pop(subject)}
            elif reverted := quoted_subject(subject):
                later[reverted] = sha
            elif reapplied := reapplied_subject(subject):
                later[f'Revert "{reapplied}"'] = sha
        return undone

    def own(self, commit: str) -> str | None:
        """Return the full SHA if the commit is one of the pull request's own."""
        start = commit.partition("@")[2]
        return next((sha for sha in self.subjects if start and sha.startswith(start)), None)

    def with_subject(self, subject: str) -> frozenset[str]:
        return frozenset(sha for sha in self.all if self.subjects[sha] == subject)

    def named_by(self, commit: str, copied_subject: str) -> frozenset[str] | None:
        """Return the parts that a commit stands for, or None if it is all of the change.

        The set is empty for a part that cannot be identified. `copied_subject` is the subject of
        the commit that names it, and stands in if its own page was not read.
        """
        if len(self.all) < 2:
            return None
        if sha := self.own(commit):
            return frozenset({sha})
        full_id = self._stored.commit(commit)[0]
        record = self._stored.record(full_id)
        if isinstance(record, Commit) and record.message:
            subject = subject_of(record.message)
            if len(record.parents or ()) > 1:
                return None
        else:
            quoted = quoted_subject(copied_subject) or reapplied_subject(copied_subject)
            subject = quoted or copied_subject
            subject = "" if subject == self.title else subject
        parts = self.with_subject(subject)
        if full_id.lower() in (each.target.lower() for each in self._stored.merges(self._item)):
            # GitHub gives the last commit of a rebase merge as the merge commit.
            last = next(sha for sha in reversed(self.subjects) if sha in self.all)
            return frozenset({last}) if last in parts else None
        return None if not parts and pull_number_in(subject) else parts


@dataclass(slots=True)
class _Claim:
    """A statement as its page gave it, and with its ends resolved."""

    stated: Relation
    edge: Relation

    @property
    def rule(self) -> str:
        return self.stated.evidence[0].rule


def pairs_of(statements: Iterable[Relation], stored: Stored) -> list[Pair]:
    """Resolve the statements, and return a pair for each edge that they still support."""
    return list(_Pairing(statements, stored).pairs())


class _Pairing:
    """Groups the claims by source, relation and target, and makes one pair of each group."""

    def __init__(self, statements: Iterable[Relation], stored: Stored) -> None:
        self._stored = stored
        self._parts = lru_cache(maxsize=256)(lambda item: Parts(item, stored))
        self._claims: dict[tuple[str, str, str], list[_Claim]] = defaultdict(list)
        # For each pull request, which of its commits reverts which other.
        self._inner_reverts: dict[str, dict[str, str]] = defaultdict(dict)
        # The sources that backport or revert something in another repository.
        self._from_upstream: set[str] = set()
        self._originals: dict[str, set[str]] = defaultdict(set)
        for stated in statements:
            if edge := joined(stated, stored):
                for each in (edge, *on_other_branches(stated, edge, stored)):
                    self._add(_Claim(stated, each))
            elif stated.relation == "reverts" and "@" in stated.source:
                self._add_inner_revert(stated)

    def _add(self, claim: _Claim) -> None:
        edge = claim.edge
        self._claims[edge.source.lower(), edge.relation, edge.target.lower()].append(claim)
        if edge.relation == "backport_of":
            self._originals[edge.source.lower()].add(edge.target.lower())
        source, target = parse_id(edge.source), parse_id(edge.target)
        if source and target and not same_repo(source.repo, target.repo):
            self._from_upstream.add(edge.source.lower())

    def _add_inner_revert(self, stated: Relation) -> None:
        if pull := self._stored.commit(stated.source)[1]:
            parts = self._parts(pull)
            revert, reverted = parts.own(stated.source), parts.own(stated.target)
            if revert and reverted:
                self._inner_reverts[pull.lower()][revert] = reverted

    def pairs(self) -> Iterator[Pair]:
        for key in sorted(self._claims):
            claims = self._not_taken_back(self._claims[key])
            if claims and not self._is_misread(key, claims) and not self._came_first(key):
                yield self._pair(claims)

    def _came_first(self, key: tuple[str, str, str]) -> bool:
        """Of two changes that are called backports of each other, the earlier is the original."""
        source, relation, target = key
        if relation != "backport_of" or (target, relation, source) not in self._claims:
            return False
        first = min(
            source, target, key=lambda id_: (landed_at(self._stored.record(id_)) or "~", id_)
        )
        return first == source

    def _not_taken_back(self, claims: list[_Claim]) -> list[_Claim]:
        """Leave out what a later commit of the same pull request takes back."""
        source = claims[0].edge.source
        parts, reverts = self._parts(source), self._inner_reverts.get(source.lower(), {})
        undone = set(parts.undone)
        for sha in reversed(parts.subjects):
            if sha in reverts and sha not in undone:
                undone |= {sha, reverts[sha]}
        kept = [claim for claim in claims if parts.own(claim.stated.source) not in undone]
        # The description, and a squash commit's message, repeat what the undone commit said.
        if len(kept) < len(claims) and not any(parts.own(each.stated.source) for each in kept):
            return []
        return kept

    def _is_misread(self, key: tuple[str, str, str], claims: list[_Claim]) -> bool:
        """Whether a backport rests only on a number that its source has for another reason."""
        source, relation, target = key
        if relation != "backport_of" or not all(claim.rule in _BY_TITLE for claim in claims):
            return False
        if (source, "reverts", target) in self._claims or self._is_in_originals_title(
            source, target
        ):
            return True
        copy, original = self._stored.record(source), self._stored.record(target)
        return (
            source in self._from_upstream
            and isinstance(copy, Pull)
            and isinstance(original, Pull)
            and same_repo(copy.repo, original.repo)
            and not same_title(copy.title, original.title)
        )

    def _is_in_originals_title(self, source: str, target: str) -> bool:
        """Whether the source copies a follow-up, whose author ended its title with `(#target)`."""
        ref = parse_id(target)
        others = map(self._stored.record, self._originals[source] - {target})
        return any(
            isinstance(other, Pull)
            and is_on_trunk(other)
            and ref is not None
            and pull_number_in(other.title) == ref.number
            for other in others
        )

    def _pair(self, claims: list[_Claim]) -> Pair:
        edges = [claim.edge for claim in claims]
        # `min` keeps the result the same in any order of statements.
        first = min(edges, key=lambda each: (not each.branch, each.branch or "", each.state or "~"))
        edge = replace(
            first,
            source=min(each.source for each in edges),
            target=min(each.target for each in edges),
            confidence=min(each.confidence for each in edges),
            evidence=sorted({evidence for each in edges for evidence in each.evidence}),
        )
        source, target = self._parts(edge.source), self._parts(edge.target)
        # The source's commits that repeat a subject or the title of the target.
        alike = {
            sha: parts
            for sha in source.all
            if (parts := target.with_subject(source.subjects[sha]))
            or same_title(source.subjects[sha], target.title)
        }
        carriers = {sha for claim in claims if (sha := source.own(claim.stated.source))}
        pair = Pair(edge, frozenset(carriers | alike.keys()))
        named = self._named_parts(claims, source, target, alike)
        shas = (claim.stated.target.partition("@")[2] for claim in claims)
        pair.named = frozenset(filter(None, shas))
        pair.is_called_partial = any(each.extent == "part" for each in edges)
        if pair.is_called_partial or (named is not None and not named >= target.all):
            edge.extent, pair.all_parts = "part", target.all
            # Words such as "partial" may mean a part of a commit, so no commit counts as covered.
            pair.parts = named if named and not named >= target.all else frozenset()
        else:
            edge.extent = "whole"
        return pair

    def _named_parts(
        self, claims: list[_Claim], source: Parts, target: Parts, alike: dict[str, frozenset[str]]
    ) -> frozenset[str] | None:
        """Return the target's commits that the source names, or None if it takes them all."""
        if len(target.all) < 2:
            return None
        original = self._stored.record(claims[0].edge.target)
        is_merged = isinstance(original, Pull) and original.state == "merged"
        named: list[frozenset[str]] = []
        for claim in claims:
            subject = self._subject(claim, source)
            # Only the clone's statements are marked as whole. Those of pages leave it open.
            if claim.stated.extent == "whole":
                return None
            if "@" in claim.stated.target:
                parts = target.named_by(claim.stated.target, subject)
                if parts is None:
                    return None
                named.append(parts)
            # A push may have squashed the commits under the subject of the first.
            elif is_merged and (parts := target.with_subject(subject)):
                named.append(parts)
        # With no SHA to go by, a copy is a part if it consists of some of the original's commits.
        titles = (same_title(source.subjects[sha], target.title) for sha in alike)
        if not named and not (
            is_merged and alike and alike.keys() == source.all and not any(titles)
        ):
            return None
        return frozenset().union(*named, *alike.values())

    def _subject(self, claim: _Claim, source: Parts) -> str:
        """Return the subject of the commit that makes a claim, or "" if it is not known."""
        if sha := source.own(claim.stated.source):
            return source.subjects[sha]
        record = self._stored.record(claim.stated.source)
        return subject_of(record.message) if isinstance(record, Commit) else ""
