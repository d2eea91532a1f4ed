"""Says which accounts are bots, and reads the user's list of further ones."""

import re
from collections.abc import Collection, Iterable
from pathlib import Path

from prcrawl.arguments.values import read_text
from prcrawl.errors import BadArgumentError

_LOGIN = re.compile(
    r"(?:[-*]\s+)?(?:https?://[^/\s]+/(?:apps/)?|@)?(\w[\w-]*(?:\[bot\])?)/?", re.ASCII
)
# Ordinary accounts that bots run, such as `k8s-ci-robot` and `pytorchbot`, but not `jtalbot`.
_BOT_NAME = re.compile(
    r"(?:(?<!tal)(?<!ab)bot|machine|automation|jenkins)\d*$|(?:^|[_-])(?:bot|robot|ci)[_-]|[_-]ci$"
    r"|^(?:miss-islington|meeseeks\w+|bors|homu|mergify(?:io)?|github-actions|trop|patchback"
    r"|bedevere-app|lumberbot-app|dependabot|renovate)$",
    re.IGNORECASE,
)


def is_bot(login: str, named: Collection[str] = ()) -> bool:
    """Whether it is an app, or one of the accounts that the user has named."""
    login = login.lower()
    # Pages and the REST API show Copilot without `[bot]`.
    return login.endswith("[bot]") or login == "copilot" or login in named


def looks_like_bot(login: str) -> bool:
    """Like `is_bot`, but also guess from the name."""
    return is_bot(login) or bool(_BOT_NAME.search(login))


def read_bots(path: Path) -> frozenset[str]:
    """Read a file with one login on each line, or all on one line. `#` starts a comment."""
    text = read_text(path)
    if "\0" in text:
        raise BadArgumentError(f"{path} is not a list of logins; save it as text")
    lines = {}
    for number, line in enumerate(text.splitlines(), 1):
        if line.startswith("```"):
            continue
        cells = re.split(r"[,;\t]", line.partition("#")[0])
        if logins := parse_bots(cells, f"{path}, line {number}"):
            lines[number] = logins
    for number, logins in lines.items():
        # A table's other columns may name people, such as each bot's owner.
        if len(logins) > 1 and len(lines) > 1:
            raise BadArgumentError(
                f"{path}, line {number} has several columns; keep only the column of logins"
            )
    return frozenset().union(*lines.values())


def parse_bots(names: Iterable[str], place: str) -> frozenset[str]:
    """Return the logins in lower case. `place` says in an error where the names came from."""
    logins = set()
    for text in names:
        name = text.strip().strip("\"'`").strip()
        if not name:
            continue
        if not (match := _LOGIN.fullmatch(name.lower())):
            raise BadArgumentError(
                f"{place}: {name[:80]!r} is not a login; write one on each line, "
                "and start a comment with #"
            )
        logins.add(match[1])
    return frozenset(logins)
