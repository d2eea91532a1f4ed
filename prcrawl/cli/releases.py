"""The commands `notes`, `shipped` and `show`. Each imports its own views when it runs."""

import argparse
import re
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prcrawl.arguments.values import UNRELEASED
from prcrawl.cli.asking import Project, add_asking_options
from prcrawl.cli.base import choice, choose_format, destination, plain_errors
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.git.remotes import Checkout
from prcrawl.items import Cause, Pull
from prcrawl.report.writing import write_json, write_lines
from prcrawl.store.commit_graph import load_refs
from prcrawl.store.database import Store
from prcrawl.store.nodes import short_ids
from prcrawl.store.pages import is_listed, load_absence, load_failure, load_record
from prcrawl.store.remedies import next_crawl
from prcrawl.urls import commit_id, number_id
from prcrawl.words import visible

if TYPE_CHECKING:
    from prcrawl.changes.filters import Filters

_COMMIT = re.compile(
    r"(.+?)(?:@|/commit/|/pull/\d+/commits/| )([0-9a-f]{7,40})(?:[/?#.]\S*)?", re.I
)
_NUMBER = re.compile(r"(.+?)(?:/pulls?/|/issues/| ?#| )([1-9][0-9]{0,8})(?:[/?#.]\S*)?")


def add_notes_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repo", nargs="?", metavar="OWNER/NAME", help="(the clone's)")
    parser.add_argument(
        "revs", nargs="?", metavar="RANGE", help="v1.2..v1.3, or v1.3 (what is unreleased)"
    )
    add_asking_options(parser)
    add = parser.add_argument
    add("--group-by", metavar="WHAT", help="label, prefix (such as `fix:`) or none (none)")
    add("--label", action="append", default=[], help="a label to use as a heading (repeatable)")
    add(
        "--skip-released",
        action="store_true",
        help="leave out what an earlier release on another branch had",
    )
    add_filter_options(parser)
    add_tags_option(parser)
    add("--template", type=Path, metavar="FILE", help="a Jinja template for the layout")
    add("--config", type=Path, metavar="FILE", help="use this in place of .github/release.yml")
    add("--format", help="markdown, json (by FILE's ending, else markdown)")
    add("-o", "--file", type=Path, help="where to write (standard output)")


def notes(opts: argparse.Namespace) -> None:
    from prcrawl.changes.filters import read_release_config
    from prcrawl.changes.notes import GROUPINGS, Options, release_notes
    from prcrawl.report.notes_view import render_notes

    if opts.template and opts.format:
        raise BadArgumentError("--template gives the format, so leave out --format")
    # A template may write any kind of file.
    file_name = None if opts.template else opts.file
    name = choose_format(file_name, opts.format, ("markdown", "json"), default="markdown")
    options = Options(filters=read_filters(opts), skip_released=opts.skip_released)
    options.labels = [label.strip() for label in opts.label]
    if opts.group_by or opts.label:
        options.group_by = choice("--group-by", opts.group_by or "label", GROUPINGS)
    if opts.label and options.group_by != "label":
        raise BadArgumentError("--label names the headings of --group-by label")
    if opts.config:
        options.config = read_release_config(_read_text(opts.config), str(opts.config))
    template = _read_text(opts.template) if opts.template else None
    project, revs = _named_range(opts)
    write = partial(release_notes, revs=revs, options=options)
    notes = project.ask(write, {"revs": revs or UNRELEASED}, tags=opts.tags)
    with destination(opts.file) as file:
        if name == "json":
            write_json(notes, file)
        else:
            file.write(render_notes(notes, template).encode())
    for why, ids in notes.left_out.items():
        print(f"Left out as {why}: {short_ids(ids, notes.repo)}.", file=sys.stderr)


def _named_range(opts: argparse.Namespace) -> tuple[Project, str]:
    """Return the project, and the range with ends that the store can know."""
    repo, revs = opts.repo, opts.revs
    if revs is None and not _is_repo(repo):
        repo, revs = None, repo
    project = Project(opts, repo)
    ends = [end.strip() for end in (revs or "").split("..")]
    if len(ends) > 2 or "..." in (revs or ""):
        raise BadArgumentError(f"{revs!r} is not a range; write v1.2..v1.3, or just v1.3")
    if project.checkout:
        ends = list(map(project.checkout.end, ends))
    return project, "..".join(ends)


def _is_repo(word: str | None) -> bool:
    """Whether the one argument of `notes` is OWNER/NAME, and not `origin/1.x` or `api/v1.2`."""
    if word is None or ".." in word or "/" not in word:
        return False
    with suppress(BadArgumentError):
        return not Checkout(Path.cwd()).commit(word)
    return True


def _read_text(path: Path) -> str:
    from w3lib.encoding import html_to_unicode

    try:
        return html_to_unicode("charset=utf-8", path.expanduser().read_bytes())[1]
    except OSError as error:
        raise BadArgumentError(f"cannot read {path}: {error.strerror}") from None


def add_tags_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--tags",
        action="append",
        default=[],
        metavar="GLOB",
        help="only these tags are releases (repeatable)",
    )


