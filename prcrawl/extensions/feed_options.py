"""Reads the FEEDS setting, and refuses a feed that cannot be made as asked.

Feeds are written when the crawl ends, which is hours too late to learn of a typing mistake.
"""

import csv
import glob
import re
from collections.abc import Iterator
from dataclasses import fields
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any
from urllib.parse import urlsplit

from scrapy import Spider
from scrapy.exceptions import NotConfigured
from scrapy.extensions.feedexport import (
    FileFeedStorage,
    ItemFilter,
    S3FeedStorage,
    apply_uri_params,
)
from scrapy.extensions.postprocessing import Bz2Plugin, GzipPlugin, LZMAPlugin
from scrapy.utils.conf import feed_complete_default_values_from_settings
from scrapy.utils.misc import build_from_crawler, load_object
from w3lib.url import file_uri_to_path

from prcrawl.arguments.values import nearest
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.export.study import IN_EXTRA, NESTED_FIELDS, STUDY_TABLES, FeedItem, check_replaceable
from prcrawl.extensions.exporters import SpreadsheetExporter, WellFormedXmlExporter, column_names
from prcrawl.files import ENDINGS, FOREIGN_ENDINGS, file_size
from prcrawl.items import Page
from prcrawl.redaction import redacted
from prcrawl.store.folders import check_writable

_EXPORTERS = {"csv": SpreadsheetExporter, "xml": WellFormedXmlExporter}
_COMPRESSORS = {".gz": GzipPlugin, ".bz2": Bz2Plugin, ".xz": LZMAPlugin}
_FORMAT_ENDINGS = frozenset(chain(*ENDINGS.values()))
# The endings that suit each of Scrapy's formats. A `.json` file may hold JSON Lines.
_SUITED = ENDINGS | dict.fromkeys(("jsonl", "jsonlines", "jl"), (*ENDINGS["jsonl"], ".json"))
_MODES = ("append", "create", "overwrite")
# What Scrapy's storages do when they are given no mode.
_DEFAULT_MODES = {
    "": "append",
    "file": "append",
    "ftp": "overwrite",
    "ftps": "overwrite",
    "gs": "overwrite",
    "s3": "overwrite",
}
# Any other placeholder may give each run a name of its own.
_SAME_IN_EVERY_RUN = {"name", "repo", "shard", "table", "batch_id"}
# What loading a user's class, or building it with a wrong option, raises.
_MISTAKES = (AttributeError, ImportError, LookupError, NameError, TypeError, ValueError)


