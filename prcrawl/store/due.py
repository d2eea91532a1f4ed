"""Decides whether a page that the crawl wants must be requested, given what is stored.

docs/reference/judging.md describes this policy under "Second runs".

A read that may have changed is marked `stale`, which makes it due. One that a list shows to have
changed is also noted in `checks`, which makes it a doubt until it is read again. The same table
has the last time at which a list showed a pull request to be unchanged.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import timedelta
from math import ceil

from prcrawl.arguments import Arguments
from prcrawl.arguments.selection import Selection
from prcrawl.items import ABSENT_CAUSES, Cause, Gap, Page, Pull, Role
from prcrawl.listings import ListedPull
from prcrawl.store.crawl_state import CrawlState
from prcrawl.store.database import Store
from prcrawl.store.doubts import PullCount
from prcrawl.store.pages import (
    Absence,
    Failure,
    StoredItem,
    has_changed_on_site,
    load_row_lines,
    outdated_condition,
)
from prcrawl.times import now, shifted
from prcrawl.urls import Ref, number_id

# A visitor's page may come from a cache, and so be older than its read by this much.
CACHE_LAG = timedelta(minutes=5)
# An event and the update that it causes may be this far apart.
_MOMENT = timedelta(seconds=2)
# Of the pages that an older parser read, each run reads this share, and at least this many.
_OUTDATED_SHARE = 0.1
_LEAST_OUTDATED = 200
_OWN_PULLS = "kind = 'pull' AND repo = ?1 AND id NOT IN (SELECT id FROM absences)"
_CHECK_OF_ITEM = "SELECT 1 FROM items CROSS JOIN checks USING (number) WHERE id = ? AND repo = ?"
_CHECKED_AT = """max(fetched_at, coalesce(
    (SELECT at FROM checks WHERE number = items.number AND NOT has_changed), ''))"""


class Freshness:
    """What one round of a run has learnt about the stored reads."""

    def __init__(self, state: CrawlState) -> None:
        self._state = state
        self._store = state.store
        self.began = now()
        # The rows of the lists that this round has read, by number.
        self.listed: dict[int, ListedPull] = {}
        # How far the site's clock is ahead of ours.
        self.skew = timedelta()
        # Whatever was updated before this time is in the store, or is marked. None with no read.
        self.oldest_check: str | None = self._store.one(
            f"SELECT min({_CHECKED_AT}) FROM items WHERE {_OWN_PULLS} AND NOT stale", state.repo
        )
        # Whether a list has named every update since then.
        self.has_all_updates = state.newest_pull() is None

    def earliest_unseen(self, read_at: str) -> str:
        """Return the site's time of the earliest update that a read at our time may lack."""
        return shifted(read_at, self.skew - CACHE_LAG)

    def is_fresh(self, item: StoredItem) -> bool:
        """Whether this round has read it."""
        return item.run == self._state.run and item.fetched_at >= self.began

    def is_checked(self, item: StoredItem) -> bool:
        """Whether a list of this round has shown this pull request to be unchanged."""
        sql = f"{_CHECK_OF_ITEM} AND NOT has_changed AND checks.run = ? AND at >= ?"
        return bool(self._store.one(sql, item.id, self._state.repo, self._state.run, self.began))

    def has_changed(self, item: StoredItem) -> bool:
        """Whether the site is known to have a later state of it than the store."""
        sql = f"{_CHECK_OF_ITEM} AND has_changed AND stale"
        return bool(self._store.one(sql, item.id, self._state.repo))

    def note_listed(self, rows: Iterable[ListedPull]) -> None:
        """Compare the rows of any list with the store."""
        with self._store.transaction():
            for row in rows:
                item = self._state.item(number_id(self._state.repo, row.number))
                if not row.is_issue:
                    self._note_listed_pull(row, item)
                elif item and self._differs(item, row):
                    self._mark_stale(item.id)

    def _note_listed_pull(self, row: ListedPull, item: StoredItem | None) -> None:
        id_ = number_id(self._state.repo, row.number)
        self.listed[row.number] = row
        if absence := self._state.absence(id_):
            if absence.cause in ABSENT_CAUSES:
                return
            self._store.execute("DELETE FROM absences WHERE id = ? AND cause != 'pull'", id_)
        if item is None:
            if self._is_news(row):
                self._mark_changed(row.number, row.updated_at)
        elif self._differs(item, row):
            self._mark_stale(id_)
            # What happens to an open pull request matters to no answer until it lands.
            if (item.state, row.state) != ("open", "open"):
                self._mark_changed(row.number, row.updated_at)
        elif row.updated_at:
            self._mark_unchanged(item, row)

    def _is_news(self, row: ListedPull) -> bool:
        if self.oldest_check is None:
            return False
        return (row.updated_at or "") >= self.earliest_unseen(self.oldest_check)

    def _differs(self, item: StoredItem, row: ListedPull) -> bool:
        if row.state not in (None, item.state):
            return True
        if not row.updated_at:
            return False
        unseen = self.earliest_unseen(item.fetched_at)
        # A new reference moves no update time, so the timeline is compared too.
        if None not in (row.timeline_count, item.timeline_count):
            if row.timeline_count != item.timeline_count:
                return True
        elif (row.referenced_at or "") >= unseen:
            return True
        if item.updated_at:
            return row.updated_at != item.updated_at
        return row.updated_at >= unseen

    def note_no_other_updates(self, since: str | None) -> None:
        """Note that the lists have named every update from this time of the site's on.

        None stands for all that may be missing from the store.
        """
        self.has_all_updates = since is None
        checked_from = shifted(since, CACHE_LAG - self.skew) if since else ""
        sql = f"""REPLACE INTO checks SELECT number, ?2, ?3, 0 FROM items
                  WHERE {_OWN_PULLS} AND NOT stale AND {_CHECKED_AT} >= ?4"""
        self._store.commit(sql, self._state.repo, self.began, self._state.run, checked_from)

    def note_no_longer_open(self, numbers: Iterable[int]) -> None:
        """Mark stored open pull requests that the site shows to have closed or landed."""
        with self._store.transaction():
            for number in numbers:
                item = self._state.item(number_id(self._state.repo, number))
                if item and item.run != self._state.run:
                    self._mark_stale(item.id)
                    self._mark_changed(number, None)

    def note_heads(self, heads: Mapping[int, str]) -> None:
        """Mark the unmerged pull requests whose last commit is another one now."""
        sql = f"""SELECT id, number, json_extract(CAST(record AS TEXT), '$.head_sha') AS head
                  FROM items WHERE {_OWN_PULLS} AND state != 'merged' AND head IS NOT NULL"""
        rows = self._store.execute(sql, self._state.repo).fetchall()
        self.suspect(id_ for id_, number, head in rows if heads.get(number, head) != head)

    def suspect(self, ids: Iterable[str]) -> None:
        """Have these pages read again."""
        with self._store.transaction():
            for id_ in ids:
                self._mark_stale(id_)

    def suspect_oldest_reads(self, share: float) -> None:
        """Have a share of the frontier's pages read again, and of those that lack newer fields."""
        # A commit never changes, so only a newer parser is a reason to read it again.
        self._suspect_share("kind != 'commit'", share, 0)
        self._suspect_share(outdated_condition(), _OUTDATED_SHARE, _LEAST_OUTDATED)

    def _suspect_share(self, condition: str, share: float, least: int) -> None:
        rows = f"FROM reached CROSS JOIN items USING (id) WHERE role > 0 AND {condition}"
        count = max(least, ceil(self._store.one(f"SELECT count(*) {rows}") * share))
        sql = f"SELECT id {rows} ORDER BY run, role DESC, number, id LIMIT ?"
        self.suspect(self._store.column(sql, count))

    def save(self, page: Page) -> None:
        """Store a page that was just read, and mark what it shows to be out of date."""
        record, state = page.record, self._state
        before, failure = state.item(record.id), state.failure(record.id)
        old = same = None
        if before:
            old = state.page(record.id) if before.role else None
            same = None if has_changed_on_site(self._store, page) else before
        with self._store.transaction():
            state.save(page, old)
            self._mark_referred_to(page, old)
            # A list that was cut short once may be whole the next time.
            if not same and Gap("row", Cause.UNLISTED, record.url) in record.gaps:
                self._mark_stale(record.id)
            if isinstance(record, Pull) and state.is_own(record):
                self._compare_with_list(page, record, same, failure)

    def _compare_with_list(
        self, page: Page, pull: Pull, same: StoredItem | None, failure: Failure | None
    ) -> None:
        """Have a page read again if it may be older than the list says.

        `same` is the earlier read, if this one shows nothing new. Some updates show on no page,
        such as a comment in a collapsed thread, so a page is believed once no cache can hold it.
        """
        row = self.listed.get(pull.number)
        if row is None or row.updated_at is None:
            return
        if pull.state is None:
            return
        if pull.source != "html":
            return
        just_before = shifted(row.updated_at, -_MOMENT)
        if _last_activity(page, pull) >= just_before:
            return
        is_behind = row.state not in (None, pull.state)
        if row.updated_at >= self.earliest_unseen(now()):
            self._mark_stale(pull.id)
            if same and pull.state != "open":
                is_behind |= shifted(same.fetched_at, self.skew) < just_before
                is_behind |= failure is not None and failure.cause == Cause.STALE
        elif same and same.updated_at != row.updated_at:
            self._mark_stale(pull.id)
        if is_behind and page.role != Role.SEEN:
            detail = "its page is older than the site's list says"
            self._state.insert_failure(pull.id, pull.url, Cause.STALE, detail)

    def _mark_referred_to(self, new: Page, old: Page | None) -> None:
        """Mark the pages that `new` newly refers to or closes.

        A reference adds a row to its target's timeline but leaves that page's update time alone, so
        nothing else would show the change.
        """
        state, record = self._state, new.record
        # When an unfinished run is resumed, the pages that it read already show any reference from
        # an older page that it had not reached.
        is_news = old is not None or getattr(record, "number", 0) > state.highest_at_start
        since_run = state.run if is_news else state.first_run
        if since_run == 1:
            return
        sources = {event.target for event in new.events if event.kind == "cross_referenced"}
        sql = """UPDATE items SET stale = 1 WHERE id = ?1 AND run < ?2 AND CASE WHEN ?4
                     THEN NOT EXISTS (SELECT 1 FROM outlinks WHERE item = ?1 AND target = ?3)
                     ELSE NOT EXISTS (SELECT 1 FROM statements WHERE item = ?1 AND source = ?3)
                 END"""
        for target, count in (_mentions(new) - _mentions(old)).items():
            # A cross-reference row adds one link to its source, so that alone is no new mention.
            self._store.execute(sql, target, since_run, record.id, target in sources and count == 1)
        sql = "UPDATE items SET stale = 1 WHERE id = ? AND run < ? AND state = 'open'"
        for issue in _closed_by(new) - _closed_by(old):
            self._store.execute(sql, issue, since_run)

    def _mark_stale(self, id_: str) -> None:
        self._store.execute("UPDATE items SET stale = 1 WHERE id = ?", id_)

    def _mark_changed(self, number: int, updated_at: str | None) -> None:
        at = shifted(updated_at, -self.skew) if updated_at else self.began
        self._store.execute(
            """INSERT INTO checks VALUES (?1, ?2, ?3, 1) ON CONFLICT DO UPDATE
               SET at = ?2, run = ?3, has_changed = 1 WHERE NOT has_changed OR at < ?2""",
            number,
            at,
            self._state.run,
        )

    def _mark_unchanged(self, item: StoredItem, row: ListedPull) -> None:
        if self.has_changed(item):
            return
        sql = "REPLACE INTO checks VALUES (?, ?, ?, 0)"
        self._store.execute(sql, row.number, self.began, self._state.run)
        if row.timeline_count is not None:
            # A read of its page shows neither value. The next run compares them.
            sql = """UPDATE items SET updated_at = ?, timeline_count = ?
                     WHERE id = ? AND timeline_count IS NULL"""
            self._store.execute(sql, row.updated_at, row.timeline_count, item.id)


