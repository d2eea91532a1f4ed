"""Gives a request the token for just as long as it is in the downloader."""

from scrapy import Request
from scrapy.http import Response

from prcrawl.component import Component
from prcrawl.spiders.base import SiteSpider


class TokenMiddleware(Component[SiteSpider]):
    """So no cache, retry, redirect or other middleware ever sees it."""

    def process_request(self, request: Request) -> None:
        if self.spider.token and request.url == self.spider.api_url:
            request.headers["Authorization"] = f"Bearer {self.spider.token}"

    def process_response(self, request: Request, response: Response) -> Response:
        token = self.spider.token
        if not (token and self._take_back(request)):
            return response
        # A proxy's error page may quote the request.
        is_quoted = response.status != 200 and token.encode() in response.body
        return response.replace(body=b"") if is_quoted else response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._take_back(request)

    def _take_back(self, request: Request) -> bool:
        is_api = request.url == self.spider.api_url
        return is_api and request.headers.pop(b"Authorization", None) is not None
