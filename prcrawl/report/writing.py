"""What the views share in writing: lists of words, commands to paste, lines and JSON."""

from collections.abc import Iterable
from typing import BinaryIO

import msgspec

from prcrawl.words import command_line


def listed(words: Iterable[str]) -> str:
    """Join words as in `a, b and c`."""
    *others, last = [*words] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def crawl_command(repo: str, *arguments: str) -> str:
    """Return the command that crawls a repository, with arguments such as `git=clone`."""
    options = (word for each in (f"repo={repo}", *arguments) for word in ("-a", each))
    return command_line("prcrawl", "crawl", "prs", *options)


def write_lines(lines: Iterable[str], file: BinaryIO) -> None:
    file.writelines(f"{line}\n".encode() for line in lines)


def write_json(value: object, file: BinaryIO) -> None:
    file.write(msgspec.json.format(msgspec.json.encode(value)) + b"\n")
