"""One repository from first look to written tables."""

import logging
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlsplit

from scrapy.settings import BaseSettings

from prcrawl.arguments import Arguments
from prcrawl.arguments.repo_names import RepoChoice
from prcrawl.arguments.selection import Selection
from prcrawl.errors import PrcrawlError
from prcrawl.plan.discover_api import Sweep, survey_by_api
from prcrawl.plan.discover_html import Walk
from prcrawl.plan.follow import follow
from prcrawl.plan.inquiries import as_inquiries
from prcrawl.plan.open_list import OpenList
from prcrawl.plan.progress import Progress
from prcrawl.plan.refresh import REVISITED_SHARE
from prcrawl.plan.requests import Order, Steps
from prcrawl.plan.resolve_repo import survey
from prcrawl.plan.run import Run
from prcrawl.report.summary import forecast
from prcrawl.store.crawl_state import CrawlState
from prcrawl.store.database import Store
from prcrawl.store.folders import STORE_FILE, check_writable, find_folder
from prcrawl.store.runs import (
    RunReport,
    begin_run,
    fill_from_store,
    first_unfinished,
    record_run,
    write_report,
)
from prcrawl.store.staleness import mark_longest_unvisited
from prcrawl.store.tables import write_tables
from prcrawl.times import now
from prcrawl.urls import same_repo
from prcrawl.urls.site import Site

logger = logging.getLogger(__name__)


