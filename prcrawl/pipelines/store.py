"""Stores each page, in one transaction."""

from typing import TYPE_CHECKING, Any

from prcrawl.component import Component
from prcrawl.items import Page

if TYPE_CHECKING:
    from prcrawl.spiders.prs import PullsSpider  # noqa: F401


class StorePipeline(Component["PullsSpider"]):
    def process_item(self, item: Any) -> Any:
        job = self.spider.job
        if isinstance(item, Page) and job.run:
            with job.stopping_on_error():
                job.run.save(item)
        return item
