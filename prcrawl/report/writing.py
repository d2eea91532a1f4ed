"""What the views share in writing: lists of words, commands to paste, lines and JSON."""

from collections.abc import Iterable
from typing import BinaryIO

import msgspec

from prcrawl.store.database import Store
from prcrawl.store.runs import past_runs
from prcrawl.urls import GITHUB
from prcrawl.words import command_line

# The arguments that say where a crawl reads and writes, with their defaults.
_PLACES = {"source": "html", "git": None, "output": "output", "base_url": GITHUB}


def listed(words: Iterable[str]) -> str:
    """Join words as in `a, b and c`."""
    *others, last = [*words] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def crawl_command(repo: str, *arguments: str) -> str:
    """Return the command that crawls a repository, with arguments such as `git=clone`."""
    options = (word for each in (f"repo={repo}", *arguments) for word in ("-a", each))
    return command_line("prcrawl", "crawl", "prs", *options)


def next_crawl(store: Store, *arguments: str, needs_git: bool = False) -> str:
    """Return a command that adds to this store, from the site and clone that it was made with."""
    runs = [run.arguments for run in past_runs(store) if "repo" in run.arguments]
    earlier = dict(runs[0]) if runs else {}
    if needs_git:
        earlier["git"] = next((each["git"] for each in runs if "git" in each), "clone")
    kept = [name for name, default in _PLACES.items() if earlier.get(name, default) != default]
    return crawl_command(store.repo, *(f"{name}={earlier[name]}" for name in kept), *arguments)


def write_lines(lines: Iterable[str], file: BinaryIO) -> None:
    file.writelines(f"{line}\n".encode() for line in lines)


def write_json(value: object, file: BinaryIO) -> None:
    file.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
