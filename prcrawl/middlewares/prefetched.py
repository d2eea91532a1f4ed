"""Answers a request from the body in its `prefetched` meta key, with no download."""

from scrapy import Request
from scrapy.http import HtmlResponse


class PrefetchedMiddleware:
    def process_request(self, request: Request) -> HtmlResponse | None:
        html = request.meta.pop("prefetched", None)
        return HtmlResponse(request.url, body=html, encoding="utf-8") if html else None
