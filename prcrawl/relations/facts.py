"""Small facts about a record or an id, which the modules that find relations share."""

from prcrawl.branch_names import is_series, is_trunk
from prcrawl.items import Commit, Event, Evidence, Pull, Record, Relation, RelationKind
from prcrawl.relations.text import read_landings
from prcrawl.relations.text.phrases import pattern
from prcrawl.urls import parse_id, same_repo

# The rule for a commit that keeps the `(#N)` of another pull request in its subject.
KEPT_NUMBER = "kept-number"
# A reland is stored as a reference with this rule.
RELAND = "reland"
_MERGE_TITLE = pattern(r"\b(?:merge|sync)(?: back| up)?(?: branch)? (\S+) (?:back )?(?:in)?to ")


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


def sha_of(item: str) -> str:
    """Return the SHA in a commit's id, or "" for any other id."""
    return item.partition("@")[2]


def pull_number_in(message: str | None) -> int | None:
    """Return the pull request number that was put in a commit's subject on merging."""
    # With no repository given, only a bare number gives an id that starts with `#`.
    landings = read_landings("", subject_of(message))
    if landings and landings[0].target.startswith("#"):
        return int(landings[0].target[1:])
    return None


def is_on_trunk(pull: Pull) -> bool:
    """Whether its base is the trunk, which is the repository's default branch."""
    return is_trunk(pull.base_ref, pull.default_branch)


def is_sync(record: Record | None) -> bool:
    """Whether it merges a release branch back into the trunk, so its commits are not its own."""
    if not isinstance(record, Pull):
        return False
    if not is_on_trunk(record):
        return False
    merged = [name.strip("`'\"") for name in _MERGE_TITLE.findall(record.title or "")]
    if record.head_ref and same_repo(record.head_repo or "", record.repo):
        merged.append(record.head_ref)
    return any(map(_is_release_series, merged))


def _is_release_series(branch: str) -> bool:
    if branch.isdigit():
        return False
    return is_series(branch) or branch in ("release", "stable", "maint", "maintenance")


def is_in_repo(item: str, repo: str) -> bool:
    if ref := parse_id(item):
        return same_repo(ref.repo, repo)
    return False


def landed_at(record: Record | None) -> str | None:
    """Return when a commit was made, or when a pull request was merged or else closed."""
    if isinstance(record, Commit):
        return record.committed_at
    if isinstance(record, Pull):
        return record.merged_at or record.closed_at
    return None
