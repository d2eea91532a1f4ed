"""Names each download error once retries are over, so that none is logged as a traceback."""

from scrapy import Request

from prcrawl.spiders.answers import miss_of_error


class NamedErrorsMiddleware:
    def process_exception(self, request: Request, exception: Exception) -> None:
        raise miss_of_error(exception)
