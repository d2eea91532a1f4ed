"""The URL fragment that a page gives to each row."""

import re
from base64 import urlsafe_b64decode
from typing import Any

import msgspec

from prcrawl.pages.document import dig, dig_count, dig_text

_OLD_ID = re.compile(rb"\d+:\w*?Event(\d+)")


def anchor_of(node: dict[str, Any], kind: str, *, on_pull: bool) -> str | None:
    """Only a pull request's page names a reference's row after what refers to it."""
    if kind == "referenced" and on_pull and (sha := dig_text(node, "commit", "oid")):
        return f"ref-commit-{sha[:7]}"
    if kind == "cross_referenced":
        if not on_pull:
            return None
        source = node.get("source")
        if number := dig_text(source, "fullDatabaseId") or dig_count(source, "databaseId"):
            word = "pullrequest" if dig(source, "__typename") == "PullRequest" else "issue"
            return f"ref-{word}-{number}"
    if fragment := (dig_text(node, "url") or "").partition("#")[2]:
        return fragment
    if kind == "cross_referenced" or "actor" not in node:
        return None
    number = dig_count(node, "databaseId") or _number_in(dig_text(node, "id") or "")
    return f"event-{number}" if number else None


def _number_in(node_id: str) -> int | None:
    """Most events tell their number only in their id, whose two forms GitHub does not promise."""
    prefix, _, packed = node_id.partition("_")
    try:
        if packed and prefix.isupper():
            return dig_count(msgspec.msgpack.decode(urlsafe_b64decode(packed + "==")), -1)
        match = _OLD_ID.fullmatch(urlsafe_b64decode(node_id + "=="))
        return int(match[1]) if match else None
    except (ValueError, msgspec.DecodeError):
        return None
