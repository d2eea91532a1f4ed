"""Counts a timeline's items as GitHub does when it says "N hidden items".

An item is a top-level event. A review is one item whatever threads it holds, the row "added N
commits" is none, and a row that folds several changes together is one for each change.
"""

from collections import Counter
from dataclasses import dataclass

from prcrawl.items import Event

# How many more items than it shows a row may stand for, if it does not say how many it folds.
_MAX_UNSHOWN = 2
_REVIEW_REQUESTS = ("review_requested", "review_request_removed")


@dataclass(slots=True, frozen=True)
class Tally:
    """The items that some rows show, and how many more they may stand for."""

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
