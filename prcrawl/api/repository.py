"""Reads an owner's repositories, and a repository's name, lists and branches."""

import re
from dataclasses import dataclass, field, replace
from typing import Any, Literal
from urllib.parse import urlencode

import msgspec

from prcrawl.api.client import PAGE_SIZES, Client
from prcrawl.api.paging import Pager, Parent
from prcrawl.api.queries import (
    BRANCHES,
    BRANCHES_OF_COMMIT,
    COMMIT_PULLS,
    PULLS,
    PULLS_WITHOUT_TIMELINES,
    REPOSITORY,
    key_variables,
    repository_variables,
)
from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.listings import ListedPull, PullList, Repository
from prcrawl.pages.commit import Branches
from prcrawl.pages.document import utc
from prcrawl.pages.json_values import dig, dig_count, dig_list, dig_text
from prcrawl.urls import REPO_PATTERN, Ref, ref_of, same_repo

State = Literal["open", "closed", "merged"]
_STATES: dict[str | None, State] = {"OPEN": "open", "CLOSED": "closed", "MERGED": "merged"}
# How a commit compares with a branch that contains it.
_CONTAINED = ("BEHIND", "IDENTICAL")
_ORIGIN = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d+)?(?=/)")


async def read_repository(client: Client, name: str) -> Repository:
    """Read a repository's current name, its site's address and its counts of pull requests."""
    response = await client.query(REPOSITORY, repository_variables(name))
    found = response.require("repository", if_null=f"There is no repository {name}")
    if found.get("hasPullRequestsEnabled") is False:
        raise FetchError(Cause.UNAVAILABLE, "its owner has switched pull requests off")
    true_name = dig_text(found, "nameWithOwner")
    origin = _origin_in(found)
    total, open_count = (dig_count(found, key, "totalCount") for key in ("all", "open"))
    if true_name and origin and total is not None and open_count is not None:
        return Repository(true_name, origin, total, open_count, id=dig_count(found, "databaseId"))
    if response.errors:
        raise response.errors[0].as_fetch_error()
    raise FetchError(
        Cause.API, f"The API's response about {name} lacks its name, address or counts"
    )


def _origin_in(repository: dict[str, Any]) -> str | None:
    match = _ORIGIN.match(dig_text(repository, "url") or "")
    return match[0] if match else None


async def list_pulls(client: Client, repo: str, cursor: str | None) -> PullList:
    """Read one page of the list of pull requests, newest first."""
    variables = {**repository_variables(repo), "after": cursor}
    response = await client.query(PULLS, variables)
    if any(error.is_internal for error in response.errors):
        # One timeline can break every query that touches it. The page is at its smallest by now.
        response = await client.query(PULLS_WITHOUT_TIMELINES, variables)
    response.require("repository", if_null=f"There is no repository {repo}")
    page = response.require("repository", "pullRequests")
    read = [_row(node) for node in dig_list(page, "nodes")]
    has_next = dig(page, "pageInfo", "hasNextPage")
    following = dig_text(page, "pageInfo", "endCursor") if has_next else None
    if following == cursor:
        following = None
    is_cut = has_next is not False and following is None
    is_empty = not read and (bool(cursor) or dig_count(page, "totalCount") != 0)
    is_whole = all(read) and not (is_cut or is_empty)
    missing_at = tuple(sum(map(bool, read[:index])) for index, row in enumerate(read) if not row)
    if is_empty and following:
        missing_at = (0,)
    return PullList([row for row in read if row], following, is_whole, missing_at=missing_at)


def _row(node: Any) -> ListedPull | None:
    number, state = dig_count(node, "number"), _STATES.get(dig_text(node, "state"))
    created_at, updated_at = utc(dig(node, "createdAt")), utc(dig(node, "updatedAt"))
    if not (number and state and created_at and updated_at):
        return None
    timeline = dig(node, "timelineItems")
    referenced_at = utc(dig(timeline, "nodes", -1, "createdAt"))
    return ListedPull(
        number, updated_at, state, created_at, dig_count(timeline, "totalCount"), referenced_at
    )


async def read_branches(client: Client, commit_id: str) -> Branches:
    """Find the branches that contain a commit, and the pull requests that merged it.

    The API has no list of a commit's branches, so every branch is compared with the commit.
    """
    first = Pager(client, commit_id)
    found = await _compare_branches(first, commit_id)
    if {gap.cause for gap in first.gaps} != {Cause.COUNT}:
        return replace(found, readable=found.readable and not first.gaps)
    # A list that is as short on a second read was not cut. It counts what the token cannot see.
    second = Pager(client.fresh(PAGE_SIZES[1:]), commit_id)
    again = await _compare_branches(second, commit_id)
    is_whole = not second.gaps or (again, second.gaps) == (found, first.gaps)
    return replace(again, readable=again.readable and is_whole)


