"""What the middlewares need of a spider, and how a spider asks for one more page."""

from typing import Any

from scrapy import Request, Spider
from scrapy.http import Response
from scrapy.http.request import NO_CALLBACK

from prcrawl.spiders.answers import miss_of_error
from prcrawl.urls import origin_of
from prcrawl.urls.site import Site


class SiteSpider(Spider):
    site: Site

    @property
    def robots_url(self) -> str:
        return f"{origin_of(self.site.base_url)}/robots.txt"

    def is_stopping(self) -> bool:
        return not self.crawler.engine.running

    def request(self, url: str, **options: Any) -> Request:
        """A request for a path or a public URL. The store, not a filter, prevents repeats."""
        return Request(self.site.request_url(url) or url, dont_filter=True, **options)

    async def download(self, url: str, **options: Any) -> Response:
        """Fetch within a callback, through every middleware. Raises `Miss` and nothing else."""
        try:
            request = self.request(url, callback=NO_CALLBACK, **options)
            return await self.crawler.engine.download_async(request)
        except Exception as error:
            raise miss_of_error(error) from None
