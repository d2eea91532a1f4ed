"""What either source says of a repository, and of its list of pull requests."""

from collections.abc import Iterable
from dataclasses import dataclass

from prcrawl.items import Meta


@dataclass(frozen=True)
class ListedPull:
    """One row of a list. A list page gives only the number, and perhaps the update time."""

    number: int
    updated_at: str | None = None
    state: str | None = None
    created_at: str | None = None
    timeline_count: int | None = None
    # When another pull request, issue or commit last referred to it.
    referenced_at: str | None = None
    # Only the list of updates has issues too.
    is_issue: bool = False


@dataclass(frozen=True)
class PullList:
    """One page of a list: of all pull requests from the API, and of the open ones from pages."""

    rows: list[ListedPull]
    next_cursor: str | None = None
    # False if rows are known to be missing from this page.
    is_whole: bool = True
    # How many were open when this page was served. Only list pages give it.
    open_count: int | None = None
    # For each row that the API left out: how many of `rows` come before its place.
    missing_at: tuple[int, ...] = ()
    # The site's own time when it served the list of updates, since our clock may be wrong.
    served_at: str | None = None


@dataclass(frozen=True)
class Repository:
    """A repository's true name, its site's public address, and its counts of pull requests."""

    name: str
    origin: str
    total: int | None
    open_count: int | None
    # The first page of the open list, which comes with the counts when they are read from pages.
    open_pulls: PullList | None = None
    # GitHub's number for it, which a rename or transfer leaves alone. None if it is not shown.
    id: int | None = None


def repository_id_in(tags: Iterable[Meta]) -> int | None:
    """Return the repository's id from a page's meta tags."""
    ids = (tag.content for tag in tags if tag.name == "octolytics-dimension-repository_id")
    return next((int(id_) for id_ in ids if id_.isdecimal() and len(id_) < 19), None)
