"""Finds the pull requests by their numbers, because robots.txt forbids the list of closed ones."""

import logging
from collections.abc import Iterable
from itertools import islice

from prcrawl.arguments.repo_names import Numbers
from prcrawl.errors import FetchError, PrcrawlError
from prcrawl.items import Cause
from prcrawl.plan.open_list import PAGE_SIZE
from prcrawl.plan.repo_checks import recheck
from prcrawl.plan.requests import (
    HighestIssueRequest,
    InfoRequest,
    ItemRequest,
    NewestRequest,
    Purpose,
    Steps,
)
from prcrawl.plan.run import Run
from prcrawl.store.doubts import PullCount, failed_numbers, find_doubts
from prcrawl.store.frontier import selected_ids
from prcrawl.store.runs import past_runs
from prcrawl.urls.site import pulls_path

logger = logging.getLogger(__name__)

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
# A list that fails for any other cause is one that this site does not have.
_PASSING_CAUSES = (Cause.RATE_LIMIT, Cause.HTTP, Cause.TIMEOUT, Cause.NETWORK, Cause.TRUNCATED)
_MAY_LACK_NEWEST = (
    "closed pull requests above #{} may be missing, since there is no list of refs and the list "
    "of the newest numbers cannot be had ({}). A crawl of all pull requests finds them"
)


