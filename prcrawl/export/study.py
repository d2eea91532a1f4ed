"""The tables of one or more crawls, as `prcrawl export` and `prcrawl.load` both read them."""

import os
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import msgspec

from prcrawl.errors import PrcrawlError
from prcrawl.export.metrics import PullMetrics, metrics_of
from prcrawl.items import TABLES
from prcrawl.store.combined import CombinedStore, CrawledRepository, describe_crawl
from prcrawl.store.database import Store
from prcrawl.store.folders import STORE_FILE, named_folders
from prcrawl.store.pages import load_rows
from prcrawl.store.tables import listed_records, table_lines

# A crawl writes no file for these. They are worked out when they are asked for.
DERIVED_TABLES: dict[str, type] = {"pull_metrics": PullMetrics, "repositories": CrawledRepository}
STUDY_TABLES = TABLES | DERIVED_TABLES


class Study:
    """Streams each table of `STUDY_TABLES` from one snapshot of the crawls."""

    def __init__(self, store: Store, bots: Collection[str] = ()) -> None:
        self.store = store
        self.bots = bots

    @property
    def crawls(self) -> list[CrawledRepository]:
        if isinstance(self.store, CombinedStore):
            return self.store.crawls
        return [describe_crawl(self.store)]

    def lines(self, table: str) -> Iterator[bytes]:
        """Return a table as chunks of bytes, each of which holds whole JSON lines."""
        if table in TABLES:
            return table_lines(self.store, table)
        records = self.crawls if table == "repositories" else self._metrics()
        return (msgspec.json.encode(record) + b"\n" for record in records)

    def rows(self, table: str) -> Iterator[dict[str, Any]]:
        decoder = msgspec.json.Decoder()
        for lines in self.lines(table):
            yield from decoder.decode_lines(lines)

    def _metrics(self) -> Iterator[PullMetrics]:
        for pull in listed_records(self.store, "pull"):
            yield metrics_of(pull, load_rows(self.store, pull.id, "events"), self.bots)


def find_crawls(root: Path, names: Sequence[str] | None, option: str) -> list[Path]:
    """Return the folders of the named crawls. `option` is how the user gives the root folder."""
    try:
        return named_folders(root, names)
    except PrcrawlError as error:
        # The usual message would advise a new crawl, although the user has pointed at one.
        for path in (root, *map(Path, filter(None, names or ()))):
            # Unlike Path.is_file, this raises nothing for a name that is too long.
            if os.path.isfile(path / STORE_FILE):  # noqa: PTH113
                folder = path.resolve()
                message = (
                    f"{path} is the folder of one crawl; name the repository as "
                    f"{folder.parent.name}/{folder.name}, and give {folder.parent.parent} "
                    f"with {option}"
                )
                raise type(error)(message) from None
        raise type(error)(str(error).replace("with --output", f"with {option}")) from None


@contextmanager
def open_study(folders: Sequence[Path], bots: Collection[str] = ()) -> Iterator[Study]:
    """Open the crawls in these folders. A single one is read in place, with no copy."""
    with Store(folders[0]) if len(folders) == 1 else CombinedStore(folders) as store:
        store.verify()
        yield Study(store, bots)
