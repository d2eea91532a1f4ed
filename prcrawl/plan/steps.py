"""The order of a run's work: the lists, git, the pull requests, their links, and the checks."""

import logging
from collections.abc import Callable, Sequence
from datetime import datetime, timedelta
from time import monotonic

from scrapy.settings import BaseSettings

from prcrawl.api.reading import BATCH_SIZES
from prcrawl.items import Cause
from prcrawl.plan.discover_api import find_through_api
from prcrawl.plan.discover_html import HtmlDiscovery
from prcrawl.plan.follow import follow
from prcrawl.plan.forecast import Forecast
from prcrawl.plan.release import Release
from prcrawl.plan.repo_checks import recheck
from prcrawl.plan.requests import ItemRequest, PlanRequest, Steps, UpdatesRequest
from prcrawl.plan.run import Run
from prcrawl.plan.use_git import open_clone, read_site_refs, update_from_clone
from prcrawl.store.frontier import Frontier
from prcrawl.times import now, shifted
from prcrawl.urls import Ref
from prcrawl.urls.site import pulls_path

logger = logging.getLogger(__name__)

# Batches are sent in slices of about this many downloads, so that a repository which has vanished
# is noticed soon.
_SLICE = 20
# After a round that took longer than this, its first reads are old, so a quick one checks them.
_LONG_SECONDS = 60
_MOST_ROUNDS = 3
# Each run reads this share of the oldest reads again, since no list shows a reference from outside
# or a deletion. With no list of updates, that is also how most other changes are found.
_OLDEST_SHARE = 0.005
_OLDEST_SHARE_WITHOUT_LIST = 0.02
# An address may make 60 requests an hour for lists of updates, and other repositories need some.
_MOST_UPDATE_PAGES = 30
# That list is asked to go back this much further, in case our clock is ahead of the site's.
_CLOCK_ALLOWANCE = timedelta(days=1)

_INSTEAD_OF_A_PULL = {
    Cause.ISSUE: "is an issue",
    Cause.DISCUSSION: "is a discussion",
    Cause.MOVED: "is an issue that was moved to another repository",
    Cause.ROBOTS: "is forbidden by robots.txt",
    Cause.LEGAL: "is withheld for legal reasons",
}


def run_steps(run: Run, settings: BaseSettings, delay: Callable[[], float]) -> Steps[None]:
    """Yield all the requests of a run."""
    for round_number in range(_MOST_ROUNDS):
        if round_number:
            run.begin_round()
        began, waits = monotonic(), run.report.waits["count"]
        yield from _find_updates(run)
        yield from read_site_refs(run, is_enabled=settings.getbool("PRCRAWL_USE_REFS"))
        yield from open_clone(run)
        release = Release(run) if run.arguments.is_for_release else None
        run.store.extent = "all" if run.selection.walks_every_number else "some"
        if not round_number:
            _suspect_old_reads(run)
            forecast = Forecast(run, delay)
            forecast.announce()
        for batch in _read_pages(run, settings, release, forecast):
            for part in _slices(run, batch):
                yield part
                forecast.after_pulls()
                if run.held_pages or run.breaker.needs_recheck:
                    yield from recheck(run)
        run.report.checked_at = run.freshness.began
        was_long = monotonic() - began > _LONG_SECONDS or run.report.waits["count"] > waits
        if not _needs_another_round(run, was_long=was_long):
            break
    _conclude(run)


def _needs_another_round(run: Run, *, was_long: bool) -> bool:
    # Through the API, those that were opened during the run wait for the next.
    if run.has_searched_all and not run.uses_api and run.latest_total > run.total:
        return True
    if not was_long:
        return False
    if run.arguments.refresh == "none":
        return False
    if not run.has_list_of_updates:
        return False
    # The gate rests only on a crawl of a branch or of everything.
    return bool(run.arguments.branch or run.report.is_whole)


