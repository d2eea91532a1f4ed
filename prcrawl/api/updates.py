"""Reads the REST API's list of the issues and pull requests that were updated since a time."""

from typing import Any
from urllib.parse import urlencode

import msgspec

from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.listings import ListedPull, PullList
from prcrawl.pages.document import utc
from prcrawl.pages.json_values import dig, dig_count, dig_text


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
    return PullList(list(map(_row, entries)), next_cursor, served_at=served_at)


def _row(entry: dict[str, Any]) -> ListedPull:
    number, updated_at = dig_count(entry, "number"), utc(entry.get("updated_at"))
    if not (number and updated_at):
        raise FetchError(Cause.API, "a row of the list lacks its number or its time")
    state = dig_text(entry, "state")
    if dig(entry, "pull_request", "merged_at"):
        state = "merged"
    created_at = utc(entry.get("created_at"))
    return ListedPull(number, updated_at, state, created_at, is_issue="pull_request" not in entry)
