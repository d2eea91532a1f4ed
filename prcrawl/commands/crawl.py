"""Crawl a repository's pull requests: crawl prs -a repo=OWNER/NAME."""

import argparse
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from textwrap import fill

from scrapy import Spider
from scrapy.commands import BaseRunSpiderCommand
from scrapy.exceptions import UsageError
from scrapy.settings import Settings

from prcrawl.addon import enabled_components
from prcrawl.arguments import DECLARED, configured, parse_value
from prcrawl.cli.base import plain_errors
from prcrawl.errors import BadArgumentError
from prcrawl.extensions.progress import set_up_logging
from prcrawl.redaction import hide_secrets, redacted
from prcrawl.report.states import note_scheduled
from prcrawl.spiders.base import SiteSpider
from prcrawl.spiders.running import exit_status, find_spider, run_spider


class Command(BaseRunSpiderCommand):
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
            if args == ["prs"] and "_job" in opts.spargs:
                _note_job(opts.spargs, self.settings)
            if len(args) != 1:
                name = type(self).__module__.rpartition(".")[2]
                raise BadArgumentError(f"expected: {name} {self.syntax()}")
            # Scrapy loads these before any spider could check them.
            enabled_components(self.settings, "ADDONS")
            self._spider_class = self.spider_class(args[0])
        if issubclass(self._spider_class, SiteSpider):
            set_up_logging(self.settings)

    def spider_class(self, name: str) -> type[Spider]:
        assert self.settings is not None
        return find_spider(name, self.settings)

    def run(self, args: list[str], opts: argparse.Namespace) -> None:
        assert self.crawler_process is not None
        with plain_errors():
            crawler = run_spider(self.crawler_process, self._spider_class, opts.spargs)
        self.exitcode = exit_status(crawler)


def _note_job(given: Mapping[str, str], settings: Settings) -> None:
    """Leave word of a Scrapyd job for `runs`, before anything can refuse it."""
    root = given.get("output") or configured("PRCRAWL_OUTPUT", settings) or "output"
    # A wrong one among these is refused later, with the other arguments.
    with suppress(BadArgumentError, KeyError):
        shard = parse_value("shard", given["shard"]) if "shard" in given else None
        source = "repo" if "repo" in given else "repos_file"
        for repo in parse_value(source, given[source]):
            note_scheduled(parse_value("output", root), repo.name, shard, given["_job"])


def _argument_lines() -> Iterator[str]:
    for name, about in DECLARED.items():
        meaning = re.sub(r"\]\([^)]*\)|[`\[]", "", about["meaning"])
        default = f" Default: {about['default']}." if about["default"] else ""
        yield fill(
            meaning + default, 79, initial_indent=f"  {name:<12}", subsequent_indent=" " * 14
        )
