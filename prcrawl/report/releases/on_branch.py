"""Works out what each branch has of one change: its copies, its reverts and its first tag."""

from dataclasses import dataclass, field
from typing import Literal

from prcrawl.items import Confidence, Extent, Landing
from prcrawl.relations.landed import OWN_LANDINGS
from prcrawl.report.releases.changes import Changes


@dataclass(kw_only=True)
class OnBranch:
    """What one branch has of a change."""

    branch: str
    # `merged` means that no stored tag has it yet, and `open` that it is only proposed.
    status: Literal["released", "merged", "reverted", "open"] = "merged"
    first_tag: str | None = None
    # The backports that carried it there. Empty if the branch has the change's own commits.
    by: list[str] = field(default_factory=list)
    commits: list[str] = field(default_factory=list)
    extent: Extent = "whole"
    # `medium` if only a weak match shows the copy.
    confidence: Confidence = "high"
    # The reverts of all or part of it that are in effect, and the first tag that has them.
    reverted_by: list[str] = field(default_factory=list)
    reverted_in: str | None = None
    # The reverts that were undone later.
    once_reverted_by: list[str] = field(default_factory=list)

    @property
    def has_all(self) -> bool:
        return self.status in ("released", "merged") and self.extent == "whole"


def on_branches(changes: Changes, id_: str) -> dict[str, OnBranch]:
    """Return what each branch has of a change, by git where it can tell and else by the pages."""
    found = _own_branches(changes, id_)
    seen, waiting = {id_}, [(id_, True)]
    while waiting:
        original, is_whole = waiting.pop(0)
        for edge in changes.edges_to(original, "backport_of"):
            if (copy := changes.change_of(edge.source)) in seen or not changes.is_own(copy):
                continue
            seen.add(copy)
            has_all = is_whole and edge.extent != "part"
            waiting.append((copy, has_all))
            for branch, each in _own_branches(changes, copy).items():
                each.by = each.by or [copy]
                each.extent = each.extent if has_all else "part"
                _add_reverts(changes, each, [id_, original])
                if branch not in found or _replaces(changes, each, found[branch]):
                    found[branch] = each
    return found


def _replaces(changes: Changes, new: OnBranch, old: OnBranch) -> bool:
    """Whether a backport that a page states tells more than what was found on its branch."""
    # What git shows of the same commits always wins over a page.
    if old.has_all or new.status == "open" or set(new.commits) & set(old.commits):
        return False
    place = changes.graph.place
    is_later = max(map(place, new.commits), default=0) >= max(map(place, old.commits), default=0)
    return old.status == "open" or (new.has_all and is_later)


def _own_branches(changes: Changes, id_: str) -> dict[str, OnBranch]:
    """Return what a change's own landings show, or without those its commits or its page."""
    graph, pull = changes.graph, changes.pull(id_)
    rows = [row for row in changes.landings(id_) if row.branch in graph.refs.branches]
    found = {row.branch: _of_landing(changes, row) for row in rows}
    own = [] if found else changes.commits_of(id_)
    copies = graph.copies_of(own)
    for branch in graph.refs.branches if own else ():
        here = [sha for sha in own if graph.is_on(sha, branch)]
        copied = [] if here else [sha for sha in copies if graph.is_on(sha, branch)]
        if shas := here or copied:
            tag = graph.first_tag(here or copied[:1], branch)
            by = list(dict.fromkeys(map(changes.owner, copied)))
            found[branch] = OnBranch(branch=branch, first_tag=tag, by=by, commits=shas)
    if pull and pull.base_ref and not found:
        if pull.state == "open":
            return {pull.base_ref: OnBranch(branch=pull.base_ref, status="open")}
        if pull.state == "merged" and (pull.landings_complete is None or not graph.commits):
            found[pull.base_ref] = OnBranch(branch=pull.base_ref)
    for each in found.values():
        if each.first_tag and each.status == "merged":
            each.status = "released"
        _add_reverts(changes, each, [id_])
    return found


def _of_landing(changes: Changes, row: Landing) -> OnBranch:
    by = [] if row.how in OWN_LANDINGS else list(map(changes.owner, row.commits))
    return OnBranch(
        branch=row.branch,
        status="reverted" if row.reverted else "merged",
        first_tag=row.first_tag,
        by=list(dict.fromkeys(by)),
        commits=changes.graph.in_order(row.commits),
        extent=row.extent,
        confidence=row.confidence,
        reverted_by=list(dict.fromkeys(map(changes.owner, row.reverted_by))),
    )


