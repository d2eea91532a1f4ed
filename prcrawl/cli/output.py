"""Opens a command's output file, and chooses a format that agrees with the file's name."""

import gzip
import mimetypes
import os
import re
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from prcrawl.cli.base import choice
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.files import ENDINGS, FOREIGN_ENDINGS, replacing
from prcrawl.store.folders import check_writable

_TEXT_FORMATS = ("csv", "graphml", "json", "jsonl", "markdown", "shas", "table")
# Endings that are true of several formats, and so choose none of them.
_GENERAL_ENDINGS = {".txt": _TEXT_FORMATS, ".text": _TEXT_FORMATS, ".xml": ("graphml",)}
# Endings that say nothing about the format, such as those of `out.tmp`, `12.9.x` and `notes.v2`.
_NEUTRAL_ENDING = re.compile(r"|\.(bak|dat|log|out|tmp|x|v?[0-9]+|.*[^a-z0-9].*)")


@contextmanager
def destination(path: Path | None) -> Iterator[BinaryIO]:
    """Open the file that `-o` names, or standard output for none or `-`.

    A regular file appears whole or not at all, and is compressed if its name ends in `.gz`.
    """
    if path is None or str(path) == "-":
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
        return
    path = path.expanduser()
    if path.is_dir():
        raise PrcrawlError(f"cannot write to {path}: it is a folder")
    if not path.exists():
        check_writable(Path(os.path.realpath(path)).parent if path.is_symlink() else path.parent)
    with replacing(path) as file:
        if path.name.strip().lower().endswith(".gz"):
            # With no name or time in the header, the same content gives the same bytes.
            with gzip.GzipFile(filename="", mode="wb", fileobj=file, mtime=0) as compressed:
                yield cast(BinaryIO, compressed)
        else:
            yield file
    print(f"Wrote {path}", file=sys.stderr)


def choose_format(
    path: Path | None, option: str | None, formats: Collection[str], default: str
) -> str:
    """Return the format to write: that of `--format`, else of the file's ending, else `default`.

    A final `.gz` is ignored here, because `destination` compresses any format.
    """
    requested = choice("--format", option, formats) if option else None
    name = path.name.strip().lower().removesuffix(".gz") if path else ""
    ending = name[name.rindex(".") :] if "." in name else ""
    named = next((each for each in formats if ending in ENDINGS[each]), None)
    chosen = requested or named or default
    if chosen == named or chosen in _GENERAL_ENDINGS.get(ending, ()):
        return chosen
    if _NEUTRAL_ENDING.fullmatch(ending) or (requested and not _names_a_format(ending)):
        return chosen
    if requested:
        problem = f"the ending {ending} contradicts --format {requested}"
    else:
        problem = f"the ending {ending} names no format that this command writes"
    choices = ", ".join(dict.fromkeys(ENDINGS[each][0] for each in formats))
    raise BadArgumentError(
        f"cannot write {path}: {problem}. Choose from {choices}, and add .gz to compress"
    )


def _names_a_format(ending: str) -> bool:
    return (
        any(ending in endings for endings in ENDINGS.values())
        or ending in _GENERAL_ENDINGS
        or ending in FOREIGN_ENDINGS
        # A new instance holds only Python's own table, which is the same on every machine.
        or ending in mimetypes.MimeTypes().types_map[True]
    )
