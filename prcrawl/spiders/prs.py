"""The `prs` spider: turns the plan's batches into requests, and responses into items."""

import logging
from collections.abc import AsyncIterator, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.conf import closest_scrapy_cfg
from twisted.python.failure import Failure

from prcrawl.arguments import Arguments, parse_arguments
from prcrawl.items import Page
from prcrawl.misses import Miss, unread_page
from prcrawl.plan.job import RepoJob
from prcrawl.plan.run import Run
from prcrawl.plan.visits import Look, Visit
from prcrawl.report.summary import closing_lines
from prcrawl.spiders.answers import html_of, location_of, miss_of_error
from prcrawl.spiders.base import SiteSpider
from prcrawl.spiders.reading import read_page
from prcrawl.times import now
from prcrawl.urls import ref_of
from prcrawl.urls.site import Site

logger = logging.getLogger(__name__)


class PullsSpider(SiteSpider):
    name = "prs"
    arguments: Arguments
    jobs: list[RepoJob]
    job: RepoJob
    _batches: Iterator[Sequence[Visit | Look]]
    _looked_at: dict[str, str]

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        arguments = parse_arguments(kwargs, crawler.settings)
        # As attributes the arguments fill feed names such as %(repo)s.json.
        spider = super().from_crawler(crawler, *args, **kwargs)
        spider.arguments = arguments
        spider.site = Site(arguments.base_url)
        spider.jobs = [
            RepoJob(choice, arguments, spider.site, crawler.settings) for choice in arguments.repo
        ]
        spider.job = spider.jobs[0]
        spider._batches = spider._all_batches()
        spider._looked_at = {}
        _fit_settings(crawler.settings)
        crawler.signals.connect(spider._next_batch, signals.spider_idle)
        crawler.signals.connect(spider._count_request, signals.request_reached_downloader)
        crawler.signals.connect(spider._crashed, signals.spider_error)
        crawler.signals.connect(spider._crashed, signals.item_error)
        crawler.signals.connect(spider._say_how_it_went, signals.engine_stopped)
        return spider

    @property
    def run(self) -> Run | None:
        return self.job.run

    def is_stopping(self) -> bool:
        return self.job.is_stopped or super().is_stopping()

    def exit_status(self) -> int:
        stats = self.crawler.stats.get_stats()
        feed_failed = any(name.startswith("feedexport/failed_count") for name in stats)
        return int(feed_failed or any(job.report.exit_status != 0 for job in self.jobs))

    async def start(self) -> AsyncIterator[Request]:
        for order in next(self._batches, ()):
            yield self._request_for(order)

    def _next_batch(self) -> None:
        if batch := next(self._batches, None):
            for order in batch:
                self.crawler.engine.crawl(self._request_for(order))
            raise DontCloseSpider

    def _all_batches(self) -> Iterator[Sequence[Visit | Look]]:
        for job in self.jobs:
            self.job = job
            with job.stopping_on_error():
                for batch in filter(None, job.steps()):
                    yield batch
                    if job.is_stopped:
                        break
            job.finish()

    def finish(self) -> None:
        """Write out a repository that was cut short. A second call does nothing."""
        if self.job.report.finished_at is None:
            self.job.finish()

    def closed(self, reason: str) -> None:
        self.finish()

    def _request_for(self, order: Visit | Look) -> Request:
        request = partial(self.request, errback=self.failed, cb_kwargs={"order": order})
        if isinstance(order, Look):
            return request(order.path, callback=self.parse_look)
        # Where a number redirects to is often all that the plan needs to know.
        meta = {
            "dont_redirect": True,
            "prefetched": self._looked_at.pop(order.ref.path.lower(), ""),
        }
        return request(order.ref.path, callback=self.parse_visit, meta=meta)

    def parse_look(self, response: Response, order: Look) -> None:
        order.url = self.site.public_url(response.url)
        try:
            order.html = html_of(response)
            self._looked_at = {order.url.removeprefix(self.site.origin).lower(): order.html}
        except Miss as miss:
            order.miss = miss

    async def parse_visit(self, response: Response, order: Visit) -> Page | Request | None:
        run = self.run
        assert run is not None
        with self.job.stopping_on_error():
            try:
                if location := location_of(response):
                    return self._go_on(run, order, self.site.public_url(location))
                role_of = partial(run.role_of, order)
                page = await read_page(self, order.ref, html_of(response), role_of)
            except Miss as miss:
                return self._missed(run, order, miss)
            return self._read(run, order, page)
        return None

    def _go_on(self, run: Run, order: Visit, url: str) -> Request | None:
        to = ref_of(url, self.site.origin)
        if to is None:
            run.sent_away(order, url)
        elif onward := run.redirected(order, to):
            return self._request_for(onward)
        run.progress.advance()
        return None

    def _read(self, run: Run, order: Visit, page: Page) -> Page:
        page.record.fetched_at = now()
        run.read_as(order, page.record)
        run.progress.advance()
        return page

    def _missed(self, run: Run, order: Visit, miss: Miss) -> Page | None:
        if miss.cause == "too_large":
            page = unread_page(order.ref, self.site.public_url(order.ref.path), miss.cause)
            page.role = run.role_of(order, page.record)
            return self._read(run, order, page)
        run.missed(order, miss)
        run.progress.advance()
        return None

    def failed(self, failure: Failure) -> Page | None:
        order = failure.request.cb_kwargs["order"]  # type: ignore[attr-defined]
        assert failure.value is not None
        miss = miss_of_error(failure.value)
        if isinstance(order, Look):
            order.miss = miss
        elif self.run:
            with self.job.stopping_on_error():
                return self._missed(self.run, order, miss)
        return None

    def paused(self, seconds: float, *, is_new: bool) -> None:
        waits = self.job.report.waits
        waits["count"] += is_new
        waits["seconds"] = round(waits["seconds"] + seconds, 1)

    def blocked(self) -> None:
        self.job.stop(self.block_message)

    def _crashed(self, failure: Failure, response: Response | Failure | None) -> None:
        """Scrapy logs an exception and goes on. The page must not pass for read."""
        error = failure.value
        order = getattr(getattr(response, "request", None), "cb_kwargs", {}).get("order")
        if isinstance(order, Visit) and self.run:
            self.run.missed(order, Miss("bug", f"prcrawl raised {error!r}"))
        else:
            self.job.stop(f"prcrawl raised {error!r}")

    def _count_request(self, request: Request) -> None:
        self.job.report.requests += not request.meta.get("playwright")

    def _say_how_it_went(self) -> None:
        for job in self.jobs:
            folder = job.run.ledger.store.folder if job.run else None
            if job.report.finished_at is None:
                logger.warning("%s: not started.", job.report.repo)
                continue
            for level, line in closing_lines(job.report, folder):
                logger.log(level, "%s", line)


def _fit_settings(settings: BaseSettings) -> None:
    # There is one host, and a request that waits in the downloader delays Ctrl-C.
    concurrency = settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")
    settings.set("CONCURRENT_REQUESTS", concurrency, priority="project")
    if not closest_scrapy_cfg():
        # Outside a project, Scrapy would find no place for a relative folder, and cache nothing.
        folder = Path(".scrapy", settings["HTTPCACHE_DIR"]).resolve()
        settings.set("HTTPCACHE_DIR", str(folder), priority="cmdline")
    if settings.get("JOBDIR"):
        logger.warning("JOBDIR is ignored: the store already lets the same command go on.")
        settings.set("JOBDIR", None, priority="cmdline")
