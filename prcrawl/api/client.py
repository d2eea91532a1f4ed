"""Gets an answer to one query, leaving out what the server lacks and asking for less if it must."""

import re
from dataclasses import dataclass
from typing import Any, TypeAlias

from prcrawl.api.schema_fallback import DIALECTS, variables_in
from prcrawl.api.talk import Query, Talk, TooHeavyError
from prcrawl.errors import FetchError
from prcrawl.pages.document import dig, dig_list, dig_text

PAGE_SIZES = (100, 25, 5)
MAX_QUERIES = 2000

_HEAVY_TYPES = ("MAX_NODE_LIMIT_EXCEEDED", "RESOURCE_LIMITS_EXCEEDED", "TIMEOUT")
_HEAVY_WORDS = re.compile(r"time-?out|timed ?out|in time\b|resource limits", re.IGNORECASE)
_REFUSALS = ("FORBIDDEN", "INSUFFICIENT_SCOPES", "UNAUTHORIZED")
_SCHEMA_CODES = ("undefinedField", "undefinedType", "argumentLiteralsIncompatible")

Path: TypeAlias = tuple[str | int, ...]


@dataclass(frozen=True)
class Problem:
    """An entry of `errors`."""

    type: str
    message: str
    path: Path

    @property
    def gap_cause(self) -> str:
        """GitHub says "not found" of much that it only hides."""
        return "forbidden" if self.type in (*_REFUSALS, "NOT_FOUND") else "api"

    @property
    def is_too_heavy(self) -> bool:
        # Other types of error quote names that users chose.
        is_untyped = self.type in ("", "INTERNAL", "SERVICE_UNAVAILABLE")
        return self.type in _HEAVY_TYPES or bool(is_untyped and _HEAVY_WORDS.search(self.message))

    def miss(self) -> FetchError:
        if self.type == "NOT_FOUND":
            return FetchError("not_found", self.message)
        return FetchError("login" if self.type in _REFUSALS else "api", self.message)


class Answer:
    def __init__(self, body: Any) -> None:
        self.data = dig(body, "data")
        self.problems = [
            Problem(
                dig_text(error, "type") or "",
                dig_text(error, "message") or "The API gave an error with no message",
                tuple(step for step in dig_list(error, "path") if isinstance(step, str | int)),
            )
            for error in dig_list(body, "errors")
        ]
        # A null that an error explains must not pass for a deleted account or an empty field.
        for path in (problem.path for problem in self.problems if problem.path):
            holder = dig(self.data, *path[:-1])
            if isinstance(holder, dict) and holder.get(path[-1]) is None:
                holder.pop(path[-1], None)

    def about(self, *path: str | int) -> list[Problem]:
        """The problems above the path, at it or under it."""
        return [
            problem
            for problem in self.problems
            if problem.path[: len(path)] == path[: len(problem.path)]
        ]

    def require(self, *path: str, absent: str = "") -> dict[str, Any]:
        """The object at the path. If `absent` is given, a plain null means that there is none."""
        found = dig(self.data, *path)
        if isinstance(found, dict):
            return found
        if problems := self.about(*path):
            deeper = len(problems[0].path) > len(path) and problems[0].type == "NOT_FOUND"
            raise FetchError("api", problems[0].message) if deeper else problems[0].miss()
        holder = dig(self.data, *path[:-1])
        if absent and isinstance(holder, dict) and holder.get(path[-1], "") is None:
            raise FetchError("not_found", absent)
        raise FetchError("api", f"The API's answer has no {path[-1]}, and no error that says why")


class Asker:
    """Asks on behalf of one item, and keeps to the page size that the item can bear."""

    def __init__(self, origin: str = "") -> None:
        self.dialect = DIALECTS[origin]
        self._sizes = list(PAGE_SIZES)
        self._asked = 0

    def ask(self, source: str, variables: dict[str, Any]) -> Talk[Answer]:
        while True:
            can_shrink = len(self._sizes) > 1 and "$size" in source
            try:
                return (yield from self.ask_as_is(source, variables, can_shrink=can_shrink))
            except TooHeavyError:
                if not can_shrink:
                    raise FetchError("timeout", "Even the smallest query timed out") from None
                del self._sizes[0]

    def ask_as_is(
        self, source: str, variables: dict[str, Any], *, can_shrink: bool
    ) -> Talk[Answer]:
        """Raises TooHeavyError, for the caller to ask for less."""
        given = {**variables, "size": self._sizes[0]}
        while True:
            if self._asked >= MAX_QUERIES:
                raise FetchError("too_large", f"It takes more than {MAX_QUERIES:,} queries")
            self._asked += 1
            text = self.dialect.write(source)
            body = yield Query(text, {name: given[name] for name in variables_in(text)}, can_shrink)
            answer, errors = Answer(body), dig_list(body, "errors")
            if not answer.data and (self.dialect.learn(errors) or _names_the_schema(errors)):
                if self.dialect.write(source) != text:
                    continue
                raise _unanswerable(answer.problems[0])
            if can_shrink and any(problem.is_too_heavy for problem in answer.problems):
                raise TooHeavyError
            return answer


def repository_variables(repo: str) -> dict[str, Any]:
    owner, _, name = repo.partition("/")
    return {"owner": owner, "name": name}


def _names_the_schema(errors: list[Any]) -> bool:
    return any(dig(error, "extensions", "code") in _SCHEMA_CODES for error in errors)


def _unanswerable(problem: Problem) -> FetchError:
    if problem.type in _REFUSALS:
        return problem.miss()
    return FetchError(
        "schema",
        f"This server's GraphQL API is too old for prcrawl, which cannot do without a part that "
        f"it lacks: {problem.message}",
    )
