"""Join the stores of shards or machines into one for each repository."""

import argparse
import sys
from pathlib import Path

from prcrawl.cli.base import Command
from prcrawl.errors import BadArgumentError
from prcrawl.report.summary import failure_lines, stored_lines
from prcrawl.store.merge import merge_repo, stores_by_repo


class Merge(Command):
    requires_crawler_process = False

    def syntax(self) -> str:
        return "OUTPUT... --output DIR"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--output", metavar="DIR", type=Path, help="where the joined stores go")

    def execute(self, args: list[str], opts: argparse.Namespace) -> int:
        if not args or not opts.output:
            raise BadArgumentError(f"expected merge {self.syntax()}")
        status = 0
        for repo, folders in stores_by_repo(Path(arg).expanduser() for arg in args).items():
            folder, report = merge_repo(repo, folders, opts.output.expanduser())
            print(*stored_lines(report, folder), sep="\n")
            for line in failure_lines(report):
                print(line, file=sys.stderr)
            status |= report.exit_status or 0
        return status
