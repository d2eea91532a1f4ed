"""Gives the answer of `prcrawl shipped`: the releases that have a change, and any doubts."""

from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from prcrawl.branch_names import ANY, is_development_branch, is_release_branch, newest_first
from prcrawl.changes.catalogue import Change
from prcrawl.changes.holding import Changes, Holding, Trace
from prcrawl.changes.releases import Release
from prcrawl.changes.steps import Step, ids_of, shas_of
from prcrawl.items import Cause, Confidence, Extent, Issue
from prcrawl.relations.stated import WRITTEN_LINK
from prcrawl.store import remedies
from prcrawl.store.doubts import Doubt
from prcrawl.store.nodes import kind_from_absence
from prcrawl.store.pages import load_record


class OnBranch(Struct):
    """What one branch has of a change."""

    branch: str
    # `merged` means that no final release has it yet, and `open` that it is only proposed.
    status: Literal["released", "merged", "reverted", "open", "unknown"] = "merged"
    # The first tag of any kind, and the first final release in the family that covers its files.
    first_tag: str | None = None
    first_release: str | None = None
    # The first pre-release, while no final release has it.
    pre_release: str | None = None
    # The backports that carried it there. Empty if the branch has the change's own commits.
    by: list[str] = []
    commits: list[str] = []
    extent: Extent = "whole"
    # `medium` if only a weak match shows the copy.
    confidence: Confidence = "high"
    # The reverts of all or part of it that are in effect, and the first release that has them.
    reverted_by: list[str] = []
    reverted_in: str | None = None
    # The reverts that were undone later.
    once_reverted_by: list[str] = []

    @property
    def has_all(self) -> bool:
        return self.status in ("released", "merged") and self.extent == "whole"


class Shipped(Struct):
    """Where a change is. With any `doubts` this may be partial, and `sentence` then says so."""

    id: str
    title: str
    sentence: str = ""
    branches: list[OnBranch] = []
    # For an issue: the same for each change that closes it.
    closed_by: list["Shipped"] = []
    doubts: list[str] = []
    # The crawl that clears the doubts.
    command: str | None = None
    # When the clone's branches and tags were read.
    as_of: str | None = None


def shipped(changes: Changes, id_: str) -> Shipped:
    """Say where a pull request, a commit, or the fix for an issue has been released."""
    result = _of_issue(changes, id_) or _of_change(changes, id_)
    result.as_of = changes.graph.refs.read_at or None
    return result


def _closers(changes: Changes, id_: str, issue: Issue | None) -> Iterator[str]:
    ids = [*issue.closed_by] if issue else []
    for edge in changes.edges.touching(id_):
        if edge.relation == "closes" and not edge.inherited:
            ids.append(edge.source)
    closers = dict.fromkeys(map(changes.change_of, ids))
    for closer in closers:
        # A backport that repeats "Fixes" is shown under its original.
        originals = set(changes.originals(closer)) - {closer}
        if closer.is_local and originals.isdisjoint(closers):
            yield closer.id


def _of_issue(changes: Changes, id_: str) -> Shipped | None:
    """Say where the changes that close an issue are. Return None if it is no issue."""
    asked = changes.change(id_)
    if asked.sha:
        return None
    if asked.pull:
        return None
    record = load_record(changes.store, id_)
    issue = record if isinstance(record, Issue) else None
    parts = [_of_change(changes, closer) for closer in _closers(changes, id_, issue)]
    if not (issue or parts or kind_from_absence(changes.store, id_) == "issue"):
        return None
    # Those that were closed unmerged are named only if nothing else closes it.
    if telling := [part for part in parts if part.branches or part.doubts]:
        parts = telling
    result = Shipped(id=id_, title=getattr(issue, "title", None) or "", closed_by=parts)
    lines = []
    for part in parts:
        lines.append(f"Through {changes.name(part.id)}: {part.sentence}")
        result.doubts = list(dict.fromkeys(result.doubts + part.doubts))
        if not result.command:
            result.command = part.command
    if len(parts) == 1:
        result.branches = parts[0].branches
    if not parts:
        lines.append("No pull request or commit in the store closes it.")
    # An issue's own page lists what closes it. Without that, any unread pull request may.
    if not (parts and issue) and changes.trust.doubts.may_lack_pulls:
        result.doubts.append("a pull request that the crawl has not read may close it")
        result.command = changes.trust.crawl_command([])
        lines.append(_warning(result.doubts[-1:]))
    result.sentence = "\n".join(lines)
    return result


