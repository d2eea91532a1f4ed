"""The plan's steps that use git: the site's list of refs, and the clone."""

import logging
from dataclasses import replace
from itertools import islice

from prcrawl.errors import PrcrawlError
from prcrawl.git.reader import CloneReader
from prcrawl.items import Cause, Commit
from prcrawl.plan.requests import BATCH_SIZE, CloneRequest, RefsRequest, ReplayRequest, Steps
from prcrawl.plan.run import Run
from prcrawl.store.commit_graph import Refs, load_refs, mark_landings_outdated, save_graph
from prcrawl.store.runs import Problem
from prcrawl.urls import Ref
from prcrawl.urls.paths import refs_path

logger = logging.getLogger(__name__)


def read_site_refs(run: Run, *, is_enabled: bool) -> Steps[None]:
    """Request the list of refs, if the search for numbers or the clone can use it."""
    arguments = run.arguments
    is_for_search = is_enabled and arguments.source == "html" and not run.selection.has_few_numbers
    if not (is_for_search or arguments.git):
        return
    request = RefsRequest(repo=run.repo)
    yield [request]
    refs, error = request.result, request.error
    if error and error.cause == Cause.ROBOTS and arguments.git == "clone":
        raise PrcrawlError(f"robots.txt forbids cloning {run.repo}; give a clone with -a git=PATH")
    run.site_refs = refs
    if not is_for_search:
        return
    if refs and len(refs.pull_heads | run.open_list.updated_at) >= (run.repository.total or 1):
        run.refresh.heads = refs.pull_heads
    elif run.repository.total != 0:
        why = error.detail if error else "it has fewer pull requests than the site counts"
        logger.info("The list of refs cannot be used (%s), so every number is tried.", why)


def open_clone(run: Run, given_name: str) -> Steps[None]:
    """Fetch prcrawl's own clone, or check the user's."""
    request = CloneRequest(repo=run.repo, former_name=given_name)
    run.progress.begin("Reading the clone", None)
    yield [request]
    if request.result is None:
        raise PrcrawlError(request.failure.detail)
    run.git = request.result
    run.are_landings_current = run.store.git_fingerprint == run.git.fingerprint
    if not run.are_landings_current:
        # If this run is cut short, some pages will have the new landings and some the old.
        run.store.git_fingerprint = None
        mark_landings_outdated(run.store, run.git.fingerprint)


def update_from_clone(run: Run) -> Steps[None]:
    """Bring the store up to date with the clone's branches and tags."""
    if run.git is None:
        return
    if not run.are_landings_current:
        yield from _update_landings(run)
    _save_graph(run, run.git)


def _save_graph(run: Run, git: CloneReader) -> None:
    clone, old = git.clone, load_refs(run.store)
    # Dating the tags reads the whole history, so the old dates are kept if the clone is unchanged.
    is_same = old and old.fingerprint == git.fingerprint
    dates = old.tag_dates if old and is_same else git.history.tag_dates()
    refs = Refs(
        trunk=clone.trunk,
        branches={name: clone.branches[name] for name in git.history.branches},
        tags={name: clone.tags[name] for name in dates},
        tag_dates=dates,
        fingerprint=git.fingerprint,
        read_at=run.report.started_at,
        staleness=clone.staleness,
    )
    save_graph(run.store, refs, git.history.graph())


def _update_landings(run: Run) -> Steps[None]:
    """Work out again the landings of the pages that this run did not read."""
    assert run.git is not None
    ids = run.state.own_pulls_from_earlier_runs()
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
    for page in filter(None, map(run.state.page, run.state.own_commits_with_branches())):
        commit = page.record
        assert isinstance(commit, Commit)
        branches = run.git.branches_of(Ref("commit", commit.repo, sha=commit.sha))
        if branches and branches.names != commit.branches:
            commit.branches, commit.default_branch = branches.names, branches.default
            commit.pulls = commit.pulls or branches.pulls
            yield [ReplayRequest(page)]
    run.store.git_fingerprint = run.git.fingerprint


def clone_problems(run: Run) -> list[Problem]:
    """Return a failure if the clone is behind the site, which could make a change look absent."""
    staleness = run.git.clone.staleness if run.git else None
    url = run.site.public_url(refs_path(run.repo))
    return [Problem(None, url, Cause.CLONE, staleness)] if staleness else []
