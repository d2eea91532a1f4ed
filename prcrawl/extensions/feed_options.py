"""Reads the FEEDS setting, and refuses a feed that cannot be made as asked.

Feeds are written when the crawl ends, which is hours too late to learn of a typing mistake.
"""

import csv
import glob
import re
from collections.abc import Iterator
from dataclasses import fields
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any
from urllib.parse import urlsplit

from scrapy import Spider
from scrapy.exceptions import NotConfigured
from scrapy.extensions.feedexport import FeedStorageProtocol, FileFeedStorage, ItemFilter
from scrapy.settings import BaseSettings
from scrapy.utils.misc import build_from_crawler, load_object
from w3lib.url import file_uri_to_path

from prcrawl.arguments.values import nearest
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.export.study import IN_EXTRA, NESTED_FIELDS, STUDY_TABLES, FeedItem, check_replaceable
from prcrawl.extensions.exporters import SpreadsheetExporter, WellFormedXmlExporter, column_names
from prcrawl.files import ENDINGS, FOREIGN_ENDINGS
from prcrawl.items import Page
from prcrawl.redaction import redacted
from prcrawl.store.folders import check_writable

_EXPORTERS = {"csv": SpreadsheetExporter, "xml": WellFormedXmlExporter}
_COMPRESSORS = {
    ".gz": "scrapy.extensions.postprocessing.GzipPlugin",
    ".bz2": "scrapy.extensions.postprocessing.Bz2Plugin",
    ".xz": "scrapy.extensions.postprocessing.LZMAPlugin",
}
_FORMATS = {ending: name for name, endings in ENDINGS.items() for ending in endings}
_OTHER_NAMES = {"jsonlines": "jsonl", "jl": "jsonl"}
_MODES = ("append", "create", "overwrite")
# Any other percent sign, such as that of `%20`, stands for itself.
_PLACEHOLDER = re.compile(r"%\(\w+\)[-+ #0]*\d*(\.\d+)?[acdefgiorsuxEFGX]")
# What loading a user's class, or building it with a wrong option, raises.
_MISTAKES = (AttributeError, ImportError, LookupError, NameError, TypeError, ValueError)


