"""Writes pages into the store, and reads them back."""

import hashlib
import sqlite3
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields, replace
from typing import Any

import msgspec

from prcrawl.git.files import SIZES
from prcrawl.items import (
    KINDS,
    PARSER_VERSIONS,
    ROW_TABLES,
    Cause,
    Commit,
    Kind,
    Landing,
    Page,
    Pull,
    Record,
    Relation,
    Role,
)
from prcrawl.relations.stated import outlinks_of, relations_of, under_current_name
from prcrawl.store.database import Store
from prcrawl.urls import origin_of, parse_id

_RECORD_DECODERS: dict[str, msgspec.json.Decoder[Any]] = {
    kind: msgspec.json.Decoder(type_) for type_, kind in KINDS.items()
}
_ROW_DECODERS: dict[str, msgspec.json.Decoder[Any]] = {
    table: msgspec.json.Decoder(type_) for table, type_ in ROW_TABLES.items()
}
# These fields of a record can change while the site's page stays the same.
_NOT_FROM_THE_SITE = ("fetched_at", "selected", "landed_as", "landings_complete", "extra")
# A clone may fill these in later, so a change from null is no change on the site.
_MAY_BE_FROM_GIT = ("base_sha", "head_sha", *SIZES)
decode_relation = msgspec.json.Decoder(Relation).decode
_encoder = msgspec.json.Encoder()


@dataclass(slots=True, frozen=True)
class StoredItem:
    """What the plan needs to know of a stored pull request, issue or commit.

    The fields are columns of `items`, which schema.py describes.
    """

    id: str
    kind: Kind
    repo: str
    number: int
    state: str | None
    created_at: str | None
    closed_at: str | None
    fetched_at: str
    source: str
    role: int
    run: int
    complete: bool
    flawed: bool
    stale: bool
    # 0, or one more than the role in which a pipeline dropped it.
    dropped: int
    updated_at: str | None
    timeline_count: int | None
    parser_version: int


_SELECT_ITEM = f"SELECT {', '.join(f.name for f in fields(StoredItem))} FROM items WHERE id = ?"


def outdated_condition() -> str:
    """The SQL condition on `items` for a page that an older parser read."""
    versions = " ".join(f"WHEN '{kind}' THEN {n}" for kind, n in PARSER_VERSIONS.items())
    return f"parser_version < CASE kind {versions} END"


def load_item(store: Store, id_: str) -> StoredItem | None:
    row = store.db.execute(_SELECT_ITEM, (id_,)).fetchone()
    return StoredItem(*row) if row else None


def record_of(row: sqlite3.Row) -> Any:
    """Decode a row of `items`. A field that was added since it was stored gets its default."""
    record = _RECORD_DECODERS[row["kind"]].decode(row["record"])
    if isinstance(record, Pull):
        record.selected = row["role"] == Role.SELECTED
    return record


def item_row(store: Store, id_: str) -> sqlite3.Row | None:
    row: sqlite3.Row | None = store.db.execute(
        "SELECT * FROM items WHERE id = ?", (id_,)
    ).fetchone()
    return row


def load_record(store: Store, id_: str) -> Record | None:
    row = item_row(store, id_)
    return record_of(row) if row else None


def load_row_lines(store: Store, id_: str, table: str) -> bytes:
    """Return an item's rows in one table as they are stored, as JSON lines."""
    packed = store.one("SELECT lines FROM page_rows WHERE item = ? AND name = ?", id_, table)
    return zlib.decompress(packed) if packed else b""


def load_rows(store: Store, id_: str, table: str) -> list[Any]:
    """Return an item's rows in one table, such as its events."""
    return _ROW_DECODERS[table].decode_lines(load_row_lines(store, id_, table))


def load_page(store: Store, id_: str) -> Page | None:
    """Return a stored page. Its relations come with one piece of evidence each."""
    row = item_row(store, id_)
    if row is None:
        return None
    stated = store.db.execute("SELECT record FROM statements WHERE item = ? ORDER BY rowid", (id_,))
    rows: dict[str, Any] = {table: load_rows(store, id_, table) for table in ROW_TABLES}
    own = store.db.execute("SELECT record FROM timeline_commits WHERE item = ? ORDER BY id", (id_,))
    commits = (_RECORD_DECODERS["commit"].decode(each[0]) for each in own)
    return Page(
        record=record_of(row),
        commits=[commit for commit in commits if commit.source == "git"],
        relations=[decode_relation(each[0]) for each in stated],
        role=Role(row["role"]),
        updated_at=row["updated_at"],
        timeline_count=row["timeline_count"],
        parser_version=row["parser_version"],
        **rows,
    )