def _add_reverts(changes: Changes, here: OnBranch, ids: list[str]) -> None:
    """Add the reverts that pages or messages state, and find the first tag that really has it."""
    graph, branch = changes.graph, here.branch
    start = graph.place(here.commits[0]) if here.commits else -1

    def landed(id_: str) -> list[str]:
        """The commits of a change, or of its copies, that came to the branch after this one."""
        shas = [*changes.commits_of(id_), *graph.copies_of(changes.commits_of(id_))]
        return [sha for sha in shas if graph.is_on(sha, branch) and graph.place(sha) > start]

    edges = [edge for id_ in (*ids, *here.by) for edge in changes.edges_to(id_, "reverts")]
    stated = {changes.change_of(edge.source): edge for edge in edges}
    for revert in dict.fromkeys([*stated, *map(changes.owner, graph.reverts_of(here.commits))]):
        edge, shas = stated.get(revert), landed(revert)
        is_stated = edge and edge.branch == branch and edge.state in ("merged", "reverted")
        is_known = revert in (*ids, *here.by, *here.reverted_by, *here.once_reverted_by)
        if is_known or not (shas or (is_stated and not here.commits)):
            continue
        if shas and changes.owner(shas[0]) in (*here.reverted_by, *here.once_reverted_by):
            continue
        # Find the later commits that bring the change back: copies, relands and reverts of reverts.
        again = [*graph.reverts_of(shas), *graph.copies_of(here.commits)]
        for other in (each for id_ in ids for each in changes.referrers(id_)):
            again += landed(other) if set(changes.relanded(other)) & set(ids) else []
        for undoing in changes.edges_to(revert, "reverts"):
            again += landed(changes.change_of(undoing.source))
        last = max(map(graph.place, shas), default=len(graph.commits))
        again = [sha for sha in again if graph.is_on(sha, branch) and graph.place(sha) > last]
        if again or (is_stated and edge and edge.state == "reverted"):
            here.once_reverted_by.append(revert)
            if again and here.first_tag and graph.is_in_tag(shas[-1], here.first_tag):
                here.first_tag = graph.first_tag(graph.in_order(again)[:1], branch)
                if here.status == "released" and not here.first_tag:
                    here.status = "merged"
            continue
        extents = changes.reverted(revert)
        if "@" in ids[0] or any(extents.get(id_) == "whole" for id_ in (*ids, *here.by)):
            here.status = "reverted"
        elif ids[0] in extents or all(len(changes.originals(id_)) == 1 for id_ in here.by):
            here.extent = "part"
        else:
            # It reverts another part of the batch that carried this change.
            continue
        here.reverted_by.append(revert)
    if shas := [sha for revert in here.reverted_by for sha in landed(revert)]:
        here.reverted_in = graph.first_tag(shas, branch)
        if here.status == "reverted" and here.reverted_in == here.first_tag:
            here.first_tag = None


def describe(changes: Changes, here: OnBranch) -> str:
    """Put one branch into words, such as "v7.26.0, by #5307"."""
    by, reverts = changes.names(here.by), changes.names(here.reverted_by)
    if here.status == "open":
        return f"proposed in {by}, not merged" if by else "not merged yet"
    if here.first_tag:
        words = [here.first_tag, f"by {by}" if by else ""]
    else:
        words = [f"merged by {by}" if by else "merged"]
    if here.extent == "part" and not reverts:
        words.append("only in part")
    if reverts:
        what = f"{'' if here.status == 'reverted' else 'partly '}reverted by {reverts}"
        if not here.first_tag:
            words.append(f"{what} before any release" if here.commits else what)
        elif here.reverted_in:
            words.append(f"{what} in {here.reverted_in}")
        else:
            words.append(f"{what} since the last release")
    elif here.once_reverted_by:
        words.append(f"reverted by {changes.names(here.once_reverted_by)} and landed again")
    if here.status == "merged" and here.commits and not reverts:
        words.append("not yet released")
    if here.confidence != "high":
        words.append("inferred")
    return ", ".join(filter(None, words))
