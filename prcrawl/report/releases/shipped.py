"""Says for one change which branches have it, what carried it there, and in which release."""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Literal

from prcrawl.items import Confidence, Extent, Issue, Landing
from prcrawl.relations.landed import OWN_LANDINGS
from prcrawl.report.backports.branch_names import newest_first
from prcrawl.report.releases.changes import Changes
from prcrawl.store.completeness import unread_part
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.lookup import Lookup
from prcrawl.store.nodes import kind_from_absence
from prcrawl.store.pages import load_record
from prcrawl.urls import commit_id


@dataclass(kw_only=True)
class OnBranch:
    """What one branch has of a change."""

    branch: str
    # `merged` is not yet released, or else the store has no tags. `open` is only proposed.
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


@dataclass(kw_only=True)
class Shipped:
    """Where a change is. With any `doubts` this may be partial, and `sentence` then says so."""

    id: str
    title: str
    sentence: str = ""
    branches: list[OnBranch] = field(default_factory=list)
    # For an issue: the same for each change that closes it.
    closed_by: list["Shipped"] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    # The crawl that clears the doubts.
    command: str | None = None
    # When the clone's branches and tags were read.
    as_of: str | None = None


def shipped(store: Store, edges: Edges, id: str) -> Shipped:
    """Say where a pull request, a commit, or the fix for an issue has been released."""
    changes = _changes(store, edges)
    is_issue = isinstance(load_record(store, id), Issue) or kind_from_absence(store, id) == "issue"
    closers = [] if "@" in id or changes.pull(id) else _closers(changes, edges, id)
    result = _of_issue(changes, id, closers) if is_issue or closers else _of_change(changes, id)
    result.as_of = changes.refs.read_at or None
    return result


@lru_cache(maxsize=1)
def _changes(store: Store, edges: Edges) -> Changes:
    """A report calls `shipped` for every pull request, and the calls share what they read."""
    return Changes(store, edges)


def _closers(changes: Changes, edges: Edges, issue: str) -> list[str]:
    record = load_record(changes.store, issue)
    stated = [e.source for e in edges.touching(issue) if e.relation == "closes" and not e.inherited]
    linked = record.closed_by if isinstance(record, Issue) else []
    ids = dict.fromkeys(filter(changes.is_own, map(changes.change_of, [*linked, *stated])))
    # A backport that repeats "Fixes" is shown under its original.
    return [id_ for id_ in ids if not (changes.originals(id_).keys() - {id_}) & ids.keys()]


def _of_issue(changes: Changes, id_: str, closers: list[str]) -> Shipped:
    record = load_record(changes.store, id_)
    parts = [_of_change(changes, each) for each in closers]
    parts = [part for part in parts if part.branches or part.doubts] or parts
    result = Shipped(id=id_, title=getattr(record, "title", None) or "", closed_by=parts)
    result.doubts = list(dict.fromkeys(doubt for part in parts for doubt in part.doubts))
    result.command = next((part.command for part in parts if part.command), None)
    if len(parts) == 1:
        result.branches = parts[0].branches
    lines = [f"Through {changes.names([part.id])}: {part.sentence}" for part in parts]
    lines = lines or ["No pull request or commit in the store closes it."]
    # An issue's own page lists what closes it. Without that, any unread pull request may.
    if not (parts and isinstance(record, Issue)) and not changes.has_every_pull:
        result.doubts.append("a pull request that the crawl has not read may close it")
        result.command = f"prcrawl crawl prs -a repo={changes.repo} -a git=clone"
        lines.append(_warning(result.doubts[-1:]))
    result.sentence = "\n".join(lines)
    return result


def _of_change(changes: Changes, id_: str) -> Shipped:
    if "@" in id_:
        sha = changes.graph.find(id_.partition("@")[2])
        # A commit that was squashed away is in no branch, but its pull request may be.
        id_ = commit_id(changes.repo, sha) if sha else id_
        change = changes.owner(sha) if sha else Lookup(changes.store).commit(id_)[1] or id_
    else:
        id_ = change = changes.change_of(id_)
    found = on_branches(changes, change)
    if id_ != change and "@" in id_:
        # One commit of a pull request may have been copied without the rest.
        for branch, own in on_branches(changes, id_).items():
            if branch not in found or found[branch].extent == "part":
                found[branch] = own
    trunk = changes.refs.trunk or getattr(changes.pull(change), "default_branch", None)
    names = sorted(newest_first(found), key=lambda name: name != trunk)
    result = Shipped(id=id_, title=changes.title(id_), branches=[found[name] for name in names])
    _add_doubts(changes, change, result)
    sentences = [f"{each.branch}: {describe(changes, each)}." for each in result.branches]
    if result.doubts:
        sentences.append(_warning(result.doubts))
    elif not sentences:
        is_closed = getattr(changes.pull(change), "state", None) == "closed"
        sentences = ["Closed without merging." if is_closed else "On no long-lived branch."]
    result.sentence = " ".join(sentences)
    return result


def _warning(doubts: list[str]) -> str:
    return f"This may not be all: {'; '.join(doubts)}."


def _add_doubts(changes: Changes, id_: str, result: Shipped) -> None:
    pull, doubts = changes.pull(id_), changes.doubts()
    held = {each.branch for each in result.branches if each.has_all}
    others = [name for name in changes.refs.branches if name not in held]
    stated = [*changes.edges_to(id_, "backport_of"), *changes.edges_to(id_, "reverts")]
    related = [changes.change_of(edge.source) for edge in stated if edge.branch not in held]
    # A pull request that mentions it, and landed where it is missing, may be a backport.
    related += (
        each
        for each in changes.referrers(id_)
        if any(
            changes.graph.is_on(sha, name) for sha in changes.commits_of(each) for name in others
        )
    )
    unread = list(dict.fromkeys(filter(changes.is_unread, [id_, *related])))
    if unread:
        doubts.append(f"the crawl has not read {changes.names(unread)}")
    if pull and (part := unread_part(pull)):
        doubts.append(part)
    if pull and not doubts and pull.landings_complete is None:
        doubts.append("its last read was without `git`")
    elif pull and not doubts and pull.state == "merged" and not pull.landings_complete:
        doubts.append(f"the clone does not show how it was merged into {pull.base_ref}")
    if not (pull or doubts or changes.commits_of(id_)):
        what = "one commit on a long-lived branch or in a tag" if "@" in id_ else "pull request"
        doubts.append(f"the store has no {what} called {changes.names([id_])}")
    if doubts:
        numbers = [each.partition("#")[2] for each in dict.fromkeys([id_, *unread]) if "#" in each]
        argument = f"prs={','.join(numbers)}" if numbers else "limit=1"
        result.doubts, result.command = doubts, changes.crawl_command(argument)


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
    """A page's word never outweighs what git shows of the same commits."""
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
    states = {changes.change_of(edge.source): edge for edge in edges}
    for revert in dict.fromkeys([*states, *map(changes.owner, graph.reverts_of(here.commits))]):
        edge, shas = states.get(revert), landed(revert)
        is_stated = edge and edge.branch == branch and edge.state in ("merged", "reverted")
        is_known = revert in (*ids, *here.by, *here.reverted_by, *here.once_reverted_by)
        if is_known or not (shas or (is_stated and not here.commits)):
            continue
        if shas and changes.owner(shas[0]) in (*here.reverted_by, *here.once_reverted_by):
            continue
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
