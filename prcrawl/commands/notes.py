"""Write the release notes for a range of commits, such as v1.2..v1.3."""

import argparse
import sys
from pathlib import Path

from prcrawl.cli.base import StoreCommand, choice
from prcrawl.cli.output import choose_format, destination
from prcrawl.errors import BadArgumentError
from prcrawl.report.writing import write_json, write_lines
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges


class Notes(StoreCommand):
    def syntax(self) -> str:
        return "OWNER/NAME A..B [options]"

    def add_options(self, parser: argparse.ArgumentParser) -> None:
        super().add_options(parser)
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

    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        from prcrawl.report.releases.changes import Changes
        from prcrawl.report.releases.notes import release_notes
        from prcrawl.report.releases.notes_view import GROUPINGS, notes_lines

        name = choose_format(opts.file, opts.format, ("markdown", "json"), default="markdown")
        usual = "label" if opts.label else "none"
        group_by = choice("--group-by", opts.group_by or usual, GROUPINGS)
        if opts.label and group_by != "label":
            raise BadArgumentError("--label names the headings of --group-by label")
        if len(args) != 2:
            raise BadArgumentError(f"expected {self.syntax()}")
        with Store(self.folder(args[:1], opts)) as store:
            store.verify()
            changes = Changes(store, Edges(store))
            notes = release_notes(changes, args[1], skip_released=opts.skip_released)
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
