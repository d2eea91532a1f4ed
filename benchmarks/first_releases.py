"""Checks `shipped` on a real clone: `python -m benchmarks.first_releases CLONE OWNER/NAME`.

The truth comes from `git tag --contains`, for a pull request's commit and for the commits whose
`-x` lines name it. Where that disagrees, commits that have its number or its subject and other
copies of the same original are added, and the rest is printed to be read.

Only the project's final tags count, which `--final` matches. `{folder}` in it
stands for the top folder with most of the changed files, if a tag is named after that.
"""

import argparse
import random
import re
import tempfile
from collections import Counter, defaultdict
from itertools import groupby
from pathlib import Path

from benchmarks.git_landings import find_landings, lines, open_clone
from prcrawl.changes.releases import Releases
from prcrawl.changes.settling import open_changes
from prcrawl.changes.shipped import shipped
from prcrawl.git.clone import Clone
from prcrawl.items import Pull
from prcrawl.store.database import Store
from prcrawl.store.pages import own_pulls


def numbers(tag: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", tag)]


class Truth:
    """What git says, with no part of prcrawl's model."""

    def __init__(self, clone: Clone, final: str, project: str) -> None:
        self.clone, self.final, self.project = clone, final, project
        # By SHA: the commits with a `-x` line for it. By number or subject: those with it.
        self.copies, self.named, self.originals = (defaultdict(list) for _ in range(3))
        log = lines(clone, "log", "--branches", "--tags", "--format=%x00%H %B")
        entries = "\n".join(log).split("\0")
        self.subjects = {}
        self.shas = {entry[:40] for entry in entries}
        for entry in entries:
            for sha in re.findall(r"cherry picked from commit ([0-9a-f]{40})", entry):
                self.copies[sha].append(entry[:40])
                self.originals[entry[:40]].append(sha)
            for number in re.findall(r"\(#(\d+)\)", entry.partition("\n")[0]):
                self.named[int(number)].append(entry[:40])
            subject = re.sub(r"\[.*?\]|\(#\d+\)", "", entry[41:].partition("\n")[0]).strip()
            if len(subject.split()) > 3:
                self.subjects[entry[:40]] = subject
                self.named[subject].append(entry[:40])

    def agrees(self, pull: Pull, answer: set[str], is_wide: bool) -> bool:
        """Whether it has the first tag of each copy, and otherwise only the first of a series."""
        pattern, required, allowed = self._pattern(pull.merge_commit), set(), set()
        for sha in self._carriers(pull, is_wide):
            tags = lines(self.clone, "tag", "--contains", sha)
            tags = sorted(filter(pattern.fullmatch, tags), key=numbers)
            required.update(tags[:1])
            allowed.update(next(same) for _, same in groupby(tags, lambda tag: numbers(tag)[:2]))
        # Of two tags in one series, only the first is the answer.
        required = {
            next(same)
            for _, same in groupby(sorted(required, key=numbers), lambda tag: numbers(tag)[:2])
        }
        self.last_required = sorted(required, key=numbers)
        return required <= answer <= allowed

    def _carriers(self, pull: Pull, is_wide: bool) -> list[str]:
        merge = pull.merge_commit
        carriers = [merge, *self.named[pull.number] * is_wide]
        for sha in lines(self.clone, "rev-list", f"{merge}^..{merge}"):
            carriers += self.copies[sha] + self.named[self.subjects.get(sha)] * is_wide
        for sha in carriers:
            known = (other for other in self.originals[sha] if other in self.shas)
            for other in [*self.copies[sha], *list(known) * is_wide]:
                if other not in carriers:
                    carriers.append(other)
        return carriers

    def _pattern(self, merge: str) -> re.Pattern[str]:
        paths = lines(self.clone, "diff", "--name-only", f"{merge}^", merge)
        folders = Counter(path.split("/")[0] for path in paths if re.match(r"[^.].*/", path))
        for folder, _ in folders.most_common(1):
            if any(re.match(rf"{re.escape(folder)}-\d", tag) for tag in self.clone.tags):
                return re.compile(self.final.format(folder=folder))
        return re.compile(self.final.format(folder=self.project))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a mirror, with pull refs")
    parser.add_argument("repo", metavar="OWNER/NAME")
    parser.add_argument("--final", default=r"v?\d+\.\d+(\.\d+)?", help="a regular expression")
    parser.add_argument("--keep", type=Path, help="a folder for the store, which is made once")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    clone = open_clone(options.clone)
    truth = Truth(clone, options.final, options.repo.partition("/")[2])
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.keep or Path(temporary, "store")
        if not folder.exists():
            find_landings(clone, folder)
        with Store(folder) as store:
            changes = open_changes(store)
            # The store calls every repository o/r, and tags may have the real name in them.
            changes.releases = Releases(changes.graph, options.repo)
            merged = [pull for pull in own_pulls(store) if pull.state == "merged"]
            agreed = Counter()
            for pull in random.Random(options.seed).sample(merged, 100):
                answer = shipped(changes, pull.id)
                named = {line.first_release for line in answer.branches} - {None}
                if truth.agrees(pull, named, is_wide=False):
                    agreed["by -x lines"] += 1
                elif truth.agrees(pull, named, is_wide=True):
                    agreed["also by subjects and shared originals"] += 1
                else:
                    print(f"#{pull.number} {pull.title}\n  git: {truth.last_required}")
                    print(f"  {answer.sentence}")
    print(f"{options.repo}, of 100: {dict(agreed)}")


if __name__ == "__main__":
    main()
