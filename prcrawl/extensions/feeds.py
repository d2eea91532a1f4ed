"""The extension that makes a crawl's feeds (`-o`, `-O`, FEEDS), and checks them against the store.

Relations join across pages, and a second run fetches little, so pages are not exported as they
are scraped. They are replayed from the store when the crawl ends.
"""

import asyncio
import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Self, cast

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured

from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.export.study import FeedItem, nested_pulls, open_study
from prcrawl.extensions.feed_options import Feed, local_path, read_feeds
from prcrawl.extensions.feed_writer import FeedWriter
from prcrawl.items import Page
from prcrawl.plan.job import RepoJob
from prcrawl.spiders.base import SiteSpider
from prcrawl.spiders.prs import PullsSpider
from prcrawl.spiders.running import has_feed_failed
from prcrawl.store.database import Store
from prcrawl.store.folders import STORE_FILE, current_folder
from prcrawl.store.frontier import selected_ids


class ReplayFeedExporter:
    """Takes the place of Scrapy's feed exporter in a crawl of the `prs` spider or a subclass."""

    def __init__(self, spider: PullsSpider, feeds: list[Feed]) -> None:
        self.spider = spider
        self.feeds = feeds
        # By feed and repository, which is None for a feed that all repositories share.
        self._writers: dict[tuple[Feed, str | None], FeedWriter] = {}
        # Scrapy sends signals for several items at once, and an exporter takes one at a time.
        self._lock = asyncio.Lock()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        spider = crawler.spider
        if not (isinstance(spider, SiteSpider) and spider.jobs):
            raise NotConfigured
        if not (feeds := list(read_feeds(spider))):
            raise NotConfigured
        # Under `runspider`, prcrawl's own file gives a second class of this name.
        extension = cls(cast(PullsSpider, spider), feeds)
        extension._check_files()
        crawler.signals.connect(extension.item_scraped, signals.item_scraped)
        crawler.signals.connect(extension.spider_closed, signals.spider_closed)
        return extension

    def _check_files(self) -> None:
        taken = set()
        for feed in self.feeds:
            for repo in self._jobs_by_repo(feed):
                feed.check_files(repo, self.spider.arguments.output)
                path = local_path(feed.target(repo))
                if path is None or path.is_char_device() or path.is_fifo():
                    continue
                if os.path.realpath(path) in taken:
                    raise BadArgumentError(f"two feeds would be written to {path}")
                taken.add(os.path.realpath(path))

    async def item_scraped(self, item: Any) -> None:
        """Export an item of a subclass's own, which the store does not keep."""
        if isinstance(item, Page):
            return
        choice = self.spider.job.choice
        async with self._lock:
            for feed in self.feeds:
                if feed.table:
                    continue
                if not feed.is_for_each_repo:
                    await self._writer(feed, None).add(item)
                elif not choice.is_whole_owner:
                    await self._writer(feed, choice.name).add(item)

    async def spider_closed(self) -> None:
        crawler = self.spider.crawler
        async with self._lock:
            for feed in self.feeds:
                for repo, jobs in self._jobs_by_repo(feed).items():
                    await self._finish(feed, repo, jobs)
        await crawler.signals.send_catch_log_async(signals.feed_exporter_closed)
        if has_feed_failed(crawler) and crawler.stats.get_value("finish_reason") == "finished":
            crawler.stats.set_value("finish_reason", "feed_failed")

    def _jobs_by_repo(self, feed: Feed) -> dict[str | None, list[RepoJob]]:
        jobs: dict[str | None, list[RepoJob]] = defaultdict(list)
        for job in self.spider.jobs:
            jobs[job.choice.name if feed.is_for_each_repo else None].append(job)
        return jobs

    def _writer(self, feed: Feed, repo: str | None) -> FeedWriter:
        if (feed, repo) not in self._writers:
            self._writers[feed, repo] = FeedWriter(feed, repo)
        return self._writers[feed, repo]

    async def _finish(self, feed: Feed, repo: str | None, jobs: Sequence[RepoJob]) -> None:
        is_any_opened = any(job.selection for job in jobs)
        if not is_any_opened and (feed, repo) not in self._writers:
            return
        writer = self._writer(feed, repo)
        try:
            if feed.takes_stored_items:
                self._check_none_is_left_out(jobs)
                await _replay(writer, jobs)
        except Exception as error:
            writer.fail(error)
        await writer.deliver()
        del self._writers[feed, repo]

    def _check_none_is_left_out(self, jobs: Sequence[RepoJob]) -> None:
        """Refuse a feed that would lack a repository which earlier runs have stored."""
        opened = {job.folder for job in jobs if job.selection}
        for job in jobs:
            if job.selection:
                continue
            folder = current_folder(self.spider.arguments.output, job.choice.name)
            if folder and folder not in opened and (folder / STORE_FILE).exists():
                raise PrcrawlError(
                    f"it would lack {job.choice.name}, which is stored but was not opened in this "
                    "run; run again, leave that repository out, or put %(repo)s in the name"
                )


async def _replay(writer: FeedWriter, jobs: Sequence[RepoJob]) -> None:
    # Two names may lead to one repository.
    folders = {job.selection: job.folder for job in jobs if job.selection}
    if table := writer.feed.table:
        with open_study(list(dict.fromkeys(folders.values()))) as study:
            await _add_all(writer, map(FeedItem, study.rows(table)), study.count(table))
        return
    for selection, folder in folders.items():
        with Store(folder) as store:
            ids = list(selected_ids(store, selection))
            await _add_all(writer, nested_pulls(store, reversed(ids)), len(ids))


async def _add_all(writer: FeedWriter, items: Iterable[FeedItem], expected: int) -> None:
    earlier = writer.handled
    for item in items:
        await writer.add(item)
        if writer.has_failed:
            return
    if (handled := writer.handled - earlier) < expected:
        raise PrcrawlError(f"it got only {handled} of the {expected} items that the store holds")
