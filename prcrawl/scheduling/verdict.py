"""Writes and reads the outcome in a job's last log line, since Scrapyd keeps no exit status."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from prcrawl.store.runs import RunReport
from prcrawl.words import counted, visible

_LINE = re.compile(r"prcrawl-job outcome=(\w+) exit_status=([01]) requests=(\d+)")
_COMPLAINT = re.compile(r"(?:prcrawl|[\d :-]+ \[[\w.]+\] (?:ERROR|CRITICAL)): (.+)")


@dataclass(frozen=True)
class Verdict:
    outcome: str
    detail: str = ""

    def __str__(self) -> str:
        return f"{self.outcome} ({self.detail})" if self.detail else self.outcome


def verdict_line(reports: Sequence[RunReport], exit_status: int) -> str:
    outcomes = [each.outcome if each.finished_at else "interrupted" for each in reports]
    # If every crawl finished and the job still failed, a feed was not written.
    otherwise = "incomplete" if exit_status else "finished"
    outcome = next((each for each in outcomes if each != "finished"), otherwise)
    requests = sum(report.requests for report in reports)
    return f"prcrawl-job outcome={outcome} exit_status={exit_status} requests={requests}"


def read_verdict(log: Iterable[str]) -> Verdict:
    last, complaint = None, ""
    for line in log:
        last = _LINE.fullmatch(line) or last
        if found := _COMPLAINT.fullmatch(line):
            complaint = visible(found[1])
    if last is None:
        return Verdict("failed", complaint or "it was killed, or it crashed")
    if last[1] == "finished":
        return Verdict("finished", counted(int(last[3]), "request"))
    return Verdict(last[1], complaint)
