"""What a run records in the store as it goes, and what the plan asks of earlier runs."""

from prcrawl.items import ABSENT_CAUSES, Cause, Gap, Page, Record, Role
from prcrawl.store.database import Store, sql_list
from prcrawl.store.pages import (
    Absence,
    Failure,
    StoredItem,
    has_same_content,
    load_absence,
    load_failure,
    load_item,
    load_page,
    touch_page,
    write_page,
)
from prcrawl.store.runs import RunReport, begin_run, first_unfinished
from prcrawl.urls import Ref, number_id, same_repo

# These answers may be about the whole repository, and not about one page.
_NEEDING_CONFIRMATION = {*ABSENT_CAUSES, Cause.MOVED} - {Cause.ROBOTS}
# What the plan needs to know of a page that a pipeline dropped.
_FIELDS_OF_A_STUB = (
    "id",
    "url",
    "repo",
    "fetched_at",
    "source",
    "sha",
    "number",
    "state",
    "created_at",
)


def describe_gap(gap: Gap) -> str:
    """Word a gap for run.json's `failures`."""
    if gap.cause == Cause.NO_BROWSER:
        return "it needs a browser; install Chromium (Debian: apt install chromium)"
    return f"{gap.part} not read"


class CrawlState:
    """Begins a run in the store, and records its pages, absences and failures."""

    def __init__(self, store: Store, report: RunReport) -> None:
        self.store = store
        self.repo = report.repo
        begin_run(store, report)
        self.run = report.run
        # If this run resumes unfinished ones, the first of those. Otherwise this run.
        self.first_run = first_unfinished(store, report)
        store.is_count_sure = self.run == 1
        self.discard_unconfirmed()
        self.highest_at_start = self.highest_number()
        # How many pull requests were absent in an earlier run, and are back.
        self.reappeared = 0
        # robots.txt may have changed, so what it forbade is tried again.
        self.store.commit("DELETE FROM absences WHERE cause = 'robots'")

    def item(self, id_: str) -> StoredItem | None:
        return load_item(self.store, id_)

    def page(self, id_: str) -> Page | None:
        return load_page(self.store, id_)

    def absence(self, id_: str) -> Absence | None:
        return load_absence(self.store, id_)

    def failure(self, id_: str) -> Failure | None:
        return load_failure(self.store, id_)

    def pull(self, number: int) -> StoredItem | None:
        """Return the repository's stored pull request of this number, unless it is gone."""
        item = self.item(number_id(self.repo, number))
        if item and item.kind == "pull" and not self.absence(item.id):
            return item
        return None

    def is_own(self, item: Ref | Record | StoredItem) -> bool:
        """Whether it belongs to the repository that is being crawled."""
        return same_repo(item.repo, self.repo)

    def is_from_before(self, read: StoredItem | Absence) -> bool:
        """Whether it predates this run, and the unfinished runs that this one resumes."""
        return read.run < self.first_run

    def save(self, page: Page, old: Page | None) -> None:
        """Store a page that was just read, within the caller's transaction."""
        self._forget_earlier_attempts(page.record)
        self._write(page, old, self.run)

    def save_amended(self, page: Page) -> None:
        """Store a page that came from the store and was amended. It counts as no new read."""
        item, old = self.item(page.record.id), self.page(page.record.id)
        assert item and old
        with self.store.transaction():
            self._write(page, old if old.role else None, item.run)
            self.store.execute("UPDATE items SET stale = ? WHERE id = ?", item.stale, item.id)

    def _write(self, page: Page, old: Page | None, run: int) -> None:
        if old and has_same_content(page, old):
            touch_page(self.store.db, page, run)
        else:
            write_page(self.store.db, page, run)
        if page.role == Role.SEEN:
            return
        for gap in page.record.gaps:
            if gap.is_failure and not self.failure(page.record.id):
                self.insert_failure(page.record.id, gap.url, gap.cause, describe_gap(gap))

    def note_dropped(self, page: Page) -> None:
        """Replace a page that a pipeline dropped by a stub, so that it is not searched for."""
        record = page.record
        values = {
            name: getattr(record, name) for name in _FIELDS_OF_A_STUB if hasattr(record, name)
        }
        stub = Page(
            record=type(record)(**values),
            role=Role.SEEN,
            updated_at=page.updated_at,
            timeline_count=page.timeline_count,
        )
        with self.store.transaction() as db:
            self._forget_earlier_attempts(record)
            write_page(db, stub, self.run)
            self.store.execute(
                "UPDATE items SET dropped = ? WHERE id = ?", page.role + 1, record.id
            )

    def note_pipelines(self, names: list[str]) -> None:
        """Read the dropped pages again if the pipelines are not those that dropped them."""
        if self.store.fact("pipelines", names) != names:
            self.store.commit("UPDATE items SET flawed = 1 WHERE dropped")
        self.store.set_fact("pipelines", names)

    def note_absence(self, ref: Ref, cause: Cause, url: str, moved_to: str | None = None) -> None:
        times = 1
        if earlier := self.absence(ref.id):
            # A number that was only assumed to be an issue has 0, even if this run assumed it.
            times = max(times, earlier.times + (earlier.run != self.run))
        with self.store.transaction():
            self._forget_earlier_attempts(ref)
            # A page that could not be read never showed that the number is a pull request.
            self.store.execute(
                "DELETE FROM items WHERE id = ? AND kind = 'pull' AND state IS NULL", ref.id
            )
            self.store.execute(
                "UPDATE items SET stale = 0, run = ? WHERE id = ? AND role > 0", self.run, ref.id
            )
            self.store.execute(
                """INSERT INTO absences
                   (id, repo, number, cause, url, moved_to, run, confirmed, times)
                   VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
                ref.id,
                ref.repo,
                ref.number,
                cause,
                url,
                moved_to,
                self.run,
                cause not in _NEEDING_CONFIRMATION,
                times,
            )

    def confirm_absences(self) -> None:
        """Keep the absences so far, now that the repository is known to be there."""
        self.store.commit("UPDATE absences SET confirmed = 1 WHERE NOT confirmed")

    def discard_unconfirmed(self) -> None:
        """Forget the absences that may only have meant that the whole repository was away."""
        unconfirmed = "id IN (SELECT id FROM absences WHERE NOT confirmed)"
        with self.store.transaction() as db:
            db.execute(f"UPDATE items SET flawed = 1 WHERE {unconfirmed}")
            db.execute("DELETE FROM absences WHERE NOT confirmed")

    def note_not_pulls(self, numbers: set[int]) -> None:
        """Record numbers that a list skips. They count as issues until one is requested."""
        origin = self.store.origin
        self.store.is_count_sure = True
        sql = """INSERT OR IGNORE INTO absences SELECT ?1, ?2, ?3, 'issue', ?4, NULL, ?5, 1, 0
                 WHERE NOT EXISTS (SELECT 1 FROM items WHERE id = ?1)
                   AND NOT EXISTS (SELECT 1 FROM failures WHERE id = ?1)"""
        with self.store.transaction():
            for number in sorted(numbers):
                ref = Ref("issue", self.repo, number)
                self.store.execute(sql, ref.id, ref.repo, number, origin + ref.path, self.run)

    def forget_assumed_issues(self, highest: int) -> None:
        """Undo `note_not_pulls` up to this number, since they may be pull requests after all."""
        self.store.commit("DELETE FROM absences WHERE times = 0 AND number <= ?", highest)

    def note_failure(self, id_: str, url: str, cause: Cause, detail: str) -> None:
        with self.store.transaction():
            self.store.execute("DELETE FROM absences WHERE id = ? AND cause != 'issue'", id_)
            self.insert_failure(id_, url, cause, detail)

    def highest_number(self) -> int:
        """Return the highest number that is known to be in use."""
        highest: int = self.store.one(
            f"""SELECT max(
                   (SELECT coalesce(max(number), 0) FROM items
                    WHERE kind = 'pull' AND repo = ?1 AND state IS NOT NULL),
                   (SELECT coalesce(max(number), 0) FROM items
                    WHERE kind = 'issue' AND repo = ?1 AND state IS NOT NULL),
                   (SELECT coalesce(max(number), 0) FROM absences
                    WHERE repo = ?1 AND cause NOT IN {sql_list(ABSENT_CAUSES)}))""",
            self.repo,
        )
        return highest

    def open_numbers(self) -> list[int]:
        sql = "SELECT number FROM items WHERE kind = 'pull' AND repo = ? AND state = 'open'"
        return self.store.column(sql, self.repo)

    def pull_numbers(self) -> list[int]:
        """Return the numbers that are known to be pull requests, read or not."""
        sql = """SELECT number FROM items WHERE kind = 'pull' AND repo = ?1
                 UNION SELECT number FROM absences WHERE repo = ?1 AND cause = 'pull'"""
        return self.store.column(sql, self.repo)

    def pulls_for_clone(self, read_before: str) -> list[str]:
        """Return the pull requests, read before this time, whose files or commits are lacking."""
        sql = """SELECT id FROM items
                 WHERE kind = 'pull' AND repo = ? AND state IS NOT NULL AND NOT dropped
                   AND (run != ? OR fetched_at < ? OR id IN (SELECT id FROM absences))
                   AND (json_extract(CAST(record AS TEXT), '$.changed_files') IS NULL OR EXISTS (
                        SELECT 1 FROM timeline_commits t WHERE item = items.id
                          AND json_extract(CAST(t.record AS TEXT), '$.source') != 'git'))"""
        return self.store.column(sql, self.repo, self.run, read_before)

    def own_commits_with_branches(self) -> list[str]:
        sql = """SELECT id FROM items WHERE kind = 'commit' AND repo = ?
                 AND json_extract(CAST(record AS TEXT), '$.branches') IS NOT NULL"""
        return self.store.column(sql, self.repo)

    def originals_named_by(self, id_: str) -> list[str]:
        """Return what this page says that it, or a commit of its own, backports or reverts."""
        sql = """SELECT DISTINCT target FROM statements
                 WHERE item = ?1 AND relation IN ('backport_of', 'reverts') AND target != ?1"""
        return self.store.column(sql, id_)

    def newest_pull(self) -> StoredItem | None:
        """Return the highest stored pull request that is not known to be gone."""
        sql = """SELECT id FROM items WHERE kind = 'pull' AND repo = ? AND state IS NOT NULL
                 AND id NOT IN (SELECT id FROM absences) ORDER BY number DESC"""
        return self.item(self.store.one(sql, self.repo))

    def count_pulls_above(self, number: int) -> int:
        sql = """SELECT count(*) FROM items WHERE kind = 'pull' AND repo = ? AND number > ?
                 AND id NOT IN (SELECT id FROM absences)"""
        return int(self.store.one(sql, self.repo, number))

    def doubtful_numbers(self, highest: int) -> list[int]:
        """Return the numbers that may be pull requests after all, likeliest first.

        Some gave "not found", but a pull request can come back. Others were only skipped by a list,
        as very old pull requests can be.
        """
        sql = """SELECT number FROM absences WHERE repo = ? AND number BETWEEN 1 AND ?
                 AND (cause IN ('not_found', 'deleted') OR times = 0)
                 ORDER BY times = 0, CASE times WHEN 0 THEN number ELSE -number END"""
        return self.store.column(sql, self.repo, highest)

    def is_linked_from_news(self, id_: str) -> bool:
        """Whether a page that has changed since the last finished run links to this item."""
        sql = """SELECT 1 FROM outlinks CROSS JOIN items ON items.id = item
                 WHERE target = ?2 AND role > 0 AND run >= ?1 AND (
                     digest IS NOT (SELECT page FROM digests WHERE digests.id = items.id)
                     OR id IN (SELECT id FROM changes WHERE run >= ?1))"""
        return self.first_run > 1 and bool(self.store.one(sql, self.first_run, id_))

    def full_commit_id(self, ref: Ref) -> str | None:
        """Return the id of the stored commit that a short SHA names."""
        found: str | None = self.store.one(
            "SELECT id FROM items WHERE id >= ?1 AND id < ?1 || 'g'", ref.id
        )
        return found

    def forget_numbers_above(self, highest: int) -> None:
        """Forget what was noted of numbers past the highest, which may be given out any time."""
        self.store.commit("DELETE FROM absences WHERE repo = ? AND number > ?", self.repo, highest)
        self.store.commit(
            """DELETE FROM failures WHERE id LIKE ?1 || '#%'
               AND CAST(substr(id, length(?1) + 2) AS INTEGER) > ?2""",
            self.repo,
            highest,
        )

    def _forget_earlier_attempts(self, item: Record | Ref) -> None:
        self.store.execute("DELETE FROM absences WHERE id = ?", item.id)
        self.store.execute("DELETE FROM failures WHERE id = ?", item.id)
        if self.is_own(item):
            self.store.execute("DELETE FROM checks WHERE number = ?", getattr(item, "number", 0))

    def insert_failure(self, id_: str, url: str, cause: Cause, detail: str) -> None:
        sql = "REPLACE INTO failures VALUES (?, ?, ?, ?, ?)"
        self.store.execute(sql, id_, url, cause, detail, self.run)
