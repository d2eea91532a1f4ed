"""Finds where `since` and `until` fall among the numbers, by reading a few pull requests."""

from collections.abc import Callable
from dataclasses import dataclass

from prcrawl.plan.requests import ItemRequest, Steps
from prcrawl.plan.run import Run


@dataclass
class DateSearch:
    """A binary search, which works because numbers are given out in order of time."""

    run: Run
    # Highest first.
    numbers: list[int]
    # Returns the requests that it takes to read these numbers.
    requests_for: Callable[[list[int]], list[ItemRequest]]

    def count_too_new(self) -> Steps[int]:
        """Return how many of the numbers came after `until`."""
        self.run.progress.begin("Finding the date", None)
        start, end = 0, len(self.numbers)
        while start < end:
            middle = (start + end) // 2
            index, created_at = yield from self._first_date(middle, end)
            if self.run.selection.is_too_new(created_at):
                start = index + 1
            else:
                end = middle
        return start

    def estimate_since(self, at_least: int) -> Steps[int]:
        """Return about how many of the numbers are from `since` on.

        Most of the pages that this reads are selected anyway, so it wastes only a few requests.
        """
        start, end = at_least, len(self.numbers)
        while end - start > start // 5:
            middle = min(2 * start, (start + end) // 2)
            index, created_at = yield from self._first_date(middle, end)
            if created_at and not self.run.selection.is_too_old(created_at):
                start = index + 1
            else:
                end = middle
        return (start + end) // 2

    def _first_date(self, start: int, end: int) -> Steps[tuple[int, str | None]]:
        """Return the index of the first pull request in this span, and when it was opened.

        Issues are passed over, because a transferred one has an old date under a new number.
        """
        for index in range(start, end):
            id_ = self.run.pull(self.numbers[index]).id
            if not self.run.state.item(id_):
                yield self.requests_for([self.numbers[index]])
            item = self.run.state.item(id_)
            if item and item.kind == "pull" and item.created_at:
                return index, item.created_at
        return end, None
