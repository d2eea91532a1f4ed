"""The commands `backports` and `report`, which share the release gate's options."""

import argparse
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from prcrawl.arguments import parse_value
from prcrawl.changes.candidates import Candidates, find_candidates
from prcrawl.changes.gate import Gate, check_names
from prcrawl.changes.holding import Changes
from prcrawl.changes.matrix import conclude, only_unmet, parse_max_age
from prcrawl.changes.settling import open_changes
from prcrawl.cli.asking import Project, add_asking_options
from prcrawl.cli.base import choose_format, destination, plain_errors
from prcrawl.cli.releases import add_filter_options, add_tags_option, read_filters
from prcrawl.errors import BadArgumentError
from prcrawl.report import candidates_view
from prcrawl.report.matrix_view import FORMATS
from prcrawl.words import visible

_ONLY_FOR_MATRIX = ("check", "pull", "missing", "max_age", "milestone", "ignore_label")
_ONLY_FOR_CANDIDATES = ("title", "skip_title", "skip_label", "skip_bots", "path", "from", "since")


def add_backports_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repo", nargs="?", metavar="OWNER/NAME", help="(the clone's)")
    add_asking_options(parser)
    add_gate_options(parser)
    add = parser.add_argument
    add("--max-age", metavar="AGE", help="exit 1 if a relevant read is older, such as 2h")
    add("--missing", action="store_true", help="only requested backports that are not merged")
    add("--check", action="store_true", help="exit 1 unless every requested backport is merged")
    add("--pull", metavar="N", help="judge only this pull request, as if it were merged now")
    add("--format", help=f"{', '.join(FORMATS)} (by FILE's ending, else table)")
    add("-o", "--file", type=Path, help="where to write (standard output)")
    add("--candidates", action="store_true", help="list what the trunk has and --branch lacks")
    add("--from", metavar="BRANCH", help="with --candidates: look here, and not on the trunk")
    add("--since", metavar="DATE", help="with --candidates: only what landed on or after this day")
    about = "with --candidates: only titles that hold this text (repeatable)"
    add("--title", action="append", default=[], metavar="TEXT", help=about)
    add_filter_options(parser)


def backports(opts: argparse.Namespace) -> int:
    _refuse_unused_options(opts)
    if opts.candidates:
        return _list_candidates(opts)
    name = choose_format(opts.file, opts.format, FORMATS, default="table")
    max_age = None if opts.max_age is None else parse_max_age(opts.max_age)
    pull = None if opts.pull is None else _pull_number(opts.pull)
    with _open_for_gate(opts, pull=pull) as changes:
        whole, matrix = read_gate_options(changes, opts, pull).matrices()
    verdict = conclude(whole, matrix, max_age, is_check=opts.check)
    # `| head` closes the pipe early, which must not turn a failed check into a pass.
    with plain_errors(), destination(opts.file) as file:
        FORMATS[name](only_unmet(matrix) if opts.missing else matrix, file)
    for line in verdict.lines:
        print(visible(line), file=sys.stderr)
    return int(not verdict.has_passed)


def _pull_number(text: str) -> int:
    """Read `12`, `#12`, or the `12/merge` that GitHub Actions has as the name of the ref."""
    match = re.fullmatch(r"(?:#|refs/pull/)?([1-9][0-9]{0,5})(?:/merge|/head)?", text.strip())
    if not match:
        raise BadArgumentError(f"--pull {text!r} is not the number of a pull request")
    return int(match[1])


def _list_candidates(opts: argparse.Namespace) -> int:
    name = choose_format(opts.file, opts.format, candidates_view.FORMATS, default="table")
    source = getattr(opts, "from")
    if len(opts.branch) > 1 or not (opts.branch or source):
        raise BadArgumentError("--candidates needs exactly one --branch")
    filters = read_filters(opts, opts.label, opts.title)
    if opts.since is not None:
        filters.since = parse_value("since", opts.since)
    project = Project(opts, opts.repo)
    branch = project.branch(opts.branch[0]) if opts.branch else None
    source = source and project.branch(source)

    def find(changes: Changes) -> Candidates:
        check_names(changes.store, "label", [label.strip() for label in opts.label])
        return find_candidates(changes, branch, source, filters, opts.waivers)

    found = project.ask(find, {"branch": source or branch})
    with destination(opts.file) as file:
        candidates_view.FORMATS[name](found, file)
    print(*map(visible, candidates_view.remarks(found, name)), sep="\n", file=sys.stderr)
    return 0


def _refuse_unused_options(opts: argparse.Namespace) -> None:
    """Refuse an option that would do nothing, or `--candidates --check` would seem to pass."""
    for name in _ONLY_FOR_MATRIX if opts.candidates else _ONLY_FOR_CANDIDATES:
        if getattr(opts, name):
            how = "cannot be used with" if opts.candidates else "needs"
            raise BadArgumentError(f"--{name.replace('_', '-')} {how} --candidates")


def add_report_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repo", nargs="?", metavar="OWNER/NAME", help="(the clone's)")
    add_asking_options(parser)
    add_gate_options(parser)
    add_tags_option(parser)
    parser.add_argument(
        "-o", "--file", type=Path, help="where to write (report.html in the crawl's folder)"
    )


def report(opts: argparse.Namespace) -> None:
    from prcrawl.report.html.document import write_document

    choose_format(opts.file, None, ["html"], default="html")
    with _open_for_gate(opts, opts.tags) as changes:
        store = changes.store
        with destination(opts.file or store.folder / "report.html") as file:
            write_document(store, file, read_gate_options(changes, opts))


@contextmanager
def _open_for_gate(
    opts: argparse.Namespace, tags: Sequence[str] = (), pull: int | None = None
) -> Iterator[Changes]:
    """Open a store that can speak for `--pull`, each `--branch`, or else the whole repository."""
    project = Project(opts, opts.repo)
    opts.branch = list(map(project.branch, opts.branch))
    narrowing: dict[str, object] = {}
    if pull:
        narrowing["change"] = pull
    elif opts.branch:
        narrowing["branch"] = ",".join(opts.branch)
    with project.open(narrowing) as store:
        store.verify()
        yield open_changes(store, tags)


def add_gate_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--branch", action="append", default=[], help="only this branch (repeatable)")
    add(
        "--label",
        action="append",
        default=[],
        help="a label that requests a backport to --branch, or else to any branch (repeatable)",
    )
    add("--milestone", action="append", default=[], help="as --label, for a milestone")
    add(
        "--ignore-label",
        action="append",
        default=[],
        metavar="LABEL",
        help="a label that requests nothing (repeatable)",
    )
    add("--waivers", type=Path, metavar="FILE", help="a file of lines like `#205 1.x the reason`")


def read_gate_options(changes: Changes, opts: argparse.Namespace, pull: int | None = None) -> Gate:
    return Gate(
        changes,
        branches=opts.branch,
        labels=opts.label,
        milestones=opts.milestone,
        ignored_labels=opts.ignore_label,
        waivers=opts.waivers,
        pull=pull,
    )
