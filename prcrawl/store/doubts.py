"""The one judge of whether a store is whole and fresh. It reads only what the store holds.

Whether a doubt could change a given answer is decided in `changes/trust.py`.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal

import msgspec

from prcrawl.arguments.selection import Shard, parse_shard
from prcrawl.items import EXPECTED_CAUSES, Cause
from prcrawl.store.commit_graph import load_refs
from prcrawl.store.database import Store, sql_list
from prcrawl.store.pages import Failure, all_failures
from prcrawl.store.runs import MergedPart, Problem, merged_parts, past_runs
from prcrawl.urls import parse_id, same_repo
from prcrawl.urls.site import pulls_path, refs_path

Span = tuple[int, int]
# The end of a span that takes in every later number.
ENDLESS = 10**9
_NOT_FOUND = "not found, though the site counts more pull requests than were read"
GONE_CAUSES = (Cause.NOT_FOUND, Cause.DELETED)

# A number that is absent for one of these causes may be a pull request that can be read.
_UNSETTLED_CAUSES = frozenset({Cause.PULL, Cause.ROBOTS, Cause.LOGIN})
# These parts hold no label, description or comment that is read for requests, and no reference
# from the repository's own pull requests or commits.
_HARMLESS_PARTS = frozenset(
    {"thread", "conversations", "commit_comments", "reviewers", "assignees", "project"}
    | {"details", "closes", "files", "reactions"}
)
# These are harmless only for the given causes, which no further crawl can clear.
_HARMLESS_CAUSES = {
    # Events of projects, say. If one that matters may be among them, there is a `row` gap too.
    "timeline": {Cause.UNLISTED},
    # The commits past the site's cap.
    "commits": EXPECTED_CAUSES,
    # An older server lists only the reviews that are on the timeline.
    "reviews": {Cause.UNAVAILABLE},
    # An older server does not say whether a pull request is a draft.
    "header": {Cause.UNAVAILABLE},
    # What a visitor or the token may not see is an issue, or is in another repository.
    "reference": {Cause.FORBIDDEN, Cause.UNAVAILABLE},
}


@dataclass(frozen=True)
class Remedy:
    """What removes a doubt. In `words`, `{crawl}` stands for a crawl with these arguments."""

    words: str = "Run `{crawl}` to read the rest."
    arguments: Mapping[str, str] = field(default_factory=dict)
    # A command that has to run before the crawl.
    first: str | None = None


RERUN = Remedy()
_BY_API = Remedy("Pages do not give it. `{crawl}` does, with a token.", {"source": "api"})
_SEARCH_AGAIN = Remedy("Run `{crawl}` again, or else add `-a source=api`.")
_REMEDIES = {
    Cause.ROBOTS: _BY_API,
    Cause.UNAVAILABLE: _BY_API,
    Cause.LOGIN: _BY_API,
    Cause.FORBIDDEN: Remedy("Run `{crawl}` with a token that may see it.", {"refresh": "all"}),
    Cause.UNLISTED: Remedy(
        "The API does not list it. `{crawl}` reads its page, and a classic token with "
        "`read:project` may list it.",
        {"source": "html"},
    ),
    Cause.LAYOUT: Remedy("Upgrade prcrawl and run `{crawl}` again, or report the page."),
    Cause.TOO_LARGE: Remedy("Raise the limit, and run `{crawl}` again."),
    Cause.NO_BROWSER: Remedy("Install Chromium, and run `{crawl}` again."),
    Cause.BUG: Remedy("Mend your component, or else report it with the log. Then run `{crawl}`."),
}


@dataclass(frozen=True, kw_only=True)
class Doubt:
    """A reason why the store may lack something, or may hold something that is no longer so."""

    scope: Literal["numbers", "branches", "refs", "everything"] = "numbers"
    cause: Cause
    # For numbers that can be named, it follows "#5 was". Otherwise it stands alone.
    why: str = "not read in full"
    remedy: Remedy = RERUN
    # The numbers of the repository's own pull requests that it concerns, in order.
    spans: tuple[Span, ...] = ()
    branches: tuple[str, ...] = ()
    # The part of their pages that is missing, if the rest was read.
    part: str | None = None
    # How many of the numbers are pull requests, if that is fewer than all.
    at_most: int | None = None
    # True if the same crawl will not remove it, so that a person may waive it.
    is_lasting: bool = False
    # The run that met it, and the failure that it is for that run, if it is one.
    run: int = 0
    failure: Problem | None = None

    @property
    def is_about_links(self) -> bool:
        """Whether it concerns only a linked page, which can tell nothing of a pull request."""
        return self.scope == "numbers" and not self.spans


class PullCount:
    """The site's count of pull requests, beside what the store knows of them."""

    def __init__(self, store: Store) -> None:
        self.on_site = store.pulls_on_site
        # Read, whether or not they were selected or a pipeline dropped them, and not gone since.
        pulls = _numbers(store, "items", "kind = 'pull'")
        self.found = len(pulls) - len(set(_numbers(store, "absences")).intersection(pulls))
        # Numbers whose request failed. These are reported as failures, and so not as missing.
        self.failed = len(failed_numbers(store, "id NOT IN (SELECT id FROM items)"))
        # Numbers that robots.txt or the law keeps from the crawl.
        self.withheld = len(_numbers(store, "absences", "cause IN ('robots', 'legal')"))
        # How many the site counts that the store cannot account for.
        self.missing = max(0, (self.on_site or 0) - self.found - self.failed - self.withheld)
        # Whether the store has more than the site counts, because some were deleted unnoticed.
        self.is_exceeded = self.on_site is not None and self.found > self.on_site


