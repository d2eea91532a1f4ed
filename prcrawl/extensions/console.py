"""Where messages go: short lines above a progress bar on a terminal, plain logs elsewhere."""

import logging
import sys
from functools import cache
from typing import TYPE_CHECKING

from scrapy.settings import SETTINGS_PRIORITIES, BaseSettings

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
