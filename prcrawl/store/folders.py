"""Where a repository's files live, and how they are replaced."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from prcrawl.errors import PrcrawlError

STORE_FILE = "crawl.sqlite"
REPORT_FILE = "run.json"


def find_folder(output: Path, repo: str) -> Path | None:
    """Return the folder of an earlier crawl of `repo`, in whatever case its name is typed."""
    for store in sorted(output.glob(f"*/*/{STORE_FILE}")):
        if "/".join(store.parent.parts[-2:]).lower() == repo.lower():
            return store.parent
    return None


def existing_folder(output: Path, repo: str) -> Path:
    if folder := find_folder(output, repo):
        return folder
    raise PrcrawlError(
        f"{output} holds no crawl of {repo}; run `prcrawl crawl prs -a repo={repo}` first, "
        "or name the folder with --output"
    )


def check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise PrcrawlError(f"cannot write to the folder {folder}: {reason}") from None


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """Write a file and then move it into place, so that readers never see a part of it."""
    draft = path.with_name(f".{path.name}.tmp")
    try:
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
