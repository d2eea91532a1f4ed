"""Writes pages into the store, and reads them back, or the reason why one is not there."""

import hashlib
import sqlite3
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Any

import msgspec
from isal import isal_zlib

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
from prcrawl.store.schema import FOUND_BY_GIT
from prcrawl.urls import origin_of, parse_id

RECORD_TYPES: dict[str, type] = {kind: type_ for type_, kind in KINDS.items()}
# By kind of record, and by table of rows.
DECODERS: dict[str, msgspec.json.Decoder[Any]] = {
    name: msgspec.json.Decoder(type_) for name, type_ in (RECORD_TYPES | ROW_TABLES).items()
}
# These fields of a record can change while the site's page stays the same.
_NOT_FROM_THE_SITE = ("fetched_at", "selected", "landed_as", "landings_complete", "extra")
# A clone may fill these in later, so a change from null is no change on the site.
_MAY_BE_FROM_GIT = ("base_sha", "head_sha", *SIZES)
decode_commit = msgspec.json.Decoder(Commit).decode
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


_SELECT_ITEM = f"SELECT {', '.join(StoredItem.__annotations__)} FROM items WHERE id = ?"


def outdated_condition() -> str:
    """The SQL condition on `items` for a page that an older parser read."""
    versions = " ".join(f"WHEN '{kind}' THEN {n}" for kind, n in PARSER_VERSIONS.items())
    return f"parser_version < CASE kind {versions} END"


def load_item(store: Store, id_: str) -> StoredItem | None:
    row = store.row(_SELECT_ITEM, id_)
    return StoredItem(*row) if row else None


def record_of(row: sqlite3.Row) -> Any:
    """Decode a row of `items`. A field that was added since it was stored gets its default."""
    record = DECODERS[row["kind"]].decode(row["record"])
    if isinstance(record, Pull):
        record.selected = row["role"] == Role.SELECTED
    return record


def item_row(store: Store, id_: str) -> Any:
    """Return its row of `items`, or None."""
    return store.row("SELECT * FROM items WHERE id = ?", id_)


def load_record(store: Store, id_: str) -> Record | None:
    row = item_row(store, id_)
    return record_of(row) if row else None


def load_row_lines(store: Store, id_: str, table: str) -> bytes:
    """Return an item's rows in one table as they are stored, as JSON lines."""
    packed = store.one("SELECT lines FROM page_rows WHERE item = ? AND name = ?", id_, table)
    return isal_zlib.decompress(packed) if packed else b""


def load_rows(store: Store, id_: str, table: str) -> list[Any]:
    """Return an item's rows in one table, such as its events."""
    return DECODERS[table].decode_lines(load_row_lines(store, id_, table))


def load_page(store: Store, id_: str) -> Page | None:
    """Return a stored page. Its relations come with one piece of evidence each."""
    row = item_row(store, id_)
    if row is None:
        return None
    stated = store.column("SELECT record FROM statements WHERE item = ? ORDER BY rowid", id_)
    rows: dict[str, Any] = {table: load_rows(store, id_, table) for table in ROW_TABLES}
    sql = """SELECT record FROM timeline_commits
             WHERE item = ? AND json_extract(CAST(record AS TEXT), '$.source') = 'git'
             ORDER BY id"""
    return Page(
        record=record_of(row),
        commits=list(map(decode_commit, store.column(sql, id_))),
        relations=list(map(decode_relation, stated)),
        role=Role(row["role"]),
        updated_at=row["updated_at"],
        timeline_count=row["timeline_count"],
        parser_version=row["parser_version"],
        **rows,
    )


def has_same_content(new: Page, old: Page) -> bool:
    """Whether two reads give the same rows in every table, fetch times aside."""
    if replace(new.record, fetched_at=old.record.fetched_at) != old.record:
        return False
    rows_of = attrgetter(*ROW_TABLES, "commits", "role")
    return rows_of(new) == rows_of(old) and list(_statements(new)) == old.relations


