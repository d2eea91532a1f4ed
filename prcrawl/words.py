"""Writes for a terminal: counts, commands to paste, and the site's text made safe to print."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def counted(number: int, noun: str, plural: str = "") -> str:
    if number == 1:
        return f"1 {noun}"
    return f"{number:,} {plural or f'{noun}s'}"


def command_line(*words: str) -> str:
    """Join the words of a command, quoted for this system's shell."""
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)


def visible(text: str) -> str:
    """Spell out control characters, so that they cannot control a terminal or break a line."""
    return _CONTROLS.sub(lambda control: ascii(control[0])[1:-1], text)


def listed(words: Iterable[str]) -> str:
    """Join words as in `a, b and c`."""
    parts = list(words)
    if len(parts) < 2:
        return "".join(parts)
    return f"{', '.join(parts[:-1])} and {parts[-1]}"
