"""The state of every repository in an output folder, for `prcrawl runs` with no name."""

from dataclasses import dataclass
from pathlib import Path

from prcrawl.errors import PrcrawlError
from prcrawl.report.summary import reason_for_failing
from prcrawl.store.database import STORAGE_ERRORS, Store
from prcrawl.store.folders import REPORT_FILE, STORE_FILE, folder_name, matching_folders
from prcrawl.store.runs import RunReport, read_report


@dataclass(frozen=True)
class RepoState:
    folder: Path
    # The shard's folder, such as `shard-1-of-2`, or empty.
    shard: str
    # What run.json holds, if it can be read.
    report: RunReport | None
    # What is wrong with the files, whatever the last run said.
    damage: str | None

    @property
    def repo(self) -> str:
        return self.report.repo if self.report else folder_name(self.folder)

    @property
    def outcome(self) -> str:
        return self.report.outcome if self.report and not self.damage else "damaged"

    @property
    def reason(self) -> str | None:
        """Why the outcome is not `finished`."""
        return self.damage or (reason_for_failing(self.report) if self.report else None)


def repo_states(root: Path, pattern: str = "*/*") -> list[RepoState]:
    """Return the state of each repository that matches, and of each of its shards, by name."""
    states = [
        _state_of(folder, "" if place == root else place.name)
        for place in (root, *root.glob("shard-*-of-*"))
        for folder in matching_folders(place, pattern)
    ]
    return sorted(states, key=lambda state: (state.repo.lower(), state.shard))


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
