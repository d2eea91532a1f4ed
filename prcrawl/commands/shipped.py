"""Say which release of each branch first had a pull request, a commit or an issue's fix."""

import argparse
import re
from pathlib import Path

from prcrawl.arguments.repo_names import parse_repo
from prcrawl.cli.base import StoreCommand, plain_errors
from prcrawl.cli.output import choose_format, destination
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.report.writing import write_json, write_lines
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.urls import commit_id, number_id
from prcrawl.words import visible

_COMMIT = re.compile(
    r"(.+?)(?:@|/commit/|/pull/\d+/commits/| )([0-9a-f]{7,40})(?:[/?#.]\S*)?", re.I
)
_NUMBER = re.compile(r"(.+?)(?:/pulls?/|/issues/| ?#| )([1-9][0-9]{0,8})(?:[/?#.]\S*)?")


class Shipped(StoreCommand):
    def syntax(self) -> str:
        return "OWNER/NAME#NUMBER|OWNER/NAME@SHA|URL [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--format", help="table, json (by FILE's ending, else table)")
        parser.add_argument("-o", "--file", type=Path, help="where to write (standard output)")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from prcrawl.report.releases.changes import Changes
        from prcrawl.report.releases.shipped import shipped

        name = choose_format(opts.file, opts.format, ("table", "json"), default="table")
        text = " ".join(args).strip().strip("\"'<>`")
        commit = _COMMIT.fullmatch(text)
        if not (match := commit or _NUMBER.fullmatch(text)):
            raise BadArgumentError("expected OWNER/NAME#NUMBER, OWNER/NAME@SHA or the URL of one")
        with Store(self.folder([parse_repo(match[1]).name], opts)) as store:
            store.verify()
            repo = store.repo
            id_ = commit_id(repo, match[2]) if commit else number_id(repo, int(match[2]))
            result = shipped(Changes(store, Edges(store)), id_)
        with plain_errors(), destination(opts.file) as file:
            if name == "json":
                write_json(result, file)
            else:
                write_lines(map(visible, result.sentence.split("\n")), file)
        if result.doubts:
            raise PrcrawlError(f"the store cannot tell for sure. Run `{result.command}`")
