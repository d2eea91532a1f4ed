"""Builds the record of a pull request, issue or commit, fetching the rest of its connections."""

from dataclasses import replace
from typing import Any

from prcrawl.api import queries
from prcrawl.api.client import SERVER_FAULTS
from prcrawl.api.paging import Pager, Parent
from prcrawl.api.timeline import count_reactions, read_timeline, with_reviews
from prcrawl.event_ids import number_events, target_sha
from prcrawl.items import Cause, Commit, Event, File, Issue, Page, Pull, Record
from prcrawl.pages.document import set_gaps
from prcrawl.pages.header_fields import (
    COMMIT_FIELDS,
    ISSUE_FIELDS,
    PULL_FIELDS,
    clear_by_state,
    fill_from_graphql,
)
from prcrawl.pages.json_values import GHOST, Node, dig_count, dig_text, texts_at
from prcrawl.pages.pull.fragments import COMMITS_CAP, count_gaps
from prcrawl.pages.timeline_nodes import Row, ids_of, links_in
from prcrawl.urls import Ref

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
    pager.require("header", pull.title, pull.state, pull.created_at, pull.base_ref)
    if pull.draft is None:
        pager.add_missing("header", is_unsupported=pager.schema.lacks_field("isDraft"))
    pager.require("commits", pull.commits_count)
    parent = Parent.of_item(ref, item)
    timeline = await read_timeline(pager, parent, pull)
    rows = await with_reviews(pager, parent, pull, timeline)
    await count_reactions(pager, rows)
    pull.labels = texts_at(await pager.read(queries.LABELS, parent), "name")
    pull.assignees = texts_at(await pager.read(queries.ASSIGNEES, parent), "login")
    closes = await pager.read(queries.CLOSES, parent)
    if closes or not pager.has_gap("closes"):
        pull.closes = ids_of(closes, pull.url)
    _fill_from_events(pager, pull, [row.event for row in timeline])
    pager.note_details("baseRefOid", "authorAssociation")
    if pager.reads_in_parts:
        parent = Parent.of_item(ref, await _fetch_diff(pager, parent, pull))
    files = await _read_files(pager, parent, pull)
    page = _page(pager, pull, item, rows)
    page.files, page.updated_at = files, pull.updated_at
    page.timeline_count = dig_count(item, "timelineItems", "totalCount")
    return page


async def _fetch_diff(pager: Pager, parent: Parent, pull: Pull) -> Node:
    """Read the sizes and the first files with a query of their own."""
    template = parent.query_of(queries.PULL_DIFF)
    had_failed = any(gap.is_failure for gap in pager.gaps)
    diff = await pager.fetch("files", template, parent.variables, parent.path) or {}
    if not had_failed:
        # The server has now failed on the diff twice, and on nothing else. A rerun would too.
        for index, gap in enumerate(pager.gaps):
            if gap.cause in SERVER_FAULTS:
                pager.gaps[index] = replace(gap, cause=Cause.UNAVAILABLE)
    fill_from_graphql(pull, {name: PULL_FIELDS[name] for name in queries.SIZES}, diff)
    return diff


def pull_header(ref: Ref, url: str, item: Node) -> Pull:
    """Make a record with the header fields, leaving null those that do not apply in its state."""
    pull = Pull(**ref.naming_fields(url))
    fill_from_graphql(pull, PULL_FIELDS, item)
    if pull.body:
        pull.body_format = "markdown"
    clear_by_state(pull)
    return pull


async def read_issue(pager: Pager, ref: Ref, item: Node) -> Page:
    issue = Issue(**ref.naming_fields(pager.url))
    fill_from_graphql(issue, ISSUE_FIELDS, item)
    pager.require("header", issue.title, issue.state, issue.created_at)
    if issue.state != "closed":
        issue.state_reason = issue.closed_at = None
    elif "stateReason" not in item:
        pager.add_missing("header", is_unsupported=pager.schema.lacks_field("stateReason"))
    parent = Parent.of_item(ref, item)
    rows = await read_timeline(pager, parent, issue)
    await count_reactions(pager, rows)
    issue.labels = texts_at(await pager.read(queries.LABELS, parent), "name")
    assignees = await pager.read(queries.ASSIGNEES, parent)
    if assignees or not pager.has_gap("assignees"):
        issue.assignees = texts_at(assignees, "login")
    issue.closed_by = ids_of(await pager.read(queries.CLOSED_BY, parent), issue.url)
    return _page(pager, issue, item, rows)


