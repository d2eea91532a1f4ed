"""Gives changes random fates in real git histories. The truth is the files at each branch's tip.

`SEEDS=40 pytest -s tests/changes/test_random_histories.py` tries more, and prints the counts.
"""

import os
import random
from collections import Counter

from prcrawl.changes.candidates import find_candidates
from prcrawl.changes.gate import Gate
from prcrawl.changes.notes import release_notes
from prcrawl.changes.shipped import shipped
from prcrawl.store.pages import load_rows
from tests.helpers.histories import stored
from tests.standin import GitRepo

CHANGES = 16
HOWS = ["squash", "merge", "rebase", "push"]
WORDS = ["parser", "cache", "pool", "lexer", "timer", "socket", "gauge", "index"]


def text(path, word=None):
    """A file as it starts, or with a change's lines in it."""
    start, end = ("".join(f"{path} {side} {n}\n" for n in range(4)) for side in ("top", "end"))
    added = "".join(f"{word} in {path}, line {n}\n" for n in range(8)) if word else ""
    return start + added + end


class Story:
    """One change, which adds lines to files that no other change touches."""

    def __init__(self, git, rng, index):
        self.git, self.rng, self.fates = git, rng, []
        self.paths = [f"src/c{index}_{n}.c" for n in range(rng.choice([1, 2, 2, 3]))]
        self.title = f"Mend the {rng.choice(WORDS)} of unit {index}"
        self.home = rng.choice(["main", "main", "main", "0.9"])

    def pick(self, *options):
        self.fates.append(self.rng.choice(options))
        return self.fates[-1]

    def files(self, word, paths=None):
        return {path: text(path, word) for path in self.paths if paths is None or path in paths}

    def has(self, branch):
        files = self.git.files(branch)
        count = sum(" in " in files[path] for path in self.paths)
        return "none" if not count else "whole" if count == len(self.paths) else "part"

    def land(self):
        commits = [(f"{self.title}: {path}", self.files("new", [path])) for path in self.paths]
        item = self.git.pull(self.title, commits=commits, base=self.home, labels=["backport 1.x"])
        self.number = item["number"]
        self.sha = self.git.land(item, self.pick(*HOWS))
        # What a maintainer would pick: each commit of a rebase, and otherwise the one result.
        self.shas = [self.sha]
        if self.fates[-1] == "rebase":
            self.shas = self.git.git("rev-list", "--reverse", f"-{len(commits)}", self.sha).split()

    def apply(self, branch, title, body, files):
        """Push a commit or land a pull request, and return the commits to name in a revert."""
        if self.pick("pushed", "proposed") == "pushed":
            return self.git.commit(f"{title}\n\n{body}", files, branch, author="other")
        item = self.git.pull(title, files, base=branch, body=body)
        return self.git.land(item, self.pick(*HOWS[:3]))

    def copy(self):
        fate = self.pick("none", "whole", "whole", "unmarked", "adapted", "part", "empty")
        if fate == "none" or (fate == "part" and len(self.paths) == 1):
            return None
        if fate == "unmarked":
            return [self.git.cherry_pick(sha, "1.x") for sha in self.shas]
        files = {
            "whole": self.files("new"),
            "adapted": self.files("older"),
            "part": self.files("new", self.paths[:-1]),
            "empty": {},
        }[fate]
        picked = "\n".join(f"(cherry picked from commit {sha})" for sha in self.shas)
        body = self.pick(f"Backport of #{self.number}.", picked)
        return [self.apply("1.x", f"[1.x] {self.title}", body, files)]

    def merge_forward(self):
        is_kept = self.pick("merged forward", "discarded") != "discarded"
        self.git.merge("0.9", "1.x", files={} if is_kept else self.files(None))
        return self.shas

    def maybe_revert(self, branch, shas):
        fate = self.pick("stays", "stays", "revert", "silent revert", "inexact revert")
        if fate == "stays" or self.has(branch) == "none":
            return
        files = self.git.files(branch)
        before = {path: files[path] for path in self.paths}
        said = "\n".join(f"This reverts commit {sha}." for sha in shas)
        if fate == "silent revert":
            self.git.commit("Back out a doubtful change", self.files(None), branch)
        else:
            note = "a remark\n" if fate == "inexact revert" else ""
            undone = {path: text(path) + note for path in self.paths}
            self.apply(branch, f'Revert "{self.title}"', said, undone)
        if self.pick("gone", "gone", "landed again") == "landed again":
            self.apply(branch, f"Reland: {self.title}", f"Relands #{self.number}.", before)


def make_history(folder, seed):
    rng, git = random.Random(seed), GitRepo(folder / "site")
    stories = [Story(git, rng, index) for index in range(CHANGES)]
    git.commit("Add the files", {p: t for each in stories for p, t in each.files(None).items()})
    git.tag("v1.0")
    for name in ("0.9", "1.x"):
        git.branch(name)
    git.commit("Start the next version")
    for story in stories:
        story.land()
        shas = story.copy() if story.home == "main" else story.merge_forward()
        if shas:
            story.maybe_revert("1.x", shas)
        if story.home == "main":
            story.maybe_revert("main", story.shas)
    return git, stories


def answers_of(changes, stories):
    """Yield each story with the gate's verdict, and with whether each view finds it on 1.x."""
    rows = {row.id: row for row in Gate(changes, branches=["1.x"]).matrix().rows}
    lacking = {each.id for each in find_candidates(changes, "1.x").candidates}
    noted = {e.id for e in release_notes(changes, "v1.0..1.x").changes if e.extent == "whole"}
    for story in stories:
        id_ = f"o/r#{story.number}"
        cell = rows[id_].cells.get("1.x")
        landings = [row for row in load_rows(changes.store, id_, "landings") if row.branch == "1.x"]
        views = {
            "shipped": any(b.has_all for b in shipped(changes, id_).branches if b.branch == "1.x"),
            "landings": any(row.extent == "whole" and not row.reverted for row in landings),
            "notes": id_ in noted,
        }
        if story.home == "main":
            views["candidates"] = id_ not in lacking
        if story.has(story.home) == "whole":
            views["gate"] = cell is not None and cell.status == "merged"
        yield story, not (cell and cell.is_outstanding), views


def test_no_wrong_pass_few_false_alarms_and_all_views_agree(tmp_path):
    counts, faults = Counter(), []
    for seed in range(int(os.environ.get("SEEDS", "4"))):
        git, stories = make_history(tmp_path / str(seed), seed)
        with stored(git) as changes:
            for story, passes, views in answers_of(changes, stories):
                should_pass = story.has("1.x") == story.has(story.home)
                kinds = {
                    "wrong pass": passes and not should_pass,
                    "wrongly held": any(views.values()) and story.has("1.x") != "whole",
                    "disagreement": len(set(views.values())) > 1,
                    "false alarm": should_pass and not passes,
                }
                counts.update(["changes", f"should pass: {should_pass}"])
                for kind in filter(kinds.get, kinds):
                    counts[kind] += 1
                    faults.append((kind, seed, story.number, story.fates, views))
    print(dict(counts), *faults, sep="\n")
    assert min(counts["should pass: True"], counts["should pass: False"]) > counts["changes"] / 5
    assert [fault for fault in faults if fault[0] != "false alarm"] == []
    assert counts["false alarm"] <= 0.02 * counts["changes"]
