"""Which of the pages that a crawl wants it must ask for, given what earlier runs stored."""

import sqlite3
from collections.abc import Callable
from datetime import datetime, timedelta

from prcrawl.api.repository import PullRow
from prcrawl.items import ABSENT_CAUSES
from prcrawl.store.crawl_state import CrawlState
from prcrawl.store.pages import record_of
from prcrawl.urls import Ref, same_repo

# Backports, reverts and last words follow a merge for some days.
SETTLING = timedelta(days=7)
# Of the longest unvisited, since some changes show on no other page.
REVISITED_SHARE = 0.02


class Refresh:
    def __init__(self, mode: str, source: str, ledger: CrawlState, repo: str) -> None:
        self.mode = mode
        self.source = source
        self.ledger = ledger
        self.repo = repo
        # The open list: GitHub's update time by number, where the list shows one.
        self.listed: dict[int, str | None] = {}
        self.has_left_list: Callable[[int], bool] = lambda number: False
        # From the API's list: whether a stored pull request has changed, by id.
        self._swept: dict[str, bool] = {}

    def note_listed(self, ref: Ref, row: PullRow) -> None:
        """A new reference moves no update time, but it adds to the timeline's count."""
        item = self.ledger.item(ref.id)
        if answer := self.ledger.answer(ref.id):
            self.ledger.forget_answer(ref.id)
        if item is None or answer:
            self._swept[ref.id] = True
        elif item["timeline_count"] is not None:
            stamp = (item["updated_at"], item["timeline_count"])
            self._swept[ref.id] = stamp != (row.updated_at, row.timeline_count)
        else:
            is_newer = max(row.updated_at, row.referenced_at or "") >= item["fetched_at"]
            self._swept[ref.id] = is_newer or row.state != item["state"]
            if not self._swept[ref.id]:
                self.ledger.note_unchanged(ref.id, row.updated_at, row.timeline_count)

    def is_due(self, ref: Ref) -> bool:
        if failure := self.ledger.failure(ref.id):
            return bool(failure["run"] != self.ledger.run)
        item, answer = self.ledger.item(ref.id), self.ledger.answer(ref.id)
        if answer:
            return answer["cause"] == ref.kind or self._may_be_back(ref, answer, item)
        return item is None or bool(item["flawed"]) or self.has_news(ref, item)

    def has_news(self, ref: Ref, item: sqlite3.Row) -> bool:
        """Whether a new read may give more than the stored one."""
        if item["run"] == self.ledger.run:
            return False
        if self.source == "api" and item["source"] != "api" and record_of(item).gaps:
            return True
        if self.mode == "none":
            return False
        if self.mode == "all":
            return self._is_from_before(item)
        return bool(item["stale"]) or (ref.kind == "pull" and self._may_have_changed(ref, item))

    def updated_at(self, ref: Ref) -> str | None:
        return self.listed.get(ref.number) if same_repo(ref.repo, self.repo) else None

    def is_listed(self, ref: Ref) -> bool:
        return ref.id in self._swept or (
            ref.number in self.listed and same_repo(ref.repo, self.repo)
        )

    def _is_from_before(self, row: sqlite3.Row) -> bool:
        """What an unfinished run of the same command read counts as read by this one."""
        return bool(row["run"] < self.ledger.first_run)

    def _may_be_back(self, ref: Ref, answer: sqlite3.Row, item: sqlite3.Row | None) -> bool:
        if answer["cause"] not in ABSENT_CAUSES or not self._is_from_before(answer):
            return False
        is_stale = self.mode == "auto" and bool(item and item["stale"])
        return self.mode == "all" or is_stale or self.is_listed(ref)

    def _may_have_changed(self, ref: Ref, item: sqlite3.Row) -> bool:
        if ref.id in self._swept:
            return self._swept[ref.id]
        if item["state"] == "open":
            listed = self.updated_at(ref)
            if same_repo(ref.repo, self.repo) and self.has_left_list(ref.number):
                return True
            return listed != item["updated_at"] or (listed is None and self._is_from_before(item))
        return self.is_listed(ref) or (self._is_from_before(item) and _was_unsettled(item))


def _was_unsettled(item: sqlite3.Row) -> bool:
    if not (item["closed_at"] and item["fetched_at"]):
        return False
    closed, read = (datetime.fromisoformat(item[name]) for name in ("closed_at", "fetched_at"))
    return read - closed < SETTLING
