"""A run's closing words: what is stored, what failed, and what to run next."""

import shutil
import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from logging import ERROR, INFO, WARNING
from pathlib import Path

from prcrawl.arguments import Arguments
from prcrawl.items import Cause
from prcrawl.report.gaps import gap_reason
from prcrawl.store.runs import RunReport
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
    linked = {
        "other pull requests": counts.pop("pulls") - report.selected,
        "issues": counts.pop("issues"),
        "commits": counts.pop("commits"),
    }
    stored = f"Stored in {folder}: {counted(report.selected, 'pull request')}."
    if words := _listed_counts(linked):
        stored += f" Their links led to {words}."
    yield stored
    if words := _listed_counts(counts):
        yield f"The other tables have {words}."


def _listed_counts(counts: dict[str, int]) -> str:
    words = []
    for plural, count in counts.items():
        if count:
            words.append(counted(count, _ROW_NOUNS.get(plural, plural.removesuffix("s"))))
    return listed(words)


def _count_changes(reports: Iterable[RunReport], kind: str) -> int:
    return sum(len(report.changes.get(kind, ())) for report in reports)


def _news(report: RunReport, folder: Path | None) -> Iterator[str]:
    """Yield the lines of a run's summary that are no cause for alarm."""
    if report.counts:
        yield from stored_lines(report, folder)
        added, updated = _count_changes([report], "added"), _count_changes([report], "updated")
        yield (
            f"This run made {counted(report.requests, 'request')}. It stored "
            f"{counted(added, 'new page')}, and found {updated:,} changed."
        )
    if report.incomplete:
        records = counted(report.incomplete, "record is", "records are")
        yield f'{records} marked "complete": false. Not read:'
    for code, count in report.gaps.items():
        cause = Cause(code)
        noun, why = _EXPECTED_GAPS.get(cause, ("part", f"because {gap_reason(cause)}"))
        yield f"  {counted(count, noun)}, {why}."
    if report.outdated:
        yield (
            f"{counted(report.outdated, 'record')} from an earlier version of prcrawl still lack "
            "the newer fields. Each run fills in some, and -a refresh=all fills in all."
        )
    if report.unreachable:
        gone = counted(len(report.unreachable), "page")
        yield f"Gone, moved or closed to crawlers: {gone}, listed in run.json."


def failure_lines(report: RunReport) -> Iterator[str]:
    for failure in report.failures[:_FAILURES_SHOWN]:
        what = failure.id or report.repo
        yield f"Failed: {what}: {failure.detail} ({failure.cause}, {failure.url})"


def closing_lines(report: RunReport, folder: Path | None) -> Iterator[tuple[int, str]]:
    """Yield the summary of a run, each line with its log level."""
    for line in _news(report, folder):
        yield INFO, line
    if report.unknown_events:
        unknown = counted(report.unknown_events, "timeline row")
        yield WARNING, f"{unknown} of no known kind, kept as `unknown` with their text."
    for doubt in report.doubts:
        if doubt.cause in (Cause.NOT_FOUND, Cause.STALE) and not report.failures:
            yield WARNING, f"In doubt: {doubt.why}."
    for line in failure_lines(report):
        yield WARNING, line
    yield _verdict(report)


def total_lines(reports: Sequence[RunReport]) -> Iterator[tuple[int, str]]:
    """Yield one total for a run over many repositories, and a line for each that failed."""
    # An old name and a new one lead to the same store, whose rows must be counted once.
    outcomes, pulls = {}, {}
    unlisted = ""
    for report in reports:
        name = report.repo.lower()
        # A report for `OWNER/*` stands for the listing of that owner's repositories.
        if not name.endswith("/*"):
            outcomes[name] = report.outcome if report.finished_at else "not started"
            pulls[name] = report.selected
        elif report.outcome != "finished":
            unlisted = ", not counting those that could not be listed"
    repos = counted(len(outcomes), "repository", "repositories")
    if outcomes:
        repos += f" ({outcome_counts(outcomes.values())})"
    added, updated = _count_changes(reports, "added"), _count_changes(reports, "updated")
    requests = sum(report.requests for report in reports)
    unfinished = [report for report in reports if report.outcome != "finished"]
    yield (
        WARNING if unfinished else INFO,
        f"Total: {repos}{unlisted}. {counted(sum(pulls.values()), 'pull request')} stored, "
        f"{counted(added, 'page')} added and {updated:,} updated, "
        f"in {counted(requests, 'request')}.",
    )
    for report in unfinished:
        if report.finished_at:
            yield ERROR, f"{report.repo} failed: {reason_for_failing(report)}."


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
    reason = f"{' '.join(first.detail.split())} ({first.cause})"
    if first.id:
        reason = f"{first.id}: {reason}"
    if others:
        reason += f", and {len(others):,} more in run.json"
    return reason


def _verdict(report: RunReport) -> tuple[int, str]:
    again = "The same command goes on from here."
    if report.outcome == "stopped":
        if not report.run:
            return ERROR, f"{report.message}."
        return ERROR, f"{report.message}. {again}"
    if report.outcome == "interrupted":
        return WARNING, f"{report.repo}: interrupted, so the tables are partial. {again}"
    if report.failures:
        failures = counted(len(report.failures), "failure")
        return ERROR, f"{report.repo}: {failures}, listed in run.json. A rerun tries again."
    return INFO, f"{report.repo}: finished."


def next_command(arguments: Arguments, reports: Sequence[RunReport]) -> str | None:
    """Return it as it can be pasted, or None if the crawl itself should be run again."""
    if arguments.shard:
        return None
    if any(report.outcome != "finished" for report in reports):
        return None
    if not any(report.selected for report in reports):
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
        words = ["backports", repo]
        for name in arguments.branch:
            words += ["--branch", name]
        return words
    if arguments.change:
        return ["shipped", repo, str(arguments.change)]
    if arguments.revs:
        return ["notes", repo, arguments.revs]
    is_filtered = arguments.limit or arguments.since or arguments.until or arguments.state != "all"
    if numbers and numbers.named and not is_filtered:
        return ["show", f"{repo}#{max(numbers.named)}"]
    # Only a whole crawl can say that a backport is missing.
    if numbers or is_filtered:
        return ["report", repo]
    return ["backports", repo]


def _program() -> str:
    """Return `prcrawl`, with its folder if it is in a virtual environment that is not active."""
    beside_python = shutil.which("prcrawl", path=Path(sys.executable).parent)
    if shutil.which("prcrawl") or not beside_python:
        return "prcrawl"
    return beside_python