def _find_updates(run: Run) -> Steps[None]:
    """Mark the stored pages that have changed, and note that the rest have not."""
    freshness, oldest_check = run.freshness, run.freshness.oldest_check
    if run.uses_api:
        return
    if run.arguments.refresh == "none":
        return
    freshness.note_no_longer_open(filter(run.open_list.lacks, run.state.open_numbers()))
    if not oldest_check:
        return
    if run.selection.has_few_numbers:
        return
    since = shifted(oldest_check, -_CLOCK_ALLOWANCE)
    listed_from, why = "", "it is too long"
    for page_number in range(1, _MOST_UPDATE_PAGES + 1):
        request = UpdatesRequest(repo=run.repo, since=since, page=page_number)
        yield [request]
        if (page := request.result) is None:
            why = request.failure.detail
            break
        if page.served_at:
            freshness.skew = datetime.fromisoformat(page.served_at) - datetime.fromisoformat(now())
        freshness.note_listed(page.rows)
        if page.rows:
            if run.arguments.change:
                # Any newer item may mention the change, which only its own page would show.
                freshness.note_no_other_updates(page.rows[0].updated_at)
                return
            listed_from = page.rows[-1].updated_at or ""
        if not page.next_cursor or listed_from < freshness.earliest_unseen(oldest_check):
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


def _suspect_old_reads(run: Run) -> None:
    """Have the pages that have gone unread for longest read again."""
    if run.arguments.refresh != "auto":
        return
    if run.selection.is_only_extra:
        return
    if run.state.run == 1:
        return
    # A run that resumes another goes on with the pages that were chosen then.
    if run.state.run != run.state.first_run:
        return
    frontier = Frontier(run.store, run.selection)
    frontier.extend(1, {"pulls", "issues", *run.arguments.follow}, None)
    share = _OLDEST_SHARE if run.has_list_of_updates else _OLDEST_SHARE_WITHOUT_LIST
    run.freshness.suspect_oldest_reads(share)


def _read_pages(
    run: Run, settings: BaseSettings, release: Release | None, forecast: Forecast
) -> Steps[None]:
    if not run.selection.is_only_extra:
        if run.uses_api:
            yield from find_through_api(run)
        else:
            yield from HtmlDiscovery(run, settings.getint("PRCRAWL_PROBE_MISSES")).steps()
    if release:
        yield from release.steps()
    yield from update_from_clone(run)
    yield from follow(run, forecast.before_links)
    if run.pages_due or not run.selection.is_only_extra:
        yield from recheck(run)


def _slices(run: Run, batch: Sequence[PlanRequest]) -> Steps[None]:
    start, downloads = 0, 0.0
    for end, request in enumerate(batch, 1):
        if isinstance(request, ItemRequest):
            # One query of the API reads many issues or commits.
            downloads += 1 / BATCH_SIZES[request.ref.kind] if run.uses_api else 1
        if downloads >= _SLICE or end == len(batch):
            yield batch[start:end]
            start, downloads = end, 0


def _conclude(run: Run) -> None:
    store = run.store
    if store.pulls_on_site is not None:
        # Some may have been deleted during the run. New ones wait for the next.
        deleted = max(0, store.pulls_on_site - run.latest_total)
        store.pulls_on_site -= deleted
        if run.has_searched_all:
            store.shortfall = max(0, store.shortfall - deleted)
    elif run.has_searched_all:
        detail = "the list page could not be read, so nothing shows that all were found"
        run.note_problem(None, pulls_path(run.repo), Cause.LAYOUT, detail)
    # A number that was named by itself must be a pull request.
    named = filter(run.selection.has_number, sorted(run.selection.named_numbers))
    for ref in map(run.pull, named):
        if (cause := _found_at(run, ref)) != Cause.PULL:
            detail = f"it {_INSTEAD_OF_A_PULL.get(cause, 'does not exist')}"
            run.note_problem(ref.id, ref.path, cause, detail)


def _found_at(run: Run, ref: Ref) -> Cause:
    """Return what a number turned out to be. If the run did not find out, the user is believed."""
    if absence := run.state.absence(ref.id):
        return absence.cause
    if item := run.state.item(ref.id):
        return Cause(item.kind)
    if run.selection.limit:
        return Cause.PULL
    if run.state.failure(ref.id):
        return Cause.PULL
    if run.selection.since and ref.number < run.state.highest_number():
        # The search ended at the date, before it came down to this number.
        return Cause.PULL
    return Cause.NOT_FOUND
