"""Merges stores of one repository, such as its shards, into one."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from prcrawl.errors import PrcrawlError
from prcrawl.items import Cause, Commit
from prcrawl.listings import Repository
from prcrawl.relations.stated import relations_of
from prcrawl.store.commit_graph import merge_graph
from prcrawl.store.database import Store
from prcrawl.store.doubts import count_pulls, find_doubts
from prcrawl.store.folders import STORE_FILE
from prcrawl.store.history import note_changes
from prcrawl.store.identity import open_store, repository_id_of
from prcrawl.store.lookup import Lookup
from prcrawl.store.pages import copy_item, insert, item_row, load_page, record_of, write_page
from prcrawl.store.remedies import judge_run, past_arguments
from prcrawl.store.rereads import merge_reads
from prcrawl.store.runs import (
    MERGE_ARGUMENTS,
    MergedPart,
    RunReport,
    begin_run,
    fill_from_store,
    last_search,
    merged_parts,
    past_runs,
    record_run,
    write_report,
)
from prcrawl.store.tables import update_tables
from prcrawl.urls import number_id, same_repo

_TABLES_OF_AN_ITEM = ("page_rows", "gaps", "timeline_commits", "statements", "outlinks")


def stores_by_repo(roots: Iterable[Path]) -> dict[str, list[Path]]:
    """Find the stores under these folders, and group their folders by repository."""
    found: dict[str, dict[Path, None]] = defaultdict(dict)
    names: dict[str, str] = {}
    first_with_id: dict[tuple[str, int | None], tuple[str, Path]] = {}
    for root in roots:
        files = [root] if root.name == STORE_FILE and root.exists() else root.rglob(STORE_FILE)
        folders = sorted(file.parent.resolve() for file in files)
        if not folders:
            raise PrcrawlError(f"{root} holds no crawl ({STORE_FILE})")
        for folder in folders:
            with Store(folder) as store:
                name = names.setdefault(store.repo.lower(), store.repo)
                id_ = repository_id_of(store)
                other_name, other = first_with_id.setdefault((store.origin, id_), (name, folder))
            if id_ and other_name != name:
                raise PrcrawlError(
                    f"{other} and {folder} hold one repository under two names; crawl the one "
                    "with the old name again, which renames its store, and then merge"
                )
            found[name][folder] = None
    return {repo: list(folders) for repo, folders in sorted(found.items())}


def merge_repo(
    repo: str, folders: list[Path], output: Path, settle: Callable[[Store], None]
) -> tuple[Path, RunReport]:
    """Merge the stores in `folders` into the one under `output`, and write its tables."""
    with Store(folders[0]) as first:
        repository = Repository(repo, first.origin, None, None, id=repository_id_of(first))
    with open_store(output, repository, repo) as merged:
        # If this merge fails, the last one's run.json must not pass for its result.
        write_report(merged.folder, RunReport(repo=repo, arguments=MERGE_ARGUMENTS))
        for folder in folders:
            if folder != merged.folder.resolve():
                with Store(folder) as source:
                    _merge_store(merged, source)
                    merged.merged_arguments = {**past_arguments(source)[0], "output": str(output)}
        if any(merged_parts(merged)):
            _forget_needless_branches(merged)
        settle(merged)
        return merged.folder, _finish(merged)


def _merge_store(merged: Store, source: Store) -> None:
    if merged.origin != source.origin:
        raise PrcrawlError(f"{source.folder} is a crawl of {source.origin}, not of {merged.origin}")
    if len({repository_id_of(merged), repository_id_of(source)} - {None}) > 1:
        raise PrcrawlError(
            f"{source.folder} holds another repository than {merged.folder}, under the same name; "
            "leave out the stores of the old one, and merge into a new folder"
        )
    source.verify()
    _merge_pages(merged, source)
    _merge_checks(merged, source)
    merge_graph(merged, source)
    merged.lowest_number = source.lowest_number
    merged.is_count_sure = source.is_count_sure
    if source.highest_number:
        merged.highest_number = max(source.highest_number, merged.highest_number or 0)
    parts, new_parts = merged_parts(merged), merged_parts(source)
    for last in past_runs(source, limit=0 if new_parts else 1):
        causes = {doubt.cause for doubt in find_doubts(source)}
        ended = "yes" if last.has_ended and Cause.UNFINISHED not in causes else "no"
        at = last.finished_at or last.started_at
        new_parts = {source.shard: MergedPart(at, source.extent, ended, last_search(source))}
    for shard, part in new_parts.items():
        if part.at >= max((each.at for each in parts.values()), default=""):
            merged.pulls_on_site = source.pulls_on_site
        if part.at >= parts.get(shard, part).at:
            parts[shard] = part
    merged.set_fact("parts", parts)


def _merge_pages(merged: Store, source: Store) -> None:
    """Copy the pages, absences and failures in one transaction."""
    with merged.transaction() as db:
        for item in source.db.execute("SELECT * FROM items ORDER BY id"):
            _merge_item(merged, source, item)
        for absence in source.db.execute("SELECT * FROM absences WHERE confirmed"):
            # A page that only another store has read outweighs this store's "not there".
            sql, id_ = "SELECT 1 FROM items WHERE id = ?", absence["id"]
            if source.one(sql, id_) or not merged.one(sql, id_):
                insert(db, "absences", dict(absence) | {"run": 0})
                db.execute("DELETE FROM failures WHERE id = ?", (id_,))
        for failure in source.db.execute("SELECT * FROM failures"):
            # A failure is void if another store has a good read of that page.
            sql = "SELECT fetched_at FROM items WHERE id = ? AND NOT flawed"
            if merged.one(sql, failure["id"]) == source.one(sql, failure["id"]):
                insert(db, "failures", dict(failure) | {"run": 0})


def _merge_checks(merged: Store, source: Store) -> None:
    """Keep what each store knows of a page's age, unless the merged store knows of a later time."""
    sql = "SELECT fetched_at FROM items WHERE id = ?"
    with merged.transaction() as db:
        for number, at, _, has_changed in source.db.execute("SELECT * FROM checks"):
            id_ = number_id(source.repo, number)
            read_at = merged.one(sql, id_)
            is_same_read = read_at == source.one(sql, id_)
            if not is_same_read and (read_at or "") >= at:
                continue
            db.execute(
                """INSERT INTO checks VALUES (?1, ?2, 0, ?3) ON CONFLICT DO UPDATE
                   SET at = ?2, has_changed = ?3 WHERE at <= ?2 OR (?3 AND ?4)""",
                (number, at, has_changed, is_same_read),
            )
            if has_changed:
                db.execute("UPDATE items SET stale = 1 WHERE id = ?", (id_,))


