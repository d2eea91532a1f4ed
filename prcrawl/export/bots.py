"""Reads the logins of accounts that are bots without saying so."""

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
    """Read a file of logins. It may have several on a line, and `#` starts a comment."""
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise BadArgumentError(f"cannot read {path}: {error.strerror}") from None
    text = html_to_unicode(None, content)[1]
    if len(content) > MAX_BYTES or "\0" in text:
        raise BadArgumentError(f"{path} is not a list of logins; save it as text of up to 1 MiB")
    logins: set[str] = set()
    for number, line in enumerate(text.splitlines(), 1):
        logins |= parse_bots(re.split(r"[,;\t]", line.partition("#")[0]), f"{path}, line {number}")
    return frozenset(logins)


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
