"""Opens one repository's store, runs its steps, and records the result however they end."""

import logging
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from scrapy.settings import BaseSettings

from prcrawl.api.repository import OwnerList
from prcrawl.arguments import Arguments
from prcrawl.arguments.repo_names import RepoChoice
from prcrawl.arguments.selection import Selection
from prcrawl.changes.settling import settle
from prcrawl.errors import FetchError, PrcrawlError
from prcrawl.items import ABSENT_CAUSES, Cause, Page
from prcrawl.listings import Repository
from prcrawl.plan.release import note_branch_crawl
from prcrawl.plan.repo_checks import RenamedError, require
from prcrawl.plan.requests import ItemRequest, OwnerRequest, PlanRequest, RepoRequest, Steps
from prcrawl.plan.run import Progress, Run
from prcrawl.plan.steps import run_steps
from prcrawl.store.crawl_state import CrawlState
from prcrawl.store.database import STORAGE_ERRORS, Store, StoreLockedError, as_damage
from prcrawl.store.folders import REPORT_FILE, current_folder, find_folder, has_store
from prcrawl.store.history import has_history, note_changes
from prcrawl.store.identity import open_store, repository_id_of
from prcrawl.store.remedies import judge_run
from prcrawl.store.runs import (
    Problem,
    RunReport,
    begin_run,
    fill_from_store,
    read_report,
    record_run,
    save_run,
    write_report,
)
from prcrawl.store.tables import update_tables, write_tables
from prcrawl.times import now
from prcrawl.urls import host_of, same_repo
from prcrawl.urls.site import Site
from prcrawl.words import counted

logger = logging.getLogger(__name__)

_MOST_RENAMES = 3
# In an owner's folder. No repository can have this name, and unlike `*` every system allows it.
_OWNER_FOLDER = "@all"


