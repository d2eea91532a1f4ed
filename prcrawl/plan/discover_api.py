"""Finds the pull requests through the API's list, which also shows which of them have changed."""

import logging
import sys
from datetime import datetime

from prcrawl.arguments.selection import Selection
from prcrawl.items import Cause, Role
from prcrawl.listings import ListedPull, PullList
from prcrawl.plan.repo_checks import require
from prcrawl.plan.requests import ItemRequest, ListRequest, Steps
from prcrawl.plan.run import Run
from prcrawl.urls.site import pulls_path

logger = logging.getLogger(__name__)


def find_through_api(run: Run) -> Steps[None]:
    """Read and select the pull requests that the arguments ask for."""
    selection = run.selection
    if selection.numbers and selection.has_few_numbers and not selection.limit:
        numbers = list(filter(selection.has_number, selection.numbers.descending()))
        run.progress.begin("Pull requests", len(numbers))
        yield from run.read(numbers)
    else:
        yield from _read_listed(run, selection)


def _read_listed(run: Run, selection: Selection) -> Steps[None]:
    """Go down the list as far as the selection needs."""
    run.progress.begin("Pull requests", selection.limit or run.repository.total)
    cursors: set[str | None] = set()
    cursor, previous, listed, room = None, None, 0, selection.at_most
    is_list_whole, may_lack_some = True, False
    while True:
        cursors.add(cursor)
        page = yield from require(ListRequest(repo=run.repo, cursor=cursor), run.site, "api")
        rows = page.rows
        wanted = [row for row in rows if selection.matches(row.number, row.state, row.created_at)]
        del wanted[room:]
        room -= len(wanted)
        listed += len(rows)
        is_list_whole &= page.is_whole
        for index in page.missing_at:
            # One that is missing after the last within `limit` is not wanted.
            if room or index <= rows.index(wanted[-1]):
                may_lack_some |= _may_be_wanted(selection, rows[:index], rows[index:])
        run.freshness.note_listed(rows)
        numbers = {row.number for row in wanted}
        numbers.update(row.number for row in rows if _has_left_selection(run, row))
        if not selection.limit:
            run.progress.done += len(rows) - len(numbers)
            if selection.since:
                run.progress.total = min(listed + _estimate_since(selection.since, rows), run.total)
        yield from run.read(sorted(numbers, reverse=True))
        yield _note_unlisted(run, page, previous)
        cursor, previous = page.next_cursor, page
        if cursor in cursors:
            if _compare_with_count(run, listed, is_list_whole=is_list_whole):
                # The shortfall covers the rows that were left out.
                return
            break
        if not room:
            break
        if _has_passed(selection, rows):
            break
    if may_lack_some:
        detail = "the API left out a part of the list"
        run.note_problem(None, pulls_path(run.repo), Cause.API, detail)


def _compare_with_count(run: Run, listed: int, *, is_list_whole: bool) -> int:
    """Record and return by how many the list fell short of the site's count."""
    shortfall = max(0, run.total - listed)
    run.note_shortfall(shortfall)
    if shortfall and shortfall == run.earlier_shortfall and is_list_whole:
        # In two runs an undamaged list fell short by as many, so the count is wrong.
        logger.warning("The API counts %s more than it lists, as it did before.", shortfall)
        run.store.pulls_on_site = listed
    return shortfall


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


def _estimate_since(since: str, rows: list[ListedPull]) -> int:
    """Return how many after these rows are from `since` on, if they came at the same rate."""
    dates = {datetime.fromisoformat(row.created_at) for row in rows if row.created_at}
    if len(dates) < 2:
        return sys.maxsize
    pages = (min(dates) - datetime.fromisoformat(since)) / (max(dates) - min(dates))
    return max(round(pages * len(rows)), 0)


def _has_left_selection(run: Run, row: ListedPull) -> bool:
    """Whether it has to be read once more, because its record would keep the old state."""
    pull = run.state.pull(row.number)
    if pull is None:
        return False
    return pull.role == Role.SELECTED and pull.state != row.state and run.is_selected(row.number)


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
    unlisted = set(range(low, high)) - numbers
    run.state.note_not_pulls(unlisted)
    return [ItemRequest(run.pull(number)) for number in unlisted if run.is_selected(number)]
