"""Finds the pull requests on the trunk that a release branch lacks."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Literal

from prcrawl.branch_names import BranchNames
from prcrawl.changes.catalogue import Change
from prcrawl.changes.holding import Changes, Holding
from prcrawl.changes.shipped import describe, on_branch
from prcrawl.errors import BadArgumentError
from prcrawl.git.patches import lines_of
from prcrawl.items import Pull

Status = Literal["missing", "open", "partial", "reverted", "unknown"]


@dataclass(kw_only=True)
class Candidate:
    """A pull request that the branch does not have all of."""

    id: str
    url: str
    title: str
    author: str | None
    labels: list[str]
    merged_at: str | None
    status: Status
    note: str
    # What to cherry-pick, oldest first.
    commits: list[str]

    def has_label(self, names: list[str]) -> bool:
        labels = {label.casefold() for label in self.labels}
        return any(name.strip().casefold() in labels for name in names)

    def has_in_title(self, texts: list[str]) -> bool:
        return any(text.casefold() in self.title.casefold() for text in texts)


@dataclass(kw_only=True)
class Candidates:
    """What a branch lacks. The fields are the keys of `backports --candidates --format json`."""

    repo: str
    trunk: str
    branch: str
    # When the clone's branches were read.
    as_of: str
    candidates: list[Candidate] = field(default_factory=list)
    # The trunk's commits that have no pull request, and that the branch lacks.
    commits: list[str] = field(default_factory=list)


def find_candidates(changes: Changes, name: str) -> Candidates:
    """List them in merge order. If the store cannot tell, the error names the crawl to run."""
    trust, graph, refs = changes.trust, changes.graph, changes.graph.refs
    trust.refuse(trust.about_clone([refs.trunk, name]), branch=name)
    branch = _branch(changes, name)
    trunk, tip = graph.tip(refs.trunk), graph.tip(branch)
    # A merge of the trunk may have left out what it seems to bring, so all since the cut count.
    groups = changes.grouped(graph.between(graph.cut(trunk, tip), [trunk]))
    # Any of the branch's own pull requests may be a backport that only its page shows.
    unshared = changes.grouped([*graph.between([tip], [trunk]), *graph.between([trunk], [tip])])
    trust.refuse(
        [*trust.about_clone([branch]), *trust.about_range(unshared, trunk, tip)], branch=branch
    )
    found = Candidates(repo=changes.repo, trunk=refs.trunk, branch=branch, as_of=refs.read_at)
    for id_, commits in groups.items():
        change = changes.change(id_)
        holding = changes.holding(change, branch)
        if holding.extent == "whole" or _came_from(changes, change, branch):
            continue
        if change.pull:
            found.candidates.append(_candidate(changes, change, change.pull, branch))
        else:
            found.commits += (commit.sha for commit in commits)
    return found


def _branch(changes: Changes, name: str) -> str:
    names = list(changes.graph.refs.branches)
    found = [name] if name in names else BranchNames(names).candidates(name.strip())
    if found == [changes.graph.refs.trunk]:
        raise BadArgumentError(f"--branch {name!r} is the trunk; name a release branch")
    if len(found) == 1:
        return found[0]
    close = " or ".join(found or get_close_matches(name, names[1:], n=1, cutoff=0.5))
    raise BadArgumentError(
        f"--branch {name!r} is not one branch of the stored clone"
        f"{f' (did you mean {close}?)' if close else ''}. "
        f"If it is new or not long-lived, run `{changes.trust.crawl_command([], branch=name)}`"
    )


def _came_from(changes: Changes, change: Change, branch: str) -> bool:
    """Whether the change only carries to the trunk what was first merged into the branch."""
    originals = changes.originals(change)
    if change in originals:
        return False
    return all(changes.holding(each, branch).extent == "whole" for each in originals)


def _candidate(changes: Changes, change: Change, pull: Pull, branch: str) -> Candidate:
    status: Status = "missing"
    notes = []
    if here := on_branch(changes, change, branch):
        status = here.status if here.status in ("open", "reverted", "unknown") else "partial"
        notes.append(f"{branch}: {describe(changes, here)}")
    on_trunk = on_branch(changes, change, changes.graph.refs.trunk)
    if on_trunk and on_trunk.reverted_by:
        notes.append(f"{on_trunk.branch}: {describe(changes, on_trunk)}")
    return Candidate(
        id=pull.id,
        url=pull.url,
        title=pull.title or "",
        author=pull.author,
        labels=pull.labels,
        merged_at=pull.merged_at or change.commits[-1].committed_at,
        status=status,
        note="; ".join(notes),
        commits=_to_pick(changes, change, changes.holding(change, branch)),
    )


def _to_pick(changes: Changes, change: Change, holding: Holding) -> list[str]:
    """Return the commits to cherry-pick, without those that a partial backport has brought."""
    *earlier, last = change.commits
    # A merge inside the pull request may resolve conflicts, so only the final merge has it all.
    if last.is_merge and (not earlier or any(commit.is_merge for commit in earlier)):
        return [last.sha]
    plain = [commit.sha for commit in change.commits if not commit.is_merge]
    if holding.extent != "part":
        return plain
    lacking = change.lines.difference(*holding.left.values())
    return [sha for sha in plain if lacking & lines_of(changes.graph.patch(sha) or {})] or plain
