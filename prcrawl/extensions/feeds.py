"""The extension that makes a crawl's feeds (`-o`, `-O`, FEEDS), and sends `page_finished`.

Relations join across pages, and a second run fetches little, so pages are not exported as they
are scraped. They are replayed from the store when the crawl ends.
"""

import asyncio
import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from operator import attrgetter
from pathlib import Path
from typing import Any, Self, cast

from pydispatch.dispatcher import getAllReceivers  # type: ignore[import-untyped]
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from twisted.python.failure import Failure

from prcrawl.arguments.selection import Selection
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.export.study import FeedItem, Study, finished_pages, nested, open_study
from prcrawl.extensions.feed_options import Feed, local_path, read_feeds, size_of
from prcrawl.extensions.feed_writer import FeedWriter
from prcrawl.items import KINDS, Kind, Page, Role
from prcrawl.plan.job import RepoJob
from prcrawl.signals import page_finished
from prcrawl.spiders.base import SiteSpider
from prcrawl.spiders.prs import PullsSpider
from prcrawl.spiders.running import exit_status, has_feed_failed
from prcrawl.store.database import STORAGE_ERRORS, Store
from prcrawl.store.folders import STORE_FILE, current_folder
from prcrawl.store.frontier import ids_in_role, selected_ids
from prcrawl.store.history import removed_records

logger = logging.getLogger(__name__)


