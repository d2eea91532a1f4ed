"""Measures `landings` on a real clone: `python -m benchmarks.git_landings CLONE`.

The pull requests are made from the clone, so no site is needed. A commit whose subject is GitHub's
for a merge or a squash is a merged one, and any other pull ref is a closed one. The truth for
recall is the `-x` trailers, which this module reads with `git log` and its own pattern.
"""

import argparse
import random
import re
import resource
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from unittest.mock import patch

from prcrawl.changes import history
from prcrawl.changes.settling import settle
from prcrawl.git.clone import Clone, output_of, start_git
from prcrawl.git.reader import CloneReader
from prcrawl.items import Landing, Page, Pull
from prcrawl.relations.text import read_message
from prcrawl.store.commit_graph import load_refs
from prcrawl.store.database import Store
from prcrawl.store.pages import load_rows
from tests.helpers.histories import store_pages

_NUMBER = re.compile(r"^Merge (?:pull request )?[\w/-]*#(\d+)|\(#(\d+)\)$")
_PICKED = re.compile(r"\(cherry picked from commit ([0-9a-f]{40})\)")


def lines(clone: Clone, *arguments: str) -> list[str]:
    return output_of(start_git(clone.git_dir, *arguments)).split("\n")[:-1]


def open_clone(path: Path) -> Clone:
    """Read the refs of a mirror, which has them under their names on the site."""
    bare = Clone(path / ".git" if (path / ".git").exists() else path, "", {})
    refs = {}
    for line in lines(bare, "for-each-ref", "--format=%(refname) %(objectname) %(*objectname)"):
        name, *shas = line.split()
        refs[name] = shas[-1]

    def under(prefix: str) -> dict[str, str]:
        return {name[len(prefix) :]: sha for name, sha in refs.items() if name.startswith(prefix)}

    heads = {int(name[:-5]): sha for name, sha in under("refs/pull/").items() if "head" in name}
    trunk = lines(bare, "symbolic-ref", "--short", "HEAD")[0]
    return Clone(bare.git_dir, trunk, under("refs/heads/"), under("refs/tags/"), heads)


def make_pulls(clone: Clone, branches: list[str]) -> list[Pull]:
    def pull(number: int, **facts: object) -> Pull:
        head = clone.pull_heads[number]
        return Pull(
            id=f"o/r#{number}",
            url=f"https://github.com/o/r/pull/{number}",
            repo="o/r",
            number=number,
            head_sha=head,
            default_branch=clone.trunk,
            **facts,
        )

    pulls = {}
    for walk in (["--first-parent"], []):
        for branch in branches:
            log = lines(clone, "log", *walk, "--reverse", "--format=%H %s", clone.branches[branch])
            for sha, _, subject in (line.partition(" ") for line in log):
                match = _NUMBER.search(subject)
                number = int(match[1] or match[2]) if match else 0
                if number in clone.pull_heads and number not in pulls:
                    title = _NUMBER.sub("", subject).strip()
                    # Off every first-parent line, it was merged into a branch that is gone.
                    base = branch if walk else "deleted"
                    facts = {"state": "merged", "base_ref": base, "merge_commit": sha}
                    pulls[number] = pull(number, title=title, **facts)
    closed = clone.pull_heads.keys() - pulls.keys()
    return [*pulls.values(), *(pull(n, state="closed", base_ref=clone.trunk) for n in closed)]


def picks(clone: Clone, branches: list[str], rows: dict[int, list[Landing]]) -> set[tuple]:
    """Return each pull request and branch that lacks its commit, but has a `-x` copy of that."""
    own = {
        sha: (number, {row.branch for row in landings if sha in row.commits})
        for number, landings in rows.items()
        for row in landings
        if row.how == "merged"
        for sha in row.commits
    }
    found = set()
    for branch in branches:
        log = lines(clone, "log", "--format=%B", "--grep=cherry picked", clone.branches[branch])
        for sha in _PICKED.findall("\n".join(log)):
            if sha in own and branch not in own[sha][1]:
                found.add((own[sha][0], branch))
    return found


@contextmanager
def timed(label: str) -> Iterator[None]:
    def seconds() -> float:
        users = (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
        return sum(sum(resource.getrusage(who)[:2]) for who in users)

    start = seconds()
    yield
    peak, of_git = (
        resource.getrusage(who).ru_maxrss // 1024
        for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)
    )
    print(f"{label}: {seconds() - start:.1f} CPU-s, peak {peak} MB, largest child {of_git} MB")


def find_landings(clone: Clone, folder: Path) -> tuple[list[str], list[Pull], dict[int, list]]:
    """Return the long-lived branches, the pull requests, and the landings of each."""
    with Store(folder, write=True) as store, closing(CloneReader(clone)) as reader:
        store_pages(store, "o/r", [], reader)
        branches = list(load_refs(store).branches)
        pulls = make_pulls(clone, branches)
        store_pages(store, "o/r", (Page(record=pull) for pull in pulls), reader)
        settle(store)
        return branches, pulls, {p.number: load_rows(store, p.id, "landings") for p in pulls}


