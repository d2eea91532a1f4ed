"""The state of each repository in an output folder, with the jobs that are scheduled for it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

import msgspec

from prcrawl.arguments.selection import Shard
from prcrawl.errors import PrcrawlError
from prcrawl.files import replacing
from prcrawl.report.summary import reason_for_failing
from prcrawl.store.database import STORAGE_ERRORS, Store
from prcrawl.store.folders import REPORT_FILE, folder_name, has_store, matching_folders
from prcrawl.store.runs import RunReport, read_report
from prcrawl.times import now

# In the output folder. It has a file for each job that was scheduled and has not started.
_SCHEDULED = ".scheduled"


@dataclass(frozen=True)
class ScheduledJob:
    repo: str
    shard: str
    id: str
    at: str


@dataclass
class RepoState:
    folder: Path
    # The shard's folder, such as `shard-1-of-2`, or empty.
    shard: str
    repo: str
    # What run.json holds, if it can be read.
    report: RunReport | None = None
    outcome: str = "not started"
    # Why the outcome is not `finished`.
    reason: str | None = None


def repo_states(root: Path, pattern: str = "*/*") -> list[RepoState]:
    """Return the state of each repository that matches, and of each of its shards, by name."""
    states = []
    for shard in ["", *(place.name for place in root.glob("shard-*-of-*"))]:
        for folder in matching_folders(root / shard, pattern):
            states.append(_state_of(folder, shard))
    by_name = {(state.repo.lower(), state.shard): state for state in states}
    for job in _scheduled_jobs(root):
        if not fnmatch(job.repo.lower(), pattern.lower()):
            continue
        state = by_name.get((job.repo.lower(), job.shard))
        if state is None:
            state = RepoState(root / job.shard / job.repo, job.shard, job.repo)
            states.append(state)
        if state.outcome != "damaged":
            state.outcome = "not started"
            state.reason = (
                f"job {job.id} of {job.at} is waiting for its turn, or was lost or refused; "
                "see its log, or schedule it again"
            )
    return sorted(states, key=lambda state: (state.repo.lower(), state.shard))


def note_scheduled(root: Path, repo: str, shard: Shard | None, job: str) -> None:
    """Record a job, so that last night's outcome does not pass for its own if it never starts."""
    noted = ScheduledJob(repo, shard.folder_name if shard else "", job, now())
    path = _note_path(root, repo, shard)
    # The crawl itself reports a folder that cannot be written to.
    with suppress(OSError, PrcrawlError):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(msgspec.json.encode(noted))


def note_started(root: Path, repo: str, shard: Shard | None) -> None:
    _note_path(root, repo, shard).unlink(missing_ok=True)


def _note_path(root: Path, repo: str, shard: Shard | None) -> Path:
    name = repo.lower().replace("/", "~").removesuffix("*")
    return root / _SCHEDULED / f"{name}~{shard.folder_name if shard else 'all'}.json"


def _scheduled_jobs(root: Path) -> Iterator[ScheduledJob]:
    for path in (root / _SCHEDULED).glob("*.json"):
        try:
            yield msgspec.json.decode(path.read_bytes(), type=ScheduledJob)
        except FileNotFoundError:
            # The job has started at this moment.
            continue
        except ValueError:
            raise PrcrawlError(f"{path} is damaged; delete it") from None


def _state_of(folder: Path, shard: str) -> RepoState:
    report = read_report(folder)
    if report:
        reason = reason_for_failing(report)
        state = RepoState(folder, shard, report.repo, report, report.outcome, reason)
    else:
        reason = f"{folder / REPORT_FILE} is missing or unreadable; crawl again"
        state = RepoState(folder, shard, folder_name(folder), None, "damaged", reason)
    # A run has a number once it has opened the store.
    if has_store(folder) or (report and report.run):
        try:
            with Store(folder) as store:
                store.verify()
        except (PrcrawlError, *STORAGE_ERRORS) as error:
            state.outcome, state.reason = "damaged", str(error)
    return state
