"""Reads an owner's repositories, and a repository's name, lists and branches."""

import re
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlencode

import msgspec

from prcrawl.api.client import PAGE_SIZES, Client
from prcrawl.api.paging import OF_OWNER, Pager, Parent
from prcrawl.api.queries import (
    BRANCHES,
    BRANCHES_OF_COMMIT,
    COMMIT_PULLS,
    PULLS,
    PULLS_WITHOUT_TIMELINES,
    REPOSITORY,
    Connection,
    repository_variables,
    variables_of,
)
from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.listings import ListedPull, PullList, Repository
from prcrawl.pages.commit import Branches
from prcrawl.pages.document import utc
from prcrawl.pages.header_fields import PULL_STATES
from prcrawl.pages.json_values import Node, dig, dig_count, dig_list, dig_string, dig_text
from prcrawl.urls import REPO_PATTERN, Ref, parse_id, ref_of, same_repo

# How a commit compares with a branch that contains it.
_CONTAINED = ("BEHIND", "IDENTICAL")
_ORIGIN = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d+)?(?=/)")


async def read_repository(client: Client, name: str) -> Repository:
    """Read a repository's current name, its site's address and its counts of pull requests."""
    response = await client.query(REPOSITORY, repository_variables(name))
    found = response.require("repository", if_null=f"There is no repository {name}")
    if found.get("hasPullRequestsEnabled") is False:
        raise FetchError(Cause.UNAVAILABLE, "its owner has switched pull requests off")
    true_name, origin = dig_text(found, "nameWithOwner"), _ORIGIN.match(dig_string(found, "url"))
    total, open_count = (dig_count(found, alias, "totalCount") for alias in ("all", "open"))
    if true_name and origin and None not in (total, open_count):
        return Repository(
            true_name, origin[0], total, open_count, id=dig_count(found, "databaseId")
        )
    if response.errors:
        raise response.errors[0].as_fetch_error()
    raise FetchError(
        Cause.API, f"The API's response about {name} lacks its name, address or counts"
    )


async def list_pulls(client: Client, repo: str, cursor: str | None) -> PullList:
    """Read one page of the list of pull requests, newest first."""
    variables = {**repository_variables(repo), "after": cursor}
    response = await client.query(PULLS, variables)
    if any(error.is_internal for error in response.errors):
        # One timeline can break every query that touches it. The page is at its smallest by now.
        response = await client.query(PULLS_WITHOUT_TIMELINES, variables)
    response.require("repository", if_null=f"There is no repository {repo}")
    page = response.require("repository", "pullRequests")
    nodes = dig_list(page, "nodes")
    rows, missing_at = [], []
    for node in nodes:
        if row := _row(node):
            rows.append(row)
        else:
            missing_at.append(len(rows))
    has_next = dig(page, "pageInfo", "hasNextPage")
    following = dig_text(page, "pageInfo", "endCursor")
    if not has_next or following == cursor:
        following = None
    if not nodes:
        if following:
            missing_at = [0]
        elif cursor or dig_count(page, "totalCount") != 0:
            # Only a repository with no pull requests has an empty page.
            return PullList([], None, False)
    is_cut = has_next is not False and following is None
    is_whole = not (is_cut or missing_at)
    return PullList(rows, following, is_whole, missing_at=tuple(missing_at))


def _row(node: Any) -> ListedPull | None:
    number, state = dig_count(node, "number"), PULL_STATES.get(dig_string(node, "state").lower())
    created_at, updated_at = utc(dig(node, "createdAt")), utc(dig(node, "updatedAt"))
    if not number or None in (state, created_at, updated_at):
        return None
    count = dig_count(node, "timelineItems", "totalCount")
    referenced_at = utc(dig(node, "timelineItems", "nodes", -1, "createdAt"))
    return ListedPull(number, updated_at, state, created_at, count, referenced_at)


async def read_branches(client: Client, commit_id: str) -> Branches:
    """Find the branches that contain a commit, and the pull requests that merged it.

    The API has no list of a commit's branches, so every branch is compared with the commit.
    """
    ref = parse_id(commit_id)
    assert ref is not None
    first = Pager(client, commit_id)
    found = await _compare_branches(first, ref)
    if not first.gaps:
        return found
    if any(gap.cause != Cause.COUNT for gap in first.gaps):
        return replace(found, readable=False)
    # A list that is as short on a second read was not cut. It counts what the token cannot see.
    second = Pager(client.fresh(PAGE_SIZES[1:]), commit_id)
    again = await _compare_branches(second, ref)
    if not second.gaps or (again, second.gaps) == (found, first.gaps):
        return again
    return replace(again, readable=False)


