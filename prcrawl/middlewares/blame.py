"""Tells an exception in a user's component from one in prcrawl."""

import logging
from traceback import walk_tb

from scrapy.crawler import Crawler

from prcrawl.redaction import redacted

ERROR_COUNT = "prcrawl/component_errors"

_COMPONENTS = ("DOWNLOADER_MIDDLEWARES", "EXTENSIONS", "ITEM_PIPELINES", "SPIDER_MIDDLEWARES")


def users_fault(error: BaseException | None, crawler: Crawler) -> str | None:
    """Say which of the user's functions raised this error, or return None if none did.

    The innermost frame that is either the user's or prcrawl's decides, since each calls the other.
    """
    if error is None:
        return None
    packages = _users_packages(crawler)
    function = None
    for frame, _ in walk_tb(error.__traceback__):
        module = frame.f_globals.get("__name__", "")
        if _package_of(module) == "prcrawl":
            function = None
        elif _package_of(module) in packages:
            function = function or f"{module}.{frame.f_code.co_qualname}"
    if function is None:
        return None
    return redacted(f"your {function} raised {type(error).__name__}: {error}")


def _users_packages(crawler: Crawler) -> set[str]:
    components = list(crawler.spidercls.__mro__)
    for setting in _COMPONENTS:
        components += crawler.settings.getdict(setting)
    # A script may connect a plain function to a signal.
    packages = {"__main__"}
    for component in components:
        path = component if isinstance(component, str) else component.__module__
        packages.add(_package_of(path))
    return packages - {"scrapy"}


def _package_of(path: str) -> str:
    return path.partition(".")[0]


class FaultWatcher(logging.Handler):
    """Notes the user's exceptions that are logged, which is all that Scrapy does with most."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(logging.ERROR)
        self._crawler = crawler
        # The first fault that no run.json has accounted for.
        self.unreported: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        # What users log by themselves, they have handled.
        if not record.exc_info:
            return
        if _package_of(record.name) not in ("scrapy", "prcrawl"):
            return
        if getattr(record, "spider", None) not in (None, self._crawler.spider):
            return
        if fault := users_fault(record.exc_info[1], self._crawler):
            self._crawler.stats.inc_value(ERROR_COUNT)
            self.unreported = self.unreported or fault
