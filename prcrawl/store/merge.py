"""Merges stores of one repository, such as its shards, into one."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from prcrawl.errors import PrcrawlError
from prcrawl.items import Cause, Commit, Page
from prcrawl.listings import Repository
from prcrawl.relations.stated import relations_of
from prcrawl.store.commit_graph import merge_graph
from prcrawl.store.database import Store
from prcrawl.store.doubts import PullCount, find_doubts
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
from prcrawl.store.schema import FOUND_BY_GIT
from prcrawl.store.tables import update_tables
from prcrawl.urls import number_id, same_repo

_TABLES_OF_AN_ITEM = ("page_rows", "gaps", "timeline_commits", "statements", "outlinks")


def stores_by_repo(roots: Iterable[Path]) -> dict[str, list[Path]]:
    """Find the stores under these folders, and group their folders by repository."""
    found = defaultdict(list)
    names: dict[str, str] = {}
    first_with_id: dict[tuple[str, int | None], tuple[str, Path]] = {}
    for folder in dict.fromkeys(_store_folders(roots)):
        with Store(folder) as store:
            name = names.setdefault(store.repo.lower(), store.repo)
            id_ = repository_id_of(store)
            other_name, other = first_with_id.setdefault((store.origin, id_), (name, folder))
        if id_ and other_name != name:
            raise PrcrawlError(
                f"{other} and {folder} hold one repository under two names; crawl the one "
                "with the old name again, which renames its store, and then merge"
            )
        found[name].append(folder)
    return dict(sorted(found.items()))


def _store_folders(roots: Iterable[Path]) -> Iterator[Path]:
    for root in roots:
        files = list(root.rglob(STORE_FILE))
        if root.name == STORE_FILE and root.exists():
            files = [root]
        if not files:
            raise PrcrawlError(f"{root} holds no crawl ({STORE_FILE})")
        yield from sorted(file.parent.resolve() for file in files)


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
    parts = merged_parts(merged)
    for shard, part in _parts_of(source).items():
        if all(part.at >= other.at for other in parts.values()):
            merged.pulls_on_site = source.pulls_on_site
        if part.at >= parts.get(shard, part).at:
            parts[shard] = part
    merged.set_fact("parts", parts)


def _parts_of(source: Store) -> dict[str, MergedPart]:
    """Return the parts that were merged into it, or else the one that it is."""
    parts, runs = merged_parts(source), past_runs(source, limit=1)
    if parts or not runs:
        return parts
    last = runs[0]
    causes = {doubt.cause for doubt in find_doubts(source, with_unread=False)}
    ended = "yes" if last.has_ended and Cause.UNFINISHED not in causes else "no"
    at = last.finished_at or last.started_at
    return {source.shard: MergedPart(at, source.extent, ended, last_search(source))}


def _merge_pages(merged: Store, source: Store) -> None:
    """Copy the pages, absences and failures in one transaction."""
    with merged.transaction() as db:
        for item in source.execute("SELECT * FROM items ORDER BY id"):
            _merge_item(merged, source, item)
        for absence in source.execute("SELECT * FROM absences WHERE confirmed"):
            # A page that only another store has read outweighs this store's "not there".
            sql, id_ = "SELECT 1 FROM items WHERE id = ?", absence["id"]
            if source.one(sql, id_) or not merged.one(sql, id_):
                insert(db, "absences", dict(absence) | {"run": 0})
                merged.execute("DELETE FROM failures WHERE id = ?", id_)
        for failure in source.execute("SELECT * FROM failures"):
            # A failure is void if another store has a good read of that page.
            sql = "SELECT fetched_at FROM items WHERE id = ? AND NOT flawed"
            if merged.one(sql, failure["id"]) == source.one(sql, failure["id"]):
                insert(db, "failures", dict(failure) | {"run": 0})


def _merge_checks(merged: Store, source: Store) -> None:
    """Keep what each store knows of a page's age, unless the merged store knows of a later time."""
    sql = "SELECT fetched_at FROM items WHERE id = ?"
    with merged.transaction():
        for number, at, _, has_changed in source.execute("SELECT * FROM checks"):
            id_ = number_id(source.repo, number)
            read_at = merged.one(sql, id_)
            is_same_read = read_at == source.one(sql, id_)
            if not is_same_read and (read_at or "") >= at:
                continue
            merged.execute(
                """INSERT INTO checks VALUES (?1, ?2, 0, ?3) ON CONFLICT DO UPDATE
                   SET at = ?2, has_changed = ?3 WHERE at <= ?2 OR (?3 AND ?4)""",
                number,
                at,
                has_changed,
                is_same_read,
            )
            if has_changed:
                merged.execute("UPDATE items SET stale = 1 WHERE id = ?", id_)