def _numbers(store: Store, table: str, condition: str = "1") -> list[int]:
    """Return the repository's numbers in a table. One array is far quicker to fetch than rows."""
    sql = f"SELECT json_group_array(number) FROM {table} WHERE repo = ? AND number AND {condition}"
    return msgspec.json.decode(store.one(sql, store.repo), type=list[int])


def count_listed_pulls(store: Store) -> int:
    """Count the repository's own pull requests that are in the tables."""
    return len(_numbers(store, "items", "kind = 'pull' AND role > 0"))


def failed_numbers(store: Store, condition: str = "1") -> list[int]:
    """Return the repository's numbers that failed and are, or may be, pull requests."""
    sql = f"""SELECT CAST(substr(id, length(?1) + 1) AS INTEGER) FROM failures
              WHERE substr(id, 1, length(?1)) = ?1 COLLATE NOCASE
                AND id NOT IN (SELECT id FROM absences) AND {condition}"""
    return store.column(sql, f"{store.repo}#")


def find_doubts(store: Store, *, with_unread: bool = True) -> list[Doubt]:
    """Return every doubt about the store.

    A caller that asks only about stored pages may leave out the numbers that were never read.
    """
    doubts = [*_failed_pages(store), *_gaps(store), *_withheld(store), *_changed(store)]
    if with_unread:
        named = {low for doubt in doubts for low, _ in doubt.spans}
        doubts = [*_unread_numbers(store, named), *doubts]
    return [*doubts, *_unfinished(store), *_of_clone(store)]


def remedy_for(cause: Cause) -> Remedy:
    return _REMEDIES.get(cause, RERUN)


def could_hide_backport(part: str, cause: Cause) -> bool:
    """Whether the unread part could hold a backport, a revert or a request."""
    return part not in _HARMLESS_PARTS and cause not in _HARMLESS_CAUSES.get(part, ())


def withheld_by_law(store: Store) -> list[int]:
    """Return the numbers that no crawl can ever read. Like deleted ones, they are no doubt."""
    return sorted(_numbers(store, "absences", "cause = 'legal'"))


def spans_of(numbers: Iterable[int]) -> tuple[Span, ...]:
    return tuple((number, number) for number in sorted(set(numbers)))


def _failed_pages(store: Store) -> Iterator[Doubt]:
    for failure in all_failures(store):
        yield Doubt(
            cause=failure.cause,
            remedy=remedy_for(failure.cause),
            spans=spans_of(_numbers_behind(store, failure)),
            run=failure.run,
            failure=Problem(failure.id, failure.url, failure.cause, failure.detail),
        )


def _numbers_behind(store: Store, failure: Failure) -> list[int]:
    """Return the pull requests of which a failed page could tell something."""
    ref = parse_id(failure.id)
    if ref is None or not same_repo(ref.repo, store.repo):
        return []
    if ref.sha:
        # A commit that mentions a pull request may revert or backport it.
        sql = """SELECT number FROM statements s CROSS JOIN items ON id = item
                 WHERE rule = 'commit-reference' AND kind = 'pull' AND repo = ?2
                   AND substr(s.source, instr(s.source, '@') + 1) = ?1"""
        return store.column(sql, ref.sha, store.repo)
    # The gaps of a flawed page say what it lacks, and an issue holds no request.
    sql = """SELECT 1 FROM items WHERE id = ?1 AND (kind = 'issue' OR flawed)
             UNION ALL SELECT 1 FROM absences WHERE id = ?1"""
    if store.one(sql, failure.id):
        return []
    return [ref.number]


