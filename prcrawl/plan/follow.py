"""Follows links from the selected pull requests, hop by hop."""

from dataclasses import replace

from prcrawl.items import Role
from prcrawl.plan.requests import BATCH_SIZE, BranchesRequest, ItemRequest, Steps
from prcrawl.plan.run import Run
from prcrawl.store.frontier import Frontier
from prcrawl.urls import Ref, parse_id


def follow(run: Run) -> Steps[None]:
    """Follow links, and read again the stored pages that new ones refer to.

    Those pages may have new links in turn, so this repeats until nothing is stale.
    """
    while True:
        frontier = Frontier(run.store, run.selection)
        yield from _follow_hops(run, frontier)
        requests = [
            ItemRequest(ref, "follow" if hop else "select")
            for id_, kind, hop in frontier.stale()
            if (ref := _resolve(run, id_, f"{kind}s") if hop else parse_id(id_))
            and run.refresh.is_due(ref)
        ]
        if not requests:
            return
        run.progress.begin("Newly referred to", len(requests))
        yield requests
        run.state.clear_stale([request.ref.id for request in requests])


def _follow_hops(run: Run, frontier: Frontier) -> Steps[None]:
    only_repo = run.repo if run.arguments.scope == "repo" else None
    for hop in range(1, run.arguments.depth + 1):
        reached = frontier.extend(hop, run.arguments.follow, only_repo)
        if not reached:
            return
        run.progress.begin("Links" if hop == 1 else f"Links, hop {hop}", reached)
        yield from _read_new(run, frontier, hop)
        yield from _read_branches(run, frontier)
        # The pull request that brought a backport commit is as near as the commit itself.
        frontier.add_pulls_of_commits(hop)
        yield from _read_new(run, frontier, hop)


def _read_new(run: Run, frontier: Frontier, hop: int) -> Steps[None]:
    for batch in frontier.new_batches(BATCH_SIZE):
        refs = dict.fromkeys(ref for id_, kind in batch if (ref := _resolve(run, id_, kind)))
        requests = [ItemRequest(ref, "follow") for ref in refs if run.refresh.is_due(ref)]
        run.progress.done += len(batch) - len(requests)
        yield requests
        yield from run.promote((ref.id for ref in refs), Role.FOLLOWED)
        for id_, kind in batch:
            absence = run.state.absence(id_)
            moved_to = parse_id(absence.moved_to or "") if absence else None
            if moved_to and run.is_in_scope(moved_to):
                frontier.add(moved_to.id, kind, hop)


def _read_branches(run: Run, frontier: Frontier) -> Steps[None]:
    """Find which branches hold each backport or revert commit that has no pull request."""
    commits = frontier.commits_without_branches(run.state.run)
    run.progress.begin("Branches of commits", len(commits))
    for start in range(0, len(commits), BATCH_SIZE):
        pages = map(run.state.page, commits[start : start + BATCH_SIZE])
        yield [BranchesRequest(page) for page in pages if page]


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