class RepoJob:
    def __init__(
        self, choice: RepoChoice, arguments: Arguments, site: Site, settings: BaseSettings
    ) -> None:
        self.choice = choice
        self.arguments = arguments
        self.site = site
        self.settings = settings
        self.report = RunReport(
            repo=choice.name, arguments=dict(arguments.given), job=arguments.job
        )
        self.root = arguments.output / (arguments.shard.folder_name if arguments.shard else "")
        self.progress = Progress()
        self.run: Run | None = None
        self.is_planned_out = False

    def batches(self) -> Iterator[Sequence[Order]]:
        is_api = self.arguments.source == "api"
        for batch in filter(None, self._steps(is_api)):
            yield list(as_inquiries(batch, self.site.origin)) if is_api else batch

    def _steps(self, is_api: bool) -> Steps[None]:
        run = yield from (self._select_by_api() if is_api else self._select_by_pages())
        yield from follow(run)
        self.is_planned_out = True

    def _select_by_pages(self) -> Steps[Run]:
        repo, listing = yield from survey(self.choice, self.site)
        run = self._open(repo)
        open_list = OpenList(repo, listing)
        walk = Walk(run, open_list, self.settings.getint("PRCRAWL_PROBE_MISSES"))
        self._announce(run, open_list.total, listing.open_count, walk.top)
        yield from walk.steps()
        if run.ledger.withheld(repo) and not run.ledger.pulls_found(repo):
            raise PrcrawlError(f"robots.txt or the law withholds the pull requests of {repo}")
        return run

    def _select_by_api(self) -> Steps[Run]:
        found = yield from survey_by_api(self.choice.name, self.site)
        run = self._open(found.name)
        self._announce(run, found.total, found.open_count, found.total)
        yield from Sweep(run, found.total).steps()
        return run

    def _announce(self, run: Run, total: int | None, open_count: int | None, numbers: int) -> None:
        if not same_repo(run.repo, self.choice.name):
            logger.info("%s is now called %s.", self.choice.name, run.repo)
            self._point_to_new_name(run.repo)
        self.report.pulls_on_site = total
        run.ledger.store.set_fact("pulls_on_site", total)
        for line in forecast(
            run.selection,
            total=total,
            open_count=open_count,
            highest=numbers,
            stored=run.ledger.pulls_found(run.repo),
            follows=bool(self.arguments.follow) and self.arguments.source == "html",
            delay=self.settings.getfloat("DOWNLOAD_DELAY"),
        ):
            logger.info("%s", line)

    def _point_to_new_name(self, repo: str) -> None:
        """A store under the old name is no longer kept fresh, and its run.json must say so."""
        message = f"it is now called {repo}, and is stored in {self._folder(repo)}"
        if folder := find_folder(self.root, self.choice.name):
            report = replace(self.report, repo=self.choice.name, message=message, outcome="stopped")
            report.exit_status, report.finished_at = 1, now()
            with Store(folder, write=True) as store:
                begin_run(store, report)

    def _folder(self, repo: str) -> Path:
        return find_folder(self.root, repo) or self.root / repo

    def _open(self, repo: str) -> Run:
        self.report.repo = repo
        store = Store(self._folder(repo), write=True)
        origin = store.fact("origin", self.site.origin)
        if urlsplit(origin).hostname != urlsplit(self.site.origin).hostname:
            store.close()
            raise PrcrawlError(
                f"{store.folder} holds a crawl of {origin}, not of {self.site.origin}; "
                "choose another output"
            )
        arguments = self.arguments
        selection = Selection(
            repo,
            self.choice.numbers,
            arguments.state,
            arguments.since,
            arguments.limit,
            arguments.shard,
        )
        ledger = CrawlState(store)
        self.run = Run(arguments, selection, self.site, ledger, self.report, self.progress)
        begin_run(store, self.report)
        ledger.run, ledger.first_run = self.report.run, first_unfinished(store, self.report)
        ledger.known_top = ledger.highest_number(repo)
        if store.fact("repo", repo) != repo:
            # The name's case has changed, and ids of two spellings would not join.
            ledger.distrust_all()
        store.set_fact("repo", repo)
        store.set_fact("origin", self.site.origin)
        store.set_fact("shard", str(arguments.shard or ""))
        store.set_fact("walked", "all" if selection.walks_every_number else "some")
        ledger.forget_unused_numbers(repo)
        if arguments.refresh == "auto" and ledger.run == ledger.first_run:
            mark_longest_unvisited(store, selection, REVISITED_SHARE)
        return self.run

    @contextmanager
    def stopping_on_error(self) -> Iterator[None]:
        """A full disk, for one, ends this repository's run with a message."""
        try:
            yield
        except (PrcrawlError, OSError, sqlite3.Error) as error:
            self.stop(error)
        if self.run and self.run.health.verdict and self.settings.getbool("PRCRAWL_STOP_EARLY"):
            self.stop(self.run.health.verdict)

    def stop(self, error: Exception | str) -> None:
        if not isinstance(error, str | PrcrawlError):
            reason = error.strerror if isinstance(error, OSError) else error
            error = f"cannot write to {self._folder(self.report.repo)}: {reason}"
        self.report.message = self.report.message or str(error)

    @property
    def is_stopped(self) -> bool:
        return self.report.message is not None

    def finish(self) -> None:
        """Write the tables and run.json, however the run ended."""
        self.progress.begin("Writing the tables", None)
        if self.run is None:
            self._conclude()
            self._report_without_store()
            return
        with self.run.ledger.store as store:
            try:
                fill_from_store(store, self.report, self.run.ledger.first_run)
                self.report.counts = write_tables(store)
                self._conclude()
                record_run(store, self.report)
            except (OSError, sqlite3.Error) as error:
                self.stop(error)
                self._conclude()
                with suppress(OSError):
                    write_report(store.folder, self.report)

    def _conclude(self) -> None:
        report = self.report
        if self.is_stopped:
            report.outcome = "stopped"
        elif not self.is_planned_out:
            report.outcome = "interrupted"
        else:
            report.outcome = "incomplete" if report.failures else "finished"
        report.exit_status = int(report.outcome != "finished")
        report.finished_at = now()

    def _report_without_store(self) -> None:
        """Last night's run.json must not pass for tonight's."""
        folder = self._folder(self.report.repo)
        with suppress(PrcrawlError, OSError, sqlite3.Error):
            if (folder / STORE_FILE).exists():
                with Store(folder, write=True) as store:
                    begin_run(store, self.report)
            elif self.arguments.job or len(self.arguments.repo) > 1:
                # Nobody may be watching, so the outcome needs a file. A typing mistake needs none.
                check_writable(folder)
                write_report(folder, self.report)
