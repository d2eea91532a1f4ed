"""What prcrawl's commands share: one message and an exit status, never a traceback."""

import argparse
import os
import sqlite3
import sys
from abc import abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from scrapy.commands import ScrapyCommand

from prcrawl.arguments import configured, one_of
from prcrawl.arguments.repo_names import parse_repo
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.store.folders import check_writable, existing_folder, replacing


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        # `| head` has seen enough. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (PrcrawlError, OSError, sqlite3.Error) as error:
        print(f"prcrawl: {error}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, PrcrawlError) else 1)


def choice(option: str, text: str, known: Collection[str]) -> str:
    try:
        return one_of(*known)(text.strip())
    except ValueError as error:
        raise BadArgumentError(f"{option} {text!r} {error}") from None


@contextmanager
def destination(path: Path | None) -> Iterator[BinaryIO]:
    """A file that appears whole or not at all, or else standard output."""
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    path = path.expanduser()
    if path.is_dir():
        raise PrcrawlError(f"cannot write to {path}: it is a folder")
    check_writable(path.parent)
    with replacing(path) as file:
        yield file
    print(f"Wrote {path}", file=sys.stderr)


class Command(ScrapyCommand):
    default_settings = {"LOG_ENABLED": False}  # noqa: RUF012

    def short_desc(self) -> str:
        return (sys.modules[type(self).__module__].__doc__ or "").splitlines()[0]

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        parser.prog = "prcrawl"
        parser.usage = (parser.usage or "").replace("scrapy", "prcrawl", 1)
        super().add_options(parser)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        with plain_errors():
            if unknown := [arg for arg in args if arg.startswith("--")]:
                raise BadArgumentError(f"unknown option {unknown[0]}; -h lists the options")
            self.exitcode = self.execute(args, opts) or 0

    @abstractmethod
    def execute(self, args: list[str], opts: argparse.Namespace) -> int | None:
        """Do the work, and return the exit status if it is not 0."""


class StoreCommand(Command):
    """A command that works on what a crawl stored, with no request."""

    requires_crawler_process = False

    def syntax(self) -> str:
        return "OWNER/NAME [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        assert self.settings is not None
        parser.add_argument(
            "--output",
            metavar="DIR",
            default=configured("PRCRAWL_OUTPUT", self.settings) or "output",
            help="the crawl's root folder (%(default)s)",
        )

    def folder(self, args: list[str], opts: argparse.Namespace) -> Path:
        if len(args) != 1:
            raise BadArgumentError(f"expected {self.syntax()}")
        return existing_folder(Path(opts.output).expanduser(), parse_repo(args[0]).name)
