"""The `prs` spider: turns the plan's batches into requests, and responses into items."""

import logging
import sys
from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from scrapy import Request, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider
from scrapy.http import Response
from twisted.python.failure import Failure

from prcrawl.api.access import api_url, find_token, warn_of_token
from prcrawl.arguments import Arguments, parse_arguments, parse_value
from prcrawl.arguments.repo_names import RepoChoice, without_repeats
from prcrawl.errors import FetchError
from prcrawl.git.opening import check_path
from prcrawl.items import Cause, Page
from prcrawl.middlewares.blame import FaultWatcher
from prcrawl.middlewares.throttle import throttle_of
from prcrawl.plan.job import OwnerJob, RepoJob
from prcrawl.report.states import note_started
from prcrawl.report.summary import closing_lines, next_command, total_lines
from prcrawl.scheduling.tasks import verdict_line
from prcrawl.spiders.api_source import ApiSource
from prcrawl.spiders.base import SiteSpider
from prcrawl.spiders.html_source import HtmlSource, PageReader
from prcrawl.spiders.running import (
    check_components,
    crawl_arguments,
    exit_status,
    fit_settings,
    has_feed_failed,
)
from prcrawl.spiders.source import Source
from prcrawl.store.folders import check_writable
from prcrawl.store.runs import Problem, RunReport
from prcrawl.urls import host_of, origin_of, ref_of
from prcrawl.urls.site import Site

logger = logging.getLogger(__name__)


