"""Gathers the statements about each backport or revert and its target, and finds its extent."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

from prcrawl.items import Commit, Relation
from prcrawl.relations.facts import (
    KEPT_NUMBER,
    is_in_repo,
    is_on_trunk,
    landed_at,
    pull_number_in,
    sha_of,
    subject_of,
)
from prcrawl.relations.join import Stored, joined, on_other_branches, same_title, source_of
from prcrawl.relations.text import quoted_subject, reapplied_subject
from prcrawl.relations.text.phrases import pattern
from prcrawl.urls import parse_id, same_repo

# These rules rest only on a title, or a number in it, that the copy took from its original.
_BY_TITLE = {KEPT_NUMBER, "inherited-number", "inherited-merge", "same-title"}
# These commits have no change of their own that a backport or revert would name.
_NO_PART = pattern(
    r"Merge (?:branch|remote-tracking|tag|commit|pull request) |fixup! |squash! ", re.NOFLAG
)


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

    @property
    def is_whole(self) -> bool:
        return self.edge.extent != "part"

    @property
    def is_backport(self) -> bool:
        return self.edge.relation == "backport_of"


class _Parts:
    """The commits of one change, by full SHA. `all` leaves out merges, fixups and undone ones."""

    def __init__(self, item: str, stored: Stored) -> None:
        self._item, self._stored = item, stored
        self.subjects = stored.subjects(item)
        self.title, self.is_merged = None, False
        if pull := stored.pull(item):
            self.title, self.is_merged = pull.title, pull.state == "merged"
        self.undone = self._undone_by_subject()
        kept = self.subjects.keys() - self.undone
        self.all = frozenset(sha for sha in kept if not _NO_PART.match(self.subjects[sha]))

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

    def undone_with(self, reverts: list[Relation]) -> set[str]:
        """Return `undone`, and also the commits that these statements show to cancel out."""
        undone = set(self.undone)
        reverted = {self.own(stated.source): self.own(stated.target) for stated in reverts}
        for sha in reversed(self.subjects):
            if sha not in undone and (other := reverted.get(sha)):
                undone |= {sha, other}
        return undone

    def own(self, item: str) -> str | None:
        """Return the full SHA if the item is one of the pull request's own commits."""
        if start := sha_of(item):
            for sha in self.subjects:
                if sha.startswith(start):
                    return sha
        return None

    def with_subject(self, subject: str) -> frozenset[str]:
        return frozenset(sha for sha in self.all if self.subjects[sha] == subject)

    def subject_of(self, item: str) -> str:
        """Return the subject of a commit, or "" if it is not known."""
        if sha := self.own(item):
            return self.subjects[sha]
        commit = self._stored.record(item)
        return subject_of(commit.message) if isinstance(commit, Commit) else ""

    def named_by(self, commit: str, copied_subject: str) -> frozenset[str]:
        """Return the parts that a commit stands for, which may be all of the change.

        The set is empty for a part that cannot be identified. `copied_subject` is the subject of
        the commit that names it, and stands in if its own page was not read.
        """
        if sha := self.own(commit):
            return frozenset({sha})
        full_id = self._stored.commit(commit)[0]
        record = self._stored.record(full_id)
        if isinstance(record, Commit) and record.message:
            subject = subject_of(record.message)
            if len(record.parents or ()) > 1:
                return self.all
        else:
            quoted = quoted_subject(copied_subject) or reapplied_subject(copied_subject)
            subject = quoted or copied_subject
            if subject == self.title:
                subject = ""
        parts = self.with_subject(subject)
        if any(
            merge.target.lower() == full_id.lower() for merge in self._stored.merges(self._item)
        ):
            # GitHub gives the last commit of a rebase merge as the merge commit.
            last = next(sha for sha in reversed(self.subjects) if sha in self.all)
            return frozenset({last}) if last in parts else self.all
        if not parts and pull_number_in(subject):
            return self.all
        return parts


class _Claim(NamedTuple):
    """A statement as its page gave it, and with its ends resolved."""

    stated: Relation
    edge: Relation


# One source's claims, by relation and target. The ids are in lower case.
_Groups = dict[tuple[str, str], list[_Claim]]


def pairs_of(statements: Iterable[Relation], stored: Stored) -> list[Pair]:
    """Resolve the statements, and return a pair for each edge that they still support."""
    by_source: dict[str, _Groups] = defaultdict(lambda: defaultdict(list))
    # For each pull request, the statements by which one of its commits may revert another.
    inner_reverts = defaultdict(list)
    for stated in statements:
        if first := joined(stated, stored):
            for edge in (first, *on_other_branches(stated, first, stored)):
                groups = by_source[edge.source.lower()]
                groups[edge.relation, edge.target.lower()].append(_Claim(stated, edge))
        elif stated.relation == "reverts":
            inner_reverts[source_of(stated.source, stored).lower()].append(stated)
    pairs = []
    for source, groups in sorted(by_source.items()):
        parts = _Parts(source, stored)
        undone = parts.undone_with(inner_reverts[source])
        for (relation, target), claims in sorted(groups.items()):
            if not (standing := _not_taken_back(claims, parts, undone)):
                continue
            if relation == "backport_of":
                if _is_the_original(source, target, by_source, stored):
                    continue
                if _is_by_title(standing) and _has_another_reason(source, target, groups, stored):
                    continue
            pairs.append(_pair(standing, parts, _Parts(target, stored)))
    return pairs


