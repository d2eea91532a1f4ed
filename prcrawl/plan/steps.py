"""The order of a run's work: the lists, git, the pull requests, their links, and the checks."""

import logging
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime, timedelta
from time import monotonic

from scrapy.settings import BaseSettings

from prcrawl.api.reading import BATCH_SIZES
from prcrawl.plan.discover_api import ApiDiscovery
from prcrawl.plan.discover_html import HtmlDiscovery
from prcrawl.plan.follow import follow
from prcrawl.plan.forecast import Forecast
from prcrawl.plan.release import Release
from prcrawl.plan.repo_checks import recheck
from prcrawl.plan.requests import ItemRequest, PlanRequest, ReplayRequest, Steps, UpdatesRequest
from prcrawl.plan.run import Run
from prcrawl.plan.use_git import open_clone, read_site_refs, update_from_clone
from prcrawl.store.frontier import Frontier
from prcrawl.times import now, shifted

# Batches are sent in slices of about this many downloads, so that a repository which has vanished
# is noticed soon.
_SLICE = 20
# A replayed page needs no download, and counts as this share of one.
_REPLAY_COST = 0.2
# After a round that took longer than this, its first reads are old, so a quick one checks them.
_LONG_SECONDS = 60
_MOST_ROUNDS = 3
# Each run reads this share of the oldest reads again, since no list shows a reference from outside
# or a deletion. With no list of updates, that is also how most other changes are found.
_OLDEST_SHARE = 0.005
_OLDEST_SHARE_WITHOUT_LIST = 0.02


def run_steps(
    run: Run, given_name: str, settings: BaseSettings, delay: Callable[[], float]
) -> Steps[None]:
    """Yield all the requests of a run. `given_name` is the repository's name as it was typed."""
    forecast = None
    for round_number in range(_MOST_ROUNDS):
        if round_number:
            run.begin_round()
        began, waits = monotonic(), run.report.waits["count"]
        yield from read_updates(run)
        yield from read_site_refs(run, is_enabled=settings.getbool("PRCRAWL_USE_REFS"))
        yield from open_clone(run, given_name)
        release = Release(run) if run.arguments.is_for_release else None
        run.store.extent = "all" if run.selection.walks_every_number else "some"
        discovery = _discovery(run, settings)
        if forecast is None:
            _suspect_old_reads(run)
            forecast = Forecast(run, discovery.highest, delay)
            forecast.announce()
        yield from _in_slices(run, _read_pages(run, discovery, release, forecast), forecast)
        run.report.checked_at = run.freshness.began

        is_long = monotonic() - began > _LONG_SECONDS or run.report.waits["count"] > waits
        if not (discovery.may_find_more or (is_long and _can_check_again(run))):
            break
    _conclude(run, discovery)


def _discovery(run: Run, settings: BaseSettings) -> ApiDiscovery | HtmlDiscovery:
    if run.arguments.source == "api":
        return ApiDiscovery(run)
    return HtmlDiscovery(run, settings.getint("PRCRAWL_PROBE_MISSES"))


def _can_check_again(run: Run) -> bool:
    """Whether the gate can rest on this run, and a list can vouch for what it has read."""
    if not (run.report.is_whole or run.arguments.branch) or run.arguments.refresh == "none":
        return False
    return run.arguments.source == "api" or run.freshness.has_all_updates


def _suspect_old_reads(run: Run) -> None:
    """Have the pages that have gone unread for longest read again."""
    if run.arguments.refresh != "auto" or not run.state.run == run.state.first_run > 1:
        return
    if run.selection.is_only_extra:
        return
    frontier = Frontier(run.store, run.selection)
    frontier.extend(1, {"pulls", "issues", *run.arguments.follow}, None)
    has_list = run.arguments.source == "api" or run.freshness.has_all_updates
    run.freshness.suspect_oldest_reads(_OLDEST_SHARE if has_list else _OLDEST_SHARE_WITHOUT_LIST)


def _read_pages(
    run: Run, discovery: ApiDiscovery | HtmlDiscovery, release: Release | None, forecast: Forecast
) -> Steps[None]:
    if not run.selection.is_only_extra:
        yield from discovery.steps()
    if release:
        yield from release.steps()
    yield from update_from_clone(run)
    yield from follow(run, forecast.before_links)
    if run.pages_due or not run.selection.is_only_extra:
        yield from recheck(run)


def _in_slices(run: Run, steps: Steps[None], forecast: Forecast) -> Steps[None]:
    for batch in steps:
        for part in _slices(batch, run.arguments.source):
            yield part
            forecast.after_pulls()
            if run.held_pages or run.breaker.needs_recheck:
                yield from recheck(run)


def _conclude(run: Run, discovery: ApiDiscovery | HtmlDiscovery) -> None:
    store = run.store
    if store.pulls_on_site and run.latest.total is not None:
        # Some may have been deleted during the run. New ones wait for the next.
        store.pulls_on_site = min(store.pulls_on_site, run.latest.total)
    run.report.failures += discovery.conclude()
    run.report.pulls_on_site = store.pulls_on_site
    run.check_named_numbers()


def _slices(batch: Sequence[PlanRequest], source: str) -> Iterator[Sequence[PlanRequest]]:
    start, downloads = 0, 0.0
    for end, request in enumerate(batch, 1):
        if source == "api" and isinstance(request, ItemRequest) and request.ref.kind != "pull":
            # One query reads many issues or commits.
            downloads += 1 / BATCH_SIZES["issue"]
        else:
            downloads += _REPLAY_COST if isinstance(request, ReplayRequest) else 1
        if downloads >= _SLICE or end == len(batch):
            yield batch[start:end]
            start, downloads = end, 0


logger = logging.getLogger(__name__)

# An address may make 60 such requests an hour, and other repositories need some of them.
_MOST_PAGES = 30
# The list is asked to go back this much further, in case our clock is ahead of the site's.
_CLOCK_ALLOWANCE = timedelta(days=1)


def read_updates(run: Run) -> Steps[None]:
    """Mark the stored pages that have changed, and note that the rest have not."""
    if run.arguments.source != "html" or run.arguments.refresh == "none":
        return
    run.freshness.note_no_longer_open(filter(run.open_list.lacks, run.state.open_numbers()))
    if run.freshness.oldest_check and not run.selection.has_few_numbers:
        yield from _read_list(run, run.freshness.oldest_check)


def _read_list(run: Run, oldest_check: str) -> Steps[None]:
    freshness, since = run.freshness, shifted(oldest_check, -_CLOCK_ALLOWANCE)
    listed_from, why = None, "it is too long"
    for page_number in range(1, _MOST_PAGES + 1):
        request = UpdatesRequest(repo=run.repo, since=since, page=page_number)
        yield [request]
        if (page := request.result) is None:
            why = request.failure.detail
            break
        if page.served_at:
            freshness.skew = datetime.fromisoformat(page.served_at) - datetime.fromisoformat(now())
        freshness.note_listed(page.rows)
        if run.arguments.change and page.rows:
            # Any newer item may mention the change, which only the change's own page would show.
            freshness.note_no_other_updates(page.rows[0].updated_at)
            return
        listed_from = page.rows[-1].updated_at if page.rows else listed_from
        if not page.next_cursor or (listed_from or "") < freshness.earliest_unseen(oldest_check):
            freshness.note_no_other_updates(None)
            return
    if listed_from:
        freshness.note_no_other_updates(listed_from)
    logger.warning(
        "The list of updates cannot be had in full (%s), so a new label or comment on a closed "
        "pull request may be missed. The oldest read is of %s, and -a refresh=all renews all.",
        why,
        oldest_check,
    )
