"""What prcrawl's commands share: their base classes and error handling."""

import argparse
import io
import os
import sys
from abc import abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from scrapy.commands import ScrapyCommand

from prcrawl.addon import hide_secrets
from prcrawl.arguments import configured
from prcrawl.arguments.repo_names import parse_repo
from prcrawl.arguments.values import one_of
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.redaction import redacted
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


class Command(ScrapyCommand):
    """The base of prcrawl's commands. The first line of its module describes a command."""

    default_settings = {"LOG_ENABLED": False}  # noqa: RUF012

    def short_desc(self) -> str:
        return (sys.modules[type(self).__module__].__doc__ or "").splitlines()[0]

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        parser.prog = "prcrawl"
        parser.usage = (parser.usage or "").replace("scrapy", "prcrawl", 1)
        super().add_options(parser)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.settings is not None
        hide_secrets(self.settings)
        _make_stdout_take_any_text()
        with plain_errors():
            # An option's value is not quoted back, since it may be a password.
            if unknown := [arg.partition("=")[0] for arg in args if arg.startswith("--")]:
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
        """Return the folder of the crawled repository that the arguments name."""
        if len(args) != 1:
            raise BadArgumentError(f"expected {self.syntax()}")
        return existing_folder(Path(opts.output).expanduser(), parse_repo(args[0]).name)
