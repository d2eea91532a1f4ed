"""run.json, and the history of runs in the store."""

from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from prcrawl import __version__
from prcrawl.items import ABSENT_CAUSES, Time, about
from prcrawl.store.database import Store
from prcrawl.store.folders import REPORT_FILE, replacing
from prcrawl.store.tables import listed_records
from prcrawl.times import now

# Later than this, what an unfinished run read is as old as any earlier run's.
_RESUMED_WITHIN = timedelta(days=2)

Outcome = Literal["running", "finished", "incomplete", "interrupted", "stopped"]


@dataclass(frozen=True)
class Problem:
    id: str | None
    url: str
    cause: str
    detail: str


@dataclass(kw_only=True)
class RunReport:
    """One run on one repository."""

    repo: Annotated[str, about("`OWNER/NAME`.")]
    run: Annotated[int, about("Its number in the store's history; 0 if no store was opened.")] = 0
    job: Annotated[str | None, about("Scrapyd's job id.")] = None
    version: Annotated[str, about("prcrawl's version.")] = __version__
    arguments: Annotated[dict[str, str], about("The arguments as given.")]
    outcome: Annotated[Outcome, about("How it ended.")] = "running"
    exit_status: Annotated[int | None, about("0 if the outcome is `finished`, else 1.")] = None
    message: Annotated[str | None, about("Why it stopped.")] = None
    started_at: Annotated[Time, about("When it began.")] = field(default_factory=now)
    finished_at: Annotated[Time | None, about("When it ended.")] = None
    pulls_on_site: Annotated[int | None, about("The site's own count of pull requests.")] = None
    counts: Annotated[dict[str, int], about("Rows in each table.")] = field(default_factory=dict)
    incomplete: Annotated[int, about("Stored pages with `complete: false`.")] = 0
    gaps: Annotated[dict[str, int], about("Gaps in all stored pages, by cause.")] = field(
        default_factory=dict
    )
    unknown_events: Annotated[int, about("Timeline rows of no known kind that it read.")] = 0
    requests: Annotated[int, about("Requests sent, retries included.")] = 0
    waits: Annotated[dict[str, float], about("`count` and `seconds` of rate-limit pauses.")] = (
        field(default_factory=lambda: {"count": 0, "seconds": 0})
    )
    failures: Annotated[list[Problem], about("What failed in this run, and is tried again.")] = (
        field(default_factory=list)
    )
    unreachable: Annotated[list[Problem], about("Pages that are gone or closed to it.")] = field(
        default_factory=list
    )
    changes: Annotated[dict[str, list[str]], about("Ids `added`, `updated` and `gone`.")] = field(
        default_factory=dict
    )

    @property
    def has_ended(self) -> bool:
        """Whether it got through all that it had to ask for."""
        return self.outcome in ("finished", "incomplete")


def begin_run(store: Store, report: RunReport) -> None:
    """From here until the end run.json says `running`, which is what a kill leaves behind."""
    report.run = store.one("SELECT coalesce(max(id), 0) + 1 FROM runs")
    record_run(store, report)


def first_unfinished(store: Store, report: RunReport) -> int:
    """The run from which this one goes on: kills and stops do not start the work again."""
    first = report
    for earlier in past_runs(store):
        if earlier.run < report.run:
            left_at = datetime.fromisoformat(earlier.finished_at or earlier.started_at)
            is_old = datetime.fromisoformat(first.started_at) - left_at > _RESUMED_WITHIN
            if earlier.has_ended or is_old or earlier.arguments != report.arguments:
                break
            first = earlier
    return first.run


def record_run(store: Store, report: RunReport) -> None:
    # The store's changes table is the history of these lists.
    kept = msgspec.to_builtins(report) | {"changes": {}, "unreachable": []}
    with store.transaction() as db:
        db.execute("REPLACE INTO runs VALUES (?, ?)", (report.run, msgspec.json.encode(kept)))
    write_report(store.folder, report)


def write_report(folder: Path, report: RunReport) -> None:
    with replacing(folder / REPORT_FILE) as file:
        file.write(msgspec.json.format(msgspec.json.encode(report)) + b"\n")


def past_runs(store: Store) -> list[RunReport]:
    """Newest first."""
    rows = store.db.execute("SELECT report FROM runs ORDER BY id DESC")
    return [msgspec.json.decode(row[0], type=RunReport) for row in rows]


def fill_from_store(store: Store, report: RunReport, first_run: int) -> None:
    causes: Counter[str] = Counter()
    report.incomplete = 0
    for kind in ("pull", "issue", "commit"):
        for record in listed_records(store, kind):
            report.incomplete += not record.complete
            causes.update(gap.cause for gap in record.gaps)
    report.gaps = dict(sorted(causes.items()))

    sql = "SELECT id, url, cause, detail FROM failures WHERE run = ? ORDER BY id"
    report.failures += [Problem(*row) for row in store.db.execute(sql, (report.run,))]
    linked = store.db.execute(
        """SELECT id, url, cause, moved_to FROM answers
           WHERE cause NOT IN ('issue', 'pull') AND (cause IN ('robots', 'legal') OR id IN (
               SELECT target FROM leads UNION SELECT id FROM items)) ORDER BY id"""
    )
    report.unreachable = [
        Problem(item, url, cause, f"moved to {moved_to}" if moved_to else "")
        for item, url, cause, moved_to in linked
        if cause in ABSENT_CAUSES or "#" in item
    ]
    report.changes = {"added": [], "updated": [], "gone": []}
    sql = "SELECT id, min(change) FROM changes WHERE run >= ? GROUP BY id ORDER BY length(id), id"
    for item, change in store.db.execute(sql, (first_run,)):
        report.changes[change].append(item)
