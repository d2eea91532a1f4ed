"""Follows links from the selected pull requests, hop by hop."""

from dataclasses import replace

from prcrawl.items import Role
from prcrawl.plan.branches import ask_branches
from prcrawl.plan.requests import BATCH, Steps, Visit
from prcrawl.plan.run import Run
from prcrawl.store.frontier import Frontier
from prcrawl.store.staleness import stale_reached
from prcrawl.urls import Ref, parse_id


def follow(run: Run) -> Steps[None]:
    """A page that was just read may make an old one stale, whose links may be new in turn."""
    while True:
        yield from _hops(run)
        visits = [
            Visit(ref, "follow" if hop else "select")
            for item, kind, hop in stale_reached(run.ledger.store)
            if (ref := _resolve(run, item, f"{kind}s") if hop else parse_id(item))
            and run.is_due(ref)
        ]
        if not visits:
            return
        run.progress.begin("Newly referred to", len(visits))
        yield visits
        run.ledger.settle([visit.ref.id for visit in visits])


def _hops(run: Run) -> Steps[None]:
    arguments = run.arguments
    frontier = Frontier(run.ledger.store, run.selection)
    only_repo = run.repo if arguments.scope == "repo" else None
    for hop in range(1, arguments.depth + 1):
        reached = frontier.extend(hop, arguments.follow, only_repo)
        if not reached:
            return
        run.progress.begin("Links" if hop == 1 else f"Links, hop {hop}", reached)
        yield from _visit_new(run, frontier, hop)
        yield from ask_branches(run)
        # A backport commit and the pull request that brought it are one step away alike.
        frontier.add_pulls_of_commits(hop)
        yield from _visit_new(run, frontier, hop)


def _visit_new(run: Run, frontier: Frontier, hop: int) -> Steps[None]:
    for batch in frontier.new_batches(BATCH):
        refs = [ref for item, kind in batch if (ref := _resolve(run, item, kind))]
        visits = [Visit(ref, "follow") for ref in dict.fromkeys(refs) if run.is_due(ref)]
        run.progress.done += len(batch) - len(visits)
        yield visits
        run.ledger.promote([ref.id for ref in refs], Role.FOLLOWED)
        for item, kind in batch:
            if moved := _moved_to(run, item):
                frontier.add(moved, kind, hop)


def _resolve(run: Run, item: str, follow_kind: str) -> Ref | None:
    """What to ask for, as far as the store knows better than the link."""
    ref = parse_id(item)
    if ref is None:
        return None
    if ref.sha:
        return parse_id(run.ledger.whole_sha(ref) or item)
    stored, answer = run.ledger.item(item), run.ledger.answer(item)
    kind = stored["kind"] if stored else answer["cause"] if answer else None
    is_issue = kind == "issue" or (kind != "pull" and follow_kind == "issues")
    ref = replace(ref, kind="issue" if is_issue else "pull")
    return ref if run.is_followed(ref) else None


def _moved_to(run: Run, item: str) -> str | None:
    answer = run.ledger.answer(item)
    ref = parse_id(answer["moved_to"] or "") if answer else None
    return ref.id if ref and run.is_in_scope(ref) else None
