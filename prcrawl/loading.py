"""The work behind `prcrawl.load`, which gives stored crawls as pandas data frames."""

import os
import warnings
import weakref
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

from prcrawl.changes.bots import parse_bots, read_bots
from prcrawl.changes.settling import settle
from prcrawl.errors import PrcrawlError
from prcrawl.export.study import STUDY_TABLES, Column, Study, columns_of, find_crawls
from prcrawl.store.combined import CombinedStore

_ROWS_PER_CHUNK = 50_000
_DTYPES = {
    "time": "datetime64[us, UTC]",
    "boolean": "boolean",
    "integer": "Int64",
    "float": "Float64",
    "text": "string",
    "nested": "object",
}


class MissingExtraError(PrcrawlError, ImportError):
    """An optional dependency is not installed."""


class Frames:
    """Each table is an attribute, `.pulls`, or a key, `["pulls"]`, and is built on first use.

    All show the crawls as they were when they were loaded, even if one has run again since.
    """

    def __init__(self, study: Study) -> None:
        self._study = study
        weakref.finalize(self, study.store.close)

    def __getattr__(self, name: str) -> Any:
        if name not in STUDY_TABLES:
            raise AttributeError(_no_such_table(name))
        frame = _frame(columns_of(STUDY_TABLES[name]), self._study.rows(name))
        setattr(self, name, frame)
        return frame

    def __getitem__(self, name: str) -> Any:
        if name not in STUDY_TABLES:
            raise KeyError(_no_such_table(name))
        return getattr(self, name)

    def __iter__(self) -> Iterator[str]:
        return iter(STUDY_TABLES)

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *STUDY_TABLES]

    def __repr__(self) -> str:
        crawls = self._study.crawls
        names = f"{len(crawls):,} repositories"
        if len(crawls) == 1:
            names = crawls[0].repo
        faults = [crawl.fault for crawl in crawls if crawl.fault]
        return "\n".join([f"<Frames of {names}: {', '.join(STUDY_TABLES)}>", *faults])


def load_frames(
    repo: str | Iterable[str] | None,
    output: str | os.PathLike[str],
    bots: str | os.PathLike[str] | Iterable[str] | None,
) -> Frames:
    _pandas()
    if isinstance(bots, str | os.PathLike):
        logins = read_bots(Path(bots))
    else:
        logins = parse_bots(() if bots is None else bots, "bots")
    names = None
    if isinstance(repo, str | os.PathLike):
        names = [str(repo)]
    elif repo is not None:
        names = list(map(str, repo))
    folders = find_crawls(Path(output).expanduser(), names, "output=")
    # A copy holds no store open, however long a notebook keeps the frames.
    study = Study(CombinedStore(folders, settle), logins)
    for crawl in study.crawls:
        if crawl.fault and crawl.outcome != "finished":
            warnings.warn(crawl.fault, stacklevel=3)
    return Frames(study)


def _no_such_table(name: str) -> str:
    return f"there is no table {name!r}; there are {', '.join(STUDY_TABLES)}"


def _pandas() -> Any:
    try:
        return import_module("pandas")
    except ImportError as error:
        raise MissingExtraError(
            "prcrawl.load needs the `pandas` extra: pip install pandas"
        ) from error


def _frame(columns: list[Column], rows: Iterator[dict[str, Any]]) -> Any:
    """Convert the rows in chunks, since they take far more memory as dicts than in a frame."""
    pandas = _pandas()
    dtypes = {column.name: _DTYPES[column.kind] for column in columns}
    frames: list[Any] = []
    # An empty table still gives one frame, which has the columns and their types.
    while (chunk := list(islice(rows, _ROWS_PER_CHUNK))) or not frames:
        frames.append(pandas.DataFrame(chunk, columns=list(dtypes), dtype=object).astype(dtypes))
    return pandas.concat(frames, ignore_index=True)
