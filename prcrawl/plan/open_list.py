"""The list of open pull requests, which is read page by page and no further than needed."""

from prcrawl.listings import Repository
from prcrawl.plan.requests import ListRequest, Steps


class OpenList:
    def __init__(self, repository: Repository) -> None:
        self.repository = repository
        rows = repository.open_pulls.rows if repository.open_pulls else []
        # By number. The older list layout shows no update times.
        self.updated_at = {row.number: row.updated_at for row in rows}
        self._lowest = min(self.updated_at, default=None)
        self._pages_read = 1
        self._has_ended = not rows

    @property
    def is_whole(self) -> bool:
        count = self.repository.open_count
        return count is not None and len(self.updated_at) >= count

    @property
    def has_more(self) -> bool:
        return not (self._has_ended or self.is_whole)

    def lacks(self, number: int) -> bool:
        """Whether the pages that were read so far show that this pull request is not open."""
        is_covered = self.is_whole or number > (self._lowest or number)
        return is_covered and number not in self.updated_at

    def read_down_to(self, number: int) -> Steps[None]:
        while self.has_more and (self._lowest or 0) > number:
            yield from self.read_next()

    def read_next(self) -> Steps[None]:
        self._pages_read += 1
        request = ListRequest(repo=self.repository.name, page=self._pages_read)
        yield [request]
        rows = request.result.rows if request.result else []
        # The site refuses deep pages. Their pull requests are still found by their numbers.
        self._has_ended = all(row.number in self.updated_at for row in rows)
        self.updated_at.update((row.number, row.updated_at) for row in rows)
        self._lowest = min([self._lowest or 0, *(row.number for row in rows)])