class Feed:
    """What goes into one feed, in what format, and where. An entry of FEEDS may give several.

    `table` is the table whose rows it holds. With none, it holds the nested pull requests and
    any other item that the spider yields, as far as `item_classes` admits them.
    """

    def __init__(
        self,
        spider: Spider,
        uri: str,
        given: dict[str, Any],
        table: str | None,
        started_at: datetime,
    ) -> None:
        self.spider = spider
        self.uri = uri
        self.table = table
        self.is_for_each_repo = "%(repo)" in uri
        self.options = options = _with_defaults(uri, given, spider.settings)
        self._started_at = started_at
        exporters = {**spider.settings.getdict("FEED_EXPORTERS_BASE"), **_EXPORTERS}
        exporters |= spider.settings.getdict("FEED_EXPORTERS")
        self.exporter_class = _component("format", str(options["format"]), exporters)
        self.is_built_in = self.exporter_class.__module__.startswith(("scrapy.", "prcrawl."))
        storages = dict(spider.settings.getwithbase("FEED_STORAGES"))
        self.storage_class = _component("storage", _scheme(uri), storages)
        if options.get("raw") and issubclass(self.exporter_class, SpreadsheetExporter):
            options["item_export_kwargs"] = {**options["item_export_kwargs"], "raw": True}
        self.has_default_columns = False
        self.plugins = list(map(load_object, options["postprocessing"]))
        self.processor = load_object(options.get("item_processor") or _unchanged)

        classes = _item_classes(options)
        # Stored rows and pull requests reach the filter as dicts, whatever class chose them.
        if {Page, *STUDY_TABLES.values()}.intersection(classes):
            classes = options["item_classes"] = (*classes, FeedItem)
        self.takes_stored_items = not classes or issubclass(FeedItem, classes)
        self.filter = load_object(options.get("item_filter") or ItemFilter)(options)

        if options["batch_item_count"] and not re.search(r"%\(batch_(time|id)\)", uri):
            raise ValueError("batches need %(batch_id)d or %(batch_time)s in the name")
        if self.is_built_in:
            self._check_format()
            self._choose_fields()

    def target(self, repo: str | None, batch_id: int = 1) -> str:
        """Return the URI of one file. `repo` is None in a feed that all repositories share."""
        params = {name: getattr(self.spider, name, None) for name in dir(self.spider)}
        params["time"] = self._started_at.isoformat().replace(":", "-")
        params["batch_time"] = datetime.now(UTC).isoformat().replace(":", "-")
        params["batch_id"] = batch_id
        if repo:
            params["repo"] = repo
        if self.table:
            params["table"] = self.table
        if function := self.options["uri_params"]:
            params = load_object(function)(params, self.spider) or params
        if "%(" in _PLACEHOLDER.sub("", self.uri):
            raise ValueError("a placeholder is written like %(repo)s")
        try:
            return _PLACEHOLDER.sub(lambda found: found[0] % params, self.uri)
        except KeyError as error:
            raise ValueError(f"{error} is not an argument that was given") from None

    def storage(self, target: str) -> FeedStorageProtocol:
        storage: FeedStorageProtocol = build_from_crawler(
            self.storage_class, self.spider.crawler, target, feed_options=self.options
        )
        return storage

    def own_path(self, target: str) -> Path | None:
        """The file, if prcrawl writes it itself. Scrapy's storage would empty it on opening it."""
        if self.storage_class is FileFeedStorage:
            return local_path(target)
        return None

    @property
    def local_mode(self) -> str:
        """The mode for a local file. Without one, every other storage follows its own default."""
        return self.options["mode"] or "append"

    @property
    def is_appended(self) -> bool:
        if local_path(self.uri):
            return self.local_mode == "append"
        return bool(self.options["mode"] == "append")

    def check_for_changes(self) -> None:
        """Refuse a feed of changes in which a file of an earlier run could pass for this one's."""
        if self.is_appended:
            return
        placeholders = set(re.findall(r"%\((\w+)\)", self.uri))
        # Any other placeholder may give each run a name of its own.
        if placeholders - {"repo", "table", "batch_id"}:
            return
        has_remote_batches = self.options["batch_item_count"] and not local_path(self.uri)
        if has_remote_batches or not self.options["store_empty"]:
            reason = "an earlier run's changes could be left beside these; put %(time)s in the name"
            raise _refusal(self.uri, reason)

    def check_storage(self) -> None:
        if _scheme(self.uri) in ("s3", "gs") and not urlsplit(self.uri).netloc:
            raise ValueError("it names no bucket")
        storage, mode = self.storage(self.target("OWNER/NAME")), self.options["mode"]
        known = getattr(storage, "supported_modes", None) or _MODES
        if mode is not None and mode not in known:
            raise ValueError(f"its storage has no mode {mode!r}; {nearest(str(mode), known)}")
        folder = self.spider.settings["FEED_TEMPDIR"]
        if folder and not Path(folder).is_dir():
            raise ValueError(f"FEED_TEMPDIR is not a folder: {folder}")

    def check_files(self, repo: str | None, output: Path) -> None:
        """Refuse local files that cannot be written. `OWNER/*` stands for names not yet listed."""
        if (path := local_path(self.target(repo))) is None:
            return
        if not (repo and repo.endswith("*")):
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
        elif self.local_mode == "create":
            raise _refusal(path, "it exists, and the mode is create; replace the file with -O")
        elif self.local_mode == "append" and size_of(path):
            self._check_appending(path)

    def _check_appending(self, path: Path) -> None:
        options, name = self.options, self.options["format"]
        advice = "replace the file with -O, or append to a .jsonl file"
        if name in ("json", "xml") or (name == "csv" and self.plugins):
            raise _refusal(path, f"appending would leave it ill-formed; {advice}")
        if name != "csv":
            return
        if not options["fields"]:
            return
        # The exporter's other options may change how the header is written.
        if set(options["item_export_kwargs"]) - {"raw"}:
            return
        with path.open(encoding=options["encoding"] or "utf-8", errors="replace") as file:
            header = next(csv.reader([file.readline().removeprefix("\ufeff")]))
        if header != column_names(options["fields"]):
            raise _refusal(path, f"it has other columns than this feed; {advice}")

    def _check_format(self) -> None:
        """Refuse a file that would be ill-formed, or not what its name says."""
        name = _OTHER_NAMES.get(self.options["format"], self.options["format"])
        encoding = self.options["encoding"] or "ascii"
        if "[".encode(encoding) != b"[" and name in ("json", "jsonl"):
            raise ValueError(f"JSON cannot be written as {encoding}; use utf-8")
        ending = _ending(self.uri)
        for packed, plugin in _COMPRESSORS.items():
            if self.plugins[-1:] != [load_object(plugin)]:
                continue
            if ending != packed and ending in {*_FORMATS, *_COMPRESSORS}:
                raise ValueError(f"it is compressed, so end its name with {packed}")
        if self.plugins and ending not in _FORMATS:
            ending = _ending(self.uri.rpartition(".")[0])
        if ending == ".txt":
            return
        if (name, ending) == ("jsonl", ".json"):
            return
        if name not in ENDINGS:
            return
        if _FORMATS.get(ending, name) != name or ending in FOREIGN_ENDINGS:
            raise ValueError(f"its format is {name}, but its name says {ending[1:]}")

    def _choose_fields(self) -> None:
        """Check the names in `fields`, and give CSV its table's columns if there are none."""
        chosen = self.options["fields"] or ()
        if isinstance(chosen, str):
            raise ValueError("`fields` must be a list of names")
        if not self.takes_stored_items:
            return
        if self.processor is not _unchanged:
            return
        columns = [field.name for field in fields(STUDY_TABLES[self.table or "pulls"])]
        known = columns if self.table else NESTED_FIELDS
        for name in map(str, chosen):
            if name not in known and not name.startswith(IN_EXTRA):
                advice = f"{nearest(name, known)}. A field of your own is named {IN_EXTRA}{name}"
                raise ValueError(f"there is no field {name!r}; {advice}")
        if self.options["format"] == "csv" and not chosen:
            self.options["fields"] = columns
            self.has_default_columns = True


