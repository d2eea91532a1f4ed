"""The commands that answer questions about releases. Each imports its own views when it runs."""

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prcrawl.arguments import parse_value
from prcrawl.arguments.values import UNRELEASED, read_text
from prcrawl.changes.holding import Changes
from prcrawl.changes.settling import open_changes
from prcrawl.cli.asking import Project, add_asking_options, named_change, named_range
from prcrawl.cli.base import (
    add_file_options,
    add_repeatable,
    choice,
    choose_format,
    destination,
    plain_errors,
)
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.items import Cause, Pull
from prcrawl.report.writing import write_json, write_lines
from prcrawl.store.commit_graph import load_refs
from prcrawl.store.database import Store
from prcrawl.store.pages import is_listed, load_absence, load_failure, load_record
from prcrawl.store.remedies import next_crawl
from prcrawl.urls import commit_id, number_id
from prcrawl.words import short_ids, visible

if TYPE_CHECKING:
    from prcrawl.changes.filters import Filters
    from prcrawl.changes.gate import Gate

_ONLY_FOR_MATRIX = ("check", "pull", "missing", "max_age", "milestone", "ignore_label")
_ONLY_FOR_CANDIDATES = ("title", "skip_title", "skip_label", "skip_bots", "path", "from", "since")


def add_notes_options(parser: argparse.ArgumentParser) -> None:
    add_asking_options(parser, with_repo=True)
    add = parser.add_argument
    add("revs", nargs="?", metavar="RANGE", help="v1.2..v1.3, or v1.3 (what is unreleased)")
    add("--group-by", metavar="WHAT", help="label, prefix (such as `fix:`) or none (none)")
    add_repeatable(parser, "--label", "LABEL", "a label to use as a heading")
    add(
        "--skip-released",
        action="store_true",
        help="leave out what an earlier release on another branch had",
    )
    _add_filter_options(parser)
    _add_tags_option(parser)
    add("--template", type=Path, metavar="FILE", help="a Jinja template for the layout")
    add("--config", type=Path, metavar="FILE", help="use this in place of .github/release.yml")
    add_file_options(parser, "markdown", "json")


def notes(opts: argparse.Namespace) -> None:
    from prcrawl.changes.filters import read_release_config
    from prcrawl.changes.notes import GROUPINGS, Options, release_notes
    from prcrawl.report.notes_view import render_notes

    name = template = None
    if not opts.template:
        name = choose_format(opts.file, opts.format, ("markdown", "json"))
    elif opts.format:
        raise BadArgumentError("--template gives the format, so leave out --format")
    else:
        template = read_text(opts.template)
    options = Options(filters=_read_filters(opts), skip_released=opts.skip_released)
    options.labels = list(map(str.strip, opts.label))
    if opts.group_by or opts.label:
        options.group_by = choice("--group-by", opts.group_by or "label", GROUPINGS)
    if opts.label and options.group_by != "label":
        raise BadArgumentError("--label names the headings of --group-by label")
    if opts.config:
        options.config = read_release_config(read_text(opts.config), str(opts.config))
    project, revs = named_range(opts)
    write = partial(release_notes, revs=revs, options=options)
    notes = project.ask(write, {"revs": revs or UNRELEASED}, tags=opts.tags)
    with destination(opts.file) as file:
        if name == "json":
            write_json(notes, file)
        else:
            file.write(render_notes(notes, template).encode())
    for why, ids in notes.left_out.items():
        print(f"Left out as {why}: {short_ids(ids, notes.repo)}.", file=sys.stderr)


def _add_tags_option(parser: argparse.ArgumentParser) -> None:
    add_repeatable(parser, "--tags", "GLOB", "only these tags are releases")


def _add_filter_options(parser: argparse.ArgumentParser) -> None:
    """Add the options that `notes` and `backports --candidates` share."""
    add_repeatable(parser, "--path", "DIR", "only changes to files under this folder")
    add_repeatable(parser, "--skip-title", "TEXT", "leave out titles that hold this text")
    add_repeatable(parser, "--skip-label", "LABEL", "leave out pull requests with this label")
    parser.add_argument("--skip-bots", action="store_true", help="leave out what bots wrote")


