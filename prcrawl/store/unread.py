"""Reads what the store lacks: absent pages, failed ones, and the rest of the site's count."""

from collections.abc import Iterator
from dataclasses import dataclass

from prcrawl.items import Cause
from prcrawl.store.database import Store
from prcrawl.urls import parse_id, same_repo


@dataclass(frozen=True)
class Absence:
    """Why an id has no page: it is gone, it moved, or it is of another kind than was asked for."""

    id: str
    cause: Cause
    url: str
    moved_to: str | None
    run: int
    # In how many runs it was found absent.
    times: int

    @property
    def is_final(self) -> bool:
        """Whether asking again is unlikely to find a pull request there."""
        return self.cause != Cause.PULL and (self.cause != Cause.NOT_FOUND or self.times != 1)


@dataclass(frozen=True)
class Failure:
    """A page that could not be read in full. The next run tries it again."""

    id: str
    url: str
    cause: Cause
    detail: str
    run: int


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


def count_listed_pulls(store: Store) -> int:
    """Count the repository's own pull requests that are in the tables."""
    sql = "SELECT count(*) FROM items WHERE kind = 'pull' AND repo = ? AND role > 0"
    return int(store.one(sql, store.repo))


def failed_numbers(store: Store, condition: str = "1") -> list[int]:
    """Return the repository's numbers that failed and are, or may be, pull requests."""
    sql = f"SELECT id FROM failures WHERE id NOT IN (SELECT id FROM absences) AND {condition}"
    refs, repo = filter(None, (parse_id(row[0]) for row in store.db.execute(sql))), store.repo
    return [ref.number for ref in refs if ref.number and same_repo(ref.repo, repo)]


def load_absence(store: Store, id_: str) -> Absence | None:
    sql = "SELECT id, cause, url, moved_to, run, times FROM absences WHERE id = ?"
    row = store.db.execute(sql, (id_,)).fetchone()
    return Absence(row[0], Cause(row[1]), *row[2:]) if row else None


def load_failure(store: Store, id_: str) -> Failure | None:
    return next(_failures(store, "WHERE id = ?", id_), None)


def all_failures(store: Store) -> Iterator[Failure]:
    """Return every failure, in the order of the numbers."""
    return _failures(store, "ORDER BY length(id), id")


def _failures(store: Store, clause: str, *parameters: str) -> Iterator[Failure]:
    rows = store.db.execute(
        f"SELECT id, url, cause, detail, run FROM failures {clause}", parameters
    )
    return (Failure(row[0], row[1], Cause(row[2]), *row[3:]) for row in rows)
