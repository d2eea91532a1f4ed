"""Crawl a repository's pull requests: crawl prs -a repo=OWNER/NAME."""

import argparse
import gc
import re
from collections.abc import Iterator, Mapping
from textwrap import fill

from scrapy import Spider
from scrapy.commands import crawl
from scrapy.crawler import Crawler, CrawlerProcessBase
from scrapy.exceptions import UsageError
from scrapy.spiderloader import get_spider_loader
from scrapy.utils.defer import deferred_from_coro
from twisted.python.failure import Failure

from prcrawl.addon import hide_secrets
from prcrawl.arguments import DECLARED, nearest
from prcrawl.cli.base import plain_errors
from prcrawl.errors import BadArgumentError
from prcrawl.extensions.console import set_up_logging
from prcrawl.redaction import redacted
from prcrawl.spiders.base import SiteSpider, exit_status

_LARGER_THAN_A_PAGES_TREE = 16 * 1024 * 1024


class Command(crawl.Command):
    """Replaces Scrapy's command, which exits 0 even when the crawl failed."""

    def syntax(self) -> str:
        return "prs -a repo=OWNER/NAME [-a NAME=VALUE ...] [options]"

    def short_desc(self) -> str:
        return "Crawl a repository's pull requests"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
        parser.epilog = "\n".join(["arguments, each as -a NAME=VALUE:", *_argument_lines()])

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        try:
            super().process_options(args, opts)
        except UsageError as error:
            # Scrapy quotes what follows the last colon of a feed's URL, which may be a password.
            raise UsageError(re.sub(r"[^\s']*@", "", redacted(str(error)))) from None
        assert self.settings is not None
        hide_secrets(self.settings)
        with plain_errors():
            if len(args) != 1:
                raise BadArgumentError(f"expected: {self._usage()}")
            self._spider_class = self.spider_class(args[0])
        if issubclass(self._spider_class, SiteSpider):
            set_up_logging(self.settings)

    def spider_class(self, name: str) -> type[Spider]:
        assert self.settings is not None
        loader = get_spider_loader(self.settings)
        if name not in loader.list():
            raise BadArgumentError(
                f"there is no spider {name!r}; {nearest(name, loader.list())}; "
                f"expected: {self._usage()}"
            )
        return loader.load(name)

    def _usage(self) -> str:
        return f"{type(self).__module__.rpartition('.')[2]} {self.syntax()}"

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.crawler_process is not None
        with plain_errors():
            crawler = run_spider(self.crawler_process, self._spider_class, opts.spargs)
        self.exitcode = exit_status(crawler)


def run_spider(
    process: CrawlerProcessBase, spider_class: type[Spider], arguments: Mapping[str, str]
) -> Crawler:
    """Run a spider to its end. Raise the error that kept it from starting, if there is one."""
    crawler = process.create_crawler(spider_class)
    failures: list[Failure] = []
    deferred_from_coro(process.crawl(crawler, **arguments)).addErrback(failures.append)
    prepare_for_large_pages()
    process.start()
    for failure in failures:
        failure.raiseException()
    return crawler


def prepare_for_large_pages() -> None:
    """Tune this process's memory handling for parsing one large page after another."""
    # Once glibc has seen a block this large freed, it keeps smaller ones for reuse. Otherwise it
    # returns each page's memory to the system and faults it in again, which doubles parsing time.
    bytes(_LARGER_THAN_A_PAGES_TREE)
    # The objects made at start-up live to the end, so the collector can skip them.
    gc.freeze()


def _argument_lines() -> Iterator[str]:
    for name, about in DECLARED.items():
        meaning = re.sub(r"\]\([^)]*\)|[`\[]", "", about["meaning"])
        default = f" Default: {about['default']}." if about["default"] else ""
        yield fill(
            meaning + default, 79, initial_indent=f"  {name:<12}", subsequent_indent=" " * 14
        )
