"""Where a repository's files live."""

import json
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from prcrawl.errors import PrcrawlError

STORE_FILE = "crawl.sqlite"
REPORT_FILE = "run.json"


def find_folder(output: Path, repo: str) -> Path | None:
    """Return the folder that an earlier run on `repo` left, in whatever case its name is typed."""
    if (output / repo / STORE_FILE).exists():
        return output / repo
    owner, _, name = repo.partition("/")
    folders = [each for parent in _children(output, owner) for each in _children(parent, name)]
    return max(folders, key=lambda folder: (folder / STORE_FILE).exists(), default=None)


def current_folder(root: Path, repo: str) -> Path | None:
    """Like `find_folder`, but follow the run.json that a rename leaves under the old name."""
    folder, names = None, set()
    while repo.lower() not in names:
        names.add(repo.lower())
        folder = find_folder(root, repo)
        if folder and not (folder / STORE_FILE).exists():
            with suppress(OSError, ValueError, LookupError, TypeError):
                repo = str(json.loads((folder / REPORT_FILE).read_bytes())["repo"])
    return folder


def existing_folder(root: Path, repo: str) -> Path:
    """Like `current_folder`, for a command that cannot do without a crawl."""
    folder = current_folder(root, repo)
    if folder and ((folder / STORE_FILE).exists() or any(folder.glob("*.jsonl"))):
        return folder
    raise PrcrawlError(
        f"{root} holds no crawl of {repo}; run `prcrawl crawl prs -a repo={repo}` first, "
        "or name the folder with --output"
    )


def _children(parent: Path, name: str) -> list[Path]:
    with suppress(OSError):
        return [each for each in sorted(parent.iterdir()) if each.name.lower() == name.lower()]
    return []


def folder_name(folder: Path) -> str:
    """Return the `OWNER/NAME` that a folder stands for."""
    return "/".join(folder.parts[-2:])


def check_writable(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        reason = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise PrcrawlError(f"cannot write to the folder {folder}: {reason}") from None


def chosen_folders(root: Path, names: Iterable[str] = ()) -> list[Path]:
    """Return the folder of each named repository once, or with no name of all under `root`.

    `OWNER/*` stands for all of that owner. Among "all" are those whose crawl failed before it made
    a store, and so left only run.json.
    """
    folders = []
    for name in list(names) or ["*/*"]:
        if not name.endswith("/*"):
            folders.append(existing_folder(root, name))
            continue
        matching = matching_folders(root, name)
        if not any((folder / STORE_FILE).exists() for folder in matching):
            raise PrcrawlError(
                f"{root} holds no crawl{'' if name == '*/*' else f' of {name}'}; "
                "run `prcrawl crawl prs -a repo=OWNER/NAME` first, or name the folder with --output"
            )
        folders += matching
    return list(dict.fromkeys(folders))


def matching_folders(root: Path, pattern: str) -> list[Path]:
    """Return each folder with a store or a run.json whose repository fits `OWNER/*` or `*/*`."""
    left = (path for file in (STORE_FILE, REPORT_FILE) for path in root.glob(f"*/*/{file}"))
    repos = sorted({folder_name(path.parent) for path in left}, key=str.lower)
    matching = (repo for repo in repos if fnmatchcase(repo.lower(), pattern.lower()))
    return list(dict.fromkeys(current_folder(root, repo) or root / repo for repo in matching))
