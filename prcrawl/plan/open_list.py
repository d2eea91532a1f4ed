"""The list of open pull requests, which is read page by page and no further than needed."""

from dataclasses import replace

from prcrawl.listings import ListedPull, PullList, Repository
from prcrawl.plan.requests import ListRequest, Steps
from prcrawl.store.due import Freshness

PAGE_SIZE = 25


class OpenList:
    def __init__(self, repository: Repository, freshness: Freshness) -> None:
        self._freshness = freshness
        self.repo = repository.name
        # The number of open pull requests, according to the page that was read last.
        self.count = repository.open_count
        rows = repository.open_pulls.rows if repository.open_pulls else []
        self.numbers: set[int] = set()
        self._note(rows)
        self._lowest = min(self.numbers, default=None)
        self._pages_read = 1
        self._has_ended = not rows
        # Listed pull requests that may have closed since, and so must not help to meet the count.
        self._closed = 0

    @property
    def is_whole(self) -> bool:
        closed = 0 if self._has_ended else self._closed
        return self.count is not None and len(self.numbers) - closed >= self.count

    @property
    def has_more(self) -> bool:
        return not (self._has_ended or self.is_whole)

    def lacks(self, number: int) -> bool:
        """Whether the pages that were read so far show that this pull request is not open."""
        is_covered = self.is_whole or number > (self._lowest or number)
        return is_covered and number not in self.numbers

    def read_down_to(self, number: int) -> Steps[None]:
        while self.has_more and (self._lowest or 0) > number:
            yield from self.read_next()

    def read_next(self) -> Steps[None]:
        """Read the next page. The list shifts when pull requests open or close meanwhile."""
        self._pages_read += 1
        count, lowest = self.count or 0, self._lowest
        page = yield from self._read(self._pages_read)
        # The site refuses deep pages. Their pull requests are still found by their numbers.
        self._has_ended = self._lowest == lowest
        change = page.open_count - count if page.open_count is not None else 0
        if change < 0:
            # Rows have moved up, from this page onto the one before.
            self._closed -= change
            yield from self._read(self._pages_read - 1)
        elif change > 0:
            yield from self._read(1)

    def _read(self, number: int) -> Steps[PullList]:
        request = ListRequest(repo=self.repo, page=number)
        yield [request]
        page = request.result or PullList([])
        self.count = self.count if page.open_count is None else page.open_count
        self._note(page.rows)
        self._lowest = min([self._lowest or 0, *(row.number for row in page.rows)])
        return page

    def _note(self, rows: list[ListedPull]) -> None:
        self.numbers.update(row.number for row in rows)
        self._freshness.note_listed(replace(row, state="open") for row in rows)
