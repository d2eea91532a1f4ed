"""What the middlewares share, and the one that keeps a spider in step with its pipelines."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any, Protocol, Self, cast

from scrapy import Request, signals
from scrapy.core.engine import EngineState
from scrapy.crawler import Crawler
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response

from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.middlewares.throttle import Throttle, throttle_of
from prcrawl.urls import host_of
from prcrawl.urls.site import Site


class SiteCrawl(Protocol):
    """A spider that keeps to one site. `spiders.base.SiteSpider` describes each member."""

    crawler: Crawler
    site: Site
    api_url: str
    token: str

    def is_stopping(self) -> bool: ...
    def paused(self, seconds: float, *, is_new: bool) -> None: ...
    def blocked(self, message: str) -> None: ...
    async def download(self, url: str, **options: Any) -> Response: ...


class DroppedRequestError(FetchError, IgnoreRequest):
    """A middleware refused the request. Scrapy logs no traceback for this kind of exception."""


def stopping_error() -> FetchError:
    return DroppedRequestError(Cause.STOPPED, "the crawl is stopping")


def is_engine_stopping(crawler: Crawler) -> bool:
    """Whether the spider has begun to close, which no signal tells in time."""
    closing = (EngineState.SPIDER_CLOSING, EngineState.STOPPING, EngineState.STOPPED)
    return crawler.engine.state in closing


class Component:
    """The base of prcrawl's middlewares, pipelines and extensions."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @property
    def site_crawl(self) -> SiteCrawl | None:
        """The running spider, or None if it is not tied to a site, as in `scrapy shell`."""
        if isinstance(getattr(self.crawler.spider, "site", None), Site):
            return cast("SiteCrawl", self.crawler.spider)
        return None

    def host(self, request: Request) -> str:
        """The host whose limit applies. A site, its API and its scripts count as one."""
        crawl = self.site_crawl
        return host_of(crawl.site.base_url if crawl else request.url)

    def throttle(self, request: Request) -> Throttle:
        return throttle_of(self.crawler, self.host(request))

    def refuse_if_stopping(self) -> None:
        crawl = self.site_crawl
        is_stopping = crawl.is_stopping() if crawl else is_engine_stopping(self.crawler)
        if is_stopping:
            raise stopping_error()


class ItemByItemMiddleware(Component):
    """Resumes `start` only once the item that it yielded has left the pipelines.

    The spider cannot wait by itself, since no signal comes for an item that a middleware drops.
    """

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._item_done = asyncio.Event()
        for signal in (signals.item_scraped, signals.item_dropped, signals.item_error):
            crawler.signals.connect(self._note_done, signal)

    async def process_start(self, start: AsyncIterator[Any]) -> AsyncIterator[Any]:
        async for output in start:
            self._item_done.clear()
            yield output
            if self.site_crawl and not isinstance(output, Request):
                await self._item_done.wait()

    def _note_done(self, response: Response | None) -> None:
        # Only an item from `start` has no response.
        if response is None:
            self._item_done.set()
