"""Feed exports (`-o`, `-O`, FEEDS): one item for each selected pull request.

Relations join across pages, and a second run fetches little, so the items are not exported as
they are scraped. They are replayed from the store when the crawl ends.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Self

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.extensions.feedexport import FeedExporter, FeedSlot

from prcrawl.errors import BadArgumentError
from prcrawl.extensions import feed_checks
from prcrawl.extensions.feed_checks import refusal
from prcrawl.extensions.feed_items import FEED_FIELDS, NestedPull, nested_pulls
from prcrawl.items import TABLES, Page, Pull
from prcrawl.plan.job import RepoJob
from prcrawl.spiders.base import SiteSpider
from prcrawl.spiders.running import has_feed_failed

logger = logging.getLogger(__name__)

_REPO = "%(repo)s"


class _StrictFeedExporter(FeedExporter):
    """Scrapy's exporter, except that no feed fails without a trace in the stats."""

    def __init__(self, crawler: Crawler) -> None:
        if not crawler.settings.getdict("FEEDS") and not crawler.settings["FEED_URI"]:
            raise NotConfigured
        try:
            super().__init__(crawler)
        except NotConfigured:
            for uri, options in self.feeds.items():
                feed_checks.explain_rejection(uri, options, self.exporters, self.storages)
            raise BadArgumentError("a feed's storage cannot be used; the log says why") from None
        except (ImportError, NameError, AttributeError, TypeError, ValueError) as error:
            raise BadArgumentError(f"FEEDS cannot be used: {error}") from None
        self._unstored: set[FeedSlot] = set()
        self._has_failed = False
        crawler.signals.connect(self._slot_closed, signals.feed_slot_closed)

    def open_spider(self, spider: Spider) -> None:
        try:
            super().open_spider(spider)
        except Exception as error:
            self.fail(repr(error))

    async def item_scraped(self, item: Any, spider: Spider) -> None:
        if self._has_failed:
            return
        self._unstored.update(self.slots)
        try:
            await super().item_scraped(item, spider)
        except Exception as error:
            self.fail(error)

    async def close_spider(self, spider: Spider) -> None:
        if self._has_failed:
            # Closing would make a part of the feed look like the whole.
            return
        self._unstored.update(self.slots)
        await super().close_spider(spider)
        for slot in self._unstored:
            if slot.itemcount or (slot.store_empty and slot.batch_id == 1):
                self.fail(f"a {slot.format} file could not be finished")

    def _slot_closed(self, slot: FeedSlot) -> None:
        self._unstored.discard(slot)

    def fail(self, reason: object) -> None:
        self._has_failed = True
        self.crawler.stats.inc_value("feedexport/failed_count/export")
        logger.error("Cannot write the feed: %s", reason)


