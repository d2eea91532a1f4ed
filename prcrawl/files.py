"""What the endings of file names promise, and how a file is written whole or not at all."""

import glob
import os
import re
import secrets
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

# The endings that choose each format. The first is the usual one.
ENDINGS = {
    "csv": (".csv",),
    "graphml": (".graphml",),
    "html": (".html", ".htm"),
    "json": (".json",),
    "jsonl": (".jsonl", ".ndjson", ".jl"),
    "markdown": (".md", ".markdown"),
    "marshal": (".marshal",),
    "parquet": (".parquet", ".pq"),
    "pickle": (".pickle", ".pkl"),
    "shas": (".txt",),
    "sqlite": (".sqlite", ".sqlite3", ".db"),
    "table": (".txt",),
    "xml": (".xml",),
}
# Formats of data and compressions that Python's table of file types may lack.
FOREIGN_ENDINGS = frozenset(
    """
    .7z .arrow .avro .br .bz2 .docx .dta .duckdb .feather .gexf .gml .gz .gzip .hdf5 .lz4 .lzma
    .msgpack .ods .odt .orc .rar .rds .rst .sav .snappy .sql .tgz
    .toml .xls .xlsb .xlsm .xlsx .xz .yaml .yml .z .zip .zst .zstd
    """.split()  # noqa: SIM905
)

_DESCRIPTOR = re.compile(r"/(?:dev|proc/\d+)/fd/(\d+)")


def replacing(path: Path, *, append: bool = False) -> AbstractContextManager[BinaryIO]:
    """Open `path` for writing, through any symbolic links. With `append`, its content stays.

    A regular file changes only if the block ends without an error, and keeps its mode, owner and
    hard links. A device, a pipe or an open descriptor such as /dev/stdout is written directly.
    """
    try:
        old = path.stat()
    except FileNotFoundError:
        return _renaming(path.resolve(), None)
    if (descriptor := _descriptor_of(path)) is not None:
        # Opening it again would lose its position, and empty a file that the shell appends to.
        return os.fdopen(os.dup(descriptor), "wb")
    if not stat.S_ISREG(old.st_mode):
        return path.open("wb")
    path = path.resolve()
    if old.st_nlink > 1 or not os.access(path.parent, os.W_OK) or _is_anothers(path, old):
        draft = _overwriting(path)
    else:
        draft = _renaming(path, old)
    if append:
        return _after_content(path, draft)
    return draft


@contextmanager
def _after_content(path: Path, draft: AbstractContextManager[BinaryIO]) -> Iterator[BinaryIO]:
    with draft as file:
        with path.open("rb") as old:
            shutil.copyfileobj(old, file)
        yield file


def _descriptor_of(path: Path) -> int | None:
    while not (match := _DESCRIPTOR.fullmatch(str(path.parent.resolve() / path.name))):
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()
    return int(match[1])


def _is_anothers(path: Path, old: os.stat_result) -> bool:
    """Whether we may write to the file, but could not give a new one the same owner."""
    user = os.geteuid() if hasattr(os, "geteuid") else 0
    return user not in (0, old.st_uid) and os.access(path, os.W_OK)


@contextmanager
def _renaming(path: Path, old: os.stat_result | None) -> Iterator[BinaryIO]:
    """Write a draft and move it into place, so that a reader never sees a part of the file."""
    draft = path.with_name(f".{path.name}.{secrets.token_hex(4)}.tmp")
    mode = stat.S_IMODE(old.st_mode) if old else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            _remove_other_drafts(path, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old:
            # Windows has no chown, and some file systems have neither owners nor modes.
            with suppress(AttributeError, OSError):
                os.chown(draft, old.st_uid, old.st_gid)
            with suppress(OSError):
                draft.chmod(mode)
        if not draft.exists():
            raise OSError(f"cannot write {path}: another program began to write it meanwhile")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def _remove_other_drafts(path: Path, draft: Path) -> None:
    """Clear up after a killed writer. A writer that is still at work fails, and harms nothing."""
    for other in path.parent.glob(f".{glob.escape(path.name)}.{'[0-9a-f]' * 8}.tmp"):
        if other != draft:
            with suppress(OSError):
                other.unlink()


@contextmanager
def _overwriting(path: Path) -> Iterator[BinaryIO]:
    """Write a draft and copy it over the file, for a file that a rename would not preserve."""
    folder = path.parent if os.access(path.parent, os.W_OK) else None
    with path.open("r+b") as file, tempfile.TemporaryFile(dir=folder) as draft:
        yield draft
        # The file grows first, so that a full disk is met before any old byte is lost.
        old_size = draft.seek(file.seek(0, os.SEEK_END))
        try:
            with path.open("ab") as end:
                shutil.copyfileobj(draft, end)
        except BaseException:
            file.truncate(old_size)
            raise
        draft.seek(0)
        file.seek(0)
        shutil.copyfileobj(draft, file)
        file.truncate()
        os.fsync(file.fileno())


def file_size(path: Path | None) -> int:
    """Return 0 for anything but a regular file."""
    if path and path.is_file():
        return path.stat().st_size
    return 0
