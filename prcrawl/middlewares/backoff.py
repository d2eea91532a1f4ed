"""Waits out rate limits, and spaces retries."""

import asyncio
import logging
from time import monotonic

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.retry import get_retry_request
from scrapy.http import Response

from prcrawl.component import Component
from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.middlewares.responses import asked_wait, is_broken, is_refusal
from prcrawl.spiders.base import SiteSpider
from prcrawl.times import duration

logger = logging.getLogger(__name__)

# How soon a wait notices Ctrl-C.
_POLL_SECONDS = 0.2


class GateMiddleware(Component[SiteSpider]):
    """Holds requests during a pause. In the downloader's own queue they would go out regardless."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._places = asyncio.Semaphore(crawler.settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN"))
        self._retry_wait = crawler.settings.getfloat("PRCRAWL_RETRY_WAIT")

    async def process_request(self, request: Request) -> None:
        if request.meta.get("playwright"):
            # The browser sends nothing itself. What it asks for comes through here one by one.
            return
        throttle = self.spider.throttle
        retries = request.meta.get("retry_times", 0)
        not_before = monotonic() + (self._retry_wait * 2 ** min(retries - 1, 6) if retries else 0)
        while (left := not_before - monotonic()) > 0:
            await self._sleep(left)
        await self._places.acquire()
        request.meta["holds_place"] = True
        while (left := throttle.wait_left(monotonic())) > 0:
            await self._sleep(left)
        self._check_still_wanted()
        request.meta["sent_at"] = monotonic()
        throttle.sent(request.meta["sent_at"])

    async def _sleep(self, seconds: float) -> None:
        self._check_still_wanted()
        await asyncio.sleep(min(seconds, _POLL_SECONDS))

    def _check_still_wanted(self) -> None:
        if self.spider.throttle.has_given_up:
            self.spider.blocked()
        if self.spider.is_stopping():
            raise FetchError(Cause.STOPPED, "the crawl is stopping")

    def process_response(self, request: Request, response: Response) -> Response:
        self._leave(request)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._leave(request)

    def _leave(self, request: Request) -> None:
        if request.meta.pop("holds_place", False):
            self._places.release()


class BackoffMiddleware(Component[SiteSpider]):
    def process_response(self, request: Request, response: Response) -> Request | Response:
        sent_at = request.meta.pop("sent_at", None)
        if sent_at is None:
            return response
        if is_refusal(response):
            self._pause(sent_at, asked_wait(response))
            # Not through Scrapy's retry, so that waiting uses up none of the request's tries.
            return request.replace(dont_filter=True, priority=request.priority + 1)
        self.spider.throttle.answered(sent_at)
        if response.headers.get("x-ratelimit-remaining") == b"0":
            # The API's points are spent, and the next query would be refused.
            self._pause(sent_at, asked_wait(response))
        if is_broken(response) and self.crawler.settings.getbool("RETRY_ENABLED"):
            return get_retry_request(request, spider=self.spider, reason="broken page") or response
        return response

    def _pause(self, sent_at: float, asked: float | None) -> None:
        throttle = self.spider.throttle
        is_new = throttle.paused_until <= monotonic()
        seconds = throttle.refused(monotonic(), sent_at, asked)
        self.spider.paused(seconds, is_new=is_new and seconds > 0)
        if is_new and seconds:
            logger.warning("Rate limited: waiting %s, then going slower.", duration(seconds))