class ReplayFeedExporter:
    """Takes the place of Scrapy's feed exporter in a crawl of the `prs` spider or a subclass."""

    def __init__(self, spider: PullsSpider, feeds: list[Feed]) -> None:
        self.spider = spider
        self.feeds = feeds
        self._emits_changes = spider.arguments.emit == "changes"
        self._announced: set[RepoJob] = set()
        # By feed and repository, which is None for a feed that all repositories share.
        self._writers: dict[tuple[Feed, str | None], FeedWriter] = {}
        # Scrapy sends signals for several items at once, and an exporter takes one at a time.
        self._lock = asyncio.Lock()

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        spider = crawler.spider
        if not (isinstance(spider, SiteSpider) and spider.jobs):
            raise NotConfigured
        # Under `runspider`, prcrawl's own file gives a second class of this name.
        extension = cls(cast(PullsSpider, spider), list(read_feeds(spider)))
        extension._check_files()
        crawler.signals.connect(extension.item_scraped, signals.item_scraped)
        crawler.signals.connect(extension.spider_closed, signals.spider_closed)
        crawler.signals.connect(extension.announce_pages, signals.spider_idle)
        return extension

    def _check_files(self) -> None:
        taken = set()
        for feed in self.feeds:
            if self._emits_changes:
                feed.check_for_changes()
            for repo in self._jobs_by_repo(feed.is_for_each_repo):
                feed.check_files(repo, self.spider.arguments.output)
                path = local_path(feed.target(repo))
                if path is None:
                    continue
                if path.is_char_device():
                    continue
                if path.is_fifo():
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

    def announce_pages(self) -> None:
        """Send `page_finished` for the jobs that have ended, while the pipelines are still open."""
        if not self._has_listener():
            return
        crawler = self.spider.crawler
        jobs = []
        for job in self.spider.jobs:
            if job.report.finished_at and job not in self._announced:
                self._announced.add(job)
                jobs.append(job)
        try:
            for page in self._pages(jobs, with_followed=True):
                for _, result in crawler.signals.send_catch_log(page_finished, page=page):
                    if isinstance(result, Failure):
                        crawler.stats.inc_value("feedexport/failed_count/page_finished")
        except (PrcrawlError, *STORAGE_ERRORS) as error:
            logger.error("Cannot send page_finished: %s", error)
            crawler.stats.inc_value("feedexport/failed_count/page_finished")

    async def spider_closed(self) -> None:
        crawler = self.spider.crawler
        self.announce_pages()
        async with self._lock:
            for is_for_each_repo in (False, True):
                feeds = [feed for feed in self.feeds if feed.is_for_each_repo == is_for_each_repo]
                for repo, jobs in self._jobs_by_repo(is_for_each_repo).items():
                    await self._finish(feeds, repo, jobs)
        await crawler.signals.send_catch_log_async(signals.feed_exporter_closed)
        if has_feed_failed(crawler) and crawler.stats.get_value("finish_reason") == "finished":
            crawler.stats.set_value("finish_reason", "feed_failed")
        has_taker = self._has_listener() or any(feed.takes_stored_items for feed in self.feeds)
        if self._emits_changes and has_taker:
            self._note_delivery()

    def _has_listener(self) -> bool:
        return any(getAllReceivers(self.spider.crawler.signals.sender, page_finished))

    def _note_delivery(self) -> None:
        """Let the next run go on from this one. Until then, every run repeats these changes."""
        if exit_status(self.spider.crawler):
            logger.warning("This run did not succeed, so the next one delivers its changes again.")
            return
        for job in filter(attrgetter("selection"), self.spider.jobs):
            try:
                with Store(job.folder, write=True) as store:
                    store.delivered_in = max(store.delivered_in, job.report.run)
            except (PrcrawlError, *STORAGE_ERRORS) as error:
                logger.warning("The next run delivers these changes again: %s", error)

    def _jobs_by_repo(self, is_for_each_repo: bool) -> dict[str | None, list[RepoJob]]:
        jobs: dict[str | None, list[RepoJob]] = defaultdict(list)
        for job in self.spider.jobs:
            jobs[job.choice.name if is_for_each_repo else None].append(job)
        return jobs

    def _writer(self, feed: Feed, repo: str | None) -> FeedWriter:
        if (feed, repo) not in self._writers:
            self._writers[feed, repo] = FeedWriter(feed, repo)
        return self._writers[feed, repo]

    async def _finish(self, feeds: list[Feed], repo: str | None, jobs: Sequence[RepoJob]) -> None:
        """Write and deliver these feeds. Those of tables share one snapshot of the stores."""
        # Two names may lead to one repository.
        folders = list(dict.fromkeys(job.folder for job in jobs if job.selection))
        since = attrgetter("delivered_in") if self._emits_changes else None
        study = None
        with ExitStack() as opened:
            for feed in feeds:
                if not folders and (feed, repo) not in self._writers:
                    continue
                writer = self._writer(feed, repo)
                try:
                    if feed.takes_stored_items:
                        self._check_none_is_left_out(jobs)
                        self._warn_of_repeats(writer, folders)
                    if feed.table:
                        study = study or opened.enter_context(open_study(folders, since=since))
                        await _add_table(writer, study, feed.table)
                    elif feed.takes_stored_items:
                        await _add_all(writer, map(nested, self._pages(jobs)))
                except Exception as error:
                    writer.fail(error)
                await writer.deliver()
                del self._writers[feed, repo]

    def _pages(self, jobs: Sequence[RepoJob], *, with_followed: bool = False) -> Iterator[Page]:
        """Yield the pull requests of the nested feeds, or also the pages that were followed."""
        # Two names may lead to one repository.
        selections: dict[Path, dict[Selection, None]] = defaultdict(dict)
        for job in jobs:
            if job.selection:
                selections[job.folder][job.selection] = None
        for folder, own in selections.items():
            with Store(folder) as store:
                yield from self._pages_in(store, own, with_followed)

    def _pages_in(
        self, store: Store, selections: Iterable[Selection], with_followed: bool
    ) -> Iterator[Page]:
        since, ids = None, []
        if self._emits_changes:
            since = store.delivered_in
            ids = ids_in_role(store, Role.SELECTED, since)
        else:
            for selection in selections:
                ids += reversed(list(selected_ids(store, selection)))
        kinds: Iterable[Kind] = ["pull"]
        if with_followed:
            ids += ids_in_role(store, Role.FOLLOWED, since)
            kinds = KINDS.values()
        yield from finished_pages(store, ids)
        for kind in kinds:
            for record in removed_records(store, kind, since):
                yield Page(record=record)

    def _warn_of_repeats(self, writer: FeedWriter, folders: list[Path]) -> None:
        path = local_path(writer.feed.target(writer.repo))
        if not (writer.feed.is_appended and size_of(path)):
            return
        if self._emits_changes and all(map(_has_delivered, folders)):
            return
        logger.warning(
            "Appending every record to %s, so those that it holds already will be there twice. "
            "Replace it with -O, or append only what changed with -a emit=changes.",
            path,
        )

    def _check_none_is_left_out(self, jobs: Sequence[RepoJob]) -> None:
        """Refuse a feed that would lack a repository which earlier runs have stored."""
        opened = {job.folder for job in jobs if job.selection}
        for job in jobs:
            if job.selection:
                continue
            folder = current_folder(self.spider.arguments.output, job.choice.name)
            if folder is None:
                continue
            if folder in opened:
                continue
            if (folder / STORE_FILE).exists():
                raise PrcrawlError(
                    f"it would lack {job.choice.name}, which is stored but was not opened in this "
                    "run; run again, leave that repository out, or put %(repo)s in the name"
                )


def _has_delivered(folder: Path) -> bool:
    with Store(folder) as store:
        return store.delivered_in > 0


async def _add_table(writer: FeedWriter, study: Study, table: str) -> None:
    # A file that is appended to must keep its columns, whatever keys `extra` gains.
    if writer.feed.has_default_columns and not writer.feed.is_appended:
        writer.fields = [column.name for column in study.columns(table)]
    await _add_all(writer, map(FeedItem, study.rows(table)))


async def _add_all(writer: FeedWriter, items: Iterable[FeedItem]) -> None:
    for item in items:
        await writer.add(item)
        if writer.has_failed:
            return
