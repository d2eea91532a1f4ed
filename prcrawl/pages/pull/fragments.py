"""The parts of a timeline that further requests load, where each belongs, and what they lack."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from prcrawl.items import Cause, Event, Gap, Link, Pull

Part = Literal["timeline", "thread", "conversations"]
# How many more items than it shows a row may stand for, if it does not say how many it folds.
_MAX_UNSHOWN = 2
# GitHub lists no more of a pull request's commits than this.
COMMITS_CAP = 250
_REVIEW_REQUESTS = ("review_requested", "review_request_removed")


# The items that some rows have `shown`, and how many more, `unshown`, they may stand for.
# It counts as GitHub does for "N hidden items". A review is one item whatever threads it holds,
# the row "added N commits" is none, and a row that folds several changes is one for each.
Tally = Counter[str]
ONE_ITEM = Tally(shown=1)
# An empty group does not say how many events GitHub has left out of it.
EMPTY_GROUP = Tally(shown=1, unshown=_MAX_UNSHOWN)


def tally_of_row(events: list[Event]) -> Tally:
    """Count the items in one row, given its events."""
    shown = sum(event.times or 1 for event in events if event.kind != "commits_pushed")
    return Tally(shown=shown, unshown=_MAX_UNSHOWN if _may_fold_more(events) else 0)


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

    entries: list["Entry"]
    links: list["PlacedLink | Fragment"]
    # The timeline items in this response itself, without those of its fragments.
    tally: Tally

    def fragments(self, *parts: Part) -> list["Fragment"]:
        """Return its fragments of these parts, without those that they lead to."""
        return [
            entry for entry in self.entries if isinstance(entry, Fragment) and entry.part in parts
        ]


@dataclass(slots=True, eq=False, repr=False)
class Fragment:
    """A further request that the page needs, at the place where its content belongs."""

    url: str
    part: Part
    # How many items, conversations or comments the page says are in it.
    expected_count: int = 0
    # The event that stands for its thread, with the fields that all the thread's comments share.
    thread: Event | None = None
    # Whether it holds all of `thread`, rather than only some replies.
    is_whole_thread: bool = False
    # The review that its threads are part of.
    review: str | None = None
    loaded: Section | None = None
    # The cause of its gap while it is not loaded.
    cause: Cause = Cause.UNREAD

    def content(self) -> list["Entry"]:
        """Return its entries, or those that stand for it while it is not loaded."""
        if self.loaded:
            return self.loaded.entries
        gap = Gap(self.part, self.cause, self.url)
        if self.thread and self.is_whole_thread:
            return [self.thread, gap]
        return [gap]


Entry = Event | Gap | Fragment


# Each fragment nests inside the one before it, so recursion could overflow on a long timeline.
# The two functions below use an explicit stack instead.


def entries_of(section: Section) -> Iterator[Entry]:
    """Yield all entries in page order, each fragment followed by its content."""
    pending = section.entries[::-1]
    while pending:
        entry = pending.pop()
        yield entry
        if isinstance(entry, Fragment):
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


def count_gaps(pull: Pull, events: list[Event], too_few_commits: Cause) -> list[Gap]:
    """Return the gaps for missing commits, and for a merged pull request with no merge event."""
    gaps = []
    if len(pull.commits) < (pull.commits_count or 0):
        gaps.append(Gap("commits", too_few_commits, pull.url))
    if pull.state == "merged" and all(event.kind != "merged" for event in events):
        gaps.append(Gap("merge", Cause.COUNT, pull.url))
    return gaps


def fragment_gaps(page: Section) -> Iterator[Gap]:
    """Yield a gap for each fully loaded chain of fragments that holds less than announced."""
    # A fragment that continues another is counted with the first of its chain.
    continuations: set[Fragment] = set()
    for fragment in entries_of(page):
        if not (isinstance(fragment, Fragment) and fragment.loaded):
            continue
        continuations.update(fragment.loaded.fragments(fragment.part))
        if fragment not in continuations:
            yield from _chain_gaps(fragment, fragment.loaded)


def _chain_gaps(first: Fragment, loaded: Section) -> list[Gap]:
    """Count what a fragment and those that continue it hold, unless some of it is a gap."""
    items = loaded.tally.copy()
    comments = replies = 0
    for entry in entries_of(loaded):
        if isinstance(entry, Event):
            comments += 1
            replies += entry.anchor is not None and entry.thread not in (None, entry.anchor)
        elif isinstance(entry, Gap):
            if entry.part == first.part:
                return []
        elif entry.loaded and entry.part == "timeline":
            items += entry.loaded.tally
    if first.part == "thread":
        items = Tally(shown=comments)
    elif first.part == "conversations":
        items = Tally(shown=comments - replies)
    return _shortfall(first.part, first.expected_count, items, first.url)


def unfolded_gaps(folded: Section, unfolded: Section, url: str) -> list[Gap]:
    """Return a gap if pressing "Load more" in a browser added fewer items than announced.

    `folded` is the page as it was served, and `unfolded` is the page after the presses.
    """
    announced = _hidden_items(folded) - _hidden_items(unfolded)
    added = unfolded.tally.copy()
    added.subtract(folded.tally)
    return _shortfall("timeline", announced, added, url)


def _shortfall(part: str, announced: int, found: Tally, url: str) -> list[Gap]:
    """Return a gap if less was found than announced.

    If folded rows can account for the difference, it is no failure, since no retry shows more.
    """
    if found["shown"] >= announced:
        return []
    if found.total() >= announced:
        return [Gap("folded_events", Cause.UNAVAILABLE, url)]
    return [Gap(part, Cause.COUNT, url)]


def _hidden_items(section: Section) -> int:
    return sum(fragment.expected_count for fragment in section.fragments("timeline"))
