"""Finds the pull requests by their numbers, because robots.txt forbids the list of closed ones."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from prcrawl.errors import PrcrawlError
from prcrawl.items import ABSENT_CAUSES, Cause
from prcrawl.plan.open_list import PAGE_SIZE
from prcrawl.plan.repo_checks import recheck
from prcrawl.plan.requests import HighestIssueRequest, ItemRequest, Purpose, Steps
from prcrawl.plan.run import Run
from prcrawl.store.doubts import count_pulls, failed_numbers, find_doubts
from prcrawl.store.frontier import selected_ids
from prcrawl.store.runs import Problem, past_runs
from prcrawl.urls.site import pulls_path

# How far above the highest known number to probe. The far steps can cross a run of deleted
# numbers, and are taken when the site's count cannot show whether any are missing.
_NEAR_STEPS = (1, 2, 3)
# A stored pull request may have been deleted, and a new one would then leave the count as it was.
_NEAR_STEPS_IN_LATER_RUNS = range(1, 17)
_FAR_STEPS = (*range(4, 17), 20, 24, 32, 48, 64, 128, 256, 512)
# Once the near steps have raised the highest number by this much, the far ones are quicker.
_LONG_CLIMB = 20
# A range that ends no further than this past the highest known number is requested in full.
_RANGE_PAST_HIGHEST = 200
# The open list is read for a set of numbers only if it has this many numbers for each of its pages.
_NUMBERS_PER_LIST_PAGE = 4
_BATCH_SIZE = 25
# PRCRAWL_PROBE_MISSES is lowered to this when the refs have already given the highest number.
_MISSES_PAST_REFS = 30
# With `since`, a batch may go past the date by its whole size, so batches are small.
_SINCE_BATCH_SIZE = 5
# Once `since` has let this many numbers through, it is worth finding out how many are to come.
_FEW_SINCE = 15


class HtmlDiscovery:
    """Requests `/pull/N` from the highest number downwards.

    The site's list of git refs has a head for each pull request. Without that list, this probes
    for the highest number in use and tries every one.
    """

    def __init__(self, run: Run, probe_misses: int) -> None:
        self.run = run
        self.state = run.state
        self.selection = run.selection
        self.open_list = run.open_list
        self.probe_misses = probe_misses
        self.heads = run.heads
        self.highest = max([self.state.highest_number(), *run.freshness.listed, *self.heads])
        self._near_steps = _NEAR_STEPS_IN_LATER_RUNS if self.state.newest_pull() else _NEAR_STEPS
        self._counted_for_limit = 0
        self._pulls_read = 0
        self._named = self.selection.named_numbers
        self._has_read_all = False
        self._has_skipped_newer = False

    def steps(self) -> Steps[None]:
        """Read and select the pull requests that the arguments ask for."""
        if self.heads:
            self._note_numbers_without_refs()
        elif self._missing():
            self.state.forget_assumed_issues(range(self.highest + 1))
        yield from self._retry_failures()
        if self.selection.numbers:
            yield from self._read_given_numbers()
        elif self.selection.state == "open" and (yield from self._list_enough_open()):
            yield from self._read_open()
        else:
            yield from self._read_from_highest()
        count = count_pulls(self.run.store)
        if count.withheld and not count.found:
            raise PrcrawlError(
                f"robots.txt or the law withholds the pull requests of {self.run.repo}"
            )

    @property
    def may_find_more(self) -> bool:
        """Whether the site's count rose while all numbers were searched."""
        then, now = self.run.repository.total, self.run.latest.total
        return self._has_read_all and (now or 0) > (then or 0)

    def conclude(self) -> list[Problem]:
        """Compare a search of all numbers with the site's count."""
        if not self._has_read_all:
            return []
        store = self.run.store
        store.shortfall, store.searched_in = self._missing(), self.state.run
        if store.pulls_on_site is not None:
            return []
        url = self.run.site.public_url(pulls_path(self.run.repo))
        detail = "the list page could not be read, so nothing shows that all were found"
        return [Problem(None, url, Cause.LAYOUT, detail)]

    def _note_numbers_without_refs(self) -> None:
        """Assume that they are issues. They are requested if linked to, or if pulls are missing."""
        pulls = {*self.heads, *self.run.freshness.listed}
        self.state.note_not_pulls([n for n in range(1, max(self.heads)) if n not in pulls])
        self.state.forget_assumed_issues(pulls)
        self.run.store.highest_number, self.run.store.lowest_number = self.highest, 1

    def _retry_failures(self) -> Steps[None]:
        # With `limit`, only going down the numbers can tell which are still among the newest.
        failed = [] if self.selection.limit else failed_numbers(self.run.store)
        numbers = sorted(filter(self.selection.has_number, failed), reverse=True)
        self.run.progress.begin("Earlier failures", len(numbers))
        yield self._due(numbers, "select")

    def _read_given_numbers(self) -> Steps[None]:
        assert self.selection.numbers
        end = max((high for low, high in self.selection.numbers.spans if low < high), default=0)
        if self.heads:
            end = self.highest
        elif end > self.highest + _RANGE_PAST_HIGHEST:
            yield from self._find_highest(looks_far=True)
            end = self.highest
        yield from self._descend(self.selection.numbers.descending(end))

    def _list_enough_open(self) -> Steps[bool]:
        """Read the open list as far as `limit` needs, and return whether that worked."""
        # The list shows no creation dates, so any of those on it may be too new for `until`.
        limit = None if self.selection.until else self.selection.limit

        def is_enough() -> bool:
            listed = sum(map(self.selection.has_number, self.open_list.numbers))
            return self.open_list.is_whole or listed >= (limit or float("inf"))

        while not is_enough() and self.open_list.has_more:
            yield from self.open_list.read_next()
        return is_enough()

    def _read_open(self) -> Steps[None]:
        listed = self.open_list.numbers
        lowest = 0 if self.open_list.is_whole else min(listed)
        # Those that were open last time are read too, to record that they no longer are.
        were_open = (number for number in self.state.open_numbers() if number > lowest)
        yield from self._descend(sorted({*listed, *were_open}, reverse=True))

    def _read_from_highest(self) -> Steps[None]:
        # One shard cannot tell whether the site's count is met. `merge` checks that.
        is_unsharded = not self.selection.shard
        is_counted = self.selection.walks_every_number and self.run.repository.total
        if not self.heads:
            yield from self._find_highest(looks_far=not (is_counted and is_unsharded))
        has_read_all = yield from self._descend_from_highest()
        if self.selection.limit and self._may_have_lost_one():
            # A deleted one would hold the place of an older one that belongs in the selection.
            self.run.freshness.suspect(list(selected_ids(self.run.store, self.selection)))
            self._counted_for_limit, self._pulls_read = 0, 0
            has_read_all = yield from self._descend_from_highest()
        self._has_read_all = has_read_all and is_unsharded and not self._has_skipped_newer
        if self._has_read_all:
            yield from self._search_for_missing(self._lasting_shortfall())
        if self.selection.limit:
            self.run.store.last_limited_run = [
                repr(self.selection), self.run.repository.total, self.state.highest_number()
            ]  # fmt: skip

    def _descend_from_highest(self) -> Steps[bool]:
        store = self.run.store
        if self.heads:
            numbers = {*self.heads, *self.run.freshness.listed, *self.state.pull_numbers()}
            # The refs can lag behind the site, so they say nothing of the numbers above them.
            numbers.update(range(max(self.heads), self.highest + 1))
            return (yield from self._descend(sorted(numbers, reverse=True)))
        lowest = store.lowest_number
        has_read_all = yield from self._descend(range(self.highest, lowest - 1, -1), may_stop=True)
        if has_read_all and lowest > 1 and self._missing():
            store.lowest_number = 1
            return (yield from self._descend(range(lowest - 1, 0, -1), may_stop=True))
        return has_read_all

    def _may_have_lost_one(self) -> bool:
        """Whether the site's count changed in a way that new pull requests do not explain."""
        if self.run.arguments.refresh != "auto" or self.state.first_run == 1:
            return False
        selection, total, highest = self.run.store.last_limited_run or (None, None, 0)
        if selection != repr(self.selection) or total is None:
            return True
        found = self.state.count_pulls_above(highest) + self.state.reappeared
        return bool(total + found != self.run.repository.total)

    def _lasting_shortfall(self) -> int:
        """Return how many the last two runs both missed. They are not searched for again."""
        store = self.run.store
        if self.run.arguments.refresh == "all" or not self._missing():
            return 0
        runs = past_runs(store, limit=3)[1:]
        short = [any(each.cause == Cause.COUNT for each in run.failures) for run in runs]
        is_explained = any(doubt.at_most and doubt.is_lasting for doubt in find_doubts(store))
        return store.shortfall if is_explained or short == [True, True] else 0

    def _find_highest(self, *, looks_far: bool) -> Steps[None]:
        """Raise `highest` to the highest number in use."""
        self.run.progress.begin("Finding the newest", None)
        total = self.run.repository.total
        # There are at least as many numbers as pull requests.
        self.highest = max(self.highest, total or 0)
        if total and not self._missing() and self.run.arguments.refresh != "none":
            yield from self._confirm_newest()
        count = count_pulls(self.run.store)
        if not total or count.missing > len(_NEAR_STEPS):
            request = HighestIssueRequest(repo=self.run.repo)
            yield [request]
            self.highest = max(self.highest, request.result or 0)
        elif not count.missing:
            looks_far = count.is_exceeded
        is_rising, start = True, self.highest
        while is_rising:
            is_rising = yield from self._probe(self._above_highest(self._near_steps))
            if looks_far and (not is_rising or self.highest > start + _LONG_CLIMB):
                is_rising |= yield from self._probe(self._above_highest(_FAR_STEPS))
        self.run.store.highest_number = self.highest

    def _confirm_newest(self) -> Steps[None]:
        """Read the newest stored pull request again, since spam is deleted while it is new."""
        newest = self.state.newest_pull()
        while newest and newest.number not in self.open_list.numbers:
            if not self.state.is_from_before(newest) or self.state.failure(newest.id):
                return
            yield [ItemRequest(self.run.pull(newest.number), "probe")]
            newest = self.state.newest_pull() if self.state.absence(newest.id) else None

    def _above_highest(self, steps: Iterable[int]) -> list[int]:
        return self.selection.numbers_above(self.highest, steps)

    def _probe(self, numbers: list[int]) -> Steps[bool]:
        """Request numbers above the highest, and return whether any is in use."""
        yield self._due(numbers, "probe" if self.selection.limit else "select")
        in_use = list(filter(self._is_in_use, numbers))
        self.highest = max([self.highest, *in_use])
        return bool(in_use)

    def _descend(self, candidates: Iterable[int], *, may_stop: bool = False) -> Steps[bool]:
        """Read and select these numbers. Return False if `limit` or `since` ended it early.

        With `may_stop` they are all that are left, so it also ends once the site's count is met.
        """
        limit, progress = self.selection.limit, self.run.progress
        numbers = list(filter(self.selection.has_number, candidates))
        if self.selection.until:
            numbers = yield from self._without_newer(numbers)
        progress.begin("Pull requests", limit or (None if self.selection.since else len(numbers)))
        list_pages = (self.open_list.count or 0) / PAGE_SIZE
        is_wide = not self.selection.numbers or len(numbers) >= list_pages * _NUMBERS_PER_LIST_PAGE
        uses_list = is_wide and not self.run.freshness.has_all_updates
        remaining = iter(numbers)
        size = _SINCE_BATCH_SIZE if self.selection.since else _BATCH_SIZE
        while not limit or self._counted_for_limit < limit:
            batch = list(
                islice(remaining, min(size, limit - self._counted_for_limit) if limit else size)
            )
            if not batch:
                return True
            if uses_list:
                yield from self.open_list.read_down_to(batch[-1])
            requests, done = self._due(batch, "select"), progress.done
            progress.done += 0 if limit else len(batch) - len(requests)
            yield requests
            is_past_since = yield from self._select(batch)
            progress.done = self._counted_for_limit if limit else done + len(batch)
            if is_past_since:
                break
            if progress.total is None and progress.done >= _FEW_SINCE:
                done = progress.done
                progress.total = yield from self._date_search(numbers).estimate_since(done)
                progress.done = done
            if may_stop and batch[-1] > _BATCH_SIZE and (yield from self._has_read_every_pull()):
                self.run.store.lowest_number = batch[-1]
                return True
        return False

    def _date_search(self, numbers: list[int]) -> "DateSearch":
        return DateSearch(self.run, numbers, partial(self._due, purpose="probe"))

    def _without_newer(self, numbers: list[int]) -> Steps[list[int]]:
        """Drop the numbers that came after `until`."""
        too_new = yield from self._date_search(numbers).count_too_new()
        self._has_skipped_newer |= too_new > 0
        # A number that was named by itself is read anyway, to tell the user if it does not exist.
        return [n for index, n in enumerate(numbers) if index >= too_new or n in self._named]

    def _select(self, batch: list[int]) -> Steps[bool]:
        """Select and count a batch, and return whether it reaches back before `since`."""
        selected = yield from self.run.select(batch)
        ids = [self.run.pull(number).id for number in batch]
        # A failed number counts towards the limit. Otherwise an outage would send a short crawl
        # down through every number.
        self._counted_for_limit += len(
            {id_.lower() for id_ in (*selected, *filter(self.state.failure, ids))}
        )
        items = filter(None, map(self.state.item, ids))
        pulls = [item for item in items if item.kind == "pull" and not self.state.absence(item.id)]
        self._pulls_read += sum(bool(p.state) and not self.state.is_from_before(p) for p in pulls)
        # Numbers are given out in order, so all lower ones are older still.
        return any(self.selection.is_too_old(pull.created_at) for pull in pulls)

    def _has_read_every_pull(self) -> Steps[bool]:
        """Whether this run alone has read the site's count. Those read earlier may be deleted."""
        total = self.run.repository.total
        if total is None or self._pulls_read < max(total, self.run.latest.total or 0):
            return False
        # One that was opened during the run may be among them.
        yield from recheck(self.run)
        return self._pulls_read >= (self.run.latest.total or 0)

    def _search_for_missing(self, accepted: int) -> Steps[None]:
        """Look for pull requests that the site counts, until at most `accepted` are missing."""
        if self._missing() <= accepted:
            return
        self.run.progress.begin("Looking past missing numbers", None)
        probed = start = self.highest
        doubtful = iter(self.state.doubtful_numbers(start))
        # Only one that was opened since the refs were listed can be above them.
        misses = min(self.probe_misses, _MISSES_PAST_REFS) if self.heads else self.probe_misses
        while self._missing() > accepted:
            # In turns: numbers that were said to be absent, and numbers past the highest.
            again = list(islice(doubtful, 10))
            may_climb = probed < self.highest + misses
            if not (again or may_climb):
                break
            yield [ItemRequest(self.run.pull(number), "select") for number in again]
            if may_climb and self._missing() > accepted:
                yield from self._probe(list(range(probed + 1, probed + 11)))
                probed += 10
        self._counted_for_limit = 0
        yield from self._descend(range(self.highest, start, -1))
        self.run.store.highest_number = self.highest

    def _missing(self) -> int:
        return count_pulls(self.run.store).missing

    def _due(self, numbers: Iterable[int], purpose: Purpose) -> list[ItemRequest]:
        return [
            replace(request, may_be_unused=request.ref.number > self.highest)
            for request in self.run.due(map(self.run.pull, numbers), purpose)
        ]

    def _is_in_use(self, number: int) -> bool:
        id_ = self.run.pull(number).id
        item, absence = self.state.item(id_), self.state.absence(id_)
        # An unreadable page proves nothing, because the site may show it for any number.
        return bool((item and item.state) or (absence and absence.cause not in ABSENT_CAUSES))


