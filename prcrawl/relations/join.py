"""Resolves stated relations against the stored records, and drops those they contradict."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Protocol

from prcrawl.branch_names import is_release_branch
from prcrawl.items import Commit, Evidence, Fate, Pull, Record, Relation
from prcrawl.relations.facts import (
    KEPT_NUMBER,
    RELAND,
    edge,
    is_in_repo,
    is_on_trunk,
    is_sync,
    pull_number_in,
    subject_of,
)
from prcrawl.relations.stated import CLOSING_MARKS
from prcrawl.relations.text import bare_title
from prcrawl.urls import number_id


class Stored(Protocol):
    """The lookups that the join needs from the store."""

    repo: str

    def record(self, item: str) -> Record | None: ...

    def commit(self, item: str) -> tuple[str, str | None]:
        """A commit's whole id, and its pull request, as far as they are known."""

    def shown_state(self, item: str) -> Fate | None:
        """The state of a pull request that only a cross-reference shows."""

    def merged_holders(self, commit: str) -> list[str]:
        """The merged pull requests that have this commit."""

    def is_issue(self, item: str) -> bool: ...

    def subjects(self, item: str) -> dict[str, str]:
        """The subjects of a pull request's commits, by SHA and in order."""

    def merges(self, item: str) -> list[Relation]:
        """The `merged_as` statements of a pull request that the other records bear out."""

    def landed_as(self, item: str) -> list[str]:
        """The commits that a clone shows a pull request to have landed as."""


def joined(stated: Relation, stored: Stored) -> Relation | None:
    """Resolve both ends of a relation, or return None if the stored records contradict it."""
    source, target = _source(stated.source, stored), _target(stated.target, stored)
    if source.lower() == target.lower() or stated.source == stated.target:
        return None
    relation = replace(stated, source=source, target=target)
    source_record = stored.record(source)
    if relation.relation == "closes":
        if _closes_by_commit(stated, source_record, stored):
            return relation
        return relation if _may_close(relation, source_record) else None
    if stored.is_issue(target) or stored.is_issue(source):
        return None
    if relation.relation == "backport_of" and not _may_be_backport(stated, relation, stored):
        return None
    return _with_branch_and_state(relation, source_record, stored)


def on_other_branches(stated: Relation, first: Relation, stored: Stored) -> Iterator[Relation]:
    """Yield the backport again for each further branch that the same commit was merged into."""
    if stated.relation == "backport_of" and "@" in stated.source:
        for holder in stored.merged_holders(stated.source):
            copy, other = stored.record(holder), replace(first, source=holder)
            if holder != first.target and _may_be_backport(stated, other, stored):
                other = _with_branch_and_state(other, copy, stored)
                if other.branch != first.branch:
                    yield other


def same_title(one: str | None, other: str | None) -> bool:
    """Whether two titles or subjects are the same but for backport markers and numbers."""
    title = bare_title(one or "").title
    return bool(title) and title == bare_title(other or "").title


def _may_be_backport(stated: Relation, relation: Relation, stored: Stored) -> bool:
    copy, original = stored.record(relation.source), stored.record(relation.target)
    if is_sync(copy) or _stays_on_trunk(stated, copy, original):
        return False
    if is_in_repo(relation.target, stored.repo) and not is_in_repo(relation.source, stored.repo):
        return False
    if stated.evidence[0].rule != KEPT_NUMBER:
        return True
    if not isinstance(original, Pull) or not _has_left_base(copy, original):
        return False
    # A follow-up, or a commit from another repository, has the number under another subject.
    merges = (stored.record(each.target) for each in stored.merges(original.id))
    titles = [original.title, *stored.subjects(original.id).values()]
    titles += (subject_of(each.message) for each in merges if isinstance(each, Commit))
    return any(same_title(stated.evidence[0].text, title) for title in titles)


def _has_left_base(copy: Record | None, original: Pull) -> bool:
    """Whether the copy is known to be on a branch other than the trunk and the original's."""
    bases = {original.base_ref, original.default_branch}
    if isinstance(copy, Commit):
        return bool(copy.branches) and bases.isdisjoint(copy.branches or ())
    return isinstance(copy, Pull) and copy.base_ref not in bases


def _source(item: str, stored: Stored) -> str:
    """Return the stored id of an item, replacing a commit with its pull request if known."""
    if "@" in item:
        commit, pull = stored.commit(item)
        item = pull or commit
    record = stored.record(item)
    return record.id if record else item


def _target(item: str, stored: Stored) -> str:
    """Resolve like `_source`, and also by the pull request number in a commit's subject."""
    item = _source(item, stored)
    record = stored.record(item)
    if isinstance(record, Commit) and (number := pull_number_in(record.message)):
        # A stored pull request would have claimed the commit, so this one would be a copy.
        credited = number_id(record.repo, number)
        if not stored.record(credited) and "cherry picked from" not in (record.message or ""):
            return credited
    return item


