"""Sends each task to its node, and follows the jobs to their end."""

import sys
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from prcrawl.report.states import note_scheduled
from prcrawl.scheduling.node import Node, NodeError
from prcrawl.scheduling.tasks import Task
from prcrawl.scheduling.verdict import Verdict

_POLL_SECONDS = 1.0
# During a wait a node may be silent for this many timeouts, which leaves time for a restart.
_PATIENCE = 4


class Dispatch:
    def __init__(self, nodes: Iterable[Node], skipped: Collection[str], root: Path) -> None:
        self.root = root
        self.nodes = {node.url: node for node in nodes}
        self.skipped = skipped
        self.dead: list[str] = []
        self.has_failed = False
        self._jobs: dict[str, dict[str, Task]] = {url: {} for url in self.nodes}

    def send(self, tasks: Iterable[Task], fields: Sequence[tuple[str, str]]) -> None:
        active = self._active_jobs()
        for task in tasks:
            url = task.node_among(self.nodes, self.skipped)
            if job := next((job for job in active if job.startswith(task.job_prefix)), None):
                url, state = active[job]
                print(f"{task}: already {state} on {url} as {job}", flush=True)
            elif job := self._start(url, task, fields):
                print(f"{task}: sent to {url} as {job}", flush=True)
            else:
                self._complain(f"{task}: not sent, since it belongs to {url}")
                continue
            self._jobs[url][job] = task

    def wait(self) -> None:
        last_heard = dict.fromkeys(self.nodes, time.monotonic())
        while busy := [url for url, jobs in self._jobs.items() if jobs]:
            time.sleep(_POLL_SECONDS)
            for url in busy:
                try:
                    self._collect(url)
                    last_heard[url] = time.monotonic()
                except NodeError as error:
                    if time.monotonic() - last_heard[url] > _PATIENCE * self.nodes[url].timeout:
                        self._give_up(url, error)
                        for job in list(self._jobs[url]):
                            self._conclude(url, job, Verdict("unknown", "its node is gone"))

    def _active_jobs(self) -> dict[str, tuple[str, str]]:
        active: dict[str, tuple[str, str]] = {}
        for url, node in self.nodes.items():
            try:
                states = {} if url in self.skipped else node.job_states()
            except NodeError as error:
                self._give_up(url, error)
            else:
                active |= {job: (url, now) for job, now in states.items() if now != "finished"}
        return active

    def _start(self, url: str, task: Task, fields: Sequence[tuple[str, str]]) -> str | None:
        job = task.new_job_id()
        if self.nodes[url].is_here:
            note_scheduled(self.root, task.repo.name, task.shard, job)
        if url in self.dead:
            return None
        try:
            self.nodes[url].start(job, [*task.arguments.items(), *fields])
        except NodeError as error:
            self._give_up(url, error)
            return None
        return job

    def _collect(self, url: str) -> None:
        node = self.nodes[url]
        states = node.job_states()
        for job in list(self._jobs[url]):
            if job not in states:
                why = "cancelled before it began, or its node restarted; schedule it again"
                self._conclude(url, job, Verdict("lost", why))
            elif states[job] == "finished":
                self._conclude(url, job, node.verdict(job))

    def _conclude(self, url: str, job: str, verdict: Verdict) -> None:
        line = f"{self._jobs[url].pop(job)}: {verdict}"
        if verdict.outcome == "finished":
            print(line, flush=True)
        else:
            self._complain(f"{line}. Log: {self.nodes[url].log_url(job)}")

    def _give_up(self, url: str, error: NodeError) -> None:
        if url not in self.dead:
            self.dead.append(url)
            self._complain(f"Node {url} failed: {error}.")

    def _complain(self, line: str) -> None:
        self.has_failed = True
        print(line, file=sys.stderr)
