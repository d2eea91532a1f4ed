"""Reads the ids that gave no page: absences, which are final, and failures, which are retried."""

from collections.abc import Iterator
from dataclasses import dataclass

from prcrawl.items import Cause
from prcrawl.store.database import Store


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


@dataclass(frozen=True)
class Failure:
    """A page that could not be read in full. The next run tries it again."""

    id: str
    url: str
    cause: Cause
    detail: str
    run: int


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
