"""Tells the user how many requests a crawl will take, and how long.

Nothing says how much a pull request links to before it is read. So the links are forecast from the
first pull requests, and the forecast is given again whenever later ones change it by much.
"""

import logging
from collections import Counter
from collections.abc import Callable
from math import ceil, inf

from prcrawl.api.client import PAGE_SIZES
from prcrawl.api.reading import BATCH_SIZES
from prcrawl.plan.follow import links_to_request
from prcrawl.plan.open_list import PAGE_SIZE
from prcrawl.plan.run import Run
from prcrawl.store.frontier import Frontier
from prcrawl.times import duration
from prcrawl.urls import Ref, same_repo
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
        self._is_api = run.arguments.source == "api"
        self._highest = max(highest, run.repository.total or 0)
        self._requests_before = run.report.requests
        self._next_sample: float = _FIRST_SAMPLE
        self._last: float | None = None
        self._stored, stale = Frontier(run.store, run.selection).count_selected()
        self._new = max(self._count_selection() - self._stored, 0)
        self._reads_all = run.arguments.refresh == "all"
        if run.selection.is_for_release and not self._is_api:
            self._reads_all |= not run.freshness.has_all_updates
        self._to_read = self._new + (self._stored if self._reads_all else stale)

    def announce(self) -> None:
        """Say what is known before any pull request is read."""
        run, selection, repository = self.run, self.run.selection, self.run.repository
        if repository.total is None:
            logger.info("%s does not say how many pull requests it has.", run.repo)
        else:
            total = counted(repository.total, "pull request")
            logger.info(
                "%s has %s, %s of them open.", run.repo, total, f"{repository.open_count or 0:,}"
            )
        requests = self._to_read * self._assumed_cost() + self._list_pages()
        follows = run.arguments.follow and run.arguments.depth
        if self._stored:
            what = "them again" if self._reads_all else "only what is new or may have changed"
            stored = f"{self._stored:,}"
            logger.info("The store has %s of those asked for. This run reads %s.", stored, what)
        if selection.has_dates:
            logger.info("A forecast will follow, once the first few have been read.")
        elif not follows:
            self._say(requests)
        elif self._to_read:
            logger.info(
                "Reading %s%s. A forecast that includes what they link to will follow.",
                counted(self._to_read, "pull request"),
                f" takes {duration(requests * self.delay())}" if self.delay() else "",
            )
        if requests * self.delay() > _LONG_SECONDS and not selection.has_dates:
            advice = " -a limit=20 reads only the newest 20." * selection.walks_every_number
            logger.info("Ctrl-C keeps what has been read, and the same command goes on.%s", advice)

    def after_pulls(self) -> None:
        """Forecast from the pull requests read so far, each time that their number has doubled."""
        run = self.run
        # With `limit`, the cost of those that do not match is spread over those that do.
        read = run.selected_read if run.selection.limit else run.pulls_read.total()
        if read < self._next_sample or run.progress.total is None:
            return
        self._next_sample = 2 * read
        left = self._pulls_left(read)
        cost = (run.report.requests - self._requests_before) / read
        if not run.selection.limit or run.selection.state in ("all", "open"):
            # One long timeline would weigh too much in a small sample.
            cost = (cost * read + self._assumed_cost() * _FIRST_SAMPLE) / (read + _FIRST_SAMPLE)
        frontier = Frontier(run.store, run.selection)
        known, _ = frontier.count_selected()
        frontier.extend(1, run.arguments.follow, run.only_repo)
        links = self._cost_of_links(frontier, 1, left) if run.arguments.depth else 0
        # Only a new pull request is expected to bring new links.
        scale = 1 + max(left - (self._to_read - self._new), 0) / max(known, 1)
        self._say(left * cost + links * scale + self._further_merges(scale), hop=1)

    def before_links(self, frontier: Frontier, hop: int) -> None:
        """Forecast again, now that the links of this hop can be counted."""
        self._next_sample = inf
        links = self._cost_of_links(frontier, hop, 0)
        self._say(links, hop=hop if links else None)

    def _count_selection(self) -> int:
        """Return how many pull requests will be read at most, dates aside."""
        run, selection = self.run, self.run.selection
        heads, total = run.heads, run.repository.total or self._highest
        if selection.is_only_extra:
            count = len(selection.extra)
        elif selection.numbers:
            numbers = selection.numbers.descending(self._highest)
            count = min(sum(not heads or number in heads for number in numbers), total)
        elif selection.state == "open":
            count = run.repository.open_count or 0
        else:
            count = total
        count = ceil(count / (selection.shard.count if selection.shard else 1))
        return min(count, selection.limit or count)

    def _assumed_cost(self) -> float:
        """Return the requests for each pull request. Without refs, other numbers are tried too."""
        total = self.run.repository.total
        is_direct = self._is_api or self.run.heads or self.run.selection.numbers
        return 1 if is_direct or not total else self._highest / total

    def _list_pages(self) -> int:
        run, total = self.run, self.run.repository.total or 0
        share = min((self._new + self._stored) / max(total, 1), 1)
        if self._is_api:
            return ceil(total * share / PAGE_SIZES[0])
        if run.freshness.has_all_updates:
            return 0
        return int((run.repository.open_count or 0) * share / PAGE_SIZE)

    def _pulls_left(self, read: int) -> int:
        progress = self.run.progress
        in_phase = self._to_read if progress.total is None else progress.total - progress.done
        return max(
            min(self._to_read - read, max(in_phase, len(self.run.selection.extra) - read)), 0
        )

    def _further_merges(self, scale: float) -> float:
        """Return how many more merge commits there are than the sample suggests.

        The sample is of the newest pull requests, of which unusually many are still open.
        """
        run, read = self.run, self.run.pulls_read
        is_requested = "commits" in run.arguments.follow and not (run.git or self._is_api)
        if not (is_requested and run.selection.walks_every_number and run.repository.total):
            return 0
        closed = self._new * (1 - (run.repository.open_count or 0) / run.repository.total)
        # Until a few closed ones have been read, assume that four in five were merged.
        merged = closed * (read["merged"] + 4) / (read["merged"] + read["closed"] + 5)
        return max(merged - read["merged"] * scale, 0)

    def _cost_of_links(self, frontier: Frontier, hop: int, pulls_left: int) -> float:
        lowest = frontier.lowest_selected() or 0
        kinds = Counter(
            ref.kind
            for ref in links_to_request(self.run, frontier, hop)
            if not (pulls_left and self._will_be_selected(ref, lowest, pulls_left))
        )
        if self._is_api:
            return sum(count / BATCH_SIZES[kind] for kind, count in kinds.items())
        return kinds.total() + kinds["pull"] * (_LINKED_PULL_COST - 1)

    def _will_be_selected(self, ref: Ref, lowest: int, pulls_left: int) -> bool:
        """Whether a linked pull request is likely among those that the crawl has yet to read."""
        run = self.run
        if ref.kind != "pull" or not same_repo(ref.repo, run.repo):
            return False
        numbers_left = pulls_left * self._highest / (run.repository.total or self._highest)
        is_ahead = run.selection.walks_every_number or 0 < lowest - ref.number <= numbers_left
        return is_ahead and run.selection.has_number(ref.number)

    def _say(self, left: float, hop: int | None = None) -> None:
        """Log that `left` requests remain. They include the links up to `hop`, if it is given."""
        # One more request ends every run, to check that the repository is still there.
        left = ceil(left) + 1
        total, last = self.run.report.requests + left, self._last
        if last is not None and abs(total - last) <= _TOLERANCE * last:
            return
        self._last = total
        is_open_ended = hop is not None and hop < self.run.arguments.depth
        logger.info(
            "%s: %s %s in all%s.%s",
            "Forecast" if last is None else "New forecast",
            "at least" if is_open_ended else "about",
            counted(total, "request"),
            f", with {duration(left * self.delay())} to go" if self.delay() else "",
            " Further links are counted when they are reached." * is_open_ended,
        )
