"""The commands `notes`, `shipped` and `show`. Each imports its own views when it runs."""

import argparse
import re
import sys
from pathlib import Path

from prcrawl.arguments.repo_names import parse_repo
from prcrawl.cli.base import add_store_option, choice, plain_errors, store_folder
from prcrawl.cli.output import choose_format, destination
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.items import Cause, Pull
from prcrawl.report.writing import write_json, write_lines
from prcrawl.store.database import Store
from prcrawl.store.pages import load_record
from prcrawl.store.remedies import next_crawl
from prcrawl.store.unread import load_absence, load_failure
from prcrawl.store.views import is_listed
from prcrawl.urls import commit_id, number_id
from prcrawl.words import visible

_COMMIT = re.compile(
    r"(.+?)(?:@|/commit/|/pull/\d+/commits/| )([0-9a-f]{7,40})(?:[/?#.]\S*)?", re.I
)
_NUMBER = re.compile(r"(.+?)(?:/pulls?/|/issues/| ?#| )([1-9][0-9]{0,8})(?:[/?#.]\S*)?")


def add_notes_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repo", metavar="OWNER/NAME")
    parser.add_argument("revs", metavar="A..B", help="a range of commits, such as v1.2..v1.3")
    add_store_option(parser)
    add = parser.add_argument
    add("--group-by", metavar="WHAT", help="label, prefix (such as `fix:`) or none (none)")
    add("--label", action="append", default=[], help="a label to use as a heading (repeatable)")
    add(
        "--skip-released",
        action="store_true",
        help="leave out what an earlier release on another branch had",
    )
    add("--format", help="markdown, json (by FILE's ending, else markdown)")
    add("-o", "--file", type=Path, help="where to write (standard output)")


def notes(opts: argparse.Namespace) -> None:
    from prcrawl.changes.notes import release_notes
    from prcrawl.changes.settling import open_changes
    from prcrawl.report.notes_view import GROUPINGS, notes_lines

    name = choose_format(opts.file, opts.format, ("markdown", "json"), default="markdown")
    usual = "label" if opts.label else "none"
    group_by = choice("--group-by", opts.group_by or usual, GROUPINGS)
    if opts.label and group_by != "label":
        raise BadArgumentError("--label names the headings of --group-by label")
    with Store(store_folder(opts, opts.repo)) as store:
        store.verify()
        changes = open_changes(store)
        notes = release_notes(changes, opts.revs, skip_released=opts.skip_released)
    with destination(opts.file) as file:
        if name == "json":
            write_json(notes, file)
        else:
            lines = notes_lines(notes, group_by, [each.strip() for each in opts.label])
            write_lines(lines, file)
    left_out = {"reverted": notes.cancelled, "already released": notes.already_released}
    for why, entries in left_out.items():
        if entries:
            names = changes.names(entry.id for entry in entries)
            print(f"Left out as {why}: {names}.", file=sys.stderr)


def add_shipped_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "change",
        nargs="+",
        metavar="CHANGE",
        help="OWNER/NAME#NUMBER, OWNER/NAME@SHA or the URL of one",
    )
    add_store_option(parser)
    parser.add_argument("--format", help="table, json (by FILE's ending, else table)")
    parser.add_argument("-o", "--file", type=Path, help="where to write (standard output)")


def shipped(opts: argparse.Namespace) -> None:
    from prcrawl.changes.settling import open_changes
    from prcrawl.changes.shipped import shipped

    name = choose_format(opts.file, opts.format, ("table", "json"), default="table")
    text = " ".join(opts.change).strip().strip("\"'<>`")
    commit = _COMMIT.fullmatch(text)
    if not (match := commit or _NUMBER.fullmatch(text)):
        raise BadArgumentError("expected OWNER/NAME#NUMBER, OWNER/NAME@SHA or the URL of one")
    with Store(store_folder(opts, match[1])) as store:
        store.verify()
        repo = store.repo
        id_ = commit_id(repo, match[2]) if commit else number_id(repo, int(match[2]))
        result = shipped(open_changes(store), id_)
    with plain_errors(), destination(opts.file) as file:
        if name == "json":
            write_json(result, file)
        else:
            write_lines(map(visible, result.sentence.split("\n")), file)
    if result.doubts:
        raise PrcrawlError(f"the store cannot tell for sure. Run `{result.command}`")


def add_show_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("pull", nargs="+", metavar="PULL", help="OWNER/NAME#NUMBER or its URL")
    add_store_option(parser)
    parser.add_argument(
        "--verbose", action="store_true", help="show all evidence, for every relation"
    )


def show(opts: argparse.Namespace) -> None:
    from prcrawl.changes.gate import Gate
    from prcrawl.changes.settling import open_changes
    from prcrawl.changes.shipped import shipped
    from prcrawl.report.story import build_story
    from prcrawl.report.story_view import print_story
    from prcrawl.store.nodes import Nodes

    args = opts.pull
    if len(args) == 2 and args[1].removeprefix("#").isdecimal():
        args = [f"{args[0]}#{args[1].removeprefix('#')}"]
    if len(args) != 1 or not (named := parse_repo(args[0])).numbers:
        raise BadArgumentError("expected one pull request: OWNER/NAME#NUMBER or its URL")
    (number,) = named.numbers.named
    with Store(store_folder(opts, named.name)) as store:
        pull = _stored_pull(store, number)
        # Reading only its own timeline keeps this quick in a large repository.
        nodes = Nodes(store, timelines=[pull.id])
        changes = open_changes(store)
        story = build_story(pull, changes, nodes)
        row = Gate(changes).row(pull)
        where = shipped(changes, pull.id)
    print_story(story, where, row, sys.stdout, verbose=opts.verbose)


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
