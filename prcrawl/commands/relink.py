"""Derive the relations again from the store, with no request."""

import argparse

from prcrawl.cli.base import StoreCommand
from prcrawl.store.database import Store
from prcrawl.store.relink import relink


class Relink(StoreCommand):
    def execute(self, args: list[str], opts: argparse.Namespace) -> None:
        with Store(self.folder(args, opts), write=True) as store:
            print(f"{relink(store):,} relations in {store.folder / 'relations.jsonl'}")
