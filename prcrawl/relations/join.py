"""Resolves stated relations against the stored records, and infers those that titles imply."""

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
    sha_of,
    subject_of,
)
from prcrawl.relations.stated import CLOSING_MARKS
from prcrawl.relations.text import bare_title
from prcrawl.relations.text.phrases import pattern
from prcrawl.urls import number_id

_RELAND_TITLE = pattern(r"(?:re-?land|re-?apply|revert \W?revert)\b:? (.+)")


class Stored(Protocol):
    """The lookups that the join needs from the store."""

    repo: str

    def record(self, item: str) -> Record | None: ...

    def pull(self, item: str) -> Pull | None: ...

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
    source, target = source_of(stated.source, stored), _target(stated.target, stored)
    if source.lower() == target.lower():
        return None
    relation = replace(stated, source=source, target=target)
    if relation.relation == "closes":
        return relation if _may_close(stated, relation, stored) else None
    if stored.is_issue(target):
        return None
    if stored.is_issue(source):
        return None
    if relation.relation == "backport_of" and not _may_be_backport(stated, relation, stored):
        return None
    _add_branch_and_state(relation, stored)
    return relation


def on_other_branches(stated: Relation, first: Relation, stored: Stored) -> Iterator[Relation]:
    """Yield the backport again for each further branch that the same commit was merged into."""
    if stated.relation != "backport_of":
        return
    if not sha_of(stated.source):
        return
    for holder in stored.merged_holders(stated.source):
        other = replace(first, source=holder)
        _add_branch_and_state(other, stored)
        if holder == first.target:
            continue
        if other.branch == first.branch:
            continue
        if _may_be_backport(stated, other, stored):
            yield other


def same_title(one: str | None, other: str | None) -> bool:
    """Whether two titles or subjects are the same but for backport markers and numbers."""
    return bare_title(one).title == bare_title(other).title != ""


def state_of(pull: Pull, stored: Stored) -> Fate | None:
    """Return its state, counting it as merged if it was closed and then landed by a push."""
    if pull.state != "closed":
        return pull.state
    if stored.landed_as(pull.id) or stored.merges(pull.id):
        return "merged"
    return "closed"


def source_of(item: str, stored: Stored) -> str:
    """Return the stored id of an item, replacing a commit with its pull request if known."""
    if sha_of(item):
        commit, pull = stored.commit(item)
        item = pull or commit
    record = stored.record(item)
    return record.id if record else item


def _target(item: str, stored: Stored) -> str:
    """Resolve like `source_of`, and also by the pull request number in a commit's subject."""
    item = source_of(item, stored)
    commit = stored.record(item)
    if not isinstance(commit, Commit):
        return item
    number = pull_number_in(commit.message)
    if not number:
        return item
    if "cherry picked from" in (commit.message or ""):
        return item
    credited = number_id(commit.repo, number)
    # A stored pull request would have claimed the commit, so this one would be a copy.
    return item if stored.record(credited) else credited


def _may_close(stated: Relation, relation: Relation, stored: Stored) -> bool:
    """Check a closing keyword against the issues that GitHub lists, if the page shows them."""
    pull = stored.pull(relation.source)
    if stated.evidence[0].rule in CLOSING_MARKS:
        return True
    if not pull or pull.closes is None:
        return True
    if relation.target.lower() in map(str.lower, pull.closes):
        return True
    # GitHub obeys a commit's keyword once it is on the trunk, and lists that in no sidebar.
    if not sha_of(stated.source):
        return False
    if stored.pull(stated.target):
        return False
    return pull.state == "merged" and is_on_trunk(pull)


def _may_be_backport(stated: Relation, relation: Relation, stored: Stored) -> bool:
    copy, original = stored.record(relation.source), stored.record(relation.target)
    if is_sync(copy):
        return False
    if _stays_on_trunk(stated, copy, original):
        return False
    if is_in_repo(relation.target, stored.repo) and not is_in_repo(relation.source, stored.repo):
        return False
    if stated.evidence[0].rule != KEPT_NUMBER:
        return True
    if not isinstance(original, Pull):
        return False
    if not _has_left_base(copy, original):
        return False
    # A follow-up, or a commit from another repository, has the number under another subject.
    titles = [original.title, *stored.subjects(original.id).values()]
    for merge in stored.merges(original.id):
        if isinstance(commit := stored.record(merge.target), Commit):
            titles.append(subject_of(commit.message))
    return any(same_title(stated.evidence[0].text, title) for title in titles)


