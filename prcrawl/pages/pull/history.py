"""Completes a pull request's header fields from its timeline, and its events from its header."""

from prcrawl.items import Event, Gap, Pull

_BASE_CHANGES = ("base_ref_changed", "automatic_base_change_succeeded")
_ON_THE_BASE = {
    "head_ref_force_pushed": "base_ref_force_pushed",
    "head_ref_deleted": "base_ref_deleted",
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
    """Add the commits, and the details of the merge or closing, to `pull`."""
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
    if pull.state == "merged":
        pull.closed_at = pull.closed_at or pull.merged_at
    elif pull.state == "closed":
        pull.closed_at = pull.closed_at or closed_at


def _sha(event: Event) -> str:
    return (event.target or "").rpartition("@")[2]
