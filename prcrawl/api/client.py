"""Runs GraphQL queries, and retries with less when the server lacks a field or times out."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import msgspec

from prcrawl.api.schema_fallback import SchemaFallback, variables_in
from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.pages.json_values import Node, dig, dig_list, dig_string, dig_text

PAGE_SIZES = (100, 25, 5)
MAX_QUERIES = 2000
# Takes the place of a list's node that an error made null, to tell it from an unexplained null.
FAILED_NODE = object()
# The causes with which a query fails when some part of it is too much for the server.
SERVER_FAULTS = frozenset({Cause.API, Cause.HTTP, Cause.TIMEOUT})

_HEAVY_TYPES = ("MAX_NODE_LIMIT_EXCEEDED", "RESOURCE_LIMITS_EXCEEDED", "TIMEOUT")
_HEAVY_WORDS = re.compile(r"time-?out|timed ?out|in time\b|resource limits", re.IGNORECASE)
_LIMIT_WORDS = re.compile(r"rate limit|abuse detection", re.IGNORECASE)
_REFUSALS = ("FORBIDDEN", "INSUFFICIENT_SCOPES", "UNAUTHORIZED")
_DIFF_FIELDS = {"additions", "deletions", "changedFiles", "files"}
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
Send: TypeAlias = Callable[[Query], Awaitable[Node]]


@dataclass(frozen=True)
class ErrorEntry:
    """One entry in a response's list of `errors`."""

    type: str
    message: str
    path: tuple[str | int, ...]
    code: str | None

    @classmethod
    def from_json(cls, error: Any) -> Self:
        return cls(
            dig_string(error, "type"),
            dig_text(error, "message") or "The API gave an error with no message",
            tuple(step for step in dig_list(error, "path") if isinstance(step, str | int)),
            dig_text(error, "extensions", "code"),
        )

    @property
    def is_rate_limit(self) -> bool:
        if self.type in ("RATE_LIMIT", "RATE_LIMITED"):
            return True
        # An error about one field may quote anything, such as a repository's name.
        return not self.path and bool(_LIMIT_WORDS.search(self.message))

    @property
    def gap_cause(self) -> Cause:
        """The cause to record for a part of an item. GitHub calls hidden parts "not found"."""
        if self.type in (*_REFUSALS, "NOT_FOUND"):
            return Cause.FORBIDDEN
        if self.is_about_huge_diff:
            return Cause.UNAVAILABLE
        return Cause.API

    @property
    def is_internal(self) -> bool:
        """Whether the server itself failed, as it does with a 502."""
        return self.type == "INTERNAL" or self.message.startswith("Something went wrong")

    @property
    def is_about_huge_diff(self) -> bool:
        """Whether GitHub gave up counting the lines or files of a commit or pull request."""
        if "count for this commit is unavailable" in self.message:
            return True
        is_at_count = not _DIFF_FIELDS.isdisjoint(self.path)
        return is_at_count and self.type in ("SERVICE_UNAVAILABLE", "UNPROCESSABLE")

    @property
    def is_too_heavy(self) -> bool:
        if self.is_internal or self.type in _HEAVY_TYPES:
            return True
        # Messages of other types quote names that users chose, which may contain "timeout".
        is_untyped = self.type in ("", "SERVICE_UNAVAILABLE")
        return is_untyped and bool(_HEAVY_WORDS.search(self.message))

    def as_fetch_error(self) -> FetchError:
        if self.type == "NOT_FOUND":
            return FetchError(Cause.NOT_FOUND, self.message)
        if self.type in _REFUSALS:
            return FetchError(Cause.LOGIN, self.message)
        return FetchError(Cause.API, self.message)


class ApiResponse:
    """A GraphQL response, which may hold both data and errors."""

    def __init__(self, body: Any) -> None:
        self.data = dig(body, "data")
        self.errors = list(map(ErrorEntry.from_json, dig_list(body, "errors")))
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
            elif isinstance(parent, list) and step in range(len(parent)):
                parent[int(step)] = FAILED_NODE
            return

    def errors_at(self, *path: str | int) -> list[ErrorEntry]:
        """Return the errors about the value at `path`, its parents or its children."""
        return [
            error for error in self.errors if error.path[: len(path)] == path[: len(error.path)]
        ]

    def require(self, *path: str, if_null: str = "") -> Node:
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
        is_null = isinstance(parent, dict) and parent.get(path[-1], "") is None
        if if_null and is_null:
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
            response = ApiResponse(await self._send(Query(text, used, can_shrink)))
            if not response.data and self._learn_schema(response.errors):
                if self.schema.render(template) != text:
                    continue
                raise _required_field_error(response.errors[0])
            if can_shrink and any(error.is_too_heavy for error in response.errors):
                raise TooHeavyError
            return response

    def _learn_schema(self, errors: list[ErrorEntry]) -> bool:
        """Learn what the server lacks, and return whether any error is about its schema."""
        is_about_schema = False
        for error in errors:
            lacks_scope = error.type == "INSUFFICIENT_SCOPES" and not error.path
            is_about_schema |= self.schema.learn(error.message, lacks_scope=lacks_scope)
            is_about_schema |= error.code in _SCHEMA_CODES
        return is_about_schema


def _required_field_error(error: ErrorEntry) -> FetchError:
    if error.type in _REFUSALS:
        return error.as_fetch_error()
    return FetchError(
        Cause.SCHEMA,
        f"This server's GraphQL API is too old, and lacks something that prcrawl needs: "
        f"{error.message}",
    )


def decoded(body: bytes) -> Node | None:
    try:
        return msgspec.json.decode(body, type=Node)
    except (ValueError, RecursionError):
        return None


def errors_of(body: bytes) -> list[ErrorEntry]:
    """Return a body's errors. One that was refused before its query ran has only a `message`."""
    # To save time, a body that starts with data and mentions no errors is not decoded.
    if b'"data"' in body[:64] and b'"errors"' not in body:
        return []
    response = decoded(body)
    errors = dig_list(response, "errors")
    if not errors and dig(response, "message"):
        errors = [response]
    return list(map(ErrorEntry.from_json, errors))
