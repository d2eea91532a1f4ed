"""What the two sources share in turning the plan's requests into Scrapy's."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from scrapy import Request
from scrapy.http import Response

from prcrawl.items import Page
from prcrawl.plan.requests import ItemRequest, PlanRequest, ReplayRequest
from prcrawl.plan.run import Run

if TYPE_CHECKING:
    from prcrawl.spiders.prs import PullsSpider


def item_requests_of(request: Request | None) -> Sequence[ItemRequest]:
    """Return the plan's item requests that a Scrapy request stands for."""
    return request.meta.get("item_requests", ()) if request else ()


class Source(ABC):
    def __init__(self, spider: "PullsSpider") -> None:
        self.spider = spider
        self.site = spider.site

    @property
    def run(self) -> Run:
        assert self.spider.job.run is not None
        return self.spider.job.run

    def requests(self, batch: Sequence[PlanRequest]) -> Iterator[Request]:
        """Yield the Scrapy requests for a batch of the plan."""
        yield from (self._replay(each.page) for each in batch if isinstance(each, ReplayRequest))
        yield from self.downloads([each for each in batch if not isinstance(each, ReplayRequest)])

    @abstractmethod
    def downloads(self, batch: Sequence[PlanRequest]) -> Iterator[Request]:
        """Yield the requests that go to the site."""

    def _replay(self, page: Page) -> Request:
        # Only a callback can give Scrapy an item, so a middleware answers this request at once.
        meta = {"prefetched": b"stored", "dont_obey_robotstxt": True}
        return self.spider.request(
            page.record.url, callback=self._replayed, cb_kwargs={"page": page}, meta=meta
        )

    def _replayed(self, response: Response, page: Page) -> Page:
        return page
