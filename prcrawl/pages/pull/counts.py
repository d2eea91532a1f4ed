"""Checks what was read against the page's own counts."""

from collections.abc import Iterator

from prcrawl.items import Cause, Event, Gap, Page, Pull
from prcrawl.pages.pull.fragments import Section, Slot, entries_of

# GitHub lists no more of a pull request's commits than this.
COMMITS_CAP = 250

# GitHub folds runs of these into one row, where a change and its undoing cancel out, and a merge
# hides the closing and the reference that come with it. So each may count as several items.
_FOLDED_KINDS = frozenset(
    {"labeled", "unlabeled", "assigned", "unassigned", "milestoned", "demilestoned", "merged"}
    | {"review_requested", "review_request_removed"}
)
_ITEMS_PER_FOLDED_EVENT = 3


def commit_gaps(pull: Pull) -> list[Gap]:
    """Return a gap if commits are missing and no gap in the timeline explains it."""
    if pull.commits_count is None or len(pull.commits) >= pull.commits_count:
        return []
    if any(gap.part == "timeline" for gap in pull.gaps):
        return []
    cause = Cause.UNAVAILABLE if len(pull.commits) >= COMMITS_CAP else Cause.COUNT
    return [Gap("commits", cause, pull.url)]


def merge_gaps(pull: Pull, events: list[Event]) -> list[Gap]:
    """Return a gap if a merged pull request has no merge event and no gap explains it."""
    if pull.state != "merged" or any(gap.part == "timeline" for gap in pull.gaps):
        return []
    has_row = any(event.kind == "merged" for event in events)
    return [] if has_row else [Gap("merge", Cause.COUNT, pull.url)]


def fragment_gaps(page: Section) -> Iterator[Gap]:
    """Yield a gap for each fully loaded chain of fragments that holds less than announced."""
    entries = list(entries_of(page))
    slots = [entry for entry in entries if isinstance(entry, Slot) and entry.loaded]
    # A slot that continues another is counted with the first slot of its chain.
    continuations = {
        entry
        for slot in slots
        for entry in (slot.loaded.entries if slot.loaded else ())
        if isinstance(entry, Slot) and entry.fragment.part == slot.fragment.part
    }
    for slot in slots:
        if slot in continuations or not (slot.expected_count and slot.loaded):
            continue
        part = slot.fragment.part
        contents = list(entries_of(slot.loaded))
        if any(isinstance(entry, Gap) and entry.part == part for entry in contents):
            continue
        events = [entry for entry in contents if isinstance(entry, Event)]
        if part == "timeline":
            # Replies count as items too, but appear in their threads, anywhere on the page.
            found = sum(map(_max_items, events)) + sum(map(_reply_count, entries))
        elif part == "conversations":
            found = sum(
                event.thread in (None, event.anchor) or not event.anchor for event in events
            )
        else:
            found = len(events)
        if found < slot.expected_count:
            yield Gap(part, Cause.COUNT, slot.fragment.url)


def unfolded_gaps(folded: Section, unfolded: Page) -> list[Gap]:
    """Return a gap if pressing "Load more" in a browser added fewer items than announced.

    `folded` is the page as it was served, and `unfolded` is the page after the presses.
    """
    if any(gap.part == "timeline" for gap in unfolded.record.gaps):
        return []
    entries = list(entries_of(folded))
    forms = [e for e in entries if isinstance(e, Slot) and e.fragment.part == "timeline"]
    shown = sum(_max_items(entry) for entry in entries if isinstance(entry, Event))
    found = sum(map(_max_items, unfolded.events)) - shown + sum(map(_reply_count, entries))
    is_short = found < sum(form.expected_count or 0 for form in forms)
    return [Gap("timeline", Cause.COUNT, unfolded.record.url)] if is_short else []


def _max_items(event: Event) -> int:
    """Return the most items that GitHub may have counted for this event."""
    return _ITEMS_PER_FOLDED_EVENT if event.kind in _FOLDED_KINDS else event.times or 1


def _reply_count(entry: Event | Gap | Slot) -> int:
    """Return how many replies in review threads an entry accounts for."""
    if isinstance(entry, Event):
        return entry.kind == "review_commented" and entry.anchor != entry.thread
    if isinstance(entry, Slot) and entry.thread and entry.expected_count and not entry.loaded:
        return entry.expected_count - entry.is_whole_thread
    return 0
