"""Derives the relations that each page states."""

from typing import Any

from prcrawl.items import Page
from prcrawl.relations.stated import relations_of


class RelationsPipeline:
    def process_item(self, item: Any) -> Any:
        if isinstance(item, Page):
            item.relations = relations_of(item)
        return item
