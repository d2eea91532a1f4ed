"""What prcrawl's commands share: common options, output files and error handling."""

import argparse
import gzip
import io
import mimetypes
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO, NoReturn, cast

from prcrawl.arguments import configured
from prcrawl.arguments.repo_names import parse_repo
from prcrawl.arguments.values import one_of
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.files import ENDINGS, FOREIGN_ENDINGS, replacing
from prcrawl.redaction import hide_secrets, redacted
from prcrawl.store.database import STORAGE_ERRORS
from prcrawl.store.folders import check_writable, existing_folder

_TEXT_FORMATS = ("csv", "graphml", "json", "jsonl", "markdown", "shas", "table")
# Endings that are true of several formats, and so choose none of them.
_GENERAL_ENDINGS = {".txt": _TEXT_FORMATS, ".text": _TEXT_FORMATS, ".xml": ("graphml",)}
# Endings that say nothing about the format, such as those of `out.tmp`, `12.9.x` and `notes.v2`.
_NEUTRAL_ENDING = re.compile(r"|\.(bak|dat|log|out|tmp|x|v?[0-9]+|.*[^a-z0-9].*)")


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


def named_values(flag: str, pairs: list[str]) -> dict[str, str]:
    """Read the `NAME=VALUE` of each use of an option."""
    if not all("=" in pair for pair in pairs):
        _refuse(f"{flag} takes NAME=VALUE")
    return dict(pair.split("=", 1) for pair in pairs)


def _settings(opts: argparse.Namespace) -> dict[str, Any]:
    settings: dict[str, Any] = {"LOG_ENABLED": False, **named_values("-s", opts.set)}
    if opts.logfile:
        settings.update(LOG_ENABLED=True, LOG_FILE=opts.logfile)
    if opts.loglevel:
        settings.update(LOG_ENABLED=True, LOG_LEVEL=opts.loglevel)
    if opts.nolog:
        settings.update(LOG_ENABLED=False)
    return settings


def add_repeatable(parser: argparse.ArgumentParser, flag: str, metavar: str, about: str) -> None:
    """Add an option whose values make a list."""
    parser.add_argument(
        flag, action="append", default=[], metavar=metavar, help=f"{about} (repeatable)"
    )


def add_file_options(parser: argparse.ArgumentParser, *formats: str) -> None:
    """Add `-o` and `--format`. The first format is the default."""
    about = f"{', '.join(formats)} (by FILE's ending, else {formats[0]})"
    parser.add_argument("--format", help=about)
    parser.add_argument("-o", "--file", type=Path, help="where to write (standard output)")


def add_store_option(parser: argparse.ArgumentParser) -> None:
    about = "the crawl's root folder ($PRCRAWL_OUTPUT, or output)"
    parser.add_argument("--output", metavar="DIR", help=about)


def store_root(opts: argparse.Namespace, default: Path | str = "output") -> Path:
    root = opts.output or configured("PRCRAWL_OUTPUT", opts.settings) or default
    return Path(root).expanduser()


def store_folder(opts: argparse.Namespace, repo: str) -> Path:
    """Return the folder of a crawled repository, which is named as the user typed it."""
    return existing_folder(store_root(opts), parse_repo(repo).name)


@contextmanager
def destination(path: Path | None) -> Iterator[BinaryIO]:
    """Open the file that `-o` names, or standard output for none or `-`.

    A regular file appears whole or not at all, and is compressed if its name ends in `.gz`.
    """
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    path = path.expanduser()
    if path.is_dir():
        raise PrcrawlError(f"cannot write to {path}: it is a folder")
    if not path.exists():
        check_writable(Path(os.path.realpath(path)).parent)
    with replacing(path) as file:
        if path.name.strip().lower().endswith(".gz"):
            # With no name or time in the header, the same content gives the same bytes.
            with gzip.GzipFile(filename="", mode="wb", fileobj=file, mtime=0) as compressed:
                yield cast(BinaryIO, compressed)
        else:
            yield file
    print(f"Wrote {path}", file=sys.stderr)


def choose_format(path: Path | None, option: str | None, formats: Collection[str]) -> str:
    """Return the format to write: that of `--format`, else of the file's ending, else the first.

    A final `.gz` is ignored here, because `destination` compresses any format.
    """
    requested = choice("--format", option, formats) if option else None
    name = path.name.strip().lower().removesuffix(".gz") if path else ""
    ending = name[name.rindex(".") :] if "." in name else ""
    named = next((known for known in formats if ending in ENDINGS[known]), None)
    chosen = requested or named or next(iter(formats))
    if chosen == named:
        return chosen
    if chosen in _GENERAL_ENDINGS.get(ending, ()):
        return chosen
    if _NEUTRAL_ENDING.fullmatch(ending):
        return chosen
    if not requested:
        problem = f"the ending {ending} names no format that this command writes"
    elif _names_a_format(ending):
        problem = f"the ending {ending} contradicts --format {requested}"
    else:
        return requested
    choices = ", ".join(dict.fromkeys(ENDINGS[known][0] for known in formats))
    raise BadArgumentError(
        f"cannot write {path}: {problem}. Choose from {choices}, and add .gz to compress"
    )


def _names_a_format(ending: str) -> bool:
    # A new instance holds only Python's own table, which is the same on every machine.
    of_media = mimetypes.MimeTypes().types_map[True]
    return ending in chain(*ENDINGS.values(), _GENERAL_ENDINGS, FOREIGN_ENDINGS, of_media)
