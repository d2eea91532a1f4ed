"""What the stand-in is asked, and what it answers."""

from dataclasses import dataclass, field
from email.message import Message
from urllib.parse import parse_qsl


@dataclass
class Request:
    """A request, and its entry in the log."""

    method: str
    path: str  # with the query
    headers: Message  # names match in any case
    time: float  # time.monotonic() on arrival
    body: bytes = b""
    status: int | None = None  # None until it is answered, and after a reset
    points: int = 0  # what a GraphQL query cost

    @property
    def route(self):
        return self.path.partition("?")[0]

    @property
    def query(self):
        return dict(parse_qsl(self.path.partition("?")[2]))


@dataclass
class Reply:
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes | str = b""  # a str becomes its UTF-8 bytes
    delay: float = 0  # seconds to wait first
    reset: bool = False  # reset the connection, and send nothing
    cut: int | None = None  # promise the whole body, send this many bytes, and hang up

    def __post_init__(self):
        if isinstance(self.body, str):
            self.body = self.body.encode()