def check_times(store: Store) -> Iterator[tuple[int, str]]:
    """Yield each listed pull request's number, and when it was last known to equal the site's."""
    sql = f"SELECT number, {_CHECKED_AT} FROM items WHERE {_OWN_PULLS} AND role > 0 AND fetched_at"
    return map(tuple, store.execute(sql, store.repo))


def _last_activity(page: Page, pull: Pull) -> str:
    times = [pull.created_at, pull.closed_at, *(event.at for event in page.events)]
    return max(filter(None, times), default="")


def _closed_by(page: Page | None) -> set[str]:
    """Return the issues that the page's merge has closed."""
    match page:
        case Page(record=Pull(state="merged", closes=list(issues))):
            return set(issues)
    return set()


def _mentions(page: Page | None) -> Counter[str | None]:
    """Count the page's links to each other pull request or issue."""
    if page is None:
        return Counter()
    others = (link for link in page.links if link.target not in (None, link.item))
    return Counter(link.target for link in others if link.kind != "commit")


# Backports, reverts and last comments keep arriving for some days after a pull request closes.
_SETTLING_TIME = timedelta(days=7)
# An absent page is requested again after 1, 2, 4 and so on runs, and at least this often.
_MOST_RUNS_BETWEEN_TRIES = 32
# While the site counts more than the store has, absent numbers are requested in each run, until
# this many of them still are absent.
_ABSENT_RETRIES = 100


