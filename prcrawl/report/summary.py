"""The forecast that a crawl prints at its start, and the summary at its end."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from prcrawl.arguments.selection import Selection
from prcrawl.store.runs import RunReport
from prcrawl.times import duration

_FAILURES_SHOWN = 10
_GAP_WORDS = {
    "robots": "robots.txt forbids collapsed review threads, which source=api reads",
    "unavailable": "the site gives a visitor no way to load them",
    "forbidden": "the token may not see them",
    "unlisted": "the API counts some items that it never lists",
}


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or f'{noun}s'}"


def forecast(
    selection: Selection,
    *,
    total: int | None,
    open_count: int | None,
    highest: int,
    stored: int,
    follows: bool,
    delay: float,
) -> Iterator[str]:
    if total is None:
        yield f"{selection.repo} does not say how many pull requests it has."
    else:
        yield f"{selection.repo} has {counted(total, 'pull request')}, {open_count:,} of them open."
    numbers = max(highest, total or 0)
    per_pull = numbers / total if total else 1
    share = selection.shard.count if selection.shard else 1
    if selection.numbers:
        requests = sum(1 for _ in selection.numbers.descending(numbers + 20)) // share
    elif selection.state == "open":
        requests = (open_count or 0) // share
    else:
        requests = max(numbers // share - round(stored * per_pull), 1)
    if selection.limit:
        requests = min(requests, round(selection.limit * per_pull) + 15)
    bound = "At most" if selection.has_dates else "About"
    pace = f", {duration(requests * delay)} at this pace" if delay else ", with no pacing"
    # A part of a repository links to much that a whole crawl would have read anyway.
    more = "about as many again" if selection.walks_every_number else "several more each"
    links = f", and {more} for their links" if follows else ""
    known = f"{stored:,} are stored already. " if stored else ""
    yield f"{known}{bound} {counted(requests, 'request')} to go{pace}{links}."
    yield "-a limit=N shortens that. So does Ctrl-C: what is read is kept, and a rerun goes on."


def stored_line(report: RunReport, folder: Path | None) -> str:
    rows = ", ".join(f"{count:,} {table}" for table, count in report.counts.items())
    return f"Stored in {folder}: {rows}."


def failure_lines(report: RunReport) -> Iterator[str]:
    for failure in report.failures[:_FAILURES_SHOWN]:
        what = failure.id or report.repo
        yield f"Failed: {what}: {failure.detail} ({failure.cause}, {failure.url})"


def closing_lines(report: RunReport, folder: Path | None) -> Iterator[tuple[int, str]]:
    """Yield the summary of a run, each line with its log level."""
    if report.counts:
        yield logging.INFO, stored_line(report, folder)
        added, updated = (len(report.changes.get(name, ())) for name in ("added", "updated"))
        requests = counted(report.requests, "request")
        yield (
            logging.INFO,
            f"{counted(added, 'page')} added and {updated:,} updated, in {requests}.",
        )
    if report.incomplete:
        yield logging.INFO, f"Marked complete: false: {counted(report.incomplete, 'record')}."
    for cause, count in report.gaps.items():
        why = f": {_GAP_WORDS[cause]}" if cause in _GAP_WORDS else ""
        yield logging.INFO, f"  {counted(count, 'gap')} with cause {cause}{why}."
    if report.outdated:
        pages = counted(report.outdated, "stored page")
        yield (
            logging.INFO,
            f"{pages} still lack fields that this version reads. Each run fills in some, and "
            "-a refresh=all fills in all.",
        )
    if report.unreachable:
        gone = counted(len(report.unreachable), "page")
        yield logging.INFO, f"Gone, moved or closed to crawlers: {gone}, listed in run.json."
    if report.unknown_events:
        unknown = counted(report.unknown_events, "timeline row")
        yield logging.WARNING, f"{unknown} of no known kind, kept as `unknown` with their text."
    yield from ((logging.WARNING, line) for line in failure_lines(report))
    yield _verdict(report)


def total_lines(reports: Sequence[RunReport]) -> Iterator[tuple[int, str]]:
    """Yield one total for a run over many repositories, and a line for each that failed."""
    # An old name and a new one lead to the same store, whose rows must be counted once.
    repos = {each.repo.lower(): each for each in reports if not each.repo.endswith("/*")}.values()
    failed = [each for each in reports if each.finished_at and each.outcome != "finished"]
    outcomes = outcome_counts(each.outcome if each.finished_at else "not started" for each in repos)
    is_short = any(each.repo.endswith("/*") and each.outcome != "finished" for each in reports)
    pulls = sum(each.counts.get("pulls", 0) for each in repos)
    added, updated = (
        sum(len(each.changes.get(name, ())) for each in reports) for name in ("added", "updated")
    )
    yield (
        logging.INFO if all(each.outcome == "finished" for each in reports) else logging.WARNING,
        f"Total: {counted(len(repos), 'repository', 'repositories')}"
        f"{f' ({outcomes})' if repos else ''}"
        f"{', not counting those that could not be listed' if is_short else ''}. "
        f"{counted(pulls, 'pull request')} stored, {counted(added, 'page')} added and {updated:,} "
        f"updated, in {counted(sum(each.requests for each in reports), 'request')}.",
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
