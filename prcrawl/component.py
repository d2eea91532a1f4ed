"""What prcrawl's middlewares and pipelines share."""

from typing import Generic, Self, TypeVar, cast

from scrapy import Spider
from scrapy.crawler import Crawler

SpiderType = TypeVar("SpiderType", bound=Spider)


class Component(Generic[SpiderType]):
    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @property
    def spider(self) -> SpiderType:
        return cast("SpiderType", self.crawler.spider)
