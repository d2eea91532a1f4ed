"""Builds the record of a pull request, issue or commit, fetching the rest of its connections."""

from dataclasses import replace
from typing import Any

from prcrawl.api import queries
from prcrawl.api.client import SERVER_FAULTS
from prcrawl.api.paging import Node, Pager, Parent
from prcrawl.api.timeline import Row, links_in, read_issue_rows, read_pull_rows
from prcrawl.event_ids import number_events
from prcrawl.items import Cause, Commit, Event, File, Issue, Page, Pull, Record
from prcrawl.pages.document import embedded_damage
from prcrawl.pages.header_fields import (
    COMMIT_FIELDS,
    ISSUE_FIELDS,
    PULL_FIELDS,
    Field,
    HeaderLoader,
)
from prcrawl.pages.json_values import GHOST, dig_count, dig_text
from prcrawl.pages.pull.fragments import COMMITS_CAP, merge_gaps
from prcrawl.urls import Ref, ref_of

_CHANGES: dict[str | None, Any] = {
    "ADDED": "added",
    "CHANGED": "changed",
    "COPIED": "copied",
    "DELETED": "removed",
    "MODIFIED": "modified",
    "RENAMED": "renamed",
}


async def read_pull(pager: Pager, ref: Ref, item: Node, default_branch: str | None) -> Page:
    pull = pull_header(ref, pager.url, item)
    pull.default_branch = default_branch
    _require(pager, "header", [pull.title, pull.state, pull.created_at, pull.base_ref])
    _require(pager, "header", [pull.draft], optional=("isDraft",))
    _require(pager, "commits", [pull.commits_count])
    parent = Parent.of_item(ref)
    rows = await read_pull_rows(pager, parent, item, pull)
    pull.labels = _texts(await pager.read(queries.LABELS, parent, item), "name")
    pull.assignees = _texts(await pager.read(queries.ASSIGNEES, parent, item), "login")
    closes = await pager.read(queries.CLOSES, parent, item)
    if closes or not pager.has_gap(queries.CLOSES.part):
        pull.closes = _ids(closes, pull.url)
    _fill_from_events(pager, pull, [row.event for row in rows if not row.is_omitted])
    if any(map(pager.client.schema.lacks_field, ("baseRefOid", "authorAssociation"))):
        pager.add_gap("details", Cause.UNAVAILABLE)
    diff = await _fetch_diff(pager, parent, pull) if pager.reads_in_parts else item
    files = await _read_files(pager, parent, diff, pull)
    page = _page(pager, pull, item, rows)
    page.files, page.updated_at = files, pull.updated_at
    page.timeline_count = dig_count(item, "timelineItems", "totalCount")
    return page


async def _fetch_diff(pager: Pager, parent: Parent, pull: Pull) -> Node:
    """Read the sizes and the first files with a query of their own."""
    template = parent.query_of(queries.PULL_DIFF)
    part, had_failed = queries.FILES.part, any(gap.is_failure for gap in pager.gaps)
    diff = await pager.fetch(part, template, parent.variables, parent.path) or {}
    if not had_failed:
        # The server has now failed on the diff twice, and on nothing else. A rerun would too.
        pager.gaps = [
            replace(gap, cause=Cause.UNAVAILABLE) if gap.cause in SERVER_FAULTS else gap
            for gap in pager.gaps
        ]
    _fill_header(pull, {name: PULL_FIELDS[name] for name in queries.SIZES}, diff)
    return diff


def pull_header(ref: Ref, url: str, item: Node) -> Pull:
    """Make a record with the header fields, leaving null those that do not apply in its state."""
    pull = Pull(id=ref.id, url=url, repo=ref.repo, number=ref.number)
    _fill_header(pull, PULL_FIELDS, item)
    pull.body_format = "markdown" if pull.body else None
    if pull.state == "open":
        pull.closed_at = None
    else:
        pull.draft = False if pull.state else None
    if pull.state != "merged":
        pull.merged_at = pull.merged_by = pull.merge_commit = None
    return pull


async def read_issue(pager: Pager, ref: Ref, item: Node) -> Page:
    issue = Issue(id=ref.id, url=pager.url, repo=ref.repo, number=ref.number)
    _fill_header(issue, ISSUE_FIELDS, item)
    _require(pager, "header", [issue.title, issue.state, issue.created_at])
    if issue.state != "closed":
        issue.state_reason = issue.closed_at = None
    elif "stateReason" not in item:
        _require(pager, "header", [None], optional=("stateReason",))
    parent = Parent.of_item(ref)
    rows = await read_issue_rows(pager, parent, item, issue)
    issue.labels = _texts(await pager.read(queries.LABELS, parent, item), "name")
    assignees = await pager.read(queries.ASSIGNEES, parent, item)
    if assignees or not pager.has_gap(queries.ASSIGNEES.part):
        issue.assignees = _texts(assignees, "login")
    issue.closed_by = _ids(await pager.read(queries.CLOSED_BY, parent, item), issue.url)
    return _page(pager, issue, item, rows)


