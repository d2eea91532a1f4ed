"""Infers from matching titles the backports and relands that no text states."""

import re
from collections.abc import Iterable, Iterator

from prcrawl.branch_names import is_release_branch
from prcrawl.items import Evidence, Pull, Relation
from prcrawl.relations.facts import RELAND, edge, is_on_trunk, pull_number_in
from prcrawl.relations.join import Stored, same_title, state_of
from prcrawl.relations.text import bare_title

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