def has_same_content(new: Page, old: Page) -> bool:
    """Whether two reads give the same rows in every table, fetch times aside."""
    return (
        replace(new.record, fetched_at=old.record.fetched_at) == old.record
        and all(getattr(new, table) == getattr(old, table) for table in ROW_TABLES)
        and list(_statements(new)) == old.relations
        and (new.commits, new.role) == (old.commits, old.role)
    )


def has_changed_on_site(store: Store, page: Page) -> bool:
    """Whether the record or its events differ from the stored ones.

    Only the fields that the stored page has are compared, so a field that prcrawl has learnt to
    read since then is no change.
    """
    id_ = page.record.id
    record = msgspec.json.decode(store.one("SELECT record FROM items WHERE id = ?", id_))
    old = [record, *msgspec.json.Decoder().decode_lines(load_row_lines(store, id_, "events"))]
    new = msgspec.to_builtins([page.record, *page.events])
    return len(old) != len(new) or any(
        value != now.get(name)
        for then, now in zip(old, new, strict=True)
        for name, value in then.items()
        if name not in _NOT_FROM_THE_SITE and (value is not None or name not in _MAY_BE_FROM_GIT)
    )


def write_page(db: sqlite3.Connection, page: Page, run: int) -> None:
    """Replace all that is stored of the page's item, within the caller's transaction."""
    record = page.record
    lines = {table: _encoder.encode_lines(getattr(page, table)) for table in ROW_TABLES}
    db.execute("DELETE FROM items WHERE id = ?", (record.id,))
    insert(
        db,
        "items",
        {name: getattr(record, name, None) for name in ("state", "created_at", "closed_at")}
        | _columns_of_read(page, run)
        | {
            "id": record.id,
            "kind": KINDS[type(record)],
            "repo": record.repo,
            "number": getattr(record, "number", 0),
            "source": record.source,
            "role": page.role,
            "complete": record.complete,
            "digest": _digest(record, lines["events"]),
        },
    )
    db.executemany(
        "INSERT INTO page_rows VALUES (?, ?, ?)",
        ((record.id, table, zlib.compress(text, 1)) for table, text in lines.items() if text),
    )
    gaps = Counter((gap.part, gap.cause) for gap in record.gaps)
    db.executemany(
        "INSERT INTO gaps VALUES (?, ?, ?, ?)", ((record.id, *gap, n) for gap, n in gaps.items())
    )
    db.executemany(
        "INSERT OR IGNORE INTO timeline_commits VALUES (?, ?, ?)",
        ((record.id, each.id, _encoder.encode(each)) for each in _timeline_commits(page)),
    )
    _write_relations(db, page)


def touch_page(db: sqlite3.Connection, page: Page, run: int) -> None:
    """Note that a page was read again and had not changed, which leaves the tables current."""
    columns = _columns_of_read(page, run)
    assignments = ", ".join(f"{name} = :{name}" for name in columns)
    db.execute(f"UPDATE items SET {assignments} WHERE id = :id", columns | {"id": page.record.id})


def own_pulls(store: Store) -> Iterator[Pull]:
    """Yield the crawled repository's pull requests that are in the tables. Each may be updated."""
    sql = "SELECT id FROM items WHERE kind = 'pull' AND repo = ? AND role > 0 ORDER BY number"
    for (id_,) in store.db.execute(sql, (store.repo,)).fetchall():
        yield record_of(store.db.execute("SELECT * FROM items WHERE id = ?", (id_,)).fetchone())


def save_landings(store: Store, pull: Pull, landings: list[Landing]) -> None:
    """Save a pull request's record and its landings, within the caller's transaction."""
    store.db.execute("UPDATE items SET record = ? WHERE id = ?", (_encoder.encode(pull), pull.id))
    store.db.execute("DELETE FROM page_rows WHERE item = ? AND name = 'landings'", (pull.id,))
    if landings:
        lines = zlib.compress(_encoder.encode_lines(landings), 1)
        store.db.execute("INSERT INTO page_rows VALUES (?, 'landings', ?)", (pull.id, lines))


