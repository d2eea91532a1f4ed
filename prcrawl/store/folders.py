"""Finds the folders of crawls under the output folder."""

import json
import re
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from prcrawl.arguments.repo_names import parse_repo
from prcrawl.errors import BadArgumentError, PrcrawlError

STORE_FILE = "crawl.sqlite"
REPORT_FILE = "run.json"
CRAWL_FIRST = "run `{}` first, or name the folder with --output"


def find_folder(output: Path, repo: str) -> Path | None:
    """Return the folder that an earlier run on `repo` left, in whatever case its name is typed."""
    if has_store(output / repo):
        return output / repo
    owner, _, name = repo.partition("/")
    folders = []
    for parent in _children(output, owner):
        folders += _children(parent, name)
    return max(folders, key=has_store, default=None)


def has_store(folder: Path) -> bool:
    return (folder / STORE_FILE).exists()


def current_folder(root: Path, repo: str) -> Path | None:
    """Like `find_folder`, but follow the run.json that a rename leaves under the old name."""
    folder, names = None, set()
    while repo.lower() not in names:
        names.add(repo.lower())
        folder = find_folder(root, repo)
        if folder and not has_store(folder):
            with suppress(OSError, ValueError, LookupError, TypeError):
                repo = str(json.loads((folder / REPORT_FILE).read_bytes())["repo"])
    return folder


def existing_folder(root: Path, repo: str, advice: str = "") -> Path:
    """Like `current_folder`, for a command that cannot do without a crawl."""
    folder = current_folder(root, repo)
    if folder and holds_crawl(folder):
        return folder
    advice = advice or CRAWL_FIRST.format(f"prcrawl crawl prs -a repo={repo}")
    raise no_crawl_error(root, repo, advice)


def no_crawl_error(root: Path, name: str, advice: str) -> PrcrawlError:
    """`name` is a repository, `OWNER/*`, or `*/*` for any."""
    which = "" if name == "*/*" else f" of {name}"
    return PrcrawlError(f"{root} holds no crawl{which}; {advice}")


def holds_crawl(folder: Path) -> bool:
    """Whether a run has stored anything here, even if only the tables are left of it."""
    return has_store(folder) or any(folder.glob("*.jsonl"))


def _children(parent: Path, name: str) -> list[Path]:
    with suppress(OSError):
        return [path for path in sorted(parent.iterdir()) if path.name.lower() == name.lower()]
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


def named_folders(root: Path, texts: Iterable[str] | None) -> list[Path]:
    """Return the folder of each repository that the user of `export` or `load` names, once.

    Each text holds names, URLs or `OWNER/*`, with commas between. None stands for all.
    """
    if texts is None:
        return _folders_of_pattern(root, "*/*")
    folders = []
    for name in filter(None, map(str.strip, ",".join(texts).split(","))):
        if re.fullmatch(r"[\w.-]+/\*", name):
            folders += _folders_of_pattern(root, name)
        else:
            folders.append(existing_folder(root, parse_repo(name).name))
    if not folders:
        # An unset shell variable or an empty list must not select everything.
        raise BadArgumentError("the name of the repository is empty; leave it out to take all")
    return list(dict.fromkeys(folders))


def _folders_of_pattern(root: Path, pattern: str) -> list[Path]:
    folders = matching_folders(root, pattern)
    if not any(map(has_store, folders)):
        advice = CRAWL_FIRST.format("prcrawl crawl prs -a repo=OWNER/NAME")
        raise no_crawl_error(root, pattern, advice)
    return folders


def matching_folders(root: Path, pattern: str) -> list[Path]:
    """Return the folder of each repository that fits `OWNER/*` or `*/*`.

    A crawl that failed before it made a store has left only run.json, and is included.
    """
    left = [*root.glob(f"*/*/{STORE_FILE}"), *root.glob(f"*/*/{REPORT_FILE}")]
    folders = []
    for repo in sorted({folder_name(path.parent) for path in left}, key=str.lower):
        if fnmatchcase(repo.lower(), pattern.lower()):
            folders.append(current_folder(root, repo) or root / repo)
    return list(dict.fromkeys(folders))
