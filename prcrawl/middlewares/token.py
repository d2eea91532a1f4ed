"""Adds the API token to a request for just as long as it is in the downloader."""

from scrapy import Request
from scrapy.http import Response

from prcrawl.middlewares.base import Middleware


class TokenMiddleware(Middleware):
    """Runs next to the downloader, so that no cache, retry or redirect ever sees the token."""

    def process_request(self, request: Request) -> None:
        if token := self._token_for(request):
            request.headers["Authorization"] = f"Bearer {token}"

    def process_response(self, request: Request, response: Response) -> Response:
        token = self._remove_token(request)
        # A proxy's error page may quote the request.
        is_quoted = token and response.status != 200 and token.encode() in response.body
        return response.replace(body=b"") if is_quoted else response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._remove_token(request)

    def _token_for(self, request: Request) -> str:
        crawl = self.site_crawl
        return crawl.token if crawl and request.url == crawl.api_url else ""

    def _remove_token(self, request: Request) -> str:
        """Take the token out of the request's headers, and return it."""
        if token := self._token_for(request):
            request.headers.pop(b"Authorization", None)
        return token
