"""Lists the pull requests, issues and commits that a crawl can follow from a page."""

from collections.abc import Iterator

from prcrawl.items import Issue, Page, Pull
from prcrawl.relations.pushed import LANDED_COMMENT
from prcrawl.urls import commit_id, ref_of

_FOLLOW_OF_KIND = {"pull": "pulls", "issue": "issues", "commit": "commits"}


def outlinks_of(page: Page) -> set[tuple[str, str]]:
    """Return each target's id, paired with the value of `follow` that selects it."""
    own = page.record.id.lower()
    return {outlink for outlink in _outlinks(page) if outlink[0].lower() != own}


def _outlinks(page: Page) -> Iterator[tuple[str, str]]:
    record = page.record
    if isinstance(record, Pull):
        if record.merge_commit:
            yield commit_id(record.repo, record.merge_commit), "commits"
        yield from ((commit_id(record.repo, sha), "pr-commits") for sha in record.commits)
        yield from ((issue, "issues") for issue in record.closes or ())
    if isinstance(record, Issue):
        yield from ((pull, "pulls") for pull in record.closed_by)
    for relation in page.relations:
        if relation.relation in ("backport_of", "reverts"):
            for end in (relation.source, relation.target):
                # A pull request's own commits are read from its timeline.
                if end.partition("@")[2] not in getattr(record, "commits", ()):
                    yield end, "commits" if "@" in end else "pulls"
        elif relation.evidence[0].rule == LANDED_COMMENT:
            yield relation.target, "commits"
    for event in page.events:
        if event.target and event.kind in ("cross_referenced", "referenced", "closed"):
            kind = event.target_kind or ("commit" if "@" in event.target else "pull")
            yield event.target, _FOLLOW_OF_KIND[kind]
    for link in page.links:
        if link.target and link.target != record.id and "#" in link.target:
            ref = ref_of(link.url, record.url) if link.zone != "chrome" else None
            if ref and ref.kind in _FOLLOW_OF_KIND:
                yield link.target, _FOLLOW_OF_KIND[ref.kind]
