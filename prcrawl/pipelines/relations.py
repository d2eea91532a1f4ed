"""Derives the relations that each page states."""

from typing import Any

from prcrawl.items import Page
from prcrawl.relations.marks import marked_relations


class RelationsPipeline:
    def process_item(self, item: Any) -> Any:
        if isinstance(item, Page):
            item.relations = list(marked_relations(item))
        return item
