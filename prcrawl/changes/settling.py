"""Joins what all pages and commits say, and fills `relations` and `landings` from `holding`."""

from collections.abc import Collection, Iterator
from contextlib import nullcontext
from dataclasses import replace

from prcrawl.branch_names import ANY, USUAL_TRUNKS
from prcrawl.changes.catalogue import Change
from prcrawl.changes.holding import Changes, Holding
from prcrawl.changes.landed import Landed
from prcrawl.changes.steps import Step
from prcrawl.items import Evidence, Landing, Pull, Relation
from prcrawl.relations.stated import GIT_LANDED
from prcrawl.store.database import Store
from prcrawl.store.edges import Join
from prcrawl.store.lookup import Lookup
from prcrawl.store.pages import own_pulls, save_landings
from prcrawl.urls import Ref


def settle(store: Store) -> None:
    """Bring the joined tables up to date, if any page or the graph has changed since.

    The join is made afresh from the whole store, so the order of crawls makes no difference. A
    reader that finds it out of date, as during a crawl, makes one in temporary tables of its own.
    """
    if store.is_joined:
        return
    with store.transaction() if store.is_writable else nullcontext():
        join, lookup = Join(store), Lookup(store)
        if lookup.graph.refs.trunk:
            join.save_owners(Landed(lookup).owners(own_pulls(store)))
        join.save_claims()
        changes = Changes(store)
        targets = {id_.lower(): id_ for id_ in changes.claims.targets()}
        for pull in own_pulls(store) if lookup.graph.refs.rules else ():
            change = changes.change(pull.id)
            targets.pop(pull.id.lower(), None)
            join.add(_edges(changes, change, pull.id))
            if store.is_writable:
                _save_landings(changes, change, pull)
        for id_ in targets.values():
            join.add(_edges(changes, changes.change(id_), id_))
        join.finish()


def open_changes(store: Store, tags: Collection[str] = ()) -> Changes:
    settle(store)
    return Changes(store, tags)


def _edges(changes: Changes, change: Change, id_: str) -> Iterator[Relation]:
    """Yield the backports and reverts of a change, each with what has become of it."""
    steps = {(s.carrier.id, s.removes): s for s in changes.steps(change.id).all if not s.via}
    for pair in changes.claims.about([id_]):
        if pair.edge.relation != "references":
            step = steps.get((changes.change_of(pair.edge.source).id, not pair.is_backport))
            edge = _with_fate(changes, change, step, pair.edge) if step else pair.edge
            yield from (replace(edge, evidence=[each]) for each in edge.evidence)
    for step in steps.values():
        if unstated := _unstated_edge(changes, change, step):
            yield _with_fate(changes, change, step, unstated)
    if change.pull and change.pull.state == "closed" and change.commits:
        commit = Ref("commit", changes.repo, sha=change.commits[-1].sha)
        words = f"{commit.sha[:7]} carries it on {change.pull.base_ref}"
        evidence = Evidence(change.pull.url, words, GIT_LANDED)
        yield Relation(
            source=change.id,
            relation="merged_as",
            target=commit.id,
            branch=change.pull.base_ref,
            evidence=[evidence],
        )


def _unstated_edge(changes: Changes, change: Change, step: Step) -> Relation | None:
    """Return the edge that git shows, or that a backport of a revert or of a reland implies."""
    lead, parent = step.lead, step.parent
    if lead is None or parent is None or step.is_kin or not step.parts:
        return None
    branch = _branch_of(changes, step)
    if step.is_reland and changes.holding(change, branch or ANY).carried_by[:1] != [step]:
        return None
    if step.is_by_git and changes.graph.refs.rules:
        commit = Ref("commit", changes.repo, sha=step.commits[-1].sha)
        rule = "revert" if step.removes else lead.rule
        evidence = Evidence(changes.store.origin + commit.path, step.evidence, f"git-{rule}")
    elif step.pair and step.pair.is_backport and (parent.removes or parent.is_reland):
        rule = "backport-of-revert" if parent.removes else "backport-of-reland"
        evidence = Evidence(
            step.pair.edge.evidence[0].url, f"backport of {parent.carrier.id}", rule
        )
    else:
        return None
    return Relation(
        source=step.id,
        relation="reverts" if step.removes else "backport_of",
        target=change.id,
        branch=branch,
        confidence=step.confidence,
        state=step.pair.edge.state if step.pair else "merged",
        extent="whole" if changes.steps(change.id).is_enough(step.parts) else "part",
        evidence=[evidence],
    )


