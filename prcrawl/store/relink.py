"""Applies today's rules to the pages that earlier runs stored."""

import msgspec

from prcrawl.relations.stated import relations_of
from prcrawl.store.database import Store
from prcrawl.store.folders import REPORT_FILE
from prcrawl.store.pages import load_page, write_derived
from prcrawl.store.runs import RunReport, write_report
from prcrawl.store.tables import write_tables


def relink(store: Store) -> int:
    """Returns the number of relations."""
    with store.transaction() as db:
        for (item,) in db.execute("SELECT id FROM items"):
            if page := load_page(store, item):
                page.relations = relations_of(page)
                write_derived(db, page)
    counts = write_tables(store)
    if (path := store.folder / REPORT_FILE).exists():
        report = msgspec.json.decode(path.read_bytes(), type=RunReport)
        report.counts = counts
        write_report(store.folder, report)
    return counts["relations"]