class Feed:
    """What goes into one feed, in what format, and where. An entry of FEEDS may give several.

    `table` is the table whose rows it holds. With none, it holds the nested pull requests and
    any other item that the spider yields, as far as `item_classes` admits them.
    """

    takes_extra_columns = False

    def __init__(
        self, spider: Spider, uri: str, given: dict[str, Any], table: str | None, time: str
    ) -> None:
        settings = spider.settings
        self.spider = spider
        self.uri = uri
        self.table = table
        self._time = time
        self.placeholders = set(re.findall(r"%\((\w+)\)", uri))
        self.options = options = feed_complete_default_values_from_settings(given, settings, uri)
        self.mode = options["mode"] or _DEFAULT_MODES.get(_scheme(uri))
        self.batch_size = int(options["batch_item_count"] or 0) or None

        exporters = settings.getdict("FEED_EXPORTERS_BASE") | _EXPORTERS
        exporters |= settings.getdict("FEED_EXPORTERS")
        self.exporter_class = _component("format", str(options["format"]), exporters)
        self.is_built_in = self.exporter_class.__module__.startswith(("scrapy.", "prcrawl."))
        if options.get("raw") and issubclass(self.exporter_class, SpreadsheetExporter):
            options["item_export_kwargs"] = {**options["item_export_kwargs"], "raw": True}
        storages = settings.getwithbase("FEED_STORAGES")
        self.storage_class = _component("storage", _scheme(uri), storages)
        self.plugins = _load_all(options, "postprocessing")
        if not self.plugins and _ending(uri) in _COMPRESSORS:
            self.plugins.append(_COMPRESSORS[_ending(uri)])
        self.processor = load_object(options.get("item_processor") or _unchanged)

        classes = options["item_classes"] = _load_all(options, "item_classes")
        # Stored rows and pull requests reach the filter as dicts, whatever class chose them.
        if {Page, *STUDY_TABLES.values()}.intersection(classes):
            classes.append(FeedItem)
        self.takes_stored_items = not classes or issubclass(FeedItem, tuple(classes))
        self.filter = load_object(options.get("item_filter") or ItemFilter)(options)

        self.fields = options["fields"]
        if self.is_built_in:
            self._check_format()
            self._choose_fields()

    def target(self, repo: str | None, batch_id: int = 1) -> str:
        """Return the URI of one file. `repo` is None in a feed that all repositories share."""
        params = {name: getattr(self.spider, name, None) for name in dir(self.spider)}
        params.update(time=self._time, batch_time=_now("auto"), batch_id=batch_id)
        if repo:
            params["repo"] = repo
        if self.table:
            params["table"] = self.table
        if function := self.options["uri_params"]:
            params = load_object(function)(params, self.spider) or params
        try:
            return apply_uri_params(self.uri, params)
        except KeyError as error:
            raise ValueError(f"{error} is not an argument that was given") from None

    def storage(self, target: str) -> Any:
        return build_from_crawler(
            self.storage_class, self.spider.crawler, target, feed_options=self.options
        )

    def own_path(self, target: str) -> Path | None:
        """The file, if prcrawl writes it itself. Scrapy's storage would empty it on opening it."""
        if self.storage_class is FileFeedStorage:
            return local_path(target)
        return None

    def count(self, stat: str, amount: int = 1) -> None:
        """Add to one of the stats that Scrapy keeps for each storage."""
        name = f"feedexport/{stat}/{self.storage_class.__name__}"
        self.spider.crawler.stats.inc_value(name, amount)

    @property
    def removes_surplus_batches(self) -> bool:
        if not self.batch_size:
            return False
        if self.placeholders & {"time", "batch_time"}:
            return False
        return self.mode == "overwrite" and self.storage_class in (FileFeedStorage, S3FeedStorage)

    def check_reruns(self, emits_changes: bool) -> None:
        """Refuse a feed in which a file of an earlier run could pass for this one's."""
        if self.mode == "append":
            return
        if self.placeholders - _SAME_IN_EVERY_RUN:
            return
        reason = "an earlier run's files could be left beside these; put %(time)s in the name"
        if emits_changes and not self.options["store_empty"]:
            raise _refusal(self.uri, reason)
        # Given no mode, a storage of the user's own may not keep files at all.
        if self.mode != "overwrite" and not emits_changes:
            return
        if self.batch_size and not self.removes_surplus_batches:
            raise _refusal(self.uri, reason)

    def check_files(self, repo: str | None, output: Path) -> None:
        """Refuse local files that cannot be written. `OWNER/*` stands for names not yet listed."""
        if (path := local_path(self.target(repo))) is None:
            return
        if not str(repo).endswith("*"):
            self._check_file(path, output)
            return
        check_replaceable(path, output)
        folder = next(parent for parent in path.parents if "*" not in str(parent))
        check_writable(folder)
        parts = str(path.relative_to(folder)).split("*")
        for file in folder.glob("*".join(map(glob.escape, parts))):
            self._check_file(file, output)

    def _check_file(self, path: Path, output: Path) -> None:
        check_replaceable(path, output)
        if path.is_dir():
            raise PrcrawlError(f"cannot write to {path}: it is a folder")
        if not path.exists():
            check_writable(path.parent)
        elif self.mode == "create":
            raise _refusal(path, "it exists, and the mode is create; replace the file with -O")
        elif self.mode == "append" and file_size(path):
            self._check_appending(path)

    def _check_appending(self, path: Path) -> None:
        options, name = self.options, self.options["format"]
        advice = "replace the file with -O, or append to a .jsonl file"
        if name in ("json", "xml") or (name == "csv" and self.plugins):
            raise _refusal(path, f"appending would leave it ill-formed; {advice}")
        if name != "csv":
            return
        if not self.fields:
            return
        # The exporter's other options may change how the header is written.
        if set(options["item_export_kwargs"]) - {"raw"}:
            return
        with path.open(encoding=options["encoding"] or "utf-8", errors="replace") as file:
            header = next(csv.reader([file.readline().removeprefix("\ufeff")]))
        if header != column_names(self.fields):
            raise _refusal(path, f"it has other columns than this feed; {advice}")

    def check_storage(self) -> None:
        if self.batch_size and not self.placeholders & {"batch_id", "batch_time"}:
            raise ValueError("batches need %(batch_id)d or %(batch_time)s in the name")
        if _scheme(self.uri) in ("s3", "gs") and not urlsplit(self.uri).netloc:
            raise ValueError("it names no bucket")
        target = self.target("OWNER/NAME")
        if "%(" in target:
            raise ValueError("a placeholder is written like %(repo)s")
        known = getattr(self.storage(target), "supported_modes", None) or _MODES
        if (mode := self.options["mode"]) not in (None, *known):
            raise ValueError(f"its storage has no mode {mode!r}; {nearest(str(mode), known)}")
        folder = self.spider.settings["FEED_TEMPDIR"]
        if folder and not Path(folder).is_dir():
            raise ValueError(f"FEED_TEMPDIR is not a folder: {folder}")

    def _check_format(self) -> None:
        """Refuse a file that would be ill-formed, or not what its name says."""
        name, encoding = self.options["format"], self.options["encoding"] or "ascii"
        suited = _SUITED.get(name, ())
        if "[".encode(encoding) != b"[" and ".json" in suited:
            raise ValueError(f"JSON cannot be written as {encoding}; use utf-8")
        ending = _ending(self.uri)
        for packed, plugin in _COMPRESSORS.items():
            misleading = {*_FORMAT_ENDINGS, *_COMPRESSORS} - {packed}
            if self.plugins[-1:] == [plugin] and ending in misleading:
                raise ValueError(f"it is compressed, so end its name with {packed}")
        if self.plugins and ending not in _FORMAT_ENDINGS:
            ending = _ending(self.uri.rpartition(".")[0])
        misleading = {*_FORMAT_ENDINGS, *FOREIGN_ENDINGS} - {*suited, ".txt"}
        if suited and ending in misleading:
            raise ValueError(f"its format is {name}, but its name says {ending[1:]}")

    def _choose_fields(self) -> None:
        """Check the names in `fields`, and give CSV its table's columns if there are none."""
        if isinstance(self.fields, str):
            raise ValueError("`fields` must be a list of names")
        if self.processor is not _unchanged:
            return
        if not self.takes_stored_items:
            return
        columns = [field.name for field in fields(STUDY_TABLES[self.table or "pulls"])]
        known = columns if self.table else NESTED_FIELDS
        for name in map(str, self.fields or ()):
            if name not in known and not name.startswith(IN_EXTRA):
                advice = f"{nearest(name, known)}. A field of your own is named {IN_EXTRA}{name}"
                raise ValueError(f"there is no field {name!r}; {advice}")
        if self.options["format"] == "csv" and not self.fields:
            self.fields = columns
            # A file that is appended to must keep its columns, whatever keys `extra` gains.
            self.takes_extra_columns = self.mode != "append"


