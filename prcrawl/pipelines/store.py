"""Stores each page, once every pipeline has passed it."""

from collections.abc import Mapping
from typing import Any, Protocol, runtime_checkable

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from prcrawl.errors import PrcrawlError
from prcrawl.items import Page
from prcrawl.pipelines.base import Pipeline
from prcrawl.pipelines.checks import check_page


class Job(Protocol):
    """What this pipeline needs of `plan.job.RepoJob`."""

    def save(self, page: Page) -> None: ...
    def drop(self, page: Page) -> None: ...
    def stop(self, error: str) -> None: ...


@runtime_checkable
class StoringSpider(Protocol):
    @property
    def job(self) -> Job: ...
    def finish_job(self) -> None: ...


class StorePipeline(Pipeline):
    """Saves on `item_scraped`, so that a pipeline with a higher number can still change or drop."""

    def __init__(self, crawler: Crawler) -> None:
        if not isinstance(crawler.spider, StoringSpider):
            raise NotConfigured
        super().__init__(crawler)
        self.spider: StoringSpider = crawler.spider
        crawler.signals.connect(self._save, signals.item_scraped)
        crawler.signals.connect(self._drop, signals.item_dropped)

    def process_item(self, item: Any) -> Any:
        return item

    def close_spider(self) -> None:
        # Pipelines close first, so the tables are written before any `spider_closed` handler runs.
        self.spider.finish_job()

    def _save(self, item: Any) -> None:
        job = self.spider.job
        if isinstance(item, Page):
            try:
                check_page(item)
                job.save(item)
            except PrcrawlError as error:
                job.stop(str(error))
                return
            except Exception as error:
                # Scrapy would only log it, and the crawl would pass for whole.
                job.stop(f"a page could not be stored: {error!r}")
                raise
            self.crawler.stats.inc_value(f"prcrawl/stored/{type(item.record).__name__.lower()}")
        elif item is None or (isinstance(item, Mapping) and "record" in item and "role" in item):
            returned = "nothing" if item is None else "a dict"
            job.stop(f"a pipeline returned {returned}; it must return the Page or raise DropItem")

    def _drop(self, item: Any) -> None:
        if isinstance(item, Page):
            self.spider.job.drop(item)
            self.crawler.stats.inc_value("prcrawl/dropped")
