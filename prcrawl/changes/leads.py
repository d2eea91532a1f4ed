"""Finds what may copy or revert a change: by what pages and messages claim, and by likeness.

A lead only says where to look. `steps.py` measures how much of the change is there.
"""

from collections.abc import Container, Iterator
from functools import partial
from typing import Literal

from msgspec import Struct

from prcrawl.changes.catalogue import Catalogue, Change
from prcrawl.changes.history import claim_key, subject_key
from prcrawl.git.graph import Claim, GraphCommit
from prcrawl.git.patches import Overlap, Patch, fingerprints, size_of, undone
from prcrawl.items import Confidence
from prcrawl.relations.pairs import Pair
from prcrawl.relations.text import (
    LOOSE_RULES,
    are_alike,
    bare_subject,
    bare_title,
    is_routine,
    quoted_subject,
)
from prcrawl.urls import commit_id, number_id

# A copy that has this share of a change has all that matters. The manual has the reasons.
ENOUGH = 0.8
# Unrelated commits often make the same change of up to this many lines.
_TRIVIAL_LINES = 4
# A copy is looked for by this many of a change's files, the largest first.
_FILES_TO_SEARCH = 20

# `claim`: words say so, and other lines in the same files count as an adaptation.
# `content`: only equal lines count. `weak`: it may be a coincidence, and counts for nothing.
Basis = Literal["claim", "content", "weak"]
# The basis, rule and text of a lead.
_Reason = tuple[Basis, str, str]


class Lead(Struct, frozen=True):
    """A reason to think that `carrier` copies or reverts a change."""

    carrier: Change
    reverts: bool
    basis: Basis
    rule: str
    text: str
    # Set if pages state it, and otherwise `commit` is.
    pair: Pair | None = None
    commit: GraphCommit | None = None
    # The SHAs by which it names the change.
    named: frozenset[str] = frozenset()
    is_partial: bool = False
    is_reland: bool = False
    # Only likeness links the two, so nothing says which is the original.
    is_likeness: bool = False

    @property
    def confidence(self) -> Confidence:
        if self.basis == "weak":
            return "medium"
        return self.pair.edge.confidence if self.pair else "high"


def leads_to(
    catalogue: Catalogue, change: Change, content: Patch | None, known_copies: Container[Change]
) -> Iterator[Lead]:
    """Yield the leads to a change. `content` is the part of its patch to look for, if any.

    `known_copies` need not be compared with it again.
    """
    yield from stated_leads(catalogue, change)
    if not (catalogue.graph.trunk and change.is_local):
        return
    landed = {commit.sha for commit in change.commits}
    shas = landed | change.written.keys()
    if change.pull and change.pull.merge_commit:
        shas.add(change.pull.merge_commit)
    keys = [*map(claim_key, shas), *_likeness_keys(change, content)]
    if change.number:
        keys.append(claim_key(change.number))
    titles = set(map(bare_subject, change.subjects))
    for commit in catalogue.graph.with_keys(keys):
        if commit.sha in landed:
            continue
        carrier = catalogue.owner(commit)
        if carrier == change:
            continue
        yield from _claimed(carrier, commit, change, shas)
        if not content:
            continue
        if bare_title(quoted_subject(commit.subject)).title in titles:
            yield _revert_by_title(carrier, commit)
        elif carrier not in known_copies:
            likeness = _Likeness(change, content, commit, catalogue.graph.patch(commit.sha))
            if lead := likeness.lead(carrier, has_title=bare_subject(commit.subject) in titles):
                yield lead


def stated_leads(catalogue: Catalogue, change: Change) -> Iterator[Lead]:
    """Yield the leads to a change that pages give."""
    for pair in catalogue.claims.about(*change.ids):
        edge = pair.edge
        carrier = catalogue.change_of(edge.source)
        if carrier.is_local:
            yield Lead(
                carrier,
                reverts=edge.relation == "reverts",
                basis="claim",
                rule=edge.evidence[0].rule,
                text=edge.evidence[0].text,
                pair=pair,
                named=pair.named,
                is_partial=pair.is_called_partial,
                is_reland=edge.relation == "references",
            )


def targets_of(catalogue: Catalogue, change: Change) -> list[Change]:
    """Return the changes that this one may copy, revert or land again."""
    ids = [pair.edge.target for pair in catalogue.claims.by(*change.ids)]
    for commit in change.commits:
        for claim in commit.claims:
            if isinstance(claim.target, str):
                named = commit_id(catalogue.repo, claim.target)
                ids.append(catalogue.lookup.commit(named)[1] or named)
            elif not commit.is_imported:
                ids.append(number_id(catalogue.repo, claim.target))
    targets = [*map(catalogue.change_of, ids), *_earlier_and_alike(catalogue, change)]
    return [target for target in dict.fromkeys(targets) if target != change]


def _earlier_and_alike(catalogue: Catalogue, change: Change) -> Iterator[Change]:
    """Yield the changes before this one that share a subject with it, or an edit of a file."""
    if not change.commits:
        return
    keys = _likeness_keys(change, change.patch)
    for commit in change.commits:
        keys += fingerprints(catalogue.graph.patch(commit.sha))[:_FILES_TO_SEARCH]
        if quoted := quoted_subject(commit.subject):
            keys.append(subject_key(quoted))
    for commit in catalogue.graph.with_keys(keys):
        if commit.place < change.commits[-1].place:
            yield catalogue.owner(commit)


