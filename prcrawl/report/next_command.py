"""Chooses the command that is most likely to be wanted after a crawl."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from prcrawl.arguments import Arguments
from prcrawl.store.runs import RunReport
from prcrawl.words import command_line


def next_command(arguments: Arguments, reports: Sequence[RunReport]) -> str | None:
    """Return it as it can be pasted, or None if the crawl itself should be run again."""
    if not reports or arguments.shard or any(each.outcome != "finished" for each in reports):
        return None
    if not any(each.selected for each in reports):
        return None
    words = _words(arguments, reports[0].repo)
    if arguments.output != Path("output"):
        words += ["--output", str(arguments.output)]
    return command_line(_program(), *words)


def _words(arguments: Arguments, repo: str) -> list[str]:
    numbers = arguments.repo[0].numbers
    if arguments.is_for_many:
        return ["runs"]
    if arguments.branch:
        return ["backports", repo, "--branch", arguments.branch]
    if arguments.revs:
        return ["notes", repo, arguments.revs]
    is_filtered = arguments.limit or arguments.since or arguments.until or arguments.state != "all"
    if numbers and numbers.named and not is_filtered:
        return ["show", f"{repo}#{max(numbers.named)}"]
    # Only a whole crawl can say that a backport is missing.
    return ["report" if numbers or is_filtered else "backports", repo]


def _program() -> str:
    """Return `prcrawl`, with its folder if it is in a virtual environment that is not active."""
    beside_python = shutil.which("prcrawl", path=Path(sys.executable).parent)
    if shutil.which("prcrawl") or not beside_python:
        return "prcrawl"
    path, here = Path(beside_python), Path.cwd()
    return str(path.relative_to(here) if here in path.parent.parents else path)
