"""Runs a spider to its end, and says how it ended."""

import gc
import logging
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scrapy import Spider, signals
from scrapy.crawler import Crawler
from scrapy.settings import Settings
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.misc import load_object
from twisted.python.failure import Failure

from prcrawl.arguments.values import nearest
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.middlewares.blame import ERROR_COUNT, users_fault
from prcrawl.spiders.base import SiteSpider

if TYPE_CHECKING:
    from scrapy.crawler import CrawlerProcessBase

logger = logging.getLogger(__name__)

_LARGER_THAN_A_PARSED_PAGE = 16 * 1024 * 1024


def project_settings(overrides: Mapping[str, Any]) -> Settings:
    """Return prcrawl's settings, with the overrides ranked as those of `-s` are."""
    settings = Settings()
    settings.setmodule("prcrawl.settings")
    settings.update(overrides, priority="cmdline")
    return settings


def find_spider(name: str, settings: Settings) -> type[Spider]:
    """Return the spider of this name in SPIDER_MODULES, or the class at this import path."""
    loader = load_object(settings["SPIDER_LOADER_CLASS"]).from_settings(settings.frozencopy())
    if name in loader.list():
        spider_class: type[Spider] = loader.load(name)
        return spider_class
    if "." not in name:
        raise BadArgumentError(
            f"there is no spider {name!r}; {nearest(name, loader.list())} "
            "(name a class of your own as MODULE.CLASS)"
        )
    sys.path.append(str(Path.cwd()))
    try:
        found: object = load_object(name)
    except (ImportError, NameError, ValueError) as error:
        raise BadArgumentError(f"cannot load {name} as MODULE.CLASS: {error}") from None
    if not (isinstance(found, type) and issubclass(found, Spider)):
        raise BadArgumentError(f"{name} is not a spider's class")
    return found


def run_spider(
    process: "CrawlerProcessBase", spider_class: type[Spider], arguments: Mapping[str, str]
) -> Crawler:
    """Run a spider to its end. Raise the error that kept it from starting, if there is one."""
    crawler = process.create_crawler(spider_class)
    feeds = []

    def note_feeds(slots: list[object]) -> None:
        feeds.extend(slots)

    crawler.signals.connect(note_feeds, signals.feed_slots_initialized)
    failures: list[Failure] = []
    deferred_from_coro(process.crawl(crawler, **arguments)).addErrback(failures.append)
    prepare_for_large_pages()
    process.start()
    for failure in failures:
        fault = users_fault(failure.value, crawler)
        if fault is None or isinstance(failure.value, PrcrawlError):
            failure.raiseException()
        logger.error("The crawl could not start.", exc_info=failure.value)
        raise PrcrawlError(fault)
    # Another spider has Scrapy's own exporter, which only logs a feed that it cannot open.
    has_own_writer = issubclass(spider_class, SiteSpider)
    if not has_own_writer and len(feeds) < len(crawler.settings.getdict("FEEDS")):
        crawler.stats.inc_value("feedexport/failed_count/unopened")
    return crawler


def prepare_for_large_pages() -> None:
    """Tune this process's memory handling for parsing one large page after another."""
    # Once glibc has seen a block this large freed, it keeps smaller ones for reuse. Otherwise it
    # returns each page's memory to the system and faults it in again, which doubles parsing time.
    bytes(_LARGER_THAN_A_PARSED_PAGE)
    # The objects made at start-up live to the end, so the collector can skip them.
    gc.freeze()


def has_feed_failed(crawler: Crawler) -> bool:
    failures = ("feedexport/failed_count", "feedexport/conflicts")
    return any(name.startswith(failures) for name in crawler.stats.get_stats())


def exit_status(crawler: Crawler) -> int:
    """Return 1 if a crawl did not finish, or a feed or a user's component failed, and else 0."""
    if crawler.stats.get_value(ERROR_COUNT):
        return 1
    jobs = crawler.spider.jobs if isinstance(crawler.spider, SiteSpider) else ()
    is_unfinished = any(job.report.exit_status != 0 for job in jobs)
    has_not_started = crawler.stats.get_value("finish_reason") == "start_error"
    return int(is_unfinished or has_not_started or has_feed_failed(crawler))
