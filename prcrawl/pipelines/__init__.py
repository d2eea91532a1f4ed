"""Item pipelines, in order: meta, links, relations, store."""

from typing import Self

from scrapy.crawler import Crawler


class Pipeline:
    """The base of the pipelines that need the crawler."""

    def __init__(self, crawler: Crawler) -> None:
        self.crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @property
    def keep(self) -> str:
        """The crawl's `keep` argument, or its default for a spider that has none."""
        return getattr(getattr(self.crawler.spider, "arguments", None), "keep", "content")
