"""The relations that GitHub itself marks on a page."""

from collections.abc import Iterator

from prcrawl.items import Event, Evidence, Fate, Issue, Page, Pull, Record, Relation
from prcrawl.relations.facts import edge, row_url, subject_of
from prcrawl.urls import commit_id

# The rules by which GitHub itself, and not a keyword in a text, says what closes an issue.
CLOSING_MARKS = ("linked-issue", "linked-pull", "closed-by")
_STATES: dict[str | None, Fate] = {"open": "open", "closed": "closed", "merged": "merged"}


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
        if link.zone == "body" and link.target and "#" in link.target and link.target != record.id:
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
