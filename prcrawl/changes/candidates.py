"""Finds the pull requests that one branch has and another lacks."""

from pathlib import Path
from typing import Literal

from msgspec import Struct

from prcrawl.branch_names import BranchNames
from prcrawl.changes.catalogue import Change
from prcrawl.changes.filters import Filters
from prcrawl.changes.holding import Changes, Trace
from prcrawl.changes.shipped import describe, on_branch
from prcrawl.changes.waivers import read_waivers, waive_candidates
from prcrawl.errors import BadArgumentError
from prcrawl.git.patches import lines_of
from prcrawl.items import Pull
from prcrawl.words import counted, guess_or_stop, listed

Status = Literal["missing", "open", "partial", "reverted", "unknown"]


class Candidate(Struct):
    """A pull request that the branch does not have all of."""

    id: str
    url: str
    title: str
    author: str | None
    labels: list[str]
    merged_at: str
    status: Status
    note: str
    # What to cherry-pick, oldest first.
    commits: list[str]


class Candidates(Struct):
    """What a branch lacks. The fields are the keys of `backports --candidates --format json`."""

    repo: str
    trunk: str
    branch: str
    # The branch that has them, which is the trunk unless `--from` names another.
    source: str
    # When the clone's branches were read.
    as_of: str
    # The totals, and what else a reader must know before relying on the list, in sentences.
    summary: str = ""
    warnings: list[str] = []
    candidates: list[Candidate] = []
    # Those that the filters left out.
    skipped: list[Candidate] = []
    # By id: the reason for each that `--waivers` declines.
    waived: dict[str, str] = {}
    # The candidates that are given as a merge commit, by id.
    merges: list[str] = []
    # The source's commits that have no pull request, and that the branch lacks.
    commits: list[str] = []


def find_candidates(
    changes: Changes,
    name: str | None,
    source: str | None = None,
    filters: Filters | None = None,
    waivers: Path | None = None,
) -> Candidates:
    """List them in merge order. Either branch is the trunk unless it is named.

    If the store cannot tell, the error names the crawl to run.
    """
    trust, graph, trunk = changes.trust, changes.graph, changes.graph.trunk
    filters = filters or Filters()
    named = ",".join(filter(None, [name, source]))
    name, source = name or trunk, source or trunk
    trust.refuse(trust.about_clone([source, name]), branch=named)
    branch, source = _branch(changes, "--branch", name), _branch(changes, "--from", source)
    if branch == source:
        raise BadArgumentError(
            f"--branch and --from both mean {branch}; each is the trunk unless it names another"
        )
    ahead, tip = graph.tip(source), graph.tip(branch)
    # A merge of the source may have left out what it seems to bring, so all since the cut count.
    groups = changes.grouped(graph.between(graph.cut(ahead, tip), [ahead]))
    # Any of the branch's own pull requests may be a backport that only its page shows.
    unshared = changes.grouped(graph.between([tip], [ahead]) + graph.between([ahead], [tip]))
    doubts = trust.about_clone([branch, source]) + trust.about_range(unshared, ahead, tip)
    trust.refuse(doubts, branch=",".join(sorted({branch, source} - {trunk})))
    filters.check_paths(graph)
    found = Candidates(
        repo=changes.repo, trunk=trunk, branch=branch, source=source, as_of=graph.refs.read_at
    )
    lacking = [change for change in groups if _lacks(changes, change, branch)]
    declined = read_waivers(waivers, changes.repo)
    found.waived, found.warnings = waive_candidates(lacking, declined, changes, branch)
    for change in lacking:
        if change.id in found.waived:
            continue
        if change.pull:
            _add(changes.trace(change), change.pull, filters, found)
        elif filters.is_in_scope(change, groups[change][-1].committed_at):
            found.commits += (commit.sha for commit in groups[change])
    _summarise(found)
    return found


def _add(trace: Trace, pull: Pull, filters: Filters, found: Candidates) -> None:
    change, picks = trace.change, _to_pick(trace, found.branch)
    status: Status = "missing"
    notes = []
    if here := on_branch(trace, found.branch):
        status = here.status if here.status in ("open", "reverted", "unknown") else "partial"
        notes.append(here)
    at_source = on_branch(trace, found.source)
    if at_source and at_source.reverted_by:
        notes.append(at_source)
    candidate = Candidate(
        id=pull.id,
        url=pull.url,
        title=change.title,
        author=pull.author,
        labels=pull.labels,
        merged_at=pull.merged_at or change.commits[-1].committed_at,
        status=status,
        note="; ".join(f"{note.branch}: {describe(trace.changes, note)}" for note in notes),
        commits=picks,
    )
    if not filters.is_in_scope(change, candidate.merged_at) or filters.why_skipped(change):
        found.skipped.append(candidate)
        return
    found.candidates.append(candidate)
    if trace.graph.commits[picks[-1]].is_merge:
        found.merges.append(pull.id)


def _summarise(found: Candidates) -> None:
    found.summary = (
        f"Pull requests on {found.source} that {found.branch} lacks, as of {found.as_of}: "
        f"{len(found.candidates) + len(found.skipped):,}."
    )
    if found.skipped:
        found.summary += f" The filters leave out {len(found.skipped):,} of them."
    if found.waived:
        found.summary += f" Waivers decline {counted(len(found.waived), 'other change')}."
    if found.commits:
        shas = listed(sha[:7] for sha in found.commits)
        found.warnings.append(f"It also lacks commits that have no pull request: {shas}.")


def _branch(changes: Changes, option: str, name: str) -> str:
    names = changes.graph.refs.branches
    found = BranchNames(names).candidates(name.strip())
    if len(found) == 1:
        return found[0]
    crawl = changes.trust.crawl_command([], branch=name)
    raise BadArgumentError(
        f"{option} {name!r} is not one branch of the stored clone{guess_or_stop(name, names)} "
        f"If it is new or not long-lived, run `{crawl}`"
    )


def _lacks(changes: Changes, change: Change, branch: str) -> bool:
    """Whether the branch lacks some of it. It lacks no mere copy of what it has already."""
    if changes.trace(change).is_on(branch):
        return False
    return not all(changes.trace(original).is_on(branch) for original in changes.originals(change))


def _to_pick(trace: Trace, branch: str) -> list[str]:
    """Return the commits to cherry-pick, without those that a partial backport has brought."""
    change, holding = trace.change, trace.holding(branch)
    *earlier, last = change.commits
    # A merge inside the pull request may resolve conflicts, so only the final merge has it all.
    plain = [commit.sha for commit in change.commits if not commit.is_merge]
    if last.is_merge and (not earlier or len(plain) < len(earlier)):
        return [last.sha]
    if holding.extent != "part":
        return plain
    lacking = change.lines - holding.held
    return [sha for sha in plain if lacking & lines_of(trace.graph.patch(sha))] or plain
