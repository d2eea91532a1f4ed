"""Finds the pull requests on the trunk that a release branch lacks."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Literal

from prcrawl.branch_names import BranchNames
from prcrawl.errors import BadArgumentError
from prcrawl.items import Pull
from prcrawl.report.releases.changes import Changes
from prcrawl.report.releases.on_branch import OnBranch, describe, on_branches

Status = Literal["missing", "open", "partial", "reverted"]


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
    changes.refuse_if_in_doubt(changes.clone_doubts([changes.refs.trunk, name]), branch=name)
    graph, refs, branch = changes.graph, changes.refs, _branch(changes, name)
    trunk, tip = refs.branches[refs.trunk], refs.branches[branch]
    groups = changes.grouped(graph.between(tip, trunk))
    # Any of the branch's own pull requests may be a backport that only its page shows.
    doubts = changes.unread_in(groups | changes.grouped(graph.between(trunk, tip)), trunk, tip)
    changes.refuse_if_in_doubt([*changes.clone_doubts([branch]), *doubts], branch=branch)
    found = Candidates(repo=changes.repo, trunk=refs.trunk, branch=branch, as_of=refs.read_at)
    for id_, shas in groups.items():
        places = on_branches(changes, id_)
        here = places.get(branch)
        if (here and here.has_all) or (not here and _came_from(changes, id_, branch)):
            continue
        if pull := changes.pull(id_):
            found.candidates.append(_candidate(changes, pull, shas, here, places.get(refs.trunk)))
        else:
            found.commits += shas
    return found


def _branch(changes: Changes, name: str) -> str:
    names = list(changes.refs.branches)
    found = [name] if name in names else BranchNames(names).candidates(name.strip())
    if found == [changes.refs.trunk]:
        raise BadArgumentError(f"--branch {name!r} is the trunk; name a release branch")
    if len(found) == 1:
        return found[0]
    close = " or ".join(found or get_close_matches(name, names[1:], n=1, cutoff=0.5))
    raise BadArgumentError(
        f"--branch {name!r} is not one branch of the stored clone"
        f"{f' (did you mean {close}?)' if close else ''}. "
        f"If it is new or not long-lived, run `{changes.crawl_command([], branch=name)}`"
    )


def _came_from(changes: Changes, id_: str, branch: str) -> bool:
    """Whether the change only carries to the trunk what was first merged into the branch."""
    copied = [changes.commits_of(each) for each in changes.copied(id_)]
    return (
        bool(copied)
        and all(shas and changes.graph.is_on(shas[-1], branch) for shas in copied)
        # A reland copies a commit of the trunk, which the branch may hold with its revert.
        and not any(changes.graph.is_on(shas[-1], changes.refs.trunk) for shas in copied)
    )


def _candidate(
    changes: Changes, pull: Pull, shas: list[str], here: OnBranch | None, on_trunk: OnBranch | None
) -> Candidate:
    status: Status = "missing"
    notes = []
    if here:
        status = here.status if here.status in ("open", "reverted") else "partial"
        notes.append(f"{here.branch}: {describe(changes, here)}")
    if on_trunk and on_trunk.reverted_by:
        notes.append(f"{on_trunk.branch}: {describe(changes, on_trunk)}")
    return Candidate(
        id=pull.id,
        url=pull.url,
        title=pull.title or "",
        author=pull.author,
        labels=pull.labels,
        merged_at=pull.merged_at or changes.graph.commits[shas[-1]].committed_at,
        status=status,
        note="; ".join(notes),
        commits=_to_pick(changes, shas, here if status == "partial" else None),
    )


def _to_pick(changes: Changes, shas: list[str], partial: OnBranch | None) -> list[str]:
    """Return the commits to cherry-pick, without those that a partial backport has brought."""
    graph = changes.graph
    # A merge inside the pull request may resolve conflicts, so only the final merge has it all.
    if graph.is_merge(shas[-1]) and (len(shas) == 1 or any(map(graph.is_merge, shas[:-1]))):
        return shas[-1:]
    plain = [sha for sha in shas if not graph.is_merge(sha)]
    if not partial:
        return plain
    held = {sha for sha in partial.commits if not graph.reverts_of([sha])}
    return [sha for sha in plain if held.isdisjoint([sha, *graph.copies_of([sha])])] or plain
