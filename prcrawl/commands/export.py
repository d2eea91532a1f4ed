"""Write a stored table as CSV, JSON, JSON Lines or Parquet, or the graph as GraphML."""

import argparse
import sys
from pathlib import Path

from prcrawl.cli.base import StoreCommand, choice, destination
from prcrawl.cli.output import choose_format
from prcrawl.errors import BadArgumentError
from prcrawl.export.formats import FORMATS
from prcrawl.items import TABLES
from prcrawl.store.database import Store


class Export(StoreCommand):
    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        parser.add_argument("--table", help=f"{', '.join(TABLES)} (pulls)")
        parser.add_argument("--format", help=f"{', '.join(FORMATS)} (by FILE's ending, else csv)")
        parser.add_argument("-o", "--file", type=Path, help="where to write (standard output)")

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        name = choose_format(opts.file, opts.format, FORMATS, default="csv")
        default_table = "relations" if name == "graphml" else "pulls"
        table = choice("--table", default_table if opts.table is None else opts.table, TABLES)
        if name == "graphml" and table != "relations":
            raise BadArgumentError(f"GraphML holds the relations, not {table}; leave out --table")
        if name == "parquet" and opts.file in (None, Path("-")) and sys.stdout.isatty():
            raise BadArgumentError(f"Parquet is not text; add -o {table}.parquet")
        with Store(self.folder(args, opts)) as store, destination(opts.file) as file:
            store.verify()
            FORMATS[name](store, table, file)
