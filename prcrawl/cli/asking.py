"""Opens the store that a command asks. In a clone, it first crawls what the answer needs."""

import argparse
import re
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from prcrawl import crawl
from prcrawl.arguments import configured, parse_value
from prcrawl.arguments.repo_names import parse_repo
from prcrawl.changes.holding import Changes
from prcrawl.changes.settling import open_changes
from prcrawl.cli.base import add_store_option, store_root
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.git.remotes import Checkout, remote_host
from prcrawl.items import Cause
from prcrawl.store.database import Store
from prcrawl.store.folders import CRAWL_FIRST, existing_folder
from prcrawl.store.remedies import crawl_line
from prcrawl.urls import GITHUB, host_of
from prcrawl.words import counted, visible

Answer = TypeVar("Answer")
# The arguments that narrow a crawl, such as `branch`. With none, it reads the whole repository.
Narrowing = Mapping[str, Any]

_COMMIT = re.compile(
    r"(.+?)(?:@|/commit/|/pull/\d+/commits/| )([0-9a-f]{7,40})(?:[/?#.]\S*)?", re.I
)
_NUMBER = re.compile(r"(.+?)(?:/pulls?/|/issues/| ?#| )([1-9][0-9]{0,8})(?:[/?#.]\S*)?")
_MOST_CRAWLS = 10
# RFC 9309 allows a day.
_ROBOTS_SECONDS = 3600


def add_asking_options(parser: argparse.ArgumentParser, *, with_repo: bool = False) -> None:
    if with_repo:
        parser.add_argument("repo", nargs="?", metavar="OWNER/NAME", help="(the clone's)")
    add_store_option(parser)
    add = parser.add_argument_group("in a clone, with no OWNER/NAME").add_argument
    add("--source", help="html, or api to crawl with $GITHUB_TOKEN (html)")
    add("--no-crawl", action="store_true", help="answer from the store as it is")


