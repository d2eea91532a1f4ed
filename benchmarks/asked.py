"""Requests on secp256k1, which are what a polite crawl's time is made of.

python -m benchmarks.asked [CLONE]: with the path of its clone, the stand-in serves the real refs.
"""

import sys
import tempfile
from pathlib import Path

from tests.helpers.running import User
from tests.helpers.shared import SHARED
from tests.standin import StandIn, append, comment, load_repo

REMARK = "Does this still hold?"


def change_old_pulls(repo) -> list[int]:
    """Comment on three closed pull requests, and return their numbers."""
    closed = [item for item in repo.newest_first("pull") if item["state"] == "closed"]
    return [append(item, comment(REMARK))["number"] for item in closed[300:1200:300]]


def main(clone: Path | None) -> None:
    repo = load_repo(SHARED / "repos/secp256k1.jsonl.gz", "bitcoin-core/secp256k1")
    pulls = len(repo.newest_first("pull"))
    runs = {
        "follow=none": {"follow": "none", "output": "alone"},
        "default follow": {},
        "second run": {},
        "three changes": {},
        "without refs": {"follow": "none", "output": "walk", "settings": {"PRCRAWL_USE_REFS": 0}},
    }
    if clone:
        repo.git_dir = clone
        runs["with git"] = {"git": clone, "output": "git"}
    with StandIn(repo) as github, tempfile.TemporaryDirectory() as folder:
        for name, arguments in runs.items():
            changed = change_old_pulls(repo) if name == "three changes" else []
            output = User(folder).crawl(github, repo.name, status=None, **arguments)
            requests, found = len(output.asked), len(output.selected)
            print(
                f"{name:<16}{requests:6} requests, {requests / pulls:.2f} a pull request; "
                f"{found} found, exit {output.status}"
            )
            assert all(output.events(number)[-1]["body"] == REMARK for number in changed)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() if sys.argv[1:] else None)