def without_trailers(repo: str, sha: str, message: str, host: str) -> list:
    return read_message(repo, sha, _PICKED.sub("", message), host=host)


def print_doubted(clone: Clone, branches: list[str], rows: dict[int, list[Landing]]) -> None:
    """Print the `-x` commits that do not count as whole anywhere, though nothing reverted them."""
    merged = (row for some in rows.values() for row in some if row.how == "merged")
    numbers = {sha: int(row.item.partition("#")[2]) for row in merged for sha in row.commits}
    tips = [clone.branches[branch] for branch in branches]
    copies, doubted = 0, []
    for entry in "\n".join(lines(clone, "log", "--format=%x00%H %B", *tips)).split("\0"):
        for number in {numbers[sha] for sha in _PICKED.findall(entry) if sha in numbers}:
            holders = lines(clone, "branch", "--format=%(refname:short)", "--contains", entry[:40])
            there = [row for row in rows[number] if row.branch in holders]
            # A copy that was merged back into the original's branch proves nothing there.
            there = [row for row in there if row.evidence] or there
            copies += 1
            if not any(row.reverted_by or row.extent == "whole" for row in there):
                doubted.append(f"  #{number} by {entry[:9]}: {there and there[0].evidence}")
    print(f"doubted: {len(doubted)} of {copies}", *doubted, sep="\n")


def print_recall(label: str, truth: set[tuple], rows: dict[int, list[Landing]]) -> None:
    found = {(number, row.branch) for number, landings in rows.items() for row in landings}
    print(f"recall, {label}: {len(truth & found)} of {len(truth)}", sorted(truth - found)[:5])


def is_whole(row: Landing) -> bool:
    return (row.extent, row.confidence) == ("whole", "high")


def print_first_tags(clone: Clone, rows: list[Landing], found: dict[int, list[Landing]]) -> None:
    """Compare with the earliest tag on the branch that has the change's commit or a copy of it."""
    equal = 0
    for row in rows:
        whole = (each for each in found[int(row.item.partition("#")[2])] if is_whole(each))
        shas = {sha for each in whole for sha in each.commits}
        contains = [f"--contains={sha}" for sha in shas]
        tags = lines(
            *(clone, "tag", *contains, "--merged", clone.branches[row.branch]),
            "--format=%(*committerdate:unix)%(committerdate:unix) %(refname:lstrip=2)",
        )
        tags.sort()
        earliest = [tag.split()[1] for tag in tags if tag.split()[0] == tags[0].split()[0]]
        if row.first_tag in (earliest or [None]):
            equal += 1
        else:
            print(f"  {row.item} on {row.branch}: {row.first_tag}, and git gives {earliest}")
    print(f"first_tag equals git's: {equal} of {len(rows)}")


def print_copies(clone: Clone, pulls: list[Pull], rows: list[Landing], count: int) -> None:
    """Print a sample of the copies that have no trailer, for a reader to judge."""
    originals = {pull.id: pull.merge_commit or pull.head_sha for pull in pulls}
    copies = {r.commits[-1]: r for r in rows if r.evidence and r.how != "cherry-pick-trailer"}
    for row in random.Random(2).sample(list(copies.values()), min(count, len(copies))):
        print(row.item, row.branch, row.how, row.extent, row.confidence)
        for sha in (originals[row.item], row.commits[-1]):
            shown = lines(clone, "show", "--shortstat", "--format=%h %cs %an: %s", sha)
            print("   ", " ".join(" ".join(shown).split()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path, help="a mirror, with pull refs")
    parser.add_argument("--copies", type=int, default=0, help="print this many copies to read")
    parser.add_argument("--tags", type=int, default=50, help="check this many rows' first tag")
    parser.add_argument("--keep", type=Path, help="a folder for the store, to look into later")
    options = parser.parse_args()
    clone = open_clone(options.clone)
    with tempfile.TemporaryDirectory() as folder:
        with timed("landings"):
            branches, pulls, found = find_landings(clone, options.keep or Path(folder, "visible"))
        print(f"{len(pulls)} pull requests on {', '.join(branches)}")
        with patch.object(history, "read_message", without_trailers):
            _, _, hidden = find_landings(clone, Path(folder, "hidden"))
    truth = picks(clone, branches, found)
    print_recall("all visible", truth, found)
    print_recall("trailers hidden", truth, hidden)
    print_doubted(clone, branches, found)
    rows = [row for landings in found.values() for row in landings]
    print(dict(Counter(f"{row.how}/{row.confidence}" for row in rows).most_common()))
    print(sum(row.reverted for row in rows), "reverted,", end=" ")
    print(sum(row.extent == "part" for row in rows), "in part")
    whole = list(filter(is_whole, rows))
    print_first_tags(clone, random.Random(1).sample(whole, min(options.tags, len(whole))), found)
    print_copies(clone, pulls, rows, options.copies)


if __name__ == "__main__":
    main()
