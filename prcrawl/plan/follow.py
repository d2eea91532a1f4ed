"""Follows links from the selected pull requests. Each link further from them is one "hop"."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from itertools import islice

from prcrawl.git.reader import CloneReader
from prcrawl.items import Commit, Page, Role
from prcrawl.plan.requests import (
    BATCH_SIZE,
    BranchesRequest,
    ItemRequest,
    PlanRequest,
    ReplayRequest,
    Steps,
)
from prcrawl.plan.run import Run
from prcrawl.plan.use_git import branches_of
from prcrawl.store.frontier import Frontier
from prcrawl.urls import Ref, parse_id

# Branches are stored by the batch, so a kill loses at most this many responses.
_BRANCHES_BATCH_SIZE = 16


def follow(run: Run, before_hop: Callable[[Frontier, int], None]) -> Steps[None]:
    """Follow links, and read again the stored pages that new ones refer to.

    Those pages may have new links in turn, so this repeats until nothing is stale.
    """
    tried: set[Ref] = set()
    while True:
        frontier = Frontier(run.store, run.selection)
        for hop in range(1, run.arguments.depth + 1):
            reached = frontier.extend(hop, run.arguments.follow, run.only_repo)
            before_hop(frontier, hop)
            if not reached:
                break
            run.progress.begin("Links" if hop == 1 else f"Links, hop {hop}", reached)
            yield from _read_new(run, frontier, hop)
            yield from _read_branches(run, frontier)
            # The pull request that brought a backport commit counts as the same hop as the commit.
            frontier.add_pulls_of_commits(hop)
            yield from _read_new(run, frontier, hop)
        requests = [request for request in _stale(run, frontier) if request.ref not in tried]
        if not requests:
            return
        tried.update(request.ref for request in requests)
        run.progress.begin("Newly referred to", len(requests))
        yield _from_clone_or_site(run, requests)


def links_to_request(run: Run, frontier: Frontier, hop: int) -> Iterator[Ref]:
    """Yield the pages of this hop that neither the store nor the clone is expected to give."""
    links = frontier.at_hop(hop, only_unread=run.arguments.refresh != "all")
    for ref in _resolved(run, links):
        if run.due([ref], "follow") and not _clone_for(run, ref):
            yield ref


def _stale(run: Run, frontier: Frontier) -> Iterator[ItemRequest]:
    for id_, kind, hop in frontier.stale():
        if hop:
            yield from run.due(_resolved(run, [(id_, f"{kind}s")]), "follow")
        elif ref := parse_id(id_):
            yield from run.due([ref])


def _read_new(run: Run, frontier: Frontier, hop: int) -> Steps[None]:
    for links in frontier.new_batches(BATCH_SIZE):
        refs = dict.fromkeys(_resolved(run, links))
        requests = run.due(refs, "follow")
        run.progress.done += len(links) - len(requests)
        yield _from_clone_or_site(run, requests)
        yield from run.promote(refs, Role.FOLLOWED)
        for id_, kind in links:
            absence = run.state.absence(id_)
            moved_to = parse_id(absence.moved_to or "") if absence else None
            if moved_to and run.is_in_scope(moved_to):
                frontier.add(moved_to.id, kind, hop)


def _read_branches(run: Run, frontier: Frontier) -> Steps[None]:
    """Find which branches hold each commit whose relations cannot be told without them."""
    commits = frontier.commits_without_branches(run.state.run)
    run.progress.begin("Branches of commits", len(commits))
    refs = filter(None, map(parse_id, commits))
    while batch := list(islice(refs, _BRANCHES_BATCH_SIZE)):
        requests = []
        for ref in batch:
            clone = _clone_for(run, ref)
            known = branches_of(run, clone, ref.sha) if clone else None
            requests.append(BranchesRequest(repo=ref.repo, commit=ref.id, result=known))
        yield [request for request in requests if request.result is None]
        yield [ReplayRequest(_with_branches(run, request)) for request in requests]


def _with_branches(run: Run, request: BranchesRequest) -> Page:
    """Return the commit's stored page with its branches, or with a gap in their place."""
    page, branches = run.state.page(request.commit), request.result
    assert page
    commit = page.record
    assert isinstance(commit, Commit)
    if branches and branches.readable:
        commit.branches, commit.pulls = branches.names, branches.pulls
        commit.default_branch = branches.default
    else:
        commit.gaps.append(request.gap(run.site))
        commit.complete = False
    run.progress.advance()
    return page


def _clone_for(run: Run, ref: Ref) -> CloneReader | None:
    """Return the clone, if this is a commit to look for there."""
    if not ref.sha:
        return None
    if not run.is_own(ref):
        return None
    # Naming commits in `follow` asks for their pages.
    if "follow" in run.arguments.given and run.arguments.follow & {"commits", "pr-commits"}:
        return None
    return run.git


def _from_clone_or_site(run: Run, requests: list[ItemRequest]) -> list[PlanRequest]:
    batch: list[PlanRequest] = []
    for request in requests:
        clone = _clone_for(run, request.ref)
        commit = clone.commit(request.ref, run.site.origin) if clone else None
        if commit is None:
            batch.append(request)
        elif page := run.received(request, Page(record=commit)):
            batch.append(ReplayRequest(page))
    return batch


def _resolved(run: Run, links: Iterable[tuple[str, str]]) -> Iterator[Ref]:
    """Yield what to request for those links that are followed. Each is an id and a `follow` value.

    The store may know better than the link: the full SHA, or whether a number is an issue.
    """
    for id_, follow_kind in links:
        ref = parse_id(id_)
        if ref is None:
            continue
        if ref.sha:
            yield parse_id(run.state.full_commit_id(ref) or id_) or ref
            continue
        if _is_issue(run, id_, follow_kind):
            ref = replace(ref, kind="issue")
        if run.is_followed(ref):
            yield ref


def _is_issue(run: Run, id_: str, follow_kind: str) -> bool:
    if stored := run.state.item(id_):
        return stored.kind == "issue"
    absence = run.state.absence(id_)
    if absence and absence.cause in ("pull", "issue"):
        return absence.cause == "issue"
    return follow_kind == "issues"
