"""The plan's steps that use git: the site's list of refs, and the clone."""

import logging
from dataclasses import replace
from itertools import islice

from prcrawl.errors import PrcrawlError
from prcrawl.git.reader import CloneReader
from prcrawl.git.refs import SiteRefs
from prcrawl.items import Cause, Commit
from prcrawl.plan.requests import BATCH_SIZE, CloneRequest, RefsRequest, ReplayRequest, Steps
from prcrawl.plan.run import Run
from prcrawl.store.commit_graph import Refs, landed_numbers, load_refs, save_graph, save_refs
from prcrawl.urls import Ref

logger = logging.getLogger(__name__)


def read_site_refs(run: Run, *, is_enabled: bool) -> Steps[None]:
    """Request the list of refs, if the search for numbers or the clone can use it."""
    arguments = run.arguments
    is_for_search = is_enabled and arguments.source == "html" and not run.selection.has_few_numbers
    stored = load_refs(run.store)
    if not (is_for_search or arguments.git or stored):
        return
    request = RefsRequest(repo=run.repo)
    yield [request]
    refs, error = request.result, request.error
    if error and error.cause == Cause.ROBOTS and arguments.git == "clone":
        raise PrcrawlError(f"robots.txt forbids cloning {run.repo}; give a clone with -a git=PATH")
    run.site_refs, run.refs_error = refs, error
    if refs and stored:
        stored.moved = _moved_branches(stored, refs)
        save_refs(run.store, stored)
    if not is_for_search:
        return
    if refs and len({*refs.pull_heads, *run.freshness.listed}) >= (run.repository.total or 1):
        run.heads = refs.pull_heads
        if not run.freshness.has_all_updates:
            run.freshness.note_heads(run.heads)
    elif run.repository.total != 0:
        why = error.detail if error else "it has fewer pull requests than the site counts"
        logger.info("The list of refs cannot be used (%s), so every number is tried.", why)


def _moved_branches(stored: Refs, site: SiteRefs) -> list[str]:
    return [name for name, sha in stored.branches.items() if site.branches.get(name) != sha]


def open_clone(run: Run, given_name: str) -> Steps[None]:
    """Fetch prcrawl's own clone or check the user's, and save its commits, branches and tags."""
    arguments = run.arguments
    is_own = arguments.git == "clone"
    # With no pull request there is nothing to look up, and an empty repository has no clone.
    is_needless = is_own and run.repository.total == 0 and not (arguments.branch or arguments.revs)
    if not arguments.git or is_needless:
        return
    if run.git and not _must_open_again(run, is_own=is_own):
        run.are_landings_current = True
        return
    run.close_clone()
    request = CloneRequest(repo=run.repo, former_name=given_name)
    run.progress.begin("Reading the clone", None)
    yield [request]
    if request.result is None:
        raise PrcrawlError(request.failure.detail)
    run.git = request.result
    _save_graph(run, run.git, is_own=is_own)


def _must_open_again(run: Run, *, is_own: bool) -> bool:
    """In a later round, note whether the clone is still current, and say if it can be made so."""
    stored = load_refs(run.store)
    if not (stored and run.site_refs):
        return False
    if stored.moved and is_own:
        return True
    if not stored.moved:
        stored.read_at = run.freshness.began
    # The user's clone was current when the run began, and the answers give that time.
    stored.moved = []
    save_refs(run.store, stored)
    return False


def _save_graph(run: Run, git: CloneReader, *, is_own: bool) -> None:
    clone, old = git.clone, load_refs(run.store)
    is_same = old is not None and old.fingerprint == git.fingerprint
    # Dating the tags reads the whole history, so the old dates are kept if the clone is unchanged.
    dates = old.tag_dates if old and is_same else git.history.tag_dates()
    run.are_landings_current = bool(old and is_same and old.has_current_landings)
    refs = Refs(
        trunk=clone.trunk,
        branches={name: clone.branches[name] for name in git.history.branches},
        tags={name: clone.tags[name] for name in dates},
        tag_dates=dates,
        fingerprint=git.fingerprint,
        read_at=run.freshness.began,
        run=run.state.run,
        staleness=clone.staleness,
        fetch_command=clone.fetch_command if clone.staleness else None,
        has_current_landings=run.are_landings_current,
    )
    # Fetching prcrawl's own clone has compared it.
    if run.refs_error and not is_own:
        why = run.refs_error.detail
        refs.why_not_compared = f"the clone could not be compared with the site's refs ({why})"
    save_graph(run.store, refs, git.history.graph())
    if not is_same:
        run.freshness.note_no_longer_open(landed_numbers(run.store, run.state.open_numbers()))


def update_from_clone(run: Run) -> Steps[None]:
    """Bring the stored pages up to date with the clone's branches and tags."""
    if run.git is None:
        return
    yield from _update_landings(run)
    if not run.are_landings_current:
        yield from _update_branches_of_commits(run)
    refs = load_refs(run.store)
    assert refs is not None
    refs.has_current_landings = True
    save_refs(run.store, refs)


def _update_landings(run: Run) -> Steps[None]:
    """Work out again the landings of the pages that this round did not read.

    If the branches are as they were, a fuller clone may still add to the pages that lack something.
    """
    assert run.git is not None
    ids = run.state.pulls_for_clone(run.freshness.began, only_lacking=run.are_landings_current)
    run.progress.begin("Landings", len(ids))
    remaining = iter(ids)
    while batch := list(islice(remaining, BATCH_SIZE)):
        requests = []
        for page in filter(None, map(run.state.page, batch)):
            before = replace(page, record=replace(page.record))
            run.git.add_changes(page)
            run.git.add_landings(page)
            if page != before:
                requests.append(ReplayRequest(page))
            run.progress.advance()
        yield requests


def _update_branches_of_commits(run: Run) -> Steps[None]:
    assert run.git is not None
    for page in filter(None, map(run.state.page, run.state.own_commits_with_branches())):
        commit = page.record
        assert isinstance(commit, Commit)
        branches = run.git.branches_of(Ref("commit", commit.repo, sha=commit.sha))
        if branches and branches.names != commit.branches:
            commit.branches, commit.default_branch = branches.names, branches.default
            commit.pulls = commit.pulls or branches.pulls
            yield [ReplayRequest(page)]
