"""Writes for a terminal: counts, short ids, commands to paste, and text made safe to print."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterable
from difflib import get_close_matches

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


def first_few(names: list[str], most: int = 5) -> str:
    """Join names as `listed` does, and only count the last of a long list."""
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1:,} more"]
    return listed(names)


def guess_or_stop(word: str, known: Iterable[str]) -> str:
    """End a sentence about an unknown word, with the closest known one if there is any."""
    if close := get_close_matches(word, known, n=1, cutoff=0.5):
        return f"; did you mean {close[0]}?"
    return "."


def short_ids(ids: Iterable[str], repo: str, most: int = 5) -> str:
    """Name a few items in a sentence."""
    return first_few([short_id(id_, repo) for id_ in dict.fromkeys(ids)], most)


def short_id(item: str, repo: str) -> str:
    """Shorten an id for display: `#969` or `0a1b2c3`, with its repository if that is not `repo`."""
    if item.lower().startswith(f"{repo.lower()}#"):
        return item[len(repo) :]
    name, _, sha = item.partition("@")
    if not sha:
        return item
    if name.lower() == repo.lower():
        return sha[:7]
    return f"{name}@{sha[:7]}"
