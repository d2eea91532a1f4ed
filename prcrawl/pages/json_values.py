"""Takes values from GitHub's JSON, in which anything may be missing or of another type."""

import re
from typing import Any

Node = dict[str, Any]

# The login that GitHub shows for a deleted account.
GHOST = "ghost"
# An app's avatar is under /in/, with a number that is not its account's.
_AVATAR = re.compile(r"[^?]*/u/([1-9][0-9]{0,17})(?:\?.*)?")


def dig(data: Any, *keys: str | int) -> Any:
    """Return the value at a path through decoded JSON, or None if a step is missing."""
    for key in keys:
        if isinstance(data, dict):
            data = data.get(key)
        elif isinstance(key, int) and isinstance(data, list) and -len(data) <= key < len(data):
            data = data[key]
        else:
            return None
    return data


def as_app(login: str) -> str:
    """Spell an app's login as the site's pages do."""
    return f"{login.removesuffix('[bot]')}[bot]"


def repo_name(repository: Any) -> str:
    """Return the `OWNER/NAME` in any shape of a repository's object, or an empty string."""
    owner = dig_string(repository, "ownerLogin") or dig_string(repository, "owner", "login")
    name = dig_string(repository, "name")
    if owner and name:
        return f"{owner}/{name}"
    return dig_string(repository, "nameWithOwner")


def dig_text(data: Any, *keys: str | int) -> str | None:
    """Return the value at a path if it is a non-empty string, or else None."""
    return dig_string(data, *keys) or None


def dig_string(data: Any, *keys: str | int) -> str:
    """Return the value at a path if it is a string, or else an empty one."""
    value = dig(data, *keys)
    return value if isinstance(value, str) else ""


def first_text(data: Node, *keys: str) -> str:
    """Return the text under the first of these keys that has one, or an empty string."""
    for key in keys:
        if text := dig_text(data, key):
            return text
    return ""


def texts_at(objects: Any, *keys: str) -> list[str]:
    """Return the text at a path in each object of a list, leaving out those that have none."""
    return [text for member in dig_list(objects) if (text := dig_text(member, *keys))]


def dig_count(data: Any, *keys: str | int) -> int | None:
    """Return the value at a path if it is a non-negative 64-bit integer, or else None."""
    value = dig(data, *keys)
    return value if type(value) is int and 0 <= value < 2**63 else None


def dig_flag(data: Any, *keys: str | int) -> bool | None:
    """Return the value at a path if it is true or false, or else None."""
    value = dig(data, *keys)
    return value if isinstance(value, bool) else None


def dig_list(data: Any, *keys: str | int) -> list[Any]:
    """Return the value at a path if it is a list, or else an empty list."""
    value = dig(data, *keys)
    return value if isinstance(value, list) else []


def dig_node(data: Any, *keys: str | int) -> Node:
    """Return the value at a path if it is an object, or else an empty one."""
    value = dig(data, *keys)
    return value if isinstance(value, dict) else {}


def total_of(groups: Any, *keys: str) -> int | None:
    """Return the sum of the counts at a path in each item of a list, or None if one is missing."""
    if not isinstance(groups, list):
        return None
    total = 0
    for group in groups:
        count = dig_count(group, *keys)
        if count is None:
            return None
        total += count
    return dig_count(total)


def login_at(data: Any, key: str) -> str | None:
    """Return the login of the account under `key`, spelled as on the site's pages.

    GraphQL gives null for a deleted account.
    """
    account = dig_node(data).get(key, {})
    if account is None:
        return GHOST
    return login_in(account)


def login_in(account: Any) -> str | None:
    """GraphQL gives an app's login without its `[bot]` suffix."""
    login = dig_text(account, "login")
    if login and account.get("__typename") == "Bot":
        return as_app(login)
    return login


def account_id_at(data: Any, key: str) -> int | None:
    """Return the number of the account under `key`, which a page embeds with only its avatar."""
    if dig(data, key, "login") == GHOST:
        return None
    if number := dig_count(data, key, "databaseId"):
        return number
    return id_in_avatar(login_at(data, key), dig_string(data, key, "avatarUrl"))


def id_in_avatar(login: str | None, url: str) -> int | None:
    """Return the account's number from the address of its avatar.

    An app may be shown with its owner's avatar, and all deleted accounts share one.
    """
    if not login:
        return None
    if login == GHOST:
        return None
    if login.endswith("[bot]"):
        return None
    match = _AVATAR.fullmatch(url)
    return int(match[1]) if match else None
