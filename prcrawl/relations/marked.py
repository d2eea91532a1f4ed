"""The relations that GitHub itself marks on a page."""

from collections.abc import Iterator

from prcrawl.items import Event, Evidence, Fate, Issue, Link, Page, Pull, Record, Relation
from prcrawl.relations.facts import edge, row_url, subject_of
from prcrawl.urls import commit_id

# The rules by which GitHub itself, and not a keyword in a text, says what closes an issue.
CLOSING_MARKS = ("linked-issue", "linked-pull", "closed-by")
# A link in a comment, or to a commit. It is no sign of a backport, since talk links to anything.
WRITTEN_LINK = "written-link"
_STATES: dict[str | None, Fate] = {"open": "open", "closed": "closed", "merged": "merged"}


def marked_relations(page: Page) -> Iterator[Relation]:
    """Yield the relations shown by a page's header, sidebar, timeline and written links."""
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
        if link.target and link.target != record.id:
            yield from _of_link(page, link, link.target)


def _of_link(page: Page, link: Link, target: str) -> Iterator[Relation]:
    record = page.record
    # A link that an older release stored has no role.
    if link.role in ("written", None) and link.zone == "body" and "#" in target:
        words, rule = link.text or target, "description-link"
    elif link.role == "written":
        # The text of a link in a commit's message differs between pages and the API.
        words, rule = link.url, WRITTEN_LINK
    else:
        return
    url = record.url
    # A user's pipeline may have removed events.
    if link.event is not None and link.event < len(page.events):
        url = row_url(record, page.events[link.event])
    yield edge(record.id, "references", target, Evidence(url, words, rule))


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
