"""How runs went: the summary at a crawl's end, and the state of each repository in a folder."""

import logging
import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path

import msgspec

from prcrawl.arguments import Arguments
from prcrawl.arguments.selection import Shard
from prcrawl.errors import PrcrawlError
from prcrawl.files import replacing
from prcrawl.items import Cause
from prcrawl.report.gaps import gap_reason
from prcrawl.store.database import STORAGE_ERRORS, Store
from prcrawl.store.folders import REPORT_FILE, STORE_FILE, folder_name, matching_folders
from prcrawl.store.runs import RunReport, read_report
from prcrawl.times import now
from prcrawl.words import command_line, counted, listed

_FAILURES_SHOWN = 10
_ROW_NOUNS = {"meta": "meta tag", "files": "changed file"}
# For each cause that is no failure: what one such gap is, and why it was not read.
_EXPECTED_GAPS = {
    Cause.ROBOTS: ("collapsed review thread", "which robots.txt forbids and -a source=api reads"),
    Cause.UNAVAILABLE: ("part", "which the site does not offer, like a long issue's later events"),
    Cause.FORBIDDEN: ("detail", "which this token may not see"),
    Cause.UNLISTED: ("list", "in which the API counts more than it gives to this token"),
}


def stored_lines(report: RunReport, folder: Path | None) -> Iterator[str]:
    """Say what the tables hold, counting the selected pull requests apart from the rest."""
    counts = dict(report.counts)
    linked = {"other pull request": counts.pop("pulls") - report.selected}
    linked |= {"issue": counts.pop("issues"), "commit": counts.pop("commits")}
    rows = {_ROW_NOUNS.get(table, table.removesuffix("s")): n for table, n in counts.items()}
    more = f". Their links led to {words}" if (words := _listed_counts(linked)) else ""
    yield f"Stored in {folder}: {counted(report.selected, 'pull request')}{more}."
    if words := _listed_counts(rows):
        yield f"The other tables have {words}."


def _listed_counts(counts: dict[str, int]) -> str:
    return listed(counted(count, noun) for noun, count in counts.items() if count)


def _gap_lines(report: RunReport) -> Iterator[str]:
    if report.incomplete:
        records = counted(report.incomplete, "record is", "records are")
        yield f'{records} marked "complete": false. Not read:'
    for code, count in report.gaps.items():
        cause = Cause(code)
        noun, why = _EXPECTED_GAPS.get(cause, ("part", f"because {gap_reason(cause)}"))
        yield f"  {counted(count, noun)}, {why}."


def failure_lines(report: RunReport) -> Iterator[str]:
    for failure in report.failures[:_FAILURES_SHOWN]:
        what = failure.id or report.repo
        yield f"Failed: {what}: {failure.detail} ({failure.cause}, {failure.url})"


def closing_lines(report: RunReport, folder: Path | None) -> Iterator[tuple[int, str]]:
    """Yield the summary of a run, each line with its log level."""
    if report.counts:
        yield from ((logging.INFO, line) for line in stored_lines(report, folder))
        added, updated = (len(report.changes.get(name, ())) for name in ("added", "updated"))
        yield (
            logging.INFO,
            f"This run made {counted(report.requests, 'request')}. It stored "
            f"{counted(added, 'new page')}, and found {updated:,} changed.",
        )
    yield from ((logging.INFO, line) for line in _gap_lines(report))
    if report.outdated:
        records = counted(report.outdated, "record")
        yield (
            logging.INFO,
            f"{records} from an earlier version of prcrawl still lack the newer fields. Each run "
            "fills in some, and -a refresh=all fills in all.",
        )
    if report.unreachable:
        gone = counted(len(report.unreachable), "page")
        yield logging.INFO, f"Gone, moved or closed to crawlers: {gone}, listed in run.json."
    if report.unknown_events:
        unknown = counted(report.unknown_events, "timeline row")
        yield logging.WARNING, f"{unknown} of no known kind, kept as `unknown` with their text."
    for doubt in report.doubts:
        if doubt.cause in (Cause.NOT_FOUND, Cause.STALE) and not report.failures:
            yield logging.WARNING, f"In doubt: {doubt.why}."
    yield from ((logging.WARNING, line) for line in failure_lines(report))
    yield _verdict(report)


