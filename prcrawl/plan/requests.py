"""What the plan asks the spider to request.

The plan is a generator of batches of these. The spider turns each into Scrapy requests for its
source, and resumes the plan once the whole batch has been handled and stored.
"""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from prcrawl.api.repository import OwnerList
from prcrawl.arguments.repo_names import Numbers
from prcrawl.errors import FetchError
from prcrawl.git.reader import CloneReader
from prcrawl.git.remotes import SiteRefs
from prcrawl.items import Cause, Gap, Page
from prcrawl.listings import PullList, Repository
from prcrawl.pages.commit import Branches
from prcrawl.urls import Ref
from prcrawl.urls.site import Site, branch_commits_path

BATCH_SIZE = 200

Result = TypeVar("Result")
# A probe only finds out whether a number is in use, and selects nothing.
Purpose = Literal["select", "probe", "follow"]


@dataclass(frozen=True)
class ItemRequest:
    """Read a pull request, issue or commit into the store."""

    ref: Ref
    purpose: Purpose = "select"
    # The number may not be in use yet. Some sites redirect such a number to an issue's URL, so
    # the redirect has to be followed to find out.
    may_be_unused: bool = False
    redirects: int = 0


@dataclass(frozen=True)
class ReplayRequest:
    """Send a page from the store or the clone through the pipelines. Nothing is downloaded."""

    page: Page


@dataclass(kw_only=True)
class InfoRequest(Generic[Result]):
    """A request for something that the plan itself needs. The spider sets `result` or `error`."""

    repo: str
    result: Result | None = None
    error: FetchError | None = None

    @property
    def failure(self) -> FetchError:
        """Why there is no result."""
        return self.error or FetchError(Cause.BUG, "the request gave no result")


@dataclass(kw_only=True)
class RepoRequest(InfoRequest[Repository]):
    """Read a repository's name and counts."""

    # Pull requests whose pages can give the name, on a mirror that has no list page.
    numbers: Numbers | None = None


class OwnerRequest(InfoRequest[OwnerList]):
    """Read the list of an owner's repositories, which only the API gives. `repo` is the owner."""


@dataclass(kw_only=True)
class ListRequest(InfoRequest[PullList]):
    """Read a page of the list of pull requests: by `page` from pages, by `cursor` from the API."""

    page: int = 1
    cursor: str | None = None


@dataclass(kw_only=True)
class UpdatesRequest(InfoRequest[PullList]):
    """Read a page of the issues and pull requests that were updated since a time, newest first.

    This list needs no token. It is optional, so it is asked for once and never waited for.
    """

    since: str
    page: int = 1


class NewestRequest(InfoRequest[int]):
    """Read a number that no pull request is above, from the same API as the updates."""


class HighestIssueRequest(InfoRequest[int]):
    """Read the highest number on the list of open issues."""


@dataclass(kw_only=True)
class BranchesRequest(InfoRequest[Branches]):
    """Read which branches hold a commit, and which pull requests brought it there."""

    commit: str

    def gap(self, site: Site) -> Gap:
        """Return the gap to record if the request failed, or its page could not be parsed."""
        cause = self.error.gap_cause if self.error else Cause.LAYOUT
        return Gap("branches", cause, site.public_url(branch_commits_path(self.commit)))


class RefsRequest(InfoRequest[SiteRefs]):
    """Read the site's list of refs."""


class CloneRequest(InfoRequest[CloneReader]):
    """Open the clone, after fetching it if it is prcrawl's own."""


PlanRequest = ItemRequest | ReplayRequest | InfoRequest[Any]
# A part of the plan: it yields batches of requests, and may return a result to `yield from`.
Steps: TypeAlias = Generator[Sequence[PlanRequest], None, Result]