def _gaps(store: Store) -> Iterator[Doubt]:
    # What an open pull request's page cannot show matters only once it has landed.
    sql = """SELECT run, number FROM gaps CROSS JOIN items ON id = item
             WHERE part = ? AND cause = ? AND kind = 'pull' AND repo = ? AND role > 0
               AND (state IS NOT 'open' OR flawed) AND id NOT IN (SELECT id FROM absences)"""
    for part, code in store.execute("SELECT DISTINCT part, cause FROM gaps").fetchall():
        cause = Cause(code)
        if not could_hide_backport(part, cause):
            continue
        for run, spans in _by_run(store, sql, part, code, store.repo):
            yield Doubt(
                cause=cause,
                remedy=remedy_for(cause),
                spans=spans,
                part=part,
                is_lasting=cause in EXPECTED_CAUSES,
                run=run,
            )


def _withheld(store: Store) -> Iterator[Doubt]:
    """Yield the pull requests that are kept from the store, by the site or by a pipeline."""
    sql = "SELECT run, number FROM absences WHERE repo = ? AND number AND cause = ?"
    for cause in (Cause.ROBOTS, Cause.LOGIN):
        for run, spans in _by_run(store, sql, store.repo, cause):
            yield Doubt(cause=cause, remedy=_BY_API, spans=spans, is_lasting=True, run=run)
    sql = """SELECT run, number FROM items INDEXED BY items_only_seen
             WHERE role = 0 AND kind = 'pull' AND repo = ? AND dropped"""
    for run, spans in _by_run(store, sql, store.repo):
        yield Doubt(
            cause=Cause.IGNORED,
            why="dropped by a pipeline",
            remedy=Remedy("Run `{crawl}` without that pipeline."),
            spans=spans,
            is_lasting=True,
            run=run,
        )


def _changed(store: Store) -> Iterator[Doubt]:
    for run, spans in _by_run(store, "SELECT run, number FROM checks WHERE has_changed"):
        why = "updated on the site, and not read since"
        yield Doubt(cause=Cause.STALE, why=why, spans=spans, run=run)


def _by_run(store: Store, sql: str, *parameters: object) -> Iterator[tuple[int, tuple[Span, ...]]]:
    numbers = defaultdict(list)
    for run, number in store.execute(sql, *parameters):
        numbers[run].append(number)
    for run in sorted(numbers):
        yield run, spans_of(numbers[run])


def _unread_numbers(store: Store, named: set[int]) -> Iterator[Doubt]:
    """Yield the numbers that may be pull requests, apart from the `named` ones."""
    count = PullCount(store)
    if count.on_site == 0:
        return
    if not count.found:
        yield Doubt(scope="everything", cause=Cause.UNREAD, why="the store holds no pull request")
    highest = max([_highest(store, count), *named])
    # These were read, or are no pull request.
    settled = [
        *named,
        *_numbers(store, "items", "kind = 'pull' AND role > 0"),
        *_numbers(store, "items", "kind = 'issue'"),
        *_numbers(store, "absences", "cause != 'pull'"),
    ]
    lowest = 1 if count.missing else store.lowest_number
    if spans := _spans_without(settled, lowest, highest):
        yield Doubt(cause=Cause.UNREAD, spans=spans)
    if count.on_site is None or count.found + count.withheld < count.on_site:
        yield from _shortfall(store, count, highest)


def _spans_without(numbers: list[int], lowest: int, highest: int) -> tuple[Span, ...]:
    """Return the spans from `lowest` to `highest` that hold none of these numbers."""
    ordered = sorted(numbers)
    inside = ordered[bisect_left(ordered, lowest) : bisect_left(ordered, highest + 1)]
    neighbours = pairwise([lowest - 1, *inside, highest + 1])
    return tuple((low + 1, high - 1) for low, high in neighbours if high - low > 1)


def _shortfall(store: Store, count: PullCount, highest: int) -> Iterator[Doubt]:
    """Say where the pull requests may be that the site counts and the store lacks."""
    sql = f"""SELECT number, times FROM absences
              WHERE repo = ? AND number BETWEEN 1 AND ? AND cause IN {sql_list(GONE_CAUSES)}"""
    # By number: in how many runs it was not found.
    absent = dict(store.execute(sql, store.repo, highest).fetchall())
    missing = count.missing or store.shortfall
    words = f"the site counts {count.on_site or 0:,} pull requests, and {missing:,} were not found"
    # Only a search of all numbers records a shortfall, and then that search has failed.
    failure, remedy = None, RERUN
    if store.shortfall:
        failure, remedy = _failed_search(store, Cause.COUNT, words), _SEARCH_AGAIN

    # They may be above the highest number, unless that search met enough absent ones below it.
    later = ((highest + 1, ENDLESS),)
    is_explained = missing <= min(len(absent), store.shortfall)
    if None in (count.on_site, store.highest_number):
        why = "no crawl has established the highest number"
        yield Doubt(cause=Cause.UNREAD, why=why, spans=later)
    elif not is_explained:
        yield Doubt(
            run=store.searched_in,
            cause=Cause.COUNT,
            why=words,
            remedy=remedy,
            spans=later,
            failure=failure,
        )

    # They may also be among the absent numbers. One that two runs did not find stays absent.
    if not absent:
        return
    if missing or count.on_site is None:
        is_lasting = min(absent.values()) > 1
        if is_lasting or not is_explained:
            failure = None
        yield Doubt(
            run=store.searched_in,
            cause=Cause.NOT_FOUND,
            why=_NOT_FOUND,
            spans=spans_of(absent),
            at_most=missing or len(absent),
            is_lasting=is_lasting,
            failure=failure,
        )


