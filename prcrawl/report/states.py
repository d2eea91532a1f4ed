"""The state of every repository in an output folder, for `prcrawl runs` with no name."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path

import msgspec

from prcrawl.arguments.selection import Shard
from prcrawl.errors import PrcrawlError
from prcrawl.files import replacing
from prcrawl.report.summary import reason_for_failing
from prcrawl.store.database import STORAGE_ERRORS, Store
from prcrawl.store.folders import REPORT_FILE, STORE_FILE, folder_name, matching_folders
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


@dataclass(frozen=True)
class RepoState:
    folder: Path
    # The shard's folder, such as `shard-1-of-2`, or empty.
    shard: str
    # What run.json holds, if it can be read.
    report: RunReport | None
    # What is wrong with the files, whatever the last run said.
    damage: str | None
    # A job that was to follow the last run.
    waiting: ScheduledJob | None = None

    @property
    def repo(self) -> str:
        if self.report:
            return self.report.repo
        return self.waiting.repo if self.waiting else folder_name(self.folder)

    @property
    def outcome(self) -> str:
        if self.waiting and not self.damage:
            return "not started"
        return self.report.outcome if self.report and not self.damage else "damaged"

    @property
    def reason(self) -> str | None:
        """Why the outcome is not `finished`."""
        if self.waiting and not self.damage:
            return (
                f"job {self.waiting.id} of {self.waiting.at} is waiting for its turn, or was "
                "lost or refused; see its log, or schedule it again"
            )
        return self.damage or (reason_for_failing(self.report) if self.report else None)


def repo_states(root: Path, pattern: str = "*/*") -> list[RepoState]:
    """Return the state of each repository that matches, and of each of its shards, by name."""
    states = [
        _state_of(folder, "" if place == root else place.name)
        for place in (root, *root.glob("shard-*-of-*"))
        for folder in matching_folders(place, pattern)
    ]
    for job in _scheduled_jobs(root):
        if fnmatch(job.repo.lower(), pattern.lower()):
            states = _with_waiting_job(states, job, root)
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
        # The job may start at this moment.
        with suppress(FileNotFoundError):
            try:
                yield msgspec.json.decode(path.read_bytes(), type=ScheduledJob)
            except ValueError:
                raise PrcrawlError(f"{path} is damaged; delete it") from None


def _with_waiting_job(states: list[RepoState], job: ScheduledJob, root: Path) -> list[RepoState]:
    others = []
    own = RepoState(root / job.shard / job.repo, job.shard, report=None, damage=None)
    for state in states:
        if (state.repo.lower(), state.shard) == (job.repo.lower(), job.shard):
            own = state
        else:
            others.append(state)
    return [*others, replace(own, waiting=job)]


def _state_of(folder: Path, shard: str) -> RepoState:
    report = read_report(folder)
    damage = None if report else f"{folder / REPORT_FILE} is missing or unreadable; crawl again"
    # A run has a number once it has opened the store.
    if (folder / STORE_FILE).exists() or (report and report.run):
        try:
            with Store(folder) as store:
                store.verify()
        except (PrcrawlError, *STORAGE_ERRORS) as error:
            damage = str(error)
    return RepoState(folder, shard, report, damage)
