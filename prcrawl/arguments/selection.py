"""Which pull requests of a repository the arguments select."""

import re
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from prcrawl.arguments.repo_names import Numbers

MAX_SHARDS = 1000
_FEW_NUMBERS = 20


@dataclass(frozen=True)
class Shard:
    """Every `count`th number from `index` on, a split that stays put as the repository grows."""

    index: int
    count: int

    def __contains__(self, number: int) -> bool:
        return number % self.count == self.index % self.count

    def __str__(self) -> str:
        return f"{self.index}/{self.count}"

    @property
    def folder_name(self) -> str:
        return f"shard-{self.index}-of-{self.count}"


def parse_shard(text: str) -> Shard:
    match = re.fullmatch(r"([0-9]{1,4})\s*(?:/|of)\s*([0-9]{1,4})", text)
    if not match or not 1 <= int(match[1]) <= int(match[2]) <= MAX_SHARDS:
        raise ValueError(f"is not a shard; write I/N, with I from 1 to N, and N up to {MAX_SHARDS}")
    return Shard(int(match[1]), int(match[2]))


@dataclass(frozen=True)
class Selection:
    """The filters that choose the pull requests of one repository."""

    repo: str
    numbers: Numbers | None = None
    state: str = "all"
    since: str | None = None
    limit: int | None = None
    shard: Shard | None = None
    # Numbers that git chose for a release. They are selected whatever `since` says.
    extra: frozenset[int] = frozenset()
    # Whether nothing else is selected, as with `revs`.
    is_only_extra: bool = False
    until: str | None = None

    def has_number(self, number: int) -> bool:
        return all(number in part for part in (self.numbers, self.shard) if part)

    def numbers_above(self, number: int, steps: Iterable[int]) -> list[int]:
        """Return the numbers that are each of `steps` above `number`, counting only the shard's."""
        shard = self.shard or Shard(1, 1)
        floor = number - (number - shard.index) % shard.count
        return [floor + step * shard.count for step in steps]

    def is_for_another_shard(self, number: int) -> bool:
        """Whether another shard of the same command selects this pull request for certain."""
        if self.shard is None:
            return False
        if number in self.shard:
            return False
        if self._is_bounded:
            return False
        if self.state != "all":
            return False
        return self.numbers is None or number in self.numbers

    def matches(self, number: int, state: str | None, created_at: str | None) -> bool:
        """Whether a pull request passes the filters.

        An unknown state or date passes, so that an unreadable page is not silently left out.
        """
        if not self.has_number(number):
            return False
        if state and self.state not in ("all", state):
            return False
        if self.is_too_new(created_at):
            return False
        if number in self.extra:
            return True
        if self.is_only_extra:
            return False
        return not self.is_too_old(created_at)

    def is_too_old(self, created_at: str | None) -> bool:
        return bool(self.since and created_at and created_at < self.since)

    def is_too_new(self, created_at: str | None) -> bool:
        return bool(self.until and created_at and created_at > self.until)

    @property
    def at_most(self) -> int:
        """The limit, or with none more than any repository has."""
        return self.limit or sys.maxsize

    @property
    def has_dates(self) -> bool:
        return bool(self.since or self.until)

    @property
    def named_numbers(self) -> set[int]:
        return self.numbers.named if self.numbers else set()

    @property
    def has_few_numbers(self) -> bool:
        """Whether so few numbers were given that requesting each costs less than any list."""
        if self.numbers is None:
            return False
        return sum(high - low + 1 for low, high in self.numbers.spans) <= _FEW_NUMBERS

    @property
    def _is_bounded(self) -> bool:
        return bool(self.limit or self.has_dates or self.is_only_extra)

    @property
    def walks_every_number(self) -> bool:
        """Whether every pull request has to be looked at, even if only some are selected."""
        if self.numbers:
            return False
        if self._is_bounded:
            return False
        return self.state != "open"
