"""Tells the user how many requests a crawl will take, and how long.

Nothing says how much a pull request links to before it is read. So the links are forecast from the
first pull requests, and the forecast is given again whenever later ones change it by much.
"""

import logging
from collections.abc import Callable
from math import ceil, inf

from prcrawl.api.client import PAGE_SIZES
from prcrawl.api.reading import BATCH_SIZES
from prcrawl.plan.follow import links_to_request
from prcrawl.plan.open_list import PAGE_SIZE
from prcrawl.plan.run import Run
from prcrawl.store.frontier import Frontier
from prcrawl.times import duration
from prcrawl.urls import Ref
from prcrawl.words import counted

logger = logging.getLogger(__name__)

_FIRST_SAMPLE = 20
# A new forecast is given only if it differs from the last by more than this share.
_TOLERANCE = 0.1
# Pull requests that others link to are often long ones, whose pages take further requests.
_LINKED_PULL_COST = 1.2
# If a crawl will take longer than this, the user is told how to shorten it.
_LONG_SECONDS = 120


class Forecast:
    def __init__(self, run: Run, highest: int, delay: Callable[[], float]) -> None:
        """`highest` is the highest number known so far, and `delay` the seconds per request."""
        self.run = run
        self.delay = delay
        self._highest = max(highest, run.total)
        self._numbers_per_pull = self._highest / run.total if run.total else 1
        # The requests for each pull request. Without a list, other numbers are tried too.
        self._assumed_cost = self._numbers_per_pull
        if run.uses_api or run.heads or run.selection.numbers:
            self._assumed_cost = 1
        self._requests_before = run.report.requests
        self._next_sample: float = _FIRST_SAMPLE
        self._last = 0
        self._stored, self._to_reread = Frontier(run.store, run.selection).count_selected()
        self._new = max(self._count_selection() - self._stored, 0)
        self._reads_all = run.arguments.refresh == "all"
        if run.arguments.is_for_release:
            self._reads_all |= not run.has_list_of_updates
        if self._reads_all:
            self._to_reread = self._stored
        self._to_read = self._new + self._to_reread

    def announce(self) -> None:
        """Say what is known before any pull request is read."""
        run = self.run
        if run.repository.total is None:
            logger.info("%s does not say how many pull requests it has.", run.repo)
        else:
            total = counted(run.total, "pull request")
            logger.info("%s has %s, %s of them open.", run.repo, total, f"{run.open_count:,}")
        if self._stored:
            what = "them again" if self._reads_all else "only what is new or may have changed"
            stored = f"{self._stored:,}"
            logger.info("The store has %s of those asked for. This run reads %s.", stored, what)
        if run.selection.has_dates:
            logger.info("A forecast will follow, once the first few have been read.")
            return
        requests = self._to_read * self._assumed_cost + self._list_pages()
        seconds = requests * self.delay()
        if not run.arguments.follow or not run.arguments.depth:
            self._say(requests)
        elif self._to_read:
            reading = f"Reading {counted(self._to_read, 'pull request')}"
            if seconds:
                reading += f" takes {duration(seconds)}"
            logger.info("%s. A forecast that includes what they link to will follow.", reading)
        if seconds > _LONG_SECONDS:
            advice = "Ctrl-C keeps what has been read, and the same command goes on."
            if run.selection.walks_every_number:
                advice += " -a limit=20 reads only the newest 20."
            logger.info(advice)

    def after_pulls(self) -> None:
        """Forecast from the pull requests read so far, each time that their number has doubled."""
        run, selection = self.run, self.run.selection
        # With `limit`, the cost of those that do not match is spread over those that do.
        read = run.selected_read if selection.limit else run.pulls_read.total()
        if read < self._next_sample:
            return
        if run.progress.total is None:
            return
        self._next_sample = 2 * read
        left = max(run.progress.total - run.progress.done, len(selection.extra) - read)
        left = max(min(left, self._to_read - read), 0)
        cost = (run.report.requests - self._requests_before) / read
        if not selection.limit or selection.state in ("all", "open"):
            # One long timeline would weigh too much in a small sample.
            cost = (cost * read + self._assumed_cost * _FIRST_SAMPLE) / (read + _FIRST_SAMPLE)
        frontier = Frontier(run.store, selection)
        known, _ = frontier.count_selected()
        if run.arguments.depth:
            frontier.extend(1, run.arguments.follow, run.only_repo)
        # Only a new pull request is expected to bring new links.
        scale = 1 + max(left - self._to_reread, 0) / max(known, 1)
        links = self._cost_of_links(frontier, 1, left) * scale + self._further_merges(scale)
        self._say(left * cost + links, has_further_links=run.arguments.depth > 1)

    def before_links(self, frontier: Frontier, hop: int) -> None:
        """Forecast again, now that the links of this hop can be counted."""
        self._next_sample = inf
        links = self._cost_of_links(frontier, hop, 0)
        self._say(links, has_further_links=links > 0 and hop < self.run.arguments.depth)

    def _count_selection(self) -> int:
        """Return how many pull requests will be read at most, dates aside."""
        run, selection = self.run, self.run.selection
        count = run.total or self._highest
        if selection.is_only_extra:
            count = len(selection.extra)
        elif selection.numbers:
            numbers = set(selection.numbers.descending(self._highest))
            if run.heads:
                numbers.intersection_update(run.heads)
            count = min(len(numbers), count)
        elif selection.state == "open":
            count = run.open_count
        if selection.shard:
            count = ceil(count / selection.shard.count)
        return min(count, selection.at_most)

    def _list_pages(self) -> int:
        run = self.run
        share = min((self._new + self._stored) / max(run.total, 1), 1)
        if run.uses_api:
            return ceil(run.total * share / PAGE_SIZES[0])
        if run.freshness.has_all_updates:
            return 0
        return int(run.open_count * share / PAGE_SIZE)

    def _further_merges(self, scale: float) -> float:
        """Return how many more merge commits there are than the sample suggests.

        The sample is of the newest pull requests, of which unusually many are still open.
        """
        run, read = self.run, self.run.pulls_read
        if "commits" not in run.arguments.follow:
            return 0
        # A clone and the API both give merge commits at next to no cost.
        if run.git or run.uses_api:
            return 0
        if not run.selection.walks_every_number:
            return 0
        if not run.total:
            return 0
        closed = self._new * (1 - run.open_count / run.total)
        # Until a few closed ones have been read, assume that four in five were merged.
        merged = closed * (read["merged"] + 4) / (read["merged"] + read["closed"] + 5)
        return max(merged - read["merged"] * scale, 0)

    def _cost_of_links(self, frontier: Frontier, hop: int, pulls_left: int) -> float:
        lowest = frontier.lowest_selected() or 0
        cost = 0.0
        for ref in links_to_request(self.run, frontier, hop):
            if pulls_left and self._will_be_selected(ref, lowest, pulls_left):
                continue
            if self.run.uses_api:
                cost += 1 / BATCH_SIZES[ref.kind]
            else:
                cost += _LINKED_PULL_COST if ref.kind == "pull" else 1
        return cost

    def _will_be_selected(self, ref: Ref, lowest: int, pulls_left: int) -> bool:
        """Whether a linked pull request is likely among those that the crawl has yet to read."""
        selection = self.run.selection
        if ref.kind != "pull":
            return False
        if not self.run.is_own(ref):
            return False
        if not selection.has_number(ref.number):
            return False
        if selection.walks_every_number:
            return True
        return 0 < lowest - ref.number <= pulls_left * self._numbers_per_pull

    def _say(self, left: float, *, has_further_links: bool = False) -> None:
        """Log that `left` requests remain, unless the last forecast still holds."""
        # One more request ends every run, to check that the repository is still there.
        left = ceil(left) + 1
        total = self.run.report.requests + left
        if abs(total - self._last) <= _TOLERANCE * self._last:
            return
        heading = "New forecast" if self._last else "Forecast"
        self._last = total
        amount = f"{counted(total, 'request')} in all"
        if self.delay():
            amount += f", with {duration(left * self.delay())} to go"
        if has_further_links:
            further = "Further links are counted when they are reached."
            logger.info("%s: at least %s. %s", heading, amount, further)
        else:
            logger.info("%s: about %s.", heading, amount)
