"""What the middlewares share."""

from typing import Self, cast

from scrapy.crawler import Crawler

from prcrawl.spiders.base import SiteSpider


class SiteMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @property
    def spider(self) -> SiteSpider:
        return cast("SiteSpider", self.crawler.spider)
