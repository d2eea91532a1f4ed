"""Parses the text of each argument, and makes such text from a script's Python values.

A parser's `ValueError` continues a sentence that starts with the argument, as in "limit='x' is...".
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from datetime import UTC, date, datetime, time, timedelta
from difflib import get_close_matches
from pathlib import Path
from typing import Literal
from urllib.parse import urlsplit

from w3lib.encoding import html_to_unicode

from prcrawl.arguments.repo_names import RepoChoice, parse_repo_or_owner
from prcrawl.errors import BadArgumentError
from prcrawl.redaction import without_credentials
from prcrawl.times import stamp

_FOLLOW_KINDS = ("pulls", "issues", "commits", "pr-commits")
# As `revs`: from the last release to the trunk's tip.
UNRELEASED = "unreleased"


def nearest(word: str, known: Collection[str]) -> str:
    """Suggest the closest known word and list them all, for the end of an error message."""
    close = get_close_matches(word.lower(), known, n=1, cutoff=0.5)
    guess = f"did you mean {close[0]}? " if close else ""
    return f"{guess}Choose from: {', '.join(known)}"


def one_of(*known: str) -> Callable[[str], str]:
    """Return a parser that accepts these words, in any case."""

    def parse(text: str) -> str:
        if text.lower() not in known:
            raise ValueError(f"is not known; {nearest(text, known)}")
        return text.lower()

    return parse


def whole_number(least: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if re.fullmatch(r"[0-9]{1,9}|[0-9]{1,3}([,_ ][0-9]{3}){1,2}", text):
            number = int(re.sub(r"\D", "", text))
            if number >= least:
                return number
        raise ValueError(f"is not a whole number of {least} or more")

    return parse


def _words(text: str) -> list[str]:
    return re.findall(r"[^\s,;]+", text)


def parse_repos(text: str) -> tuple[RepoChoice, ...]:
    return tuple(map(parse_repo_or_owner, _words(re.sub(r"\s+#(?=\d)", "#", text))))


def parse_since(text: str) -> str:
    try:
        moment = datetime.fromisoformat(text)
        return stamp(moment.replace(tzinfo=moment.tzinfo or UTC))
    except (ValueError, OverflowError):
        ambiguous = re.fullmatch(r"\d\d?[/.-]\d\d?[/.-]\d{2,4}", text)
        fault = "is ambiguous" if ambiguous else "is not an ISO date"
        raise ValueError(f"{fault}; write it as YYYY-MM-DD, such as 2025-04-03") from None


def parse_until(text: str) -> str:
    """Like `parse_since`, but a day or an ISO week with no time stands for its last second."""
    try:
        day = date.fromisoformat(text)
        if re.fullmatch(r"\d{4}-?W\d\d", text):
            day += timedelta(days=6)
    except (ValueError, OverflowError):
        return parse_since(text)
    return stamp(datetime.combine(day, time.max, UTC))


def parse_follow(text: str) -> frozenset[str]:
    kinds = frozenset(map(one_of(*_FOLLOW_KINDS, "none"), _words(text)))
    if "none" in kinds and len(kinds) > 1:
        raise ValueError("combines `none` with other values; give `none` alone")
    return kinds - {"none"}


def parse_base_url(text: str) -> str:
    parts = urlsplit(text if "://" in text else f"https://{text}")
    if "@" in text:
        raise BadArgumentError("base_url must not hold a user name or password")
    valid_host = re.fullmatch(r"[\w.:-]+", parts.hostname or "") and parts.port != 0
    if parts.scheme not in ("http", "https") or not valid_host or parts.query or parts.fragment:
        raise ValueError("is not a site's address, such as https://github.example.com")
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/')}"


def parse_git(text: str) -> Path | Literal["clone"] | None:
    if text.lower() == "none":
        return None
    if text.lower() == "clone":
        return "clone"
    return Path(text).expanduser()


def parse_branches(text: str) -> tuple[str, ...]:
    if not (names := _words(text)):
        raise ValueError("names no branch")
    return tuple(dict.fromkeys(names))


def parse_revs(text: str) -> str:
    if not re.fullmatch(r"\S*\s*\.\.\s*\S*|\S+", text) or "..." in text or text.count("..") > 1:
        raise ValueError("is not a range of commits; write v1.2..v1.3, or just v1.3")
    return "".join(text.split())


def parse_change(text: str) -> int | str:
    """Return a number, or a SHA."""
    if re.fullmatch(r"#[1-9][0-9]{0,8}|[1-9][0-9]{0,5}", text):
        return int(text.removeprefix("#"))
    if not re.fullmatch(r"[0-9a-f]{7,64}", text.lower()):
        raise ValueError("is neither a number nor a SHA")
    return text.lower()


def as_texts(arguments: Mapping[str, object]) -> dict[str, str]:
    """Convert each value. One that is None counts as not given."""
    texts = {name: _as_text(value) for name, value in arguments.items() if value is not None}
    if texts.get("follow") == "" and not isinstance(arguments["follow"], str):
        texts["follow"] = "none"
    return texts


def _as_text(value: object) -> str:
    if isinstance(value, os.PathLike | bytes):
        return os.fsdecode(value)
    if isinstance(value, range) and value and value.step == 1:
        return f"{value[0]}-{value[-1]}"
    if isinstance(value, set | frozenset):
        # Sorted, so that a second run is seen to have the same arguments.
        return ",".join(sorted(map(_as_text, value)))
    if isinstance(value, Iterable) and not isinstance(value, str):
        return ",".join(map(_as_text, value))
    return str(value)


def read_text(path: Path, most_mib: int = 1) -> str:
    """Read a small file that an option names."""
    most = most_mib * 2**20
    try:
        with path.expanduser().open("rb") as file:
            content = file.read(most + 1)
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise BadArgumentError(without_credentials(f"cannot read {path}: {reason}")) from None
    if len(content) > most:
        raise BadArgumentError(f"{path} is too large: it is over {most_mib} MiB")
    # This honours a byte order mark, which Windows editors and PowerShell write.
    return html_to_unicode("charset=utf-8", content)[1]