@dataclass(eq=False)
class RepoJob:
    """What the spider drives: it takes `batches`, reports what came of them, and calls `finish`."""

    choice: RepoChoice
    arguments: Arguments
    site: Site
    settings: BaseSettings
    # Gives the seconds between requests, which robots.txt may raise.
    delay: Callable[[], float]
    # None until the repository has been found and its store is open.
    run: Run | None = None
    # For an owner: the repositories to crawl, which may be some of them even if the job failed.
    found: list[RepoChoice] = field(default_factory=list)
    _has_planned_all = False
    _has_claimed_report = False

    def __post_init__(self) -> None:
        arguments = self.arguments
        self.report = RunReport(
            repo=self.choice.name, arguments=dict(arguments.given), job=arguments.job
        )
        self.progress = Progress()
        self._root = arguments.output
        if arguments.shard:
            self._root /= arguments.shard.folder_name

    @property
    def folder(self) -> Path:
        if self.run:
            return self.run.store.folder
        return current_folder(self._root, self.report.repo) or self._root / self.report.repo

    @property
    def selection(self) -> Selection | None:
        return self.run.selection if self.run else None

    @property
    def is_stopped(self) -> bool:
        return self.report.message is not None

    @property
    def has_listed_owner(self) -> bool:
        """Whether it listed an owner's repositories in full. Only their jobs are then reported."""
        return self.choice.is_whole_owner and self.report.outcome == "finished"

    def claim_report(self) -> None:
        """Make run.json say `running` at once, so that a kill does not leave the last result."""
        if earlier := read_report(self.folder):
            self.report.repository_id = earlier.repository_id
            if earlier.has_ended:
                self._has_claimed_report = True
                self._write_report(self.report)

    def _write_report(self, report: RunReport) -> None:
        """Write run.json without the store, if that can be done."""
        with suppress(PrcrawlError, OSError):
            self.folder.mkdir(parents=True, exist_ok=True)
            write_report(self.folder, report)

    def abandon(self) -> None:
        """Say in run.json that the crawl ended before this job's turn came."""
        if self._has_claimed_report:
            report = replace(self.report, started_at=now(), finished_at=now())
            report.end_with("interrupted")
            self._write_report(report)

    def batches(self) -> Iterator[Sequence[PlanRequest]]:
        """Yield the plan's requests until it ends or the job stops. It raises nothing."""
        # The report was made when the job was queued, which in a list may be hours ago.
        self.report.started_at = now()
        try:
            with self.stopping_on_error():
                for batch in self._steps():
                    yield batch
                    if self.is_stopped:
                        return
                self._has_planned_all = True
        except Exception as error:
            logger.exception("Planning the crawl of %s failed.", self.report.repo)
            self.crashed((), f"prcrawl raised {error!r}")

    def save(self, page: Page) -> None:
        """Store a page that has passed the pipelines."""
        with self.stopping_on_error():
            if self.run is None:
                return
            if page.parser_version is None:
                self.run.freshness.save(page)
            else:
                self.run.state.save_amended(page)

    def drop(self, page: Page) -> None:
        """Record that a pipeline dropped the page, so that it is not searched for."""
        with self.stopping_on_error():
            if self.run:
                self.run.state.note_dropped(page)

    def crashed(self, requests: Sequence[ItemRequest], detail: str) -> None:
        """Fail the requests whose handling raised an exception. With none, stop the job."""
        if not (requests and self.run):
            self.stop(detail)
            return
        with self.stopping_on_error():
            for request in requests:
                self.run.failed(request, FetchError(Cause.BUG, detail))

    @contextmanager
    def stopping_on_error(self) -> Iterator[None]:
        """Turn an error such as a full disk into a message that ends this repository's run."""
        try:
            yield
        except (PrcrawlError, *STORAGE_ERRORS) as error:
            self.stop(error)
        if self.run and self.run.breaker.reason and self.settings.getbool("PRCRAWL_STOP_EARLY"):
            self.stop(self.run.breaker.reason)

    def stop(self, error: Exception | str) -> None:
        """Stop the job. The first reason is the one that is reported."""
        if self.is_stopped:
            return
        if not isinstance(error, str | PrcrawlError):
            reason = error.strerror if isinstance(error, OSError) else error
            error = as_damage(error, self.folder) or f"cannot write to {self.folder}: {reason}"
        self.report.message = str(error)

    def finish(self) -> None:
        """Write the tables and run.json, however the run ended."""
        self.progress.begin("Writing the tables")
        if self.run is None:
            self._set_outcome()
            self._report_without_run()
            return
        self.run.close_clone()
        with self.run.store:
            try:
                self._record(self.run)
            except (PrcrawlError, *STORAGE_ERRORS) as error:
                self.stop(error)
                self._set_outcome()
                self._write_report(self.report)

    def _record(self, run: Run) -> None:
        store, state, report = run.store, run.state, self.report
        state.discard_unconfirmed()
        report.pulls_on_site = store.pulls_on_site
        for number in run.wanted:
            absence = state.absence(run.pull(number).id)
            if absence and absence.cause in ABSENT_CAUSES:
                report.unreachable.append(Problem(absence.id, absence.url, absence.cause, ""))
        settle(store)
        note_changes(store, report.run)
        since = state.first_run - 1
        if self.arguments.emit == "changes":
            since = store.delivered_in
        fill_from_store(store, report, since)
        # `refresh=all` is how a user gets new fetch times into the files.
        write = write_tables if self.arguments.refresh == "all" else update_tables
        report.counts = write(store)
        # The judge goes by the history of runs, which must say whether this one ended.
        self._set_outcome()
        note_branch_crawl(run)
        save_run(store, report)
        judge_run(store, report)
        self._set_outcome()
        record_run(store, report)

    def _steps(self) -> Steps[None]:
        for _ in range(_MOST_RENAMES + 1):
            name = self.report.repo
            request = RepoRequest(repo=name, numbers=self.choice.numbers)
            repository = yield from require(request, self.site, self.arguments.source)
            self.site.origin = repository.origin
            if not same_repo(repository.name, name):
                logger.info("%s is now called %s.", name, repository.name)
            run = self._begin_run(repository)
            with suppress(RenamedError):
                return (yield from run_steps(run, self.settings, self.delay))
            # What this run has read is not due again, so starting over costs little.
            self.run = None
            run.close_clone()
            run.store.close()
        raise PrcrawlError(f"{self.report.repo} keeps changing its name")

    def _begin_run(self, repository: Repository) -> Run:
        arguments, repo = self.arguments, repository.name
        store = open_store(self._root, repository, self.report.repo)
        self.report.repo = repo
        selection = Selection(
            repo,
            self.choice.numbers,
            arguments.state,
            arguments.since,
            arguments.limit,
            arguments.shard,
            until=arguments.until,
        )
        try:
            self.report.repository_id = repository_id_of(store)
            state = CrawlState(store, self.report)
            if not has_history(store):
                # An older store has no digests, and this run needs something to compare with.
                settle(store)
                note_changes(store, max(state.run - 1, 1), is_listed=False)
        except BaseException:
            store.close()
            raise
        self.run = Run(
            arguments, selection, repository, self.site, state, self.report, self.progress
        )
        store.shard = str(arguments.shard or "")
        pipelines = self.settings.getwithbase("ITEM_PIPELINES")
        state.note_pipelines(sorted(str(name) for name in pipelines if pipelines[name] is not None))
        return self.run

    def _set_outcome(self) -> None:
        report = self.report
        report.finished_at = now()
        if self.is_stopped:
            report.end_with("stopped")
        elif not self._has_planned_all:
            report.end_with("interrupted")
        elif report.failures:
            report.end_with("incomplete")
        else:
            report.end_with("finished")

    def _report_without_run(self) -> None:
        """Record a job that opened no store, so that an old run.json is not taken for its own."""
        folder = self.folder
        try:
            if has_store(folder):
                with Store(folder, write=True) as store:
                    begin_run(store, self.report)
                return
        except StoreLockedError:
            if not self._has_claimed_report:
                # run.json belongs to the crawl that is at work there.
                return
        except (PrcrawlError, *STORAGE_ERRORS):
            pass
        # A scheduled job or a list may run unwatched. A name mistyped at a terminal needs no file.
        if folder.is_dir() or self.arguments.job or self.arguments.is_for_many:
            self._write_report(self.report)


