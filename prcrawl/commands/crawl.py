"""Crawl a repository's pull requests: crawl prs -a repo=OWNER/NAME."""

import argparse
import re
from collections.abc import Iterator
from textwrap import fill

from scrapy.commands import crawl

from prcrawl.api.access import api_url, find_token
from prcrawl.arguments import DECLARED, parse_arguments
from prcrawl.cli.base import plain_errors
from prcrawl.errors import BadArgumentError
from prcrawl.extensions.console import set_up_logging
from prcrawl.extensions.feed_items import check_feed_paths
from prcrawl.memory import prepare_for_large_pages
from prcrawl.spiders.prs import PullsSpider
from prcrawl.store.folders import check_writable


class Command(crawl.Command):
    """Scrapy's command, which exits 0 whatever happened, with an exit status that tells."""

    def syntax(self) -> str:
        return "prs -a repo=OWNER/NAME [-a NAME=VALUE ...] [options]"

    def short_desc(self) -> str:
        return "Crawl a repository's pull requests"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.formatter_class = argparse.RawDescriptionHelpFormatter
        parser.epilog = "\n".join(["arguments, each as -a NAME=VALUE:", *_argument_lines()])

    def process_options(self, args: list[str], opts: argparse.Namespace) -> None:
        super().process_options(args, opts)
        assert self.settings is not None
        with plain_errors():
            if args != [PullsSpider.name]:
                raise BadArgumentError("expected: crawl prs -a repo=OWNER/NAME [-a NAME=VALUE ...]")
            arguments = parse_arguments(opts.spargs, self.settings)
            if arguments.source == "api":
                api_url(arguments.base_url)
                find_token(self.settings)
            check_writable(arguments.output)
            check_feed_paths(self.settings)
        set_up_logging(self.settings)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.crawler_process is not None
        crawler = self._create_crawler(PullsSpider)
        self.crawler_process.crawl(crawler, **opts.spargs)
        prepare_for_large_pages()
        self.crawler_process.start()
        spider = crawler.spider
        failed = self.crawler_process.bootstrap_failed
        self.exitcode = 1 if failed or not isinstance(spider, PullsSpider) else spider.exit_status()


def _argument_lines() -> Iterator[str]:
    for name, about in DECLARED.items():
        meaning = re.sub(r"\]\([^)]*\)|[`\[]", "", about["meaning"])
        default = f" Default: {about['default']}." if about["default"] else ""
        yield fill(
            meaning + default, 79, initial_indent=f"  {name:<12}", subsequent_indent=" " * 14
        )