def _merge_item(merged: Store, source: Store, item: sqlite3.Row) -> None:
    db, id_ = merged.db, item["id"]
    held = item_row(merged, id_)
    is_newer = held is None or _read_order(item) > _read_order(held)
    if held and held["digest"] != item["digest"] and not (held["dropped"] or item["dropped"]):
        pages = load_page(source, id_), load_page(merged, id_)
        newer, older = pages if is_newer else reversed(pages)
        assert newer and older
        page = merge_reads(newer, older)
        page.relations = relations_of(page)
        write_page(db, page, 0)
    elif is_newer:
        copy_item(source, merged, dict(item) | {"run": 0}, _TABLES_OF_AN_ITEM)
    if is_newer:
        db.execute("DELETE FROM absences WHERE id = ?", (id_,))
        if item["kind"] != "commit" and same_repo(item["repo"], merged.repo):
            sql = "DELETE FROM checks WHERE number = ? AND at <= ?"
            db.execute(sql, (item["number"], item["fetched_at"]))
        db.execute("DELETE FROM failures WHERE id = ? AND NOT ?", (id_, item["flawed"]))
    role = max(item["role"], held["role"] if held else 0)
    db.execute("UPDATE items SET role = ? WHERE id = ? AND NOT dropped", (role, id_))


def _read_order(item: sqlite3.Row) -> tuple[str, bytes]:
    return item["fetched_at"], item["digest"]


def _forget_needless_branches(merged: Store) -> None:
    """Remove `branches` from the commits whose pull request was in another shard.

    A single crawl would not have requested them, and the merged tables should equal its tables.
    """
    with merged.transaction() as db:
        rows = db.execute("SELECT * FROM items WHERE kind = 'commit'")
        asked = [commit.id for commit in map(record_of, rows) if commit.branches is not None]
        for id_ in filter(Lookup(merged).is_in_a_timeline, asked):
            page = load_page(merged, id_)
            assert page and isinstance(page.record, Commit)
            page.record = replace(page.record, branches=None, pulls=None, default_branch=None)
            page.relations = relations_of(page)
            write_page(db, page, 0)


def _finish(merged: Store) -> RunReport:
    """Write the tables and run.json. The times are the shards', so a rerun changes nothing."""
    parts = merged_parts(merged)
    report = RunReport(
        repo=merged.repo,
        arguments=MERGE_ARGUMENTS,
        pulls_on_site=merged.pulls_on_site,
        repository_id=repository_id_of(merged),
        run=1,
    )
    for last in past_runs(merged, limit=1):
        has_news = note_changes(merged, last.run + 1)
        report.run = last.run + (has_news or not last.is_merge)
    note_changes(merged, report.run)
    if times := [part.at for part in parts.values()]:
        report.started_at, report.finished_at = min(times), max(times)
        report.checked_at = min(part.searched_at or part.at for part in parts.values())
    begin_run(merged, report)
    is_unfinished = any(doubt.scope == "everything" for doubt in find_doubts(merged))
    has_searched_all = all(part.extent == "all" for part in parts.values()) and not is_unfinished
    merged.shortfall = count_pulls(merged).missing if has_searched_all else 0
    judge_run(merged, report)
    fill_from_store(merged, report, report.run - 1)
    report.counts = update_tables(merged)
    report.end_with("incomplete" if report.failures else "finished")
    record_run(merged, report)
    return report
