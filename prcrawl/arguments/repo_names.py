"""Repositories and pull request numbers, as people type and paste them."""

import re
import sys
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import Self

from prcrawl.errors import BadArgumentError
from prcrawl.redaction import without_credentials
from prcrawl.urls import REPO_PATTERN

_PASTED = re.compile(
    rf"""(?:(?:[a-z+]+://)?(?:[^@/\s]+@)?
            (?P<host>[\w-]+(?:\.[\w-]+)+|localhost|\[::1\])(?::\d+(?=/))?[/:]
          |[a-z+]+://(?:[^@/\s]+@)?(?P<bare_host>[\w-]+)(?::\d+)?/
          |/)?
        (?P<name>{REPO_PATTERN})
        (?:(?:\ ?\#|/pulls?/)(?P<number>\d{{1,9}})(?!\d))?
        (?P<rest>[/?\#]\S*)?""",
    re.VERBOSE | re.ASCII | re.IGNORECASE,
)
_RANGE = re.compile(r"#?([0-9]{1,9})(?:-#?([0-9]{1,9}))?")
_DASH = re.compile(r"\s*(?:[-‐‑–—]|\.\.)\s*")


@dataclass(frozen=True)
class Numbers:
    """A set of pull request numbers, kept as spans so that a wide one costs nothing."""

    spans: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, spans: Iterable[tuple[int, int]]) -> Self:
        return cls(tuple(sorted(set(spans))))

    def __contains__(self, number: int) -> bool:
        lows, reach = self._index
        begun = bisect_right(lows, number)
        return begun > 0 and number <= reach[begun - 1]

    @cached_property
    def _index(self) -> tuple[list[int], list[int]]:
        """The spans' starts in order, each with the highest end so far, since spans may overlap."""
        spans = sorted(self.spans)
        return [low for low, _ in spans], list(accumulate((high for _, high in spans), max))

    def __str__(self) -> str:
        return ",".join(str(low) if low == high else f"{low}-{high}" for low, high in self.spans)

    @property
    def lowest(self) -> int:
        return min(self.spans)[0]

    @property
    def named(self) -> set[int]:
        """The numbers given one by one, each of which the user expects to be a pull request."""
        return {low for low, high in self.spans if low == high}

    def descending(self, ranges_end_at: int = sys.maxsize) -> list[int]:
        """Return each number once, highest first. `ranges_end_at` does not limit single numbers."""
        numbers = self.named
        for low, high in self.spans:
            numbers.update(range(low, min(high, ranges_end_at) + 1))
        return sorted(numbers, reverse=True)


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
    spans = []
    tidy = re.sub(r"#\s+", "#", _DASH.sub("-", text))
    for part in filter(None, re.split(r"[\s,;]+", tidy)):
        match = _RANGE.fullmatch(part)
        if not match or int(match[1]) < 1:
            raise BadArgumentError(
                f"prs: {part!r} is not a number or a range; write them as 969,2792,100-200"
            )
        low, high = int(match[1]), int(match[2] or match[1])
        if high < low:
            raise BadArgumentError(f"prs: the range {part} runs backwards; write {high}-{low}")
        spans.append((low, high))
    if not spans:
        raise BadArgumentError("prs: no number given; write them as 969,2792,100-200")
    return Numbers.of(spans)


def parse_repo(text: str) -> RepoChoice:
    text = without_credentials(text)
    match = _PASTED.fullmatch(_unquoted(text))
    if not match or match["name"].removesuffix(".git").endswith(("/", "/.", "/..")):
        raise BadArgumentError(
            f"{text.strip()!r} is not a repository; write OWNER/NAME or paste its URL"
        )
    numbers = parse_numbers(match["number"]) if match["number"] else None
    if host := match["host"] or match["bare_host"]:
        host = host.lower().removeprefix("www.")
    return RepoChoice(match["name"].removesuffix(".git"), numbers, host)


def parse_repo_or_owner(text: str) -> RepoChoice:
    """Like `parse_repo`, but also accept `OWNER/*`, by itself or at the end of a URL."""
    text = without_credentials(text)
    if "*" not in text:
        return parse_repo(text)
    # Any name in place of the star lets the usual pattern find the host and the owner.
    stem = _unquoted(text).removesuffix("/")
    match = _PASTED.fullmatch(f"{stem[:-1]}name") if stem.endswith("/*") else None
    if match and not match["rest"]:
        choice = parse_repo(match[0])
        return replace(choice, name=f"{choice.owner}/*")
    if _PASTED.fullmatch(stem):
        # The star is further along in a repository's URL.
        return parse_repo(text)
    raise BadArgumentError(
        f"{text.strip()!r} is not a repository; the only pattern is OWNER/*, for all of one owner"
    )


def _unquoted(text: str) -> str:
    return text.strip().strip("\"'<>`").strip()


def without_repeats(choices: Iterable[RepoChoice]) -> list[RepoChoice]:
    """Merge the choices that name the same repository, ignoring case."""
    groups: dict[str, list[RepoChoice]] = {}
    for choice in choices:
        groups.setdefault(choice.name.lower(), []).append(choice)
    return list(map(_merged, groups.values()))


def _merged(choices: list[RepoChoice]) -> RepoChoice:
    host = next((choice.host for choice in choices if choice.host), None)
    spans: list[tuple[int, int]] = []
    for choice in choices:
        if choice.numbers is None:
            return RepoChoice(choices[0].name, None, host)
        spans += choice.numbers.spans
    return RepoChoice(choices[0].name, Numbers.of(spans), host)
