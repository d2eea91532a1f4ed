"""Stores each page, in one transaction."""

from typing import TYPE_CHECKING, Any

from prcrawl.component import Component
from prcrawl.items import Page

if TYPE_CHECKING:
    from prcrawl.spiders.prs import PullsSpider  # noqa: F401


class StorePipeline(Component["PullsSpider"]):
    def process_item(self, item: Any) -> Any:
        if isinstance(item, Page):
            self.spider.job.save(item)
        return item
