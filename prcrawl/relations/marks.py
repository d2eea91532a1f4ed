"""The relations that GitHub itself marks on a page."""

import re
from collections.abc import Iterator

from prcrawl.items import Event, Evidence, Fate, Issue, Page, Pull, Record, Relation, RelationKind
from prcrawl.urls import commit_id, same_repo

CLOSING_MARKS = ("linked-issue", "linked-pull", "closed-by")
# The rule for a commit that keeps the `(#N)` of another pull request in its subject.
KEPT_NUMBER = "kept-number"
# A reland is stored as a reference with this rule.
RELAND = "reland"
RELEASE_BRANCH = re.compile(
    r"\d\.[\dx]|(?:^|[/_.-])(?:v?\d+|release|rel|stable|maint|maintenance|lts|support)s?(?:$|[/_.-])",
    re.IGNORECASE,
)
_USUAL_DEFAULTS = ("main", "master")
_LAST_NUMBER = re.compile(r"^Merge pull request #(\d{1,9})\b|\((?:#|GH-)(\d{1,9})\)$")
_SERIES = re.compile(r"(?:(?:releases?|stable|maint|maintenance|support)[/_-]?)?v?(?:\d[\d.x_-]*)?")
_MERGE_TITLE = re.compile(
    r"\b(?:merge|sync)(?: back| up)?(?: branch)? (\S+) (?:back )?(?:in)?to ", re.I
)
_STATES: dict[str | None, Fate] = {"open": "open", "closed": "closed", "merged": "merged"}


def edge(
    source: str, relation: RelationKind, target: str, evidence: Evidence, branch: str | None = None
) -> Relation:
    """Build a relation from one piece of evidence."""
    return Relation(
        source=source, relation=relation, target=target, branch=branch, evidence=[evidence]
    )


def row_url(record: Record, event: Event) -> str:
    return f"{record.url}#{event.anchor}" if event.anchor else record.url


def subject_of(message: str | None) -> str:
    return (message or "").partition("\n")[0].strip()


def pull_number_in(message: str | None) -> int | None:
    """Return the pull request number that GitHub put in a commit's subject on merging."""
    match = _LAST_NUMBER.search(subject_of(message))
    return int(match[1] or match[2]) if match else None


def is_on_trunk(pull: Pull) -> bool:
    return pull.base_ref in ((pull.default_branch,) if pull.default_branch else _USUAL_DEFAULTS)


def is_sync(record: Record | None) -> bool:
    """Whether it merges a release branch back into the trunk, so its commits are not its own."""
    if not (isinstance(record, Pull) and is_on_trunk(record)):
        return False
    if (titled := _MERGE_TITLE.search(record.title or "")) and _is_series(titled[1].strip("`'\"")):
        return True
    return same_repo(record.head_repo or "", record.repo) and _is_series(record.head_ref)


def _is_series(branch: str | None) -> bool:
    return bool(branch and not branch.isdigit() and _SERIES.fullmatch(branch))


def marked_relations(page: Page) -> Iterator[Relation]:
    """Yield the relations shown by a page's header, sidebar, timeline and description links."""
    record = page.record
    if isinstance(record, Pull):
        if record.merge_commit:
            words = f"merged commit {record.merge_commit[:7]} into {record.base_ref}"
            merged = commit_id(record.repo, record.merge_commit)
            evidence = Evidence(record.url, words, "merge")
            yield edge(record.id, "merged_as", merged, evidence, record.base_ref)
        for issue in record.closes or ():
            yield edge(record.id, "closes", issue, Evidence(record.url, issue, "linked-issue"))
    if isinstance(record, Issue):
        for pull in record.closed_by:
            yield edge(pull, "closes", record.id, Evidence(record.url, pull, "linked-pull"))
    for event in page.events:
        if event.target:
            yield from _of_event(record, event, event.target)
    for link in page.links:
        is_mention = link.zone == "body" and link.target and "#" in link.target
        if is_mention and link.target and link.target != record.id:
            evidence = Evidence(record.url, link.text or link.target, "description-link")
            yield edge(record.id, "references", link.target, evidence)


def _of_event(record: Record, event: Event, target: str) -> Iterator[Relation]:
    url = row_url(record, event)
    words = event.title or subject_of(event.body) or target
    if event.kind == "committed":
        yield edge(record.id, "has_commit", target, Evidence(url, words, "commit-row"))
    elif event.kind == "cross_referenced":
        reference = edge(target, "references", record.id, Evidence(url, words, "cross-reference"))
        reference.state = _STATES.get(event.state)
        yield reference
    elif event.kind == "referenced":
        yield edge(target, "references", record.id, Evidence(url, words, "commit-reference"))
    elif event.kind == "closed":
        yield edge(target, "closes", record.id, Evidence(url, words, "closed-by"))
