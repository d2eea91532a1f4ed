"""Finds the pull requests by number, since robots.txt forbids the list of closed ones."""

from collections.abc import Iterable, Iterator
from itertools import islice

from prcrawl.items import ABSENT_CAUSES
from prcrawl.pages.listing import highest_number
from prcrawl.plan.named import check_named
from prcrawl.plan.open_list import OpenList
from prcrawl.plan.requests import BATCH, Look, Purpose, Steps, Visit
from prcrawl.plan.run import Run
from prcrawl.urls import Ref
from prcrawl.urls.paths import issues_path, pulls_path

_NEAR = (1, 2, 3)
# Without a count to check against, look for islands beyond a run of missing numbers.
_FAR = (*range(4, 17), 20, 24, 32, 48, 64, 128, 256, 512)
# A range that ends no further than this past the highest known number is asked for in full.
_RANGE_PAST_TOP = 200
# For so few numbers, further pages of the open list would cost more than they save.
_SHORT_RANGE = 20
# Once the top has risen this far step by step, sampling ahead is quicker.
_LONG_CLIMB = 20
# With `since`, each batch may overshoot the date by its size.
_SINCE_BATCH = 5


class Walk:
    def __init__(self, run: Run, open_list: OpenList, probe_misses: int) -> None:
        self.run = run
        self.ledger = run.ledger
        self.selection = run.selection
        self.open_list = open_list
        self.probe_misses = probe_misses
        self.top = max([self.ledger.highest_number(run.repo), *open_list.updated_at])
        self._taken = 0
        run.refresh.listed, run.refresh.has_left_list = open_list.updated_at, open_list.lacks

    def steps(self) -> Steps[None]:
        yield from self._retry_failures()
        if numbers := self.selection.numbers:
            highest = max((high for low, high in numbers.spans if low < high), default=0)
            if highest > self.top + _RANGE_PAST_TOP:
                yield from self._climb(looks_far=True)
                highest = self.top
            yield from self._descend(numbers.descending(highest))
            check_named(self.run)
            return
        if self.selection.state == "open" and (yield from self._list_enough_open()):
            listed = self.open_list.updated_at
            lowest = 0 if self.open_list.is_whole else min(listed)
            # Those that were open are read again too, to record that they no longer are.
            were_open = (n for n in self.ledger.open_numbers(self.run.repo) if n > lowest)
            yield from self._descend(sorted({*listed, *were_open}, reverse=True))
            return
        is_counted = self.selection.walks_every_number and self.open_list.total
        # One shard cannot tell whether the count is met. Merging them does.
        is_whole = not self.selection.shard
        yield from self._climb(looks_far=not (is_counted and is_whole))
        if (yield from self._descend(range(self.top, 0, -1))) and is_whole:
            yield from self._meet_count()

    def _list_enough_open(self) -> Steps[bool]:
        def is_enough() -> bool:
            listed = sum(map(self.selection.has_number, self.open_list.updated_at))
            return self.open_list.is_whole or listed >= (self.selection.limit or float("inf"))

        while not is_enough() and self.open_list.has_more:
            yield from self.open_list.read_next()
        return is_enough()

    def _retry_failures(self) -> Steps[None]:
        """With `limit`, only the walk can tell which are still among the newest."""
        failed = [] if self.selection.limit else self.ledger.failed_numbers(self.run.repo)
        numbers = list(filter(self.selection.has_number, failed))
        self.run.progress.begin("Earlier failures", len(numbers))
        yield self._visits(sorted(numbers, reverse=True), "select")

    def _visits(self, numbers: Iterable[int], purpose: Purpose) -> list[Visit]:
        return [
            Visit(ref, purpose, unproven=ref.number > self.top)
            for ref in map(self.run.pull, numbers)
            if self._is_due(ref)
        ]

    def _is_due(self, ref: Ref) -> bool:
        item = self.ledger.item(ref.id)
        if item and item["kind"] != "pull":
            return False
        answer, numbers = self.ledger.answer(ref.id), self.selection.numbers
        if item and not answer and not self.run.selects(item):
            # Only a change of state could bring it into the selection, so its gaps do not matter.
            is_final = item["state"] == "merged" or self.selection.is_too_old(item["created_at"])
            return not is_final and self.run.refresh.has_news(ref, item)
        if answer and answer["cause"] in ABSENT_CAUSES and numbers and ref.number in numbers.named:
            return bool(answer["run"] != self.ledger.run)
        return self.run.is_due(ref)

    def _exists(self, number: int) -> bool:
        ref = self.run.pull(number)
        item, answer = self.ledger.item(ref.id), self.ledger.answer(ref.id)
        # A page that could not be read may be what the site shows for any number.
        return bool((item and item["state"]) or (answer and answer["cause"] not in ABSENT_CAUSES))

    def _shortfall(self) -> int:
        return (self.open_list.total or 0) - self.ledger.pulls_accounted_for(self.run.repo)

    def _climb(self, *, looks_far: bool) -> Steps[None]:
        """Raise `top` to the highest number in use."""
        self.run.progress.begin("Finding the newest", None)
        # There are at least as many numbers as pull requests.
        self.top = max(self.top, self.open_list.total or 0)
        if not self.open_list.total or self._shortfall() > len(_NEAR):
            look = Look(issues_path(self.run.repo))
            yield [look]
            self.top = max(self.top, 0 if look.miss else highest_number(look.html, look.url))
        elif self._shortfall() <= 0:
            looks_far = False
        is_rising, began_at = True, self.top
        while is_rising:
            is_rising = yield from self._probe(self.selection.numbers_above(self.top, _NEAR))
            if looks_far and (not is_rising or self.top > began_at + _LONG_CLIMB):
                is_rising |= yield from self._probe(self.selection.numbers_above(self.top, _FAR))
        self.ledger.store.set_fact("walked_to", self.top)

    def _probe(self, numbers: list[int]) -> Steps[bool]:
        yield self._visits(numbers, "probe" if self.selection.limit else "select")
        in_use = [number for number in numbers if self._exists(number)]
        self.top = max([self.top, *in_use])
        return bool(in_use)

    def _descend(self, candidates: Iterable[int]) -> Steps[bool]:
        """Read and select these numbers. Says whether it reached their end."""
        limit = self.selection.limit
        numbers = list(filter(self.selection.has_number, candidates))
        self.run.progress.begin("Pull requests", limit or len(numbers))
        remaining: Iterator[int] = iter(numbers)
        while not limit or self._taken < limit:
            size = _SINCE_BATCH if self.selection.since else BATCH
            batch = list(islice(remaining, min(size, limit - self._taken) if limit else size))
            if not batch:
                return True
            if len(numbers) > _SHORT_RANGE or not self.selection.numbers:
                yield from self.open_list.read_down_to(batch[-1])
            visits = self._visits(batch, "select")
            done = self.run.progress.done
            self.run.progress.done += 0 if limit else len(batch) - len(visits)
            yield visits
            is_past_since = self._select(batch)
            self.run.progress.done = self._taken if limit else done + len(batch)
            if is_past_since:
                break
        return False

    def _select(self, batch: list[int]) -> bool:
        """Says whether the batch reached back before `since`. Numbers are given out in order."""
        items = [self.run.pull(number).id for number in batch]
        selected = self.run.select(batch)
        # One that failed holds its place, or an outage would send a short crawl down every number.
        self._taken += len(
            {item.lower() for item in (*selected, *filter(self.ledger.failure, items))}
        )
        rows = filter(None, map(self.ledger.item, items))
        return any(
            row["kind"] == "pull" and self.selection.is_too_old(row["created_at"]) for row in rows
        )

    def _meet_count(self) -> Steps[None]:
        """Look further up for pull requests that the site counts and the walk did not meet."""
        store = self.ledger.store
        if self.open_list.total is None:
            detail = "the list page could not be read, so nothing shows that all were found"
            self.run.fail(None, pulls_path(self.run.repo), "layout", detail)
            return
        # A shortfall that an earlier search could not explain is not searched for every night.
        known = store.fact("shortfall", 0)
        if self._shortfall() > known:
            self.run.progress.begin("Looking past missing numbers", None)
        # The site may have said "not found" by mistake.
        for number in self.ledger.not_found_earlier(self.run.repo)[: self.probe_misses]:
            if self._shortfall() <= 0:
                break
            yield [Visit(self.run.pull(number), "select")]
        asked = walked_to = self.top
        while self._shortfall() > known and asked < self.top + self.probe_misses:
            numbers = list(range(asked + 1, asked + 11))
            asked = numbers[-1]
            yield from self._probe(numbers)
        self._taken = 0
        yield from self._descend(range(self.top, walked_to, -1))
        unexplained = max(0, self._shortfall())
        store.set_fact("shortfall", unexplained)
        store.set_fact("walked_to", self.top)
        if unexplained:
            total = self.open_list.total
            detail = f"the site counts {total:,} pull requests, and {unexplained:,} were not found"
            self.run.fail(None, pulls_path(self.run.repo), "count", detail)
