"""Tells the user how many requests a crawl will take, and how long.

Nothing says how much a pull request links to before it is read. So the links are forecast from the
first pull requests, and the forecast is given again whenever later ones change it by much.
"""

import logging
from collections.abc import Callable, Container, Iterable
from math import ceil, inf

from prcrawl.api.reading import BATCH_SIZES
from prcrawl.plan.follow import links_to_request
from prcrawl.plan.run import Run
from prcrawl.store.frontier import Frontier
from prcrawl.times import duration
from prcrawl.words import counted

logger = logging.getLogger(__name__)

_FIRST_SAMPLE = 20
# A new forecast is given only if it differs from the last by more than this share.
_TOLERANCE = 0.1
# Pull requests that others link to are often long ones, whose pages take further requests.
_PAGE_COSTS = {"pull": 1.2, "issue": 1, "commit": 1}
# About this share of the pull requests that are no longer open were merged.
_MERGED_SHARE = 0.8
# If a crawl will take longer than this, the user is told how to shorten it.
_LONG_SECONDS = 120


class Forecast:
    def __init__(self, run: Run, delay: Callable[[], float]) -> None:
        """`delay` gives the seconds per request."""
        self.run = run
        self.delay = delay
        self._requests_before = run.report.requests
        self._next_sample: float = _FIRST_SAMPLE
        self._last = 0
        self._stored, self._to_reread, _ = Frontier(run.store, run.selection).count_selected()
        # With no list of updates, nothing vouches for the stored pull requests of a release.
        is_unvouched = run.arguments.is_for_release and not run.has_list_of_updates
        if is_unvouched or run.arguments.refresh == "all":
            self._to_reread = self._stored
        self._to_read = max(self._count_selection() - self._stored, 0) + self._to_reread

    def announce(self) -> None:
        """Say what is known before any pull request is read."""
        run = self.run
        if run.repository.total is None:
            logger.info("%s does not say how many pull requests it has.", run.repo)
        else:
            total = counted(run.total, "pull request")
            logger.info("%s has %s, %s of them open.", run.repo, total, f"{run.open_count:,}")
        if self._stored:
            what = "only what is new or may have changed"
            if self._to_reread == self._stored:
                what = "them again"
            logger.info(
                "The store has %s of those asked for. This run reads %s.", f"{self._stored:,}", what
            )
        if run.selection.has_dates:
            logger.info("A forecast will follow, once the first few have been read.")
            return
        seconds = self._to_read * self.delay()
        if self._to_read:
            reading = f"Reading {counted(self._to_read, 'pull request')}"
            if seconds:
                reading += f" takes at least {duration(seconds)}"
            logger.info("%s. A forecast of the whole crawl will follow.", reading)
        if seconds > _LONG_SECONDS:
            advice = "Ctrl-C keeps what has been read, and the same command goes on."
            if run.selection.walks_every_number:
                advice += " -a limit=20 reads only the newest 20."
            logger.info(advice)

    def after_pulls(self) -> None:
        """Forecast from the pull requests read so far, each time that their number has doubled."""
        run, selection = self.run, self.run.selection
        # With `limit`, the cost of those that do not match is spread over those that do.
        read = run.selected_read if selection.limit else run.pulls_read
        if read < self._next_sample:
            return
        if run.progress.total is None:
            return
        self._next_sample = 2 * read
        left = max(run.progress.total - run.progress.done, len(selection.extra) - read)
        left = max(min(left, self._to_read - read), 0)
        numbers_per_pull = run.highest_known / run.total if run.total else 1
        # Without a list, the other numbers are tried too.
        usual_cost = 1 if run.heads or run.uses_api or selection.numbers else numbers_per_pull
        # Usual ones are added, since one long timeline would weigh too much in a small sample.
        spent = run.report.requests - self._requests_before
        cost = (spent + usual_cost * _FIRST_SAMPLE) / (read + _FIRST_SAMPLE)
        frontier = Frontier(run.store, selection)
        known, _, lowest = frontier.count_selected()
        if run.arguments.depth:
            frontier.extend(1, run.arguments.follow, run.only_repo)
        # Only a new pull request is expected to bring new links.
        scale = 1 + max(left - self._to_reread, 0) / max(known, 1)
        if selection.walks_every_number:
            links = self._cost_of_links(frontier, 1, range(lowest)) * scale
            links += self._further_merges(scale)
        else:
            span = int(left * numbers_per_pull)
            links = self._cost_of_links(frontier, 1, range(lowest - span, lowest)) * scale
        self._say(left * cost + links, has_further_links=run.arguments.depth > 1)

    def before_links(self, frontier: Frontier, hop: int) -> None:
        """Forecast again, now that the links of this hop can be counted."""
        self._next_sample = inf
        links = self._cost_of_links(frontier, hop, ())
        self._say(links, has_further_links=links > 0 and hop < self.run.arguments.depth)

    def _count_selection(self) -> int:
        """Return how many pull requests will be read at most, dates aside."""
        run, selection = self.run, self.run.selection
        highest = max(run.highest_known, run.total)
        total = run.total or highest
        # Where the numbers are not known, as many others give a shard its share.
        numbers: Iterable[int] = range(run.open_count if selection.state == "open" else total)
        if selection.is_only_extra:
            numbers = selection.extra
        elif selection.numbers:
            numbers = run.heads or selection.numbers.descending(highest)
        return min(sum(map(selection.has_number, numbers)), total, selection.at_most)

    def _cost_of_links(self, frontier: Frontier, hop: int, to_come: Container[int]) -> float:
        """`to_come` has the numbers that the crawl is likely to select yet, which cost no more."""
        run, cost = self.run, 0.0
        for ref in links_to_request(run, frontier, hop):
            is_own_pull = ref.kind == "pull" and run.is_own(ref)
            if is_own_pull and ref.number in to_come and run.selection.has_number(ref.number):
                continue
            cost += 1 / BATCH_SIZES[ref.kind] if run.uses_api else _PAGE_COSTS[ref.kind]
        return cost

    def _further_merges(self, scale: float) -> float:
        """Return how many more merge commits there are than the sample suggests.

        The sample is of the newest pull requests, of which unusually many are still open.
        """
        run = self.run
        # A clone and the API both give merge commits at next to no cost.
        if run.git or run.uses_api or "commits" not in run.arguments.follow:
            return 0
        not_open = len(run.state.open_numbers()) * scale - run.open_count
        return max(not_open, 0) * _MERGED_SHARE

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