def read_feeds(spider: Spider) -> Iterator[Feed]:
    entries = spider.settings.getdict("FEEDS")
    if old_style := spider.settings["FEED_URI"]:
        entries.setdefault(old_style, {"format": spider.settings["FEED_FORMAT"]})
    # One time for all, so that `%(time)s` puts a run's tables in one folder.
    time = _now("seconds")
    for name, options in entries.items():
        uri = str(name.absolute() if isinstance(name, Path) else name)
        try:
            feeds = [Feed(spider, uri, options, table, time) for table in _tables(uri, options)]
            # The tables share their storage, and one for S3 is slow to make.
            feeds[0].check_storage()
            yield from feeds
        except (NotConfigured, *_MISTAKES) as error:
            raise _refusal(uri, error) from None


def local_path(uri: str) -> Path | None:
    if uri.startswith("file:"):
        return Path(file_uri_to_path(uri))
    if _scheme(uri):
        return None
    return Path(uri)


def _tables(uri: str, options: dict[str, Any]) -> list[str] | list[None]:
    """Return the `table` of each feed that an entry of FEEDS stands for."""
    classes = _load_all(options, "item_classes")
    tables = [table for table, row_class in STUDY_TABLES.items() if row_class in classes]
    if "%(table)" in uri:
        if len(tables) < len(classes):
            raise ValueError("with %(table)s, `item_classes` takes only the classes of rows")
        return tables or list(STUDY_TABLES)
    if tables in ([], ["pulls"]):
        return [None]
    if len(classes) > 1:
        raise ValueError("one file holds one table; for several, put %(table)s in the name")
    return tables


def _component(kind: str, name: str, classes: Any) -> Any:
    if not classes.get(name):
        known = [other for other, path in classes.items() if other and path]
        raise ValueError(f"there is no {kind} {name!r}; {nearest(name, known)}")
    return load_object(classes[name])


def _load_all(options: dict[str, Any], name: str) -> list[Any]:
    return list(map(load_object, options.get(name) or ()))


def _unchanged(item: Any) -> list[Any]:
    return [item]


def _now(precision: str) -> str:
    return datetime.now(UTC).isoformat(timespec=precision).replace(":", "-")


def _scheme(uri: str) -> str:
    if PureWindowsPath(uri).drive:
        return ""
    return urlsplit(uri).scheme


def _ending(uri: str) -> str:
    return PurePosixPath(uri).suffix.lower()


def _refusal(name: object, reason: object) -> BadArgumentError:
    return BadArgumentError(redacted(f"cannot make the feed {name}: {reason}"))
