"""A progress bar with the time left, on a terminal."""

from time import monotonic
from typing import Self, cast

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.utils.asyncio import create_looping_call

from prcrawl.extensions.console import terminal
from prcrawl.spiders.base import SiteSpider
from prcrawl.spiders.prs import PullsSpider
from prcrawl.times import duration


class ProgressBar:
    def __init__(self, crawler: Crawler) -> None:
        from rich import progress

        self.crawler = crawler
        self.bar = progress.Progress(
            progress.SpinnerColumn(),
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.fields[note]}", markup=False),
            console=terminal(),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=4,
        )
        self.task = self.bar.add_task("Starting", total=None, note="")
        self.loop = create_looping_call(self.update)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        has_jobs = isinstance(crawler.spider, SiteSpider) and crawler.spider.jobs
        if not (has_jobs and crawler.settings.getbool("PRCRAWL_PROGRESS")):
            raise NotConfigured
        extension = cls(crawler)
        crawler.signals.connect(extension.open, signals.spider_opened)
        crawler.signals.connect(extension.close, signals.spider_closed)
        return extension

    def open(self, spider: Spider) -> None:
        self.bar.start()
        self.loop.start(0.25)

    def update(self) -> None:
        spider = cast("PullsSpider", self.crawler.spider)
        progress = spider.job.progress
        left = progress.seconds_left()
        note = f"about {duration(left)} left" if left else ""
        if (pause := spider.throttle.paused_until - monotonic()) > 0:
            note = f"rate limited, waiting {duration(pause)}"
        if spider.is_stopping() and progress.done:
            note = "stopping; what was read is kept"
        self.bar.tasks[0].total = progress.total
        self.bar.reset(
            self.task,
            description=f"{spider.job.report.repo}  {progress.phase}",
            completed=min(progress.done, progress.total or progress.done),
            note=note,
        )

    def close(self) -> None:
        self.loop.stop()
        self.bar.stop()