def add_filter_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `notes` and `backports --candidates` share."""
    for flag, metavar, words in (
        ("--path", "DIR", "only changes to files under this folder"),
        ("--skip-title", "TEXT", "leave out titles that hold this text"),
        ("--skip-label", "LABEL", "leave out pull requests with this label"),
    ):
        about = f"{words} (repeatable)"
        parser.add_argument(flag, action="append", default=[], metavar=metavar, help=about)
    parser.add_argument("--skip-bots", action="store_true", help="leave out what bots wrote")


def read_filters(
    opts: argparse.Namespace, labels: Sequence[str] = (), titles: Sequence[str] = ()
) -> "Filters":
    from prcrawl.changes.filters import Filters

    return Filters(
        labels=labels,
        titles=titles,
        paths=opts.path,
        skip_labels=opts.skip_label,
        skip_titles=opts.skip_title,
        skip_bots=opts.skip_bots,
    )


def add_shipped_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "change",
        nargs="+",
        metavar="CHANGE",
        help="OWNER/NAME#NUMBER, OWNER/NAME@SHA or the URL of one; in a clone, NUMBER or a commit",
    )
    add_asking_options(parser)
    add_tags_option(parser)
    parser.add_argument("--format", help="table, json (by FILE's ending, else table)")
    parser.add_argument("-o", "--file", type=Path, help="where to write (standard output)")


def shipped(opts: argparse.Namespace) -> None:
    from prcrawl.changes.settling import open_changes
    from prcrawl.changes.shipped import shipped

    name = choose_format(opts.file, opts.format, ("table", "json"), default="table")
    project, change = _named_change(opts, opts.change)
    with project.open({"change": change}) as store:
        result = shipped(open_changes(store, opts.tags), _id_of(store, change))
        absence = load_absence(store, result.id)
    if absence and absence.cause == Cause.NOT_FOUND and result.doubts and not result.branches:
        raise PrcrawlError(f"the crawl found no {result.id}. If it is new, run `{result.command}`")
    with plain_errors(), destination(opts.file) as file:
        if name == "json":
            write_json(result, file)
        else:
            write_lines(map(visible, result.sentence.split("\n")), file)
    if result.doubts:
        raise PrcrawlError(f"the store cannot tell for sure. Run `{result.command}`")


def add_show_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "pull", nargs="+", metavar="PULL", help="OWNER/NAME#NUMBER or its URL; in a clone, NUMBER"
    )
    add_asking_options(parser)
    parser.add_argument(
        "--verbose", action="store_true", help="show all evidence, for every relation"
    )


def show(opts: argparse.Namespace) -> None:
    from prcrawl.changes.gate import Gate
    from prcrawl.changes.settling import open_changes
    from prcrawl.changes.shipped import shipped
    from prcrawl.report.story import build_story, print_story
    from prcrawl.store.nodes import Nodes

    project, change = _named_change(opts, opts.pull)
    with project.open({"change": change}) as store:
        changes = open_changes(store)
        number = changes.change_of(_id_of(store, change)).ref.number
        if not number:
            raise PrcrawlError(f"the store has no pull request that brought {change}")
        pull = _stored_pull(store, number)
        # Reading only its own timeline keeps this quick in a large repository.
        nodes = Nodes(store, timelines=[pull.id])
        story = build_story(pull, changes, nodes)
        row = Gate(changes).row(pull)
        where = shipped(changes, pull.id)
    print_story(story, where, row, sys.stdout, verbose=opts.verbose)


def _named_change(opts: argparse.Namespace, words: list[str]) -> tuple[Project, int | str]:
    """Return the project, and the number or SHA that the words name."""
    text = " ".join(words).strip().strip("\"'<>`")
    if number := re.fullmatch(r"#? ?([1-9][0-9]{0,5})", text):
        return Project(opts, None), int(number[1])
    if match := _COMMIT.fullmatch(text):
        return Project(opts, match[1]), match[2].lower()
    if match := _NUMBER.fullmatch(text):
        return Project(opts, match[1]), int(match[2])
    with suppress(BadArgumentError):
        if sha := Checkout(Path.cwd()).commit(text):
            return Project(opts, None), sha
    raise BadArgumentError(
        "expected OWNER/NAME#NUMBER, OWNER/NAME@SHA or the URL of one, "
        "or in a clone a number or a commit that the clone has"
    )


def _id_of(store: Store, change: int | str) -> str:
    if isinstance(change, int):
        return number_id(store.repo, change)
    return commit_id(store.repo, change)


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
    narrowing: dict[str, Any] = {"change" if load_refs(store) else "prs": number}
    raise PrcrawlError(f"{item} {why}; run `{next_crawl(store, **narrowing)}`")