def _failed_search(store: Store, cause: Cause, detail: str) -> Problem:
    return Problem(None, store.origin + pulls_path(store.repo), cause, detail)


def _highest(store: Store, count: PullCount) -> int:
    """Return the highest number that may be a pull request.

    A followed issue shows that the numbers below it are in use. They may be pull requests unless
    the site's count is surely met. A 404 above all others is an unused number.
    """
    has_all = store.is_count_sure and count.found + count.withheld == count.on_site
    highest: int = store.one(
        f"""SELECT max(?2,
               (SELECT coalesce(max(number), 0) FROM items WHERE kind = 'pull' AND repo = ?1),
               (SELECT coalesce(max(number), 0) FROM items
                WHERE kind = 'issue' AND repo = ?1 AND NOT ?3),
               (SELECT coalesce(max(number), 0) FROM absences
                WHERE repo = ?1 AND cause != 'not_found'
                  AND (NOT ?3 OR cause IN {sql_list(_UNSETTLED_CAUSES)})))""",
        store.repo,
        store.highest_number or 0,
        has_all,
    )
    return highest


def _unfinished(store: Store) -> Iterator[Doubt]:
    """Yield the crawls that were to refresh the store and did not, back to one that did."""
    for run in past_runs(store):
        if run.is_merge:
            yield from _of_merged_parts(store, run.run)
            return
        if run.has_ended:
            if run.is_whole:
                return
        elif run.is_whole or "branch" in run.arguments:
            why = f" ({run.message})" if run.message else ""
            yield Doubt(
                scope="everything",
                cause=Cause.UNFINISHED,
                why=f"a run did not finish{why}, so the store may be out of date",
                run=run.run,
            )


def _of_merged_parts(store: Store, run: int) -> Iterator[Doubt]:
    for cause, why in _faults_of_parts(merged_parts(store)):
        yield Doubt(
            scope="everything",
            cause=cause,
            why=why,
            remedy=Remedy("Crawl that part and merge again, or run `{crawl}`."),
            run=run,
            failure=_failed_search(store, cause, why),
        )


def _faults_of_parts(parts: Mapping[str, MergedPart]) -> Iterator[tuple[Cause, str]]:
    """Say what a merged store lacks. If shards of several splits were merged, the newest counts."""
    if not parts:
        return
    newest = max(parts, key=lambda name: (parts[name].at, name))
    if not newest:
        if parts[newest].ended == "no":
            yield Cause.UNFINISHED, "the last crawl did not finish"
        return
    count = parse_shard(newest).count
    for index in range(1, count + 1):
        name = str(Shard(index, count))
        if name not in parts:
            yield Cause.SHARD, f"shard {name} is missing"
        elif parts[name].ended == "no":
            yield Cause.UNFINISHED, f"the crawl of shard {name} did not finish"


def _of_clone(store: Store) -> Iterator[Doubt]:
    if (refs := load_refs(store)) is None:
        return
    if why := refs.staleness or refs.why_not_compared:
        remedy = Remedy("Run `{crawl}`, which keeps a clone of its own.", {"git": "clone"})
        detail = f"{why}. Run again, or use -a git=clone"
        if refs.staleness:
            remedy = Remedy("Run `{crawl}`.", first=refs.fetch_command)
            detail = f"{why}. Run: {refs.fetch_command}"
            why = f"the clone was behind the site ({why})"
        failure = Problem(None, store.origin + refs_path(store.repo), Cause.CLONE, detail)
        yield Doubt(
            scope="refs", cause=Cause.CLONE, why=why, remedy=remedy, run=refs.run, failure=failure
        )
    elif refs.may_have_moved:
        why = "the site's refs could not be read, so its branches may have moved"
        yield Doubt(scope="branches", cause=Cause.STALE, why=why, branches=tuple(refs.branches))
    elif refs.moved:
        yield Doubt(
            scope="branches",
            cause=Cause.STALE,
            why=f"the site has moved {', '.join(refs.moved)} since the clone was read",
            branches=tuple(refs.moved),
        )
