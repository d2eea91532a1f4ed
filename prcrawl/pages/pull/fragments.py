"""The parts of a timeline that load later, and the places that they belong in."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from prcrawl.items import Cause, Event, Gap, Link

Part = Literal["timeline", "thread", "conversations"]


@dataclass(slots=True, frozen=True)
class Fragment:
    """A further request that the page needs."""

    url: str
    part: Part


@dataclass(slots=True, frozen=True)
class Thread:
    """What a review thread's comments share, and its fragments leave out."""

    anchor: str | None
    path: str | None
    resolved: bool | None
    outdated: bool

    def claim(self, event: Event) -> Event:
        event.thread, event.path = self.anchor, self.path
        event.resolved, event.outdated = self.resolved, self.outdated
        return event


@dataclass(slots=True)
class Section:
    """What one response holds, in page order."""

    entries: list["Event | Gap | Slot"] = field(default_factory=list)
    links: list["Link | Slot"] = field(default_factory=list)


@dataclass(slots=True, eq=False, repr=False)
class Slot:
    """A fragment's place."""

    fragment: Fragment
    # How many items, conversations or comments the page says are in it.
    promised: int | None = None
    thread: Thread | None = None
    # Whether it is all of `thread`, and not only some replies.
    is_whole_thread: bool = False
    loaded: Section | None = None
    # Why it is not loaded.
    cause: Cause = Cause.UNREAD

    def stand_ins(self) -> list[Event | Gap]:
        """What takes its place while it is not loaded."""
        gap = Gap(self.fragment.part, self.cause, self.fragment.url)
        if self.thread and self.is_whole_thread:
            return [self.thread.claim(Event(kind="review_thread")), gap]
        return [gap]


# A chain of fragments nests as deep as it is long, so these two keep a stack of their own.


def entries_of(section: Section) -> Iterator[Event | Gap | Slot]:
    """Each slot, followed by what was loaded into it or by its stand-ins."""
    pending = section.entries[::-1]
    while pending:
        entry = pending.pop()
        yield entry
        if isinstance(entry, Slot):
            pending += reversed(entry.loaded.entries if entry.loaded else entry.stand_ins())


def links_of(section: Section) -> Iterator[Link]:
    pending = section.links[::-1]
    while pending:
        entry = pending.pop()
        if isinstance(entry, Link):
            yield entry
        elif entry.loaded:
            pending += reversed(entry.loaded.links)