class DuePages:
    """The policy of `-a refresh`, for one round of a run."""

    def __init__(self, arguments: Arguments, state: CrawlState, freshness: Freshness) -> None:
        self._arguments = arguments
        self._state = state
        self._freshness = freshness
        self._absent_retries = _ABSENT_RETRIES if PullCount(state.store).missing else 0

    def is_due(self, ref: Ref, selection: Selection | None = None) -> bool:
        """Whether to request this page. With no selection, it is wanted because of a link."""
        if failure := self._state.failure(ref.id):
            return failure.run != self._state.run
        item = self._state.item(ref.id)
        if selection and item and item.kind != "pull":
            return False
        if absence := self._state.absence(ref.id):
            return self._may_be_there(ref, absence, item, selection)
        if item is None:
            return True
        if selection and not selection.matches(item.number, item.state, item.created_at):
            return _may_join(selection, item) and self._may_have_changed(item)
        if item.flawed:
            return True
        if self._can_source_add_to(item):
            return True
        if selection is None or item.dropped:
            return self._may_have_changed(item)
        # An answer about one release, or about a few pull requests, is wanted as of now.
        is_narrow = self._arguments.is_for_release or selection.has_few_numbers
        return self._may_have_changed(item, must_be_sure=is_narrow)

    def _can_source_add_to(self, item: StoredItem) -> bool:
        """Whether this run's source has something that the stored read's source lacks."""
        source = self._arguments.source
        if item.source in (source, "git"):
            return False
        if item.dropped:
            return False
        if item.run == self._state.run:
            return False
        if not item.complete:
            return True
        if source == "api":
            return False
        return not load_row_lines(self._state.store, item.id, "meta")

    def _may_have_changed(self, item: StoredItem, *, must_be_sure: bool = False) -> bool:
        freshness, run, mode = self._freshness, self._state.run, self._arguments.refresh
        if mode == "none":
            return False
        if freshness.is_fresh(item):
            return False
        if freshness.has_changed(item):
            return True
        if mode == "all" and self._state.is_from_before(item):
            return True
        if item.stale and item.run != run:
            return True
        if item.kind != "pull":
            return False
        if freshness.is_checked(item):
            return False
        # No list speaks for it, so what remains is a guess.
        if must_be_sure:
            return True
        if item.state == "open":
            return item.run != run
        return self._state.is_from_before(item) and _was_unsettled(item)

    def _may_be_there(
        self, ref: Ref, absence: Absence, item: StoredItem | None, selection: Selection | None
    ) -> bool:
        state = self._state
        # A number that was absent as a pull request because it is an issue is due as an issue.
        if absence.cause == ref.kind:
            return True
        # The user, or git, gave it as a pull request.
        is_named = selection is not None and ref.number in selection.named_numbers | selection.extra
        if not absence.times:
            # It is only assumed to be an issue, because a list left it out.
            return is_named
        if absence.cause not in ABSENT_CAUSES:
            return False
        if absence.run == state.run:
            return False
        if is_named:
            return True
        if state.is_own(ref) and ref.number in self._freshness.listed:
            return True
        if self._arguments.refresh != "auto":
            return self._arguments.refresh == "all" and state.is_from_before(absence)
        if selection and self._absent_retries + state.reappeared > 0:
            self._absent_retries -= 1
            return True
        if not state.is_from_before(absence):
            return False
        if item and item.stale:
            return True
        return state.run - absence.run >= min(2 ** (absence.times - 1), _MOST_RUNS_BETWEEN_TRIES)


def _may_join(selection: Selection, item: StoredItem) -> bool:
    """Whether a change of state could bring it into the selection."""
    if item.state == "merged":
        return False
    if selection.is_too_old(item.created_at):
        return False
    return not selection.is_too_new(item.created_at)


def _was_unsettled(item: StoredItem) -> bool:
    """Whether it was last read soon after it closed."""
    if item.closed_at is None:
        return False
    return item.fetched_at < shifted(item.closed_at, _SETTLING_TIME)
