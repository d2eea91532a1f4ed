"""Resolves stated relations against the stored records, and drops those they contradict."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Protocol

from prcrawl.items import Commit, Evidence, Fate, Pull, Record, Relation
from prcrawl.relations.marks import CLOSING_MARKS
from prcrawl.relations.stated import pull_number_in
from prcrawl.relations.text import bare_title
from prcrawl.urls import number_id

_USUAL_DEFAULTS = ("main", "master")
_RELEASE_BRANCH = re.compile(
    r"\d\.[\dx]|(?:^|[/_.-])(?:v?\d+|release|rel|stable|maint|maintenance|lts|support)s?(?:$|[/_.-])",
    re.IGNORECASE,
)


class Stored(Protocol):
    """The lookups that the join needs from the store."""

    def record(self, item: str) -> Record | None: ...

    def commit(self, item: str) -> tuple[str, str | None]:
        """A commit's whole id, and its pull request, as far as they are known."""

    def shown_state(self, item: str) -> Fate | None:
        """The state of a pull request that only a cross-reference shows."""


def joined(stated: Relation, stored: Stored) -> Relation | None:
    """Resolve both ends of a relation, or return None if the stored records contradict it."""
    source, target = _source(stated.source, stored), _target(stated.target, stored)
    if source.lower() == target.lower() or stated.source == stated.target:
        return None
    relation = replace(stated, source=source, target=target)
    source_record = stored.record(source)
    if relation.relation == "closes":
        return relation if _may_close(relation, source_record) else None
    if relation.relation == "backport_of" and _stays_on_default(
        stated, source_record, stored.record(target)
    ):
        return None
    return _with_branch_and_state(relation, source_record, stored)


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


def _may_close(relation: Relation, source_record: Record | None) -> bool:
    """Check a closing keyword against the issues that GitHub lists, if the page shows them."""
    if relation.evidence[0].rule in CLOSING_MARKS or not isinstance(source_record, Pull):
        return True
    return source_record.closes is None or relation.target.lower() in map(
        str.lower, source_record.closes
    )


def _is_on_default(record: Record | None) -> bool:
    if isinstance(record, Pull):
        defaults = (record.default_branch,) if record.default_branch else _USUAL_DEFAULTS
        return record.base_ref in defaults
    return isinstance(record, Commit) and record.branches == [record.default_branch]


def _stays_on_default(
    stated: Relation, source_record: Record | None, original: Record | None
) -> bool:
    """Whether the change was only copied within the default branch, which is not a backport."""
    if not (source_record and _is_on_default(source_record)):
        return False
    if original:
        return original.repo == source_record.repo and (
            "@" in stated.source or _is_on_default(original)
        )
    return "@" in stated.source or "@" in stated.target


def _with_branch_and_state(
    relation: Relation, source_record: Record | None, stored: Stored
) -> Relation:
    """Add the branch that the source goes into, and whether it has been merged there."""
    if isinstance(source_record, Pull):
        return replace(
            relation, branch=source_record.base_ref or relation.branch, state=source_record.state
        )
    if isinstance(source_record, Commit) and source_record.branches is not None:
        is_backport = relation.relation == "backport_of"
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


def inferred_backports(references: Iterable[Relation], stored: Stored) -> Iterator[Relation]:
    """Infer backports that no text states.

    Two pull requests qualify if one refers to the other, they have the same title, and the later
    one goes into a release branch or is marked as a backport.
    """
    for reference in references:
        one, other = stored.record(reference.source), stored.record(reference.target)
        seen = reference.evidence[0]
        if not isinstance(other, Pull) or not reference.source.startswith(f"{other.repo}#"):
            continue
        if isinstance(one, Pull):
            original, copy = sorted((one, other), key=lambda pull: pull.number)
            if not _is_copy_on_release_branch(copy, original):
                continue
            source, title = copy.id, copy.title or ""
        elif one is None and seen.rule == "cross-reference" and bare_title(seen.text).is_marked:
            original, source, title = other, reference.source, seen.text
        else:
            continue
        bare = bare_title(title)
        if bare.title and bare.title == bare_title(original.title or "").title:
            guess = Relation(
                source=source,
                relation="backport_of",
                target=original.id,
                branch=bare.branch,
                confidence="medium",
                evidence=[Evidence(seen.url, title, "same-title")],
            )
            yield _with_branch_and_state(guess, stored.record(source), stored)


def _is_copy_on_release_branch(copy: Pull, original: Pull) -> bool:
    if copy.base_ref in (None, original.base_ref) or _is_on_default(copy):
        return False
    # Two backports of one change share its title, and neither is the other's original.
    if not _is_on_default(original) and _RELEASE_BRANCH.search(original.base_ref or ""):
        return False
    # One that was closed unmerged was opened again elsewhere, not backported.
    if original.state == "closed":
        return False
    return bare_title(copy.title or "").is_marked or bool(
        _RELEASE_BRANCH.search(copy.base_ref or "")
    )
