"""Sends the API token, and keeps it and other credentials out of responses and the cache."""

import json

from scrapy import Request, Spider
from scrapy.extensions.httpcache import FilesystemCacheStorage
from scrapy.http import Response
from w3lib.http import basic_auth_header

from prcrawl.middlewares.base import Component
from prcrawl.redaction import MASK, SHORTEST_SECRET


class _ApiMiddleware(Component):
    def _token_for(self, request: Request) -> str:
        crawl = self.site_crawl
        if crawl is None:
            return ""
        if request.meta.get("token_for") == "git":
            is_trusted = request.url.startswith(f"{crawl.site.base_url}/")
        else:
            is_trusted = request.url == crawl.api_url
        return crawl.token if is_trusted else ""


class TokenMiddleware(_ApiMiddleware):
    """Runs next to the downloader, so that no cache, retry or redirect ever sees the token."""

    def process_request(self, request: Request) -> None:
        token = self._token_for(request)
        if not token:
            return
        if request.meta.get("token_for") == "git":
            request.headers["Authorization"] = basic_auth_header("x-access-token", token)
        else:
            request.headers["Authorization"] = f"Bearer {token}"

    def process_response(self, request: Request, response: Response) -> Response:
        self._remove_token(request)
        return response

    def process_exception(self, request: Request, exception: Exception) -> None:
        self._remove_token(request)

    def _remove_token(self, request: Request) -> None:
        if self._token_for(request):
            request.headers.pop(b"Authorization", None)


class MaskTokenMiddleware(_ApiMiddleware):
    """Masks the token in a response that quotes it. It runs once the body is decompressed."""

    def process_response(self, request: Request, response: Response) -> Response:
        token = self._token_for(request)
        if not token:
            return response
        if response.status == 200 and len(token) < SHORTEST_SECRET:
            return response
        in_json = json.dumps(token)[1:-1]

        def masked(content: bytes) -> bytes:
            for spelling in (in_json.replace("/", r"\/"), in_json, token):
                content = content.replace(spelling.encode(), MASK.encode())
            return content

        headers = {name: list(map(masked, values)) for name, values in response.headers.items()}
        return response.replace(body=masked(response.body), headers=headers)


class CacheStorageWithoutCredentials(FilesystemCacheStorage):
    """Scrapy's storage saves each request's headers, and a proxy's password is among them."""

    def store_response(self, spider: Spider, request: Request, response: Response) -> None:
        request = request.copy()
        for name in (b"Authorization", b"Proxy-Authorization", b"Cookie"):
            request.headers.pop(name, None)
        super().store_response(spider, request, response)
