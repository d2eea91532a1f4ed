"""Reads the stores of several repositories as one, and says how whole each crawl is."""

import sqlite3
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from prcrawl import __version__
from prcrawl.errors import PrcrawlError
from prcrawl.items import Relation, Repo, Time
from prcrawl.store.database import Store
from prcrawl.store.doubts import count_listed_pulls, find_doubts
from prcrawl.store.edges import Edges, save_edge
from prcrawl.store.folders import folder_name, holds_crawl
from prcrawl.store.history import copy_history
from prcrawl.store.pages import copy_item, decode_relation, item_row, load_rows, record_of
from prcrawl.store.remedies import describe
from prcrawl.store.runs import (
    Outcome,
    RunReport,
    count_incomplete_and_outdated,
    past_runs,
    read_report,
)
from prcrawl.store.schema import migrate
from prcrawl.urls import origin_of, same_repo

# Gives the run of a store after which changes are wanted.
Since = Callable[[Store], int]


@dataclass(slots=True, kw_only=True)
class CrawledRepository:
    """A repository that was crawled, and whether the tables hold all of its pull requests."""

    repo: Repo
    whole: bool = False
    """True if its last run `finished` and there is no doubt."""
    outcome: Outcome | None = None
    """How its last run ended."""
    message: str | None = None
    """Why that run stopped."""
    doubts: list[str] = field(default_factory=list)
    """Each reason why pull requests may be missing."""
    pulls: int = 0
    """How many of its own pull requests its store has."""
    pulls_on_site: int | None = None
    """The site's own count of them."""
    incomplete: int = 0
    """Stored pages with `complete: false`."""
    outdated: int = 0
    """Stored pages whose newer fields are still null."""
    failures: int | None = None
    """How many things failed in that run."""
    finished_at: Time | None = None
    """When that run ended."""

    @property
    def fault(self) -> str | None:
        """Say in one line why the crawl is not whole."""
        if self.whole:
            return None
        reasons = self.doubts
        if self.outcome != "finished":
            reasons = [f"its last run's outcome is {self.outcome}", *reasons]
        return f"the crawl of {self.repo} is not whole: {'; '.join(reasons)}"


def describe_crawl(store: Store) -> CrawledRepository:
    # A run that stops before it opens the store is only in run.json.
    runs = filter(None, [read_report(store.folder), *past_runs(store, limit=1)])
    crawl = _after_run(store.repo, max(runs, key=lambda run: run.started_at, default=None))
    crawl.pulls, crawl.pulls_on_site = count_listed_pulls(store), store.pulls_on_site
    # What no rerun can read of a page is a gap on its record, and `incomplete` counts those.
    crawl.doubts = describe(
        doubt for doubt in find_doubts(store) if not (doubt.part and doubt.is_lasting)
    )
    crawl.whole = crawl.outcome == "finished" and not crawl.doubts
    crawl.incomplete, crawl.outdated = count_incomplete_and_outdated(store)
    return crawl


def _describe_failed_crawl(folder: Path) -> CrawledRepository:
    """Describe a crawl that left only run.json, which may be that of the list for `OWNER/*`."""
    run = read_report(folder)
    crawl = _after_run(run.repo if run else folder_name(folder), run)
    if crawl.repo.endswith("/*"):
        crawl.doubts = ["the list of its repositories was not read in full"]
    else:
        crawl.doubts = ["no run has stored anything"]
    return crawl


def _after_run(repo: str, run: RunReport | None) -> CrawledRepository:
    crawl = CrawledRepository(repo=repo)
    if run:
        crawl.outcome, crawl.message, crawl.finished_at = run.outcome, run.message, run.finished_at
        crawl.failures = len(run.failures)
    return crawl


class CombinedStore(Store):
    """A temporary store that holds the pages and relations of several stores, each item once.

    The stores are opened one at a time, so there may be any number. SQLite keeps the copy on disk,
    and removes it when it is closed or the process ends.
    """

    def __init__(
        self, folders: Iterable[Path], settle: Callable[[Store], None], since: Since | None = None
    ) -> None:
        self._settle = settle
        self.folder, self.is_writable = Path(), True
        self.crawls: list[CrawledRepository] = []
        with ExitStack() as resources:
            self._resources = resources
            self._use(sqlite3.connect("", check_same_thread=False))
            migrate(self.db)
            self.execute("PRAGMA foreign_keys = ON")
            for folder in folders:
                self._add_folder(folder, since)
            self.set_fact("joined_by", __version__)
            self.repo = ",".join(crawl.repo for crawl in self.crawls)
            self._resources = resources.pop_all()

    def _add_folder(self, folder: Path, since: Since | None) -> None:
        if not holds_crawl(folder):
            self.crawls.append(_describe_failed_crawl(folder))
            return
        with Store(folder) as source, self.transaction():
            source.verify()
            self._settle(source)
            self.crawls.append(describe_crawl(source))
            if since:
                copy_history(source, self, since(source))
            repo = source.repo
            for item in source.execute("SELECT * FROM items WHERE role > 0"):
                self._add_item(source, item, same_repo(item["repo"], repo))
            for edge in Edges(source):
                self._add_edge(edge, same_repo(edge.source.partition("#")[0], repo))

    def _add_item(self, source: Store, item: sqlite3.Row, is_own: bool) -> None:
        id_ = item["id"]
        held = item_row(self, id_)
        # The copy reuses the column `run`: 1 if the read is from the item's own store.
        if held is None or _quality(source, item, is_own) > _quality(self, held, bool(held["run"])):
            copy_item(source, self, dict(item) | {"run": is_own}, ("page_rows", "timeline_commits"))
        if held is None:
            return
        sites = {origin_of(record_of(row).url) for row in (held, item)}
        if len(sites) > 1:
            raise PrcrawlError(
                f"{id_} names one item on {' and another on '.join(sorted(sites))}; "
                "name only repositories of one site"
            )
        self.execute("UPDATE items SET role = ? WHERE id = ?", max(held["role"], item["role"]), id_)

    def _add_edge(self, edge: Relation, is_own: bool) -> None:
        """Join the evidence from all stores. For other fields, prefer the store of the source."""
        sql = "SELECT record FROM relations WHERE (source, relation, target) = (?, ?, ?)"
        if record := self.one(sql, edge.source, edge.relation, edge.target):
            held = decode_relation(record)
            evidence = sorted({*edge.evidence, *held.evidence})
            if not is_own:
                edge = held
            edge.evidence = evidence
        save_edge(self, edge)


def _quality(store: Store, item: sqlite3.Row, is_own: bool) -> tuple[bool, str, bool, bool, str]:
    """Order two reads of one item, the better one last.

    Later activity counts for more than having no gap, or an old read would keep a merged pull
    request open. Only the repository's own crawl can have used its clone.
    """
    events = load_rows(store, item["id"], "events")
    # One source gives the times of commits where another does not.
    times = [item["closed_at"], *(event.at for event in events if event.kind != "committed")]
    last_activity = max(filter(None, times), default="")
    return (
        not item["flawed"],
        last_activity,
        bool(item["complete"]),
        is_own,
        item["fetched_at"] or "",
    )
