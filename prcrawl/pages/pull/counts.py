"""Checks what was read against the page's own counts."""

from collections.abc import Iterator

from prcrawl.items import Cause, Event, Gap, Pull
from prcrawl.pages.pull.fragments import Section, Slot, Tally, entries_of

# GitHub lists no more of a pull request's commits than this.
COMMITS_CAP = 250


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
            chain = (slot, *_timeline_slots(contents))
            found = sum((each.loaded.tally for each in chain if each.loaded), Tally())
        elif part == "conversations":
            found = Tally(sum(e.thread in (None, e.anchor) or not e.anchor for e in events))
        else:
            found = Tally(len(events))
        yield from _shortfall(part, slot.expected_count, found, slot.fragment.url)


def unfolded_gaps(folded: Section, unfolded: Section, url: str) -> list[Gap]:
    """Return a gap if pressing "Load more" in a browser added fewer items than announced.

    `folded` is the page as it was served, and `unfolded` is the page after the presses.
    """
    announced = _hidden_items(folded) - _hidden_items(unfolded)
    return _shortfall("timeline", announced, unfolded.tally - folded.tally, url)


def _shortfall(part: str, announced: int, found: Tally, url: str) -> list[Gap]:
    """Return a gap if less was found than announced.

    If folded rows can account for the difference, it is no failure, since no retry shows more.
    """
    if found.shown >= announced:
        return []
    if found.shown + found.unshown >= announced:
        return [Gap("folded_events", Cause.UNAVAILABLE, url)]
    return [Gap(part, Cause.COUNT, url)]


def _hidden_items(section: Section) -> int:
    return sum(slot.expected_count or 0 for slot in _timeline_slots(section.entries))


def _timeline_slots(entries: list[Event | Gap | Slot]) -> list[Slot]:
    return [e for e in entries if isinstance(e, Slot) and e.fragment.part == "timeline"]
