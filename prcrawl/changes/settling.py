"""Joins what all pages and commits say, and fills `relations` and `landings` from `holding`."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from prcrawl.branch_names import ANY, USUAL_TRUNKS
from prcrawl.changes.catalogue import Change
from prcrawl.changes.holding import Changes, Holding, Trace
from prcrawl.changes.landed import Landed
from prcrawl.changes.steps import Step, shas_of
from prcrawl.items import Evidence, Extent, Landing, Pull, Relation
from prcrawl.relations.stated import GIT_LANDED
from prcrawl.store.commit_graph import StoredGraph
from prcrawl.store.database import Store
from prcrawl.store.edges import Join
from prcrawl.store.lookup import Lookup
from prcrawl.store.pages import own_pulls, save_landings
from prcrawl.urls import Ref, commit_id


def settle(store: Store) -> None:
    """Bring the joined tables up to date, if any page or the graph has changed since.

    The join is made afresh from the whole store, so the order of crawls makes no difference. A
    reader that finds it out of date, as during a crawl, makes one in a copy of its own.
    """
    if store.is_joined:
        return
    store.make_writable()
    with store.transaction():
        lookup = Lookup(store)
        join = Join(store, lookup)
        if lookup.graph.trunk:
            join.save_owners(Landed(lookup).owners(own_pulls(store)))
        join.save_claims()
        changes = Changes(store)
        targets = {id_.lower(): id_ for id_ in changes.claims.targets()}
        # With patches, git may know of copies of any pull request, and not only of claimed ones.
        if changes.graph.refs.rules:
            for pull in own_pulls(store):
                targets.pop(pull.id.lower(), None)
                join.add(_edges(changes, pull.id))
                _save_landings(changes.trace(changes.change(pull.id)), pull)
        for id_ in targets.values():
            join.add(_edges(changes, id_))
        join.finish()


def open_changes(store: Store, tags: Collection[str] = ()) -> Changes:
    settle(store)
    return Changes(store, tags)


def _edges(changes: Changes, id_: str) -> Iterator[Relation]:
    """Yield the backports and reverts of a change, each with what has become of it."""
    change = changes.change(id_)
    trace = changes.trace(change)
    for pair in changes.claims.about(id_):
        edge = pair.edge
        if edge.relation == "references":
            continue
        if step := trace.found.get((changes.change_of(edge.source), not pair.is_backport)):
            edge = _with_fate(trace, step, edge)
        for evidence in edge.evidence:
            yield replace(edge, evidence=[evidence])
    for step in trace.found.values():
        if unstated := _unstated_edge(trace, step):
            yield _with_fate(trace, step, unstated)
    if sha := _pushed_as(change):
        words = f"{sha[:7]} carries it on {change.base}"
        yield Relation(
            source=change.id,
            relation="merged_as",
            target=commit_id(changes.repo, sha),
            branch=change.base,
            evidence=[Evidence(change.url, words, GIT_LANDED)],
        )


def _pushed_as(change: Change) -> str | None:
    """Return the last commit of a pull request that was closed, and has landed all the same."""
    if change.state == "closed" and change.commits:
        return change.commits[-1].sha
    return None


def _unstated_edge(trace: Trace, step: Step) -> Relation | None:
    """Return the edge that git shows, or that a backport of a revert or of a reland implies."""
    if step.is_own or step.is_kin or not step.parts:
        return None
    branch = _branch_of(trace, step)
    # A reland is a backport only where it is the first to bring the change.
    if step.is_reland and trace.holding(branch or ANY).carried_by[:1] != [step]:
        return None
    if not (evidence := _unstated_evidence(trace.changes, step)):
        return None
    return Relation(
        source=step.id,
        relation="reverts" if step.removes else "backport_of",
        target=trace.change.id,
        branch=branch,
        confidence=step.confidence,
        state=step.pair.edge.state if step.pair else "merged",
        extent=_extent(trace.is_enough(step.parts)),
        evidence=[evidence],
    )


def _unstated_evidence(changes: Changes, step: Step) -> Evidence | None:
    assert step.lead is not None
    assert step.parent is not None
    if step.is_by_git and changes.graph.refs.rules:
        commit = Ref("commit", changes.repo, sha=step.commits[-1].sha)
        rule = "git-revert" if step.removes else f"git-{step.lead.rule}"
        return Evidence(changes.store.origin + commit.path, step.evidence, rule)
    if not (step.pair and step.pair.is_backport):
        return None
    url, words = step.pair.edge.evidence[0].url, f"backport of {step.parent.carrier.id}"
    if step.parent.removes:
        return Evidence(url, words, "backport-of-revert")
    if step.parent.is_reland:
        return Evidence(url, words, "backport-of-reland")
    return None


def _branch_of(trace: Trace, step: Step) -> str | None:
    return next((name for name in trace.made_for(step) if name != ANY), None)


def _extent(is_whole: bool) -> Extent:
    return "whole" if is_whole else "part"


def _with_fate(trace: Trace, step: Step, edge: Relation) -> Relation:
    """Give an edge the state and extent that its branch's holding shows."""
    edge, branch = replace(edge), edge.branch
    if step.head:
        branch = _branch_of(trace, step)
        edge.branch, edge.state = branch or edge.branch, "merged"
    if step.share is not None and step.parts:
        edge.confidence = step.confidence
    holding = trace.holding(branch or ANY)
    if step not in holding.extent_after:
        is_measured = step.share is not None or step.carrier.patch == {}
        if is_measured and not trace.is_enough(step.parts):
            edge.extent = "part"
        return edge
    edge.state = "merged" if _is_in_effect(step, holding) else "reverted"
    if step.removes:
        edge.extent = _extent(holding.extent_after[step] == "none")
    elif edge.state == "merged" and holding.reverted_by:
        edge.extent = "part"
    else:
        edge.extent = _extent(holding.extent_after[step] == "whole")
    return edge


