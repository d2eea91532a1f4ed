"""The base of prcrawl's spiders, each of which keeps to one site."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Self

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK
from scrapy.settings import BaseSettings

from prcrawl.addon import Addon
from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.middlewares.base import is_engine_stopping
from prcrawl.middlewares.responses import as_fetch_error, html_of
from prcrawl.middlewares.throttle import Throttle
from prcrawl.plan.job import RepoJob
from prcrawl.urls.site import Site


class SiteSpider(Spider):
    site: Site
    api_url = ""
    token = ""
    # One job for each repository. A spider that only reads single pages has none.
    jobs: Sequence[RepoJob] = ()

    @classmethod
    def update_settings(cls, settings: BaseSettings) -> None:
        """Install prcrawl's components, so that the spider needs no project."""
        super().update_settings(settings)
        Addon().update_settings(settings)

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        if not crawler.settings.frozen:
            # `process.crawl(crawler)` sets the user's dicts again, after `update_settings`.
            Addon().update_settings(crawler.settings)
        return super().from_crawler(crawler, *args, **kwargs)

    @cached_property
    def throttle(self) -> Throttle:
        return Throttle.from_settings(self.settings)

    def is_stopping(self) -> bool:
        """Whether requests that are still waiting should be given up."""
        return is_engine_stopping(self.crawler)

    def paused(self, seconds: float, *, is_new: bool) -> None:
        """Called when the site has refused a request, and all requests wait this much longer."""

    def blocked(self, message: str) -> None:
        """Called when the site's refusal would outlast PRCRAWL_BLOCK_PATIENCE."""
        raise FetchError(Cause.RATE_LIMIT, message)

    def request(self, url: str, **options: Any) -> Request:
        """Make a request for a path or a public URL. The plan avoids repeats, so no filter does."""
        return Request(self.site.request_url(url) or url, dont_filter=True, **options)

    async def fetch_html(self, url: str) -> tuple[bytes, str]:
        """Return a page's HTML, and its public URL after redirects."""
        response = await self.download(url)
        return html_of(response), self.site.public_url(response.url)

    async def download(self, url: str, **options: Any) -> Response:
        """Fetch within a callback, through every middleware. Raises only `FetchError`."""
        try:
            request = self.request(url, callback=NO_CALLBACK, **options)
            return await self.crawler.engine.download_async(request)
        except Exception as error:
            raise as_fetch_error(error) from None
