"""Takes tokens and passwords out of text before it is stored, logged or shown."""

import logging
import os
import re
from collections.abc import Mapping
from functools import cache
from typing import Any

MASK = "***"
# The names of settings and environment variables that hold a secret.
SECRET_NAME = re.compile(r"(TOKEN|SECRET|SECRET_\w*KEY|PASSWORD|_PASS)$", re.IGNORECASE)
# A shorter secret could be an ordinary word, and masking it would spoil other text.
SHORTEST_SECRET = 8

_CREDENTIALS = re.compile(
    r"""(?: (?<=://) | (?<=[ps]:/)(?=[^/]) )  # A URL that was read as a path has one slash.
        (?!git@) (?: [^\s/]{1,2000}@
                   | [^\s/:\[]{1,200}:(?!\d+\b)(?:(?!://)\S){1,200}?@ )  # A password with a slash.
      | (?<![^\s,;'"<`(=]) (?!git@) [^\s/,;'"<`(=]{1,2000}@ (?=[\w.-]+[/:]\w)  # With no scheme.
    """,
    re.VERBOSE | re.IGNORECASE,
)
_SECRET_VALUE = re.compile(
    r"""([?&\#][\w-]{0,40}(?:token|key|secret|pass|sig|auth(?!or)|jwt)[\w-]{0,40}=)[^\s&,;'"<>`]+
      | \b(?:gh[pousr]_|github_pat_)\w{20,}""",
    re.VERBOSE | re.IGNORECASE,
)
_known_secrets: set[str] = set()


def hide_secrets(settings: Mapping[Any, Any]) -> None:
    """Keep the secrets of the settings and the environment out of logs and error messages."""
    for name, value in [*settings.items(), *os.environ.items()]:
        if isinstance(value, str) and SECRET_NAME.search(str(name)):
            secret = value.strip().strip("\"'")
            if len(secret) >= SHORTEST_SECRET:
                _known_secrets.add(secret)
    redact_logs()


def without_credentials(text: str) -> str:
    """Drop the user and password of each URL, and mask what looks like a token."""
    return _SECRET_VALUE.sub(rf"\1{MASK}", _CREDENTIALS.sub("", text))


def redacted(text: str) -> str:
    """Like `without_credentials`, and also mask the secrets that this process was given."""
    for secret in sorted(_known_secrets, key=len, reverse=True):
        text = text.replace(secret, MASK)
    return without_credentials(text)


class _RedactedRecord(logging.LogRecord):
    """Redacts only when it is formatted, since most records are below the log's level."""

    def getMessage(self) -> str:
        return redacted(super().getMessage())

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "exc_text" and value:
            value = redacted(value)
        super().__setattr__(name, value)


@cache
def redact_logs() -> None:
    """Redact every logger's messages and tracebacks, including those of Scrapy itself."""
    make_record = logging.getLogRecordFactory()

    def make_redacted_record(*args: Any, **kwargs: Any) -> logging.LogRecord:
        record = make_record(*args, **kwargs)
        if type(record) is logging.LogRecord:
            record.__class__ = _RedactedRecord
        return record

    logging.setLogRecordFactory(make_redacted_record)