def _has_left_base(copy: Record | None, original: Pull) -> bool:
    """Whether the copy is known to be on a branch other than the trunk and the original's."""
    bases = {original.base_ref, original.default_branch}
    if isinstance(copy, Commit) and copy.branches:
        return bases.isdisjoint(copy.branches)
    return isinstance(copy, Pull) and copy.base_ref not in bases


def _is_only_on_trunk(record: Record) -> bool:
    if isinstance(record, Commit):
        return record.branches == [record.default_branch]
    return isinstance(record, Pull) and is_on_trunk(record)


def _stays_on_trunk(stated: Relation, copy: Record | None, original: Record | None) -> bool:
    """Whether the change was only copied within the default branch, which is not a backport."""
    if not copy:
        return False
    if not _is_only_on_trunk(copy):
        return False
    if original and original.repo != copy.repo:
        return False
    if sha_of(stated.source):
        return True
    if original:
        return _is_only_on_trunk(original)
    return bool(sha_of(stated.target))


def _add_branch_and_state(relation: Relation, stored: Stored) -> None:
    """Add the branch that the source goes into, and whether it has been merged there."""
    source = stored.record(relation.source)
    if isinstance(source, Pull):
        relation.branch = source.base_ref or relation.branch
        relation.state = state_of(source, stored)
        return
    if not isinstance(source, Commit) or source.branches is None:
        relation.state = stored.shown_state(relation.source)
        return

    def rank(name: str) -> tuple[bool, bool, str]:
        """Prefer the stated branch, then the trunk for a revert and any other for a backport."""
        is_backport = relation.relation == "backport_of"
        return name != relation.branch, (name == source.default_branch) == is_backport, name

    relation.branch = min(source.branches, key=rank, default=None)
    relation.state = "merged" if source.branches else "closed"


def inferred_backports(references: Iterable[Relation], stored: Stored) -> Iterator[Relation]:
    """Infer backports that no text states.

    Two pull requests qualify if one refers to the other, they have the same title, and the later
    one goes into a release branch, is marked as a backport or keeps the other's number.
    """
    for reference in references:
        original = stored.pull(reference.target)
        if not original:
            continue
        if not reference.source.startswith(f"{original.repo}#"):
            continue
        source, seen = reference.source, reference.evidence[0]
        title = seen.text
        if copy := stored.pull(source):
            original, copy = sorted((copy, original), key=lambda pull: pull.number)
            if not _is_copy_on_release_branch(copy, original, stored):
                continue
            source, title = copy.id, copy.title or ""
        elif not _is_unread_backport(reference, stored):
            continue
        if same_title(title, original.title):
            evidence = Evidence(seen.url, title, "same-title")
            guess = edge(source, "backport_of", original.id, evidence, bare_title(title).branch)
            yield replace(guess, confidence="medium")


def _is_unread_backport(reference: Relation, stored: Stored) -> bool:
    """Whether its source is known only by a cross-reference, whose title calls it a backport."""
    seen = reference.evidence[0]
    if stored.record(reference.source):
        return False
    return seen.rule == "cross-reference" and bare_title(seen.text).is_marked


def _is_copy_on_release_branch(copy: Pull, original: Pull, stored: Stored) -> bool:
    if not copy.base_ref:
        return False
    if is_on_trunk(copy):
        return False
    if copy.base_ref == original.base_ref:
        return False
    # Two backports of one change share its title, and neither is the other's original.
    if not is_on_trunk(original) and is_release_branch(original.base_ref or ""):
        return False
    # One that was closed unmerged was opened again elsewhere, not backported.
    if state_of(original, stored) == "closed":
        return False
    if bare_title(copy.title).is_marked:
        return True
    if pull_number_in(copy.title) == original.number:
        return True
    return is_release_branch(copy.base_ref)


def inferred_relands(
    pulls: Iterable[Pull], reverted: Iterable[str], stored: Stored
) -> Iterator[Relation]:
    """Infer a reland from a title that repeats that of a reverted change, and names no number."""
    by_title: dict[str, list[str]] = {}
    for original in filter(None, map(stored.pull, reverted)):
        by_title.setdefault(_unquoted(original.title or ""), []).append(original.id)
    for pull in pulls:
        title = pull.title or ""
        if again := _RELAND_TITLE.fullmatch(bare_title(title).title):
            evidence = Evidence(pull.url, title, RELAND)
            for target in by_title.get(_unquoted(again[1]), ()):
                yield edge(pull.id, "references", target, evidence)


def _unquoted(title: str) -> str:
    return bare_title(re.sub("[\"'“”]", "", title)).title
