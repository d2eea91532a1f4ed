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
    def __init__(self, run: Run) -> None:
        self.run = run
        # How many the list gave, if it was read to its end.
        self._listed: int | None = None
        self._is_list_whole = True
        # Whether the list left out a row in a place where the selection may want it.
        self._may_lack_some = False

    @property
    def highest(self) -> int:
        """The least that the highest number can be, for the forecast."""
        return self.run.repository.total or 0

    def steps(self) -> Steps[None]:
        """Read and select the pull requests that the arguments ask for."""
        selection = self.run.selection
        if selection.numbers and selection.has_few_numbers and not selection.limit:
            wanted = filter(selection.has_number, selection.numbers.descending())
            yield from _read_few(self.run, list(wanted))
        else:
            yield from self._read_listed()

    @property
    def may_find_more(self) -> bool:
        """Pull requests that were opened during the run wait for the next."""
        return False

    def conclude(self) -> list[Problem]:
        """Compare the list with the site's count, and return what else went wrong."""
        store = self.run.store
        if self._listed is not None:
            earlier = store.shortfall
            store.shortfall = max(0, (store.pulls_on_site or 0) - self._listed)
            store.searched_in = self.run.state.run
            if store.shortfall and store.shortfall == earlier and self._is_list_whole:
                # Twice it fell short by as many, and the list is undamaged, so the count is wrong.
                logger.warning("The API counts %s more than it lists, as it did before.", earlier)
                store.pulls_on_site = self._listed
                return []
            if store.shortfall:
                return []
        if self._may_lack_some:
            url = self.run.site.public_url(pulls_path(self.run.repo))
            return [Problem(None, url, Cause.API, "the API left out a part of the list")]
        return []

    def _read_listed(self) -> Steps[None]:
        """Go down the list as far as the selection needs."""
        run = self.run
        selection, limit = run.selection, run.selection.limit
        run.progress.begin("Pull requests", limit or run.repository.total)
        cursors: set[str | None] = {None}
        cursor, previous, listed, taken = None, None, 0, 0
        while True:
            page = yield from require(ListRequest(repo=run.repo, cursor=cursor), run.site, "api")
            wanted = [
                row for row in page.rows if selection.matches(row.number, row.state, row.created_at)
            ]
            self._is_list_whole &= page.is_whole
            wanted = wanted[: limit - taken] if limit else wanted
            listed, taken = listed + len(page.rows), taken + len(wanted)
            last = page.rows.index(wanted[-1]) if taken == limit else len(page.rows)
            self._may_lack_some |= any(
                index <= last and _may_be_wanted(selection, page.rows, index)
                for index in page.missing_at
            )
            requests = _due(run, page.rows, wanted)
            if selection.since and not limit:
                run.progress.total = listed + _estimate_since(run, page, listed)
            run.progress.done += len(wanted if limit else page.rows) - len(requests)
            yield requests
            yield from run.select([row.number for row in wanted])
            yield _note_unlisted(run, page, previous)
            cursor, previous = page.next_cursor, page
            if cursor in cursors:
                self._listed = listed
                return
            cursors.add(cursor)
            if taken == limit or any(_is_past(selection, row) for row in page.rows[-1:]):
                return


def _is_past(selection: Selection, row: ListedPull) -> bool:
    """Whether this row and all after it are older than any that the selection wants."""
    lowest = selection.numbers.lowest if selection.numbers else 1
    return selection.is_too_old(row.created_at) or row.number < lowest


def _may_be_wanted(selection: Selection, rows: list[ListedPull], index: int) -> bool:
    """Whether a row that is missing before `rows[index]` may be in the selection."""
    newer, older = rows[index - 1] if index else None, next(iter(rows[index:]), None)
    if (newer and _is_past(selection, newer)) or (older and selection.is_too_new(older.created_at)):
        return False
    if newer and older and selection.numbers:
        return any(map(selection.has_number, range(older.number + 1, newer.number)))
    return True


def _read_few(run: Run, numbers: list[int]) -> Steps[None]:
    run.progress.begin("Pull requests", len(numbers))
    yield run.due(map(run.pull, numbers), "select")
    yield from run.select(numbers)


def _estimate_since(run: Run, page: PullList, listed: int) -> int:
    """Return how many rows after this page are from `since` on, if all came at this page's rate."""
    dates = [datetime.fromisoformat(row.created_at) for row in page.rows if row.created_at]
    unlisted = max((run.repository.total or 0) - listed, 0)
    if not (run.selection.since and dates and max(dates) > min(dates)):
        return unlisted
    pages = (min(dates) - datetime.fromisoformat(run.selection.since)) / (max(dates) - min(dates))
    return min(max(round(pages * len(dates)), 0), unlisted)


def _due(run: Run, rows: list[ListedPull], wanted: list[ListedPull]) -> list[ItemRequest]:
    """Return requests for the wanted rows that are new or have changed."""
    run.freshness.note_listed(rows)
    # One that has left the selection is read again too, or its record would keep the old state.
    left = [
        row
        for row in rows
        if row not in wanted
        and (item := run.state.item(run.pull(row.number).id))
        and item.role == Role.SELECTED
        and item.state != row.state
        and run.selects(item)
    ]
    refs = (run.pull(row.number) for row in (*wanted, *left))
    return run.due(refs, "select")


def _note_unlisted(run: Run, page: PullList, previous: PullList | None) -> list[ItemRequest]:
    """Record that the numbers between listed ones are no pull requests.

    Returns requests for the stored pull requests among them, which may have been deleted.
    """
    numbers = {row.number for row in page.rows}
    if not page.is_whole:
        return []
    if previous is None:
        run.store.highest_number = max(numbers, default=0)
        high = max([run.state.highest_number(), *numbers]) + 1
    else:
        above = [row.number for row in previous.rows] if previous.is_whole else []
        high = min(above, default=max(numbers, default=0))
    low = min(numbers, default=high) if page.next_cursor else 1
    unlisted = [number for number in range(low, high) if number not in numbers]
    run.state.note_not_pulls(unlisted)
    stored = filter(None, (run.state.item(run.pull(number).id) for number in unlisted))
    return [ItemRequest(run.pull(item.number), "select") for item in stored if run.selects(item)]
