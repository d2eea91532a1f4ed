"""Where a repository's files live."""

import tempfile
from pathlib import Path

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
