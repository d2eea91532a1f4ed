"""The options of `backports` and `report` that say what the release gate judges."""

import argparse
from pathlib import Path

from prcrawl.report.backports.options import GateOptions
from prcrawl.store.database import Store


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


def read_gate_options(store: Store, opts: argparse.Namespace) -> GateOptions:
    return GateOptions(
        store,
        branches=opts.branch,
        labels=opts.label,
        milestones=opts.milestone,
        ignored_labels=opts.ignore_label,
        waivers=opts.waivers,
    )
