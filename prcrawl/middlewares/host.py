"""Keeps every request on `base_url`, whatever a page or a redirect says."""

from typing import Self, cast

from scrapy import Request
from scrapy.crawler import Crawler

from prcrawl.misses import STOPPED, Miss
from prcrawl.spiders.base import SiteSpider
from prcrawl.urls import host_of
from prcrawl.urls.paths import is_login_url


class HostGuardMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_request(self, request: Request) -> Request | None:
        spider = cast("SiteSpider", self.crawler.spider)
        if spider.is_stopping():
            raise Miss(STOPPED, "the crawl is stopping")
        if request.url == spider.robots_url:
            return None
        url = spider.site.request_url(request.url)
        if url is None:
            raise Miss("offsite", f"it leads to another host, {host_of(request.url)}")
        if is_login_url(spider.site.public_url(url)):
            raise Miss("login", "the site asks visitors to sign in")
        return None if url == request.url else request.replace(url=url, dont_filter=True)
