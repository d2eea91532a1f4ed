"""Crawl a GitHub repository's pull requests into tables."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any

__version__ = "0.1.0"


def crawl(
    repo: object = None, *, settings: Mapping[str, Any] | None = None, **arguments: object
) -> Any:
    """Crawl `repo`, and return what run.json holds, with `.outcome`; for several, a list of those.

    `arguments` are those of `-a`, and `settings` those of `-s`. A wrong one raises
    `BadArgumentError` before any request, and a feed that was not written raises `PrcrawlError`.
    A crawl that fails raises nothing: its `.outcome` says so.
    """
    # Imported on first use, since it brings in Scrapy, which is slow to load.
    return import_module("prcrawl.scripting").run_crawl({"repo": repo, **arguments}, settings or {})
