"""The small cases of ../shared/gate. `python -m benchmarks.gate` prints their score."""

import json
import re

from prcrawl.changes.matrix import count_cells
from tests.helpers.gate_cases import REPO, judge, load_cases, outcome_of
from tests.helpers.histories import matrix_of, stored
from tests.standin import GitRepo, comment


def test_each_case_is_right(tmp_path):
    verdicts = {}
    for case in load_cases():
        verdicts[case["id"]] = judge(case, outcome_of(tmp_path / case["id"], case["input"]))
    assert verdicts == dict.fromkeys(verdicts, "right")


def in_git(folder, given):
    """Give each pull request the case's words, and content that it shares with no other."""
    git = GitRepo(folder / "site", REPO, given.get("default_branch", "main"))
    for base in {pr["base"] for pr in given["prs"] if "base" in pr} - git.branches.keys():
        git.branch(base)
    for pr in given["prs"]:
        said = (each if isinstance(each, str) else each[1] for each in pr.get("comments", ()))
        item = git.pull(
            pr["title"],
            commits=[(message, None) for message in pr.get("commits", ())],
            number=pr["n"],
            timeline=list(map(comment, said)),
            **{name: pr[name] for name in ("base", "body", "labels") if name in pr},
        )
        if "landed" in pr:
            git.land(item, "push", pr["landed"])
        elif pr.get("state", "merged") == "merged":
            git.land(item, "squash")
        elif pr["state"] == "closed":
            git.close(item)
    return git


def passes(git, has_clone):
    with stored(git, has_clone=has_clone) as changes:
        return count_cells(matrix_of(changes.store)).keys() <= {"merged"}


def test_a_clone_that_proves_no_copy_never_makes_a_failing_gate_pass(tmp_path):
    # The others name commits by SHAs, which git cannot be made to have.
    cases = [case for case in load_cases() if not re.search("[0-9a-f]{40}", json.dumps(case))]
    failing = [c for c in cases if "prs" in c["input"] and c["expected"].get("gate") == "fail"]
    assert len(failing) >= 30
    passing = []
    for case in failing:
        git = in_git(tmp_path / case["id"], case["input"])
        if passes(git, has_clone=True) and not passes(git, has_clone=False):
            passing.append(case["id"])
    assert passing == []
