"""The order of a run's work: git, the pull requests, their links, and the closing checks."""

from collections.abc import Callable, Iterator, Sequence

from scrapy.settings import BaseSettings

from prcrawl.api.reading import BATCH_SIZES
from prcrawl.plan.discover_api import ApiDiscovery
from prcrawl.plan.discover_html import HtmlDiscovery
from prcrawl.plan.follow import follow
from prcrawl.plan.forecast import Forecast
from prcrawl.plan.release import Release
from prcrawl.plan.repo_checks import recheck
from prcrawl.plan.requests import ItemRequest, PlanRequest, ReplayRequest, Steps
from prcrawl.plan.run import Run
from prcrawl.plan.use_git import clone_problems, open_clone, read_site_refs, update_from_clone
from prcrawl.store.frontier import Frontier
from prcrawl.store.staleness import mark_oldest_reads

# Batches are sent in slices of about this many downloads, so that a repository which has vanished
# is noticed soon.
_SLICE = 20
# A replayed page needs no download, and counts as this share of one.
_REPLAY_COST = 0.2


def run_steps(
    run: Run, given_name: str, settings: BaseSettings, delay: Callable[[], float]
) -> Steps[None]:
    """Yield all the requests of a run. `given_name` is the repository's name as it was typed."""
    arguments = run.arguments
    yield from read_site_refs(run, is_enabled=settings.getbool("PRCRAWL_USE_REFS"))
    is_for_release = bool(arguments.branch or arguments.revs)
    # With no pull request there is nothing to look up, and an empty repository has no clone.
    is_clone_needless = arguments.git == "clone" and run.repository.total == 0
    if arguments.git and (is_for_release or not is_clone_needless):
        yield from open_clone(run, given_name)
    else:
        # The pages that this run reads anew will lack their landings.
        run.store.git_fingerprint = None
    release = Release(run) if is_for_release else None
    run.store.extent = "all" if run.selection.walks_every_number else "some"
    _mark_old_reads(run)
    misses = settings.getint("PRCRAWL_PROBE_MISSES")
    discovery = ApiDiscovery(run) if arguments.source == "api" else HtmlDiscovery(run, misses)
    forecast = Forecast(run, discovery.highest, delay)
    forecast.announce()
    for batch in _read_pages(run, discovery, release, forecast):
        for part in _slices(batch, arguments.source):
            yield part
            forecast.after_pulls()
            if run.held_pages or run.breaker.needs_recheck:
                yield from recheck(run)
    run.report.pulls_on_site = run.store.pulls_on_site
    run.report.failures += [*discovery.problems(), *clone_problems(run)]
    run.check_named_numbers()


def _mark_old_reads(run: Run) -> None:
    """Have a later run read again the pages that have gone unread for longest."""
    if run.arguments.refresh == "auto" and run.state.run == run.state.first_run > 1:
        frontier = Frontier(run.store, run.selection)
        frontier.extend(1, {"pulls", "issues", *run.arguments.follow}, None)
        mark_oldest_reads(frontier)


def _read_pages(
    run: Run, discovery: ApiDiscovery | HtmlDiscovery, release: Release | None, forecast: Forecast
) -> Steps[None]:
    if not run.selection.is_only_extra:
        yield from discovery.steps()
    if release:
        yield from release.steps()
    yield from update_from_clone(run)
    yield from follow(run, forecast.before_links)
    yield from recheck(run)
    if (yield from discovery.catch_up()):
        yield from follow(run, forecast.before_links)
        yield from recheck(run)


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
