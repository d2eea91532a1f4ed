"""Checks a crawl's arguments and components, and fits the settings to them, before any request."""

import inspect
import logging
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path

from scrapy import Spider
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.extensions.feedexport import FeedExporter
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from prcrawl.addon import count_enabled, enabled_components
from prcrawl.arguments import DECLARED, SCRAPYD_ARGUMENTS, Arguments
from prcrawl.arguments.values import as_texts
from prcrawl.errors import BadArgumentError
from prcrawl.middlewares.robots import StrictRobotsMiddleware
from prcrawl.pipelines.store import StorePipeline
from prcrawl.redaction import without_credentials

logger = logging.getLogger(__name__)

_FEED_EXTENSION = "prcrawl.extensions.feeds.ReplayFeedExporter"
_SCRAPYS_FEED_EXTENSION = "scrapy.extensions.feedexport.FeedExporter"


def crawl_arguments(spider: Spider, base: type, given: Mapping[str, object]) -> dict[str, str]:
    """Return the arguments that are prcrawl's to parse, without those of a subclass of `base`.

    A subclass may also fix one of prcrawl's, as a class attribute or in its `__init__`.
    """
    attributes = {name: getattr(spider, name) for name in DECLARED if hasattr(spider, name)}
    subclasses = [each for each in type(spider).__mro__ if each not in base.__mro__]
    ours = {name: value for name, value in given.items() if not _is_for_subclass(name, subclasses)}
    texts = as_texts(ours | attributes)
    repo = texts.get("repo", "")
    if (clean := without_credentials(repo)) != repo:
        # Feeds' names and other components read the spider's attributes.
        vars(spider)["repo"] = clean
    return texts


def _is_for_subclass(name: str, subclasses: list[type]) -> bool:
    """Whether an argument belongs to a subclass, and is not one of prcrawl's, even misspelt."""
    if not subclasses or name in DECLARED or name in SCRAPYD_ARGUMENTS:
        return False
    for each in subclasses:
        declared = vars(each) | inspect.get_annotations(each)
        if name in declared or name in inspect.signature(each).parameters:
            return True
    if "token" in name.lower() or get_close_matches(name.lower(), DECLARED, cutoff=0.8):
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
    if settings.getbool("ROBOTSTXT_OBEY") and not count_enabled(
        settings, "DOWNLOADER_MIDDLEWARES", robots
    ):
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
