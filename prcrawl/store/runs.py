"""run.json, and the history of runs in the store."""

import re
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Literal

import msgspec

from prcrawl import __version__
from prcrawl.files import replacing
from prcrawl.items import ABSENT_CAUSES, Cause, Role, Time
from prcrawl.store.database import Store, sql_list
from prcrawl.store.folders import REPORT_FILE
from prcrawl.store.history import list_changes
from prcrawl.store.pages import outdated_condition
from prcrawl.times import now, shifted

# An unfinished run is resumed within this time. After it, what that run read may be out of date.
_RESUMED_WITHIN = timedelta(days=2)

# A run with one of these arguments does not go through all pull requests.
_NARROWING = frozenset({"prs", "limit", "since", "until", "branch", "revs", "change"})
MERGE_ARGUMENTS = {"command": "merge"}

Outcome = Literal["running", "finished", "incomplete", "interrupted", "stopped"]


@dataclass(frozen=True)
class Problem:
    id: str | None
    url: str
    cause: Cause
    detail: str


@dataclass(frozen=True, kw_only=True)
class ReportedDoubt:
    """A reason why the store may be partial or out of date, and what removes it."""

    scope: str
    """`numbers`, `branches`, `refs` or `everything`."""
    cause: Cause
    why: str
    remedy: str
    command: str


class MergedPart(msgspec.Struct, frozen=True):
    """What a merged store remembers of the last run of one shard, or of an unsharded crawl."""

    at: str
    # Whether it wanted "all" numbers or "some".
    extent: str = msgspec.field(name="of")
    # "yes" if it made all of its requests.
    ended: str = "no"
    # When its last search of all pull requests began.
    searched_at: str | None = None


@dataclass(kw_only=True)
class RunReport:
    """One run on one repository."""

    repo: str
    """`OWNER/NAME`."""
    run: int = 0
    """Its number in the store's history; 0 if no store was opened."""
    job: str | None = None
    """Scrapyd's job id."""
    version: str = __version__
    """prcrawl's version."""
    egg: str | None = None
    """Scrapyd's version of the deployed code that ran."""
    arguments: dict[str, str]
    """The arguments as given."""
    outcome: Outcome = "running"
    """How it ended."""
    exit_status: int | None = None
    """0 if the outcome is `finished`, else 1."""
    message: str | None = None
    """Why it stopped."""
    started_at: Time = field(default_factory=now)
    """When it began."""
    finished_at: Time | None = None
    """When it ended."""
    pulls_on_site: int | None = None
    """The site's own count of pull requests."""
    counts: dict[str, int] = field(default_factory=dict)
    """Rows in each table."""
    incomplete: int = 0
    """Stored pages with `complete: false`."""
    gaps: dict[str, int] = field(default_factory=dict)
    """Gaps in all stored pages, by cause."""
    unknown_events: int = 0
    """Timeline rows of no known kind that it read."""
    requests: int = 0
    """Requests sent, retries included."""
    waits: dict[str, float] = field(default_factory=lambda: {"count": 0, "seconds": 0})
    """`count` and `seconds` of rate-limit pauses."""
    failures: list[Problem] = field(default_factory=list)
    """What failed in this run, and is tried again."""
    unreachable: list[Problem] = field(default_factory=list)
    """Pages that it wanted and found gone or closed."""
    changes: dict[str, list[str]] = field(default_factory=dict)
    """Ids `added`, `updated`, `gone` and, if any, `filled`."""
    outdated: int = 0
    """Stored pages that an older version read, and whose newer fields are null."""
    repository_id: int | None = None
    """GitHub's number for the repository, which a rename leaves alone."""
    selected: int = 0
    """Stored pull requests that some run selected, and did not only follow."""
    doubts: list[ReportedDoubt] = field(default_factory=list)
    """What the store may lack after this run, whichever run left it."""
    checked_at: Time | None = None
    """When it last began to compare the store with the site."""

    def end_with(self, outcome: Outcome) -> None:
        self.outcome, self.exit_status = outcome, int(outcome != "finished")

    @property
    def is_crawl(self) -> bool:
        """Whether the run was a crawl, and not a merge or a relink."""
        return "repo" in self.arguments or "repos_file" in self.arguments

    @property
    def is_merge(self) -> bool:
        return self.arguments == MERGE_ARGUMENTS

    @property
    def is_whole(self) -> bool:
        """Whether it was to search all pull requests, or all of a shard's, and refresh them."""
        given = {name: text.strip().lower() for name, text in self.arguments.items()}
        if not self.is_crawl:
            return False
        if given.keys() & _NARROWING:
            return False
        if re.search("#|/pull/", given.get("repo", "")):
            return False
        return given.get("state", "all") == "all" and given.get("refresh") != "none"

    @property
    def has_ended(self) -> bool:
        """Whether it made all of its requests, with or without failures."""
        return self.outcome in ("finished", "incomplete")


