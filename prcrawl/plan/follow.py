"""Follows links from the selected pull requests. Each link further from them is one "hop"."""

from collections.abc import Callable, Iterator
from dataclasses import replace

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
from prcrawl.urls import Ref, parse_id, same_repo

# Branches are stored by the batch, so a kill loses at most this many responses.
_BRANCHES_BATCH_SIZE = 16

# Called with the frontier and the number of each hop, before that hop's links are read.
HopListener = Callable[[Frontier, int], None]


def follow(run: Run, before_hop: HopListener) -> Steps[None]:
    """Follow links, and read again the stored pages that new ones refer to.

    Those pages may have new links in turn, so this repeats until nothing is stale.
    """
    tried: set[Ref] = set()
    while True:
        frontier = Frontier(run.store, run.selection)
        yield from _follow_hops(run, frontier, before_hop)
        requests = []
        for id_, kind, hop in frontier.stale():
            if hop:
                requests += run.due(filter(None, [_resolve(run, id_, f"{kind}s")]), "follow")
            else:
                requests += run.due(filter(None, [parse_id(id_)]), "select")
        requests = [request for request in requests if request.ref not in tried]
        tried.update(request.ref for request in requests)
        if not requests:
            return
        run.progress.begin("Newly referred to", len(requests))
        yield from _read_from_clone_or_site(run, requests)


def links_to_request(run: Run, frontier: Frontier, hop: int) -> Iterator[Ref]:
    """Yield the pages of this hop that neither the store nor the clone is expected to give."""
    for id_, kind in frontier.at_hop(hop, only_unread=run.arguments.refresh != "all"):
        ref = _resolve(run, id_, kind)
        if ref and run.due([ref], "follow") and not (run.git and _uses_clone(run, ref)):
            yield ref


def _follow_hops(run: Run, frontier: Frontier, before_hop: HopListener) -> Steps[None]:
    for hop in range(1, run.arguments.depth + 1):
        reached = frontier.extend(hop, run.arguments.follow, run.only_repo)
        before_hop(frontier, hop)
        if not reached:
            return
        run.progress.begin("Links" if hop == 1 else f"Links, hop {hop}", reached)
        yield from _read_new(run, frontier, hop)
        yield from _read_branches(run, frontier)
        # The pull request that brought a backport commit counts as the same hop as the commit.
        frontier.add_pulls_of_commits(hop)
        yield from _read_new(run, frontier, hop)


def _read_new(run: Run, frontier: Frontier, hop: int) -> Steps[None]:
    for batch in frontier.new_batches(BATCH_SIZE):
        refs = dict.fromkeys(ref for id_, kind in batch if (ref := _resolve(run, id_, kind)))
        requests = run.due(refs, "follow")
        run.progress.done += len(batch) - len(requests)
        yield from _read_from_clone_or_site(run, requests)
        yield from run.promote((ref.id for ref in refs), Role.FOLLOWED)
        for id_, kind in batch:
            absence = run.state.absence(id_)
            moved_to = parse_id(absence.moved_to or "") if absence else None
            if moved_to and run.is_in_scope(moved_to):
                frontier.add(moved_to.id, kind, hop)


def _read_branches(run: Run, frontier: Frontier) -> Steps[None]:
    """Find which branches hold each commit whose relations cannot be told without them."""
    commits = frontier.commits_without_branches(run.state.run)
    run.progress.begin("Branches of commits", len(commits))
    for start in range(0, len(commits), _BRANCHES_BATCH_SIZE):
        requests = []
        for ref in filter(None, map(parse_id, commits[start : start + _BRANCHES_BATCH_SIZE])):
            known = branches_of(run, ref) if run.git and _uses_clone(run, ref) else None
            requests.append(BranchesRequest(repo=ref.repo, commit=ref.id, result=known))
        yield [request for request in requests if request.result is None]
        yield [ReplayRequest(_with_branches(run, request)) for request in requests]


def _with_branches(run: Run, request: BranchesRequest) -> Page:
    """Return the commit's stored page with its branches, or with a gap in their place."""
    page, branches = run.state.page(request.commit), request.result
    assert page and isinstance(page.record, Commit)
    commit = page.record
    if branches and branches.readable:
        commit.branches, commit.pulls = branches.names, branches.pulls
        commit.default_branch = branches.default
    else:
        commit.gaps.append(request.gap(run.site))
        commit.complete = False
    run.progress.advance()
    return page


def _uses_clone(run: Run, ref: Ref) -> bool:
    """Whether to look for this commit in the clone. Naming commits in `follow` asks for pages."""
    follows_commits = run.arguments.follow & {"commits", "pr-commits"}
    wants_pages = follows_commits and "follow" in run.arguments.given
    return bool(ref.sha) and same_repo(ref.repo, run.repo) and not wants_pages


def _read_from_clone_or_site(run: Run, requests: list[ItemRequest]) -> Steps[None]:
    batch: list[PlanRequest] = []
    for request in requests:
        is_local = run.git and _uses_clone(run, request.ref)
        commit = run.git.commit(request.ref, run.site.origin) if run.git and is_local else None
        if commit is None:
            batch.append(request)
        elif page := run.received(request, Page(record=commit)):
            batch.append(ReplayRequest(page))
    yield batch


def _resolve(run: Run, id_: str, follow_kind: str) -> Ref | None:
    """Return what to request for a link, or None if it is not to be followed.

    The store may know better than the link: the full SHA, or whether a number is an issue.
    """
    ref = parse_id(id_)
    if ref is None:
        return None
    if ref.sha:
        return parse_id(run.state.full_commit_id(ref) or id_)
    stored, absence = run.state.item(id_), run.state.absence(id_)
    kind = stored.kind if stored else absence.cause if absence else None
    is_issue = kind == "issue" or (kind != "pull" and follow_kind == "issues")
    ref = replace(ref, kind="issue" if is_issue else "pull")
    return ref if run.is_followed(ref) else None
