"""Decides whether a page that the crawl wants must be requested, given what is stored."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from prcrawl.items import ABSENT_CAUSES, Pull
from prcrawl.listings import ListedPull
from prcrawl.plan.open_list import OpenList
from prcrawl.store.crawl_state import CrawlState
from prcrawl.store.pages import StoredItem, load_record
from prcrawl.store.unread import Absence
from prcrawl.urls import Ref, same_repo

# Backports, reverts and last comments keep arriving for some days after a pull request closes.
SETTLING_TIME = timedelta(days=7)
# An absent page is requested again after 1, 2, 4 and so on runs, and at least this often.
_MOST_RUNS_BETWEEN_TRIES = 32


class Refresh:
    """The policy of `-a refresh`, which docs/judging.md describes under "Second runs"."""

    def __init__(self, mode: str, source: str, state: CrawlState, open_list: OpenList) -> None:
        self.mode = mode
        self.source = source
        self.state = state
        self.open_list = open_list
        # By id, for each pull request on the API's list: whether it differs from the stored one.
        self._has_changed: dict[str, bool] = {}
        # By number: each pull request's head, if the site's list of refs is in use.
        self.heads: Mapping[int, str] = {}

    def note_listed(self, ref: Ref, row: ListedPull) -> None:
        """Compare a row of the API's list with the stored pull request.

        The timeline's length is compared too, because a new reference moves no update time.
        """
        item = self.state.item(ref.id)
        if absence := self.state.absence(ref.id):
            self.state.forget_absence(ref.id)
        if item is None or absence:
            self._has_changed[ref.id] = True
        elif item.timeline_count is not None:
            then = (item.updated_at, item.timeline_count)
            self._has_changed[ref.id] = then != (row.updated_at, row.timeline_count)
        else:
            # It was read from its page, which shows neither value.
            is_newer = max(row.updated_at or "", row.referenced_at or "") >= item.fetched_at
            self._has_changed[ref.id] = is_newer or row.state != item.state
            if not self._has_changed[ref.id]:
                self.state.note_unchanged(ref.id, row.updated_at, row.timeline_count)

    def is_due(self, ref: Ref) -> bool:
        """Whether to request this page, given that the crawl wants it."""
        if failure := self.state.failure(ref.id):
            return failure.run != self.state.run
        item, absence = self.state.item(ref.id), self.state.absence(ref.id)
        if absence:
            # A number that was absent as a pull request because it is an issue is due as an issue.
            return absence.cause == ref.kind or self._may_be_back(ref, absence, item)
        return item is None or bool(item.flawed) or self.may_be_outdated(ref, item)

    def may_be_outdated(self, ref: Ref, item: StoredItem) -> bool:
        """Whether a new read may give more than the stored one."""
        if item.run == self.state.run:
            return False
        if self.source == "api" and item.source != "api" and not (item.complete or item.dropped):
            return True
        if self.mode == "none":
            return False
        if self.mode == "all":
            return self.is_from_before(item)
        return bool(item.stale) or (ref.kind == "pull" and self._may_have_changed(ref, item))

    def listed_update_time(self, ref: Ref) -> str | None:
        return self.open_list.updated_at.get(ref.number) if self._is_own(ref) else None

    def is_listed(self, ref: Ref) -> bool:
        """Whether a list that was read in this run shows the pull request."""
        is_open = ref.number in self.open_list.updated_at and self._is_own(ref)
        return is_open or ref.id in self._has_changed

    def _is_own(self, ref: Ref) -> bool:
        return same_repo(ref.repo, self.state.repo)

    def is_from_before(self, read: StoredItem | Absence) -> bool:
        """Whether it predates this run, and the unfinished runs that this one resumes."""
        return read.run < self.state.first_run

    def _may_be_back(self, ref: Ref, absence: Absence, item: StoredItem | None) -> bool:
        if absence.cause not in ABSENT_CAUSES or not self.is_from_before(absence):
            return False
        if self.mode != "auto":
            return self.mode == "all" or self.is_listed(ref)
        wait = min(2 ** (absence.times - 1), _MOST_RUNS_BETWEEN_TRIES)
        is_time = self.state.run - absence.run >= wait
        return is_time or bool(item and item.stale) or self.is_listed(ref)

    def _may_have_changed(self, ref: Ref, item: StoredItem) -> bool:
        if ref.id in self._has_changed:
            return self._has_changed[ref.id]
        if item.state != "merged" and self._has_head_moved(ref):
            return True
        if item.state == "open":
            if self.source == "html" and self._is_own(ref) and self.open_list.lacks(ref.number):
                return True
            listed = self.listed_update_time(ref)
            return listed != item.updated_at or (listed is None and self.is_from_before(item))
        return self.is_listed(ref) or (self.is_from_before(item) and _was_unsettled(item))

    def _has_head_moved(self, ref: Ref) -> bool:
        head = self.heads.get(ref.number) if self._is_own(ref) else None
        stored = load_record(self.state.store, ref.id) if head else None
        return isinstance(stored, Pull) and stored.head_sha not in (None, head)


def _was_unsettled(item: StoredItem) -> bool:
    """Whether it was last read soon after it closed."""
    if not (item.closed_at and item.fetched_at):
        return False
    closed, read = map(datetime.fromisoformat, (item.closed_at, item.fetched_at))
    return read - closed < SETTLING_TIME
