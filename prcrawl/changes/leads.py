"""Finds what may copy or revert a change: by what pages and messages claim, and by likeness.

A lead only says where to look. `steps.py` measures how much of the change is there.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from prcrawl.changes.catalogue import Catalogue, Change
from prcrawl.changes.history import number_key, sha_key, subject_key
from prcrawl.git.graph import Claim, GraphCommit
from prcrawl.git.patches import Overlap, Patch, fingerprints, size_of, undone
from prcrawl.relations.pairs import Pair
from prcrawl.relations.text import (
    LOOSE_RULES,
    are_alike,
    bare_subject,
    bare_title,
    is_routine,
    quoted_subject,
)

# A copy that has this share of a change has all that matters. The manual has the reasons.
ENOUGH = 0.8
# Unrelated commits often make the same change of up to this many lines.
_TRIVIAL_LINES = 4
# A copy is looked for by this many of a change's files, the largest first.
_FILES_TO_SEARCH = 20

# `claim`: words say so, and other lines in the same files count as an adaptation.
# `content`: only equal lines count. `weak`: it may be a coincidence, and counts for nothing.
Basis = Literal["claim", "content", "weak"]


@dataclass(frozen=True, slots=True)
class Lead:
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


def leads_to(catalogue: Catalogue, change: Change, content: Patch | None) -> Iterator[Lead]:
    """Yield the leads to a change. `content` is the part of its patch to look for, if any."""
    for pair in catalogue.claims.about(_ids(catalogue, change)):
        carrier = catalogue.change_of(pair.edge.source)
        if catalogue.is_own(carrier.ref):
            yield lead_of_pair(carrier, pair)
    if not (catalogue.graph.refs.trunk and catalogue.is_own(change.ref)):
        return
    shas = {*change.written, *(commit.sha for commit in change.commits)}
    if change.pull and change.pull.merge_commit:
        shas.add(change.pull.merge_commit)
    keys = [*map(sha_key, shas), *([number_key(change.ref.number)] if change.ref.number else [])]
    keys += _likeness_keys(change, content)
    own = {commit.sha for commit in change.commits}
    for commit in catalogue.graph.with_keys(keys):
        if commit.sha in own:
            continue
        carrier = catalogue.owner(commit)
        if carrier.id == change.id:
            continue
        yield from _claimed(carrier, commit, change, shas)
        if content and (lead := _alike(catalogue, carrier, commit, change, content)):
            yield lead


def lead_of_pair(carrier: Change, pair: Pair) -> Lead:
    edge = pair.edge
    return Lead(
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
    graph = catalogue.graph
    ids = [pair.edge.target for pair in catalogue.claims.by(_ids(catalogue, change))]
    for commit in change.commits:
        for claim in commit.claims:
            if isinstance(claim.target, str):
                named = f"{catalogue.repo}@{claim.target}"
                ids.append(catalogue.lookup.commit(named)[1] or named)
            elif not commit.is_imported:
                ids.append(f"{catalogue.repo}#{claim.target}")
    targets = {target.id: target for target in map(catalogue.change_of, ids)}
    keys = _likeness_keys(change, change.patch)
    for commit in change.commits:
        keys += fingerprints(graph.patch(commit.sha) or {})[:_FILES_TO_SEARCH]
        keys += map(subject_key, filter(None, [quoted_subject(commit.subject)]))
    for commit in graph.with_keys(set(keys)) if change.commits else ():
        if commit.place < change.commits[-1].place:
            owner = catalogue.owner(commit)
            targets.setdefault(owner.id, owner)
    targets.pop(change.id, None)
    return list(targets.values())


def _ids(catalogue: Catalogue, change: Change) -> list[str]:
    """The ids by which pages may name it. They know no pull request for some commits."""
    commits = () if change.pull else change.commits
    return [change.id, *(f"{catalogue.repo}@{commit.sha}" for commit in commits)]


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
        basis: Basis = "claim"
        if _is_loose(claim) and not _is_titled_alike(claim, commit, change):
            basis = "content"
        yield Lead(
            carrier,
            reverts=claim.relation == "reverts",
            basis=basis,
            rule=claim.rule,
            text=claim.text,
            commit=commit,
            named=named,
            is_partial=claim.is_partial,
            is_reland=claim.relation == "relands",
        )


def _names_number(commit: GraphCommit, claim: Claim, change: Change) -> bool:
    created_at = change.pull.created_at if change.pull else None
    if commit.is_imported or commit.committed_at < (created_at or ""):
        return False
    return claim.target == change.ref.number


def _is_loose(claim: Claim) -> bool:
    """Whether people also write this of a change that they only refer to."""
    return claim.rule in LOOSE_RULES or (claim.relation == "lands" and "url" not in claim.rule)


def _is_titled_alike(claim: Claim, commit: GraphCommit, change: Change) -> bool:
    words = claim.text if claim.rule == "listed-number" else commit.subject
    return any(are_alike(words, subject) for subject in change.subjects)


def _alike(
    catalogue: Catalogue, carrier: Change, commit: GraphCommit, change: Change, content: Patch
) -> Lead | None:
    """Return a lead if the commit has the change's content, its inverse, or its title."""
    patch = catalogue.graph.patch(commit.sha) or {}
    subjects = set(map(bare_subject, change.subjects))
    source = change.commits[-1].sha[:7] if change.commits else catalogue.names([change.id])

    def lead(basis: Basis, rule: str, text: str, *, reverts: bool = False) -> Lead:
        return Lead(carrier, reverts, basis, rule, text, commit=commit, is_likeness=True)

    if bare_subject(quoted_subject(commit.subject) or "") in subjects:
        # A SHA says exactly what was reverted, so the title beside it is not used.
        names_sha = any(isinstance(claim.target, str) for claim in commit.claims)
        basis: Basis = "content" if names_sha else "claim"
        return lead(basis, "revert-title", commit.subject, reverts=True)
    size, other_size = size_of(content), size_of(patch)
    copied, taken_back = Overlap(content, patch), undone(content, patch)
    if taken_back.size > copied.size:
        if _is_revert(taken_back, size, other_size):
            return lead("content", "inverse-patch", f"the inverse of {source}", reverts=True)
        return None

    has_title = bare_subject(commit.subject) in subjects
    by_same_author = [own for own in change.commits if own.author == commit.author]
    is_same_commit = has_title and any(
        own.authored_at == commit.authored_at for own in by_same_author
    )
    is_telling = copied.size > _TRIVIAL_LINES
    is_work = not is_routine(commit.subject)
    share = copied.size / max(min(size, other_size), 1)
    if share >= ENOUGH and (has_title or copied.same_context > 0.5):
        is_redone = has_title and bool(by_same_author) and is_work
        if is_telling or is_redone:
            rule = "patch-id" if copied.size in (size, other_size) else "similar-patch"
            return lead("claim" if is_redone else "content", rule, f"the same lines as {source}")
        if has_title or by_same_author:
            return lead("weak", "patch-id", f"the same few lines as {source}")
    if is_same_commit:
        text = f"the same author, date and subject as {source}"
        return lead("claim" if is_work else "weak", "author-date-subject", text)
    if has_title and by_same_author and is_work and share >= 0.5:
        return lead("claim", "similar-patch", f"the same author and subject as {source}")
    marks = bare_title(commit.subject)
    if has_title and is_work and (marks.is_marked or marks.branch):
        return lead("weak", "backport-title", commit.subject)
    return None


def _is_revert(found: Overlap, size: int, other_size: int) -> bool:
    """Whether a commit that claims nothing takes a change back, and is no later edit of it."""
    if found.size < ENOUGH * size or found.same_context < 0.5:
        return False
    return 2 * found.size >= other_size
