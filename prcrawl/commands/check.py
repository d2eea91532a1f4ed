"""Read one page of each kind, and say whether the parsers still fit."""

import argparse

from prcrawl.arguments.repo_names import parse_repo
from prcrawl.cli.base import Command
from prcrawl.errors import BadArgumentError
from prcrawl.spiders.check import Check
from prcrawl.spiders.fetch import run_coroutine, site_of
from prcrawl.words import visible


class CheckParsers(Command):
    def syntax(self) -> str:
        return "OWNER/NAME[#NUMBER] [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--base-url", metavar="URL", help="where requests go, as in a crawl")

    def execute(self, args: list[str], opts: argparse.Namespace) -> int:
        if len(args) != 1:
            raise BadArgumentError(f"expected check {self.syntax()}")
        choice, process = parse_repo(args[0]), self.crawler_process
        assert process is not None
        site = site_of(process.settings, opts.base_url, choice.host)
        findings = run_coroutine(process, site, lambda spider: Check(spider, choice).run())
        for each in findings:
            print(visible(f"{each.kind:<10}{each.verdict:<14}{each.detail}  {each.url}").rstrip())
        verdicts = {each.verdict for each in findings}
        if "does not fit" in verdicts:
            print("The site's markup has changed: upgrade prcrawl, or crawl with -a source=api.")
        return int(bool(verdicts & {"does not fit", "failed"}))
