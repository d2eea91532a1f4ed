"""Counts the reactions to comments and reviews.

A count is a connection, and GitHub's formula charges for a connection on every comment that a
query could return: 100 points for a pull request's threads. So an item's query only asks whether
there are reactions, which is free, and one more query counts them where there are.
"""

from itertools import islice

from prcrawl.api import queries
from prcrawl.api.events import Row
from prcrawl.api.paging import Pager
from prcrawl.items import Cause
from prcrawl.pages.json_values import dig_count, dig_list, dig_text

_PART = "reactions"
_MAX_IDS = 100


async def count_reactions(pager: Pager, rows: list[Row]) -> None:
    waiting = (row for row in rows if row.has_reactions and row.node_id)
    while batch := list(islice(waiting, _MAX_IDS)):
        data = await pager.fetch(_PART, queries.REACTIONS, {"ids": [row.node_id for row in batch]})
        counts = {
            dig_text(node, "id"): dig_count(node, "reactions", "totalCount")
            for node in dig_list(data, "nodes")
        }
        for row in batch:
            row.event.reactions = counts.get(row.node_id)
            if row.event.reactions is None and not pager.has_gap(_PART):
                pager.add_gap(_PART, Cause.API)
