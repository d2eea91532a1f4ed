"""The plan's orders to the spider. A plan resumes once a whole batch is answered and stored."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias, TypeVar

from prcrawl.api.talk import Talk
from prcrawl.errors import FetchError
from prcrawl.urls import Ref

BATCH = 200

Purpose = Literal["select", "probe", "follow"]


@dataclass(frozen=True)
class Visit:
    """Read a pull request, issue or commit into the store."""

    ref: Ref
    purpose: Purpose
    # The number may not be in use yet, so a redirect to an issue is no proof of one.
    unproven: bool = False
    redirects: int = 0


@dataclass
class Look:
    """Fetch a page that the plan itself reads, such as a list."""

    path: str
    html: bytes = b""
    url: str = ""
    miss: FetchError | None = None


@dataclass
class Inquiry:
    """Hold a talk with the API. With `visits`, its result is one outcome for each."""

    talk: Talk[Any]
    visits: Sequence[Visit] = ()
    result: Any = None
    miss: FetchError | None = None


Order = Visit | Look | Inquiry
Result = TypeVar("Result")
Steps: TypeAlias = Generator[Sequence[Order], None, Result]