def _closes_by_commit(stated: Relation, pull: Record | None, stored: Stored) -> bool:
    """GitHub obeys a commit's keyword once it is on the trunk, and lists that in no sidebar."""
    if "@" not in stated.source or not isinstance(pull, Pull):
        return False
    if isinstance(stored.record(stated.target), Pull):
        return False
    return pull.state == "merged" and is_on_trunk(pull)


def _may_close(relation: Relation, source_record: Record | None) -> bool:
    """Check a closing keyword against the issues that GitHub lists, if the page shows them."""
    if relation.evidence[0].rule in CLOSING_MARKS or not isinstance(source_record, Pull):
        return True
    listed = source_record.closes
    return listed is None or relation.target.lower() in map(str.lower, listed)


def _is_only_on_trunk(record: Record | None) -> bool:
    if isinstance(record, Pull):
        return is_on_trunk(record)
    return isinstance(record, Commit) and record.branches == [record.default_branch]


def _stays_on_trunk(
    stated: Relation, source_record: Record | None, original: Record | None
) -> bool:
    """Whether the change was only copied within the default branch, which is not a backport."""
    if not (source_record and _is_only_on_trunk(source_record)):
        return False
    if original:
        return original.repo == source_record.repo and (
            "@" in stated.source or _is_only_on_trunk(original)
        )
    return "@" in stated.source or "@" in stated.target


def _with_branch_and_state(
    relation: Relation, source_record: Record | None, stored: Stored
) -> Relation:
    """Add the branch that the source goes into, and whether it has been merged there."""
    if isinstance(source_record, Pull):
        branch = source_record.base_ref or relation.branch
        return replace(relation, branch=branch, state=state_of(source_record, stored))
    if isinstance(source_record, Commit) and source_record.branches is not None:
        is_backport = relation.relation == "backport_of"
        # Prefer the stated branch, and then the trunk for a revert and any other for a backport.
        branch = min(
            source_record.branches,
            key=lambda name: (
                name != relation.branch,
                (name == source_record.default_branch) == is_backport,
                name,
            ),
            default=None,
        )
        return replace(relation, branch=branch, state="merged" if branch else "closed")
    return replace(relation, state=stored.shown_state(relation.source))


def state_of(pull: Pull, stored: Stored) -> Fate | None:
    """Return its state, counting it as merged if it was closed and then landed by a push."""
    if pull.state == "closed" and (stored.landed_as(pull.id) or stored.merges(pull.id)):
        return "merged"
    return pull.state


_RELAND_TITLE = re.compile(r"(?:re-?land|re-?apply|revert \W?revert)\b:? (.+)")


def inferred_backports(references: Iterable[Relation], stored: Stored) -> Iterator[Relation]:
    """Infer backports that no text states.

    Two pull requests qualify if one refers to the other, they have the same title, and the later
    one goes into a release branch, is marked as a backport or keeps the other's number.
    """
    for reference in references:
        one, other = stored.record(reference.source), stored.record(reference.target)
        seen = reference.evidence[0]
        if not isinstance(other, Pull) or not reference.source.startswith(f"{other.repo}#"):
            continue
        if isinstance(one, Pull):
            original, copy = sorted((one, other), key=lambda pull: pull.number)
            if not _is_copy_on_release_branch(copy, original, stored):
                continue
            source, title = copy.id, copy.title or ""
        elif one is None and seen.rule == "cross-reference" and bare_title(seen.text).is_marked:
            original, source, title = other, reference.source, seen.text
        else:
            continue
        if same_title(title, original.title):
            yield Relation(
                source=source,
                relation="backport_of",
                target=original.id,
                branch=bare_title(title).branch,
                confidence="medium",
                evidence=[Evidence(seen.url, title, "same-title")],
            )


def inferred_relands(
    pulls: Iterable[Pull], reverted: Iterable[str], stored: Stored
) -> Iterator[Relation]:
    """Infer a reland from a title that repeats that of a reverted change, and names no number."""
    by_title: dict[str, list[str]] = {}
    for record in map(stored.record, reverted):
        if isinstance(record, Pull):
            by_title.setdefault(_unquoted(record.title or ""), []).append(record.id)
    for pull in pulls:
        if again := _RELAND_TITLE.fullmatch(bare_title(pull.title or "").title):
            evidence = Evidence(pull.url, pull.title or "", RELAND)
            for target in by_title.get(_unquoted(again[1]), ()):
                yield edge(pull.id, "references", target, evidence)


def _unquoted(title: str) -> str:
    return bare_title(re.sub("[\"'“”]", "", title)).title


def _is_copy_on_release_branch(copy: Pull, original: Pull, stored: Stored) -> bool:
    if copy.base_ref in (None, original.base_ref) or is_on_trunk(copy):
        return False
    # Two backports of one change share its title, and neither is the other's original.
    if not is_on_trunk(original) and is_release_branch(original.base_ref or ""):
        return False
    # One that was closed unmerged was opened again elsewhere, not backported.
    if state_of(original, stored) == "closed":
        return False
    return (
        bare_title(copy.title or "").is_marked
        or pull_number_in(copy.title) == original.number
        or is_release_branch(copy.base_ref or "")
    )
