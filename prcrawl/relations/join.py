"""Joins what separate pages state: SHAs become pull requests, and claims meet the facts."""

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
    def record(self, item: str) -> Record | None: ...

    def commit(self, item: str) -> tuple[str, str | None]:
        """A commit's whole id, and its pull request, as far as they are known."""

    def shown_state(self, item: str) -> Fate | None:
        """The state of a pull request that only a cross-reference shows."""


def joined(stated: Relation, stored: Stored) -> Relation | None:
    """A `backport_of`, `reverts` or `closes` with both ends resolved; None if the facts deny it."""
    source, target = _source(stated.source, stored), _target(stated.target, stored)
    if source.lower() == target.lower() or stated.source == stated.target:
        return None
    relation = replace(stated, source=source, target=target)
    actor = stored.record(source)
    if relation.relation == "closes":
        return relation if _may_close(relation, actor) else None
    if relation.relation == "backport_of" and _stays_on_default(
        stated, actor, stored.record(target)
    ):
        return None
    return _placed(relation, actor, stored)


def _source(item: str, stored: Stored) -> str:
    if "@" in item:
        commit, pull = stored.commit(item)
        item = pull or commit
    record = stored.record(item)
    return record.id if record else item


def _target(item: str, stored: Stored) -> str:
    item = _source(item, stored)
    record = stored.record(item)
    if isinstance(record, Commit) and (number := pull_number_in(record.message)):
        # A stored pull request would have claimed the commit, so this one would be a copy.
        credited = number_id(record.repo, number)
        if not stored.record(credited) and "cherry picked from" not in (record.message or ""):
            return credited
    return item


def _may_close(relation: Relation, actor: Record | None) -> bool:
    """Where the page shows what GitHub will close, that wins over the text."""
    if relation.evidence[0].rule in CLOSING_MARKS or not isinstance(actor, Pull):
        return True
    return actor.closes is None or relation.target.lower() in map(str.lower, actor.closes)


def _is_on_default(record: Record | None) -> bool:
    if isinstance(record, Pull):
        defaults = (record.default_branch,) if record.default_branch else _USUAL_DEFAULTS
        return record.base_ref in defaults
    return isinstance(record, Commit) and record.branches == [record.default_branch]


def _stays_on_default(stated: Relation, actor: Record | None, original: Record | None) -> bool:
    """A commit picked from one pull request into another on the default branch is no backport."""
    if not (actor and _is_on_default(actor)):
        return False
    if original:
        return original.repo == actor.repo and ("@" in stated.source or _is_on_default(original))
    return "@" in stated.source or "@" in stated.target


def _placed(relation: Relation, actor: Record | None, stored: Stored) -> Relation:
    """With the branch that the source lands on, and whether it has."""
    if isinstance(actor, Pull):
        return replace(relation, branch=actor.base_ref or relation.branch, state=actor.state)
    if isinstance(actor, Commit) and actor.branches is not None:
        is_backport = relation.relation == "backport_of"
        branch = min(
            actor.branches,
            key=lambda name: (
                name != relation.branch,
                (name == actor.default_branch) == is_backport,
                name,
            ),
            default=None,
        )
        return replace(relation, branch=branch, state="merged" if branch else "closed")
    return replace(relation, state=stored.shown_state(relation.source))


def inferred_backports(references: Iterable[Relation], stored: Stored) -> Iterator[Relation]:
    """The same title on a release branch, where one of the two refers to the other."""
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
            yield _placed(guess, stored.record(source), stored)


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
