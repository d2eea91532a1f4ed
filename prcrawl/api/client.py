"""Runs GraphQL queries, and retries with less when the server lacks a field or times out."""

import re
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import msgspec

from prcrawl.api.schema_fallback import SchemaFallback, variables_in
from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.pages.json_values import dig, dig_list, dig_text

PAGE_SIZES = (100, 25, 5)
MAX_QUERIES = 2000
# Takes the place of a list's node that an error made null, to tell it from an unexplained null.
FAILED_NODE = object()
# The causes with which a query fails when some part of it is too much for the server.
SERVER_FAULTS = frozenset({Cause.API, Cause.HTTP, Cause.TIMEOUT})

_HEAVY_TYPES = ("MAX_NODE_LIMIT_EXCEEDED", "RESOURCE_LIMITS_EXCEEDED", "TIMEOUT")
_HEAVY_WORDS = re.compile(r"time-?out|timed ?out|in time\b|resource limits", re.IGNORECASE)
_REFUSALS = ("FORBIDDEN", "INSUFFICIENT_SCOPES", "UNAUTHORIZED")
_DIFF_FIELDS = ("additions", "deletions", "changedFiles", "files")
_SCHEMA_CODES = ("undefinedField", "undefinedType", "argumentLiteralsIncompatible")


@dataclass(frozen=True)
class Query:
    text: str
    variables: dict[str, Any]
    # The client has a smaller query to try, so the sender should not retry this one if it fails.
    can_shrink: bool = False


class TooHeavyError(Exception):
    """The query timed out or broke the server, and a smaller one may succeed."""


# Sends a query, waits out any rate limit, and returns the whole JSON body with its `errors`. On
# failure it raises `FetchError`, or `TooHeavyError` if the query can shrink and that may help.
Send: TypeAlias = Callable[[Query], Awaitable[dict[str, Any]]]


@dataclass(frozen=True)
class ErrorEntry:
    """One entry in a response's list of `errors`."""

    type: str
    message: str
    path: tuple[str | int, ...]

    @property
    def gap_cause(self) -> Cause:
        """The cause to record for a part of an item. GitHub calls hidden parts "not found"."""
        if self.type in (*_REFUSALS, "NOT_FOUND"):
            return Cause.FORBIDDEN
        return Cause.UNAVAILABLE if self.is_about_huge_diff else Cause.API

    @property
    def is_internal(self) -> bool:
        return is_internal_error(self.type, self.message)

    @property
    def is_about_huge_diff(self) -> bool:
        """Whether GitHub gave up counting the lines or files of a commit or pull request."""
        is_at_count = any(step in _DIFF_FIELDS for step in self.path)
        return "count for this commit is unavailable" in self.message or (
            self.type in ("SERVICE_UNAVAILABLE", "UNPROCESSABLE") and is_at_count
        )

    @property
    def is_too_heavy(self) -> bool:
        # Messages of other types quote names that users chose, which may contain "timeout".
        is_untyped = self.type in ("", "INTERNAL", "SERVICE_UNAVAILABLE")
        return self.type in _HEAVY_TYPES or bool(is_untyped and _HEAVY_WORDS.search(self.message))

    def as_fetch_error(self) -> FetchError:
        if self.type == "NOT_FOUND":
            return FetchError(Cause.NOT_FOUND, self.message)
        return FetchError(Cause.LOGIN if self.type in _REFUSALS else Cause.API, self.message)


class ApiResponse:
    """A GraphQL response, which may hold both data and errors."""

    def __init__(self, body: Any) -> None:
        self.data = dig(body, "data")
        self.errors = [
            ErrorEntry(
                dig_text(error, "type") or "",
                dig_text(error, "message") or "The API gave an error with no message",
                tuple(step for step in dig_list(error, "path") if isinstance(step, str | int)),
            )
            for error in dig_list(body, "errors")
        ]
        for error in self.errors:
            self._mark_null(error.path)

    def _mark_null(self, path: tuple[str | int, ...]) -> None:
        """Remove the null that an error caused, or it would read as a deleted account or no value.

        It is at `path`, or further up if the schema allows no null there.
        """
        for depth, step in enumerate(path):
            parent = dig(self.data, *path[:depth])
            if dig(parent, step) is not None:
                continue
            if isinstance(parent, dict):
                parent.pop(step, None)
            elif isinstance(parent, list) and isinstance(step, int) and 0 <= step < len(parent):
                parent[step] = FAILED_NODE
            return

    def errors_at(self, *path: str | int) -> list[ErrorEntry]:
        """Return the errors about the value at `path`, its parents or its children."""
        return [
            error for error in self.errors if error.path[: len(path)] == path[: len(error.path)]
        ]

    def require(self, *path: str, if_null: str = "") -> dict[str, Any]:
        """Return the object at `path`, or raise a `FetchError` that says why it is missing.

        If `if_null` is given, a null with no error is raised as "not found" with that message.
        """
        found = dig(self.data, *path)
        if isinstance(found, dict):
            return found
        if errors := self.errors_at(*path):
            error = errors[0]
            if error.type == "NOT_FOUND" and len(error.path) > len(path):
                # Only a part of the object was not found, so the object itself exists.
                raise FetchError(Cause.API, error.message)
            raise error.as_fetch_error()
        parent = dig(self.data, *path[:-1])
        if if_null and isinstance(parent, dict) and parent.get(path[-1], "") is None:
            raise FetchError(Cause.NOT_FOUND, if_null)
        raise FetchError(Cause.API, f"The API's response has no {path[-1]}, and gives no reason")


