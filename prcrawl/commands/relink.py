"""Derive the relations again from the store, with no request."""

import argparse

from prcrawl.cli.base import StoreCommand
from prcrawl.store.database import Store
from prcrawl.store.pages import derive_relations_again
from prcrawl.store.runs import update_counts
from prcrawl.store.tables import write_tables


class Relink(StoreCommand):
    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        with Store(self.folder(args, opts), write=True) as store:
            derive_relations_again(store)
            counts = write_tables(store)
            update_counts(store, counts)
            print(f"{counts['relations']:,} relations in {store.folder / 'relations.jsonl'}")