async def read_commit(pager: Pager, ref: Ref, item: Node) -> Page:
    commit = Commit(**ref.naming_fields(pager.url))
    fill_from_graphql(commit, COMMIT_FIELDS, item)
    pager.require("header", commit.committed_at, item.get("message"))
    if None in (commit.files_changed, commit.additions, commit.deletions):
        pager.add_gap("files", Cause.UNAVAILABLE)
    parents = await pager.read(queries.PARENTS, Parent.of_item(ref, item))
    if not pager.has_gap("parents"):
        commit.parents = texts_at(parents, "oid")
    return _page(pager, commit, item, [])


def _fill_from_events(pager: Pager, pull: Pull, events: list[Event]) -> None:
    for event in events:
        sha = target_sha(event)
        if event.kind == "committed" and sha:
            pull.commits.append(sha)
        elif event.kind == "merged":
            pull.merge_commit = sha or pull.merge_commit
            # `mergedBy` can be null while the event still names who it was.
            if pull.merged_by == GHOST and event.actor:
                pull.merged_by = event.actor
    pull.reviewers = [name for name in _reviewers(events) if name != pull.author]
    # GitHub lists at most `COMMITS_CAP` commits and may cap the total too, so at exactly that
    # number some may be missing.
    if len(pull.commits) == COMMITS_CAP:
        pager.add_gap("commits", Cause.UNAVAILABLE)
    if not pager.has_gap("timeline"):
        for gap in count_gaps(pull, events, Cause.UNAVAILABLE):
            pager.add_gap(gap.part, gap.cause)


def _reviewers(events: list[Event]) -> list[str]:
    """Return who has reviewed or is still requested to, as the page's sidebar does."""
    # By name: whether they have reviewed.
    names: dict[str | None, bool] = {}
    for event in events:
        if event.kind == "reviewed" and event.actor != GHOST:
            names[event.actor] = True
        elif event.kind == "review_requested":
            names.setdefault(event.subject, False)
        elif event.kind == "review_request_removed" and not names.get(event.subject):
            names.pop(event.subject, None)
    return list(filter(None, names))


def _page(pager: Pager, record: Record, item: Node, rows: list[Row]) -> Page:
    if not isinstance(record, Commit):
        pager.require("body", item.get("body"), item.get("bodyHTML"))
    pager.check_html("body", item)
    events = [row.event for row in rows]
    number_events(record.id, events)
    record.source = "api"
    set_gaps(record, pager.gaps)
    links = links_in(item, "body")
    for row in rows:
        for link in row.links:
            link.event = row.event.position
            links.append(link)
    return Page(record=record, events=events, links=links)


async def _read_files(pager: Pager, parent: Parent, pull: Pull) -> list[File]:
    """Return the files. The API does not give the former path of one that was renamed."""
    nodes = await pager.read(queries.FILES, parent)
    files = []
    for node in nodes:
        path, change = dig_text(node, "path"), _CHANGES.get(dig_text(node, "changeType"))
        if path and change:
            file = File(item=pull.id, path=path, change=change)
            file.additions = dig_count(node, "additions")
            file.deletions = dig_count(node, "deletions")
            files.append(file)
    # The list's own total stops at the cap too, so only `changed_files` shows that it is short.
    is_short = len(files) < max(len(nodes), pull.changed_files or 0)
    lacks_sizes = None in (pull.additions, pull.deletions, pull.changed_files)
    if is_short or lacks_sizes:
        pager.add_missing("files", is_unsupported=True)
    return files
