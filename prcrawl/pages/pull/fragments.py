"""The parts of a timeline that further requests load, where each belongs, and their size."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from prcrawl.items import Cause, Event, Gap, Link, Pull
from prcrawl.pages.pull.comments import Hunk

Part = Literal["timeline", "thread", "conversations"]
# How many more items than it shows a row may stand for, if it does not say how many it folds.
_MAX_UNSHOWN = 2
_REVIEW_REQUESTS = ("review_requested", "review_request_removed")


@dataclass(slots=True, frozen=True)
class Fragment:
    """A further request that the page needs."""

    url: str
    part: Part


@dataclass(slots=True, frozen=True)
class Thread:
    """The fields that a review thread's comments share, which its fragments do not repeat."""

    anchor: str | None
    path: str | None
    resolved: bool | None
    outdated: bool
    commit: str | None
    # The review that began the thread. Each reply has a review of its own, which no page names.
    review: str | None
    hunk: Hunk = field(default_factory=Hunk)

    def attach(self, event: Event) -> Event:
        """Copy the thread's fields onto `event`, and return it."""
        event.thread, event.path = self.anchor, self.path
        event.resolved, event.outdated = self.resolved, self.outdated
        event.commit, event.diff_hunk = self.commit, self.hunk.text
        event.line, event.side = self.hunk.line, self.hunk.side
        if event.kind == "review_thread" or (event.anchor and event.anchor == self.anchor):
            event.review = self.review
        return event


@dataclass(slots=True, frozen=True)
class Tally:
    """The items that some rows show, and how many more they may stand for.

    It counts as GitHub does for "N hidden items". A review is one item whatever threads it holds,
    the row "added N commits" is none, and a row that folds several changes is one for each.
    """

    shown: int = 0
    unshown: int = 0

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(self.shown + other.shown, self.unshown + other.unshown)

    def __sub__(self, other: "Tally") -> "Tally":
        return Tally(self.shown - other.shown, self.unshown - other.unshown)


ONE_ITEM = Tally(1)
# An empty group does not say how many events GitHub has left out of it.
EMPTY_GROUP = Tally(1, _MAX_UNSHOWN)


def tally_of_row(events: list[Event]) -> Tally:
    """Count the items in one row, given its events."""
    shown = sum(event.times or 1 for event in events if event.kind != "commits_pushed")
    return Tally(shown, _MAX_UNSHOWN if _may_fold_more(events) else 0)


def _may_fold_more(events: list[Event]) -> bool:
    """Return whether a row may stand for more events than it names.

    A merge hides the closing and the reference that come with it, and "a team" may be several.
    A row names each label, person or milestone at most once in a clause, however often it changed.
    """
    names = Counter(name for event in events if (name := event.label or event.subject))
    return (
        any(event.kind == "merged" for event in events)
        or any(event.kind in _REVIEW_REQUESTS and not event.subject for event in events)
        or any(times > 1 for times in names.values())
        or sum(event.kind == "demilestoned" for event in events) > 1
    )


@dataclass(slots=True)
class PlacedLink:
    """A link with the event that holds it, whose position is known only when all are read."""

    link: Link
    event: Event | None = None


@dataclass(slots=True)
class Section:
    """The entries and links of one response, in page order."""

    entries: list["Event | Gap | Slot"] = field(default_factory=list)
    links: list["PlacedLink | Slot"] = field(default_factory=list)
    # The timeline items in this response itself, without those of its fragments.
    tally: Tally = field(default_factory=Tally)


@dataclass(slots=True, eq=False, repr=False)
class Slot:
    """The place in a timeline where a fragment's content belongs."""

    fragment: Fragment
    # How many items, conversations or comments the page says are in it.
    expected_count: int | None = None
    thread: Thread | None = None
    # Whether the fragment holds all of `thread`, rather than only some replies.
    is_whole_thread: bool = False
    # The review that the fragment's threads are part of.
    review: str | None = None
    loaded: Section | None = None
    # The cause of its gap while it is not loaded.
    cause: Cause = Cause.UNREAD

    def placeholders(self) -> list[Event | Gap]:
        """Return the entries that represent the fragment while it is not loaded."""
        gap = Gap(self.fragment.part, self.cause, self.fragment.url)
        if self.thread and self.is_whole_thread:
            return [self.thread.attach(Event(kind="review_thread")), gap]
        return [gap]


# Each fragment nests inside the one before it, so recursion could overflow on a long timeline.
# The two functions below use an explicit stack instead.


def entries_of(section: Section) -> Iterator[Event | Gap | Slot]:
    """Yield all entries in page order, each slot followed by its content or placeholders."""
    pending = section.entries[::-1]
    while pending:
        entry = pending.pop()
        yield entry
        if isinstance(entry, Slot):
            pending += reversed(entry.loaded.entries if entry.loaded else entry.placeholders())


def links_of(section: Section) -> Iterator[PlacedLink]:
    """Yield all links in page order, including those of loaded fragments."""
    pending = section.links[::-1]
    while pending:
        entry = pending.pop()
        if isinstance(entry, PlacedLink):
            yield entry
        elif entry.loaded:
            pending += reversed(entry.loaded.links)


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
