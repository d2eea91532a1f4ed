"""Show one pull request's story: what it closes, its commits, backports and reverts."""

import argparse
import sys
from pathlib import Path

from prcrawl.arguments.repo_names import parse_repo
from prcrawl.cli.base import StoreCommand
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.items import Cause, Pull
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.folders import existing_folder
from prcrawl.store.pages import load_record
from prcrawl.store.remedies import next_crawl
from prcrawl.store.unread import load_absence, load_failure
from prcrawl.store.views import is_listed
from prcrawl.urls import number_id


class Show(StoreCommand):
    def syntax(self) -> str:
        return "OWNER/NAME#NUMBER|URL [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument(
            "--verbose", action="store_true", help="show all evidence, for every relation"
        )

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from prcrawl.report.backports.one_pull import outstanding_lines
        from prcrawl.report.releases.changes import Changes
        from prcrawl.report.releases.shipped import shipped
        from prcrawl.report.story import build_story
        from prcrawl.report.story_view import print_story
        from prcrawl.store.nodes import Nodes

        if len(args) == 2 and args[1].removeprefix("#").isdecimal():
            args = [f"{args[0]}#{args[1].removeprefix('#')}"]
        if len(args) != 1 or not (named := parse_repo(args[0])).numbers:
            raise BadArgumentError("expected one pull request: OWNER/NAME#NUMBER or its URL")
        (number,) = named.numbers.named
        with Store(existing_folder(Path(opts.output).expanduser(), named.name)) as store:
            pull = _stored_pull(store, number)
            # Reading only its own timeline keeps this quick in a large repository.
            nodes = Nodes(store, timelines=[pull.id])
            changes = Changes(store, Edges(store))
            story = build_story(pull, changes, nodes)
            outstanding = outstanding_lines(store, changes.edges, pull, changes.doubts)
            where = shipped(changes, pull.id)
        print_story(story, where, outstanding, sys.stdout, verbose=opts.verbose)


def _stored_pull(store: Store, number: int) -> Pull:
    """Return the pull request, or raise an error that says why the store does not have it."""
    item = number_id(store.repo, number)
    record = load_record(store, item)
    if isinstance(record, Pull) and is_listed(store, item):
        return record
    absence = load_absence(store, item)
    cause = absence.cause if absence else None
    if cause == Cause.ISSUE or (record and not isinstance(record, Pull)):
        raise PrcrawlError(f"{item} is an issue, not a pull request")
    if cause and cause != Cause.PULL:
        raise PrcrawlError(f"the crawl found no pull request at {item} ({cause})")
    failure = load_failure(store, item)
    why = f"could not be read ({failure.detail})" if failure else "is not in the crawl"
    raise PrcrawlError(f"{item} {why}; run `{next_crawl(store, prs=number)}`")
