"""Refuses a feed that cannot be made as asked.

Feeds are written when the crawl ends, which is hours too late to learn of a typing mistake.
"""

import csv
import glob
import re
from collections.abc import Collection
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Any
from urllib.parse import urlsplit

from scrapy.utils.misc import load_object
from w3lib.url import file_uri_to_path

from prcrawl.arguments.values import nearest
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.export.spreadsheet import column_names
from prcrawl.extensions.feed_items import IN_EXTRA
from prcrawl.redaction import redacted
from prcrawl.store.folders import check_writable

Options = dict[str, Any]

_COMPRESSORS = {
    "gz": "scrapy.extensions.postprocessing.GzipPlugin",
    "bz2": "scrapy.extensions.postprocessing.Bz2Plugin",
    "xz": "scrapy.extensions.postprocessing.LZMAPlugin",
}
_JSON_LINES = ("jsonlines", "jsonl", "jl")
# The formats that a file may hold, by the ending of its name.
_FORMATS_BY_ENDING: dict[str, Collection[str]] = {
    "json": ("json", *_JSON_LINES),
    **dict.fromkeys((*_JSON_LINES, "ndjson"), _JSON_LINES),
    **{name: (name,) for name in ("csv", "xml", "pickle", "marshal")},
    **dict.fromkeys(("xlsx", "xls", "ods", "parquet", "sqlite", "db", "graphml", "zip", "zst"), ()),
}


def refusal(uri: str, reason: str) -> BadArgumentError:
    return BadArgumentError(redacted(f"cannot make the feed {uri}: {reason}"))


def explain_rejection(
    uri: str, options: Options, formats: Collection[str], schemes: Collection[str]
) -> None:
    """Raise the reason for which Scrapy rejected a feed. Scrapy only logs it, and crawls on."""
    scheme = urlsplit(uri).scheme
    if scheme not in schemes and not PureWindowsPath(uri).drive:
        known = list(filter(None, schemes))
        raise refusal(uri, f"there is no storage {scheme!r}; {nearest(scheme, known)}")
    if (name := options["format"]) not in formats:
        raise refusal(uri, f"there is no format {name!r}; {nearest(str(name), formats)}")
    if options["batch_item_count"] and not re.search(r"%\(batch_(time|id)\)", uri):
        raise refusal(uri, "batches need %(batch_id)d or %(batch_time)s in the name")


def compress_as_named(uri: str, options: Options) -> None:
    """Add the compression that a name such as prs.jsonl.gz promises."""
    plugin = _COMPRESSORS.get(_ending(uri))
    if plugin and not options.get("postprocessing"):
        options["postprocessing"] = [plugin]


def check_format(uri: str, options: Options) -> None:
    """Refuse a built-in format whose file would be ill-formed, or not what its name says."""
    name, ending = options["format"], _ending(uri)
    try:
        plugins = [load_object(plugin) for plugin in options.get("postprocessing") or ()]
        is_like_ascii = "[".encode(options["encoding"] or "ascii") == b"["
    except (ImportError, LookupError, NameError, TypeError, ValueError) as error:
        raise refusal(uri, str(error)) from None
    for packed, path in _COMPRESSORS.items():
        is_named_otherwise = ending != packed and ending in {*_COMPRESSORS, *_FORMATS_BY_ENDING}
        if plugins[-1:] == [load_object(path)] and is_named_otherwise:
            raise refusal(uri, f"it is compressed, so end its name with .{packed}")
    if ending in _COMPRESSORS:
        ending = _ending(uri.rpartition(".")[0])
    if name not in _FORMATS_BY_ENDING.get(ending, (name,)):
        raise refusal(uri, f"its format is {name}, but its name says {ending}")
    if name in _FORMATS_BY_ENDING["json"] and not is_like_ascii:
        raise refusal(uri, f"JSON cannot be written as {options['encoding']}; use utf-8")


def check_fields(uri: str, options: Options, known: Collection[str]) -> None:
    fields = options["fields"] or ()
    if isinstance(fields, str):
        raise refusal(uri, "`fields` must be a list of names")
    for name in map(str, fields):
        if name not in known and not name.startswith(IN_EXTRA):
            advice = f"{nearest(name, known)}. A field of your own is named {IN_EXTRA}{name}"
            raise refusal(uri, f"there is no field {name!r}; {advice}")


def check_file(uri: str, options: Options) -> None:
    """Refuse a local file that cannot be written, or that appending would spoil."""
    if (path := _local_path(uri)) is None:
        return
    if path.is_dir():
        raise PrcrawlError(f"cannot write to {path}: it is a folder")
    if not path.exists():
        check_writable(path.parent)
    elif not options.get("overwrite") and path.is_file() and path.stat().st_size:
        _check_appending(path, options)


def check_files_of_owner(uri: str, options: Options) -> None:
    """Like `check_file`, where `OWNER/*` in the name stands for repositories not yet listed."""
    if path := _local_path(uri):
        folder = next(each for each in path.parents if "*" not in str(each))
        check_writable(folder)
        parts = str(path.relative_to(folder)).split("*")
        for file in folder.glob("*".join(map(glob.escape, parts))):
            check_file(str(file.absolute()), options)


def _local_path(uri: str) -> Path | None:
    if uri.startswith("file:"):
        return Path(file_uri_to_path(uri))
    return None if urlsplit(uri).scheme and not PureWindowsPath(uri).drive else Path(uri)


def _check_appending(path: Path, options: Options) -> None:
    name, advice = options["format"], "replace the file with -O, or append to a .jsonl file"
    if name in ("json", "xml") or (name == "csv" and options.get("postprocessing")):
        raise refusal(str(path), f"appending would leave it ill-formed; {advice}")
    if name == "csv" and options["fields"] and not options["item_export_kwargs"]:
        with path.open(encoding=options["encoding"] or "utf-8", errors="replace") as file:
            header = next(csv.reader([file.readline().removeprefix("\ufeff")]))
        if header != column_names(options["fields"]):
            raise refusal(str(path), f"it has other columns than this feed; {advice}")


def _ending(uri: str) -> str:
    return PurePosixPath(uri).suffix.removeprefix(".").lower()
