"""Finds and opens a repository's store for writing, following a rename and refusing a mix-up."""

import json
import logging
import re
from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from prcrawl.errors import PrcrawlError
from prcrawl.items import Meta
from prcrawl.listings import Repository, repository_id_in
from prcrawl.store.database import Store
from prcrawl.store.folders import (
    REPORT_FILE,
    STORE_FILE,
    current_folder,
    find_folder,
    folder_name,
    has_store,
)
from prcrawl.store.pages import derive_relations_again, load_item, load_page, load_rows, write_page
from prcrawl.store.runs import RunReport, read_report, write_report
from prcrawl.times import now
from prcrawl.urls import same_repo

logger = logging.getLogger(__name__)


class OtherRepositoryError(PrcrawlError):
    """The name now belongs to another repository than the one that was crawled."""

    def __init__(self, name: str, folder: Path) -> None:
        super().__init__(
            f"{name} is now another repository than the one that was crawled into {folder}. "
            "To crawl the new one, move that folder out of the output folder or choose another "
            "output. If the old one was renamed, crawl it under its new name first"
        )


def open_store(root: Path, repository: Repository, former_name: str) -> Store:
    """Open the store under `root`. One that was made under another name is moved and renamed."""
    folder = find_folder(root, repository.name) or root / repository.name
    earlier = None
    if not same_repo(former_name, repository.name):
        earlier = current_folder(root, former_name)
    if earlier is None and not has_store(folder):
        earlier = _folder_with_id(root, repository)
    if earlier and earlier != folder:
        _follow_rename(earlier, folder, repository)
    if not has_store(folder) and (left := read_report(folder)):
        # Only run.json is left where a renamed repository used to be stored.
        _check_id(left.repository_id, repository, folder)
    store = Store(folder, write=True)
    try:
        _check_identity(store, repository)
        if not store.is_new and store.repo != repository.name:
            rename_repo(store, repository.name)
        store.repo, store.origin = repository.name, repository.origin
        _remember_former_name(store, former_name)
        store.set_fact("repository_id", repository.id or repository_id_of(store))
    except BaseException:
        store.close()
        raise
    return store


def repository_id_of(store: Store) -> int | None:
    """Return the stored repository's id. In an older store it is only in the pages' meta tags."""
    if id_ := store.fact("repository_id"):
        return int(id_)
    sql = """SELECT id FROM items WHERE kind = 'pull' AND repo = ? AND source = 'html'
             AND state IS NOT NULL AND NOT dropped ORDER BY number DESC"""
    newest = store.one(sql, store.repo)
    return repository_id_in(load_rows(store, newest, "meta")) if newest else None


def _check_identity(store: Store, repository: Repository) -> None:
    if store.is_new:
        return
    if urlsplit(store.origin).hostname != urlsplit(repository.origin).hostname:
        raise PrcrawlError(
            f"{store.folder} holds a crawl of {store.origin}, not of {repository.origin}; "
            "choose another output"
        )
    _check_id(repository_id_of(store), repository, store.folder)


def _check_id(stored: int | None, repository: Repository, folder: Path) -> None:
    if len({stored, repository.id} - {None}) > 1:
        raise OtherRepositoryError(folder_name(folder), folder)


def _follow_rename(old: Path, new: Path, repository: Repository) -> None:
    """Move the old folder unless the new name has a store. Leave a run.json that points there."""
    if not has_store(old):
        return
    with Store(old, write=True) as store:
        _check_identity(store, repository)
    if not has_store(new):
        # The repository may be going back to a name under which only a pointer is left.
        for name in (REPORT_FILE, ".lock"):
            (new / name).unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            new.rmdir()
        new.parent.mkdir(parents=True, exist_ok=True)
        old.rename(new)
        old.mkdir()
        logger.info("Its store has moved from %s to %s.", old, new)
    message = f"it is now called {repository.name}, and is stored in {new}"
    pointer = RunReport(
        repo=repository.name,
        arguments={},
        message=message,
        finished_at=now(),
        repository_id=repository.id,
    )
    pointer.end_with("stopped")
    write_report(old, pointer)


def _folder_with_id(root: Path, repository: Repository) -> Path | None:
    """Find the store of a repository that is given by a new name, which no folder has yet."""
    if repository.id is None:
        return None
    for folder in filter(has_store, _folders_by_id(root.resolve()).get(repository.id, ())):
        with Store(folder) as store:
            # Two sites may use the same id.
            if store.origin == repository.origin:
                return root / folder_name(folder)
    return None


@cache
def _folders_by_id(root: Path) -> dict[int | None, list[Path]]:
    """Group the folders by repository id. It is cached, since a run may open thousands of them."""
    folders: dict[int | None, list[Path]] = {}
    for path in root.glob(f"*/*/{STORE_FILE}"):
        report = read_report(path.parent)
        id_ = (report and report.repository_id) or _id_in_meta_table(path.parent)
        folders.setdefault(id_, []).append(path.parent)
    return folders


def _id_in_meta_table(folder: Path) -> int | None:
    """Read the id from meta.jsonl. Release 1's run.json has none, and opening a store is slow."""
    with suppress(OSError, ValueError, TypeError), (folder / "meta.jsonl").open("rb") as file:
        tags = (Meta(**json.loads(line)) for line in islice(file, 1000))
        own = (tag for tag in tags if same_repo(tag.item.partition("#")[0], folder_name(folder)))
        return repository_id_in(own)
    return None


# What people wrote keeps the old name, as it does on the site.
_USERS_TEXT = frozenset(
    {"body", "message", "title", "label", "labels", "before", "after", "diff_hunk"}
)


def rename_repo(store: Store, new: str) -> None:
    """Give everything in the store the repository's new name, in one transaction."""
    renamer = _Renamer(store.repo, new, store.origin)
    with store.transaction() as db:
        _set_former_names(store, store.repo, new)
        for id_ in store.column("SELECT id FROM items"):
            item, page = load_item(store, id_), load_page(store, id_)
            assert item and page
            renamed = renamer.value(page, "page")
            store.execute("DELETE FROM items WHERE id = ?", id_)
            write_page(db, renamed, item.run)
            store.execute(
                "UPDATE items SET stale = ?, flawed = ?, dropped = ? WHERE id = ?",
                item.stale,
                item.flawed,
                item.dropped,
                renamed.record.id,
            )
        db.create_function("renamed", 2, renamer.value)
        db.execute(
            """UPDATE OR REPLACE absences SET id = renamed(id, 'id'), repo = renamed(repo, 'repo'),
                   url = renamed(url, 'url'), moved_to = renamed(moved_to, 'id')"""
        )
        db.execute(
            "UPDATE OR REPLACE failures SET id = renamed(id, 'id'), url = renamed(url, 'url')"
        )
        store.repo = new


def _remember_former_name(store: Store, name: str) -> None:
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
    store.execute("REPLACE INTO facts VALUES ('former_names', ?)", value)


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
            return [self.value(member, field) for member in value]
        if names := getattr(value, "__dataclass_fields__", None):
            return replace(
                value, **{name: self.value(getattr(value, name), name) for name in names}
            )
        if type(value) is not str:
            return value
        # Meta tags hold the name anywhere in their content, as in the page's title.
        if field.endswith("repo") or field == "content":
            return self._name.sub(self._new, value)
        return self._id_or_url.sub(self._new, value)
