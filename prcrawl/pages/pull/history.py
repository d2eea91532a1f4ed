"""Completes a pull request's header fields from its timeline, and its events from its header."""

from collections import defaultdict
from dataclasses import replace
from itertools import pairwise, zip_longest

from prcrawl.items import Event, Gap, Pull

_BASE_CHANGES = ("base_ref_changed", "automatic_base_change_succeeded")
_ON_THE_BASE = {
    "head_ref_force_pushed": "base_ref_force_pushed",
    "head_ref_deleted": "base_ref_deleted",
}
# For each field that events replay to: the kinds that add and remove, and the field with the name.
_TOGGLES = {
    "labels": ("labeled", "unlabeled", "label"),
    "assignees": ("assigned", "unassigned", "subject"),
}


def mark_base_branch_events(pull: Pull, events: list[Event]) -> None:
    """Change the kind of each force-push or deletion that concerns the base branch.

    GitHub words these rows alike for both branches, so only the branch name tells them apart. A
    name that both branches have is taken to mean the head.
    """
    bases = {pull.base_ref} | {event.before for event in events if event.kind in _BASE_CHANGES}
    bases -= {pull.head_ref, None}
    for event in events:
        if event.ref in bases:
            event.kind = _ON_THE_BASE.get(event.kind, event.kind)


def fill_from_timeline(pull: Pull, timeline: list[Event | Gap]) -> None:
    """Add the commits, the head, and the details of the merge or closing, to `pull`."""
    closed_at = None
    for entry in timeline:
        if isinstance(entry, Gap):
            # The missing rows may close it again, so the time found so far is not reliable.
            closed_at = None if entry.part == "timeline" else closed_at
        elif entry.kind == "committed":
            pull.commits.append(_sha(entry))
        elif entry.kind in ("closed", "reopened"):
            closed_at = entry.at if entry.kind == "closed" else None
        elif entry.kind == "merged":
            pull.merged_at = pull.merged_at or entry.at
            # Prefer the row, since the React header does not mark an app as one.
            pull.merged_by = entry.actor or pull.merged_by
            if entry.target_kind == "commit":
                pull.merge_commit = pull.merge_commit or _sha(entry)
    # Only the newest header names the head. It is the last commit, if none is missing.
    if pull.commits and len(pull.commits) == pull.commits_count:
        pull.head_sha = pull.head_sha or pull.commits[-1]
    if pull.state == "merged":
        pull.closed_at = pull.closed_at or pull.merged_at
    elif pull.state == "closed":
        pull.closed_at = pull.closed_at or closed_at


def date_first_commits(events: list[Event]) -> None:
    """Give the first commit under an "added N commits" row the time of that row, which is its own.

    No other commit has a time on the page. That beside "Verified" is when GitHub checked it.
    """
    for row, commit in pairwise(events):
        if commit.kind == "committed" and row.anchor == f"commits-pushed-{_sha(commit)[:7]}":
            commit.at = row.at


def without_moved_lines(pull: Pull, events: list[Event]) -> list[Event]:
    """Return the events, with no `line` where a later commit may have moved it.

    A page shows the line on which a thread began. That is the line wanted only if the thread is
    outdated, or if it began on the present head.
    """
    return [
        replace(event, line=None)
        if event.line and not (event.outdated or (event.commit and event.commit == pull.head_sha))
        else event
        for event in events
    ]


def sort_toggles(pull: Pull, timeline: list[Event | Gap]) -> None:
    """Put in their true order the events of a row that adds and removes the same label or person.

    Such a row always names the addition first. Its outcome is known from the next row with that
    name, or from the sidebar. If unread rows lie between, it is taken to have changed nothing.
    """
    holes = [i for i, e in enumerate(timeline) if isinstance(e, Gap) and e.part == "timeline"]
    for field, (adds, removes, name_field) in _TOGGLES.items():
        rows_of: dict[str, dict[object, dict[int, Event]]] = defaultdict(lambda: defaultdict(dict))
        for index, entry in enumerate(timeline):
            if isinstance(entry, Event) and entry.kind in (adds, removes):
                rows_of[getattr(entry, name_field)][entry.anchor or index][index] = entry
        first_hole = holes[0] if holes else -1
        for name, by_anchor in rows_of.items():
            rows = list(by_anchor.values())
            is_on = False
            for row in (row for row in rows if min(row) < first_hole):
                is_on = _alternate(timeline, row, adds if is_on else removes)[-1].kind == adds
            is_on = name in getattr(pull, field)
            for row in (row for row in reversed(rows) if min(row) > first_hole):
                is_on = _alternate(timeline, row, adds if is_on else removes)[0].kind == removes


def _alternate(timeline: list[Event | Gap], row: dict[int, Event], last_kind: str) -> list[Event]:
    """Make the events at these positions alternate and end with `last_kind`, and return them."""
    last = [event for event in row.values() if event.kind == last_kind]
    others = [event for event in row.values() if event.kind != last_kind]
    pairs = zip_longest(last, others)
    events = [event for pair in pairs for event in pair if event][::-1]
    for index, event in zip(row, events, strict=True):
        timeline[index] = event
    return events


def _sha(event: Event) -> str:
    return (event.target or "").rpartition("@")[2]
