"""Finds and opens a repository's store for writing, following a rename and refusing a mix-up."""

import logging
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import msgspec

from prcrawl.errors import PrcrawlError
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


def open_store(root: Path, repository: Repository, given_name: str) -> Store:
    """Open the store under `root`. One that was made under another name is moved and renamed."""
    folder = find_folder(root, repository.name) or root / repository.name
    earlier = None
    if not same_repo(given_name, repository.name):
        earlier = current_folder(root, given_name)
    if earlier is None and not has_store(folder):
        earlier = _folder_with_id(root, repository)
    if earlier and earlier != folder:
        _follow_rename(earlier, folder, repository)
    if not has_store(folder) and (left := read_report(folder)):
        # Only run.json is left where a renamed repository used to be stored.
        check_same_id(left.repository_id, repository, folder)
    store = Store(folder, write=True)
    try:
        _check_identity(store, repository)
        if not store.is_new and store.repo != repository.name:
            rename_repo(store, repository.name)
        store.repo, store.origin = repository.name, repository.origin
        _note_former_name(store, given_name, repository.name)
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
    check_same_id(repository_id_of(store), repository, store.folder)


def check_same_id(stored: int | None, repository: Repository, folder: Path) -> None:
    """Refuse a name that now belongs to another repository than the one that was crawled."""
    if len({stored, repository.id} - {None}) > 1:
        raise PrcrawlError(
            f"{folder_name(folder)} is now another repository than the one that was crawled into "
            f"{folder}. To crawl the new one, move that folder out of the output folder or choose "
            "another output. If the old one was renamed, crawl it under its new name first"
        )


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
    for folder in filter(has_store, _folders_by_id(root.resolve())[repository.id]):
        with Store(folder) as store:
            # Two sites may use the same id.
            if store.origin == repository.origin:
                return root / folder_name(folder)
    return None


@cache
def _folders_by_id(root: Path) -> dict[int | None, list[Path]]:
    """Group the folders by repository id. It is cached, since a run may open thousands of them."""
    folders = defaultdict(list)
    for path in root.glob(f"*/*/{STORE_FILE}"):
        folders[_id_in(path.parent)].append(path.parent)
    return folders


def _id_in(folder: Path) -> int | None:
    """Opening a store is slow, and needed only where run.json has no id, as with release 0.1.0."""
    if (report := read_report(folder)) and report.repository_id:
        return report.repository_id
    with suppress(PrcrawlError), Store(folder) as store:
        return repository_id_of(store)
    return None


# What people wrote keeps the old name, as it does on the site.
_USERS_TEXT = frozenset(
    {"body", "message", "title", "label", "labels", "before", "after", "diff_hunk"}
)


def rename_repo(store: Store, new: str) -> None:
    """Give everything in the store the repository's new name, in one transaction."""
    _note_former_name(store, store.repo, new)
    rename = _renamer(store.repo, new, store.origin)
    with store.transaction() as db:
        for id_ in store.column("SELECT id FROM items"):
            item, page = load_item(store, id_), load_page(store, id_)
            assert item and page
            renamed = rename(page, "page")
            store.execute("DELETE FROM items WHERE id = ?", id_)
            write_page(db, renamed, item.run)
            store.execute(
                "UPDATE items SET stale = ?, flawed = ?, dropped = ? WHERE id = ?",
                item.stale,
                item.flawed,
                item.dropped,
                renamed.record.id,
            )
        db.create_function("renamed", 2, rename)
        db.execute(
            """UPDATE OR REPLACE absences SET id = renamed(id, 'id'), repo = renamed(repo, 'repo'),
                   url = renamed(url, 'url'), moved_to = renamed(moved_to, 'id')"""
        )
        db.execute(
            "UPDATE OR REPLACE failures SET id = renamed(id, 'id'), url = renamed(url, 'url')"
        )
        store.repo = new


def _note_former_name(store: Store, former: str, current: str) -> None:
    """Note a name that leads to the repository, since people's texts go on using it."""
    known = store.fact("former_names", {})
    names = dict.fromkeys({*known, former.lower()} - {current.lower()}, current)
    if names != known:
        # This is committed together with the relations, which `set_fact` would not wait for.
        store.execute("REPLACE INTO facts VALUES ('former_names', ?)", msgspec.json.encode(names))
        derive_relations_again(store)


def _renamer(old: str, new: str, origin: str) -> Callable[[Any, str], Any]:
    """Return a function that gives the value of a field, or a whole record, the new name."""
    name = re.escape(old)
    in_id_or_url = re.compile(
        rf"^{name}(?=#\d+(?:$|/\S+$)|@[0-9a-f]+$)|(?<={re.escape(origin)}/){name}(?=$|[/?#])", re.I
    )
    anywhere = re.compile(rf"(?<![\w.-]){name}(?![\w-]|\.(?!git\b)\w)", re.I)

    def rename(value: Any, field: str) -> Any:
        if field in _USERS_TEXT:
            return value
        if isinstance(value, list):
            return [rename(member, field) for member in value]
        if parts := getattr(value, "__dataclass_fields__", None):
            return replace(value, **{part: rename(getattr(value, part), part) for part in parts})
        if type(value) is not str:
            return value
        # Meta tags hold the name anywhere in their content, as in the page's title.
        if field.endswith(("repo", "content")):
            return anywhere.sub(new, value)
        return in_id_or_url.sub(new, value)

    return rename
