"""Turns download errors into `FetchError` once retries are over."""

from scrapy import Request

from prcrawl.middlewares.base import Middleware
from prcrawl.middlewares.responses import as_fetch_error


class NamedErrorsMiddleware(Middleware):
    """prcrawl's spiders report each error in one line. Other spiders get Scrapy's own errors."""

    def process_exception(self, request: Request, exception: Exception) -> None:
        if self.site_crawl:
            raise as_fetch_error(exception)
