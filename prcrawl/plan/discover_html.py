"""Finds the pull requests by their numbers, because robots.txt forbids the list of closed ones."""

from collections.abc import Iterable
from itertools import islice

from prcrawl.errors import PrcrawlError
from prcrawl.items import ABSENT_CAUSES
from prcrawl.plan.requests import BATCH_SIZE, HighestIssueRequest, ItemRequest, Purpose, Steps
from prcrawl.plan.run import Run
from prcrawl.store.completeness import check_count, count_pulls, failed_numbers
from prcrawl.urls import Ref

# How far above the highest known number to probe. The far steps can cross a run of deleted
# numbers, and are taken when the site's count cannot show whether any are missing.
_NEAR_STEPS = (1, 2, 3)
_FAR_STEPS = (*range(4, 17), 20, 24, 32, 48, 64, 128, 256, 512)
# Once the near steps have raised the highest number by this much, the far ones are quicker.
_LONG_CLIMB = 20
# A range that ends no further than this past the highest known number is requested in full.
_RANGE_PAST_HIGHEST = 200
# For a range this short, more pages of the open list would cost more requests than they save.
_SHORT_RANGE = 20
# With `since`, a batch may go past the date by its whole size, so batches are small.
_SINCE_BATCH_SIZE = 5


class HtmlDiscovery:
    """Finds the highest number in use, and requests `/pull/N` from there downwards."""

    def __init__(self, run: Run, probe_misses: int) -> None:
        self.run = run
        self.state = run.state
        self.selection = run.selection
        self.open_list = run.open_list
        self.probe_misses = probe_misses
        self.highest = max([self.state.highest_number(), *self.open_list.updated_at])

    def steps(self) -> Steps[None]:
        """Read and select the pull requests that the arguments ask for."""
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

    def _retry_failures(self) -> Steps[None]:
        # With `limit`, only going down the numbers can tell which are still among the newest.
        failed = [] if self.selection.limit else failed_numbers(self.run.store)
        numbers = sorted(filter(self.selection.has_number, failed), reverse=True)
        self.run.progress.begin("Earlier failures", len(numbers))
        yield self._due(numbers, "select")

    def _read_given_numbers(self) -> Steps[None]:
        assert self.selection.numbers
        end = max((high for low, high in self.selection.numbers.spans if low < high), default=0)
        if end > self.highest + _RANGE_PAST_HIGHEST:
            yield from self._find_highest(looks_far=True)
            end = self.highest
        yield from self._descend(self.selection.numbers.descending(end))
        self.run.check_named_numbers()

    def _list_enough_open(self) -> Steps[bool]:
        """Read the open list as far as `limit` needs, and return whether that worked."""

        def is_enough() -> bool:
            listed = sum(map(self.selection.has_number, self.open_list.updated_at))
            return self.open_list.is_whole or listed >= (self.selection.limit or float("inf"))

        while not is_enough() and self.open_list.has_more:
            yield from self.open_list.read_next()
        return is_enough()

    def _read_open(self) -> Steps[None]:
        listed = self.open_list.updated_at
        lowest = 0 if self.open_list.is_whole else min(listed)
        # Those that were open last time are read too, to record that they no longer are.
        were_open = (number for number in self.state.open_numbers() if number > lowest)
        yield from self._descend(sorted({*listed, *were_open}, reverse=True))

    def _read_from_highest(self) -> Steps[None]:
        # One shard cannot tell whether the site's count is met. `merge` checks that.
        is_unsharded = not self.selection.shard
        is_counted = self.selection.walks_every_number and self.run.repository.total
        yield from self._find_highest(looks_far=not (is_counted and is_unsharded))
        if (yield from self._descend(range(self.highest, 0, -1))) and is_unsharded:
            yield from self._search_for_missing()
            self.run.report.failures += check_count(self.run.store)

    def _find_highest(self, *, looks_far: bool) -> Steps[None]:
        """Raise `highest` to the highest number in use."""
        self.run.progress.begin("Finding the newest", None)
        total = self.run.repository.total
        # There are at least as many numbers as pull requests.
        self.highest = max(self.highest, total or 0)
        if not total or self._missing() > len(_NEAR_STEPS):
            request = HighestIssueRequest(repo=self.run.repo)
            yield [request]
            self.highest = max(self.highest, request.result or 0)
        elif not self._missing():
            looks_far = False
        is_rising, start = True, self.highest
        while is_rising:
            is_rising = yield from self._probe(self._above_highest(_NEAR_STEPS))
            if looks_far and (not is_rising or self.highest > start + _LONG_CLIMB):
                is_rising |= yield from self._probe(self._above_highest(_FAR_STEPS))
        self.run.store.highest_number = self.highest

    def _above_highest(self, steps: Iterable[int]) -> list[int]:
        return self.selection.numbers_above(self.highest, steps)

    def _probe(self, numbers: list[int]) -> Steps[bool]:
        """Request numbers above the highest, and return whether any is in use."""
        yield self._due(numbers, "probe" if self.selection.limit else "select")
        in_use = list(filter(self._is_in_use, numbers))
        self.highest = max([self.highest, *in_use])
        return bool(in_use)

    def _descend(self, candidates: Iterable[int]) -> Steps[bool]:
        """Read and select these numbers. Return False if `limit` or `since` ended it early."""
        limit, progress = self.selection.limit, self.run.progress
        numbers = list(filter(self.selection.has_number, candidates))
        progress.begin("Pull requests", limit or len(numbers))
        remaining, taken = iter(numbers), 0
        size = _SINCE_BATCH_SIZE if self.selection.since else BATCH_SIZE
        while not limit or taken < limit:
            batch = list(islice(remaining, min(size, limit - taken) if limit else size))
            if not batch:
                return True
            if len(numbers) > _SHORT_RANGE or not self.selection.numbers:
                yield from self.open_list.read_down_to(batch[-1])
            requests, done = self._due(batch, "select"), progress.done
            progress.done += 0 if limit else len(batch) - len(requests)
            yield requests
            selected = yield from self.run.select(batch)
            ids = [self.run.pull(number).id for number in batch]
            # A failed number counts towards the limit. Otherwise an outage would send a short
            # crawl down through every number.
            taken += len({id_.lower() for id_ in (*selected, *filter(self.state.failure, ids))})
            progress.done = taken if limit else done + len(batch)
            if self.selection.since and any(map(self._is_too_old, ids)):
                break
        return False

    def _search_for_missing(self) -> Steps[None]:
        """Look for the pull requests that the site counts and that were not met on the way down."""
        # A shortfall that an earlier search could not explain is not searched for every night.
        known = self.run.store.shortfall
        if self._missing() > known:
            self.run.progress.begin("Looking past missing numbers", None)
        # The site may have said "not found" by mistake.
        for number in self.state.numbers_not_found_earlier()[: self.probe_misses]:
            if not self._missing():
                break
            yield [ItemRequest(self.run.pull(number), "select")]
        probed = start = self.highest
        while self._missing() > known and probed < self.highest + self.probe_misses:
            yield from self._probe(list(range(probed + 1, probed + 11)))
            probed += 10
        yield from self._descend(range(self.highest, start, -1))
        self.run.store.highest_number = self.highest

    def _missing(self) -> int:
        return count_pulls(self.run.store).missing

    def _due(self, numbers: Iterable[int], purpose: Purpose) -> list[ItemRequest]:
        return [
            ItemRequest(ref, purpose, may_be_unused=ref.number > self.highest)
            for ref in map(self.run.pull, numbers)
            if self._is_due(ref)
        ]

    def _is_due(self, ref: Ref) -> bool:
        item = self.state.item(ref.id)
        if item and item.kind != "pull":
            return False
        absence, numbers = self.state.absence(ref.id), self.selection.numbers
        if item and not absence and not self.run.selects(item):
            # Only a change of state could bring it into the selection, so its gaps do not matter.
            is_final = item.state == "merged" or self.selection.is_too_old(item.created_at)
            return not is_final and self.run.refresh.has_news(ref, item)
        if absence and absence.cause in ABSENT_CAUSES and numbers and ref.number in numbers.named:
            return absence.run != self.state.run
        return self.run.refresh.is_due(ref)

    def _is_in_use(self, number: int) -> bool:
        id_ = self.run.pull(number).id
        item, absence = self.state.item(id_), self.state.absence(id_)
        # An unreadable page proves nothing, because the site may show it for any number.
        return bool((item and item.state) or (absence and absence.cause not in ABSENT_CAUSES))

    def _is_too_old(self, id_: str) -> bool:
        """Whether it predates `since`. Numbers are given out in order, so all lower ones do too."""
        item = self.state.item(id_)
        return bool(item and item.kind == "pull" and self.selection.is_too_old(item.created_at))