async def read_commit(pager: Pager, ref: Ref, item: Node) -> Page:
    commit = Commit(id=ref.id, url=pager.url, repo=ref.repo, sha=ref.sha)
    _fill_header(commit, COMMIT_FIELDS, item)
    _require(pager, "header", [commit.committed_at, item.get("message")])
    if None in (commit.files_changed, commit.additions, commit.deletions):
        pager.add_gap("files", Cause.UNAVAILABLE)
    parents = await pager.read(queries.PARENTS, Parent.of_item(ref), item)
    if not pager.has_gap(queries.PARENTS.part):
        commit.parents = _texts(parents, "oid")
    return _page(pager, commit, item, [])


def _fill_header(record: Record, fields: dict[str, Field], item: Node) -> None:
    loader = HeaderLoader(fields)
    loader.add_api(item)
    loader.fill(record)


def _require(pager: Pager, part: str, values: list[object], optional: tuple[str, ...] = ()) -> None:
    """Add a gap if a value is missing and no error has explained it.

    `optional` names the GraphQL fields behind the values that an older server may lack.
    """
    if None in values and not pager.has_gap(part):
        is_unsupported = any(map(pager.client.schema.lacks_field, optional))
        pager.add_gap(part, Cause.UNAVAILABLE if is_unsupported else Cause.API)


def _fill_from_events(pager: Pager, pull: Pull, events: list[Event]) -> None:
    for event in events:
        sha = (event.target or "").partition("@")[2]
        if sha and event.kind == "committed":
            pull.commits.append(sha)
        elif sha and event.kind == "merged":
            pull.merge_commit = sha
        # `mergedBy` can be null while the event still names who it was.
        if event.kind == "merged" and pull.merged_by == GHOST:
            pull.merged_by = event.actor or GHOST
    pull.reviewers = [name for name in _reviewers(events) if name != pull.author]
    # GitHub lists at most `COMMITS_CAP` commits and may cap the total too, so at exactly that
    # number some may be missing.
    is_short = len(pull.commits) < (pull.commits_count or 0)
    if len(pull.commits) == COMMITS_CAP or (is_short and not pager.has_gap("timeline")):
        pager.add_gap("commits", Cause.UNAVAILABLE)
    if not pager.has_gap("timeline"):
        pager.gaps += merge_gaps(pull, events)


def _reviewers(events: list[Event]) -> list[str]:
    """Return who has reviewed or is still requested to, as the page's sidebar does."""
    names: dict[str, None] = {}
    for event in events:
        if event.kind == "reviewed" and event.actor and event.actor != GHOST:
            names[event.actor] = None
        elif event.kind == "review_requested" and event.subject:
            names[event.subject] = None
        elif event.kind == "review_request_removed" and event.subject:
            names.pop(event.subject, None)
    return list(names)


def _page(pager: Pager, record: Record, item: Node, rows: list[Row]) -> Page:
    if not isinstance(record, Commit):
        _require(pager, "body", [item.get("body"), item.get("bodyHTML")])
    if damage := embedded_damage([("body", dig_text(item, "bodyHTML") or "")]):
        pager.add_gap("body", damage)
    events = [row.event for row in rows]
    number_events(record.id, events)
    record.source, record.gaps, record.complete = "api", pager.gaps, not pager.gaps
    links = links_in(item, "body")
    for row in rows:
        links += (replace(link, event=row.event.position) for link in row.links)
    return Page(record=record, events=events, links=links)


def _texts(nodes: list[Node], key: str) -> list[str]:
    return [text for node in nodes if (text := dig_text(node, key))]


def _ids(nodes: list[Node], page_url: str) -> list[str]:
    refs = (ref_of(url, page_url) for url in _texts(nodes, "url"))
    return list(dict.fromkeys(ref.id for ref in refs if ref))


async def _read_files(pager: Pager, parent: Parent, item: Node, pull: Pull) -> list[File]:
    """Return the files. The API does not give the former path of one that was renamed."""
    nodes = await pager.read(queries.FILES, parent, item)
    files = [
        File(
            item=pull.id,
            path=path,
            change=change,
            additions=dig_count(node, "additions"),
            deletions=dig_count(node, "deletions"),
        )
        for node in nodes
        if (path := dig_text(node, "path"))
        and (change := _CHANGES.get(dig_text(node, "changeType")))
    ]
    # The list's own total stops at the cap too, so only `changed_files` shows that it is short.
    is_short = len(files) < max(len(nodes), pull.changed_files or 0)
    lacks_sizes = None in (pull.additions, pull.deletions, pull.changed_files)
    if (is_short or lacks_sizes) and not pager.has_gap(queries.FILES.part):
        pager.add_gap(queries.FILES.part, Cause.UNAVAILABLE)
    return files
