"""Actors, and what all comments have in common."""

from .. import facts
from ..builders import account_id, user
from ..markup import text
from .connections import encode


def actor(person):
    """From the data's user or a login. A deleted user is null, and an app has no `[bot]`."""
    login = facts.login(user(person))
    if login == "ghost":
        return None
    name = login.removesuffix("[bot]")
    is_app = name != login
    path = f"/apps/{name}" if is_app else f"/{name}"
    return {
        "__typename": "Bot" if is_app else "User",
        "id": encode("Actor", login),
        "databaseId": account_id(login),
        "login": name,
        "resourcePath": path,
        "url": f"https://github.com{path}",
    }


def as_user(person):
    """Where the schema allows only a User, an app is one, and keeps its `[bot]`."""
    found = actor(person)
    return found and found | {"__typename": "User", "login": facts.login(user(person))}


def written(view, data, author, at, anchor=None, closes=()):
    path = view.path + (f"#{anchor}" if anchor else "")
    source = data.get("body") or ""
    reactions = (data.get("reactions") or {}).get("total_count", 0)
    return {
        "databaseId": data["id"],
        "fullDatabaseId": str(data["id"]),
        "author": actor(author),
        "authorAssociation": data.get("author_association", "NONE"),
        "body": source,
        "bodyHTML": lambda **_: text.markdown(view, source, closes),
        "createdAt": at,
        "publishedAt": at,
        "updatedAt": data.get("updated_at") or at,
        "lastEditedAt": data.get("last_edited_at"),
        "reactions": lambda **_: {"totalCount": reactions},
        "reactionGroups": [
            {"content": "THUMBS_UP", "createdAt": at if reactions else None},
            {"content": "HEART", "createdAt": None},
        ],
        "isMinimized": bool(data.get("minimized")),
        "resourcePath": path,
        "url": view.site.origin + path,
    }
