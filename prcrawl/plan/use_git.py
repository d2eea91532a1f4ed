"""The plan's steps that use git: the site's list of refs, and the clone."""

import logging
from dataclasses import replace
from itertools import islice

from prcrawl.changes.history import History
from prcrawl.errors import PrcrawlError
from prcrawl.git.reader import CloneReader
from prcrawl.items import Cause, Commit
from prcrawl.pages.commit import Branches
from prcrawl.plan.release import ends_of_range
from prcrawl.plan.requests import BATCH_SIZE, CloneRequest, RefsRequest, ReplayRequest, Steps
from prcrawl.plan.run import Run
from prcrawl.store.commit_graph import Refs, StoredGraph, load_refs, save_refs

logger = logging.getLogger(__name__)


def read_site_refs(run: Run, *, is_enabled: bool) -> Steps[None]:
    """Request the list of refs, if the search for numbers or the clone can use it."""
    is_for_search = is_enabled and not run.uses_api and not run.selection.has_few_numbers
    stored = load_refs(run.store)
    if not (is_for_search or run.arguments.git or stored):
        return
    request = RefsRequest(repo=run.repo)
    yield [request]
    if request.failure.cause == Cause.ROBOTS and run.arguments.git == "clone":
        raise PrcrawlError(f"robots.txt forbids cloning {run.repo}; give a clone with -a git=PATH")
    refs = run.site_refs = request.result
    run.refs_error = request.error
    if stored:
        _compare_with_site(run, stored)
    if not is_for_search:
        return
    if refs and len({*refs.pull_heads, *run.freshness.listed}) >= max(run.total, 1):
        run.heads = refs.pull_heads
        if not run.freshness.has_all_updates:
            run.freshness.note_heads(run.heads)
    elif run.repository.total != 0:
        why = "it has fewer pull requests than the site counts" if refs else request.failure.detail
        logger.info("The list of refs cannot be used (%s), so every number is tried.", why)


def _compare_with_site(run: Run, stored: Refs) -> None:
    """Note which branches of the stored graph have moved on the site, or that this is not known."""
    if run.site_refs:
        on_site = run.site_refs.branches
        stored.moved = [name for name, sha in stored.branches.items() if on_site.get(name) != sha]
        if run.git and run.arguments.git != "clone":
            # The user's clone cannot be fetched, so the answers give the last time it was current.
            if not stored.moved:
                stored.read_at = run.freshness.began
            # A busy trunk moves during every long crawl, so no rerun would clear that doubt.
            stored.moved = [name for name in stored.moved if name != stored.trunk]
    # A clone that this run has opened was current when the run began.
    stored.may_have_moved = not (run.site_refs or run.git)
    save_refs(run.store, stored)


def open_clone(run: Run) -> Steps[None]:
    """Fetch prcrawl's own clone or check the user's, and save its commits, branches and tags."""
    if not run.arguments.git:
        return
    is_own = run.arguments.git == "clone"
    # With no pull request there is nothing to look up, and an empty repository has no clone.
    if is_own and run.repository.total == 0 and not run.arguments.is_for_release:
        return
    if run.git:
        # A later round fetches prcrawl's own clone again, since any ref may be new.
        if not is_own:
            return
        if not run.site_refs:
            return
    run.close_clone()
    request = CloneRequest(repo=run.repo)
    run.progress.begin("Reading the clone")
    yield [request]
    if request.result is None:
        raise PrcrawlError(request.failure.detail)
    run.git = request.result
    _save_graph(run, run.git, is_own=is_own)


def _save_graph(run: Run, git: CloneReader, *, is_own: bool) -> None:
    clone, branches, revs = git.clone, run.arguments.branch, run.arguments.revs
    refs = Refs(read_at=run.freshness.began, run=run.state.run, staleness=clone.staleness)
    if clone.staleness:
        refs.fetch_command = clone.fetch_command
    # Fetching prcrawl's own clone has compared it.
    if run.refs_error and not is_own:
        why = run.refs_error.detail
        refs.why_not_compared = f"the clone could not be compared with the site's refs ({why})"
    ends = ends_of_range(git, revs) if revs else []
    if isinstance(sha := run.arguments.change, str) and (found := git.find(sha)):
        ends = [found]
    if History(run.store, clone, git.objects).save(refs, branches or (), ends):
        has_landed = StoredGraph(run.store).of_pull
        run.freshness.note_no_longer_open(filter(has_landed, run.state.open_numbers()))


def branches_of(run: Run, git: CloneReader, sha: str) -> Branches | None:
    """Return what `/branch_commits` would say of a commit, or None if the clone cannot tell."""
    graph = StoredGraph(run.store)
    if graph.refs.staleness:
        return None
    if not git.find(sha):
        return None
    commit, trunk = graph.find(sha), graph.refs.trunk
    if commit is None:
        return Branches([], None, [], readable=True)
    names = graph.branches_of(commit)
    pulls = [run.pull(commit.pull).id] if commit.pull else []
    return Branches(names, trunk if trunk in names else None, pulls, readable=True)


def update_from_clone(run: Run) -> Steps[None]:
    """Add what the clone knows to the stored pages that this round did not read."""
    if run.git is None:
        return
    ids = run.state.pulls_for_clone(run.freshness.began)
    run.progress.begin("Files and commits", len(ids))
    remaining = iter(ids)
    while batch := list(islice(remaining, BATCH_SIZE)):
        requests = []
        for page in filter(None, map(run.state.page, batch)):
            before = replace(page, record=replace(page.record))
            run.git.add_changes(page)
            if page != before:
                requests.append(ReplayRequest(page))
            run.progress.advance()
        yield requests
    yield from _update_branches_of_commits(run, run.git)
    History(run.store, run.git.clone, run.git.objects).measure_pulls()


def _update_branches_of_commits(run: Run, git: CloneReader) -> Steps[None]:
    for page in filter(None, map(run.state.page, run.state.own_commits_with_branches())):
        commit = page.record
        assert isinstance(commit, Commit)
        branches = branches_of(run, git, commit.sha)
        if branches and branches.names != commit.branches:
            commit.branches, commit.default_branch = branches.names, branches.default
            commit.pulls = commit.pulls or branches.pulls
            yield [ReplayRequest(page)]
