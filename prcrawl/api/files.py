"""Reads the files that a pull request changes."""

from typing import Any

from prcrawl.api.paging import Node, Pager, Parent
from prcrawl.api.queries import FILES
from prcrawl.items import Cause, File, Pull
from prcrawl.pages.json_values import dig_count, dig_text

_CHANGES: dict[str | None, Any] = {
    "ADDED": "added",
    "CHANGED": "changed",
    "COPIED": "copied",
    "DELETED": "removed",
    "MODIFIED": "modified",
    "RENAMED": "renamed",
}


async def read_files(pager: Pager, parent: Parent, item: Node, pull: Pull) -> list[File]:
    """Return the files. The API does not give the former path of one that was renamed."""
    nodes = await pager.read(FILES, parent, item)
    files = [
        File(
            item=pull.id,
            path=path,
            change=change,
            additions=dig_count(node, "additions"),
            deletions=dig_count(node, "deletions"),
        )
        for node in nodes
        if (path := dig_text(node, "path"))
        and (change := _CHANGES.get(dig_text(node, "changeType")))
    ]
    # The list's own total stops at the cap too, so only `changed_files` shows that it is short.
    is_short = len(files) < max(len(nodes), pull.changed_files or 0)
    lacks_sizes = None in (pull.additions, pull.deletions, pull.changed_files)
    if (is_short or lacks_sizes) and not pager.has_gap(FILES.part):
        pager.add_gap(FILES.part, Cause.UNAVAILABLE)
    return files
