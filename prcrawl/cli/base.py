"""What prcrawl's commands share: common options and error handling."""

import argparse
import io
import os
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from prcrawl.arguments import configured
from prcrawl.arguments.repo_names import parse_repo
from prcrawl.arguments.values import one_of
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.redaction import hide_secrets, redacted
from prcrawl.store.database import STORAGE_ERRORS
from prcrawl.store.folders import existing_folder


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn an expected error into one message and an exit status, with no traceback."""
    try:
        yield
    except BrokenPipeError:
        # The reader, such as `| head`, has stopped. Discard the rest, or the flush at exit fails.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (PrcrawlError, *STORAGE_ERRORS) as error:
        print(redacted(f"prcrawl: {error}"), file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, PrcrawlError) else 1)


def choice(option: str, text: str, known: Collection[str]) -> str:
    """Return the known value that the text names, or raise an error that suggests one."""
    try:
        return one_of(*known)(text.strip())
    except ValueError as error:
        raise BadArgumentError(f"{option} {text!r} {error}") from None


def _make_stdout_take_any_text() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Windows gives a redirected stream a legacy code page, which lacks most characters.
        encoding = "utf-8" if sys.platform == "win32" else None
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")


def parse_options(parser: argparse.ArgumentParser, words: list[str]) -> argparse.Namespace:
    """Parse a command's words. `.settings` holds what Scrapy's own options ask for."""
    add = parser.add_argument_group("Scrapy's options").add_argument
    add("-s", "--set", action="append", default=[], metavar="NAME=VALUE", help="a setting")
    add("-L", "--loglevel", metavar="LEVEL", help="log any requests, from this level up")
    add("--logfile", metavar="FILE", help="log any requests to this file")
    add("--nolog", action="store_true", help="log nothing, as is the default")
    parser.error = _refuse  # type: ignore[method-assign]
    opts, surplus = parser.parse_known_intermixed_args(words)
    for word in surplus:
        # An option's value is not quoted back, since it may be a password.
        if word.startswith("-"):
            _refuse(f"unknown option {word.partition('=')[0]}")
    if surplus:
        _refuse(f"one argument too many: {surplus[0]}")
    opts.settings = _settings(opts)
    hide_secrets(opts.settings)
    _make_stdout_take_any_text()
    return opts


def _refuse(message: str) -> NoReturn:
    raise BadArgumentError(f"{message}; -h lists the options")


def _settings(opts: argparse.Namespace) -> dict[str, Any]:
    settings: dict[str, Any] = {"LOG_ENABLED": False}
    for pair in opts.set:
        name, equals, value = pair.partition("=")
        if not equals:
            _refuse("-s takes NAME=VALUE")
        settings[name] = value
    if opts.logfile:
        settings.update(LOG_ENABLED=True, LOG_FILE=opts.logfile)
    if opts.loglevel:
        settings.update(LOG_ENABLED=True, LOG_LEVEL=opts.loglevel)
    if opts.nolog:
        settings.update(LOG_ENABLED=False)
    return settings


def add_store_option(parser: argparse.ArgumentParser) -> None:
    about = "the crawl's root folder ($PRCRAWL_OUTPUT, or output)"
    parser.add_argument("--output", metavar="DIR", help=about)


def store_root(opts: argparse.Namespace) -> Path:
    root = opts.output or configured("PRCRAWL_OUTPUT", opts.settings) or "output"
    return Path(root).expanduser()


def store_folder(opts: argparse.Namespace, repo: str) -> Path:
    """Return the folder of a crawled repository, which is named as the user typed it."""
    return existing_folder(store_root(opts), parse_repo(repo).name)
