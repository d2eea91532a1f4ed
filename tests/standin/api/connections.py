"""Pages of a list, and the ids by which a node is found again."""

import base64
import json

import msgspec

from .errors import ApiError


def encode(*parts):
    return base64.urlsafe_b64encode(json.dumps(parts).encode()).decode()


def global_id(prefix, *keys):
    """An id in GitHub's own form, for what is never looked up."""
    packed = base64.urlsafe_b64encode(msgspec.msgpack.encode([0, *keys]))
    return f"{prefix}_{packed.decode().rstrip('=')}"


def decode(text):
    try:
        parts = json.loads(base64.urlsafe_b64decode(text))
    except ValueError:
        return []
    return parts if isinstance(parts, list) else []


def connection(entries, build=None, key=None, first=None, last=None, after=None, before=None, **_):
    """`build` makes the node of an entry. A cursor holds its position, or else its `key`."""
    keys = list(map(key, entries) if key else range(len(entries)))
    start = _position(keys, after) + 1 if after else 0
    end = _position(keys, before) if before else len(entries)
    if first:
        end = min(end, start + first)
    elif last:
        start = max(start, end - last)
    else:
        end = start
    nodes = [build(entry) if build else entry for entry in entries[start:end]]
    cursors = [encode("cursor", one) for one in keys[start:end]]
    return {
        "totalCount": len(entries),
        "filteredCount": len(entries),
        "pageCount": len(nodes),
        "nodes": nodes,
        "edges": [{"cursor": at, "node": node} for at, node in zip(cursors, nodes, strict=True)],
        "pageInfo": {
            "hasNextPage": end < len(entries),
            "hasPreviousPage": start > 0,
            "startCursor": cursors[0] if cursors else None,
            "endCursor": cursors[-1] if cursors else None,
        },
    }


def _position(keys, cursor):
    match decode(cursor):
        case ["cursor", key] if key in keys:
            return keys.index(key)
    raise ApiError("INVALID_CURSOR_ARGUMENTS", f"`{cursor}` does not appear to be a valid cursor.")
