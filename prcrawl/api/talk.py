"""Reading through the API is a talk: a generator that yields queries and is sent their answers."""

from collections.abc import Generator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar


@dataclass(frozen=True)
class Query:
    text: str
    variables: dict[str, Any]
    # If so, a time-out is thrown into the talk as `TooHeavyError`, and is not retried as it is.
    can_shrink: bool = False


class TooHeavyError(Exception):
    """The query timed out, and a smaller one may not."""


Result = TypeVar("Result")
# An answer is the whole JSON body, `errors` included, and never a rate limit. A query that fails
# for good is thrown into the talk as a `FetchError`.
Talk: TypeAlias = Generator[Query, dict[str, Any], Result]