def has_changed_on_site(store: Store, page: Page) -> bool:
    """Whether the record or its events differ from the stored ones.

    Only the fields that the stored page has are compared, so a field that prcrawl has learnt to
    read since then is no change.
    """
    id_ = page.record.id
    record = store.one("SELECT record FROM items WHERE id = ?", id_)
    old = msgspec.json.Decoder().decode_lines(record + b"\n" + load_row_lines(store, id_, "events"))
    new = msgspec.to_builtins([page.record, *page.events])
    return len(old) != len(new) or any(map(_has_changed, old, new))


def _has_changed(old: dict[str, Any], new: dict[str, Any]) -> bool:
    for name, value in old.items():
        if value is None and name in _MAY_BE_FROM_GIT:
            continue
        if value != new.get(name) and name not in _NOT_FROM_THE_SITE:
            return True
    return False


def write_page(db: sqlite3.Connection, page: Page, run: int) -> None:
    """Replace all that is stored of the page's item, within the caller's transaction."""
    record = page.record
    lines = {table: _encoder.encode_lines(getattr(page, table)) for table in ROW_TABLES}
    columns = {
        "id": record.id,
        "kind": KINDS[type(record)],
        "repo": record.repo,
        "number": getattr(record, "number", 0),
        "source": record.source,
        "role": page.role,
        "complete": record.complete,
        "digest": _digest(record, lines["events"]),
    }
    for name in ("state", "created_at", "closed_at"):
        columns[name] = getattr(record, name, None)
    page = _with_findings_of_git(db, page)
    db.execute("DELETE FROM items WHERE id = ?", (record.id,))
    insert(db, "items", columns | _columns_of_read(page, run))
    for table, text in lines.items():
        _write_rows(db, record.id, table, text)
    for gap in record.gaps:
        sql = "INSERT INTO gaps VALUES (?, ?, ?, 1) ON CONFLICT DO UPDATE SET count = count + 1"
        db.execute(sql, (record.id, gap.part, gap.cause))
    for commit in _timeline_commits(page):
        sql = "INSERT OR IGNORE INTO timeline_commits VALUES (?, ?, ?)"
        db.execute(sql, (record.id, commit.id, _encoder.encode(commit)))
    _write_relations(db, page)


def _write_rows(db: sqlite3.Connection, id_: str, table: str, lines: bytes) -> None:
    if lines:
        # ISA-L writes zlib's format, as small as zlib's quickest level and five times as fast.
        packed = isal_zlib.compress(lines)
        db.execute("INSERT INTO page_rows VALUES (?, ?, ?)", (id_, table, packed))


def touch_page(db: sqlite3.Connection, page: Page, run: int) -> None:
    """Note that a page was read again and had not changed, which leaves the tables current."""
    columns = _columns_of_read(page, run)
    assignments = ", ".join(f"{name} = :{name}" for name in columns)
    db.execute(f"UPDATE items SET {assignments} WHERE id = :id", columns | {"id": page.record.id})


def own_pulls(store: Store) -> Iterator[Pull]:
    """Yield the crawled repository's pull requests that are in the tables. Each may be updated."""
    sql = "SELECT id FROM items WHERE kind = 'pull' AND repo = ? AND role > 0 ORDER BY number"
    for id_ in store.column(sql, store.repo):
        yield record_of(item_row(store, id_))


def save_landings(store: Store, pull: Pull, landings: list[Landing]) -> None:
    """Save a pull request's record and its landings, within the caller's transaction."""
    store.execute("UPDATE items SET record = ? WHERE id = ?", _encoder.encode(pull), pull.id)
    # Equal rows keep their bytes, by which a run tells what has changed.
    if landings == load_rows(store, pull.id, "landings"):
        return
    store.execute("DELETE FROM page_rows WHERE item = ? AND name = 'landings'", pull.id)
    _write_rows(store.db, pull.id, "landings", _encoder.encode_lines(landings))


def copy_item(source: Store, target: Store, item: dict[str, Any], tables: Iterable[str]) -> None:
    """Put this row of `items` into `target`, with the rows that `source` has for it in `tables`."""
    target.execute("DELETE FROM items WHERE id = ?", item["id"])
    insert(target.db, "items", item)
    for table in tables:
        for row in source.execute(f"SELECT * FROM {table} WHERE item = ?", item["id"]):
            insert(target.db, table, dict(row))


