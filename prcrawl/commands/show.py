"""Show one pull request's story: what it closes, its commits, backports and reverts."""

import argparse
import sys
from pathlib import Path

from prcrawl.arguments.repo_names import parse_repo
from prcrawl.cli.base import StoreCommand
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.items import Pull, Role
from prcrawl.store.completeness import Completeness
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.folders import existing_folder
from prcrawl.store.pages import load_record
from prcrawl.urls import number_id


class Show(StoreCommand):
    def syntax(self) -> str:
        return "OWNER/NAME#NUMBER|URL [options]"

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from prcrawl.report.story import tell
        from prcrawl.report.story_view import print_story
        from prcrawl.store.nodes import Nodes

        if len(args) == 2 and args[1].removeprefix("#").isdecimal():
            args = [f"{args[0]}#{args[1].removeprefix('#')}"]
        if len(args) != 1 or not (choice := parse_repo(args[0])).numbers:
            raise BadArgumentError("expected one pull request: OWNER/NAME#NUMBER or its URL")
        (number,) = choice.numbers.named
        with Store(existing_folder(Path(opts.output).expanduser(), choice.name)) as store:
            pull = _stored_pull(store, number)
            story = tell(pull, Edges(store), Nodes(store, [pull.id]), Completeness(store))
        print_story(story, sys.stdout)


def _stored_pull(store: Store, number: int) -> Pull:
    item = number_id(store.repo, number)
    record = load_record(store, item)
    role = store.one("SELECT role FROM items WHERE id = ?", item)
    if isinstance(record, Pull) and role > Role.SEEN:
        return record
    answer = store.one("SELECT cause FROM answers WHERE id = ?", item)
    if answer == "issue" or (record and not isinstance(record, Pull)):
        raise PrcrawlError(f"{item} is an issue, not a pull request")
    if answer and answer != "pull":
        raise PrcrawlError(f"the crawl found no pull request at {item} ({answer})")
    failure = store.one("SELECT detail FROM failures WHERE id = ?", item)
    why = f"could not be read ({failure})" if failure else "is not in the crawl"
    raise PrcrawlError(
        f"{item} {why}; run `prcrawl crawl prs -a repo={store.repo} -a prs={number}`"
    )
