"""A made-up project of any size, with a real git repository, a release branch and tags."""

from datetime import datetime
from pathlib import Path
from typing import Any

from tests.standin import Repo, commit, synthetic_repo
from tests.standin.facts import closes
from tests.standin.git_program import run_git

REPO = "example/large"
BRANCH = "1.x"
# The branch is cut this many pull requests before the newest.
SINCE_CUT = 150
_TAG_EVERY = 200


def large_project(pulls: int, git_dir: Path) -> Repo:
    """Each pull request has one commit, and is squashed if it was merged.

    Every tenth that is merged after the cut is labelled for the branch, and cherry-picked to it.
    """
    repo = synthetic_repo(REPO, pulls, seed=1)
    items = repo.newest_first("pull")[::-1]
    stream = _Stream()
    trunk = stream.commit("refs/heads/main", None, "Start", items[0], 0)
    branch, marks, picks = None, {}, {}
    for place, item in enumerate(items):
        number, title = item["number"], item["title"]
        if place == max(pulls - SINCE_CUT, 0):
            branch = trunk
            stream.point(f"refs/heads/{BRANCH}", trunk)
        base, head = trunk, stream.commit(f"refs/pull/{number}/head", trunk, title, item, 0)
        if item["merged"]:
            trunk = stream.commit("refs/heads/main", trunk, f"{title} (#{number})", item, 60)
            if branch and place % 10 == 0:
                item["labels"].append({"name": f"backport {BRANCH}", "color": "ededed"})
                message = f"{title} (#{number})"
                branch = stream.commit(f"refs/heads/{BRANCH}", branch, message, item, 120)
                picks[branch] = message
        if place % _TAG_EVERY == 0:
            stream.point(f"refs/tags/v0.{place // _TAG_EVERY}", trunk)
        marks[number] = base, head, trunk
    shas = stream.write(git_dir)
    for item in items:
        _use_commits(item, *(shas[mark] for mark in marks[item["number"]]))
    for mark, message in picks.items():
        repo.commits[shas[mark]] = {"message": message, "branches": [BRANCH]}
    repo.git_dir = git_dir
    _link_issues(repo, items)
    return repo


def _link_issues(repo: Repo, pulls: list[dict[str, Any]]) -> None:
    """Spare the stand-in a search through every pull request for each issue that it serves."""
    for issue in repo.newest_first("issue"):
        issue["linked_pulls"] = []
    for item in pulls:
        for name, number in closes(repo, item):
            if name == repo.name:
                repo.items[number]["linked_pulls"].append(item["number"])


def _use_commits(item: dict[str, Any], base: str, head: str, merge: str) -> None:
    own = commit(item["title"], head, at=item["created_at"]) | {"parents": [{"sha": base}]}
    others = [each for each in item["timeline"] if each["event"] != "committed"]
    item["timeline"] = [own, *others]
    item["base"]["sha"], item["head"]["sha"] = base, head
    if item["merged"]:
        item["merge_commit_sha"] = merge
        next(each for each in others if each["event"] == "merged")["commit_id"] = merge


class _Stream:
    """The input of `git fast-import`, in which a commit is known by its mark."""

    def __init__(self) -> None:
        self._parts: list[str] = []

    def commit(
        self, ref: str, parent: int | None, message: str, item: dict[str, Any], delay: int
    ) -> int:
        mark, number = len(self._parts) + 1, item["number"]
        time = int(datetime.fromisoformat(item["created_at"]).timestamp())
        text = "".join(f"line {line} of change {number}\n" for line in range(8))
        self._parts.append(
            f"commit {ref}\nmark :{mark}\nauthor A <a@example.com> {time} +0000\n"
            f"committer A <a@example.com> {time + delay} +0000\n"
            f"data {len(message.encode())}\n{message}\n"
            + (f"from :{parent}\n" if parent else "")
            + f"M 644 inline src/{number % 31}/{number % 997}.c\ndata {len(text)}\n{text}\n"
        )
        return mark

    def point(self, ref: str, mark: int) -> None:
        self._parts.append(f"reset {ref}\nfrom :{mark}\n\n")

    def write(self, git_dir: Path) -> dict[int, str]:
        """Make the repository, and return the SHA of each mark."""
        git_dir.mkdir(parents=True)
        run_git(git_dir, "init", "--quiet", "--bare", "--initial-branch=main")
        marks = git_dir / "marks"
        stream = "".join(self._parts).encode()
        run_git(git_dir, "fast-import", "--quiet", f"--export-marks={marks}", input=stream)
        run_git(git_dir, "pack-refs", "--all")
        pairs = (line.removeprefix(":").split() for line in marks.read_text().splitlines())
        return {int(mark): sha for mark, sha in pairs}
