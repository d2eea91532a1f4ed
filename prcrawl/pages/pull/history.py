"""Completes a pull request's header fields from its timeline, and its events from its header."""

from collections import defaultdict
from itertools import chain, pairwise, zip_longest

from prcrawl.event_ids import target_sha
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
            if entry.part == "timeline":
                closed_at = None
        elif entry.kind == "committed":
            pull.commits.append(target_sha(entry))
        elif entry.kind == "closed":
            closed_at = entry.at
        elif entry.kind == "reopened":
            closed_at = None
        elif entry.kind == "merged":
            pull.merged_at = pull.merged_at or entry.at
            # Prefer the row, since the React header does not mark an app as one.
            pull.merged_by = entry.actor or pull.merged_by
            if entry.target_kind == "commit":
                pull.merge_commit = pull.merge_commit or target_sha(entry)
    # Only the newest header names the head. It is the last commit, if none is missing.
    if not pull.head_sha and 0 < len(pull.commits) == pull.commits_count:
        pull.head_sha = pull.commits[-1]
    if not pull.closed_at:
        pull.closed_at = {"merged": pull.merged_at, "closed": closed_at}.get(str(pull.state))


def date_first_commits(events: list[Event]) -> None:
    """Give the first commit under an "added N commits" row the time of that row, which is its own.

    No other commit has a time on the page. That beside "Verified" is when GitHub checked it.
    """
    for row, commit in pairwise(events):
        if commit.kind == "committed" and row.anchor == f"commits-pushed-{target_sha(commit)[:7]}":
            commit.at = row.at


def drop_moved_lines(pull: Pull, events: list[Event]) -> None:
    """Take away each `line` where a later commit may have moved it.

    A page shows the line on which a thread began. That is the line wanted only if the thread is
    outdated, or if it began on the present head.
    """
    for event in events:
        is_on_head = event.commit and event.commit == pull.head_sha
        if not (event.outdated or is_on_head):
            event.line = None


def sort_toggles(pull: Pull, timeline: list[Event | Gap]) -> None:
    """Put in their true order the events of a row that adds and removes the same label or person.

    Such a row always names the addition first. Its outcome is known from the next row with that
    name, or from the sidebar. If unread rows lie between, it is taken to have changed nothing.
    """
    first_hole = _first_hole(timeline)
    for field, (adds, removes, name_field) in _TOGGLES.items():
        rows_of: dict[str, dict[object, dict[int, Event]]] = defaultdict(lambda: defaultdict(dict))
        for index, entry in enumerate(timeline):
            if isinstance(entry, Event) and entry.kind in (adds, removes):
                rows_of[getattr(entry, name_field)][entry.anchor or index][index] = entry
        opposite = {adds: removes, removes: adds}
        for name, rows in rows_of.items():
            last_kind = removes
            for row in rows.values():
                if min(row) < first_hole:
                    last_kind = _alternate(timeline, row, last_kind)[-1].kind
            last_kind = adds if name in getattr(pull, field) else removes
            for row in reversed(rows.values()):
                if min(row) > first_hole:
                    last_kind = opposite[_alternate(timeline, row, last_kind)[0].kind]


def _first_hole(timeline: list[Event | Gap]) -> int:
    """Return the index of the first gap that stands for unread rows, or -1 if there is none."""
    for index, entry in enumerate(timeline):
        if isinstance(entry, Gap) and entry.part == "timeline":
            return index
    return -1


def _alternate(timeline: list[Event | Gap], row: dict[int, Event], last_kind: str) -> list[Event]:
    """Make the events at these positions alternate and end with `last_kind`, and return them."""
    last = [event for event in row.values() if event.kind == last_kind]
    others = [event for event in row.values() if event.kind != last_kind]
    events = list(filter(None, chain(*zip_longest(last, others))))[::-1]
    for index, event in zip(row, events, strict=True):
        timeline[index] = event
    return events
