"""The extension that makes a crawl's feeds (`-o`, `-O`, FEEDS), and sends `page_finished`.

Relations join across pages, and a second run fetches little, so pages are not exported as they
are scraped. They are replayed from the store when the crawl ends.
"""

import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import cache
from itertools import chain
from operator import attrgetter
from pathlib import Path
from typing import Any, cast

from pydispatch.dispatcher import getAllReceivers  # type: ignore[import-untyped]
from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from twisted.python.failure import Failure

from prcrawl.arguments.selection import Selection
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.export.study import FeedItem, Study, finished_pages, nested, open_study
from prcrawl.extensions.feed_options import Feed, local_path, read_feeds
from prcrawl.extensions.feed_writer import write_feed
from prcrawl.files import file_size
from prcrawl.items import KINDS, Page, Role
from prcrawl.middlewares.base import Component
from prcrawl.plan.job import RepoJob
from prcrawl.signals import page_finished
from prcrawl.spiders.base import is_crawl
from prcrawl.spiders.prs import PullsSpider
from prcrawl.spiders.running import exit_status, has_feed_failed
from prcrawl.store.database import STORAGE_ERRORS, Store
from prcrawl.store.folders import current_folder, has_store
from prcrawl.store.frontier import ids_in_role, selected_ids
from prcrawl.store.history import removed_records

logger = logging.getLogger(__name__)


