"""Selects only what matters to one release, for `-a branch`, `-a revs` and `-a change`."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial

from prcrawl.arguments.values import UNRELEASED
from prcrawl.changes.holding import Changes
from prcrawl.changes.landed import Landed
from prcrawl.changes.notes import Options, find_range
from prcrawl.changes.pull_check import PullCheck
from prcrawl.changes.settling import open_changes
from prcrawl.changes.shipped import shipped
from prcrawl.git.clone import GitError
from prcrawl.git.graph import GraphCommit, by_place
from prcrawl.git.reader import CloneReader
from prcrawl.items import Cause, Pull
from prcrawl.plan.requests import BranchesRequest, Steps
from prcrawl.plan.run import Run
from prcrawl.relations.text import read_message
from prcrawl.store.doubts import GONE_CAUSES
from prcrawl.store.frontier import selected_ids
from prcrawl.store.lookup import Lookup
from prcrawl.store.nodes import kind_from_absence
from prcrawl.urls import Ref, commit_id, parse_id, same_repo


def ends_of_range(git: CloneReader, revs: str) -> list[str]:
    """Return the SHAs of the ends that a range names, where each is a tag, a branch or a SHA."""
    if revs == UNRELEASED:
        return []
    shas = []
    for name in filter(None, revs.split("..")):
        sha = git.clone.branches.get(name.removeprefix("refs/heads/"), name.lower())
        sha = git.clone.tags.get(name.removeprefix("refs/tags/"), sha)
        if not (found := git.find(sha)):
            raise GitError(
                f"The clone has no tag, branch or single commit called {name!r}. Use its name on "
                "the site, with no remote before it, and run `git fetch --tags` if it is new."
            )
        shas.append(found)
    return shas


# The commits before a range, if there are any, and its last commits.
_Range = tuple[list[GraphCommit], list[GraphCommit]]


class Release:
    """Reads the pull requests behind a range of commits, and the originals that they name."""

    def __init__(self, run: Run) -> None:
        self.run = run
        changes = open_changes(run.store)
        self._graph = graph = changes.graph
        since = None
        if run.arguments.branch:
            ranges = list(map(self._since_cut, run.arguments.branch))
            # The usual search adds those that were opened since the first of them was cut.
            if all(start for start, _ in ranges):
                since = min(start[0].committed_at for start, _ in ranges)
        else:
            ranges = [self._range(changes)]
        in_ranges: dict[str, GraphCommit] = {}
        first_parents: set[str] = set()
        for start, tips in ranges:
            in_ranges |= {commit.sha: commit for commit in graph.between(start, tips)}
            for tip in tips:
                first_parents.update(commit.sha for commit in graph.first_parents(tip))
        commits = sorted(in_ranges.values(), key=by_place)
        originals = _originals(changes, commits)
        numbers: set[int] = set()
        for commit in commits + originals:
            numbers.update(_numbers_in(changes, commit))
        # The commits that no pull request is known to have brought.
        self._unattributed = []
        for commit in [commit for commit in commits if commit.sha in first_parents] + originals:
            if not changes.owner(commit).ref.number:
                self._unattributed.append(commit.sha)
        run.selection = replace(
            run.selection,
            since=since,
            extra=frozenset(numbers),
            is_only_extra=not run.arguments.branch,
        )
        self._done: set[int] = set()
        self._pulls_of_commits = dict(run.store.pulls_of_commits)
        # The commits that the pull requests which were read since then have brought.
        self._attributed: set[str] = set()

    def _range(self, changes: Changes) -> _Range:
        graph, git = self._graph, self.run.git
        assert git is not None
        if revs := self.run.arguments.revs:
            old, dots, new = revs.partition("..")
            if not dots:
                previous, new = find_range(changes, None if revs == UNRELEASED else revs, Options())
                old = previous or ""
            start = self._commits(ends_of_range(git, old))
            return start, self._commits(ends_of_range(git, new or graph.refs.trunk))
        change = self.run.arguments.change
        if isinstance(change, str) and (commit := graph.find(change)):
            return self._commits(commit.parents), [commit]
        return [], []

    def _commits(self, shas: Iterable[str]) -> list[GraphCommit]:
        return [self._graph.commits[sha] for sha in shas]

    def _since_cut(self, branch: str) -> _Range:
        graph = self._graph
        if branch not in graph.refs.branches:
            raise GitError(
                f"The clone has no branch {branch!r}. Its long-lived branches are "
                f"{', '.join(graph.refs.branches)}. Run `git fetch` there if the branch is new."
            )
        tips = [graph.tip(graph.refs.trunk), graph.tip(branch)]
        return graph.cut(*tips), tips

    def steps(self) -> Steps[None]:
        run = self.run
        yield from self._read({*run.selection.extra, *_selected_numbers(run)})
        for sha in self._unattributed:
            if sha not in self._attributed:
                yield from self._read_pulls_of(sha)
        if run.arguments.change:
            yield from self._read_about(run.arguments.change)

    def _read_about(self, change: int | str) -> Steps[None]:
        """Read a change, and then each page that `shipped` or `--pull` is in doubt without."""
        run = self.run
        if isinstance(change, int):
            id_ = run.pull(change).id
            yield from self._read([change])
            if kind_from_absence(run.store, id_) == "issue":
                yield run.due([Ref("issue", run.repo, change)], "follow")
            yield from self._read_squashed_originals(id_)
        else:
            id_ = commit_id(run.repo, change)
            if not self._graph.find(change):
                yield from self._read_pulls_of(change)
        while numbers := _numbers_in_doubt(open_changes(run.store), id_) - self._done:
            yield from self._read(numbers)

    def _read_squashed_originals(self, id_: str) -> Steps[None]:
        """Read the pull requests whose commits a backport names, where no branch has those."""
        run, heads = self.run, self.run.ref_heads
        claimed = _own_refs(run, run.state.originals_named_by(id_))
        shas = tuple(ref.sha for ref in claimed if ref.sha and not self._graph.find(ref.sha))
        yield from self._read(number for number in heads if heads[number].startswith(shas))
        for sha in shas:
            if not Lookup(run.store).commit(commit_id(run.repo, sha))[1]:
                yield from self._read_pulls_of(sha)

    def _read_pulls_of(self, sha: str) -> Steps[None]:
        """Ask the site for a commit's pull request, which git cannot name after a rebase."""
        run, stored = self.run, self._graph.find(sha)
        if sha in self._pulls_of_commits:
            return (yield from self._read(self._pulls_of_commits[sha]))
        request = BranchesRequest(repo=run.repo, commit=commit_id(run.repo, sha))
        yield [request]
        if request.result and request.result.readable:
            numbers = [ref.number for ref in _own_refs(run, request.result.pulls)]
        elif (
            request.failure.cause == Cause.NOT_FOUND
            and stored
            and not any(self._graph.reach(stored))
        ):
            # The site does not know a commit that was never pushed.
            numbers = []
        else:
            gap = request.gap(run.site)
            run.note_problem(request.commit, gap.url, gap.cause, "its pull request is not known")
            return
        # The answer may still change for a commit that has not landed.
        if stored:
            self._pulls_of_commits[sha] = numbers
            run.store.pulls_of_commits = self._pulls_of_commits
        yield from self._read(numbers)

    def _read(self, numbers: Iterable[int]) -> Steps[None]:
        """Select these pull requests, and in turn those that they copy, revert or squash."""
        run = self.run
        while new := set(numbers) - self._done:
            self._done |= new
            run.selection = replace(run.selection, extra=run.selection.extra | new)
            own = sorted(filter(run.selection.has_number, new), reverse=True)
            run.progress.begin("Pull requests of the release", len(own))
            selected = yield from run.read(own)
            lookup = Lookup(run.store)
            pulls = list(filter(None, (lookup.pull(run.pull(number).id) for number in selected)))
            self._attributed.update(Landed(lookup).owners(pulls))
            numbers = [number for pull in pulls for number in self._named_by(pull, lookup)]

    def _named_by(self, pull: Pull, lookup: Lookup) -> Iterator[int]:
        ids = self.run.state.originals_named_by(pull.id)
        if not self.run.arguments.change:
            ids += self._merged_into_head(pull, lookup)
        for ref in _own_refs(self.run, ids):
            if not ref.sha:
                yield ref.number
            elif (commit := self._graph.find(ref.sha)) and commit.pull:
                yield commit.pull

    def _merged_into_head(self, pull: Pull, lookup: Lookup) -> Iterator[str]:
        """Yield the pull requests of a feature branch, whose commits a squash has replaced."""
        if pull.state != "merged":
            return
        if not same_repo(pull.head_repo or "", pull.repo):
            return
        for sha, subject in lookup.subjects(pull.id).items():
            if sha in self._graph.commits:
                continue
            for said in read_message(pull.repo, sha, subject):
                if said.relation == "lands":
                    yield said.target


