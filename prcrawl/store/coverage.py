"""Says how complete and fresh the store is for the release gate, as a whole or by branch."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from prcrawl.items import Cause
from prcrawl.store.completeness import Completeness
from prcrawl.store.database import Store
from prcrawl.store.next_crawl import next_crawl
from prcrawl.store.runs import RunReport, past_runs
from prcrawl.urls import parse_id, same_repo

# A run with one of these arguments does not go through the whole list of pull requests.
_NARROWING = frozenset({"prs", "limit", "since", "until", "shard", "branch", "revs"})


@dataclass(frozen=True, kw_only=True)
class Coverage:
    """How complete and how fresh the pages are that a judgement rests on."""

    doubts: list[str]
    advice: list[str]
    oldest_read: str | None
    refresh_command: str
    # Given a number, says why the store may lack a newer pull request, if it may.
    doubt_above: Callable[[int], str | None]
    # Given an id, says whether its backport requests concern the branches that are judged.
    is_due: Callable[[str], bool] = lambda _: True


def best_coverage(store: Store, branches: Sequence[str] = ()) -> Coverage:
    """Return the coverage for these branches, or for all if none is given.

    A whole crawl with no doubt is preferred to crawls of single branches, unless those have no
    doubt either and are fresher.
    """
    runs, crawls = past_runs(store), store.branch_crawls
    whole = _whole_coverage(store, runs, branches)
    if not branches or not crawls.keys() >= set(branches):
        return whole
    own = _branch_coverage(store, runs, {branch: crawls[branch] for branch in branches})
    is_fresher = (whole.oldest_read or "") >= (own.oldest_read or "")
    return whole if not whole.doubts and (own.doubts or is_fresher) else own


def was_clone_current(store: Store) -> bool:
    """Whether the last run that had a clone found it up to date."""
    last = next((run for run in past_runs(store) if "git" in run.arguments), None)
    return last is None or all(failure.cause != Cause.CLONE for failure in last.failures)


def _whole_coverage(store: Store, runs: list[RunReport], branches: Sequence[str]) -> Coverage:
    completeness = Completeness(store)
    doubts, advice = completeness.doubts(), completeness.remedies()
    crawled = ", ".join(sorted(store.branch_crawls))
    arguments = next((run.arguments for run in runs if run.is_crawl), {})
    if doubts and crawled and not branches:
        advice.insert(0, f"Only {crawled} was crawled as a branch. Give --branch to judge that.")
    elif doubts and (crawled or "branch" in arguments):
        needed = [branch for branch in branches if branch not in store.branch_crawls]
        if needed:
            advice.insert(0, f"Run `{_branch_commands(store, needed)}`, which is enough.")
    listings = [run for run in runs if _lists_all(run)]
    # A pull request that was opened after the last listing is unknown, so that time counts too.
    times = [*_read_times(store, listings, None), *(run.started_at for run in listings[:1])]
    # No page shows which of the closed pull requests have changed, but the API's list does.
    refresh = next_crawl(store) if _uses_api(arguments) else next_crawl(store, refresh="all")
    return Coverage(
        doubts=doubts,
        advice=[*advice, *completeness.notes()],
        oldest_read=min(times, default=None),
        refresh_command=refresh,
        doubt_above=completeness.doubt_above,
    )


def _branch_coverage(
    store: Store, runs: list[RunReport], crawls: Mapping[str, dict[str, Any]]
) -> Coverage:
    completeness = Completeness(store)
    numbers = {number for crawl in crawls.values() for number in crawl["numbers"]}
    first_run = min(crawl["run"] for crawl in crawls.values())
    started_at = min(crawl["started_at"] for crawl in crawls.values())
    times = [started_at]
    for crawl in crawls.values():
        own = [run for run in runs if run.run == crawl["run"]]
        listings = [run for run in runs if run in own or _lists_all(run)]
        times += _read_times(store, listings, set(crawl["numbers"]))
    command = _branch_commands(store, crawls)
    doubts = completeness.doubts_among(numbers, first_run)
    remedies = [*completeness.lasting_remedies(), f"Run `{command}` again."] if doubts else []

    def is_due(item: str) -> bool:
        ref = parse_id(item)
        if not (ref and ref.number and same_repo(ref.repo, store.repo)) or ref.number in numbers:
            return True
        # A later crawl may have stored one that landed after the branch was crawled.
        closed_at = store.one("SELECT closed_at FROM items WHERE id = ?", item)
        return closed_at is None or bool(closed_at >= started_at)

    return Coverage(
        doubts=doubts,
        advice=[*remedies, *completeness.notes()],
        oldest_read=min(times),
        refresh_command=command,
        doubt_above=lambda _: doubts[0] if doubts else None,
        is_due=is_due,
    )


def _uses_api(arguments: Mapping[str, str]) -> bool:
    return arguments.get("source", "").strip().lower() == "api"


def _lists_all(run: RunReport) -> bool:
    """Whether the run searched all pull requests, and read again those that it found changed."""
    given = {name: text.strip().lower() for name, text in run.arguments.items()}
    is_narrow = (
        not _NARROWING.isdisjoint(given)
        or given.get("state", "all") != "all"
        or any(mark in given.get("repo", "") for mark in ("#", "/pull/"))
    )
    is_whole = run.is_crawl and run.outcome == "finished" and not is_narrow
    return is_whole and given.get("refresh") != "none"


def _read_times(
    store: Store, listings: list[RunReport], numbers: Collection[int] | None
) -> list[str]:
    """Return when each pull request was last read, or was shown by a list to be unchanged.

    The API lists all pull requests, and the site's pages list the open ones.
    """
    by_api = (run for run in listings if _uses_api(run.arguments))
    all_listed_at = max((run.started_at for run in by_api), default="")
    open_listed_at = max((run.started_at for run in listings), default="")
    sql = """SELECT number, state, fetched_at FROM items
             WHERE kind = 'pull' AND repo = ? AND role > 0 AND fetched_at IS NOT NULL
               AND id NOT IN (SELECT id FROM absences)"""
    return [
        max(fetched_at, open_listed_at if state == "open" else all_listed_at)
        for number, state, fetched_at in store.db.execute(sql, (store.repo,))
        if numbers is None or number in numbers
    ]


def _branch_commands(store: Store, branches: Collection[str]) -> str:
    return " && ".join(next_crawl(store, needs_git=True, branch=branch) for branch in branches)
