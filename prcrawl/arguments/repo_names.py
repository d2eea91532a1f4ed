"""Repositories and pull request numbers, as people type and paste them."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from prcrawl.errors import BadArgumentError
from prcrawl.redaction import without_credentials
from prcrawl.urls import REPO_PATTERN

_PASTED = re.compile(
    rf"""(?:(?:[a-z+]+://)?(?:[^@/\s]+@)?
            (?P<host>[\w-]+(?:\.[\w-]+)+|localhost|\[::1\])(?::\d+(?=/))?[/:]
          |[a-z+]+://(?:[^@/\s]+@)?(?P<bare_host>[\w-]+)(?::\d+)?/
          |/)?
        (?P<name>{REPO_PATTERN}|[a-z0-9][\w-]*/\*(?=/?$))
        (?:(?:\ ?\#|/pulls?/)(?P<number>\d{{1,9}})(?!\d))?
        (?P<rest>[/?\#]\S*)?""",
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)
_RANGE = re.compile(r"#?0*([1-9][0-9]{0,8})(?:-#?([0-9]{1,9}))?")
_DASH = re.compile(r"\s*(?:[-‐‑–—]|\.\.)\s*")


@dataclass(frozen=True)
class Numbers:
    """A set of pull request numbers, kept as spans so that a wide one costs nothing."""

    spans: frozenset[tuple[int, int]]

    def __contains__(self, number: int) -> bool:
        return number in self.named or any(low <= number <= high for low, high in self.ranges)

    def __str__(self) -> str:
        spans = sorted(self.spans)
        return ",".join(str(low) if low == high else f"{low}-{high}" for low, high in spans)

    @cached_property
    def lowest(self) -> int:
        return min(self.spans)[0]

    @cached_property
    def named(self) -> set[int]:
        """The numbers given one by one, each of which the user expects to be a pull request."""
        return {low for low, high in self.spans if low == high}

    @cached_property
    def ranges(self) -> list[tuple[int, int]]:
        return [(low, high) for low, high in self.spans if low < high]

    def descending(self, ranges_end_at: int = sys.maxsize) -> list[int]:
        """Return each number once, highest first. `ranges_end_at` does not limit single numbers."""
        ranges = (range(low, min(high, ranges_end_at) + 1) for low, high in self.ranges)
        return sorted(self.named.union(*ranges), reverse=True)


@dataclass(frozen=True)
class RepoChoice:
    """A repository to crawl, and which of its pull requests if not all."""

    name: str
    numbers: Numbers | None = None
    host: str | None = None

    @property
    def owner(self) -> str:
        return self.name.partition("/")[0]

    @property
    def is_whole_owner(self) -> bool:
        """Whether this is `OWNER/*`, which stands for all of that owner's repositories."""
        return self.name.endswith("/*")


def parse_numbers(text: str) -> Numbers:
    parts = re.split(r"[\s,;]+", re.sub(r"#\s+", "#", _DASH.sub("-", text)).strip(" ,;"))
    return Numbers(frozenset(map(_parse_span, parts)))


def _parse_span(text: str) -> tuple[int, int]:
    match = _RANGE.fullmatch(text)
    if not match:
        raise BadArgumentError(
            f"prs: {text!r} is not a number or a range; write them as 969,2792,100-200"
        )
    low, high = map(int, match.groups(default=match[1]))
    if high < low:
        raise BadArgumentError(f"prs: the range {text} runs backwards; write {high}-{low}")
    return low, high


def parse_repo_or_owner(text: str) -> RepoChoice:
    """Read a repository's name or address, in which `OWNER/*` may stand for the name."""
    text = without_credentials(text).strip()
    match = _PASTED.fullmatch(text.strip("\"'<>` "))
    if not match or match["name"].removesuffix(".git").endswith(("/", "/.", "/..")):
        advice = "write OWNER/NAME or paste its URL"
        if "*" in text:
            advice = "the only pattern is OWNER/*, for a crawl of all of one owner"
        raise BadArgumentError(f"{text!r} is not a repository; {advice}")
    numbers = parse_numbers(match["number"]) if match["number"] else None
    if host := match["host"] or match["bare_host"]:
        host = host.lower().removeprefix("www.")
    return RepoChoice(match["name"].removesuffix(".git"), numbers, host)


def parse_repo(text: str) -> RepoChoice:
    choice = parse_repo_or_owner(text)
    if choice.is_whole_owner:
        raise BadArgumentError(f"{choice.name!r} is not a repository; write one as OWNER/NAME")
    return choice


def without_repeats(choices: Iterable[RepoChoice]) -> list[RepoChoice]:
    """Merge the choices that name the same repository, ignoring case."""
    groups: dict[str, list[RepoChoice]] = {}
    for choice in choices:
        groups.setdefault(choice.name.lower(), []).append(choice)
    return list(map(_merged, groups.values()))


def _merged(choices: list[RepoChoice]) -> RepoChoice:
    name, host = choices[0].name, next((choice.host for choice in choices if choice.host), None)
    spans: set[tuple[int, int]] = set()
    for choice in choices:
        if choice.numbers is None:
            return RepoChoice(name, None, host)
        spans |= choice.numbers.spans
    return RepoChoice(name, Numbers(frozenset(spans)), host)
