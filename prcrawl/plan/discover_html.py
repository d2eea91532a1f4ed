"""Finds the pull requests by their numbers, because robots.txt forbids the list of closed ones."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice

from prcrawl.arguments.repo_names import Numbers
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
        self.store = run.store
        self.selection = run.selection
        self.probe_misses = probe_misses
        self.highest = max([run.state.highest_number(), *run.freshness.listed, *run.heads])
        self._near_steps = _NEAR_STEPS_IN_LATER_RUNS if run.state.newest_pull() else _NEAR_STEPS
        self._counted_for_limit = 0
        self._pulls_read = 0
        self._has_read_all = False
        self._has_skipped_newer = False

    def steps(self) -> Steps[None]:
        """Read and select the pull requests that the arguments ask for."""
        if self.run.heads:
            self._note_numbers_without_refs()
        elif self._missing():
            self.state.forget_assumed_issues(range(self.highest + 1))
        # With `limit`, only going down the numbers can tell which are still among the newest.
        if not self.selection.limit:
            yield from self._retry_failures()
        if self.selection.numbers:
            yield from self._read_given(self.selection.numbers)
        elif self.selection.state == "open":
            yield from self._read_open()
        else:
            yield from self._read_from_highest()
        count = count_pulls(self.store)
        if count.withheld and not count.found:
            raise PrcrawlError(
                f"robots.txt or the law withholds the pull requests of {self.run.repo}"
            )

    @property
    def may_find_more(self) -> bool:
        """Whether the site's count rose while all numbers were searched."""
        return self._has_read_all and self._latest_total > self.run.total

    @property
    def _latest_total(self) -> int:
        return self.run.latest.total or 0

    def conclude(self) -> Problem | None:
        """Compare a search of all numbers with the site's count."""
        if not self._has_read_all:
            return None
        self.store.shortfall, self.store.searched_in = self._missing(), self.state.run
        if self.store.pulls_on_site is not None:
            return None
        url = self.run.site.public_url(pulls_path(self.run.repo))
        detail = "the list page could not be read, so nothing shows that all were found"
        return Problem(None, url, Cause.LAYOUT, detail)

    def _note_numbers_without_refs(self) -> None:
        """Assume that they are issues. They are requested if linked to, or if pulls are missing."""
        pulls = {*self.run.heads, *self.run.freshness.listed}
        self.state.note_not_pulls(sorted(set(range(1, max(self.run.heads))) - pulls))
        self.state.forget_assumed_issues(pulls)
        self.store.highest_number, self.store.lowest_number = self.highest, 1

    def _retry_failures(self) -> Steps[None]:
        failed = filter(self.selection.has_number, failed_numbers(self.store))
        numbers = sorted(failed, reverse=True)
        self.run.progress.begin("Earlier failures", len(numbers))
        yield self._due(numbers)

    def _read_given(self, numbers: Numbers) -> Steps[None]:
        end = max((high for low, high in numbers.spans if low < high), default=0)
        if self.run.heads:
            end = self.highest
        elif end > self.highest + _RANGE_PAST_HIGHEST:
            yield from self._find_highest(looks_far=True)
            end = self.highest
        yield from self._descend(numbers.descending(end))

    def _read_open(self) -> Steps[None]:
        open_list = self.run.open_list
        while not self._has_listed_enough():
            if not open_list.has_more:
                return (yield from self._read_from_highest())
            yield from open_list.read_next()
        lowest = 0 if open_list.is_whole else min(open_list.numbers)
        # Those that were open last time are read too, to record that they no longer are.
        were_open = {number for number in self.state.open_numbers() if number > lowest}
        yield from self._descend(sorted(open_list.numbers | were_open, reverse=True))

    def _has_listed_enough(self) -> bool:
        """Whether the open list has been read as far as `limit` needs."""
        selection, open_list = self.selection, self.run.open_list
        if open_list.is_whole:
            return True
        # The list shows no creation dates, so any of those on it may be too new for `until`.
        if selection.until:
            return False
        return sum(map(selection.has_number, open_list.numbers)) >= selection.at_most

    def _read_from_highest(self) -> Steps[None]:
        run, selection = self.run, self.selection
        if not run.heads:
            # One shard cannot tell whether the site's count is met. `merge` checks that.
            is_counted = selection.walks_every_number and run.total and not selection.shard
            yield from self._find_highest(looks_far=not is_counted)
        has_read_all = yield from self._descend_from_highest()
        if selection.limit and self._may_have_lost_one():
            # A deleted one would hold the place of an older one that belongs in the selection.
            run.freshness.suspect(list(selected_ids(self.store, selection)))
            self._counted_for_limit = self._pulls_read = 0
            has_read_all = yield from self._descend_from_highest()
        if has_read_all and not selection.shard and not self._has_skipped_newer:
            self._has_read_all = True
            yield from self._search_for_missing(self._lasting_shortfall())
        if selection.limit:
            highest = self.state.highest_number()
            self.store.last_limited_run = [repr(selection), run.repository.total, highest]

    def _descend_from_highest(self) -> Steps[bool]:
        if heads := self.run.heads:
            numbers = {*heads, *self.run.freshness.listed, *self.state.pull_numbers()}
            # The refs can lag behind the site, so they say nothing of the numbers above them.
            numbers.update(range(max(heads), self.highest + 1))
            return (yield from self._descend(sorted(numbers, reverse=True)))
        lowest = self.store.lowest_number
        if not (yield from self._descend(range(self.highest, lowest - 1, -1), may_stop=True)):
            return False
        if lowest <= 1:
            return True
        if not self._missing():
            return True
        self.store.lowest_number = 1
        return (yield from self._descend(range(lowest - 1, 0, -1), may_stop=True))

    def _may_have_lost_one(self) -> bool:
        """Whether the site's count changed in a way that new pull requests do not explain."""
        if self.run.arguments.refresh != "auto":
            return False
        if self.state.first_run == 1:
            return False
        if not self.store.last_limited_run:
            return True
        selection, total, highest = self.store.last_limited_run
        if selection != repr(self.selection):
            return True
        if total is None:
            return True
        found = self.state.count_pulls_above(highest) + self.state.reappeared
        return bool(total + found != self.run.repository.total)

    def _lasting_shortfall(self) -> int:
        """Return how many the last two runs both missed. They are not searched for again."""
        if self.run.arguments.refresh == "all":
            return 0
        if not self._missing():
            return 0
        short_runs = 0
        for earlier in past_runs(self.store, limit=3)[1:]:
            short_runs += any(problem.cause == Cause.COUNT for problem in earlier.failures)
        if short_runs == 2:
            return self.store.shortfall
        if any(doubt.is_lasting for doubt in find_doubts(self.store) if doubt.at_most):
            return self.store.shortfall
        return 0

    def _find_highest(self, *, looks_far: bool) -> Steps[None]:
        """Raise `highest` to the highest number in use."""
        run = self.run
        run.progress.begin("Finding the newest")
        # There are at least as many numbers as pull requests.
        self.highest = max(self.highest, run.total)
        if run.total and not self._missing() and run.arguments.refresh != "none":
            yield from self._confirm_newest()
        count = count_pulls(self.store)
        if not run.total or count.missing > len(_NEAR_STEPS):
            request = HighestIssueRequest(repo=run.repo)
            yield [request]
            self.highest = max(self.highest, request.result or 0)
        elif not count.missing:
            looks_far = count.is_exceeded
        is_rising, start = True, self.highest
        while is_rising:
            is_rising = yield from self._probe_above(self._near_steps)
            if is_rising and self.highest <= start + _LONG_CLIMB:
                continue
            if looks_far:
                is_rising |= yield from self._probe_above(_FAR_STEPS)
        self.store.highest_number = self.highest

    def _confirm_newest(self) -> Steps[None]:
        """Read the newest stored pull request again, since spam is deleted while it is new."""
        while newest := self.state.newest_pull():
            if newest.number in self.run.open_list.numbers:
                return
            if not self.state.is_from_before(newest):
                return
            if self.state.failure(newest.id):
                return
            yield [ItemRequest(self.run.pull(newest.number), "probe")]
            if not self.state.absence(newest.id):
                return

    def _probe_above(self, steps: Iterable[int]) -> Steps[bool]:
        return self._probe(self.selection.numbers_above(self.highest, steps))

    def _probe(self, numbers: Sequence[int]) -> Steps[bool]:
        """Request numbers above the highest, and return whether any is in use."""
        yield self._due(numbers, "probe" if self.selection.limit else "select")
        in_use = list(filter(self._is_in_use, numbers))
        self.highest = max([self.highest, *in_use])
        return bool(in_use)

    def _is_in_use(self, number: int) -> bool:
        item = self.run.stored(number)
        # An unreadable page proves nothing, because the site may show it for any number.
        if item and item.state:
            return True
        if absence := self.state.absence(self.run.pull(number).id):
            return absence.cause not in ABSENT_CAUSES
        return False

    def _descend(self, candidates: Iterable[int], *, may_stop: bool = False) -> Steps[bool]:
        """Read and select these numbers. Return False if `limit` or `since` ended it early.

        With `may_stop` they are all that are left, so it also ends once the site's count is met.
        """
        selection, progress = self.selection, self.run.progress
        numbers = list(filter(selection.has_number, candidates))
        if selection.until:
            numbers = yield from self._without_newer(numbers)
        if selection.limit or selection.since:
            progress.begin("Pull requests", selection.limit)
        else:
            progress.begin("Pull requests", len(numbers))
        uses_list = self._is_open_list_worth_reading(numbers)
        size = _SINCE_BATCH_SIZE if selection.since else _BATCH_SIZE
        remaining, passed = iter(numbers), 0
        while (room := selection.at_most - self._counted_for_limit) > 0:
            batch = list(islice(remaining, min(size, room)))
            if not batch:
                return True
            if uses_list:
                yield from self.run.open_list.read_down_to(batch[-1])
            requests = self._due(batch)
            if not selection.limit:
                progress.done += len(batch) - len(requests)
            yield requests
            if (yield from self._select(batch)):
                break
            passed += len(batch)
            if progress.total is None and passed >= _FEW_SINCE:
                progress.total = yield from self._estimate_since(numbers, passed)
            progress.done = self._counted_for_limit if selection.limit else passed
            if may_stop and batch[-1] > _BATCH_SIZE and (yield from self._has_read_every_pull()):
                self.store.lowest_number = batch[-1]
                return True
        return False

    def _is_open_list_worth_reading(self, numbers: list[int]) -> bool:
        if self.run.freshness.has_all_updates:
            return False
        if not self.selection.numbers:
            return True
        return len(numbers) >= self.run.open_count / PAGE_SIZE * _NUMBERS_PER_LIST_PAGE

    def _select(self, batch: list[int]) -> Steps[bool]:
        """Select and count a batch, and return whether it reaches back before `since`."""
        selected = yield from self.run.select(batch)
        counted, is_past_since = set(map(str.lower, selected)), False
        for ref in map(self.run.pull, batch):
            if self.state.failure(ref.id):
                # Otherwise an outage would send a short crawl down through every number.
                counted.add(ref.id.lower())
            item = self.state.item(ref.id)
            if not item:
                continue
            if item.kind != "pull":
                continue
            if self.state.absence(ref.id):
                continue
            if item.state:
                self._pulls_read += not self.state.is_from_before(item)
            # Numbers are given out in order, so all lower ones are older still.
            is_past_since |= self.selection.is_too_old(item.created_at)
        self._counted_for_limit += len(counted)
        return is_past_since

    def _without_newer(self, numbers: list[int]) -> Steps[list[int]]:
        """Drop the numbers that came after `until`, by a binary search."""
        self.run.progress.begin("Finding the date")
        start, end = 0, len(numbers)
        while start < end:
            middle = (start + end) // 2
            index, created_at = yield from self._first_date(numbers, middle, end)
            if self.selection.is_too_new(created_at):
                start = index + 1
                self._has_skipped_newer = True
            else:
                end = middle
        # A number that was named by itself is read anyway, to tell the user if it does not exist.
        named = self.selection.named_numbers.intersection(numbers[:start])
        return sorted(named, reverse=True) + numbers[start:]

    def _estimate_since(self, numbers: list[int], at_least: int) -> Steps[int]:
        """Return about how many of the numbers are from `since` on.

        Most of the pages that this reads are selected anyway, so it wastes only a few requests.
        """
        start, end = at_least, len(numbers)
        while end - start > start // 5:
            middle = min(2 * start, (start + end) // 2)
            index, created_at = yield from self._first_date(numbers, middle, end)
            if created_at and not self.selection.is_too_old(created_at):
                start = index + 1
            else:
                end = middle
        return (start + end) // 2

    def _first_date(
        self, numbers: list[int], start: int, end: int
    ) -> Steps[tuple[int, str | None]]:
        """Return the index of the first pull request in this span, and when it was opened.

        Issues are passed over, because a transferred one has an old date under a new number.
        """
        for index, number in enumerate(numbers[start:end], start):
            if not self.run.stored(number):
                yield self._due([number], "probe")
            item = self.run.stored(number)
            if item and item.kind == "pull" and item.created_at:
                return index, item.created_at
        return end, None

    def _has_read_every_pull(self) -> Steps[bool]:
        """Whether this run alone has read the site's count. Those read earlier may be deleted."""
        if self.run.repository.total is None:
            return False
        if self._pulls_read < max(self.run.total, self._latest_total):
            return False
        # One that was opened during the run may be among them.
        yield from recheck(self.run)
        return self._pulls_read >= self._latest_total

    def _search_for_missing(self, accepted: int) -> Steps[None]:
        """Look for pull requests that the site counts, until at most `accepted` are missing."""
        if self._missing() <= accepted:
            return
        self.run.progress.begin("Looking past missing numbers")
        probed = start = self.highest
        doubtful = iter(self.state.doubtful_numbers(start))
        misses = self.probe_misses
        if self.run.heads:
            # Only one that was opened since the refs were listed can be above them.
            misses = min(misses, _MISSES_PAST_REFS)
        while self._missing() > accepted:
            # In turns: numbers that were said to be absent, and numbers past the highest.
            again = [ItemRequest(self.run.pull(number)) for number in islice(doubtful, 10)]
            yield again
            if probed >= self.highest + misses:
                if not again:
                    break
            elif self._missing() > accepted:
                yield from self._probe(range(probed + 1, probed + 11))
                probed += 10
        self._counted_for_limit = 0
        yield from self._descend(range(self.highest, start, -1))
        self.store.highest_number = self.highest

    def _missing(self) -> int:
        return count_pulls(self.store).missing

    def _due(self, numbers: Iterable[int], purpose: Purpose = "select") -> list[ItemRequest]:
        return [
            replace(request, may_be_unused=request.ref.number > self.highest)
            for request in self.run.due(map(self.run.pull, numbers), purpose)
        ]
