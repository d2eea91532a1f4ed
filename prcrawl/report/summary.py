"""The forecast that a crawl prints at its start, and the summary at its end."""

import logging
from collections.abc import Iterator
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


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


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
