"""Sizes from a clone, and their cost: python -m benchmarks.git_sizes CLONE [DATA.jsonl.gz]

The clone needs pull refs. With the project's data, such as ../shared/repos/secp256k1.jsonl.gz, it
compares the sizes with GitHub's own. Without, the pull requests are rebuilt from the clone.
"""

import os
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from prcrawl.git.clone import Clone
from prcrawl.git.reader import CloneReader
from prcrawl.items import Pull
from prcrawl.urls import Ref
from tests.standin import facts, load_repo, repo_from_clone
from tests.standin.git_program import run_git

NAME = "o/r"
SIZES = ("additions", "deletions", "changed_files")


def as_on_its_page(item: dict[str, Any]) -> Pull:
    """Only what the oldest page layout gives: no head, base or sizes."""
    events = item["timeline"]
    merges = [event.get("commit_id") for event in events if event["event"] == "merged"]
    return Pull(
        id=f"{NAME}#{item['number']}",
        url="",
        repo=NAME,
        number=item["number"],
        state=facts.state(item),
        base_ref=item["base"]["ref"],
        merge_commit=merges[-1] if merges else None,
        commits=[event["sha"] for event in events if event["event"] == "committed"],
        commits_count=facts.count(item, "commits"),
    )


def open_clone(path: str) -> Clone:
    listed = run_git(path, "for-each-ref", "--format=%(refname) %(objectname)").decode()
    refs = dict(line.split() for line in listed.splitlines())
    return Clone(
        Path(run_git(path, "rev-parse", "--absolute-git-dir").decode().strip()),
        run_git(path, "symbolic-ref", "--short", "HEAD").decode().strip(),
        {ref.split("/", 2)[2]: sha for ref, sha in refs.items() if ref.startswith("refs/heads/")},
    )


def accuracy(clone: Clone, items: list[dict[str, Any]]) -> bool:
    with closing(CloneReader(clone)) as changes:
        items = [item for item in items if changes.find(item["head"]["sha"])]
        print(f"of {len(items):,} pull requests whose head the clone has:")
        shares = []
        for source in ("page", "API"):
            unknown, wrong = [], []
            for item in items:
                pull = as_on_its_page(item)
                if source == "API":
                    pull = replace(pull, base_sha=item["base"]["sha"], head_sha=item["head"]["sha"])
                if not (diff := changes.diff(pull)):
                    unknown.append(pull.number)
                elif any(getattr(diff, size) != item["counts"][size] for size in SIZES):
                    wrong.append(pull.number)
            equal = len(items) - len(unknown) - len(wrong)
            shares.append(equal / len(items))
            print(f"  {source}: {equal:,} equal ({shares[-1]:.1%}), null {unknown}, wrong {wrong}")
    return min(shares) >= 0.98


def cost(clone: Clone, pulls: list[Pull]) -> None:
    before, diffs, commits = os.times(), 0, 0
    with closing(CloneReader(clone)) as changes:
        for pull in pulls:
            diffs += bool(changes.diff(pull))
            for sha in pull.commits:
                commits += bool(changes.commit(Ref("commit", NAME, sha=sha), ""))
    spent = [now - then for now, then in zip(os.times(), before, strict=True)]
    print(f"{diffs:,} diffs of {len(pulls):,} pull requests, and {commits:,} commits")
    print(f"CPU: {sum(spent[:2]):.1f} s in Python and {sum(spent[2:4]):.1f} s in git")


def main(path: str, data: str | None = None) -> int:
    repo = load_repo(data, NAME) if data else repo_from_clone(path, NAME)
    items, clone = repo.newest_first("pull"), open_clone(path)
    heads = {item["number"]: item["head"]["sha"] for item in items}
    cost(replace(clone, pull_heads=heads), list(map(as_on_its_page, items)))
    return int(bool(data) and not accuracy(clone, items))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if 1 < len(sys.argv) < 4 else __doc__)
