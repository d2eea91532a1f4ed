"""robots.txt, read as RFC 9309 says: no answer is no permission."""

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.exceptions import IgnoreRequest
from scrapy.http import Response
from scrapy.robotstxt import RobotParser
from scrapy.utils.httpobj import urlparse_cached

from prcrawl.errors import FetchError
from prcrawl.middlewares.responses import as_fetch_error, is_broken


class StrictRobotsMiddleware(RobotsTxtMiddleware):
    """Scrapy's own allows everything after an error, and takes an error page for rules."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._unread: dict[str, FetchError] = {}

    async def _parse_robots(self, response: Response, netloc: str, request: Request) -> None:
        if response.status >= 500 or response.status in (408, 429):
            raise FetchError("http", f"HTTP {response.status}")
        if is_broken(response):
            raise FetchError("http", "the site shows its error page")
        rules = response if response.status == 200 else response.replace(body=b"")
        await super()._parse_robots(rules, netloc, request)

    async def robot_parser(self, request: Request) -> RobotParser | None:
        parser = await super().robot_parser(request)
        if miss := self._unread.get(urlparse_cached(request).netloc):
            raise FetchError(miss.cause, f"robots.txt could not be read ({miss.detail})")
        return parser

    def _robots_error(self, exc: Exception, netloc: str) -> None:
        miss = as_fetch_error(exc)
        # Rules behind a sign-in page are rules that do not exist.
        if miss.cause != "login":
            self._unread[netloc] = miss
        super()._robots_error(exc, netloc)

    def process_request_2(self, rp: RobotParser | None, request: Request) -> None:
        try:
            super().process_request_2(rp, request)
        except IgnoreRequest:
            raise FetchError("robots", "robots.txt forbids it") from None