def _of_change(changes: Changes, id_: str) -> Shipped:
    asked, change = changes.change(id_), changes.change_of(id_)
    # A commit that was squashed away is in no branch, but its pull request may be.
    if change.sha and not changes.graph.branches_of(change.head):
        change = changes.change(changes.lookup.commit(id_)[1] or id_)
    trace = changes.trace(change)
    found = _on_branches(trace)
    if asked != change:
        # One commit of a pull request may have been left out, or copied without the rest.
        if lasting := asked.lines & change.lines:
            for branch in list(found):
                holding = trace.holding(branch)
                if holding.extent == "part" and lasting.isdisjoint(holding.held):
                    del found[branch]
        for branch, own in _on_branches(changes.trace(asked)).items():
            if branch not in found or found[branch].extent == "part":
                found[branch] = own
    names = sorted(newest_first(found), key=lambda name: name != changes.trunk)
    result = Shipped(id=asked.id, title=asked.title, branches=[found[name] for name in names])
    if doubts := _doubts(changes, change, result):
        result.doubts = remedies.describe(doubts)
        result.command = changes.trust.crawl_command(doubts, change=change.sha or change.number)
    result.sentence = _sentence(trace, result)
    return result


def _sentence(trace: Trace, result: Shipped) -> str:
    alike: dict[str, list[str]] = {}
    for here in result.branches:
        words = describe(trace.changes, here)
        if _is_released_elsewhere(trace, here):
            words = "merged"
        alike.setdefault(words, []).append(here.branch)
    sentences = [f"{', '.join(branches)}: {words}." for words, branches in alike.items()]
    if result.doubts:
        sentences.append(_warning(result.doubts))
    if sentences:
        return " ".join(sentences)
    if trace.change.state == "closed":
        return "Closed without merging."
    return "On no long-lived branch."


def _is_released_elsewhere(trace: Trace, here: OnBranch) -> bool:
    """Whether the trunk, or a deleted branch, passed its change on to a line that released it.

    Some projects never tag their trunk, of which "not yet released" would be said forever.
    """
    if (here.status, here.extent, here.reverted_by) != ("merged", "whole", []):
        return False
    if here.branch not in trace.homes or _is_side_line(trace.changes, here.branch):
        return False
    return any(trace.finals & step.tags for step in trace.all if step.is_own)


def _is_side_line(changes: Changes, branch: str) -> bool:
    """Whether the clone has the branch, and it is not the trunk."""
    return branch != changes.trunk and branch in changes.graph.branch_bits


def _warning(doubts: list[str]) -> str:
    return f"This may not be all: {'; '.join(doubts)}."


def _doubts(changes: Changes, change: Change, result: Shipped) -> list[Doubt]:
    trust, graph = changes.trust, changes.graph
    held = {here.branch for here in result.branches if here.has_all}
    related = [change]
    for edge in changes.edges.where("target = ?", change.id):
        source = changes.change_of(edge.source)
        if edge.relation in ("backport_of", "reverts") and edge.branch not in held:
            related.append(source)
        # A pull request that mentions it, and landed where it is missing, may be a backport.
        is_mention = any(evidence.rule != WRITTEN_LINK for evidence in edge.evidence)
        if is_mention and not held.issuperset(graph.branches_of(source.head)):
            related.append(source)
    doubts = trust.about_clone(graph.refs.branches) + trust.about_pages(dict.fromkeys(related))
    if doubts or change.commits or any(here.commits for here in result.branches):
        return doubts
    # No branch has a commit of it, which may be for want of a crawl.
    if change.pull is None:
        what = "one commit on a long-lived branch or in a tag" if change.sha else "pull request"
        why = f"the store has no {what} called {change.name}"
    elif change.state == "merged" and change.base in graph.branch_bits:
        why = f"the clone does not show how it was merged into {change.base}"
    else:
        return []
    return [Doubt(scope="refs", cause=Cause.CLONE, why=why)]


def _on_branches(trace: Trace) -> dict[str, OnBranch]:
    """Return what each line of releases has of a change, if it has or had any of it."""
    found = {}
    for name in trace.branches - {ANY}:
        if _mirrors_trunk(trace.changes, name):
            continue
        if here := on_branch(trace, name):
            found[name] = here
    _add_deleted_lines(trace, found)
    return found