def _likeness_keys(change: Change, content: Patch | None) -> list[str]:
    if not content:
        return []
    return [*map(subject_key, change.subjects), *fingerprints(content)[:_FILES_TO_SEARCH]]


def _claimed(
    carrier: Change, commit: GraphCommit, change: Change, shas: set[str]
) -> Iterator[Lead]:
    """Yield a lead for each claim in a commit's message that names the change."""
    for claim in commit.claims:
        named: frozenset[str] = frozenset()
        if isinstance(claim.target, str):
            named = frozenset(sha for sha in shas if sha.startswith(claim.target))
        if not named and not _names_number(commit, claim, change):
            continue
        yield Lead(
            carrier,
            reverts=claim.relation == "reverts",
            basis=_basis(claim, commit, change),
            rule=claim.rule,
            text=claim.text,
            commit=commit,
            named=named,
            is_partial=claim.is_partial,
            is_reland=claim.relation == "relands",
        )


def _names_number(commit: GraphCommit, claim: Claim, change: Change) -> bool:
    if commit.is_imported:
        return False
    if claim.target != change.number:
        return False
    return change.pull is None or commit.committed_at >= (change.pull.created_at or "")


def _basis(claim: Claim, commit: GraphCommit, change: Change) -> Basis:
    """What people also write of a change that they only refer to needs a like title."""
    if claim.rule not in LOOSE_RULES:
        return "claim"
    words = claim.text if claim.rule == "listed-number" else commit.subject
    return "claim" if any(are_alike(words, subject) for subject in change.subjects) else "content"


def _revert_by_title(carrier: Change, commit: GraphCommit) -> Lead:
    # A SHA says exactly what was reverted, so the title beside it claims nothing.
    names_sha = any(isinstance(claim.target, str) for claim in commit.claims)
    basis: Basis = "content" if names_sha else "claim"
    return Lead(
        carrier, True, basis, "revert-title", commit.subject, commit=commit, is_likeness=True
    )


class _Likeness:
    """Compares a change with a commit that does not name it: by lines, author and title."""

    def __init__(self, change: Change, content: Patch, commit: GraphCommit, patch: Patch) -> None:
        self._change, self._commit = change, commit
        self._sizes = size_of(content), size_of(patch)
        self._copied, self._taken_back = Overlap(content, patch), undone(content, patch)
        # What share of the smaller patch the other one has.
        self._share = self._copied.size / max(min(self._sizes), 1)
        self._is_telling = self._copied.size > _TRIVIAL_LINES
        # When the commit's author wrote commits of the change, if they wrote any.
        self._dates = [own.authored_at for own in change.commits if own.author == commit.author]
        self._name = change.commits[-1].sha[:7] if change.commits else change.name

    def lead(self, carrier: Change, has_title: bool) -> Lead | None:
        """Return a lead if the commit has the change's content, its inverse, or its title."""
        lead = partial(Lead, carrier, commit=self._commit, is_likeness=True)
        if self._taken_back.size <= self._copied.size:
            if reason := self._with_title() if has_title else self._without_title():
                return lead(False, *reason)
        elif self._is_revert():
            return lead(True, "content", "inverse-patch", f"the inverse of {self._name}")
        return None

    def _is_revert(self) -> bool:
        """Whether the commit takes the change back, and is no later edit of it."""
        size, commit_size = self._sizes
        is_most_of_both = self._taken_back.size >= max(ENOUGH * size, commit_size / 2)
        return is_most_of_both and self._taken_back.same_context >= 0.5

    def _without_title(self) -> _Reason | None:
        if self._share < ENOUGH:
            return None
        if self._copied.same_context <= 0.5:
            return None
        return self._same_lines() if self._is_telling or self._dates else None

    def _with_title(self) -> _Reason | None:
        subject = self._commit.subject
        is_work = not is_routine(subject)
        is_redone = is_work and bool(self._dates)
        if self._share >= ENOUGH:
            return self._same_lines(is_claim=is_redone and self._is_sure())
        if self._commit.authored_at in self._dates:
            text = f"the same author, date and subject as {self._name}"
            return "claim" if is_work else "weak", "author-date-subject", text
        if is_redone and self._share >= 0.5:
            text = f"the same author and subject as {self._name}"
            return "claim" if self._is_sure() else "weak", "similar-patch", text
        if is_work and bare_title(subject).is_for_branch:
            return "weak", "backport-title", subject
        return None

    def _is_sure(self) -> bool:
        """An author may use one subject for years, above a few lines such as the same heading."""
        return (
            self._is_telling
            or self._commit.authored_at in self._dates
            or self._copied.size / max(self._sizes) >= ENOUGH
            or bare_title(self._commit.subject).is_for_branch
            or bare_title(self._change.title).is_for_branch
        )

    def _same_lines(self, *, is_claim: bool = False) -> _Reason:
        if not (is_claim or self._is_telling):
            return "weak", "patch-id", f"the same few lines as {self._name}"
        rule = "patch-id" if self._copied.size in self._sizes else "similar-patch"
        return "claim" if is_claim else "content", rule, f"the same lines as {self._name}"