class ReplayFeedExporter(Component):
    """Takes the place of Scrapy's feed exporter in a crawl of the `prs` spider or a subclass."""

    def __init__(self, crawler: Crawler) -> None:
        if not is_crawl(crawler):
            raise NotConfigured
        super().__init__(crawler)
        # Under `runspider`, prcrawl's own file gives a second class of this name.
        self.spider = cast(PullsSpider, crawler.spider)
        self.feeds = list(read_feeds(self.spider))
        self._emits_changes = self.spider.arguments.emit == "changes"
        self._announced: set[RepoJob] = set()
        # The items of a subclass's own, which the store does not keep.
        self._own_items: dict[RepoJob, list[Any]] = defaultdict(list)
        self._check_files()
        crawler.signals.connect(self.item_scraped, signals.item_scraped)
        crawler.signals.connect(self.spider_closed, signals.spider_closed)
        crawler.signals.connect(self.announce_pages, signals.spider_idle)

    def _check_files(self) -> None:
        for feed in self.feeds:
            feed.check_reruns(self._emits_changes)
        taken = set()
        for repo in self._jobs_by_repo():
            for feed in self._feeds_of(repo):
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

    def item_scraped(self, item: Any) -> None:
        if self.feeds and not isinstance(item, Page):
            self._own_items[self.spider.job].append(item)

    def announce_pages(self) -> None:
        """Send `page_finished` for the jobs that have ended, while the pipelines are still open."""
        if not self._has_listener():
            return
        crawler = self.crawler
        ended = [job for job in self.spider.jobs if job.report.finished_at]
        jobs = [job for job in ended if job not in self._announced]
        self._announced.update(jobs)
        try:
            for page in self._pages(jobs, with_followed=True):
                for _, result in crawler.signals.send_catch_log(page_finished, page=page):
                    if isinstance(result, Failure):
                        crawler.stats.inc_value("feedexport/failed_count/page_finished")
        except (PrcrawlError, *STORAGE_ERRORS) as error:
            logger.error("Cannot send page_finished: %s", error)
            crawler.stats.inc_value("feedexport/failed_count/page_finished")

    async def spider_closed(self) -> None:
        crawler = self.crawler
        self.announce_pages()
        for repo, jobs in self._jobs_by_repo().items():
            # An owner's repositories have jobs of their own.
            if not str(repo).endswith("*"):
                await self._deliver(repo, jobs)
        await crawler.signals.send_catch_log_async(signals.feed_exporter_closed)
        if has_feed_failed(crawler) and crawler.stats.get_value("finish_reason") == "finished":
            crawler.stats.set_value("finish_reason", "feed_failed")
        has_taker = self._has_listener() or any(feed.takes_stored_items for feed in self.feeds)
        if self._emits_changes and has_taker:
            self._note_delivery()

    def _has_listener(self) -> bool:
        return any(getAllReceivers(self.crawler.signals.sender, page_finished))

    def _note_delivery(self) -> None:
        """Let the next run go on from this one. Until then, every run repeats these changes."""
        if exit_status(self.crawler):
            logger.warning("This run did not succeed, so the next one delivers its changes again.")
            return
        for job in filter(attrgetter("selection"), self.spider.jobs):
            try:
                with Store(job.folder, write=True) as store:
                    store.delivered_in = max(store.delivered_in, job.report.run)
            except (PrcrawlError, *STORAGE_ERRORS) as error:
                logger.warning("The next run delivers these changes again: %s", error)

    def _jobs_by_repo(self) -> dict[str | None, Sequence[RepoJob]]:
        """None stands for all repositories together, which share the feeds without `%(repo)s`."""
        return {None: self.spider.jobs} | {job.choice.name: [job] for job in self.spider.jobs}

    def _feeds_of(self, repo: str | None) -> list[Feed]:
        return [feed for feed in self.feeds if ("repo" in feed.placeholders) == bool(repo)]

    async def _deliver(self, repo: str | None, jobs: Sequence[RepoJob]) -> None:
        """Write the feeds of these jobs. Those of tables share one snapshot of the stores."""
        since = attrgetter("delivered_in") if self._emits_changes else None
        with ExitStack() as opened:

            @cache
            def study() -> Study:
                return opened.enter_context(open_study(list(_selections(jobs)), since=since))

            for feed in self._feeds_of(repo):
                try:
                    await self._write(feed, repo, jobs, study)
                except Exception as error:
                    feed.count("failed_count")
                    reason = error if isinstance(error, PrcrawlError | OSError) else repr(error)
                    logger.error("Cannot write the feed %s: %s", feed.target(repo), reason)

    async def _write(
        self, feed: Feed, repo: str | None, jobs: Sequence[RepoJob], study: Callable[[], Study]
    ) -> None:
        items: Iterable[Any] = []
        if not feed.table:
            items = [item for job in jobs for item in self._own_items[job]]
        folders = list(_selections(jobs))
        if not (folders or items):
            return
        if feed.takes_stored_items:
            self._check_none_is_left_out(jobs)
            self._warn_of_repeats(feed, repo, folders)
        fields = feed.fields
        if feed.table:
            items = map(FeedItem, study().rows(feed.table))
            if feed.takes_extra_columns:
                fields = [column.name for column in study().columns(feed.table)]
        elif feed.takes_stored_items:
            items = chain(items, map(nested, self._pages(jobs)))
        await write_feed(feed, repo, items, fields)

    def _pages(self, jobs: Sequence[RepoJob], *, with_followed: bool = False) -> Iterator[Page]:
        """Yield the pull requests of the nested feeds, or also the pages that were followed."""
        for folder, selections in _selections(jobs).items():
            with Store(folder) as store:
                since, ids = None, []
                if self._emits_changes:
                    since = store.delivered_in
                    ids = ids_in_role(store, Role.SELECTED, since)
                else:
                    for selection in dict.fromkeys(selections):
                        ids += reversed(list(selected_ids(store, selection)))
                if with_followed:
                    ids += ids_in_role(store, Role.FOLLOWED, since)
                yield from finished_pages(store, ids)
                for kind in KINDS.values() if with_followed else ["pull"]:
                    for record in removed_records(store, kind, since):
                        yield Page(record=record)

    def _warn_of_repeats(self, feed: Feed, repo: str | None, folders: list[Path]) -> None:
        path = local_path(feed.target(repo))
        if feed.mode != "append":
            return
        if not file_size(path):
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
        opened = _selections(jobs)
        for job in jobs:
            if job.selection:
                continue
            folder = current_folder(self.spider.arguments.output, job.choice.name)
            if folder is None:
                continue
            if folder in opened:
                continue
            if has_store(folder):
                raise PrcrawlError(
                    f"it would lack {job.choice.name}, which is stored but was not opened in this "
                    "run; run again, leave that repository out, or put %(repo)s in the name"
                )


def _selections(jobs: Sequence[RepoJob]) -> dict[Path, list[Selection]]:
    """Return what was selected in each store that was opened. Two names may lead to one store."""
    selections = defaultdict(list)
    for job in jobs:
        if job.selection:
            selections[job.folder].append(job.selection)
    return selections


def _has_delivered(folder: Path) -> bool:
    with Store(folder) as store:
        return store.delivered_in > 0
