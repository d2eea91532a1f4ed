"""Gives the answer of `prcrawl shipped`: the releases that have a change, and any doubts."""

from dataclasses import dataclass, field

from prcrawl.branch_names import newest_first
from prcrawl.items import Cause, Issue, Pull
from prcrawl.report.releases.changes import Changes
from prcrawl.report.releases.on_branch import OnBranch, describe, on_branches
from prcrawl.store import remedies
from prcrawl.store.doubts import Doubt
from prcrawl.store.lookup import Lookup
from prcrawl.store.nodes import kind_from_absence
from prcrawl.store.pages import load_record
from prcrawl.urls import commit_id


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


def shipped(changes: Changes, id_: str) -> Shipped:
    """Say where a pull request, a commit, or the fix for an issue has been released."""
    record = load_record(changes.store, id_)
    is_issue = isinstance(record, Issue) or kind_from_absence(changes.store, id_) == "issue"
    closers = [] if "@" in id_ or changes.pull(id_) else _closers(changes, id_)
    result = _of_issue(changes, id_, closers) if is_issue or closers else _of_change(changes, id_)
    result.as_of = changes.refs.read_at or None
    return result


def _closers(changes: Changes, issue: str) -> list[str]:
    record = load_record(changes.store, issue)
    edges = changes.edges.touching(issue)
    stated = [e.source for e in edges if e.relation == "closes" and not e.inherited]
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
    if not (parts and isinstance(record, Issue)) and changes.doubts.may_lack_pulls:
        result.doubts.append("a pull request that the crawl has not read may close it")
        result.command = changes.crawl_command([])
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
    alike: dict[str, list[str]] = {}
    for each in result.branches:
        alike.setdefault(describe(changes, each), []).append(each.branch)
    sentences = [f"{', '.join(branches)}: {words}." for words, branches in alike.items()]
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
    pull, doubts = changes.pull(id_), changes.clone_doubts(changes.refs.branches)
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
    unread = list(dict.fromkeys(filter(changes.page_doubts, [id_, *related])))
    doubts += changes.page_doubts(unread)
    if not doubts and (why := _why_unplaced(changes, id_, pull)):
        doubts.append(Doubt(scope="refs", cause=Cause.CLONE, why=why))
    if not doubts:
        return
    numbers = [each.partition("#")[2] for each in dict.fromkeys([id_, *unread]) if "#" in each]
    narrowing = {"prs": ",".join(numbers)} if numbers else {"limit": "1"}
    result.doubts = remedies.describe(doubts)
    result.command = changes.crawl_command(doubts, **narrowing)


def _why_unplaced(changes: Changes, id_: str, pull: Pull | None) -> str | None:
    if pull and pull.landings_complete is None:
        return "its last read was without `git`"
    if pull and pull.state == "merged" and not pull.landings_complete:
        return f"the clone does not show how it was merged into {pull.base_ref}"
    if pull or changes.commits_of(id_):
        return None
    what = "one commit on a long-lived branch or in a tag" if "@" in id_ else "pull request"
    return f"the store has no {what} called {changes.names([id_])}"
