"""The command `export`."""

import argparse
import os
import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

from prcrawl.changes.bots import read_bots
from prcrawl.cli.base import add_store_option, choice, choose_format, destination, store_root
from prcrawl.errors import BadArgumentError
from prcrawl.export.formats import FORMATS, write_csv_table
from prcrawl.export.study import STUDY_TABLES, check_replaceable, find_crawls, open_study
from prcrawl.store.database import Store
from prcrawl.store.runs import last_run_number

# Where to write each table. None is standard output.
Files = dict[str, Path | None]


def add_export_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("repos", nargs="*", metavar="OWNER/NAME", help="which crawls (all)")
    add_store_option(parser)
    tables = ", ".join(STUDY_TABLES)
    parser.add_argument(
        "--table", action="append", help=f"{tables} (pulls; all for SQLite or a folder)"
    )
    parser.add_argument("--format", help=f"{', '.join(FORMATS)} (by FILE's ending, else csv)")
    parser.add_argument("-o", "--file", help="a file, or FOLDER/ (standard output)")
    parser.add_argument(
        "--bots", metavar="FILE", type=Path, help="more logins that pull_metrics takes for bots"
    )
    parser.add_argument(
        "--since-run", metavar="N", type=int, help="only the records that changed after run N"
    )
    parser.add_argument(
        "--raw", action="store_true", help="CSV for programs, with no guard against formulas"
    )


def export(opts: argparse.Namespace) -> None:
    texts = [text for option in opts.table or () for text in option.split(",")]
    tables = list(dict.fromkeys(choice("--table", text, STUDY_TABLES) for text in texts))
    path = None if opts.file in (None, "-") else Path(opts.file).expanduser()
    if opts.file == "":
        raise BadArgumentError("-o is empty; name a file or a folder")
    if path and (path.is_dir() or opts.file.endswith(("/", os.sep))):
        name, files = _files_in_folder(path, opts.format or "csv", tables)
    else:
        name, files = _one_file(path, opts.format, tables)
    if opts.bots and name != "sqlite" and {"pull_metrics", "reviews"}.isdisjoint(files):
        raise BadArgumentError(
            "--bots changes only pull_metrics and reviews; add --table pull_metrics"
        )
    if opts.raw and name != "csv":
        raise BadArgumentError(f"--raw changes only CSV, and {name} always keeps text exact")
    if opts.since_run is not None and name == "graphml":
        raise BadArgumentError("GraphML holds the whole graph; leave out --since-run")
    write = partial(write_csv_table, raw=True) if opts.raw else FORMATS[name]
    since = None if opts.since_run is None else partial(_known_run, opts.since_run)
    bots = read_bots(opts.bots) if opts.bots else ()
    root = store_root(opts)
    if root.suffix.removeprefix(".") in FORMATS and not root.is_dir():
        raise BadArgumentError(f"--output is the crawl's folder; to write {root}, use -o")
    for target in filter(None, files.values()):
        check_replaceable(target, root)
    folders = find_crawls(root, opts.repos or None, "--output")
    # No file is replaced until all are written.
    with open_study(folders, bots, since) as study, ExitStack() as written:
        for table, path in files.items():
            file = written.enter_context(destination(path))
            write(study, table, file)
            file.flush()
        is_one_table = name != "sqlite" and len(files) == len(folders) == 1
        for crawl in study.crawls:
            # Whoever exports one table of a finished crawl knows what they left out of it.
            if crawl.fault and not (is_one_table and crawl.outcome == "finished"):
                print(f"Note: {crawl.fault}", file=sys.stderr)


def _known_run(run: int, store: Store) -> int:
    last = last_run_number(store)
    if not 0 <= run <= last:
        raise BadArgumentError(f"--since-run: {store.repo} has no run {run}; its last is {last}")
    return run


def _one_file(path: Path | None, option: str | None, tables: list[str]) -> tuple[str, Files]:
    name = choose_format(path, option, FORMATS, default="csv")
    if name == "sqlite" and tables:
        raise BadArgumentError("SQLite holds every table; leave out --table")
    if len(tables) > 1:
        raise BadArgumentError("one file holds one table; for several, write -o FOLDER/")
    table = tables[0] if tables else "relations" if name == "graphml" else "pulls"
    if name == "graphml" and table != "relations":
        raise BadArgumentError(f"GraphML holds the relations, not {table}; leave out --table")
    if path is None and sys.stdout.isatty():
        if name == "parquet":
            raise BadArgumentError(f"Parquet is not text; add -o {table}.parquet")
        if name == "sqlite":
            raise BadArgumentError("SQLite is not text; add -o study.sqlite")
    return name, {table: path}


def _files_in_folder(folder: Path, option: str, tables: list[str]) -> tuple[str, Files]:
    """A format such as `csv.gz` compresses each file."""
    option = option.strip().lower()
    name = choice("--format", option.removesuffix(".gz"), FORMATS)
    if name in ("sqlite", "graphml"):
        raise BadArgumentError(f"--format {name} writes one file; try -o {folder}/study.{name}")
    ending = f"{name}.gz" if option.endswith(".gz") else name
    return name, {each: folder / f"{each}.{ending}" for each in tables or STUDY_TABLES}