async def _compare_branches(pager: Pager, ref: Ref) -> Branches:
    repo = ref.repo
    response = await pager.client.query(BRANCHES_OF_COMMIT, variables_of(ref))
    repository = response.require("repository", if_null=f"There is no repository {repo}")
    commit = response.require("repository", "item", if_null=f"There is no commit {ref.id}")
    pulls = await pager.read(COMMIT_PULLS, Parent.of_item(ref, commit))
    branches = await pager.read(BRANCHES, Parent.of_repository(ref, repository))

    statuses = {dig_text(node, "name"): dig_text(node, "compare", "status") for node in branches}
    names = [name for name, status in statuses.items() if name and status in _CONTAINED]
    default = dig_text(repository, "defaultBranchRef", "name")
    names.sort(key=lambda name: name != default)
    true_name = dig_text(repository, "nameWithOwner") or repo
    merged = []
    for node in pulls:
        if node.get("state") != "MERGED":
            continue
        url = dig_string(node, "url")
        pull = ref_of(url, url)
        if pull and same_repo(pull.repo, true_name):
            merged.append(pull.id)
    return Branches(
        names=names,
        default=default if default in names else None,
        pulls=merged,
        readable=all(statuses) and all(statuses.values()) and not response.errors,
    )


def updates_path(repo: str, since: str, page: int) -> str:
    """Return the path of one page of the list, below the root of the REST API."""
    order = {"state": "all", "sort": "updated", "direction": "desc"}
    query = urlencode(order | {"since": since, "per_page": 100, "page": page}, safe=":")
    return f"/repos/{repo}/issues?{query}"


def newest_path(repo: str) -> str:
    """Return the path of the same list in the order of opening, so with the highest number."""
    return f"/repos/{repo}/issues?state=all&sort=created&direction=desc"


def read_updates(body: bytes, link_header: str, served_at: str | None) -> PullList:
    """Read one page of the list. Raises `FetchError` unless every row can be read."""
    try:
        entries = msgspec.json.decode(body, type=list[Node])
    except (ValueError, RecursionError):
        raise FetchError(Cause.API, "the response is not a list of issues") from None
    next_cursor = "next" if 'rel="next"' in link_header else None
    return PullList(list(map(_updated_row, entries)), next_cursor, served_at=served_at)


def _updated_row(entry: Node) -> ListedPull:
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
_REPOSITORIES = Connection(
    "repositories",
    "repositories",
    "id nameWithOwner isDisabled isLocked ?hasPullRequestsEnabled",
    "isFork: false, ownerAffiliations: [OWNER], orderBy: {field: CREATED_AT, direction: ASC}",
)


@dataclass
class OwnerList:
    """An owner's repositories without the forks, as far as they could be listed."""

    # By `OWNER/NAME`: why no crawl could read that repository, or None if one can.
    obstacles: dict[str, str | None] = field(default_factory=dict)
    # Why some may be missing from the list.
    error: FetchError | None = None


async def list_repositories(client: Client, owner: str) -> OwnerList:
    """Read the whole list. A short one is read twice, since it may have changed between pages."""
    listed = await _list_once(client, owner)
    if listed.error and listed.error.cause == Cause.COUNT:
        return await _list_once(client, owner)
    return listed


async def _list_once(client: Client, owner: str) -> OwnerList:
    parent = Parent(OF_OWNER, {"owner": owner}, ("repositoryOwner",), {})
    response = await client.query(parent.query_of(_REPOSITORIES.page()), parent.variables)
    found = response.require(*parent.path, if_null=f"There is no user or organisation {owner}")
    pager, listed = Pager(client, owner), OwnerList()
    pager.add_error_gaps(response)
    for node in await pager.read(_REPOSITORIES, replace(parent, node=found)):
        name = dig_string(node, "nameWithOwner")
        if re.fullmatch(REPO_PATTERN, name):
            listed.obstacles[name] = _obstacle(node)
        else:
            pager.add_missing(_REPOSITORIES.part)
    if pager.gaps:
        listed.error = FetchError(pager.gaps[0].cause, pager.reason)
    return listed


def _obstacle(node: Node) -> str | None:
    if node.get("isDisabled"):
        return "it is disabled"
    if node.get("isLocked"):
        return "it is locked"
    if node.get("hasPullRequestsEnabled") is False:
        return "it has pull requests switched off"
    return None
