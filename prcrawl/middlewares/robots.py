"""Obeys robots.txt as RFC 9309 says: if it cannot be read, nothing is allowed."""

import asyncio
import logging
from collections import defaultdict

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.http.request import NO_CALLBACK
from scrapy.robotstxt import RobotParser
from scrapy.utils.httpobj import urlparse_cached
from scrapy.utils.misc import build_from_crawler, load_object

from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.middlewares.base import Component, DroppedRequestError
from prcrawl.middlewares.responses import ERROR_PAGE, as_fetch_error, is_broken

logger = logging.getLogger(__name__)

# At this pace, 150 pages take more than a day.
_LONGEST_CRAWL_DELAY = 600


class StrictRobotsMiddleware(Component):
    """Replaces Scrapy's, which allows everything after an error and reads error pages as rules."""

    def __init__(self, crawler: Crawler) -> None:
        if not crawler.settings.getbool("ROBOTSTXT_OBEY"):
            raise NotConfigured
        super().__init__(crawler)
        self._parser_class = load_object(crawler.settings["ROBOTSTXT_PARSER"])
        self._rules: dict[str, RobotParser | FetchError] = {}
        self._locks: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def process_request(self, request: Request) -> None:
        url = urlparse_cached(request)
        if request.meta.get("dont_obey_robotstxt"):
            return
        if url.scheme not in ("http", "https"):
            return
        origin = f"{url.scheme}://{url.netloc}"
        async with self._locks[origin]:
            if origin not in self._rules:
                self._rules[origin] = await self._read_rules(origin, request)
        if refusal := self._refusal(self._rules[origin], request):
            # prcrawl's spiders report it themselves. In `scrapy shell` nothing else would.
            level = logging.DEBUG if self.site_crawl else logging.WARNING
            logger.log(level, "%s was not requested: %s.", request.url, refusal.detail)
            raise DroppedRequestError(refusal.cause, refusal.detail)

    def _refusal(self, rules: RobotParser | FetchError, request: Request) -> FetchError | None:
        if isinstance(rules, FetchError):
            return rules
        # A query that picks another form of a page must not get it past the page's own rule.
        for url in {request.url, request.meta.get("variant_of", request.url)}:
            if not rules.allowed(url, self._user_agent(request)):
                self.crawler.stats.inc_value("robotstxt/forbidden")
                return FetchError(Cause.ROBOTS, "robots.txt forbids it")
        return None

    def _user_agent(self, request: Request) -> str | bytes:
        settings = self.crawler.settings
        agent = settings["ROBOTSTXT_USER_AGENT"] or request.headers.get("User-Agent")
        return agent or settings["USER_AGENT"] or "*"

    async def _read_rules(self, origin: str, request: Request) -> RobotParser | FetchError:
        try:
            text = await self._download(f"{origin}/robots.txt")
        except Exception as error:
            if (named := as_fetch_error(error, self.crawler)).cause != Cause.LOGIN:
                return FetchError(named.cause, f"robots.txt could not be read ({named.detail})")
            # A site that shows robots.txt only after a sign-in has no rules for visitors.
            text = b""
        parser: RobotParser = build_from_crawler(self._parser_class, self.crawler, text)
        await self.crawler.signals.send_catch_log_async(
            signals.robots_parsed, robotparser=parser, request=request
        )
        delay = parser.crawl_delay(self._user_agent(request)) or 0
        if delay > _LONGEST_CRAWL_DELAY:
            detail = (
                f"robots.txt asks for {delay:g} seconds between requests (Crawl-delay), and "
                f"prcrawl waits at most {_LONGEST_CRAWL_DELAY}; use -a source=api"
            )
            return FetchError(Cause.RATE_LIMIT, detail)
        if delay > 0:
            self._obey_crawl_delay(request, delay)
        return parser

    def _obey_crawl_delay(self, request: Request, delay: float) -> None:
        shards = self.crawler.settings.getint("PRCRAWL_SHARD_COUNT", 1)
        self.throttle(request).keep_apart(delay * shards)
        logger.info(
            "robots.txt has a Crawl-delay of %g s, so %s at least %g s apart.",
            delay,
            f"the requests of each of the {shards} shards go" if shards > 1 else "requests go",
            delay * shards,
        )

    async def _download(self, url: str) -> bytes:
        """Return the text of robots.txt, which is empty if the site has none."""
        stats = self.crawler.stats
        stats.inc_value("robotstxt/request_count")
        request = Request(url, meta={"dont_obey_robotstxt": True}, callback=NO_CALLBACK)
        response = await self.crawler.engine.download_async(request)
        stats.inc_value("robotstxt/response_count")
        stats.inc_value(f"robotstxt/response_status_count/{response.status}")
        if response.status >= 500 or response.status in (408, 429):
            raise FetchError(Cause.HTTP, f"HTTP {response.status}")
        if is_broken(response):
            raise FetchError(*ERROR_PAGE)
        return response.body if response.status == 200 else b""
