"""Says whether a crawl is whole, and if not why, for the crawl, `merge`, the gate and reports."""

from bisect import bisect_right
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import msgspec

from prcrawl.arguments.selection import Shard, parse_shard
from prcrawl.items import Cause, Pull
from prcrawl.store.database import Store, sql_list
from prcrawl.store.next_crawl import next_crawl
from prcrawl.store.relevant_gaps import could_hide_backport
from prcrawl.store.runs import Problem, past_runs
from prcrawl.urls import parse_id, same_repo
from prcrawl.urls.paths import pulls_path

# A number that is absent for one of these causes may be a pull request that can be read.
_UNSETTLED_CAUSES = frozenset({Cause.PULL, Cause.ROBOTS, Cause.LOGIN})
_SPANS_NAMED = 3

Span = tuple[int, int]


@dataclass(frozen=True)
class PullCount:
    """The site's count of pull requests, beside what the store knows of them."""

    on_site: int | None
    # Read, whether or not they were selected or a pipeline dropped them.
    found: int
    # Numbers whose request failed. These are reported as failures, and so not as missing.
    failed: int
    # Numbers that robots.txt or the law keeps from the crawl.
    withheld: int

    @property
    def missing(self) -> int:
        """How many the site counts that the store cannot account for."""
        return max(0, (self.on_site or 0) - self.found - self.failed - self.withheld)

    @property
    def is_exceeded(self) -> bool:
        """Whether the store has more than the site counts, because some were deleted unnoticed."""
        return self.on_site is not None and self.found > self.on_site


class MergedPart(msgspec.Struct, frozen=True):
    """What a merged store remembers of the last run of one shard, or of an unsharded crawl."""

    at: str
    # Whether it wanted "all" numbers or "some".
    extent: str = msgspec.field(name="of")
    # "yes" if it made all of its requests.
    ended: str = "no"


def count_pulls(store: Store) -> PullCount:
    repo = store.repo
    found = store.one(
        """SELECT (SELECT count(*) FROM items WHERE kind = 'pull' AND repo = ?1)
                - (SELECT count(*) FROM absences a CROSS JOIN items USING (id)
                   WHERE a.repo = ?1 AND kind = 'pull')""",
        repo,
    )
    sql = "SELECT count(*) FROM absences WHERE repo = ? AND number AND cause IN ('robots', 'legal')"
    failed = failed_numbers(store, "id NOT IN (SELECT id FROM items)")
    return PullCount(store.pulls_on_site, found, len(failed), store.one(sql, repo))


def failed_numbers(store: Store, condition: str = "1") -> list[int]:
    """Return the repository's numbers that failed and are, or may be, pull requests."""
    sql = f"SELECT id FROM failures WHERE id NOT IN (SELECT id FROM absences) AND {condition}"
    refs, repo = filter(None, (parse_id(row[0]) for row in store.db.execute(sql))), store.repo
    return [ref.number for ref in refs if ref.number and same_repo(ref.repo, repo)]


def check_count(store: Store, listed: int | None = None) -> Iterator[Problem]:
    """Compare a search of all numbers with the site's count, and remember any shortfall.

    `listed` is how many the API's list gave, which is surer than what the store holds.
    """
    count = count_pulls(store)
    if count.on_site is None:
        detail = "the list page could not be read, so nothing shows that all were found"
        yield _problem(store, Cause.LAYOUT, detail)
        return
    store.shortfall = count.missing if listed is None else max(0, count.on_site - listed)
    if store.shortfall:
        yield _problem(store, Cause.COUNT, _count_words(count.on_site, store.shortfall))


def check_merged(store: Store, parts: dict[str, MergedPart]) -> list[Problem]:
    """Say what a merged store lacks. If shards of several splits were merged, the newest counts."""
    newest = max(parts, key=lambda name: (parts[name].at, name), default="")
    count = parse_shard(newest).count if newest else 0
    problems = []
    for name in [str(Shard(index, count)) for index in range(1, count + 1)] or [""]:
        if name and name not in parts:
            problems.append(_problem(store, Cause.SHARD, f"shard {name} is missing"))
        elif name in parts and parts[name].ended == "no":
            which = f"the crawl of shard {name}" if name else "the last crawl"
            problems.append(_problem(store, Cause.UNFINISHED, f"{which} did not finish"))
    is_counted = store.pulls_on_site is not None and all(p.extent == "all" for p in parts.values())
    return problems or (list(check_count(store)) if is_counted else [])


def unread_part(pull: Pull) -> str | None:
    """Name the parts of a pull request's page that were not read and could show a backport."""
    parts = sorted({gap.part for gap in pull.gaps if could_hide_backport(gap.part, gap.cause)})
    return f"its {' and '.join(parts)} could not be read in full" if parts else None