def _branch_of(changes: Changes, step: Step) -> str | None:
    return next((name for name in changes.made_for(step) if name != ANY), None)


def _with_fate(changes: Changes, change: Change, step: Step, edge: Relation) -> Relation:
    """Give an edge the state and extent that its branch's holding shows."""
    branch = _branch_of(changes, step) if step.head else edge.branch
    holding = changes.holding(change, branch or ANY)
    edge = replace(edge, branch=branch or edge.branch)
    if step.head:
        edge.state = "merged"
    if step.share is not None and step.parts:
        edge.confidence = step.confidence
    if step not in holding.extent_after:
        is_measured = step.share is not None or step.carrier.patch == {}
        if is_measured and not changes.steps(change.id).is_enough(step.parts):
            edge.extent = "part"
        return edge
    if step.removes:
        edge.state = "merged" if step in holding.reverted_by else "reverted"
        edge.extent = "whole" if holding.extent_after[step] == "none" else "part"
    else:
        is_left = bool(holding.left[step]) and not holding.is_reverted
        is_restored = holding.is_present and any(s.is_reland for s in holding.carried_by)
        edge.state = "merged" if is_left or is_restored else "reverted"
        is_dented = edge.state == "merged" and bool(holding.reverted_by)
        edge.extent = "whole" if holding.extent_after[step] == "whole" and not is_dented else "part"
    return edge


def _save_landings(changes: Changes, change: Change, pull: Pull) -> None:
    graph = changes.graph
    rows = []
    for branch in filter(graph.branch_bits.get, changes.branches_with(change)):
        holding = changes.holding(change, branch)
        if row := _landing(changes, pull, branch, holding):
            row.first_tag = changes.first_tag_with(change, branch)
            release = changes.first_release_with(change, branch)
            row.first_release = release.name if release and release.is_final else None
            rows.append(row)
    has_landed = bool(change.commits or rows)
    if pull.state == "closed":
        # Without its commits, a push that landed them cannot be ruled out.
        is_complete = has_landed or change.patch is not None or pull.commits_count == 0
    else:
        is_complete = has_landed or pull.state == "open" or pull.base_ref not in graph.branch_bits
    pull.landings_complete = is_complete and not graph.refs.staleness
    pull.landed_as = change.commits[-1].sha if change.commits and pull.state == "closed" else None
    save_landings(changes.store, pull, rows)


def _landing(changes: Changes, pull: Pull, branch: str, holding: Holding) -> Landing | None:
    weak = [step for step in holding.other_copies if step.is_weak]
    shown = [step for step in holding.shown or weak if step.head]
    if not shown:
        return None
    first = shown[0]
    if first.lead:
        how = "reland" if first.is_reland else first.lead.rule
    else:
        was_renamed = (
            pull.base_ref in USUAL_TRUNKS and pull.base_ref not in changes.graph.branch_bits
        )
        is_base = branch == pull.base_ref or (was_renamed and branch == changes.graph.refs.trunk)
        how = "merged" if is_base else "ancestor"
    return Landing(
        item=pull.id,
        branch=branch,
        commits=[commit.sha for step in shown for commit in step.commits],
        how=how,
        extent="whole" if holding.was_whole or first.is_weak else "part",
        reverted=holding.is_reverted,
        confidence=min(step.confidence for step in shown),
        reverted_by=[commit.sha for step in holding.reverted_by for commit in step.commits],
        evidence=first.evidence if first.lead else None,
    )