@dataclass
class DateSearch:
    """A binary search, which works because numbers are given out in order of time."""

    run: Run
    # Highest first.
    numbers: list[int]
    # Returns the requests that it takes to read these numbers.
    requests_for: Callable[[list[int]], list[ItemRequest]]

    def count_too_new(self) -> Steps[int]:
        """Return how many of the numbers came after `until`."""
        self.run.progress.begin("Finding the date", None)
        start, end = 0, len(self.numbers)
        while start < end:
            middle = (start + end) // 2
            index, created_at = yield from self._first_date(middle, end)
            if self.run.selection.is_too_new(created_at):
                start = index + 1
            else:
                end = middle
        return start

    def estimate_since(self, at_least: int) -> Steps[int]:
        """Return about how many of the numbers are from `since` on.

        Most of the pages that this reads are selected anyway, so it wastes only a few requests.
        """
        start, end = at_least, len(self.numbers)
        while end - start > start // 5:
            middle = min(2 * start, (start + end) // 2)
            index, created_at = yield from self._first_date(middle, end)
            if created_at and not self.run.selection.is_too_old(created_at):
                start = index + 1
            else:
                end = middle
        return (start + end) // 2

    def _first_date(self, start: int, end: int) -> Steps[tuple[int, str | None]]:
        """Return the index of the first pull request in this span, and when it was opened.

        Issues are passed over, because a transferred one has an old date under a new number.
        """
        for index in range(start, end):
            id_ = self.run.pull(self.numbers[index]).id
            if not self.run.state.item(id_):
                yield self.requests_for([self.numbers[index]])
            item = self.run.state.item(id_)
            if item and item.kind == "pull" and item.created_at:
                return index, item.created_at
        return end, None
