"""Writes a file whole or not at all, and keeps what the user has set up at its path."""

import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

_DESCRIPTOR = re.compile(r"/(?:dev|proc/\d+)/fd/(\d+)")


def replacing(path: Path) -> AbstractContextManager[BinaryIO]:
    """Open `path` for writing, through any symbolic links.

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
        return _overwriting(path)
    return _renaming(path, old)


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
    # The name is fixed, so that the next run removes a draft that a killed one left.
    draft = path.with_name(f".{path.name}.tmp")
    draft.unlink(missing_ok=True)
    mode = stat.S_IMODE(old.st_mode) if old else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if old:
            # Windows has no chown, and some file systems have neither owners nor modes.
            with suppress(AttributeError, OSError):
                os.chown(draft, old.st_uid, old.st_gid)
            with suppress(OSError):
                draft.chmod(mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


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
