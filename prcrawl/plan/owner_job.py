"""The work on `OWNER/*`: listing that owner's repositories, each of which then gets a job."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from prcrawl.arguments.repo_names import RepoChoice
from prcrawl.errors import FetchError, PrcrawlError
from prcrawl.items import Cause
from prcrawl.plan.job import RepoJob
from prcrawl.plan.requests import OwnerRequest, Steps
from prcrawl.store.folders import REPORT_FILE, find_folder
from prcrawl.store.runs import write_report
from prcrawl.urls import host_of
from prcrawl.words import counted

logger = logging.getLogger(__name__)

# In the owner's folder. No repository can have this name, and unlike `*` every system allows it.
_FOLDER = "@all"


class OwnerJob(RepoJob):
    """A job that opens no store. It keeps a run.json only while the list has not been read whole.

    Without that file, last night's results of the repositories would pass for tonight's.
    """

    # The repositories to crawl, which may be some of them even if the job failed.
    found: Sequence[RepoChoice] = ()

    @property
    def folder(self) -> Path:
        owner = self.choice.owner
        stored = (each for each in self._root.glob("*/") if each.name.lower() == owner.lower())
        default = next(stored, self._root / owner) / _FOLDER
        return find_folder(self._root, f"{owner}/{_FOLDER}") or default

    def claim_report(self) -> None:
        if self.folder.parent.is_dir():
            self._has_claimed_report = True
            with suppress(OSError):
                self.folder.mkdir(exist_ok=True)
                write_report(self.folder, self.report)

    def _steps(self) -> Steps[None]:
        owner = self.choice.owner
        self.progress.begin("Listing the repositories", None)
        request = OwnerRequest(repo=self.choice.name, owner=owner)
        yield [request]
        if request.result is None:
            raise self._failure(request.failure)
        found = []
        for name in sorted(request.result.obstacles, key=str.lower):
            if obstacle := request.result.obstacles[name]:
                logger.warning("%s is left out, because %s.", name, obstacle)
            else:
                found.append(replace(self.choice, name=f"{owner}/{name.partition('/')[2]}"))
        self.found = found
        if request.result.error:
            raise self._failure(request.result.error)
        logger.log(
            logging.INFO if found else logging.WARNING,
            "%s has %s to crawl, without forks and any that the token cannot see.",
            owner,
            counted(len(found), "repository", "repositories"),
        )
        self._has_planned_all = True

    def _failure(self, error: FetchError) -> PrcrawlError:
        owner, host = self.choice.owner, host_of(self.site.base_url)
        if error.cause == Cause.NOT_FOUND and not self.found:
            return PrcrawlError(f"there is no user or organisation {owner} on {host}")
        extent = " in full" if self.found else ""
        return PrcrawlError(
            f"cannot list the repositories of {owner} on {host}{extent}: {error.detail.rstrip('.')}"
        )

    def _report_without_run(self) -> None:
        folder = self.folder
        if self.report.outcome == "finished":
            with suppress(OSError):
                (folder / REPORT_FILE).unlink()
                folder.rmdir()
        elif self.found or folder.is_dir() or self.arguments.job or len(self.arguments.repo) > 1:
            # As with a repository, a mistyped name by itself at a terminal leaves no file.
            with suppress(OSError):
                folder.mkdir(parents=True, exist_ok=True)
                write_report(folder, self.report)