class Completeness:
    """What a store has not read, and so cannot rule out. Each reason is called a doubt."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.repo = store.repo

    @cached_property
    def pulls(self) -> int:
        """How many of the repository's own pull requests are in the tables."""
        sql = "SELECT count(*) FROM items WHERE kind = 'pull' AND repo = ? AND role > 0"
        return int(self.store.one(sql, self.repo))

    @cached_property
    def unread(self) -> list[Span]:
        """The ranges of numbers that may be pull requests and were not read in full, in order."""
        spans = []
        previous = 0 if count_pulls(self.store).missing else self.store.lowest_number - 1
        for number in self._settled_numbers():
            if number > previous + 1:
                spans.append((previous + 1, number - 1))
            previous = max(previous, number)
        return [*spans, (previous + 1, self._highest)] if self._highest > previous else spans

    def doubt_above(self, number: int) -> str | None:
        """Say why the store may lack a pull request newer than `number`, or None if it cannot."""
        first = bisect_right(self.unread, number, key=lambda span: span[1])
        if first == len(self.unread):
            return self._doubt_past_highest
        (low, high), *rest = self.unread[first : first + _SPANS_NAMED + 1]
        count = self._unread_below[-1] - self._unread_below[first] - max(0, number + 1 - low)
        return _not_read_words([(max(low, number + 1), high), *rest], count)

    def doubts(self) -> list[str]:
        """Say why the store may lack any pull request, or a part of one that matters."""
        if not self.pulls:
            return ["the store holds no pull request"]
        unread = _not_read_words(self.unread, self._unread_below[-1]) if self.unread else None
        return list(filter(None, [unread, self._doubt_past_highest, self._unfinished_run()]))

    def doubts_among(self, numbers: Collection[int], since_run: int) -> list[str]:
        """Say why the store may lack something of a branch whose crawl selected these numbers.

        A number that gave no page could not be selected, so any such from `since_run` on counts.
        """
        sql = f"""SELECT number FROM absences
                  WHERE repo = ?1 AND run >= ?2 AND cause IN {sql_list(_UNSETTLED_CAUSES)}
                  UNION SELECT number FROM items
                  WHERE kind = 'pull' AND repo = ?1 AND run >= ?2 AND role = 0 AND dropped"""
        unread = {row[0] for row in self.store.db.execute(sql, (self.repo, since_run)) if row[0]}
        newest = max(numbers, default=0)
        flawed = (*self._failed, *self._numbers_with_gaps())
        unread.update(number for number in flawed if number in numbers or number > newest)
        unread.update(set(numbers).difference(self._settled_numbers()))
        words = _not_read_words([(n, n) for n in sorted(unread)], len(unread)) if unread else None
        return list(filter(None, [words, self._unfinished_run()]))

    def remedies(self) -> list[str]:
        """Say what would clear the doubts."""
        if not self.doubts():
            return []
        lines = self.lasting_remedies()
        is_rest = self._unread_below[-1] > len(self._inaccessible) + len(self._dropped)
        if is_rest or not lines or self._doubt_past_highest or self._unfinished_run():
            lines.append(f"Run `{next_crawl(self.store)}` to read the rest.")
        return lines

    def lasting_remedies(self) -> list[str]:
        """Say how to read what a repeat of the same crawl would not."""
        inaccessible, dropped = self._inaccessible, self._dropped
        lines = []
        if inaccessible:
            crawl = next_crawl(self.store, source="api")
            lines.append(f"Pages do not show all of {_names(inaccessible)}; `{crawl}` reads them.")
        if dropped:
            lines.append(f"A pipeline dropped {_names(dropped)}; crawl again without it.")
        return lines

    @cached_property
    def _inaccessible(self) -> list[int]:
        """The numbers whose pages a visitor may not read, or may read only in part."""
        partly = self._numbers_with_gaps(Cause.ROBOTS, Cause.UNAVAILABLE)
        return sorted({*self._numbers_absent_for(Cause.ROBOTS, Cause.LOGIN), *partly})

    @cached_property
    def _dropped(self) -> list[int]:
        sql = "SELECT number FROM items WHERE kind = 'pull' AND repo = ? AND role = 0 AND dropped"
        return [row[0] for row in self.store.db.execute(sql, (self.repo,))]

    def notes(self) -> list[str]:
        """Name what no crawl can ever read. Like a deleted pull request, it is no doubt."""
        withheld = self._numbers_absent_for(Cause.LEGAL)
        words = "Not counted, because the site withholds them for legal reasons"
        return [f"{words}: {_names(withheld)}."] if withheld else []

    def _numbers_absent_for(self, *causes: Cause) -> list[int]:
        sql = f"""SELECT number FROM absences WHERE repo = ? AND number
                  AND cause IN {sql_list(causes)} ORDER BY number"""
        return [row[0] for row in self.store.db.execute(sql, (self.repo,))]

    @cached_property
    def _unread_below(self) -> list[int]:
        """For each span of `unread`, and for the end, how many unread numbers come before it."""
        return list(accumulate((high - low + 1 for low, high in self.unread), initial=0))

    @cached_property
    def _highest(self) -> int:
        """The highest number that may be a pull request.

        A followed issue shows that the numbers below it are in use. They may be pull requests
        unless the site's count is surely met. A 404 above all others is an unused number.
        """
        count = count_pulls(self.store)
        has_all = self.store.is_count_sure and count.found + count.withheld == count.on_site
        highest: int = self.store.one(
            f"""SELECT max(?2,
                   (SELECT coalesce(max(number), 0) FROM items WHERE kind = 'pull' AND repo = ?1),
                   (SELECT coalesce(max(number), 0) FROM items
                    WHERE kind = 'issue' AND repo = ?1 AND NOT ?3),
                   (SELECT coalesce(max(number), 0) FROM absences
                    WHERE repo = ?1 AND cause != 'not_found'
                      AND (NOT ?3 OR cause IN {sql_list(_UNSETTLED_CAUSES)})))""",
            self.repo,
            max([self.store.highest_number or 0, *self._failed]),
            has_all,
        )
        return highest

    @cached_property
    def _failed(self) -> list[int]:
        """The numbers that failed, except issues and pages whose gaps say what is missing."""
        return failed_numbers(
            self.store,
            """NOT EXISTS (SELECT 1 FROM items
                           WHERE id = failures.id AND (kind = 'issue' OR flawed))""",
        )

    def _settled_numbers(self) -> Iterator[int]:
        """Yield in order the numbers that were read in full, or that are no pull request."""
        unsettled = {*self._failed, *self._numbers_with_gaps()}
        rows = self.store.db.execute(
            f"""SELECT number FROM items WHERE kind = 'pull' AND repo = ?1 AND role > 0
                UNION SELECT number FROM items WHERE kind = 'issue' AND repo = ?1 AND number <= ?2
                UNION SELECT number FROM absences WHERE repo = ?1 AND number BETWEEN 1 AND ?2
                                                    AND cause NOT IN {sql_list(_UNSETTLED_CAUSES)}
                ORDER BY number""",
            (self.repo, self._highest),
        )
        return (number for (number,) in rows if number not in unsettled)

    def _numbers_with_gaps(self, *only: Cause) -> list[int]:
        """The pull requests with a gap that could hide a backport, or a request for one."""
        kinds = self.store.db.execute("SELECT DISTINCT part, cause FROM gaps").fetchall()
        sql = """SELECT number FROM gaps CROSS JOIN items ON id = item
                 WHERE part = ? AND cause = ? AND kind = 'pull' AND repo = ?"""
        return [
            number
            for part, cause in kinds
            if could_hide_backport(part, Cause(cause)) and (not only or cause in only)
            for (number,) in self.store.db.execute(sql, (part, cause, self.repo))
        ]

    @cached_property
    def _doubt_past_highest(self) -> str | None:
        """Say why there may be pull requests past the highest number that the store has met."""
        count = count_pulls(self.store)
        if count.on_site is not None and count.found + count.withheld >= count.on_site:
            return None
        if count.on_site is None or self.store.highest_number is None:
            return "no crawl has established the highest number"
        missing = count.missing or self.store.shortfall
        return _count_words(count.on_site, missing) if missing else None

    def _unfinished_run(self) -> str | None:
        for last in past_runs(self.store, limit=1):
            if not last.has_ended:
                why = f" ({last.message})" if last.message else ""
                return f"the last run did not finish{why}, so the store may be out of date"
            causes = (Cause.UNFINISHED, Cause.CLONE)
            return next((f.detail for f in last.failures if f.cause in causes), None)
        return None


def _problem(store: Store, cause: Cause, detail: str) -> Problem:
    return Problem(None, store.origin + pulls_path(store.repo), cause, detail)


def _count_words(on_site: int, missing: int) -> str:
    return f"the site counts {on_site:,} pull requests, and {missing:,} were not found"


def _names(numbers: list[int]) -> str:
    return _span_names([(number, number) for number in numbers])


def _span_names(spans: list[Span]) -> str:
    names = [f"#{low}" if low == high else f"#{low}-{high}" for low, high in spans[:_SPANS_NAMED]]
    return ", ".join(names) + (", …" if len(spans) > _SPANS_NAMED else "")


def _not_read_words(spans: list[Span], count: int) -> str:
    if count == 1:
        return f"{_span_names(spans)} was not read in full"
    return f"{count:,} numbers were not read in full ({_span_names(spans)})"