def _is_in_effect(step: Step, holding: Holding) -> bool:
    """Whether what a step did to a branch still stands, or was undone and then done again."""
    if step.removes:
        return step in holding.reverted_by
    if holding.left[step] and not holding.is_reverted:
        return True
    return holding.is_present and any(other.is_reland for other in holding.carried_by)


def _save_landings(trace: Trace, pull: Pull) -> None:
    graph, change = trace.graph, trace.change
    rows, touched = [], trace.branches
    for branch in graph.branch_bits:
        if branch in touched and (row := _landing(trace, branch)):
            rows.append(row)
    if change.commits or rows:
        is_complete = True
    elif pull.state == "closed":
        # Without its commits, a push that landed them cannot be ruled out.
        is_complete = change.patch is not None or pull.commits_count == 0
    else:
        is_complete = pull.state == "open" or pull.base_ref not in graph.branch_bits
    pull.landings_complete = is_complete and not graph.refs.staleness
    pull.landed_as = _pushed_as(change)
    save_landings(trace.changes.store, pull, rows)


def _landing(trace: Trace, branch: str) -> Landing | None:
    holding = trace.holding(branch)
    steps = holding.shown or [step for step in holding.other_copies if step.is_weak]
    shown = [step for step in steps if step.head]
    if not shown:
        return None
    first = shown[0]
    landing = Landing(
        item=trace.change.id,
        branch=branch,
        commits=shas_of(shown),
        how=_how(trace.graph, first, branch),
        extent=_extent(holding.was_whole or first.is_weak),
        reverted=holding.is_reverted,
        confidence=min(step.confidence for step in shown),
        reverted_by=shas_of(holding.reverted_by),
        first_tag=trace.first_tag(branch),
    )
    if first.lead:
        landing.evidence = first.evidence
    release = trace.first_release(branch)
    if release and release.is_final:
        landing.first_release = release.name
    return landing


def _how(graph: StoredGraph, step: Step, branch: str) -> str:
    if step.is_reland:
        return "reland"
    if step.lead:
        return step.lead.rule
    base = step.carrier.base
    if base in USUAL_TRUNKS and base not in graph.branch_bits:
        # The trunk has been renamed since.
        base = graph.trunk
    return "merged" if branch == base else "ancestor"
