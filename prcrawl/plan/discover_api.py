"""Finds the pull requests through the API's list, which also shows which of them have changed."""

import logging
from datetime import datetime

from prcrawl.arguments.selection import Selection
from prcrawl.items import Cause, Role
from prcrawl.listings import ListedPull, PullList
from prcrawl.plan.repo_checks import require
from prcrawl.plan.requests import ItemRequest, ListRequest, Steps
from prcrawl.plan.run import Run
from prcrawl.store.runs import Problem
from prcrawl.urls.site import pulls_path

logger = logging.getLogger(__name__)


class ApiDiscovery:
    # Pull requests that were opened during the run wait for the next.
    may_find_more = False

    def __init__(self, run: Run) -> None:
        self.run = run
        # The least that the highest number can be, for the forecast.
        self.highest = run.total
        # How many the list gave, if it was read to its end.
        self._listed: int | None = None
        self._is_list_whole = True
        # Whether the list left out a row in a place where the selection may want it.
        self._may_lack_some = False

    def steps(self) -> Steps[None]:
        """Read and select the pull requests that the arguments ask for."""
        run, selection = self.run, self.run.selection
        if not selection.numbers or not selection.has_few_numbers or selection.limit:
            yield from self._read_listed(run, selection)
            return
        numbers = list(filter(selection.has_number, selection.numbers.descending()))
        run.progress.begin("Pull requests", len(numbers))
        yield run.due(map(run.pull, numbers))
        yield from run.select(numbers)

    def conclude(self) -> Problem | None:
        """Compare the list with the site's count, and return what else went wrong."""
        store = self.run.store
        if self._listed is not None:
            earlier = store.shortfall
            store.shortfall = max(0, (store.pulls_on_site or 0) - self._listed)
            store.searched_in = self.run.state.run
            if store.shortfall:
                if store.shortfall == earlier and self._is_list_whole:
                    # Twice an undamaged list fell short by as many, so the count is wrong.
                    logger.warning(
                        "The API counts %s more than it lists, as it did before.", earlier
                    )
                    store.pulls_on_site = self._listed
                return None
        if not self._may_lack_some:
            return None
        url = self.run.site.public_url(pulls_path(self.run.repo))
        return Problem(None, url, Cause.API, "the API left out a part of the list")

    def _read_listed(self, run: Run, selection: Selection) -> Steps[None]:
        """Go down the list as far as the selection needs."""
        run.progress.begin("Pull requests", selection.limit or run.repository.total)
        cursors: set[str | None] = set()
        cursor, previous, listed, room = None, None, 0, selection.at_most
        while True:
            cursors.add(cursor)
            page = yield from require(ListRequest(repo=run.repo, cursor=cursor), run.site, "api")
            rows = page.rows
            wanted = [
                row for row in rows if selection.matches(row.number, row.state, row.created_at)
            ]
            del wanted[room:]
            room -= len(wanted)
            listed += len(rows)
            self._is_list_whole &= page.is_whole
            end = len(rows) if room else rows.index(wanted[-1])
            for index in page.missing_at:
                if index <= end:
                    self._may_lack_some |= _may_be_wanted(selection, rows[:index], rows[index:])
            requests = _due(run, rows, wanted)
            if selection.since and not selection.limit:
                unlisted = max(run.total - listed, 0)
                run.progress.total = listed + _estimate_since(selection.since, rows, unlisted)
            run.progress.done += len(wanted if selection.limit else rows) - len(requests)
            yield requests
            yield from run.select(row.number for row in wanted)
            yield _note_unlisted(run, page, previous)
            cursor, previous = page.next_cursor, page
            if cursor in cursors:
                self._listed = listed
                return
            if not room:
                return
            if _has_passed(selection, rows):
                return


def _has_passed(selection: Selection, rows: list[ListedPull]) -> bool:
    """Whether all that come after these rows are older than any that the selection wants."""
    if not rows:
        return False
    if selection.numbers and rows[-1].number < selection.numbers.lowest:
        return True
    return selection.is_too_old(rows[-1].created_at)


def _may_be_wanted(selection: Selection, newer: list[ListedPull], older: list[ListedPull]) -> bool:
    """Whether a row that is missing between these may be in the selection."""
    if _has_passed(selection, newer):
        return False
    if not older:
        return True
    if selection.is_too_new(older[0].created_at):
        return False
    if newer and selection.numbers:
        return any(map(selection.has_number, range(older[0].number + 1, newer[-1].number)))
    return True


def _estimate_since(since: str, rows: list[ListedPull], unlisted: int) -> int:
    """Return how many of the unlisted ones are from `since` on, if all came at these rows' rate."""
    dates = sorted(datetime.fromisoformat(row.created_at) for row in rows if row.created_at)
    if len(set(dates)) < 2:
        return unlisted
    pages = (dates[0] - datetime.fromisoformat(since)) / (dates[-1] - dates[0])
    return min(max(round(pages * len(dates)), 0), unlisted)


def _due(run: Run, rows: list[ListedPull], wanted: list[ListedPull]) -> list[ItemRequest]:
    """Return requests for the wanted rows that are new or have changed."""
    run.freshness.note_listed(rows)
    numbers = [row.number for row in wanted]
    for row in rows:
        if row.number in numbers:
            continue
        item = run.stored(row.number)
        # One that has left the selection is read again too, or its record would keep the old state.
        if item and item.role == Role.SELECTED and item.state != row.state and run.selects(item):
            numbers.append(row.number)
    return run.due(map(run.pull, numbers))


def _note_unlisted(run: Run, page: PullList, previous: PullList | None) -> list[ItemRequest]:
    """Record that the numbers between listed ones are no pull requests.

    Returns requests for the stored pull requests among them, which may have been deleted.
    """
    if not page.is_whole:
        return []
    numbers = {row.number for row in page.rows}
    high = max(numbers, default=0)
    if previous is None:
        run.store.highest_number = high
        high = max(run.state.highest_number(), high) + 1
    elif previous.is_whole:
        high = min((row.number for row in previous.rows), default=high)
    low = min(numbers, default=high) if page.next_cursor else 1
    unlisted = sorted(set(range(low, high)) - numbers)
    run.state.note_not_pulls(unlisted)
    stored = filter(None, map(run.stored, unlisted))
    return [ItemRequest(run.pull(item.number)) for item in stored if run.selects(item)]