def _merge_item(merged: Store, source: Store, item: sqlite3.Row) -> None:
    id_ = item["id"]
    held = item_row(merged, id_)
    is_newer = held is None or _read_order(item) > _read_order(held)
    if held and _are_different_reads(item, held):
        newer, older = load_page(source, id_), load_page(merged, id_)
        assert newer and older
        if not is_newer:
            newer, older = older, newer
        for row in source.execute(
            f"SELECT * FROM statements WHERE item = ? AND {FOUND_BY_GIT}", id_
        ):
            insert(merged.db, "statements", dict(row))
        _rewrite(merged, merge_reads(newer, older))
    elif is_newer:
        copy_item(source, merged, dict(item) | {"run": 0}, _TABLES_OF_AN_ITEM)
    if is_newer:
        merged.execute("DELETE FROM absences WHERE id = ?", id_)
        merged.execute("DELETE FROM failures WHERE id = ? AND NOT ?", id_, item["flawed"])
        if same_repo(item["repo"], merged.repo):
            sql = "DELETE FROM checks WHERE number = ? AND at <= ?"
            merged.execute(sql, item["number"], item["fetched_at"])
    if held:
        role = max(item["role"], held["role"])
        merged.execute("UPDATE items SET role = ? WHERE id = ? AND NOT dropped", role, id_)


def _read_order(item: sqlite3.Row) -> tuple[object, ...]:
    """Order the reads of a page by time, but those of a commit first by what they say of branches.

    A commit never changes, and only a shard that needs its branches asks for them.
    """
    has_branches = has_asked = False
    if item["kind"] == "commit":
        commit = record_of(item)
        has_branches = commit.branches is not None
        has_asked = any(gap.part == "branches" for gap in commit.gaps)
    return has_branches, has_asked, item["fetched_at"], item["digest"]


def _are_different_reads(*reads: sqlite3.Row) -> bool:
    return len({read["digest"] for read in reads if not read["dropped"]}) > 1


def _rewrite(merged: Store, page: Page) -> None:
    page.relations = relations_of(page)
    write_page(merged.db, page, 0)


def _forget_needless_branches(merged: Store) -> None:
    """Remove `branches`, or the failure to read them, where another shard has the pull request.

    A single crawl would not have requested them, and the merged tables should equal its tables.
    """
    sql = """SELECT id FROM items WHERE kind = 'commit'
             AND json_extract(CAST(record AS TEXT), '$.branches') IS NOT NULL
             UNION SELECT item FROM gaps WHERE part = 'branches'"""
    with merged.transaction():
        for id_ in filter(Lookup(merged).is_in_a_timeline, merged.column(sql)):
            page = load_page(merged, id_)
            assert page and isinstance(page.record, Commit)
            page.record = replace(page.record, branches=None, pulls=None, default_branch=None)
            page.record.gaps = [gap for gap in page.record.gaps if gap.part != "branches"]
            page.record.complete = not page.record.gaps
            _rewrite(merged, page)
            merged.execute(
                "DELETE FROM failures WHERE id = ? AND url LIKE '%/branch_commits/%'", id_
            )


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
    if runs := past_runs(merged, limit=1):
        report.run = runs[0].run + 1
        # A merge that changes nothing takes the place of the merge before it.
        if not note_changes(merged, report.run) and runs[0].is_merge:
            report.run -= 1
    note_changes(merged, report.run)
    if times := [part.at for part in parts.values()]:
        report.started_at, report.finished_at = min(times), max(times)
        report.checked_at = min(part.searched_at or part.at for part in parts.values())
    begin_run(merged, report)
    # Pull requests are known to be missing only if every part has searched all of its numbers.
    is_unfinished = any(doubt.scope == "everything" for doubt in find_doubts(merged))
    is_narrowed = any(part.extent != "all" for part in parts.values())
    merged.shortfall = 0 if is_unfinished or is_narrowed else PullCount(merged).missing
    judge_run(merged, report)
    fill_from_store(merged, report, report.run - 1)
    report.counts = update_tables(merged)
    report.end_with("incomplete" if report.failures else "finished")
    record_run(merged, report)
    return report