def _not_taken_back(claims: list[_Claim], parts: _Parts, undone: set[str]) -> list[_Claim]:
    """Leave out what a later commit of the same pull request takes back."""
    # The description, and a squash commit's message, repeat what an undone commit said.
    commits = {parts.own(claim.stated.source) for claim in claims} - {None}
    if commits and commits <= undone:
        return []
    return [claim for claim in claims if parts.own(claim.stated.source) not in undone]


def _is_the_original(
    source: str, target: str, by_source: dict[str, _Groups], stored: Stored
) -> bool:
    """Of two changes that are called backports of each other, the earlier is the original."""
    if ("backport_of", source) not in by_source[target]:
        return False
    ages = [(landed_at(stored.record(item)) or "~", item) for item in (source, target)]
    return ages[0] < ages[1]


def _is_by_title(claims: list[_Claim]) -> bool:
    return all(claim.stated.evidence[0].rule in _BY_TITLE for claim in claims)


def _has_another_reason(source: str, target: str, groups: _Groups, stored: Stored) -> bool:
    """Whether the source's title has the target's number without being a copy of it."""
    if ("reverts", target) in groups:
        return True
    for relation, other in groups:
        if relation == "backport_of" and _is_follow_up(other, target, stored):
            return True
    # A title that was copied from another repository has that repository's numbers.
    copy, original = stored.pull(source), stored.pull(target)
    if not copy or not original:
        return False
    if not same_repo(copy.repo, original.repo):
        return False
    if all(is_in_repo(other, copy.repo) for _, other in groups):
        return False
    return not same_title(copy.title, original.title)


def _is_follow_up(item: str, target: str, stored: Stored) -> bool:
    """Whether the item is on the trunk, and its author ended its title with `(#target)`."""
    pull, ref = stored.pull(item), parse_id(target)
    if not pull or not ref:
        return False
    if pull_number_in(pull.title) != ref.number:
        return False
    return item != target and is_on_trunk(pull)


def _pair(claims: list[_Claim], source: _Parts, target: _Parts) -> Pair:
    edge = one_edge([claim.edge for claim in claims])
    # The source's commits that repeat a subject or the title of the target.
    alike = {}
    for sha in source.all:
        parts = target.with_subject(source.subjects[sha])
        if parts or same_title(source.subjects[sha], target.title):
            alike[sha] = parts
    carriers = (source.own(claim.stated.source) for claim in claims)
    pair = Pair(
        edge,
        carriers=frozenset(filter(None, carriers)).union(alike),
        named=frozenset(sha_of(claim.stated.target) for claim in claims) - {""},
        is_called_partial=edge.extent == "part",
    )
    named = _named_parts(claims, source, target, alike)
    if not named >= target.all:
        edge.extent, pair.all_parts, pair.parts = "part", target.all, named
    elif pair.is_called_partial:
        # Words such as "partial" may mean a part of a commit, so no commit counts as covered.
        pair.all_parts = target.all
    else:
        edge.extent = "whole"
    return pair


def one_edge(edges: list[Relation]) -> Relation:
    """Combine the statements of one edge. `min` keeps the result the same in any order of them."""
    if len(edges) == 1:
        return edges[0]
    first = min(edges, key=lambda edge: (not edge.branch, edge.branch or "", edge.state or "~"))
    return replace(
        first,
        source=min(edge.source for edge in edges),
        target=min(edge.target for edge in edges),
        confidence=min(edge.confidence for edge in edges),
        extent=min((edge.extent for edge in edges if edge.extent), default=None),
        evidence=sorted({evidence for edge in edges for evidence in edge.evidence}),
    )


def _named_parts(
    claims: list[_Claim], source: _Parts, target: _Parts, alike: dict[str, frozenset[str]]
) -> frozenset[str]:
    """Return the target's commits that the source takes."""
    if len(target.all) < 2:
        return target.all
    named: list[frozenset[str]] = []
    for stated, _ in claims:
        # Only the clone's statements are marked as whole. Those of pages leave it open.
        if stated.extent == "whole":
            return target.all
        subject = source.subject_of(stated.source)
        if sha_of(stated.target):
            named.append(target.named_by(stated.target, subject))
        # A push may have squashed the commits under the subject of the first.
        elif target.is_merged and (parts := target.with_subject(subject)):
            named.append(parts)
    # With no SHA to go by, a copy is a part if it consists of some of the original's commits.
    if not named:
        if not target.is_merged:
            return target.all
        if not alike or alike.keys() != source.all:
            return target.all
        if any(same_title(source.subjects[sha], target.title) for sha in alike):
            return target.all
    return frozenset().union(*named, *alike.values())
