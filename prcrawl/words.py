"""Writes for a terminal: counts, commands to paste, and the site's text made safe to print."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable
from typing import TextIO

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Wide enough that a value in a file or a pipe stays on one line, where a search can find it.
_UNFOLDED_WIDTH = 100_000


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def command_line(*words: str) -> str:
    """Join the words of a command, quoted for this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def visible(text: str) -> str:
    """Spell out control characters, so that they cannot control a terminal or break a line."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def print_rich(file: TextIO, *renderables: object) -> None:
    """Print Rich's tables or trees, escaping the characters that the file's encoding lacks."""
    # Imported here so that commands which only need `visible` start faster.
    from rich.console import Console

    console = Console(file=file, width=None if file.isatty() else _UNFOLDED_WIDTH)
    with console.capture() as rendered:
        for each in renderables:
            console.print(each)
    lines = "\n".join(line.rstrip() for line in rendered.get().split("\n"))
    file.write(lines.encode(console.encoding, "backslashreplace").decode(console.encoding))
    file.flush()


def listed(words: Iterable[str]) -> str:
    """Join words as in `a, b and c`."""
    *others, last = [*words] or [""]
    return f"{', '.join(others)} and {last}" if others else last
