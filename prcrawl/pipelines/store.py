"""Stores each page, in one transaction."""

from typing import TYPE_CHECKING, Any, Self, cast

from scrapy.crawler import Crawler

from prcrawl.items import Page

if TYPE_CHECKING:
    from prcrawl.spiders.prs import PullsSpider


class StorePipeline:
    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    def process_item(self, item: Any) -> Any:
        job = cast("PullsSpider", self.crawler.spider).job
        if isinstance(item, Page) and job.run:
            with job.stopping_on_error():
                job.run.save(item)
        return item
