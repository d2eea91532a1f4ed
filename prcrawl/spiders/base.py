"""What the middlewares need of a spider, and how a spider asks for one more page."""

from functools import cached_property
from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from prcrawl.errors import FetchError
from prcrawl.middlewares.responses import as_fetch_error
from prcrawl.middlewares.throttle import Throttle
from prcrawl.times import duration
from prcrawl.urls import host_of, origin_of
from prcrawl.urls.site import Site


class SiteSpider(Spider):
    site: Site
    api_url = ""
    token = ""

    @property
    def robots_url(self) -> str:
        return f"{origin_of(self.site.base_url)}/robots.txt"

    @cached_property
    def throttle(self) -> Throttle:
        names = ("DOWNLOAD_DELAY", "PRCRAWL_BLOCK_WAIT", "PRCRAWL_BLOCK_PATIENCE")
        return Throttle(*map(self.settings.getfloat, names))

    @property
    def block_message(self) -> str:
        host, patience = host_of(self.site.base_url), duration(self.throttle.patience)
        return f"the rate limit of {host} would last more than {patience}, so try again later"

    def is_stopping(self) -> bool:
        return not self.crawler.engine.running

    def paused(self, seconds: float, *, is_new: bool) -> None:
        """The site refused, and all requests wait this much longer."""

    def blocked(self) -> None:
        """The site has refused for longer than it is worth waiting."""
        raise FetchError("rate_limit", self.block_message)

    def request(self, url: str, **options: Any) -> Request:
        """A request for a path or a public URL. The store, not a filter, prevents repeats."""
        return Request(self.site.request_url(url) or url, dont_filter=True, **options)

    async def download(self, url: str, **options: Any) -> Response:
        """Fetch within a callback, through every middleware. Raises only `FetchError`."""
        try:
            request = self.request(url, callback=NO_CALLBACK, **options)
            return await self.crawler.engine.download_async(request)
        except Exception as error:
            raise as_fetch_error(error) from None
