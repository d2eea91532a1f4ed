"""The list of open pull requests, read no further than the crawl needs."""

from prcrawl.pages.listing import Listing, read_listing
from prcrawl.plan.requests import Look, Steps
from prcrawl.urls.paths import pulls_path


class OpenList:
    def __init__(self, repo: str, first: Listing) -> None:
        self.repo = repo
        self.first = first
        self.updated_at = {row.number: row.updated_at for row in first.rows}
        self._pages_read = 1
        self._ended = not first.rows

    @property
    def total(self) -> int | None:
        """Open and closed together."""
        if self.first.open_count is None or self.first.closed_count is None:
            return None
        return self.first.open_count + self.first.closed_count

    @property
    def is_whole(self) -> bool:
        return self.first.open_count is not None and len(self.updated_at) >= self.first.open_count

    @property
    def has_more(self) -> bool:
        return not (self._ended or self.is_whole)

    def lacks(self, number: int) -> bool:
        """Whether the pages read so far show that it is not open."""
        is_covered = self.is_whole or number > min(self.updated_at, default=number)
        return is_covered and number not in self.updated_at

    def read_down_to(self, number: int) -> Steps[None]:
        while self.has_more and min(self.updated_at) > number:
            yield from self.read_next()

    def read_next(self) -> Steps[None]:
        self._pages_read += 1
        look = Look(pulls_path(self.repo, self._pages_read))
        yield [look]
        rows = [] if look.miss else read_listing(look.html, look.url).rows
        # The site refuses deep pages. The walk finds those pull requests all the same.
        self._ended = all(row.number in self.updated_at for row in rows)
        self.updated_at |= {row.number: row.updated_at for row in rows}
