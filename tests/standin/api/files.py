"""The files that a pull request changes, and its sizes, which always agree with them."""

from functools import lru_cache

from ..git_program import run_git
from .errors import ApiError

MAX_FILES = 3000
_STATUSES = {"A": "added", "C": "copied", "D": "removed", "M": "modified", "R": "renamed"}


def changed(repo, item):
    """In REST's form: as the data lists them, or as git does, or made up to meet its counts."""
    if "files" in item:
        return item["files"]
    counts = item["counts"]
    real = repo.git_dir and _from_git(repo.git_dir, item["base"]["sha"], item["head"]["sha"])
    if real and all(counts.get(name, size) == size for name, size in _totals(real).items()):
        return real
    lines = {name: counts.get(name, 0) for name in ("additions", "deletions")}
    count = counts.get("changed_files", 1)
    return [
        {"filename": f"made-up/{index}.c", "status": "modified"}
        | {name: (total + index) // count for name, total in lines.items()}
        for index in range(count)
    ]


def sizes(repo, item):
    totals = _totals(changed(repo, item))
    return {name: item["counts"].get(name, total) for name, total in totals.items()}


def fields(repo, item):
    """The pull request's fields. With `is_huge` in its data, the server fails on them."""

    def size(name):
        if item.get("is_huge"):
            raise ApiError("SERVICE_UNAVAILABLE", f"The {name} count is unavailable.")
        return sizes(repo, item)[name]

    return {
        "additions": lambda: size("additions"),
        "deletions": lambda: size("deletions"),
        "changedFiles": lambda: size("changed_files"),
        "files": lambda **_: (
            None if item.get("is_huge") else list(map(_node, changed(repo, item)[:MAX_FILES]))
        ),
    }


def _node(file):
    status = file.get("status", "modified")
    return {
        "path": file["filename"],
        "changeType": "DELETED" if status == "removed" else status.upper(),
        "additions": file.get("additions", 0),
        "deletions": file.get("deletions", 0),
    }


def _totals(files):
    return {
        "additions": sum(file.get("additions", 0) for file in files),
        "deletions": sum(file.get("deletions", 0) for file in files),
        "changed_files": len(files),
    }


@lru_cache(maxsize=256)
def _from_git(folder, base, head):
    try:
        output = run_git(folder, "diff", "--raw", "--numstat", "-z", "-M", f"{base}...{head}", "--")
    except RuntimeError:
        return None
    words = iter(output.decode(errors="replace").split("\0")[:-1])
    files, counted = [], 0
    for word in words:
        if word.startswith(":"):
            letter = word.split()[-1][0]
            paths = [next(words) for _ in range(2 if letter in "RC" else 1)]
            files.append({"filename": paths[-1], "status": _STATUSES.get(letter, "changed")})
            continue
        *lines, path = word.split("\t", 2)
        if not path:
            next(words), next(words)
        added, deleted = (0 if count == "-" else int(count) for count in lines)
        files[counted] |= {"additions": added, "deletions": deleted}
        counted += 1
    return files
