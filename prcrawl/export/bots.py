"""Reads the user's list of accounts that are bots although their logins do not end in `[bot]`."""

import re
from collections.abc import Iterable
from pathlib import Path

from w3lib.encoding import html_to_unicode

from prcrawl.errors import BadArgumentError

MAX_BYTES = 1024 * 1024

_LOGIN = re.compile(
    r"(?:[-*]\s+)?(?:https?://[^/\s]+/(?:apps/)?|@)?(\w[\w-]*(?:\[bot\])?)/?", re.ASCII
)


def read_bots(path: Path) -> frozenset[str]:
    """Read a file with one login on each line, or all on one line. `#` starts a comment."""
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadArgumentError(
            f"cannot read {path}: {error.strerror}; expected a file of bots' logins"
        ) from None
    text = html_to_unicode(None, content)[1]
    if len(content) > MAX_BYTES or "\0" in text:
        raise BadArgumentError(f"{path} is not a list of logins; save it as text of up to 1 MiB")
    lines = {
        number: logins
        for number, line in enumerate(text.splitlines(), 1)
        if (logins := parse_bots(_cells(line), f"{path}, line {number}"))
    }
    for number, logins in lines.items():
        # A table's other columns may name people, such as each bot's owner.
        if len(logins) > 1 and len(lines) > 1:
            raise BadArgumentError(
                f"{path}, line {number} has several columns; keep only the column of logins"
            )
    return frozenset().union(*lines.values())


def _cells(line: str) -> list[str]:
    is_code_fence = line.startswith("```")
    return [] if is_code_fence else re.split(r"[,;\t]", line.partition("#")[0])


def parse_bots(names: Iterable[str], place: str) -> frozenset[str]:
    """Return the logins in lower case. `place` says in an error where the names came from."""
    logins = set()
    for name in filter(None, (name.strip().strip("\"'`").strip() for name in names)):
        if not (match := _LOGIN.fullmatch(name.lower())):
            raise BadArgumentError(
                f"{place}: {name[:80]!r} is not a login; write one on each line, "
                "and start a comment with #"
            )
        logins.add(match[1])
    return frozenset(logins)