async def _compare_branches(pager: Pager, commit_id: str) -> Branches:
    repo, _, sha = commit_id.partition("@")
    ref = Ref("commit", repo, sha=sha)
    response = await pager.client.query(
        BRANCHES_OF_COMMIT, repository_variables(repo) | key_variables(ref)
    )
    repository = response.require("repository", if_null=f"There is no repository {repo}")
    commit = response.require("repository", "item", if_null=f"There is no commit {commit_id}")
    pulls = await pager.read(COMMIT_PULLS, Parent.of_item(ref), commit)
    branches = await pager.read(BRANCHES, Parent.of_repository(ref), repository)

    statuses = {dig_text(node, "name"): dig_text(node, "compare", "status") for node in branches}
    names = [name for name, status in statuses.items() if name and status in _CONTAINED]
    default = dig_text(repository, "defaultBranchRef", "name")
    names.sort(key=lambda name: name != default)
    true_name = dig_text(repository, "nameWithOwner") or repo
    origin = _origin_in(repository)
    if origin is None:
        raise FetchError(Cause.API, f"The API's response about {repo} lacks its address")
    urls = (dig_text(pull, "url") for pull in pulls if pull.get("state") == "MERGED")
    merged = (ref_of(url, origin) for url in urls if url)
    return Branches(
        names=names,
        default=default if default in names else None,
        pulls=[pull.id for pull in merged if pull and same_repo(pull.repo, true_name)],
        readable=all(statuses) and all(statuses.values()) and not response.errors,
    )


def updates_path(repo: str, since: str, page: int) -> str:
    """Return the path of one page of the list, below the root of the REST API."""
    order = {"state": "all", "sort": "updated", "direction": "desc"}
    query = urlencode(order | {"since": since, "per_page": 100, "page": page}, safe=":")
    return f"/repos/{repo}/issues?{query}"


def read_updates(body: bytes, link_header: str, served_at: str | None) -> PullList:
    """Read one page of the list. Raises `FetchError` unless every row can be read."""
    try:
        entries = msgspec.json.decode(body, type=list[dict[str, Any]])
    except (ValueError, RecursionError):
        raise FetchError(Cause.API, "the response is not a list of issues") from None
    next_cursor = "next" if 'rel="next"' in link_header else None
    return PullList(list(map(_updated_row, entries)), next_cursor, served_at=served_at)


def _updated_row(entry: dict[str, Any]) -> ListedPull:
    number, updated_at = dig_count(entry, "number"), utc(entry.get("updated_at"))
    if not (number and updated_at):
        raise FetchError(Cause.API, "a row of the list lacks its number or its time")
    state = dig_text(entry, "state")
    if dig(entry, "pull_request", "merged_at"):
        state = "merged"
    created_at = utc(entry.get("created_at"))
    return ListedPull(number, updated_at, state, created_at, is_issue="pull_request" not in entry)


# Without `ownerAffiliations`, a user's list also holds other people's repositories that they work
# on. In the order of creation, a repository that is added or renamed meanwhile shifts no page.
_REPOSITORIES = """query { repositoryOwner(login: $owner) {
  repositories(
    first: $size, after: $after, isFork: false, ownerAffiliations: [OWNER],
    orderBy: {field: CREATED_AT, direction: ASC}
  ) {
    totalCount pageInfo { hasNextPage endCursor }
    nodes { nameWithOwner isDisabled isLocked ?hasPullRequestsEnabled }
  }
} }"""


@dataclass
class OwnerList:
    """An owner's repositories without the forks, as far as they could be listed."""

    # By `OWNER/NAME`: why no crawl could read that repository, or None if one can.
    obstacles: dict[str, str | None] = field(default_factory=dict)
    # Why some may be missing from the list.
    error: FetchError | None = None


async def list_repositories(client: Client, owner: str) -> OwnerList:
    """Read the whole list. A short one is read twice, since it may have changed between pages."""
    for _ in range(2):
        listed = OwnerList()
        try:
            await _read_pages(client, owner, listed.obstacles)
        except FetchError as error:
            listed.error = error
        if not (listed.error and listed.error.cause == Cause.COUNT):
            break
    return listed


async def _read_pages(client: Client, owner: str, obstacles: dict[str, str | None]) -> None:
    """Add each page's repositories to `obstacles`, and raise unless they are all there are."""
    cursors: set[str | None] = set()
    cursor, errors = None, []
    while True:
        response = await client.query(_REPOSITORIES, {"owner": owner, "after": cursor})
        response.require("repositoryOwner", if_null=f"There is no user or organisation {owner}")
        page = response.require("repositoryOwner", "repositories")
        errors += response.errors
        for node in dig_list(page, "nodes"):
            if re.fullmatch(REPO_PATTERN, name := dig_text(node, "nameWithOwner") or ""):
                obstacles[name] = _obstacle(node)
        if dig(page, "pageInfo", "hasNextPage") is False:
            break
        cursors.add(cursor)
        cursor = dig_text(page, "pageInfo", "endCursor")
        if cursor in cursors:
            raise FetchError(Cause.LOOP, "The API gives no way to the next page")
    if errors:
        raise FetchError(Cause.API, errors[0].message)
    total = dig_count(page, "totalCount")
    if total is None or len(obstacles) < total:
        raise FetchError(Cause.COUNT, f"The API counts {total}, but lists {len(obstacles)}")


def _obstacle(node: dict[str, Any]) -> str | None:
    if node.get("isDisabled"):
        return "it is disabled"
    if node.get("isLocked"):
        return "it is locked"
    return (
        "it has pull requests switched off" if node.get("hasPullRequestsEnabled") is False else None
    )