def _numbers_in_doubt(changes: Changes, id_: str) -> set[int]:
    shipped(changes, id_)
    doubts = PullCheck(changes, id_).doubts()
    for named, _ in changes.trust.named_crawls:
        doubts += named
    return {low for doubt in doubts for low, high in doubt.spans if low == high}


def _originals(changes: Changes, commits: list[GraphCommit]) -> list[GraphCommit]:
    """Return the further commits that these copy or revert, and those that they do in turn."""
    waiting = list(changes.grouped(commits))
    seen, found = set(waiting), []
    for change in waiting:
        for target, _ in changes.acted_on(change):
            if target not in seen:
                seen.add(target)
                waiting.append(target)
                found += target.commits
    return found


def _numbers_in(changes: Changes, commit: GraphCommit) -> Iterator[int]:
    """Yield the pull request that brought a commit, and those that its message names."""
    yield from filter(None, [commit.pull, changes.owner(commit).ref.number])
    if commit.is_imported:
        return
    for claim in commit.claims:
        if isinstance(claim.target, int):
            yield claim.target


def note_branch_crawl(run: Run) -> None:
    """Record which numbers matter to some branches, so that the gate can judge them alone."""
    branches, report = run.arguments.branch, run.report
    if not branches:
        return
    if not report.has_ended:
        return
    if run.selection.shard:
        return
    if run.arguments.refresh == "none":
        return
    crawls = dict(run.store.branch_crawls)
    for branch in branches:
        crawls.pop(branch, None)
    # Failures of pages are in the store. Any other means that some may not have been found.
    if not report.failures:
        numbers = {*_selected_numbers(run), *filter(partial(_is_unread, run), run.wanted)}
        crawl = {"run": report.run, "started_at": report.checked_at, "numbers": sorted(numbers)}
        crawls |= dict.fromkeys(branches, crawl)
    run.store.branch_crawls = crawls


def _is_unread(run: Run, number: int) -> bool:
    """Whether the crawl did not get a number that it wanted, unless that is unused or deleted."""
    if pull := run.state.pull(number):
        return bool(pull.dropped)
    absence = run.state.absence(run.pull(number).id)
    if absence is None or absence.cause not in GONE_CAUSES:
        return True
    if number not in run.selection.extra:
        return False
    # Without the site's list of refs, any number that git names may have landed.
    return run.site_refs is None or number in run.ref_heads


def _selected_numbers(run: Run) -> list[int]:
    return [ref.number for ref in _own_refs(run, selected_ids(run.store, run.selection))]


def _own_refs(run: Run, ids: Iterable[str]) -> Iterator[Ref]:
    return filter(run.is_own, filter(None, map(parse_id, ids)))
