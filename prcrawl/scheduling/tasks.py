"""What a job does, what it is called, which node it belongs to, and how it ended."""

import hashlib
import re
import secrets
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING
from urllib.parse import unquote, urlsplit

from prcrawl.arguments.repo_names import RepoChoice
from prcrawl.arguments.selection import Shard
from prcrawl.arguments.values import parse_base_url
from prcrawl.errors import BadArgumentError
from prcrawl.words import counted, visible

if TYPE_CHECKING:
    from prcrawl.store.runs import RunReport


@dataclass(frozen=True)
class Task:
    repo: RepoChoice
    shard: Shard | None = None
    # With `OWNER/*`: that owner's repositories which were also named by themselves.
    also: tuple[RepoChoice, ...] = ()

    def __str__(self) -> str:
        return f"{self.repo.name} shard {self.shard}" if self.shard else self.repo.name

    @property
    def arguments(self) -> dict[str, str]:
        names = [self.repo.name]
        for repo in self.also:
            if repo.numbers and repo.numbers.named:
                names += [f"{repo.name}#{number}" for number in sorted(repo.numbers.named)]
            else:
                names.append(repo.name)
        values = {"repo": ",".join(names), "prs": self.repo.numbers, "shard": self.shard}
        return {name: str(value) for name, value in values.items() if value}

    @property
    def key(self) -> str:
        """The start of this task's job ids. `~` is safe in URLs, and no name contains it."""
        part = self.shard.folder_name if self.shard else "all"
        return f"{self.repo.name.lower().replace('/', '~').removesuffix('*')}~{part}"

    def new_job_id(self) -> str:
        return f"{self.key}~{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{secrets.token_hex(2)}"

    def node_among(self, nodes: Collection[str], skipped: Collection[str] = ()) -> str:
        """Choose this task's node, which stays the same from night to night.

        Shards go to the nodes in turn. Skipping a node moves only the tasks that were its own.
        """
        ranking = _ranked(nodes, self.repo.name.lower())
        home = ranking[0]
        if self.shard:
            home = ranking[(self.shard.index - 1) % len(ranking)]
        if home not in skipped:
            return home
        return _ranked(set(nodes) - set(skipped), f"{self.key}~")[0]


def _ranked(nodes: Iterable[str], key: str) -> list[str]:
    """Rank the nodes for a key by rendezvous hashing, so that adding one moves few tasks."""
    return sorted(nodes, key=lambda node: hashlib.sha256(f"{node} {key}".encode()).digest())


def tasks_for(repos: Collection[RepoChoice], shards: int) -> list[Task]:
    """Make a task of each repository and shard.

    `OWNER/*` is one task, since only the node can list it. It takes in that owner's other entries,
    which two jobs would otherwise crawl.
    """
    parts: list[Shard | None] = [None]
    if shards > 1:
        parts = [Shard(index, shards) for index in range(1, shards + 1)]
    whole_owners = {repo.owner.lower() for repo in repos if repo.is_whole_owner}
    tasks = []
    for repo in repos:
        also: tuple[RepoChoice, ...] = ()
        owner = repo.owner.lower()
        if repo.is_whole_owner:
            also = tuple(other for other in repos if other != repo and other.owner.lower() == owner)
        elif owner in whole_owners:
            continue
        tasks += [Task(repo, shard, also) for shard in parts]
    return tasks


@dataclass(frozen=True)
class Address:
    """A node's URL, with its credentials kept out of anything that is printed or hashed."""

    url: str
    # The user name and the password. Given none, requests looks in ~/.netrc.
    auth: tuple[str, str] | None = field(default=None, compare=False, repr=False)


def parse_address(text: str) -> Address:
    text = text.strip() if "://" in text else f"http://{text.strip()}"
    try:
        parts = urlsplit(text)
        url = parse_base_url(text.replace(parts.netloc, parts.netloc.rpartition("@")[2], 1))
    except (ValueError, BadArgumentError):
        # The text is not repeated, since a password may be anywhere in a malformed URL.
        raise BadArgumentError(
            "a node is a URL such as http://127.0.0.1:6800, with any password percent-encoded"
        ) from None
    if parts.username:
        return Address(url, (unquote(parts.username), unquote(parts.password or "")))
    return Address(url)


_LINE = re.compile(r"prcrawl-job outcome=(\w+) exit_status=([01]) requests=(\d+)")
_COMPLAINT = re.compile(r"(?:prcrawl|[\d :-]+ \[[\w.]+\] (?:ERROR|CRITICAL)): (.+)")


@dataclass(frozen=True)
class Verdict:
    outcome: str
    detail: str = ""

    def __str__(self) -> str:
        if self.detail:
            return f"{self.outcome} ({self.detail})"
        return self.outcome


def verdict_line(reports: Sequence["RunReport"], exit_status: int) -> str:
    """Write a job's last log line, since Scrapyd keeps no exit status."""
    requests = sum(report.requests for report in reports)
    outcome = _outcome(reports, exit_status)
    return f"prcrawl-job outcome={outcome} exit_status={exit_status} requests={requests}"


def _outcome(reports: Sequence["RunReport"], exit_status: int) -> str:
    for report in reports:
        if not report.finished_at:
            return "interrupted"
        if report.outcome != "finished":
            return report.outcome
    # If every crawl finished and the job still failed, a feed was not written.
    return "incomplete" if exit_status else "finished"


def read_verdict(log: Iterable[str]) -> Verdict:
    last, complaint = None, ""
    for line in log:
        if found := _LINE.fullmatch(line):
            last = found
        elif found := _COMPLAINT.fullmatch(line):
            complaint = visible(found[1])
    if last is None:
        return Verdict("failed", complaint or "it was killed, or it crashed")
    if last[1] == "finished":
        return Verdict("finished", counted(int(last[3]), "request"))
    return Verdict(last[1], complaint)
