"""Lists the repositories of a user or an organisation."""

import re
from dataclasses import dataclass, field
from typing import Any

from prcrawl.api.client import Client
from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.pages.json_values import dig, dig_count, dig_list, dig_text
from prcrawl.urls import REPO_PATTERN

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
