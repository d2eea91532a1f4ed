"""A stand-in for GitHub: any repository's data, served on loopback in the real markup."""

from .builders import (
    append,
    comment,
    commit,
    commit_reference,
    cross_reference,
    dismissal,
    event,
    issue,
    pull,
    review,
    thread,
)
from .cuda import cuda_python
from .fakes import fake_sha
from .from_clone import repo_from_clone
from .git_repo import GitRepo
from .messages import Reply, Request
from .oracle import shown_events
from .repo import Repo, load_repo
from .robots import ALLOW_ALL, ROBOTS
from .server import TOKEN, StandIn
from .synthetic import synthetic_repo

__all__ = [
    "ALLOW_ALL",
    "ROBOTS",
    "TOKEN",
    "GitRepo",
    "Reply",
    "Repo",
    "Request",
    "StandIn",
    "append",
    "comment",
    "commit",
    "commit_reference",
    "cross_reference",
    "cuda_python",
    "dismissal",
    "event",
    "fake_sha",
    "issue",
    "load_repo",
    "pull",
    "repo_from_clone",
    "review",
    "shown_events",
    "synthetic_repo",
    "thread",
]
