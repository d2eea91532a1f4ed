"""Rewrites a store's ids and URLs when its repository has been renamed or transferred."""

import re
from dataclasses import fields, is_dataclass, replace
from typing import Any

import msgspec

from prcrawl.store.database import Store
from prcrawl.store.pages import derive_relations_again, load_item, load_page, write_page
from prcrawl.urls import same_repo

# What people wrote keeps the old name, as it does on the site.
_USERS_TEXT = frozenset(
    {"body", "message", "title", "label", "labels", "before", "after", "diff_hunk"}
)
_ID_COLUMNS = {
    "absences": ("id", "repo", "url", "moved_to"),
    "failures": ("id", "url"),
}


def rename_repo(store: Store, new: str) -> None:
    """Give everything in the store the repository's new name, in one transaction."""
    renamer = _Renamer(store.repo, new, store.origin)
    with store.transaction() as db:
        _set_former_names(store, store.repo, new)
        for (id_,) in db.execute("SELECT id FROM items").fetchall():
            item, page = load_item(store, id_), load_page(store, id_)
            assert item and page
            renamed = renamer.value(page, "page")
            db.execute("DELETE FROM items WHERE id = ?", (id_,))
            write_page(db, renamed, item.run)
            db.execute(
                "UPDATE items SET stale = ?, flawed = ?, dropped = ? WHERE id = ?",
                (item.stale, item.flawed, item.dropped, renamed.record.id),
            )
        db.create_function("renamed", 2, renamer.value)
        for table, columns in _ID_COLUMNS.items():
            assignments = ", ".join(f"{name} = renamed({name}, '{name}')" for name in columns)
            db.execute(f"UPDATE OR REPLACE {table} SET {assignments}")
        store.repo = new


def remember_former_name(store: Store, name: str) -> None:
    """Note a name that leads to the repository, since people's texts go on using it."""
    if same_repo(name, store.repo) or name.lower() in store.fact("former_names", {}):
        return
    with store.transaction():
        _set_former_names(store, name, store.repo)
        derive_relations_again(store)


def _set_former_names(store: Store, former: str, current: str) -> None:
    """The fact gives the current name for each former one, which is in lower case."""
    names = {*store.fact("former_names", {}), former.lower()} - {current.lower()}
    value = msgspec.json.encode(dict.fromkeys(sorted(names), current))
    # `set_fact` would commit the caller's transaction.
    store.db.execute("REPLACE INTO facts VALUES ('former_names', ?)", (value,))


class _Renamer:
    def __init__(self, old: str, new: str, origin: str) -> None:
        name = re.escape(old)
        self._new = new
        self._id_or_url = re.compile(
            rf"^{name}(?=#\d+(?:$|/\S+$)|@[0-9a-f]+$)|(?<={re.escape(origin)}/){name}(?=$|[/?#])",
            re.I,
        )
        self._name = re.compile(rf"(?<![\w.-]){name}(?![\w-]|\.(?!git\b)\w)", re.I)

    def value(self, value: Any, field: str) -> Any:
        """Return the value of a field, or a whole record, with the new name."""
        if field in _USERS_TEXT:
            return value
        if isinstance(value, list):
            return [self.value(each, field) for each in value]
        if is_dataclass(value) and not isinstance(value, type):
            names = (each.name for each in fields(value))
            return replace(
                value, **{name: self.value(getattr(value, name), name) for name in names}
            )
        if type(value) is not str:
            return value
        # Meta tags hold the name anywhere in their content, as in the page's title.
        is_name = field.endswith("repo") or field == "content"
        return (self._name if is_name else self._id_or_url).sub(self._new, value)
