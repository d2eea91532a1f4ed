"""What a crawl shows: short lines above a progress bar on a terminal, and plain logs elsewhere."""

import logging
import sys
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING, cast

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import NotConfigured
from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings
from scrapy.utils.asyncio import create_looping_call

from prcrawl.middlewares.base import Component
from prcrawl.middlewares.throttle import throttle_of
from prcrawl.spiders.base import is_crawl
from prcrawl.spiders.prs import PullsSpider
from prcrawl.times import duration
from prcrawl.urls import host_of

if TYPE_CHECKING:
    from rich.console import Console

_START_UP_LOGGERS = ("scrapy.addons", "scrapy.crawler", "scrapy.middleware", "scrapy.utils.log")


@cache
def terminal() -> "Console":
    # Imported here so that a scheduled job does not pay for it.
    from rich.console import Console

    return Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


class _TerminalHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        spider_name = getattr(getattr(record, "spider", None), "name", None)
        is_ours = record.name.startswith("prcrawl") or record.name == spider_name
        if is_ours or record.levelno >= logging.WARNING:
            style = {logging.WARNING: "yellow", logging.ERROR: "red"}.get(record.levelno)
            terminal().print(self.format(record), style=style)


def _is_not_start_up_detail(record: logging.LogRecord) -> bool:
    return record.levelno > logging.INFO or str(record.msg).startswith("Received")


def set_up_logging(settings: BaseSettings) -> None:
    """Quieten Scrapy's log, unless the user has set a log option."""
    options = ("LOG_LEVEL", "LOG_ENABLED")
    if any((settings.getpriority(name) or 0) > SETTINGS_PRIORITIES["project"] for name in options):
        return
    if sys.stderr.isatty():
        settings.set("PRCRAWL_PROGRESS", True, priority="command")
        if not settings["LOG_FILE"]:
            settings.set("LOG_ENABLED", False, priority="command")
        logging.root.addHandler(_TerminalHandler(logging.INFO))
    for name in _START_UP_LOGGERS:
        logging.getLogger(name).addFilter(_is_not_start_up_detail)


class ProgressBar(Component):
    def __init__(self, crawler: Crawler) -> None:
        if not (is_crawl(crawler) and crawler.settings.getbool("PRCRAWL_PROGRESS")):
            raise NotConfigured
        from rich import progress

        super().__init__(crawler)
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
        crawler.signals.connect(self.open, signals.spider_opened)
        crawler.signals.connect(self.close, signals.spider_closed)

    def open(self) -> None:
        self.bar.start()
        self.loop.start(0.25)

    def update(self) -> None:
        spider = cast("PullsSpider", self.crawler.spider)
        progress = spider.job.progress
        left = progress.seconds_left()
        note = f"about {duration(left)} left" if left else ""
        throttle = throttle_of(self.crawler, host_of(spider.site.base_url))
        if (pause := throttle.paused_until - monotonic()) > 0:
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
