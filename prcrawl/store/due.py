"""Decides whether a page that the crawl wants must be requested, given what is stored.

docs/reference/judging.md describes this policy under "Second runs".
"""

from collections.abc import Collection
from datetime import timedelta

from prcrawl.arguments import Arguments
from prcrawl.arguments.selection import Selection
from prcrawl.items import ABSENT_CAUSES
from prcrawl.store.crawl_state import CrawlState
from prcrawl.store.freshness import Freshness
from prcrawl.store.pages import StoredItem, load_row_lines
from prcrawl.store.unread import Absence, count_pulls
from prcrawl.times import shifted
from prcrawl.urls import Ref, same_repo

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
        self._mode = arguments.refresh
        self._state = state
        self._freshness = freshness
        self._absent_retries = _ABSENT_RETRIES if count_pulls(state.store).missing else 0

    def is_due(self, ref: Ref, selection: Selection | None = None) -> bool:
        """Whether to request this page. With no selection, it is wanted because of a link."""
        if failure := self._state.failure(ref.id):
            return failure.run != self._state.run
        item, absence = self._state.item(ref.id), self._state.absence(ref.id)
        if selection and item and item.kind != "pull":
            return False
        if absence:
            return self._may_be_there(ref, absence, item, selection)
        if item is None:
            return True
        if selection and not selection.matches(item.number, item.state, item.created_at):
            return _may_join(selection, item) and self._may_have_changed(item, must_be_sure=False)
        if item.flawed or self._can_source_add_to(item):
            return True
        # An answer about one release, or about a few pull requests, is wanted as of now.
        is_narrow = bool(selection and (selection.is_for_release or selection.has_few_numbers))
        return self._may_have_changed(item, must_be_sure=is_narrow and not item.dropped)

    def _can_source_add_to(self, item: StoredItem) -> bool:
        """Whether this run's source has something that the stored read's source lacks."""
        source = self._arguments.source
        if item.source in (source, "git") or item.dropped or item.run == self._state.run:
            return False
        if not item.complete:
            return True
        return source == "html" and not load_row_lines(self._state.store, item.id, "meta")

    def _may_have_changed(self, item: StoredItem, *, must_be_sure: bool) -> bool:
        freshness, run = self._freshness, self._state.run
        if self._mode == "none":
            return False
        if item.run == run and item.fetched_at >= freshness.began:
            return False
        if freshness.has_changed(item):
            return True
        if self._mode == "all" and self._state.is_from_before(item):
            return True
        if item.stale and item.run != run:
            return True
        if item.kind != "pull" or freshness.is_checked(item):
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
        is_named = ref.number in _named_numbers(selection)
        if not absence.times:
            # It is only assumed to be an issue, because a list left it out.
            return is_named
        if absence.cause not in ABSENT_CAUSES or absence.run == state.run:
            return False
        if is_named or (same_repo(ref.repo, state.repo) and ref.number in self._freshness.listed):
            return True
        if self._mode != "auto":
            return self._mode == "all" and state.is_from_before(absence)
        if selection and self._absent_retries + state.reappeared > 0:
            self._absent_retries -= 1
            return True
        wait = min(2 ** (absence.times - 1), _MOST_RUNS_BETWEEN_TRIES)
        is_time = state.run - absence.run >= wait
        return state.is_from_before(absence) and (is_time or bool(item and item.stale))


def _named_numbers(selection: Selection | None) -> Collection[int]:
    """The numbers that the user, or git, gave as pull requests."""
    if selection is None:
        return ()
    return selection.named_numbers | selection.extra


def _may_join(selection: Selection, item: StoredItem) -> bool:
    """Whether a change of state could bring it into the selection."""
    if selection.is_too_old(item.created_at) or selection.is_too_new(item.created_at):
        return False
    return item.state != "merged"


def _was_unsettled(item: StoredItem) -> bool:
    """Whether it was last read soon after it closed."""
    return item.closed_at is not None and item.fetched_at < shifted(item.closed_at, _SETTLING_TIME)
