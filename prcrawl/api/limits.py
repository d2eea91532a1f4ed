"""Recognises the API's rate limits and internal errors, which may come with HTTP 200."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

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