def last_run_number(store: Store) -> int:
    return int(store.one("SELECT coalesce(max(id), 0) FROM runs"))


def begin_run(store: Store, report: RunReport) -> None:
    """Number the run and record it. If it is killed, run.json goes on saying `running`."""
    report.run = report.run or last_run_number(store) + 1
    record_run(store, report)


def first_unfinished(store: Store, report: RunReport) -> int:
    """Return the first of the unfinished runs that this one resumes, or else this run itself."""
    first = report
    for earlier in past_runs(store):
        if earlier.run >= report.run:
            continue
        if earlier.has_ended or earlier.arguments != report.arguments:
            break
        if shifted(earlier.finished_at or earlier.started_at, _RESUMED_WITHIN) < first.started_at:
            break
        first = earlier
    return first.run


def record_run(store: Store, report: RunReport) -> None:
    """Write the report to the history of runs, and to run.json."""
    save_run(store, report)
    write_report(store.folder, report)


def save_run(store: Store, report: RunReport) -> None:
    # These two lists can be long, and the store holds what they are made from.
    kept = msgspec.to_builtins(report) | {"changes": {}, "unreachable": []}
    store.commit("REPLACE INTO runs VALUES (?, ?)", report.run, msgspec.json.encode(kept))


def write_report(folder: Path, report: RunReport) -> None:
    """Write run.json. If that fails, remove the old one, which would pass for this run's."""
    try:
        with replacing(folder / REPORT_FILE) as file:
            file.write(msgspec.json.format(msgspec.json.encode(report)) + b"\n")
    except OSError:
        (folder / REPORT_FILE).unlink(missing_ok=True)
        raise


def read_report(folder: Path) -> RunReport | None:
    """Return what run.json holds, or None if it is missing or unreadable."""
    with suppress(OSError, ValueError):
        return msgspec.json.decode((folder / REPORT_FILE).read_bytes(), type=RunReport)
    return None


def past_runs(store: Store, limit: int = -1) -> list[RunReport]:
    """Return the history of runs, newest first."""
    rows = store.execute("SELECT report FROM runs ORDER BY id DESC LIMIT ?", limit)
    return [msgspec.json.decode(row[0], type=RunReport) for row in rows]


def merged_parts(store: Store) -> dict[str, MergedPart]:
    """The last run of each shard, which is remembered so that shards may be merged one by one."""
    return msgspec.convert(store.fact("parts", {}), dict[str, MergedPart])


def last_search(store: Store) -> str | None:
    """Return when all pull requests were last searched. One opened since then is unknown."""
    for run in past_runs(store):
        if run.is_merge or (run.is_whole and run.has_ended):
            return run.checked_at or run.started_at
    return None


def count_incomplete_and_outdated(store: Store) -> tuple[int, int]:
    """Count the pages in the tables that have a gap, and those that an older parser read."""
    sql = f"""SELECT coalesce(sum(NOT complete), 0), coalesce(sum({outdated_condition()}), 0)
              FROM items WHERE role > 0"""
    return tuple(store.row(sql))


def fill_from_store(store: Store, report: RunReport, since: int) -> None:
    """Fill in the report's gaps, absent pages and changes. Changes count after the run `since`."""
    report.incomplete, report.outdated = count_incomplete_and_outdated(store)
    sql = "SELECT count(*) FROM items WHERE kind = 'pull' AND role = ?"
    report.selected = store.one(sql, Role.SELECTED)
    sql = """SELECT cause, sum(count) FROM gaps
             WHERE item NOT IN (SELECT id FROM items WHERE role = 0)
             GROUP BY cause ORDER BY cause"""
    report.gaps = dict(map(tuple, store.execute(sql)))

    # A short SHA that "moved" to the full one was reached.
    wanted_but_absent = store.execute(
        f"""SELECT id, url, cause, coalesce('moved to ' || moved_to, '') FROM absences
            WHERE cause NOT IN ('issue', 'pull') AND (number OR cause IN {sql_list(ABSENT_CAUSES)})
              AND (cause IN ('robots', 'legal') OR id IN (SELECT target FROM outlinks)
                   OR id IN (SELECT id FROM items))"""
    )
    by_id = {problem.id or "": problem for problem in report.unreachable}
    for id_, url, cause, detail in wanted_but_absent:
        by_id[id_] = Problem(id_, url, Cause(cause), detail)
    report.unreachable = [by_id[id_] for id_ in sorted(by_id, key=str.lower)]
    report.changes = list_changes(store, since)
