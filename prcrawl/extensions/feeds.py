"""`-o` and `-O`: one item per selected pull request, replayed from the store at the end."""

import logging
from typing import Any

from scrapy import Spider
from scrapy.extensions.feedexport import FeedExporter

from prcrawl.extensions.feed_items import nested_pulls
from prcrawl.items import Page
from prcrawl.spiders.prs import PullsSpider

logger = logging.getLogger(__name__)


class ReplayFeedExporter(FeedExporter):
    """Relations join across pages, and a second run fetches little, so live items would not do."""

    def item_scraped(self, item: Any, spider: Spider) -> None:
        if not isinstance(item, Page):
            super().item_scraped(item, spider)

    async def close_spider(self, spider: Spider) -> None:
        if isinstance(spider, PullsSpider):
            spider.finish()
            # Two names may lead to one repository.
            runs = {job.run.selection: job.run for job in spider.jobs if job.run}.values()
            if not runs:
                # Nothing could be crawled, which is no reason to empty the last export.
                return
            try:
                for run in runs:
                    for item in nested_pulls(run.store.folder, run.selection):
                        super().item_scraped(item, spider)
            except Exception as error:
                self.crawler.stats.inc_value("feedexport/failed_count/replay")
                logger.error("Cannot write the feed: %s", error)
                return
        await super().close_spider(spider)