def read_feeds(spider: Spider) -> Iterator[Feed]:
    entries = spider.settings.getdict("FEEDS")
    if old_style := spider.settings["FEED_URI"]:
        entries.setdefault(old_style, {"format": spider.settings["FEED_FORMAT"]})
    # One time for all, so that `%(time)s` puts a run's tables in one folder.
    started_at = datetime.now(UTC).replace(microsecond=0)
    for name, options in entries.items():
        uri = str(name.absolute() if isinstance(name, Path) else name)
        try:
            for table in _tables(uri, options):
                feed = Feed(spider, uri, options, table, started_at)
                feed.check_storage()
                yield feed
        except (NotConfigured, *_MISTAKES) as error:
            raise _refusal(uri, error) from None


def local_path(uri: str) -> Path | None:
    if uri.startswith("file:"):
        return Path(file_uri_to_path(uri))
    if _scheme(uri):
        return None
    return Path(uri)


def size_of(path: Path | None) -> int:
    """Return 0 for anything but a regular file."""
    if path and path.is_file():
        return path.stat().st_size
    return 0


def _tables(uri: str, options: dict[str, Any]) -> list[str] | list[None]:
    """Return the `table` of each feed that an entry of FEEDS stands for."""
    classes = _item_classes(options)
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


def _with_defaults(uri: str, given: dict[str, Any], settings: BaseSettings) -> dict[str, Any]:
    """Fill in the options from the settings that Scrapy documents as their defaults."""
    indent = settings["FEED_EXPORT_INDENT"]
    options = {
        "format": PurePosixPath(uri).suffix.removeprefix("."),
        "batch_item_count": settings.getint("FEED_EXPORT_BATCH_ITEM_COUNT"),
        "encoding": settings["FEED_EXPORT_ENCODING"],
        "fields": settings.getdictorlist("FEED_EXPORT_FIELDS") or None,
        "indent": None if indent is None else int(indent),
        "item_export_kwargs": {},
        "mode": settings["FEED_MODE"],
        "store_empty": settings.getbool("FEED_STORE_EMPTY"),
        "uri_params": settings["FEED_URI_PARAMS"],
        **given,
    }
    options["batch_item_count"] = int(options["batch_item_count"] or 0)
    if "overwrite" in given:
        if given.get("mode"):
            raise ValueError("give `mode` or `overwrite`, and not both")
        options["mode"] = "overwrite" if given["overwrite"] else "append"
    if options["mode"] in ("append", "overwrite"):
        # Storages that predate `mode` read this.
        options["overwrite"] = options["mode"] == "overwrite"
    if not options.get("postprocessing"):
        options["postprocessing"] = []
        if compressor := _COMPRESSORS.get(_ending(uri)):
            options["postprocessing"].append(compressor)
    return options


def _component(kind: str, name: str, classes: dict[Any, Any]) -> Any:
    if not classes.get(name):
        known = [other for other, path in classes.items() if other and path]
        raise ValueError(f"there is no {kind} {name!r}; {nearest(name, known)}")
    return load_object(classes[name])


def _item_classes(options: dict[str, Any]) -> tuple[type, ...]:
    return tuple(map(load_object, options.get("item_classes") or ()))


def _unchanged(item: Any) -> list[Any]:
    return [item]


def _scheme(uri: str) -> str:
    if PureWindowsPath(uri).drive:
        return ""
    return urlsplit(uri).scheme


def _ending(uri: str) -> str:
    return PurePosixPath(uri).suffix.lower()


def _refusal(name: object, reason: object) -> BadArgumentError:
    return BadArgumentError(redacted(f"cannot make the feed {name}: {reason}"))
