"""The parts of a timeline that further requests load, where each belongs, and what they lack."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

from prcrawl.items import Cause, Event, Gap, Link, Pull
from prcrawl.pages.pull.comments import Hunk

Part = Literal["timeline", "thread", "conversations"]
# How many more items than it shows a row may stand for, if it does not say how many it folds.
_MAX_UNSHOWN = 2
# GitHub lists no more of a pull request's commits than this.
COMMITS_CAP = 250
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

    def begun_by(self, anchor: str) -> "Thread":
        """Return the thread, now that its first comment is known."""
        if self.anchor in (None, anchor):
            return replace(self, anchor=anchor)
        # The page announced another first comment, so its review only replied to this thread.
        return replace(self, anchor=anchor, review=None)

    def attach(self, event: Event) -> Event:
        """Copy the thread's fields onto `event`, and return it."""
        event.thread, event.path = self.anchor, self.path
        event.resolved, event.outdated = self.resolved, self.outdated
        event.commit, event.diff_hunk = self.commit, self.hunk.text
        event.line, event.side = self.hunk.line, self.hunk.side
        is_first_comment = event.anchor and event.anchor == self.anchor
        if is_first_comment or event.kind == "review_thread":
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
    if _may_fold_more(events):
        return Tally(shown, _MAX_UNSHOWN)
    return Tally(shown)


def _may_fold_more(events: list[Event]) -> bool:
    """Return whether a row may stand for more events than it names.

    A merge hides the closing and the reference that come with it, and "a team" may be several.
    A row names each label, person or milestone at most once in a clause, however often it changed.
    """
    named = set()
    for event in events:
        name = event.label or event.subject
        if event.kind == "demilestoned":
            name = event.kind
        if event.kind == "merged":
            return True
        if name in named:
            return True
        if name:
            named.add(name)
        elif event.kind in _REVIEW_REQUESTS:
            return True
    return False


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
    expected_count: int = 0
    thread: Thread | None = None
    # Whether the fragment holds all of `thread`, rather than only some replies.
    is_whole_thread: bool = False
    # The review that the fragment's threads are part of.
    review: str | None = None
    loaded: Section | None = None
    # The cause of its gap while it is not loaded.
    cause: Cause = Cause.UNREAD

    def content(self) -> list["Event | Gap | Slot"]:
        """Return the fragment's entries, or those that stand for it while it is not loaded."""
        if self.loaded:
            return self.loaded.entries
        gap = Gap(self.fragment.part, self.cause, self.fragment.url)
        if self.thread and self.is_whole_thread:
            return [self.thread.attach(Event(kind="review_thread")), gap]
        return [gap]


# Each fragment nests inside the one before it, so recursion could overflow on a long timeline.
# The two functions below use an explicit stack instead.


def entries_of(section: Section) -> Iterator[Event | Gap | Slot]:
    """Yield all entries in page order, each slot followed by its content."""
    pending = section.entries[::-1]
    while pending:
        entry = pending.pop()
        yield entry
        if isinstance(entry, Slot):
            pending += reversed(entry.content())


def links_of(section: Section) -> Iterator[PlacedLink]:
    """Yield all links in page order, including those of loaded fragments."""
    pending = section.links[::-1]
    while pending:
        entry = pending.pop()
        if isinstance(entry, PlacedLink):
            yield entry
        elif entry.loaded:
            pending += reversed(entry.loaded.links)


def commit_gaps(pull: Pull) -> list[Gap]:
    """Return a gap if commits are missing and no gap in the timeline explains it."""
    if len(pull.commits) >= (pull.commits_count or 0):
        return []
    if _lacks_rows(pull):
        return []
    if len(pull.commits) >= COMMITS_CAP:
        return [Gap("commits", Cause.UNAVAILABLE, pull.url)]
    return [Gap("commits", Cause.COUNT, pull.url)]


def merge_gaps(pull: Pull, events: list[Event]) -> list[Gap]:
    """Return a gap if a merged pull request has no merge event and no gap explains it."""
    if pull.state != "merged":
        return []
    if _lacks_rows(pull):
        return []
    if any(event.kind == "merged" for event in events):
        return []
    return [Gap("merge", Cause.COUNT, pull.url)]


def _lacks_rows(pull: Pull) -> bool:
    return any(gap.part == "timeline" for gap in pull.gaps)


def fragment_gaps(page: Section) -> Iterator[Gap]:
    """Yield a gap for each fully loaded chain of fragments that holds less than announced."""
    # A slot that continues another is counted with the first slot of its chain.
    continuations: set[Slot] = set()
    for slot in entries_of(page):
        if not (isinstance(slot, Slot) and slot.loaded):
            continue
        part = slot.fragment.part
        continuations.update(_slots(slot.loaded, part))
        if slot in continuations:
            continue
        if not slot.expected_count:
            continue
        if found := _count_chain(slot.loaded, part):
            yield from _shortfall(part, slot.expected_count, found, slot.fragment.url)


def _count_chain(first: Section, part: Part) -> Tally | None:
    """Count what a fragment and those that continue it hold, unless some of it is a gap."""
    items = first.tally
    comments = conversations = 0
    for entry in entries_of(first):
        if isinstance(entry, Event):
            comments += 1
            conversations += entry.thread in (None, entry.anchor) or not entry.anchor
        elif isinstance(entry, Gap):
            if entry.part == part:
                return None
        elif entry.loaded and entry.fragment.part == "timeline":
            items += entry.loaded.tally
    return {"timeline": items, "conversations": Tally(conversations), "thread": Tally(comments)}[
        part
    ]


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
    return sum(slot.expected_count for slot in _slots(section, "timeline"))


def _slots(section: Section, part: Part) -> Iterator[Slot]:
    for entry in section.entries:
        if isinstance(entry, Slot) and entry.fragment.part == part:
            yield entry
