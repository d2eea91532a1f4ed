"""Sends each task to its Scrapyd node, and follows the jobs. This needs the `scrapyd` extra."""

import socket
import sys
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from configparser import ConfigParser
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import requests

from prcrawl.errors import PrcrawlError
from prcrawl.report.states import note_scheduled
from prcrawl.scheduling.tasks import Address, Task, Verdict, read_verdict
from prcrawl.words import visible

PROJECT, SPIDER = "prcrawl", "prs"


class NodeError(PrcrawlError):
    """A node gave no usable response."""


class Node:
    """Sends its own requests, since scrapyd-client's have no timeout and hide a wrong password."""

    def __init__(self, address: Address, timeout: float) -> None:
        self.url = address.url
        self.auth = address.auth
        self.timeout = timeout
        # The jobs that were sent or found here, and have not ended.
        self.jobs: dict[str, Task] = {}

    @cached_property
    def is_here(self) -> bool:
        """Whether the node runs in the current folder, and so shares its output folder."""
        config = ConfigParser(interpolation=None, strict=False)
        if not config.read("scrapyd.conf", encoding="utf-8"):
            return False
        parts = urlsplit(self.url)
        # On another port, it is a tunnel to another machine.
        if str(parts.port) != config.get("scrapyd", "http_port", fallback="6800"):
            return False
        return parts.hostname in ("127.0.0.1", "::1", "localhost", socket.gethostname().lower())

    def job_states(self) -> dict[str, str]:
        listed = self._call("GET", "listjobs", params={"project": PROJECT})
        states = ("finished", "pending", "running")
        return {job["id"]: state for state in states for job in listed.get(state, ())}

    def start(self, job: str, fields: Sequence[tuple[str, str]]) -> None:
        form = [("jobid", job), *fields, ("project", PROJECT), ("spider", SPIDER)]
        self._call("POST", "schedule", data=form)

    def log_url(self, job: str) -> str:
        return f"{self.url}/logs/{PROJECT}/{SPIDER}/{quote(job, safe='')}.log"

    def verdict(self, job: str) -> Verdict:
        with self._request("GET", self.log_url(job), stream=True) as response:
            if not response.ok:
                return Verdict("unknown", f"its log answers HTTP {response.status_code}")
            return read_verdict(line.decode(errors="replace") for line in response.iter_lines())

    def _call(self, method: str, basename: str, **options: Any) -> Any:
        with self._request(method, f"{self.url}/{basename}.json", **options) as response:
            try:
                result = response.json()
                if result["status"] == "ok":
                    return result
                message = result["message"].strip().splitlines()[-1]
            except (ValueError, LookupError, TypeError, AttributeError):
                raise NodeError(f"HTTP {response.status_code}, not Scrapyd's answer") from None
        if message == f"project '{PROJECT}' not found":
            message += "; run scrapyd-deploy"
        raise NodeError(visible(message))

    @contextmanager
    def _request(self, method: str, url: str, **options: Any) -> Iterator[requests.Response]:
        try:
            with requests.request(
                method, url, auth=self.auth, timeout=self.timeout, allow_redirects=False, **options
            ) as response:
                if response.status_code == 401:
                    raise NodeError("the user name or password is missing or wrong")
                yield response
        except requests.Timeout:
            raise NodeError(f"no answer in {self.timeout:g} s") from None
        except requests.exceptions.SSLError:
            raise NodeError("TLS failed; check the scheme and the certificate") from None
        except requests.RequestException:
            raise NodeError("no connection") from None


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

    def send(self, tasks: Iterable[Task], fields: Sequence[tuple[str, str]]) -> None:
        active = {}
        for node in self.nodes.values():
            if node.url in self.skipped:
                continue
            try:
                for job, state in node.job_states().items():
                    if state != "finished":
                        active[job.rpartition("~")[0]] = node, job, state
            except NodeError as error:
                self._give_up(node, error)
        for task in tasks:
            if task.key in active:
                node, job, state = active[task.key]
                print(f"{task}: already {state} on {node.url} as {job}", flush=True)
                node.jobs[job] = task
            else:
                self._start(self.nodes[task.node_among(self.nodes, self.skipped)], task, fields)

    def wait(self) -> None:
        last_heard = dict.fromkeys(self.nodes.values(), time.monotonic())
        while busy := [node for node in last_heard if node.jobs]:
            time.sleep(_POLL_SECONDS)
            for node in busy:
                try:
                    self._collect(node)
                    last_heard[node] = time.monotonic()
                except NodeError as error:
                    if time.monotonic() - last_heard[node] > _PATIENCE * node.timeout:
                        self._give_up(node, error)
                        for job in list(node.jobs):
                            self._conclude(node, job, Verdict("unknown", "its node is gone"))

    def _start(self, node: Node, task: Task, fields: Sequence[tuple[str, str]]) -> None:
        job = task.new_job_id()
        if node.is_here:
            note_scheduled(self.root, task.repo.name, task.shard, job)
        if node.url not in self.dead:
            try:
                node.start(job, [*task.arguments.items(), *fields])
                node.jobs[job] = task
                print(f"{task}: sent to {node.url} as {job}", flush=True)
                return
            except NodeError as error:
                self._give_up(node, error)
        self._complain(f"{task}: not sent, since it belongs to {node.url}")

    def _collect(self, node: Node) -> None:
        states = node.job_states()
        for job in list(node.jobs):
            if job not in states:
                why = "cancelled before it began, or its node restarted; schedule it again"
                self._conclude(node, job, Verdict("lost", why))
            elif states[job] == "finished":
                self._conclude(node, job, node.verdict(job))

    def _conclude(self, node: Node, job: str, verdict: Verdict) -> None:
        line = f"{node.jobs.pop(job)}: {verdict}"
        if verdict.outcome == "finished":
            print(line, flush=True)
        else:
            self._complain(f"{line}. Log: {node.log_url(job)}")

    def _give_up(self, node: Node, error: NodeError) -> None:
        if node.url not in self.dead:
            self.dead.append(node.url)
            self._complain(f"Node {node.url} failed: {error}.")

    def _complain(self, line: str) -> None:
        self.has_failed = True
        print(line, file=sys.stderr)