class Client:
    """Runs the queries for one item, counts them, and remembers the page size that works for it.

    All the clients of a crawl share one `schema`, so a missing field costs only one failed query.
    """

    def __init__(
        self, send: Send, schema: SchemaFallback, sizes: tuple[int, ...] = PAGE_SIZES
    ) -> None:
        self._send = send
        self.schema = schema
        self._sizes = list(sizes)
        self._sent = 0

    def fresh(self, sizes: tuple[int, ...] = PAGE_SIZES) -> "Client":
        """Return a client for another read, with its own page size and query count."""
        return Client(self._send, self.schema, sizes)

    async def query(self, template: str, variables: dict[str, Any]) -> ApiResponse:
        """Run a query from `queries`, with a smaller page size after each time-out."""
        while True:
            can_shrink = len(self._sizes) > 1 and "$size" in template
            try:
                return await self.query_at_current_size(template, variables, can_shrink=can_shrink)
            except TooHeavyError:
                if not can_shrink:
                    raise FetchError(Cause.TIMEOUT, "Even the smallest query timed out") from None
                del self._sizes[0]

    async def query_at_current_size(
        self, template: str, variables: dict[str, Any], *, can_shrink: bool
    ) -> ApiResponse:
        """Run a query, and again without any optional field that the server turns out to lack.

        With `can_shrink`, a time-out raises `TooHeavyError`, so that the caller can request less.
        """
        values = {**variables, "size": self._sizes[0]}
        while True:
            if self._sent >= MAX_QUERIES:
                raise FetchError(Cause.TOO_LARGE, f"It takes more than {MAX_QUERIES:,} queries")
            self._sent += 1
            text = self.schema.render(template)
            used = {name: values[name] for name in variables_in(text)}
            body = await self._send(Query(text, used, can_shrink))
            response, errors = ApiResponse(body), dig_list(body, "errors")
            if not response.data and (self.schema.learn(errors) or _has_schema_error(errors)):
                if self.schema.render(template) != text:
                    continue
                raise _required_field_error(response.errors[0])
            if can_shrink and any(
                each.is_too_heavy or each.is_internal for each in response.errors
            ):
                raise TooHeavyError
            return response


def _has_schema_error(errors: list[Any]) -> bool:
    return any(dig(error, "extensions", "code") in _SCHEMA_CODES for error in errors)


def _required_field_error(error: ErrorEntry) -> FetchError:
    if error.type in _REFUSALS:
        return error.as_fetch_error()
    return FetchError(
        Cause.SCHEMA,
        f"This server's GraphQL API is too old, and lacks something that prcrawl needs: "
        f"{error.message}",
    )


_LIMIT_WORDS = re.compile(r"rate limit|abuse detection", re.IGNORECASE)


def decoded(body: bytes) -> dict[str, Any] | None:
    try:
        return msgspec.json.decode(body, type=dict[str, Any])
    except (ValueError, RecursionError):
        return None


def errors_of(body: bytes) -> list[dict[str, Any]]:
    """Return a response's errors. One that was refused before its query ran has only a `message`.

    To save time, a body is decoded only if it mentions errors or does not start with data.
    """
    response = decoded(body) if b'"errors"' in body or b'"data"' not in body[:64] else None
    errors = (response or {}).get("errors")
    listed = [each for each in errors if isinstance(each, dict)] if isinstance(errors, list) else []
    return listed or ([response] if response and "message" in response else [])


def refusal_in(body: bytes) -> dict[str, Any] | None:
    """Return the error that reports a rate limit, if there is one."""
    for error in errors_of(body):
        # An error about one field may quote anything, such as a repository's name.
        mentions_limit = "path" not in error and _LIMIT_WORDS.search(str(error.get("message")))
        if mentions_limit or error.get("type") in ("RATE_LIMIT", "RATE_LIMITED"):
            return error
    return None


def is_internal_error(error_type: object, message: object) -> bool:
    """Whether an error says that the server itself failed, as a 502 does."""
    return error_type == "INTERNAL" or str(message).startswith("Something went wrong")


def seconds_to_reset(headers: Mapping[str, str], body: bytes, now: float) -> float | None:
    """Return the time until the hourly points are renewed, or None if they are not used up."""
    refusal = refusal_in(body) or {}
    is_primary = "type" in refusal and "secondary" not in str(refusal.get("message")).lower()
    reset = headers.get("x-ratelimit-reset", "")
    if reset.isdecimal() and (is_primary or headers.get("x-ratelimit-remaining") == "0"):
        return max(0.0, int(reset) - now) + 1
    return None