def insert(db: sqlite3.Connection, table: str, row: dict[str, Any]) -> None:
    db.execute(f"REPLACE INTO {table} ({', '.join(row)}) VALUES (:{', :'.join(row)})", row)


def derive_relations_again(store: Store) -> None:
    """Apply today's rules to every stored page."""
    with store.transaction() as db:
        store.mark_tables_outdated()
        for id_ in store.column("SELECT id FROM items"):
            if page := load_page(store, id_):
                page.relations = relations_of(page)
                _write_relations(db, _with_findings_of_git(db, page))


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


def _with_findings_of_git(db: sqlite3.Connection, page: Page) -> Page:
    """Add what git had found for it before format 6, which only a crawl with git can replace."""
    sql = f"SELECT record FROM statements WHERE item = ? AND {FOUND_BY_GIT}"
    for (record,) in db.execute(sql, (page.record.id,)):
        if (found := decode_relation(record)) not in page.relations:
            page = replace(page, relations=[*page.relations, found])
    return page


def _write_relations(db: sqlite3.Connection, page: Page) -> None:
    id_ = page.record.id
    page = replace(page, relations=under_current_name(page.relations, _current_names(db)))
    db.execute("DELETE FROM statements WHERE item = ?", (id_,))
    for stated in _statements(page):
        db.execute(
            "INSERT INTO statements VALUES (?, ?, ?, ?, ?, ?, CAST(? AS TEXT))",
            (id_, *relation_columns(stated)),
        )
    db.execute("DELETE FROM outlinks WHERE item = ?", (id_,))
    for link in outlinks_of(page):
        db.execute("INSERT OR IGNORE INTO outlinks VALUES (?, ?, ?)", (id_, *link))


def relation_columns(edge: Relation) -> tuple[object, ...]:
    """Return the source, relation, target, state, rule and record of one piece of evidence."""
    rule = edge.evidence[0].rule
    return edge.source, edge.relation, edge.target, edge.state, rule, _encoder.encode(edge)


def _current_names(db: sqlite3.Connection) -> dict[str, str]:
    row = db.execute("SELECT value FROM facts WHERE name = 'former_names'").fetchone()
    return msgspec.json.decode(row[0], type=dict[str, str]) if row else {}


def _statements(page: Page) -> Iterator[Relation]:
    """The page's relations, split so that each has one piece of evidence."""
    for relation in page.relations:
        if len(relation.evidence) == 1:
            yield relation
        else:
            yield from (replace(relation, evidence=[piece]) for piece in relation.evidence)


def _digest(record: Record, events: bytes) -> bytes:
    """A hash with which `merge` recognises equal reads, and orders two of the same second."""
    content = msgspec.to_builtins(record) | dict.fromkeys(["fetched_at", "selected", "gone_at"])
    return hashlib.blake2b(_encoder.encode(content) + events, digest_size=12).digest()


def _timeline_commits(page: Page) -> Iterator[Commit]:
    """The records of a pull request's commits. The clone's come first, and so are kept."""
    yield from page.commits
    origin = origin_of(page.record.url)
    for event in page.events:
        if event.kind == "committed" and (ref := parse_id(event.target or "")):
            yield Commit(
                **ref.naming_fields(origin + ref.path),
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
        if self.cause == Cause.NOT_FOUND:
            return self.times != 1
        return self.cause != Cause.PULL


@dataclass(frozen=True)
class Failure:
    """A page that could not be read in full. The next run tries it again."""

    id: str
    url: str
    cause: Cause
    detail: str
    run: int


def load_absence(store: Store, id_: str) -> Absence | None:
    row = store.row("SELECT id, cause, url, moved_to, run, times FROM absences WHERE id = ?", id_)
    if row is None:
        return None
    return Absence(row["id"], Cause(row["cause"]), *row[2:])


def load_failure(store: Store, id_: str) -> Failure | None:
    return next(all_failures(store, "id = ?", id_), None)


def all_failures(store: Store, condition: str = "1", *parameters: str) -> Iterator[Failure]:
    """Yield the failures in the order of the numbers."""
    sql = f"SELECT * FROM failures WHERE {condition} ORDER BY length(id), id"
    for id_, url, cause, detail, run in store.execute(sql, *parameters):
        yield Failure(id_, url, Cause(cause), detail, run)
