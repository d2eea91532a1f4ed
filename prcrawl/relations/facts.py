"""Small facts about a record or an id, which the modules that find relations share."""

import re

from prcrawl.items import Commit, Event, Evidence, Pull, Record, Relation, RelationKind
from prcrawl.urls import parse_id, same_repo

# The rule for a commit that keeps the `(#N)` of another pull request in its subject.
KEPT_NUMBER = "kept-number"
# A reland is stored as a reference with this rule.
RELAND = "reland"
_USUAL_DEFAULTS = ("main", "master")
_LAST_NUMBER = re.compile(r"^Merge pull request #(\d{1,9})\b|\((?:#|GH-)(\d{1,9})\)$")
_RELEASE_SERIES = re.compile(
    r"(?:(?:releases?|stable|maint|maintenance|support)[/_-]?)?v?(?:\d[\d.x_-]*)?"
)
_MERGE_TITLE = re.compile(
    r"\b(?:merge|sync)(?: back| up)?(?: branch)? (\S+) (?:back )?(?:in)?to ", re.I
)


def edge(
    source: str, relation: RelationKind, target: str, evidence: Evidence, branch: str | None = None
) -> Relation:
    """Build a relation from one piece of evidence."""
    return Relation(
        source=source, relation=relation, target=target, branch=branch, evidence=[evidence]
    )


def row_url(record: Record, event: Event) -> str:
    """Return the URL of an event's row in the timeline."""
    return f"{record.url}#{event.anchor}" if event.anchor else record.url


def subject_of(message: str | None) -> str:
    return (message or "").partition("\n")[0].strip()


def pull_number_in(message: str | None) -> int | None:
    """Return the pull request number that GitHub put in a commit's subject on merging."""
    match = _LAST_NUMBER.search(subject_of(message))
    return int(match[1] or match[2]) if match else None


def is_on_trunk(pull: Pull) -> bool:
    """Whether its base is the trunk, which is the repository's default branch."""
    return pull.base_ref in ((pull.default_branch,) if pull.default_branch else _USUAL_DEFAULTS)


def is_sync(record: Record | None) -> bool:
    """Whether it merges a release branch back into the trunk, so its commits are not its own."""
    if not (isinstance(record, Pull) and is_on_trunk(record)):
        return False
    if (titled := _MERGE_TITLE.search(record.title or "")) and _is_release_series(
        titled[1].strip("`'\"")
    ):
        return True
    return same_repo(record.head_repo or "", record.repo) and _is_release_series(record.head_ref)


def _is_release_series(branch: str | None) -> bool:
    return bool(branch and not branch.isdigit() and _RELEASE_SERIES.fullmatch(branch))


def is_in_repo(item: str, repo: str) -> bool:
    ref = parse_id(item)
    return bool(ref and same_repo(ref.repo, repo))


def landed_at(record: Record | None) -> str | None:
    """Return when a commit was made, or when a pull request was merged or else closed."""
    if isinstance(record, Commit):
        return record.committed_at
    return (record.merged_at or record.closed_at) if isinstance(record, Pull) else None
