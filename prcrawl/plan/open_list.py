"""The list of open pull requests, which is read page by page and no further than needed."""

from dataclasses import replace

from prcrawl.listings import PullList, Repository
from prcrawl.plan.requests import ListRequest, Steps
from prcrawl.store.due import Freshness

PAGE_SIZE = 25


class OpenList:
    def __init__(self, repository: Repository, freshness: Freshness) -> None:
        self._freshness = freshness
        self._repo = repository.name
        # The number of open pull requests, according to the page that was read last.
        self._count: int | None = None
        self.numbers: set[int] = set()
        if repository.open_pulls:
            self._note(repository.open_pulls)
        self._pages_read = 1
        self._has_ended = not self.numbers
        # Listed pull requests that may have closed since, and so must not help to meet the count.
        self._closed = 0

    @property
    def is_whole(self) -> bool:
        if self._count is None:
            return False
        if self._has_ended:
            return len(self.numbers) >= self._count
        return len(self.numbers) - self._closed >= self._count

    @property
    def has_more(self) -> bool:
        if self._has_ended:
            return False
        return not self.is_whole

    def lacks(self, number: int) -> bool:
        """Whether the pages that were read so far show that this pull request is not open."""
        if number in self.numbers:
            return False
        if self.is_whole:
            return True
        return number > min(self.numbers, default=number)

    def read_down_to(self, number: int) -> Steps[None]:
        while self.has_more and min(self.numbers) > number:
            yield from self.read_next()

    def read_next(self) -> Steps[None]:
        """Read the next page. The list shifts when pull requests open or close meanwhile."""
        self._pages_read += 1
        count, lowest = self._count, min(self.numbers)
        yield from self._read(self._pages_read)
        # The site refuses deep pages. Their pull requests are still found by their numbers.
        self._has_ended = min(self.numbers) == lowest
        if count is None or self._count is None:
            return
        change = self._count - count
        if change < 0:
            # Rows have moved up, from this page onto the one before.
            self._closed -= change
            yield from self._read(self._pages_read - 1)
        elif change > 0:
            yield from self._read(1)

    def _read(self, number: int) -> Steps[None]:
        request = ListRequest(repo=self._repo, page=number)
        yield [request]
        if request.result:
            self._note(request.result)

    def _note(self, page: PullList) -> None:
        if page.open_count is not None:
            self._count = page.open_count
        self.numbers.update(row.number for row in page.rows)
        self._freshness.note_listed(replace(row, state="open") for row in page.rows)
