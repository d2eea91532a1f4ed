"""Waits out rate limits, and spaces retries."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from time import monotonic

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.retry import get_retry_request
from scrapy.http import Response

from prcrawl.items import Cause
from prcrawl.middlewares.base import Component, DroppedRequestError
from prcrawl.middlewares.responses import asked_wait, is_broken, is_refusal
from prcrawl.middlewares.throttle import Throttle
from prcrawl.times import duration

logger = logging.getLogger(__name__)

# The meta of a request that the crawl can do without. It is sent once, and no answer to it pauses
# the host.
OPTIONAL = {"optional": True, "dont_retry": True}

_PROBE = {
    "is_probe": True,
    "was_refused": False,
    "retry_times": 0,
    "dont_cache": True,
    "dont_obey_robotstxt": True,
    "dont_redirect": True,
}

# How soon a wait notices Ctrl-C.
_POLL_SECONDS = 0.2


class GateMiddleware(Component):
    """Holds requests back during a pause, which the downloader's own queue cannot do."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        concurrency = crawler.settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")
        # A request takes one of its host's places before it waits, and holds it until it ends.
        self._places: dict[str, asyncio.Semaphore] = defaultdict(
            lambda: asyncio.Semaphore(concurrency)
        )

    async def process_request(self, request: Request) -> None:
        throttle = self.throttle(request)
        if retries := request.meta.get("retry_times"):
            wait = self.crawler.settings.getfloat("PRCRAWL_RETRY_WAIT") * 2 ** min(retries - 1, 6)
            not_before = monotonic() + wait
            await self._wait(request, lambda now: not_before - now)
        await self._places[self.host(request)].acquire()
        request.meta["holds_place"] = True
        await self._wait(request, throttle.wait_left)
        request.meta["sent_at"] = monotonic()
        throttle.sent(request.meta["sent_at"])

    async def _wait(self, request: Request, seconds_left: Callable[[float], float]) -> None:
        self._refuse_if_given_up(request)
        while (left := seconds_left(monotonic())) > 0:
            await asyncio.sleep(min(left, _POLL_SECONDS))
            self._refuse_if_given_up(request)

    def _refuse_if_given_up(self, request: Request) -> None:
        if (throttle := self.throttle(request)).has_given_up:
            message = (
                f"the rate limit of {self.host(request)} would last more than "
                f"{duration(throttle.patience)}, so try again later"
            )
            if crawl := self.site_crawl:
                crawl.blocked(message)
            else:
                logger.error("%s was not requested: %s.", request.url, message)
                raise DroppedRequestError(Cause.RATE_LIMIT, message)
        self.refuse_if_stopping()

    def process_response(self, request: Request, response: Response) -> Response:
        if "holds_place" in request.meta and (latency := request.meta.get("download_latency")):
            # The downloader may have held the request back, so this is when it really went out.
            self.throttle(request).sent(monotonic() - latency)
        self._release_place(request)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._release_place(request)

    def _release_place(self, request: Request) -> None:
        if request.meta.pop("holds_place", False):
            self._places[self.host(request)].release()


class BackoffMiddleware(Component):
    """Starts a pause when the site refuses a request, and retries a page that arrived broken."""

    # The last request that the site answered. Sent again, it shows whether the site is up.
    _last_answered: Request | None = None

    async def process_response(self, request: Request, response: Response) -> Request | Response:
        sent_at = request.meta.pop("sent_at", None)
        if sent_at is None:
            return response
        if request.meta.get("optional"):
            return response
        throttle = self.throttle(request)
        if is_refusal(response):
            self._pause(throttle, sent_at, response)
            if response.status == 503 and await self._is_refused_alone(request):
                # Scrapy's retry counts this try, so the page fails in the end.
                return response
            # Not through Scrapy's retry, so that waiting uses up none of the request's tries.
            again = request.replace(dont_filter=True, priority=request.priority + 1)
            again.meta["was_refused"] = True
            return again
        throttle.succeeded(sent_at)
        if response.headers.get("x-ratelimit-remaining") == b"0":
            # The API's points are spent, and the next query would be refused.
            self._pause(throttle, sent_at, response)
        if not self.site_crawl:
            # What counts as broken is known only for GitHub's pages.
            return response
        if response.status < 500 and not request.meta.get("script"):
            self._last_answered = request
        if is_broken(response) and self.crawler.settings.getbool("RETRY_ENABLED"):
            assert self.crawler.spider is not None
            retry = get_retry_request(request, spider=self.crawler.spider, reason="broken page")
            return retry or response
        return response

    async def _is_refused_alone(self, request: Request) -> bool:
        """Whether a repeated 503 is this page's own fault, and not the whole site shedding load.

        If the site refuses a request that it answered before too, this waits until it is back.
        """
        if request.meta.get("is_probe"):
            return False
        if not request.meta.get("was_refused"):
            return False
        if self._last_answered is None:
            return True
        probe = self._last_answered.copy()
        probe.meta.update(_PROBE)
        try:
            answer = await self.crawler.engine.download_async(probe)
        except Exception:
            # The request will meet the same trouble, and report it.
            return False
        return not answer.meta["was_refused"]

    def _pause(self, throttle: Throttle, sent_at: float, response: Response) -> None:
        was_running = throttle.paused_until <= monotonic()
        seconds = throttle.refused(monotonic(), sent_at, asked_wait(response))
        is_new = was_running and seconds > 0
        if crawl := self.site_crawl:
            crawl.paused(seconds, is_new=is_new)
        if is_new:
            self.crawler.stats.inc_value("prcrawl/rate_limit_waits")
            logger.warning("Rate limited: waiting %s, then going slower.", duration(seconds))
