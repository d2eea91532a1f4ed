"""A repository, and the list of its pull requests."""

import re
from typing import Any, Literal

from prcrawl.api.client import Asker, repository_variables
from prcrawl.api.queries import PULLS, REPOSITORY
from prcrawl.api.talk import Talk
from prcrawl.errors import FetchError
from prcrawl.listings import ListedPull, PullList, Repository
from prcrawl.pages.document import dig, dig_count, dig_list, dig_text, utc

State = Literal["open", "closed", "merged"]
STATES: dict[str | None, State] = {"OPEN": "open", "CLOSED": "closed", "MERGED": "merged"}
_ORIGIN = re.compile(r"https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d+)?(?=/)")


def read_repository(name: str) -> Talk[Repository]:
    answer = yield from Asker().ask(REPOSITORY, repository_variables(name))
    found = answer.require("repository", absent=f"There is no repository {name}")
    true_name = dig_text(found, "nameWithOwner")
    origin = origin_in(found)
    total, open_count = (dig_count(found, key, "totalCount") for key in ("all", "open"))
    if true_name and origin and total is not None and open_count is not None:
        return Repository(true_name, origin, total, open_count)
    if answer.problems:
        raise answer.problems[0].miss()
    raise FetchError("api", f"The API's answer about {name} lacks its name, address or counts")


def origin_in(repository: dict[str, Any]) -> str | None:
    match = _ORIGIN.match(dig_text(repository, "url") or "")
    return match[0] if match else None


def list_pulls(repo: str, cursor: str | None) -> Talk[PullList]:
    answer = yield from Asker().ask(PULLS, {**repository_variables(repo), "after": cursor})
    answer.require("repository", absent=f"There is no repository {repo}")
    page = answer.require("repository", "pullRequests")
    read = [_row(node) for node in dig_list(page, "nodes")]
    has_next = dig(page, "pageInfo", "hasNextPage")
    following = dig_text(page, "pageInfo", "endCursor") if has_next else None
    if following == cursor:
        following = None
    is_cut = has_next is not False and following is None
    is_empty = not read and (bool(cursor) or dig_count(page, "totalCount") != 0)
    is_whole = all(read) and not (is_cut or is_empty)
    return PullList([row for row in read if row], following, is_whole)


def _row(node: Any) -> ListedPull | None:
    number, state = dig_count(node, "number"), STATES.get(dig_text(node, "state"))
    created_at, updated_at = utc(dig(node, "createdAt")), utc(dig(node, "updatedAt"))
    if not (number and state and created_at and updated_at):
        return None
    timeline = dig(node, "timelineItems")
    referenced_at = utc(dig(timeline, "nodes", -1, "createdAt"))
    return ListedPull(
        number, updated_at, state, created_at, dig_count(timeline, "totalCount"), referenced_at
    )
