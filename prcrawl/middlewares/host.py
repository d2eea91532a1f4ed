"""Keeps every request on `base_url`, whatever a page or a redirect says."""

from scrapy import Request

from prcrawl.middlewares.base import SiteMiddleware
from prcrawl.misses import STOPPED, Miss
from prcrawl.urls import host_of
from prcrawl.urls.paths import is_login_url


class HostGuardMiddleware(SiteMiddleware):
    def process_request(self, request: Request) -> Request | None:
        spider = self.spider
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
