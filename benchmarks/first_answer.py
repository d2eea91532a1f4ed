"""The requests before a user has an answer: python -m benchmarks.first_answer [NUMBERS ...]

At the default pace a request takes a second, so these are also the waiting times.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.large_project import BRANCH, REPO, large_project
from benchmarks.usage import measure_prcrawl
from prcrawl.times import duration
from tests.helpers.running import Output, crawl_words
from tests.standin import StandIn

# The share of the made-up project's numbers that are pull requests.
_PULLS = 0.7


def measure(numbers: int, folder: Path) -> None:
    repo = large_project(round(numbers * _PULLS), git := folder / "git")
    pulls = repo.newest_first("pull")
    fix = next(each["number"] for each in pulls if each["merged"] and len(each["labels"]) > 2)
    print(f"{max(repo.items):,} numbers, of which {len(pulls):,} are pull requests", flush=True)
    jobs: dict[str, tuple[dict[str, object], list[str]]] = {
        "first gate": (
            {"git": git, "branch": BRANCH},
            ["backports", REPO, "--branch", BRANCH, "--check"],
        ),
        "first shipped": ({"git": git, "prs": fix}, ["shipped", f"{REPO}#{fix}"]),
        "whole crawl with git": ({"git": git}, []),
        "whole crawl": ({}, []),
    }
    with StandIn(repo) as github:
        for name, (arguments, question) in jobs.items():
            (place := folder / name).mkdir()
            commands = filter(None, [crawl_words(github, REPO, **arguments), question])
            cpu = sum(measure_prcrawl(words, place).cpu for words in commands)
            requests = Output(place / "output" / REPO).report["requests"]
            github.requests.clear()
            print(
                f"  {name:<22}{requests:8,} requests, {duration(requests):>7}; {cpu:.0f} s of CPU",
                flush=True,
            )


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or ["3000"]):
        with tempfile.TemporaryDirectory() as scratch:
            measure(size, Path(scratch))
