"""Crawl a GitHub repository's pull requests into tables."""

from collections.abc import Iterable, Mapping
from importlib import import_module
from os import PathLike
from typing import Any

__version__ = "0.3.0"


def crawl(
    repo: object = None,
    *,
    spider: str | type = "prs",
    settings: Mapping[str, Any] | None = None,
    **arguments: object,
) -> Any:
    """Crawl `repo`, and return what run.json holds, with `.outcome`; for several, a list of those.

    `arguments` are those of `-a`, and `settings` those of `-s`. A wrong one raises
    `BadArgumentError` before any request, and a feed that was not written raises `PrcrawlError`.
    `spider` is a subclass of `PullsSpider`, or its name or import path.
    A crawl that fails raises nothing: its `.outcome` says so.
    """
    # Imported on first use, so that the command line starts quickly.
    return import_module("prcrawl.scripting").run_crawl(
        spider, {"repo": repo, **arguments}, settings or {}
    )


def load(
    repo: str | Iterable[str] | None = None,
    output: str | PathLike[str] = "output",
    *,
    bots: str | PathLike[str] | Iterable[str] | None = None,
) -> Any:
    """Return a stored crawl's tables as pandas data frames: `.pulls`, `.events` and so on.

    `repo` is one name, a list of names, or None for all in `output`. `bots` is a file or a list of
    further logins that `.pull_metrics` takes for bots. A missing store raises `PrcrawlError`.
    """
    return import_module("prcrawl.loading").load_frames(repo, output, bots)
