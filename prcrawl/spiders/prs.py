"""The `prs` spider: turns the plan's batches into requests, and responses into items."""

import logging
import sys
from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import DontCloseSpider
from scrapy.http import Response
from scrapy.settings import BaseSettings
from scrapy.utils.conf import closest_scrapy_cfg
from twisted.python.failure import Failure

from prcrawl.api.access import api_url, find_token, warn_of_token
from prcrawl.arguments import Arguments, parse_arguments
from prcrawl.plan.job import RepoJob
from prcrawl.plan.requests import PlanRequest
from prcrawl.plan.run import Run
from prcrawl.report.summary import closing_lines
from prcrawl.scheduling.verdict import verdict_line
from prcrawl.spiders.api import ApiSource
from prcrawl.spiders.base import SiteSpider
from prcrawl.spiders.pages import HtmlSource
from prcrawl.spiders.source import Source, item_requests_of
from prcrawl.urls.site import Site

logger = logging.getLogger(__name__)


class PullsSpider(SiteSpider):
    name = "prs"
    arguments: Arguments
    jobs: list[RepoJob]
    job: RepoJob
    _batches: Iterator[Sequence[PlanRequest]]
    _source: Source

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
        spider._source = ApiSource(spider) if arguments.source == "api" else HtmlSource(spider)
        if arguments.source == "api":
            spider.api_url, spider.token = api_url(arguments.base_url), find_token(crawler.settings)
            warn_of_token(spider.token)
        _fit_settings(crawler.settings, arguments)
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

    def _has_feed_failed(self) -> bool:
        stats = self.crawler.stats.get_stats()
        return any(name.startswith("feedexport/failed_count") for name in stats)

    def exit_status(self) -> int:
        return int(self._has_feed_failed() or any(job.report.exit_status != 0 for job in self.jobs))

    async def start(self) -> AsyncIterator[Request]:
        for request in self._source.requests(next(self._batches, ())):
            yield request

    def _next_batch(self) -> None:
        if batch := next(self._batches, None):
            for request in self._source.requests(batch):
                self.crawler.engine.crawl(request)
            raise DontCloseSpider

    def _all_batches(self) -> Iterator[Sequence[PlanRequest]]:
        for job in self.jobs:
            self.job = job
            yield from job.batches()
            job.finish()

    def finish(self) -> None:
        """Write out a repository that was cut short. A second call does nothing."""
        if self.job.report.finished_at is None:
            self.job.finish()

    def closed(self, reason: str) -> None:
        self.finish()

    def paused(self, seconds: float, *, is_new: bool) -> None:
        waits = self.job.report.waits
        waits["count"] += is_new
        waits["seconds"] = round(waits["seconds"] + seconds, 1)

    def blocked(self) -> None:
        self.job.stop(self.block_message)

    def _crashed(self, failure: Failure, response: Response | Failure | None) -> None:
        """Scrapy logs an exception and goes on. The page must not pass for read."""
        self.job.crashed(item_requests_of(getattr(response, "request", None)), failure.value)

    def _count_request(self, request: Request) -> None:
        self.job.report.requests += not request.meta.get("playwright")

    def _say_how_it_went(self) -> None:
        for job in self.jobs:
            folder = job.folder
            if job.report.finished_at is None:
                logger.warning("%s: not started.", job.report.repo)
                continue
            for level, line in closing_lines(job.report, folder):
                logger.log(level, "%s", line)
        if self._has_feed_failed():
            logger.error("A feed could not be written. The store is safe, so run this again.")
        if self.arguments.job:
            # Not logged, so that no log level hides it. A job's standard error goes to its log.
            reports = [job.report for job in self.jobs]
            print(verdict_line(reports, self.exit_status()), file=sys.stderr)


def _fit_settings(settings: BaseSettings, arguments: Arguments) -> None:
    if arguments.shard:
        # Together the shards go at one crawl's pace. A delay given with -s outranks this.
        delay = settings.getfloat("DOWNLOAD_DELAY") * arguments.shard.count
        settings.set("DOWNLOAD_DELAY", delay, priority="spider")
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