class PullsSpider(SiteSpider):
    name = "prs"
    arguments: Arguments
    jobs: list[RepoJob]
    _source: Source
    _has_started = False

    @classmethod
    def from_crawler(cls, crawler: Crawler, *args: Any, **kwargs: Any) -> Self:
        spider = super().from_crawler(crawler, *args, **kwargs)
        given = crawl_arguments(spider, PullsSpider, kwargs)
        # `scrapy fetch` and `parse` replace `start`, and `scrapy shell` freezes the settings first.
        if cls.start.__module__.startswith("scrapy.") or (crawler.settings.frozen and not given):
            names = given.keys() & {"keep", "render"}
            values = {name: parse_value(name, given[name]) for name in names}
            spider.arguments = Arguments(repo=(), **values)
        else:
            spider._prepare_crawl(parse_arguments(given, crawler.settings))
        return spider

    @classmethod
    def handles_request(cls, request: Request) -> bool:
        """Let `scrapy parse URL` find this spider. A subclass would make the choice ambiguous."""
        return cls is PullsSpider and ref_of(request.url, origin_of(request.url)) is not None

    def _prepare_crawl(self, arguments: Arguments) -> None:
        """Refuse whatever would make the crawl fail later, and set up a job for each repository."""
        self.arguments = arguments
        self.site = Site(arguments.base_url)
        if arguments.source == "api":
            self.api_url, self.token = api_url(arguments.base_url), find_token(self.settings)
            warn_of_token(self.token)
            self._source = ApiSource(self)
        else:
            self._source = HtmlSource(self, self._reader)
        if isinstance(arguments.git, Path):
            check_path(arguments.git)
        check_components(self.settings)
        self._warn_of_unused_methods()
        check_writable(arguments.output)
        fit_settings(self.settings, arguments)
        self.jobs = list(map(self._new_job, arguments.repo))
        self.job = self.jobs[0]
        self.faults = FaultWatcher(self.crawler)
        logging.root.addHandler(self.faults)
        connect = self.crawler.signals.connect
        connect(self._close_with_outcome, signals.spider_idle)
        connect(self._source.cancel, signals.spider_closed)
        connect(self._count_request, signals.request_reached_downloader)
        connect(self._spider_crashed, signals.spider_error)
        connect(self._pipeline_crashed, signals.item_error)
        connect(self._log_summary, signals.engine_stopped)

    def _warn_of_unused_methods(self) -> None:
        if type(self).parse is not PullsSpider.parse:
            logger.warning("A crawl does not call `parse`. To read a page, override `parse_extra`.")
        if self.arguments.source == "api" and type(self).parse_extra is not PullsSpider.parse_extra:
            logger.warning("`parse_extra` is not called, since source=api reads no pages.")

    def _new_job(self, choice: RepoChoice) -> RepoJob:
        job_class = OwnerJob if choice.is_whole_owner else RepoJob
        job = job_class(choice, self.arguments, self.site, self.settings, self._delay)
        # Scrapyd names each egg after the version that it was deployed as.
        home = Path(__file__).parents[2]
        if home.suffix == ".egg":
            job.report.egg = home.stem
        return job

    @property
    def reports(self) -> list[RunReport]:
        """The report of each repository, and of each owner whose list was not read whole."""
        return [job.report for job in self.jobs if not job.has_listed_owner]

    @cached_property
    def _reader(self) -> PageReader:
        return PageReader(self, self.arguments.render)

    async def start(self) -> AsyncIterator[Any]:
        """Carry out each job's plan. A page is stored by the time that its `yield` returns."""
        for job in self.jobs:
            job.claim_report()
            note_started(self.arguments.output, job.choice.name, self.arguments.shard)
        self._has_started = True
        for job in self._jobs_in_turn():
            self.job = job
            for batch in job.batches():
                async for page in self._source.pages(batch):
                    yield page
            self.finish_job()

    async def parse(self, response: Response, **kwargs: Any) -> AsyncIterator[Page]:
        """Read one pull request, issue or commit. Only `scrapy parse` uses this callback."""
        origin = origin_of(response.url)
        if not self.jobs:
            self.site = Site(origin)
        try:
            if ref := ref_of(response.url, origin):
                response = await self.classic_if_overview(response)
                yield await self._reader.read(response, ref)
            else:
                logger.error("%s is not a pull request, an issue or a commit.", response.url)
        except FetchError as error:
            logger.error("Cannot read %s: %s.", response.url, error.detail)

    def _close_with_outcome(self) -> None:
        outcomes = {job.report.outcome for job in self.jobs}
        if outcomes - {"finished", "incomplete"}:
            raise CloseSpider("stopped")
        if "incomplete" in outcomes:
            raise CloseSpider("incomplete")

    def _jobs_in_turn(self) -> Iterator[RepoJob]:
        # Owners come first, so that a repository which is also named by itself is crawled once.
        yield from [job for job in self.jobs if job.choice.is_whole_owner]
        named = {job.choice.name.lower(): job for job in self.jobs}
        choices = [choice for job in self.jobs for choice in (job.choice, *job.found)]
        self.jobs = []
        for choice in without_repeats(choices):
            if (job := named.get(choice.name.lower())) is None:
                job = self._new_job(choice)
                job.claim_report()
            job.choice = replace(job.choice, numbers=choice.numbers)
            self.jobs.append(job)
        yield from [job for job in self.jobs if not job.choice.is_whole_owner]

    def _delay(self) -> float:
        return throttle_of(self.crawler, host_of(self.site.base_url)).delay

    def finish_job(self) -> None:
        """Write the current repository's tables and count them, unless that is done already."""
        if not self._has_started:
            return
        if self.job.report.finished_at is not None:
            return
        if fault := self.faults.unreported:
            self.faults.unreported = None
            url = self.site.public_url(f"/{self.job.report.repo}")
            self.job.report.failures.append(Problem(None, url, Cause.BUG, fault))
        self.job.finish()
        if self.job.has_listed_owner:
            return
        report, stats = self.job.report, self.crawler.stats
        stats.inc_value(f"prcrawl/repos/{report.outcome}")
        stats.inc_value("prcrawl/failures", len(report.failures))
        stats.inc_value("prcrawl/incomplete", report.incomplete)
        for table, count in report.counts.items():
            stats.inc_value(f"prcrawl/rows/{table}", count)

    def closed(self, reason: str) -> None:
        # The store's pipeline has done this, unless another pipeline failed to close before it.
        self.finish_job()
        for job in self.jobs:
            if job.report.finished_at is None:
                job.abandon()

    def blame(self, error: BaseException | None) -> str:
        detail = super().blame(error)
        # The caller fails a page or stops the job with it.
        if self.jobs and self.faults.unreported == detail:
            self.faults.unreported = None
        return detail

    def _spider_crashed(self, failure: Failure) -> None:
        self.job.crashed((), self.blame(failure.value))

    def _pipeline_crashed(self, failure: Failure) -> None:
        """Fail the pages behind an exception, which Scrapy would only log."""
        self.job.crashed(self._source.being_stored, self.blame(failure.value))

    def _count_request(self) -> None:
        self.job.report.requests += 1

    def _log_summary(self) -> None:
        logging.root.removeHandler(self.faults)
        for job in self.jobs:
            if job.report.finished_at is None:
                logger.warning("%s: not started.", job.report.repo)
            elif not job.has_listed_owner:
                for level, line in closing_lines(job.report, job.folder):
                    logger.log(level, "%s", line)
        reports = [job.report for job in self.jobs]
        if self.arguments.is_for_many:
            for level, line in total_lines(reports):
                logger.log(level, "%s", line)
        if self.faults.unreported:
            logger.error("As the crawl closed, %s.", self.faults.unreported)
        elif has_feed_failed(self.crawler):
            logger.error("A feed could not be written. The store is safe, so run this again.")
        elif not self.arguments.job and (command := next_command(self.arguments, self.reports)):
            logger.info("Next, try: %s", command)
        if self.arguments.job:
            # Not logged, so that no log level hides it. A job's standard error goes to its log.
            print(verdict_line(reports, exit_status(self.crawler)), file=sys.stderr)
