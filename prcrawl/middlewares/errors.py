"""Names each download error once retries are over, so that none is logged as a traceback."""

from scrapy import Request

from prcrawl.middlewares.responses import as_fetch_error


class NamedErrorsMiddleware:
    def process_exception(self, request: Request, exception: Exception) -> None:
        raise as_fetch_error(exception)
