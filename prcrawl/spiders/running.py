"""Finds a spider, checks its arguments and settings, runs it, and says how it ended."""

import gc
import inspect
import logging
import sys
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from scrapy import Spider, signals
from scrapy.crawler import Crawler, CrawlerProcessBase
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.extensions.feedexport import FeedExporter
from scrapy.settings import BaseSettings, Settings
from scrapy.utils.defer import deferred_from_coro
from scrapy.utils.misc import load_object
from twisted.python.failure import Failure

from prcrawl.addon import count_enabled, enabled_components
from prcrawl.arguments import DECLARED, SCRAPYD_ARGUMENTS, Arguments
from prcrawl.arguments.values import as_texts, nearest
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.middlewares.blame import ERROR_COUNT, users_fault
from prcrawl.middlewares.robots import StrictRobotsMiddleware
from prcrawl.pipelines.store import StorePipeline
from prcrawl.redaction import without_credentials
from prcrawl.spiders.base import SiteSpider

logger = logging.getLogger(__name__)

_LARGER_THAN_A_PARSED_PAGE = 16 * 1024 * 1024
_FEED_EXTENSION = "prcrawl.extensions.feeds.ReplayFeedExporter"
_SCRAPYS_FEED_EXTENSION = "scrapy.extensions.feedexport.FeedExporter"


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
    process: CrawlerProcessBase, spider_class: type[Spider], arguments: Mapping[str, str]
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
    gc.set_threshold(20_000)


def has_feed_failed(crawler: Crawler) -> bool:
    failures = ("feedexport/failed_count", "feedexport/conflicts")
    return any(name.startswith(failures) for name in crawler.stats.get_stats())


def exit_status(crawler: Crawler) -> int:
    """Return 1 if a crawl did not finish, or a feed or a user's component failed, and else 0."""
    if crawler.stats.get_value(ERROR_COUNT):
        return 1
    if crawler.stats.get_value("finish_reason") == "start_error":
        return 1
    if has_feed_failed(crawler):
        return 1
    if isinstance(crawler.spider, SiteSpider):
        return int(any(job.report.exit_status != 0 for job in crawler.spider.jobs))
    return 0


def crawl_arguments(spider: Spider, base: type, given: Mapping[str, object]) -> dict[str, str]:
    """Return the arguments that are prcrawl's to parse, without those of a subclass of `base`.

    A subclass may also fix one of prcrawl's, as a class attribute or in its `__init__`.
    """
    attributes = {name: getattr(spider, name) for name in DECLARED if hasattr(spider, name)}
    subclasses = set(type(spider).__mro__) - set(base.__mro__)
    ours = {name: value for name, value in given.items() if not _is_for_subclass(name, subclasses)}
    texts = as_texts(ours | attributes)
    repo = texts.get("repo", "")
    if (clean := without_credentials(repo)) != repo:
        # Feeds' names and other components read the spider's attributes.
        vars(spider)["repo"] = clean
    return texts


def _is_for_subclass(name: str, subclasses: set[type]) -> bool:
    """Whether an argument belongs to a subclass, and is not one of prcrawl's, even misspelt."""
    if not subclasses:
        return False
    if name in (*DECLARED, *SCRAPYD_ARGUMENTS):
        return False
    for subclass in subclasses:
        if name in vars(subclass) | inspect.get_annotations(subclass):
            return True
        if name in inspect.signature(subclass).parameters:
            return True
    if "token" in name.lower():
        return False
    if get_close_matches(name.lower(), DECLARED, cutoff=0.8):
        return False
    logger.warning("The spider declares no argument %r. It is kept as an attribute.", name)
    return True


def check_components(settings: BaseSettings) -> None:
    """Refuse settings under which a crawl would seem to work and keep nothing."""
    for name in ("DOWNLOADER_MIDDLEWARES", "EXTENSIONS", "SPIDER_MIDDLEWARES"):
        enabled_components(settings, name)
    if not count_enabled(settings, "ITEM_PIPELINES", StorePipeline):
        raise BadArgumentError(
            "a crawl needs prcrawl.pipelines.store.StorePipeline, or a subclass of it, "
            "but ITEM_PIPELINES disables it"
        )
    if settings.getdict("FEEDS") or settings["FEED_URI"]:
        _check_feed_extensions(settings)
    robots = (StrictRobotsMiddleware, RobotsTxtMiddleware)
    has_robots_middleware = count_enabled(settings, "DOWNLOADER_MIDDLEWARES", robots)
    if settings.getbool("ROBOTSTXT_OBEY") and not has_robots_middleware:
        logger.warning("ROBOTSTXT_OBEY is on, but the middleware that obeys robots.txt is off.")


def _check_feed_extensions(settings: BaseSettings) -> None:
    has_ours = count_enabled(settings, "EXTENSIONS", load_object(_FEED_EXTENSION)) == 1
    # Scrapy's own is for other spiders, and `fit_settings` turns it off.
    has_another = count_enabled(settings, "EXTENSIONS", tuple(FeedExporter.__subclasses__()))
    if has_another or not has_ours:
        raise BadArgumentError(
            f"feeds need {_FEED_EXTENSION} in EXTENSIONS, and no second feed exporter"
        )


def fit_settings(settings: BaseSettings, arguments: Arguments) -> None:
    extensions = settings.getdict("EXTENSIONS")
    extensions.pop(FeedExporter, None)
    settings.set("EXTENSIONS", extensions | {_SCRAPYS_FEED_EXTENSION: None}, priority="cmdline")
    if arguments.shard:
        # Together the shards go at one crawl's pace. A delay given with -s outranks this.
        delay = settings.getfloat("DOWNLOAD_DELAY") * arguments.shard.count
        settings.set("DOWNLOAD_DELAY", delay, priority="spider")
        settings.set("PRCRAWL_SHARD_COUNT", arguments.shard.count, priority="spider")
    # There is one host, and a request that waits in the downloader delays Ctrl-C.
    concurrency = settings.getint("CONCURRENT_REQUESTS_PER_DOMAIN")
    settings.set("CONCURRENT_REQUESTS", concurrency, priority="addon")
    here = Path.cwd()
    if not any((parent / "scrapy.cfg").exists() for parent in (here, *here.parents)):
        # Outside a project, Scrapy would find no place for a relative folder, and cache nothing.
        folder = Path(".scrapy", settings["HTTPCACHE_DIR"]).resolve()
        settings.set("HTTPCACHE_DIR", str(folder), priority="cmdline")
    if settings.get("JOBDIR"):
        logger.warning("JOBDIR is ignored: the store already lets the same command go on.")
        settings.set("JOBDIR", None, priority="cmdline")