class OwnerJob(RepoJob):
    """A job that opens no store. It keeps a run.json only while the list has not been read whole.

    Without that file, last night's results of the repositories would pass for tonight's.
    """

    @property
    def folder(self) -> Path:
        owner = self.choice.owner
        stored = (path for path in self._root.glob("*/") if path.name.lower() == owner.lower())
        default = next(stored, self._root / owner) / _OWNER_FOLDER
        return find_folder(self._root, f"{owner}/{_OWNER_FOLDER}") or default

    def claim_report(self) -> None:
        if self.folder.parent.is_dir():
            self._has_claimed_report = True
            self._write_report(self.report)

    def _steps(self) -> Steps[None]:
        owner, host = self.choice.owner, host_of(self.site.base_url)
        self.progress.begin("Listing the repositories")
        request = OwnerRequest(repo=owner)
        yield [request]
        listed = request.result or OwnerList({}, request.failure)
        for name in sorted(listed.obstacles, key=str.lower):
            if obstacle := listed.obstacles[name]:
                logger.warning("%s is left out, because %s.", name, obstacle)
            else:
                self.found.append(replace(self.choice, name=f"{owner}/{name.partition('/')[2]}"))
        if error := listed.error:
            if error.cause == Cause.NOT_FOUND:
                raise PrcrawlError(f"there is no user or organisation {owner} on {host}")
            extent, why = " in full" if self.found else "", error.detail.rstrip(".")
            raise PrcrawlError(f"cannot list the repositories of {owner} on {host}{extent}: {why}")
        logger.log(
            logging.INFO if self.found else logging.WARNING,
            "%s has %s to crawl, without forks and any that the token cannot see.",
            owner,
            counted(len(self.found), "repository", "repositories"),
        )

    def _report_without_run(self) -> None:
        folder = self.folder
        if self.report.outcome == "finished":
            with suppress(OSError):
                (folder / REPORT_FILE).unlink()
                folder.rmdir()
        elif self.found or folder.is_dir() or self.arguments.job or len(self.arguments.repo) > 1:
            # As with a repository, a mistyped name by itself at a terminal leaves no file.
            self._write_report(self.report)
