"""What one run writes as it goes: pages, other answers, failures."""

import sqlite3

from prcrawl.items import ABSENT_CAUSES, Gap, Page, Role
from prcrawl.store.database import Store
from prcrawl.store.pages import load_page, write_page
from prcrawl.store.rereads import is_worse, keep_what_cannot_be_read_again
from prcrawl.store.staleness import mark_referred_to
from prcrawl.urls import Ref, number_id, parse_id, same_repo

_ABSENT = ", ".join(f"'{cause}'" for cause in sorted(ABSENT_CAUSES))


def _flaw_words(gap: Gap) -> str:
    if gap.cause == "no_browser":
        return "it needs a browser; install Chromium (Debian: apt install chromium)"
    return f"{gap.part} not read"


class CrawlState:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.run = 0
        # The first of the unfinished runs that this one goes on from, or else this one.
        self.first_run = 0
        # The highest number that earlier runs met.
        self.known_top = 0

    def _row(self, table: str, item: str) -> sqlite3.Row | None:
        cursor = self.store.db.execute(f"SELECT * FROM {table} WHERE id = ?", (item,))
        row: sqlite3.Row | None = cursor.fetchone()
        return row

    def item(self, item: str) -> sqlite3.Row | None:
        return self._row("items", item)

    def answer(self, item: str) -> sqlite3.Row | None:
        return self._row("answers", item)

    def failure(self, item: str) -> sqlite3.Row | None:
        return self._row("failures", item)

    def save(self, page: Page) -> None:
        record = page.record
        earlier = self.item(record.id)
        was_listed = bool(earlier and earlier["role"])
        page.role = max(page.role, Role(earlier["role"] if earlier else 0))
        flaw = next((gap for gap in record.gaps if gap.is_failure), None)
        old = load_page(self.store, record.id) if was_listed else None
        if old and flaw and is_worse(page, old):
            detail = f"{_flaw_words(flaw)}, so the read of {old.record.fetched_at} was kept"
            self.note_failure(record.id, flaw.url, flaw.cause, detail)
            self.promote([record.id], page.role)
            return
        if old:
            keep_what_cannot_be_read_again(page, old)
        with self.store.transaction() as db:
            db.execute("DELETE FROM answers WHERE id = ?", (record.id,))
            db.execute("DELETE FROM failures WHERE id = ?", (record.id,))
            digest = write_page(db, page, self.run)
            if page.role and not was_listed:
                self._note_change(record.id, "added")
            elif page.role and earlier and earlier["digest"] != digest:
                self._note_change(record.id, "updated")
            if flaw and page.role:
                self._note_failure(record.id, flaw.url, flaw.cause, _flaw_words(flaw))
            # A page that an unfinished run merely had not reached yet is no news to what it read.
            is_news = old is not None or getattr(record, "number", 0) > self.known_top
            if (since_run := self.run if is_news else self.first_run) > 1:
                mark_referred_to(db, page, old, since_run)

    def promote(self, items: list[str], role: Role) -> None:
        with self.store.transaction() as db:
            for item in items:
                if (row := self.item(item)) and row["role"] < role:
                    db.execute("UPDATE items SET role = ? WHERE id = ?", (role, item))
                    if not row["role"]:
                        self._note_change(row["id"], "added")

    def settle(self, items: list[str]) -> None:
        """These were asked for. Whatever came of it, they are no longer stale."""
        with self.store.transaction() as db:
            db.executemany("UPDATE items SET stale = 0 WHERE id = ?", ((item,) for item in items))

    def note_answer(self, ref: Ref, cause: str, url: str, moved_to: str | None = None) -> None:
        with self.store.transaction() as db:
            db.execute("DELETE FROM failures WHERE id = ?", (ref.id,))
            # An unreadable page was never shown to be a pull request at all.
            db.execute(
                "DELETE FROM items WHERE id = ? AND kind = 'pull' AND state IS NULL", (ref.id,)
            )
            kept = db.execute(
                "UPDATE items SET stale = 0, run = ? WHERE id = ? AND role > 0", (self.run, ref.id)
            )
            if kept.rowcount and not self.answer(ref.id):
                self._note_change(ref.id, "gone")
            db.execute(
                "REPLACE INTO answers VALUES (?, ?, ?, ?, ?, ?, ?)",
                (ref.id, ref.repo, ref.number, cause, url, moved_to, self.run),
            )

    def note_not_pulls(self, refs: list[Ref], origin: str) -> None:
        """Taken for issues until a link makes the crawl ask."""
        with self.store.transaction() as db:
            db.executemany(
                """INSERT OR IGNORE INTO answers SELECT ?1, ?2, ?3, 'issue', ?4, NULL, ?5
                   WHERE NOT EXISTS (SELECT 1 FROM items WHERE id = ?1)""",
                ((ref.id, ref.repo, ref.number, origin + ref.path, self.run) for ref in refs),
            )

    def note_unchanged(self, item: str, updated_at: str, timeline_count: int | None) -> None:
        with self.store.transaction() as db:
            sql = "UPDATE items SET updated_at = ?, timeline_count = ? WHERE id = ?"
            db.execute(sql, (updated_at, timeline_count, item))

    def note_failure(self, item: str, url: str, cause: str, detail: str) -> None:
        with self.store.transaction() as db:
            db.execute("DELETE FROM answers WHERE id = ? AND cause != 'issue'", (item,))
            self._note_failure(item, url, cause, detail)

    def _note_failure(self, item: str, url: str, cause: str, detail: str) -> None:
        self.store.db.execute(
            "REPLACE INTO failures VALUES (?, ?, ?, ?, ?)", (item, url, cause, detail, self.run)
        )

    def _note_change(self, item: str, change: str) -> None:
        self.store.db.execute(
            "INSERT OR IGNORE INTO changes VALUES (?, ?, ?)", (self.run, item, change)
        )

    def highest_number(self, repo: str) -> int:
        """The highest number known to have been given out."""
        highest: int = self.store.one(
            f"""SELECT coalesce(max(number), 0) FROM (
                    SELECT max(number) AS number FROM items
                    WHERE kind IN ('pull', 'issue') AND repo = ?1 AND state IS NOT NULL
                    UNION ALL
                    SELECT max(number) FROM answers WHERE repo = ?1 AND cause NOT IN ({_ABSENT}))
            """,
            repo,
        )
        return highest

    def forget_unused_numbers(self, repo: str) -> None:
        """A number past the highest is not gone: it has not been given out yet."""
        highest = self.highest_number(repo)
        with self.store.transaction() as db:
            db.execute(
                "DELETE FROM answers WHERE repo = ? AND number > ? OR cause = 'robots'",
                (repo, highest),
            )
            db.execute(
                "DELETE FROM failures WHERE id LIKE ?1 || '#%' "
                "AND CAST(substr(id, length(?1) + 2) AS INTEGER) > ?2",
                (repo, highest),
            )

    def pulls_found(self, repo: str) -> int:
        found: int = self.store.one(
            "SELECT count(*) FROM items WHERE kind = 'pull' AND repo = ? "
            "AND id NOT IN (SELECT id FROM answers)",
            repo,
        )
        return found

    def failed_numbers(self, repo: str) -> list[int]:
        """Those that are pull requests, or may be."""
        rows = self.store.db.execute(
            "SELECT id FROM failures WHERE id NOT IN (SELECT id FROM answers)"
        )
        refs = filter(None, (parse_id(row[0]) for row in rows))
        return [ref.number for ref in refs if ref.number and same_repo(ref.repo, repo)]

    def pulls_accounted_for(self, repo: str) -> int:
        """Found, or possibly behind a failure that is reported anyway."""
        unread = (n for n in self.failed_numbers(repo) if not self.item(number_id(repo, n)))
        return self.pulls_found(repo) + sum(1 for _ in unread) + self.withheld(repo)

    def withheld(self, repo: str) -> int:
        """Numbers that robots.txt or the law keeps from the crawl."""
        sql = """SELECT count(*) FROM answers
                 WHERE repo = ? AND number AND cause IN ('robots', 'legal')"""
        return int(self.store.one(sql, repo))

    def forget_answer(self, item: str) -> None:
        with self.store.transaction() as db:
            db.execute("DELETE FROM answers WHERE id = ?", (item,))

    def not_found_earlier(self, repo: str) -> list[int]:
        sql = """SELECT number FROM answers WHERE repo = ? AND number AND cause = 'not_found'
                 AND run < ? ORDER BY number DESC"""
        return [row[0] for row in self.store.db.execute(sql, (repo, self.first_run))]

    def is_named_by_news(self, item: str) -> bool:
        """Whether a page that changed since the last finished run leads to it."""
        sql = """SELECT 1 FROM changes CROSS JOIN leads ON leads.item = changes.id
                 WHERE changes.run >= ? AND target = ?"""
        return self.first_run > 1 and bool(self.store.one(sql, self.first_run, item))

    def distrust_all(self) -> None:
        with self.store.transaction() as db:
            db.execute("UPDATE items SET flawed = 1")

    def open_numbers(self, repo: str) -> list[int]:
        sql = "SELECT number FROM items WHERE kind = 'pull' AND repo = ? AND state = 'open'"
        return [row[0] for row in self.store.db.execute(sql, (repo,))]

    def whole_sha(self, ref: Ref) -> str | None:
        """The id of the stored commit that a short SHA names."""
        found: str | None = self.store.one(
            "SELECT id FROM items WHERE id >= ?1 AND id < ?1 || 'g'", ref.id
        )
        return found
