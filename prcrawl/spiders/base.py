"""The base of prcrawl's spiders, each of which keeps to one site."""

import asyncio
import logging
import re
from collections.abc import Sequence
from functools import cache
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.settings import BaseSettings

from prcrawl.addon import Addon
from prcrawl.errors import FetchError
from prcrawl.items import Cause, Record
from prcrawl.middlewares.base import is_engine_stopping, stopping_error
from prcrawl.middlewares.blame import users_fault
from prcrawl.middlewares.responses import as_fetch_error, html_of, location_of
from prcrawl.pages.identity import is_overview
from prcrawl.plan.job import RepoJob
from prcrawl.urls import REPO_PATTERN, Ref, ref_of
from prcrawl.urls.site import Site

logger = logging.getLogger(__name__)

_CLASSIC_QUERY = "?overview=false"
_PULL_PATH = re.compile(rf"/{REPO_PATTERN}/pull/[0-9]+")


class SiteSpider(Spider):
    site: Site
    api_url = ""
    token = ""
    # One job for each repository. A spider that only reads single pages has none.
    jobs: Sequence[RepoJob] = ()
    # The repository that is being crawled.
    job: RepoJob
    _asks_for_classic_pages = False

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        """Install prcrawl's components, so that the spider needs no project."""
        super().update_settings(settings)
        Addon().update_settings(settings)
        # A page is held while its fragments download, so Scrapy's limit would make it wait for
        # itself. The number of pages under way bounds the memory instead.
        settings.set("RESPONSE_MAX_ACTIVE_SIZE", 0, priority="addon")

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        if not crawler.settings.frozen:
            # `process.crawl(crawler)` sets the user's dicts again, after `update_settings`.
            Addon().update_settings(crawler.settings)
        return super().from_crawler(crawler, *args, **kwargs)

    def parse_extra(self, response: Response, record: Record) -> dict[str, Any] | None:
        """Return fields for the record's `extra`, from its page. A subclass overrides this."""
        return None

    def is_stopping(self) -> bool:
        """Whether requests that are still waiting should be given up."""
        if self.jobs and self.job.is_stopped:
            return True
        return is_engine_stopping(self.crawler)

    def paused(self, seconds: float, *, is_new: bool) -> None:
        """Called when the site has refused a request, and all requests wait this much longer."""
        if self.jobs:
            waits = self.job.report.waits
            waits["count"] += is_new
            waits["seconds"] = round(waits["seconds"] + seconds, 1)

    def blocked(self, message: str) -> None:
        """Called when the site's refusal would outlast PRCRAWL_BLOCK_PATIENCE."""
        if not self.jobs:
            raise FetchError(Cause.RATE_LIMIT, message)
        self.job.stop(message)

    def blame(self, error: BaseException | None) -> str:
        """Say whose code raised an unexpected error."""
        return users_fault(error, self.crawler) or f"prcrawl raised {error!r}"

    def token_meta(self, receiver: Literal["api", "git"]) -> dict[str, Any]:
        """Return the meta of a request that carries the token."""
        # robots.txt applies to visitors. Whoever has a token is bound by the API's own terms.
        meta: dict[str, Any] = {
            "token_for": receiver,
            "dont_obey_robotstxt": True,
            "dont_redirect": True,
        }
        if self.site.base_url.startswith("http://"):
            # Plain HTTP is allowed only on loopback, and a proxy would see the token.
            meta["proxy"] = None
        return meta

    async def download(self, url: str, **options: Any) -> Response:
        """Fetch a path or a public URL through every middleware. Raises only `FetchError`."""
        try:
            request = Request(self.site.request_url(url) or url, NO_CALLBACK, **options)
            response = await self.crawler.engine.download_async(request)
        except asyncio.CancelledError:
            task = asyncio.current_task()
            if task and task.cancelling():
                raise
            # A second Ctrl-C cancels the download alone.
            raise stopping_error() from None
        except Exception as error:
            self._refuse_if_closing()
            try:
                raise as_fetch_error(error, self.crawler) from None
            finally:
                # Its frames refer back to it, and that cycle would keep a whole page in memory.
                error.__traceback__ = None
        self._refuse_if_closing()
        return response

    def _refuse_if_closing(self) -> None:
        """Drop what arrives while the spider closes, since the store may be closed already."""
        if is_engine_stopping(self.crawler):
            raise stopping_error() from None

    def ref_at(self, url: str) -> Ref | None:
        """Return the pull request, issue or commit that a path or URL of the site names."""
        return ref_of(self.site.public_url(url), self.site.origin)

    async def fetch_html(self, url: str) -> tuple[bytes, str]:
        """Return a page's HTML, and its public URL after redirects."""
        response = await self.download_page(url)
        return html_of(response), self.site.public_url(response.url).removesuffix(_CLASSIC_QUERY)

    async def download_page(self, url: str, **meta: Any) -> Response:
        """Download a page. Of a pull request's two forms, get the classic one if it can be had."""
        if self._asks_for_classic_pages and (classic := await self._download_classic(url, **meta)):
            if is_overview(classic.body):
                _warn_of_overview()
            return classic
        return await self.classic_if_overview(await self.download(url, meta=meta))

    async def classic_if_overview(self, response: Response) -> Response:
        """Replace the Overview page, which has no timeline, by the classic page."""
        if response.status != 200:
            return response
        if not is_overview(response.body):
            return response
        classic = await self._download_classic(response.url)
        self._asks_for_classic_pages = False
        if classic and classic.status == 200:
            # Later pages then take one request each, whatever comes of it.
            self._asks_for_classic_pages = True
            if not is_overview(classic.body):
                return classic
        _warn_of_overview()
        return response

    async def _download_classic(self, url: str, **meta: Any) -> Response | None:
        """Return None if `url` is no pull request's page, or its classic form cannot be had."""
        path = urlsplit(self.site.public_url(url)).path.rstrip("/")
        if not _PULL_PATH.fullmatch(path):
            return None
        meta["variant_of"] = self.site.request_url(path)
        try:
            response = await self.download(path + _CLASSIC_QUERY, meta=meta)
        except FetchError as error:
            if error.cause == Cause.ROBOTS:
                return None
            raise
        location = location_of(response)
        if location and self.ref_at(location) == self.ref_at(path):
            return None
        return response


@cache
def _warn_of_overview() -> None:
    """The cache keeps this to one warning."""
    logger.warning(
        "The site gives its Overview page, which has no timeline, and the classic page "
        "is forbidden by robots.txt or gone. Crawl with a token and -a source=api."
    )


def is_crawl(crawler: Crawler) -> bool:
    """Whether the spider is prcrawl's own, and does more than read single pages."""
    return isinstance(crawler.spider, SiteSpider) and bool(crawler.spider.jobs)