def copy_item(source: Store, target: Store, item: dict[str, Any], tables: Iterable[str]) -> None:
    """Put this row of `items` into `target`, with the rows that `source` has for it in `tables`."""
    target.db.execute("DELETE FROM items WHERE id = ?", (item["id"],))
    insert(target.db, "items", item)
    for table in tables:
        for row in source.db.execute(f"SELECT * FROM {table} WHERE item = ?", (item["id"],)):
            insert(target.db, table, dict(row))


def insert(db: sqlite3.Connection, table: str, row: dict[str, Any]) -> None:
    values = ", ".join(f":{name}" for name in row)
    db.execute(f"REPLACE INTO {table} ({', '.join(row)}) VALUES ({values})", row)


def derive_relations_again(store: Store) -> None:
    """Apply today's rules to every stored page."""
    with store.transaction() as db:
        store.mark_tables_outdated()
        for (id_,) in db.execute("SELECT id FROM items"):
            if page := load_page(store, id_):
                page.relations = relations_of(page)
                _write_relations(db, page)


def _columns_of_read(page: Page, run: int) -> dict[str, Any]:
    """The columns that every read sets, whether or not the page has changed."""
    record = page.record
    return {
        "record": _encoder.encode(record),
        "fetched_at": record.fetched_at,
        "run": run,
        "flawed": any(gap.is_failure for gap in record.gaps),
        "stale": False,
        "updated_at": page.updated_at,
        "timeline_count": page.timeline_count,
        "parser_version": page.parser_version or PARSER_VERSIONS[KINDS[type(record)]],
    }


def _write_relations(db: sqlite3.Connection, page: Page) -> None:
    id_ = page.record.id
    page = replace(page, relations=under_current_name(page.relations, _current_names(db)))
    db.execute("DELETE FROM statements WHERE item = ?", (id_,))
    db.executemany(
        "INSERT INTO statements VALUES (?, ?, ?, ?, ?, ?, CAST(? AS TEXT))",
        (
            (id_, r.source, r.relation, r.target, r.state, r.evidence[0].rule, _encoder.encode(r))
            for r in _statements(page)
        ),
    )
    db.execute("DELETE FROM outlinks WHERE item = ?", (id_,))
    db.executemany(
        "INSERT OR IGNORE INTO outlinks VALUES (?, ?, ?)",
        ((id_, *link) for link in outlinks_of(page)),
    )


def _current_names(db: sqlite3.Connection) -> dict[str, str]:
    row = db.execute("SELECT value FROM facts WHERE name = 'former_names'").fetchone()
    return msgspec.json.decode(row[0], type=dict[str, str]) if row else {}


def _statements(page: Page) -> Iterator[Relation]:
    """The page's relations, split so that each has one piece of evidence."""
    for relation in page.relations:
        if len(relation.evidence) == 1:
            yield relation
        else:
            yield from (replace(relation, evidence=[each]) for each in relation.evidence)


def _digest(record: Record, events: bytes) -> bytes:
    """A hash with which `merge` recognises equal reads, and orders two of the same second."""
    content = msgspec.to_builtins(replace(record, fetched_at=None))
    content.pop("selected", None)
    del content["gone_at"]
    if record.extra is None:
        # Stores from before this field have the same hash for the same read.
        del content["extra"]
    return hashlib.blake2b(_encoder.encode(content) + events, digest_size=12).digest()


def _timeline_commits(page: Page) -> Iterator[Commit]:
    """The records of a pull request's commits. The clone's come first, and so are kept."""
    yield from page.commits
    origin = origin_of(page.record.url)
    for event in page.events:
        if event.kind == "committed" and (ref := parse_id(event.target or "")):
            yield Commit(
                id=ref.id,
                url=origin + ref.path,
                repo=ref.repo,
                sha=ref.sha,
                message=event.body,
                author=event.actor,
                author_id=event.actor_id,
                committed_at=event.at,
                source=page.record.source,
            )


def is_listed(store: Store, item: str) -> bool:
    """Whether the item is in the tables. A page with the role `SEEN` is not."""
    return bool(store.one("SELECT role > 0 FROM items WHERE id = ?", item))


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