class HtmlDiscovery:
    """Requests `/pull/N` from the highest number downwards.

    The site's list of git refs has a head for each pull request. Without that list, this finds
    the highest number in use and tries every one.
    """

    def __init__(self, run: Run, probe_misses: int) -> None:
        self.run = run
        self.state = run.state
        self.store = run.store
        self.selection = run.selection
        self.probe_misses = probe_misses
        self.highest = run.highest_known
        self._near_steps = _NEAR_STEPS_IN_LATER_RUNS if run.state.newest_pull() else _NEAR_STEPS
        self._counted_for_limit = 0
        self._pulls_read = 0
        self._has_skipped_newer = False
        # Why the highest number is only what probing found, if it may matter.
        self._why_unsure: FetchError | None = None

    def steps(self) -> Steps[None]:
        """Read and select the pull requests that the arguments ask for."""
        run, selection = self.run, self.selection
        if run.heads:
            self._note_numbers_without_refs()
        elif self._missing():
            self.state.forget_assumed_issues(self.highest)
        # With `limit`, only going down the numbers can tell which are still among the newest.
        if not selection.limit:
            numbers = sorted(filter(selection.has_number, failed_numbers(self.store)), reverse=True)
            run.progress.begin("Earlier failures", len(numbers))
            yield run.due(map(run.pull, numbers), "select", self.highest)
        if selection.numbers:
            yield from self._read_given(selection.numbers)
        elif selection.state == "open":
            yield from self._read_open()
        else:
            yield from self._read_from_highest()
        count = PullCount(self.store)
        if count.withheld and not count.found:
            raise PrcrawlError(f"robots.txt or the law withholds the pull requests of {run.repo}")
        if self._why_unsure:
            self._report_unsure(self._why_unsure, count)

    def _report_unsure(self, error: FetchError, count: PullCount) -> None:
        """Fail the run if another can tell whether higher numbers are in use, and else warn."""
        if count.on_site and not count.missing:
            return
        # These are compared with the site's count, at the latest when the shards are merged.
        if self.run.has_searched_all:
            return
        if self.selection.walks_every_number:
            return
        detail = _MAY_LACK_NEWEST.format(self.highest, error.detail)
        if error.cause in _PASSING_CAUSES:
            self.run.note_problem(None, pulls_path(self.run.repo), error.cause, detail)
        else:
            logger.warning("In %s, %s.", self.run.repo, detail)

    def _note_numbers_without_refs(self) -> None:
        """Assume that they are issues. They are requested if linked to, or if pulls are missing."""
        heads = self.run.heads
        self.state.forget_assumed_issues(max(heads))
        self.state.note_not_pulls(set(range(1, max(heads))) - {*heads, *self.run.freshness.listed})
        self.store.highest_number, self.store.lowest_number = self.highest, 1

    def _read_given(self, numbers: Numbers) -> Steps[None]:
        end = max((high for _, high in numbers.ranges), default=0)
        if self.run.heads or end > self.highest + _RANGE_PAST_HIGHEST:
            yield from self._find_highest()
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
        yield from self._find_highest()
        has_read_all = yield from self._descend_from_highest()
        if selection.limit and self._may_have_lost_one():
            # A deleted one would hold the place of an older one that belongs in the selection.
            run.freshness.suspect(list(selected_ids(self.store, selection)))
            self._counted_for_limit = self._pulls_read = 0
            has_read_all = yield from self._descend_from_highest()
        if has_read_all and not selection.shard and not self._has_skipped_newer:
            if self._missing():
                yield from self._search_for_missing(self._lasting_shortfall())
            run.note_shortfall(self._missing())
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
        match self.store.last_limited_run:
            case [selection, int(total), highest] if selection == repr(self.selection):
                found = self.state.count_pulls_above(highest) + self.state.reappeared
                return total + found != self.run.repository.total
        return True

    def _lasting_shortfall(self) -> int:
        """Return how many the last two runs both missed. They are not searched for again."""
        if self.run.arguments.refresh == "all":
            return 0
        short_runs = 0
        for earlier in past_runs(self.store, limit=3)[1:]:
            short_runs += any(problem.cause == Cause.COUNT for problem in earlier.failures)
        is_lasting = any(doubt.is_lasting for doubt in find_doubts(self.store) if doubt.at_most)
        return self.run.earlier_shortfall if is_lasting or short_runs == 2 else 0

    def _find_highest(self) -> Steps[None]:
        """Raise `highest` to the highest number in use, unless the refs have given it."""
        run, selection = self.run, self.selection
        if run.heads:
            return
        run.progress.begin("Finding the newest")
        # There are at least as many numbers as pull requests.
        self.highest = max(self.highest, run.total)
        # The site's count shows whether a crawl of all has found all, but not for one shard.
        if selection.walks_every_number and run.total and not selection.shard:
            yield from self._probe_for_highest(looks_far=False)
        else:
            self._why_unsure = yield from self._ask_for_highest(NewestRequest(repo=run.repo))
            if self._why_unsure:
                yield from self._probe_for_highest(looks_far=True)
        self.store.highest_number = self.highest

    def _ask_for_highest(self, request: InfoRequest[int]) -> Steps[FetchError | None]:
        yield [request]
        if request.result is None:
            return request.failure
        self.highest = max(self.highest, request.result)
        return None

    def _probe_for_highest(self, *, looks_far: bool) -> Steps[None]:
        run = self.run
        if run.total and not self._missing() and run.arguments.refresh != "none":
            yield from self._confirm_newest()
        count = PullCount(self.store)
        if not run.total or count.missing > len(_NEAR_STEPS):
            yield from self._ask_for_highest(HighestIssueRequest(repo=run.repo))
        elif not count.missing:
            looks_far = count.is_exceeded
        start, before = self.highest, -1
        while self.highest > before:
            before = self.highest
            yield from self._probe(self.selection.numbers_above(before, self._near_steps))
            if before < self.highest <= start + _LONG_CLIMB:
                continue
            if looks_far:
                yield from self._probe(self.selection.numbers_above(self.highest, _FAR_STEPS))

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

    def _probe(self, numbers: Iterable[int]) -> Steps[None]:
        """Request numbers above the highest, and raise that to any which is in use."""
        purpose: Purpose = "probe" if self.selection.limit else "select"
        yield self.run.due(map(self.run.pull, numbers), purpose, self.highest)
        self.highest = max(self.highest, self.state.highest_number())

    def _descend(self, candidates: Iterable[int], *, may_stop: bool = False) -> Steps[bool]:
        """Read and select these numbers. Return False if `limit` or `since` ended it early.

        With `may_stop` they are all that are left, so it also ends once the site's count is met.
        """
        selection, progress = self.selection, self.run.progress
        numbers = list(filter(selection.has_number, candidates))
        if selection.until:
            numbers = yield from self._without_newer(numbers, selection.until)
        progress.begin("Pull requests", selection.limit)
        if not selection.since:
            progress.total = min(len(numbers), selection.at_most)
        uses_list = self._is_open_list_worth_reading(numbers)
        size, passed = _SINCE_BATCH_SIZE if selection.since else _BATCH_SIZE, 0
        while (room := selection.at_most - self._counted_for_limit) > 0:
            batch = numbers[passed : passed + min(size, room)]
            if not batch:
                return True
            if uses_list:
                yield from self.run.open_list.read_down_to(batch[-1])
            if (yield from self._read_batch(batch)):
                break
            passed += len(batch)
            if selection.since and progress.total is None and passed >= _FEW_SINCE:
                progress.total = yield from self._count_newer(numbers, selection.since, passed)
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

    def _read_batch(self, batch: list[int]) -> Steps[bool]:
        """Read, select and count a batch, and return whether it reaches back before `since`."""
        run, state = self.run, self.state
        selected = yield from run.read(batch, self.highest)
        # Failures count too, or an outage would send a short crawl down through every number.
        failed = [number for number in batch if state.failure(run.pull(number).id)]
        self._counted_for_limit += len({*selected, *failed})
        pulls = list(filter(None, map(state.pull, batch)))
        self._pulls_read += sum(not state.is_from_before(pull) for pull in pulls if pull.state)
        # Numbers are given out in order, so all lower ones are older still.
        return any(self.selection.is_too_old(pull.created_at) for pull in pulls)

    def _without_newer(self, numbers: list[int], until: str) -> Steps[list[int]]:
        self.run.progress.begin("Finding the date")
        if count := (yield from self._count_newer(numbers, until)):
            self._has_skipped_newer, self._why_unsure = True, None
        # A number that was named by itself is read anyway, to tell the user if it does not exist.
        named = self.selection.named_numbers.intersection(numbers[:count])
        return sorted(named, reverse=True) + numbers[count:]

    def _count_newer(self, numbers: list[int], time: str, at_least: int = 0) -> Steps[int]:
        """Return how many of the numbers were opened after this time, by a binary search.

        With `at_least` it gives an estimate, from pages of which most are selected anyway.
        """
        start, end = at_least, len(numbers)
        while end - start > (start // 5 if at_least else 0):
            middle = (start + end) // 2
            if at_least:
                middle = min(middle, 2 * start)
            passed, created_at = yield from self._first_date(numbers[middle:end])
            if created_at > time:
                start = middle + passed
            else:
                end = middle
        return (start + end) // 2

    def _first_date(self, numbers: list[int]) -> Steps[tuple[int, str]]:
        """Return how many of these it takes to reach a pull request, and when that was opened.

        Issues are passed over, because a transferred one has an old date under a new number.
        """
        for count, ref in enumerate(map(self.run.pull, numbers), 1):
            if not self.state.item(ref.id):
                yield self.run.due([ref], "probe", self.highest)
            item = self.state.item(ref.id)
            if item and item.kind == "pull" and item.created_at:
                return count, item.created_at
        return 0, ""

    def _has_read_every_pull(self) -> Steps[bool]:
        """Whether this run alone has read the site's count. Those read earlier may be deleted."""
        run = self.run
        if run.repository.total is None:
            return False
        if self._pulls_read < max(run.total, run.latest_total):
            return False
        # One that was opened during the run may be among them.
        yield from recheck(run)
        return self._pulls_read >= run.latest_total

    def _search_for_missing(self, accepted: int) -> Steps[None]:
        """Look for pull requests that the site counts, until at most `accepted` are missing."""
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
        return PullCount(self.store).missing
