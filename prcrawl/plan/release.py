"""Selects only what matters to one release, for `-a branch` and `-a revs`."""

from collections.abc import Container, Iterable, Iterator
from dataclasses import replace

from prcrawl.plan.requests import BranchesRequest, Steps
from prcrawl.plan.run import Run
from prcrawl.store.doubts import GONE_CAUSES
from prcrawl.store.frontier import selected_ids
from prcrawl.store.pages import load_rows
from prcrawl.store.runs import Problem
from prcrawl.urls import commit_id, parse_id, same_repo


class Release:
    """Reads the pull requests behind a span of commits, and the originals that they name."""

    def __init__(self, run: Run) -> None:
        assert run.git is not None
        self.run = run
        self.history = run.git.history
        branch, revs = run.arguments.branch, run.arguments.revs
        self.span = self.history.since_cut(branch) if branch else self.history.span(revs or "")
        # With a branch, the usual search adds those that were opened since it was cut.
        run.selection = replace(
            run.selection,
            since=self.span.cut_at if branch else None,
            extra=frozenset(self.span.numbers),
            is_only_extra=not branch,
            is_for_release=True,
        )
        self._done: set[int] = set()
        # The commits that some pull request is known to have brought.
        self._attributed: set[str] = set()

    def steps(self) -> Steps[None]:
        run = self.run
        yield from self._read({*self.span.numbers, *_selected_numbers(run)})
        # Git cannot name the pull request of a rebased commit, so the site is asked, once.
        known = dict(run.store.pulls_of_commits)
        for sha in self.span.unattributed:
            if sha not in self._attributed:
                if (
                    sha not in known
                    and (numbers := (yield from self._pulls_of_commit(sha))) is not None
                ):
                    known[sha] = numbers
                    run.store.pulls_of_commits = known
                yield from self._read(known.get(sha, ()))

    def _read(self, numbers: Iterable[int]) -> Steps[None]:
        """Select these pull requests, and in turn those that they backport or revert."""
        run = self.run
        while new := sorted(set(numbers) - self._done, reverse=True):
            self._done.update(new)
            run.selection = replace(run.selection, extra=run.selection.extra | set(new))
            own = list(filter(run.selection.has_number, new))
            requests = run.due(map(run.pull, own), "select")
            run.progress.begin("Pull requests of the release", len(requests))
            yield requests
            numbers = set()
            for id_ in (yield from run.select(own)):
                for landing in load_rows(run.store, id_, "landings"):
                    self._attributed.update(landing.commits if landing.how == "merged" else ())
                for ref in filter(None, map(parse_id, run.state.originals_named_by(id_))):
                    if same_repo(ref.repo, run.repo):
                        numbers.update(
                            self.history.pull_numbers_of(ref.sha) if ref.sha else [ref.number]
                        )

    def _pulls_of_commit(self, sha: str) -> Steps[list[int] | None]:
        run, commit = self.run, commit_id(self.run.repo, sha)
        request = BranchesRequest(repo=run.repo, commit=commit)
        yield [request]
        if request.result and request.result.readable:
            return [ref.number for ref in map(parse_id, request.result.pulls) if ref]
        gap, detail = request.gap(run.site), "its pull request is not known"
        run.report.failures.append(Problem(commit, gap.url, gap.cause, detail))
        return None


def note_branch_crawl(run: Run) -> None:
    """Record which numbers matter to one branch, so that the gate can judge it alone."""
    branch, report = run.arguments.branch, run.report
    if branch is None:
        return
    if run.selection.shard or run.arguments.refresh == "none" or not report.has_ended:
        return
    crawls = dict(run.store.branch_crawls)
    crawls.pop(branch, None)
    # Failures of pages are in the store. Any other means that some may not have been found.
    if not report.failures:
        numbers = {*_selected_numbers(run), *_unread_numbers(run)}
        crawls[branch] = {
            "run": report.run,
            "started_at": report.checked_at,
            "numbers": sorted(numbers),
        }
    run.store.branch_crawls = crawls


def _unread_numbers(run: Run) -> Iterator[int]:
    """Yield the numbers that the crawl wanted and did not get, but for unused and deleted ones."""
    for number in run.unread:
        absence = run.state.absence(run.pull(number).id)
        is_gone = absence is not None and absence.cause in GONE_CAUSES
        has_landed = number in run.selection.extra and number in _pull_heads(run)
        if has_landed or not is_gone:
            yield number


def _pull_heads(run: Run) -> Container[int]:
    """The numbers that have a ref on the site. Without that list, any may have."""
    return run.site_refs.pull_heads if run.site_refs else run.unread


def _selected_numbers(run: Run) -> list[int]:
    refs = map(parse_id, selected_ids(run.store, run.selection))
    return [ref.number for ref in refs if ref]