def _read_filters(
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
    _add_tags_option(parser)
    add_file_options(parser, "table", "json")


def shipped(opts: argparse.Namespace) -> None:
    from prcrawl.changes.shipped import shipped

    name = choose_format(opts.file, opts.format, ("table", "json"))
    project, change = named_change(opts, opts.change)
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
    from prcrawl.changes.shipped import shipped
    from prcrawl.report.story import Story, print_story
    from prcrawl.store.nodes import Nodes

    project, change = named_change(opts, opts.pull)
    with project.open({"change": change}) as store:
        changes = open_changes(store)
        number = changes.change_of(_id_of(store, change)).number
        if not number:
            raise PrcrawlError(f"the store has no pull request that brought {change}")
        pull = _stored_pull(store, number)
        # Reading only its own timeline keeps this quick in a large repository.
        story = Story(pull, changes, Nodes(store, timelines=[pull.id]))
        row = Gate(changes).row(pull)
        where = shipped(changes, pull.id)
    print_story(story, where, row, verbose=opts.verbose)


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


def add_backports_options(parser: argparse.ArgumentParser) -> None:
    _add_gate_options(parser)
    add = parser.add_argument
    add("--max-age", metavar="AGE", help="exit 1 if a relevant read is older, such as 2h")
    add("--missing", action="store_true", help="only requested backports that are not merged")
    add("--check", action="store_true", help="exit 1 unless every requested backport is merged")
    add(
        "--pull",
        type=_pull_number,
        metavar="N",
        help="judge only this pull request, as if it were merged now",
    )
    add_file_options(parser, "table", "csv", "json", "markdown")
    add("--candidates", action="store_true", help="list what the trunk has and --branch lacks")
    add("--from", metavar="BRANCH", help="with --candidates: look here, and not on the trunk")
    add("--since", metavar="DATE", help="with --candidates: only what landed on or after this day")
    add_repeatable(parser, "--title", "TEXT", "with --candidates: only titles that hold this text")
    _add_filter_options(parser)


def backports(opts: argparse.Namespace) -> int:
    from prcrawl.changes.matrix import check, only_unmet, parse_max_age
    from prcrawl.report.matrix_view import FORMATS

    if opts.candidates:
        _list_candidates(opts)
        return 0
    _refuse_unused(opts, _ONLY_FOR_CANDIDATES, "needs --candidates")
    name = choose_format(opts.file, opts.format, FORMATS)
    max_age = parse_max_age(opts.max_age)
    with _open_gate(opts, pull=opts.pull) as gate:
        matrix = gate.matrix()
    verdict = check(matrix, max_age, is_gate=opts.check)
    if opts.missing:
        matrix = only_unmet(matrix)
    # `| head` closes the pipe early, which must not turn a failed check into a pass.
    with plain_errors(), destination(opts.file) as file:
        FORMATS[name](matrix, file)
    print(*map(visible, verdict.lines), sep="\n", file=sys.stderr)
    return int(not verdict.has_passed)


def _pull_number(text: str) -> int:
    """Read `12`, `#12`, or the `12/merge` that GitHub Actions has as the name of the ref."""
    match = re.fullmatch(r"(?:#|refs/pull/)?([1-9][0-9]{0,5})(?:/merge|/head)?", text.strip())
    if not match:
        raise BadArgumentError(f"--pull {text!r} is not the number of a pull request")
    return int(match[1])


def _list_candidates(opts: argparse.Namespace) -> None:
    from prcrawl.changes.candidates import Candidates, find_candidates
    from prcrawl.changes.gate import check_names
    from prcrawl.report.candidates_view import FORMATS, remarks

    _refuse_unused(opts, _ONLY_FOR_MATRIX, "cannot be used with --candidates")
    name = choose_format(opts.file, opts.format, FORMATS)
    source = getattr(opts, "from")
    if len(opts.branch) > 1 or not (opts.branch or source):
        raise BadArgumentError("--candidates needs exactly one --branch")
    filters = _read_filters(opts, opts.label, opts.title)
    if opts.since is not None:
        filters.since = parse_value("since", opts.since)
    project = Project(opts, opts.repo)
    branch = next(map(project.branch, opts.branch), None)
    if source:
        source = project.branch(source)

    def find(changes: Changes) -> Candidates:
        check_names(changes.store, "label", list(map(str.strip, opts.label)))
        return find_candidates(changes, branch, source, filters, opts.waivers)

    found = project.ask(find, {"branch": ",".join(filter(None, [branch, source]))})
    with destination(opts.file) as file:
        FORMATS[name](found, file)
    print(*map(visible, remarks(found, name)), sep="\n", file=sys.stderr)


def _refuse_unused(opts: argparse.Namespace, names: Sequence[str], why: str) -> None:
    """Refuse an option that would do nothing, or `--candidates --check` would seem to pass."""
    for name in names:
        if getattr(opts, name):
            raise BadArgumentError(f"--{name.replace('_', '-')} {why}")


def add_report_options(parser: argparse.ArgumentParser) -> None:
    _add_gate_options(parser)
    _add_tags_option(parser)
    parser.add_argument(
        "-o", "--file", type=Path, help="where to write (report.html in the crawl's folder)"
    )


def report(opts: argparse.Namespace) -> None:
    from prcrawl.report.html.document import write_document

    choose_format(opts.file, None, ["html"])
    with _open_gate(opts, opts.tags) as gate:
        path = opts.file or gate.changes.store.folder / "report.html"
        with destination(path) as file:
            write_document(gate, file)


def _add_gate_options(parser: argparse.ArgumentParser) -> None:
    add_asking_options(parser, with_repo=True)
    add_repeatable(parser, "--branch", "BRANCH", "only this branch")
    about = "a label that requests a backport to --branch, or else to any branch"
    add_repeatable(parser, "--label", "LABEL", about)
    add_repeatable(parser, "--milestone", "MILESTONE", "as --label, for a milestone")
    add_repeatable(parser, "--ignore-label", "LABEL", "a label that requests nothing")
    parser.add_argument(
        "--waivers", type=Path, metavar="FILE", help="a file of lines like `#205 1.x the reason`"
    )


@contextmanager
def _open_gate(
    opts: argparse.Namespace, tags: Sequence[str] = (), pull: int | None = None
) -> Iterator["Gate"]:
    """Open a store that can speak for `--pull`, each `--branch`, or else the whole repository."""
    from prcrawl.changes.gate import Gate

    project = Project(opts, opts.repo)
    branches = list(map(project.branch, opts.branch))
    narrowing: dict[str, object] = {}
    if pull:
        narrowing["change"] = pull
    elif branches:
        narrowing["branch"] = ",".join(branches)
    with project.open(narrowing) as store:
        store.verify()
        yield Gate(
            open_changes(store, tags),
            branches=branches,
            labels=opts.label,
            milestones=opts.milestone,
            ignored_labels=opts.ignore_label,
            waivers=opts.waivers,
            pull=pull,
        )