class Project:
    """The repository that a command is about: the one named, or else that of the clone."""

    def __init__(self, opts: argparse.Namespace, repo: str | None) -> None:
        self._opts, self.root = opts, store_root(opts)
        self._crawled: list[Narrowing] = []
        self._may_crawl = repo is None and not opts.no_crawl
        self.checkout = None
        if repo is None:
            self.checkout = Checkout(Path.cwd())
            self.repo = self.checkout.repo
            self._prepare_crawls(self.checkout)
        elif opts.source:
            raise BadArgumentError("--source is for a clone; with OWNER/NAME nothing is crawled")
        else:
            self.repo = parse_repo(repo).name

    def _prepare_crawls(self, checkout: Checkout) -> None:
        from platformdirs import user_cache_path

        opts = self._opts
        given_site = configured("PRCRAWL_BASE_URL", opts.settings)
        site = parse_value("base_url", given_site or checkout.site)
        source = parse_value("source", opts.source or "html")
        is_expected = given_site or site == GITHUB or remote_host(site) == "127.0.0.1"
        if source == "api" and not is_expected:
            raise BadArgumentError(
                f"the clone's remote is on {host_of(site)}. To send your token there, "
                f"set PRCRAWL_BASE_URL={site}"
            )
        cache = user_cache_path("prcrawl", appauthor=False) / host_of(site).replace(":", "-")
        self.root = store_root(opts, default=cache)
        self._crawl_with = partial(
            crawl,
            self.repo,
            source=source,
            git=checkout.folder,
            base_url=site,
            output=self.root,
            settings={
                "PRCRAWL_PROGRESS": sys.stderr.isatty(),
                "HTTPCACHE_ENABLED": True,
                "HTTPCACHE_POLICY": "prcrawl.middlewares.cache.OnlyRobotsPolicy",
                "HTTPCACHE_DIR": str(cache / ".robots"),
                "HTTPCACHE_EXPIRATION_SECS": _ROBOTS_SECONDS,
                **opts.settings,
            },
        )

    def branch(self, name: str) -> str:
        return self.checkout.branch(name) if self.checkout else name

    def open(self, narrowing: Narrowing) -> Store:
        """Open the store. After a crawl with `narrowing`, it should be able to answer."""
        if self._may_crawl:
            self._crawl(narrowing)
        if self.checkout:
            return Store(existing_folder(self.root, self.repo, "leave out --no-crawl"))
        arguments = {"repo": self.repo, "output": self._opts.output or "output", "git": "clone"}
        advice = CRAWL_FIRST.format(crawl_line({**arguments, **narrowing}))
        return Store(existing_folder(self.root, self.repo, advice))

    def ask(
        self, question: Callable[[Changes], Answer], narrowing: Narrowing, tags: Sequence[str] = ()
    ) -> Answer:
        """Return an answer, after this crawl and any further one that the answer's doubts name."""
        while True:
            with self.open(narrowing) as store:
                store.verify()
                changes = open_changes(store, tags=tags)
                try:
                    return question(changes)
                except PrcrawlError:
                    if (further := self._further_crawl(changes)) is None:
                        raise
            narrowing = further

    def _further_crawl(self, changes: Changes) -> Narrowing | None:
        if not self._may_crawl:
            return None
        if len(self._crawled) >= _MOST_CRAWLS:
            return None
        for doubts, narrowing in changes.trust.named_crawls:
            if doubts and narrowing not in self._crawled:
                return narrowing
        return None

    def _crawl(self, narrowing: Narrowing) -> None:
        self._crawled.append(narrowing)
        what = "".join(f" for {name}={value}" for name, value in narrowing.items())
        print(visible(f"Reading {self.repo}{what}..."), file=sys.stderr, flush=True)
        report = self._crawl_with(**narrowing)
        # An answer from the last crawl would look as if it were of now.
        if report.outcome not in ("finished", "incomplete"):
            raise PrcrawlError(report.message or "the crawl was interrupted")
        for failure in report.failures:
            if failure["cause"] == Cause.CLONE:
                raise PrcrawlError(failure["detail"])
        print(f"Made {counted(report.requests, 'request')}.", file=sys.stderr)


def named_change(opts: argparse.Namespace, words: list[str]) -> tuple[Project, int | str]:
    """Return the project, and the number or SHA that the words name."""
    text = " ".join(words).strip().strip("\"'<>`")
    if number := re.fullmatch(r"#? ?([1-9][0-9]{0,5})", text):
        return Project(opts, None), int(number[1])
    if match := _COMMIT.fullmatch(text):
        return Project(opts, match[1]), match[2].lower()
    if match := _NUMBER.fullmatch(text):
        return Project(opts, match[1]), int(match[2])
    with suppress(BadArgumentError):
        if sha := Checkout(Path.cwd()).commit(text):
            return Project(opts, None), sha
    raise BadArgumentError(
        "expected OWNER/NAME#NUMBER, OWNER/NAME@SHA or the URL of one, "
        "or in a clone a number or a commit that the clone has"
    )


def named_range(opts: argparse.Namespace) -> tuple[Project, str]:
    """Return the project, and the range with ends that the store can know."""
    from prcrawl.changes.notes import split_range

    repo, revs = opts.repo, opts.revs
    if revs is None and not _is_repo(repo):
        repo, revs = None, repo
    project = Project(opts, repo)
    ends = split_range(revs or "")
    if project.checkout:
        ends = list(map(project.checkout.end, ends))
    return project, "..".join(ends)


def _is_repo(word: str | None) -> bool:
    """Whether the one argument of `notes` is OWNER/NAME, and not `origin/1.x` or `api/v1.2`."""
    if word is None:
        return False
    if ".." in word:
        return False
    if "/" not in word:
        return False
    with suppress(BadArgumentError):
        return not Checkout(Path.cwd()).commit(word)
    return True