class ReplayFeedExporter(_StrictFeedExporter):
    """Replays the store for prcrawl's spider. Any other item is exported as it is scraped."""

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        exporter = super().from_crawler(crawler)
        if crawler.spider and _jobs_of(crawler.spider):
            exporter._prepare(crawler.spider)
        return exporter

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._repo_feeds: dict[str, feed_checks.Options] = {}

    def _prepare(self, spider: Spider) -> None:
        """Check each feed, and set aside those that are written once for each repository."""
        for uri, options in self.feeds.items():
            feed_checks.compress_as_named(uri, options)
            is_built_in = self.exporters[options["format"]].__module__.startswith(
                ("scrapy.", "prcrawl.")
            )
            if is_built_in:
                feed_checks.check_format(uri, options)
            if self._accept_pulls(uri) and is_built_in:
                feed_checks.check_fields(uri, options, FEED_FIELDS)
                if options["format"] == "csv" and not options["fields"]:
                    options["fields"] = [each.name for each in fields(Pull)]
            for job in _jobs_of(spider) if _REPO in uri else _jobs_of(spider)[:1]:
                file = self._first_file(uri, job.choice.name, spider)
                if _REPO in uri and job.choice.is_whole_owner:
                    feed_checks.check_files_of_owner(file, options)
                else:
                    feed_checks.check_file(file, options)
        self._repo_feeds = {uri: self.feeds.pop(uri) for uri in list(self.feeds) if _REPO in uri}

    def _accept_pulls(self, uri: str) -> bool:
        """Return whether a feed takes pull requests, which `item_classes` calls Pull or Page."""
        item_filter = self.filters[uri]
        classes = getattr(item_filter, "item_classes", ())
        for table, row_class in TABLES.items():
            if row_class in classes and row_class is not Pull:
                advice = f"use `prcrawl export --table {table}`"
                raise refusal(uri, f"feeds hold no {row_class.__name__} items; {advice}")
        if Pull in classes or Page in classes:
            item_filter.item_classes = classes = (*classes, NestedPull)
        return not classes or issubclass(NestedPull, classes)

    def _first_file(self, uri: str, repo: str, spider: Spider) -> str:
        """Let Scrapy fill in a feed's placeholders. It opens no file until the first item."""
        trial = self._exporter_for(repo, {uri: self.feeds[uri]})
        try:
            FeedExporter.open_spider(trial, spider)
        except KeyError as error:
            raise refusal(uri, f"{error} is not an argument that was given") from None
        except (ImportError, NameError, TypeError, ValueError) as error:
            raise refusal(uri, str(error)) from None
        if "%(" in trial.slots[0].uri:
            raise refusal(uri, f"a placeholder is written like {_REPO}")
        return trial.slots[0].uri

    def _exporter_for(self, repo: str, feeds: dict[str, Any]) -> _StrictFeedExporter:
        exporter = _StrictFeedExporter(self.crawler)
        exporter.feeds = {uri.replace(_REPO, repo): options for uri, options in feeds.items()}
        exporter.filters = {uri.replace(_REPO, repo): self.filters[uri] for uri in feeds}
        exporter.processors = {uri.replace(_REPO, repo): self.processors[uri] for uri in feeds}
        return exporter

    async def item_scraped(self, item: Any, spider: Spider) -> None:
        if not (isinstance(item, Page) and _jobs_of(spider)):
            await super().item_scraped(item, spider)

    async def close_spider(self, spider: Spider) -> None:
        jobs = _jobs_of(spider)
        opened = [job for job in jobs if job.selection]
        if opened:
            await self._replay(self, opened, spider)
            await self._write_repo_feeds(opened, spider)
        # If no repository could be opened, the last export is left as it was.
        if opened or not jobs or any(slot.itemcount for slot in self.slots):
            await super().close_spider(spider)
        stats = self.crawler.stats
        if has_feed_failed(self.crawler) and stats.get_value("finish_reason") == "finished":
            stats.set_value("finish_reason", "feed_failed")

    async def _write_repo_feeds(self, jobs: Sequence[RepoJob], spider: Spider) -> None:
        """Finish one repository's files before the next, since there may be thousands."""
        jobs_by_name = defaultdict(list)
        for job in jobs if self._repo_feeds else ():
            jobs_by_name[job.choice.name].append(job)
        for name, its_jobs in jobs_by_name.items():
            exporter = self._exporter_for(name, self._repo_feeds)
            exporter.open_spider(spider)
            await self._replay(exporter, its_jobs, spider)
            await exporter.close_spider(spider)

    @staticmethod
    async def _replay(
        exporter: _StrictFeedExporter, jobs: Sequence[RepoJob], spider: Spider
    ) -> None:
        # Two names may lead to one repository.
        folders = {job.selection: job.folder for job in jobs if job.selection and exporter.slots}
        try:
            for selection, folder in folders.items():
                for item in nested_pulls(folder, selection):
                    await exporter.item_scraped(item, spider)
                    # Scrapy closes each full batch in a task, which needs a turn to run.
                    await asyncio.sleep(0)
        except Exception as error:
            exporter.fail(error)


def _jobs_of(spider: Spider) -> Sequence[RepoJob]:
    return spider.jobs if isinstance(spider, SiteSpider) else ()