def total_lines(reports: Sequence[RunReport]) -> Iterator[tuple[int, str]]:
    """Yield one total for a run over many repositories, and a line for each that failed."""
    # An old name and a new one lead to the same store, whose rows must be counted once.
    repos = {each.repo.lower(): each for each in reports if not each.repo.endswith("/*")}.values()
    failed = [each for each in reports if each.finished_at and each.outcome != "finished"]
    outcomes = outcome_counts(each.outcome if each.finished_at else "not started" for each in repos)
    # A report for `OWNER/*` stands for the listing of that owner's repositories.
    is_list_partial = any(
        each.repo.endswith("/*") and each.outcome != "finished" for each in reports
    )
    pulls = sum(each.selected for each in repos)
    added, updated = (
        sum(len(each.changes.get(name, ())) for each in reports) for name in ("added", "updated")
    )
    yield (
        logging.INFO if all(each.outcome == "finished" for each in reports) else logging.WARNING,
        f"Total: {counted(len(repos), 'repository', 'repositories')}"
        f"{f' ({outcomes})' if repos else ''}"
        f"{', not counting those that could not be listed' if is_list_partial else ''}. "
        f"{counted(pulls, 'pull request')} stored, {counted(added, 'page')} added and "
        f"{updated:,} updated, in {counted(sum(each.requests for each in reports), 'request')}.",
    )
    for report in failed:
        yield logging.ERROR, f"{report.repo} failed: {reason_for_failing(report)}."


def outcome_counts(outcomes: Iterable[str]) -> str:
    """Count them, as in `38 finished, 2 stopped`."""
    counts = sorted(Counter(outcomes).items(), key=lambda pair: (pair[0] != "finished", pair[0]))
    return ", ".join(f"{count:,} {outcome}" for outcome, count in counts)


def reason_for_failing(report: RunReport) -> str | None:
    """Say in one line why a run did not finish, or return None if it did."""
    if report.message:
        return " ".join(report.message.split())
    if report.outcome == "running":
        return "it is at work, is waiting for its turn, or was killed"
    if report.outcome == "interrupted":
        return "the run was interrupted"
    if not report.failures:
        return None
    first, *others = report.failures
    what = f"{first.id}: " if first.id else ""
    more = f", and {len(others):,} more in run.json" if others else ""
    return f"{what}{' '.join(first.detail.split())} ({first.cause}){more}"


def _verdict(report: RunReport) -> tuple[int, str]:
    again = "The same command goes on from here."
    if report.outcome == "stopped":
        return logging.ERROR, f"{report.message}.{f' {again}' if report.run else ''}"
    if report.outcome == "interrupted":
        return logging.WARNING, f"{report.repo}: interrupted, so the tables are partial. {again}"
    if report.failures:
        failures = counted(len(report.failures), "failure")
        return logging.ERROR, f"{report.repo}: {failures}, listed in run.json. A rerun tries again."
    return logging.INFO, f"{report.repo}: finished."


def next_command(arguments: Arguments, reports: Sequence[RunReport]) -> str | None:
    """Return it as it can be pasted, or None if the crawl itself should be run again."""
    if not reports or arguments.shard or any(each.outcome != "finished" for each in reports):
        return None
    if not any(each.selected for each in reports):
        return None
    words = _words(arguments, reports[0].repo)
    if arguments.output != Path("output"):
        words += ["--output", str(arguments.output)]
    return command_line(_program(), *words)


def _words(arguments: Arguments, repo: str) -> list[str]:
    numbers = arguments.repo[0].numbers
    if arguments.is_for_many:
        return ["runs"]
    if arguments.branch:
        options = (word for name in arguments.branch for word in ("--branch", name))
        return ["backports", repo, *options]
    if change := arguments.change:
        return ["shipped", f"{repo}{'#' if isinstance(change, int) else '@'}{change}"]
    if arguments.revs:
        return ["notes", repo, arguments.revs]
    is_filtered = arguments.limit or arguments.since or arguments.until or arguments.state != "all"
    if numbers and numbers.named and not is_filtered:
        return ["show", f"{repo}#{max(numbers.named)}"]
    # Only a whole crawl can say that a backport is missing.
    return ["report" if numbers or is_filtered else "backports", repo]


def _program() -> str:
    """Return `prcrawl`, with its folder if it is in a virtual environment that is not active."""
    beside_python = shutil.which("prcrawl", path=Path(sys.executable).parent)
    if shutil.which("prcrawl") or not beside_python:
        return "prcrawl"
    path, here = Path(beside_python), Path.cwd()
    return str(path.relative_to(here) if here in path.parent.parents else path)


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
