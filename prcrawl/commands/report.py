"""Write one HTML file with the coverage, backports, releases and each pull request's graph."""

import argparse
from pathlib import Path

from prcrawl.cli.base import StoreCommand
from prcrawl.cli.gate_options import add_gate_options, read_gate_options
from prcrawl.cli.output import choose_format, destination
from prcrawl.store.database import Store


class Report(StoreCommand):
    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
        add_gate_options(parser)
        parser.add_argument(
            "-o", "--file", type=Path, help="where to write (report.html in the crawl's folder)"
        )

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from prcrawl.report.html.document import write_document

        choose_format(opts.file, None, ["html"], default="html")
        folder = self.folder(args, opts)
        with Store(folder) as store, destination(opts.file or folder / "report.html") as file:
            store.verify()
            write_document(store, file, read_gate_options(store, opts))
