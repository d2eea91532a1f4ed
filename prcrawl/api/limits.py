"""The API's rate limits, which may come under any status."""

import re
from collections.abc import Mapping
from typing import Any

import msgspec

_WORDS = re.compile(r"rate limit|abuse detection", re.IGNORECASE)


def decoded(body: bytes) -> dict[str, Any] | None:
    try:
        return msgspec.json.decode(body, type=dict[str, Any])
    except (ValueError, RecursionError):
        return None


def errors_of(body: bytes) -> list[dict[str, Any]]:
    """A refusal before GraphQL has a lone `message`. A sound answer is not parsed here."""
    answer = decoded(body) if b'"errors"' in body or b'"data"' not in body[:64] else None
    errors = (answer or {}).get("errors")
    listed = [each for each in errors if isinstance(each, dict)] if isinstance(errors, list) else []
    return listed or ([answer] if answer and "message" in answer else [])


def refusal_in(body: bytes) -> dict[str, Any] | None:
    for error in errors_of(body):
        # An error about one field may quote anything, such as a repository's name.
        says_so = "path" not in error and _WORDS.search(str(error.get("message")))
        if says_so or error.get("type") in ("RATE_LIMIT", "RATE_LIMITED"):
            return error
    return None


def seconds_to_reset(headers: Mapping[str, str], body: bytes, now: float) -> float | None:
    """Until the hourly points come back, if they are spent."""
    refusal = refusal_in(body) or {}
    is_primary = "type" in refusal and "secondary" not in str(refusal.get("message")).lower()
    reset = headers.get("x-ratelimit-reset", "")
    if reset.isdecimal() and (is_primary or headers.get("x-ratelimit-remaining") == "0"):
        return max(0.0, int(reset) - now) + 1
    return None