def _mirrors_trunk(changes: Changes, branch: str) -> bool:
    """Whether it only follows the trunk, as a `master` that is kept beside `main` does."""
    graph = changes.graph
    if not _is_side_line(changes, branch):
        return False
    if is_release_branch(branch):
        return False
    tip, trunk = graph.tip(branch), graph.tip(graph.trunk)
    if tip == trunk:
        return True
    return is_development_branch(branch) and graph.cut(tip, trunk) == [tip]


def _add_deleted_lines(trace: Trace, found: dict[str, OnBranch]) -> None:
    """Add each release that was the first with the change or a copy, and is in no branch's line."""
    graph, releases = trace.graph, trace.changes.releases
    named = [releases.by_name[here.first_release] for here in found.values() if here.first_release]
    for step in trace.all:
        if step.removes or step.is_kin or step.is_weak:
            continue
        release = next(releases.among(trace.finals & step.tags), None)
        if release is None:
            continue
        if any(releases.precedes(other, release) for other in named):
            continue
        line = step.last_carrier.base
        if line is None or line in graph.branch_bits:
            line = f"{release.version.major}.{release.version.minor}.x"
        if line not in graph.branch_bits:
            found[line] = _landed(line, trace.holding(release.commit), release)
            found[line].first_tag = release.name
            named.append(release)


def on_branch(trace: Trace, branch: str) -> OnBranch | None:
    holding, releases = trace.holding(branch), trace.changes.releases
    if not holding.carried_by:
        return _not_landed(branch, holding)
    here = _landed(branch, holding, trace.first_release(branch))
    here.first_tag = trace.first_tag(branch)
    if holding.reverted_by:
        with_revert = holding.reverted_by[-1].tags
        if release := releases.first_on(branch, trace.family & releases.finals, with_revert):
            here.reverted_in = release.name
    return here


def _landed(branch: str, holding: Holding, release: Release | None) -> OnBranch:
    steps = holding.shown
    here = OnBranch(
        branch=branch,
        by=_ids_of_copies(steps),
        commits=shas_of(steps),
        extent="whole" if holding.was_whole else "part",
        confidence=min(step.confidence for step in steps),
        reverted_by=ids_of(holding.reverted_by),
        once_reverted_by=ids_of(holding.once_reverted_by),
    )
    if release:
        if release.is_final:
            here.first_release, here.status = release.name, "released"
        else:
            here.pre_release = release.name
    if not holding.is_present:
        here.status = "reverted"
    return here


def _not_landed(branch: str, holding: Holding) -> OnBranch | None:
    if holding.proposed:
        return OnBranch(branch=branch, status="open", by=_ids_of_copies(holding.proposed))
    if holding.extent == "unknown" and holding.other_copies:
        unsure = [step for step in holding.other_copies if step.state != "closed"]
        by = _ids_of_copies(unsure) or ids_of(unsure)
        return OnBranch(branch=branch, status="unknown", by=by, confidence="medium")
    return None


def _ids_of_copies(steps: list[Step]) -> list[str]:
    return ids_of(step for step in steps if not step.is_own)


def describe(changes: Changes, here: OnBranch) -> str:
    """Put one branch into words, such as "v7.26.0, by #5307"."""
    by = changes.names(here.by)
    if here.status == "open":
        return f"proposed in {by}, not merged" if by else "not merged yet"
    if here.status == "unknown":
        return f"not known, as {by} may be a backport"
    words, joint = "merged", " "
    if here.first_release:
        words, joint = here.first_release, ", "
    if by:
        words += f"{joint}by {by}"
    if here.reverted_by:
        words += f", {_describe_revert(changes, here)}"
    else:
        if here.extent == "part":
            words += ", only in part"
        if here.once_reverted_by:
            words += f", reverted by {changes.names(here.once_reverted_by)} and landed again"
        if here.status == "merged" and here.commits:
            words += ", not yet released"
    if here.pre_release:
        words += f", only in the pre-release {here.pre_release}"
    if here.confidence != "high":
        words += ", inferred"
    return words


def _describe_revert(changes: Changes, here: OnBranch) -> str:
    words = f"reverted by {changes.names(here.reverted_by)}"
    if here.status != "reverted":
        words = f"partly {words}"
    if here.first_release:
        if here.reverted_in:
            return f"{words} in {here.reverted_in}"
        return f"{words} since the last release"
    if here.commits:
        return f"{words} before any release"
    return words
