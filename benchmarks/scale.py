"""Time and memory of each command at 1,000 and 10,000 pull requests, and of one long timeline."""

import tempfile
from pathlib import Path

from benchmarks import cpu
from benchmarks.large_project import REPO, large_project
from benchmarks.usage import Usage, measure_prcrawl
from tests.helpers.running import crawl_words
from tests.standin import Repo, StandIn, comment, commit, pull, synthetic_repo


def repo_with_backports(pulls: int) -> Repo:
    """Every tenth pull request backports the one before, and every twentieth asks in vain."""
    repo = synthetic_repo(REPO, pulls, seed=1)
    items = repo.newest_first("pull")
    for place in range(0, len(items) - 2, 10):
        backport, original, other = items[place : place + 3]
        branch = f"{place % 4}.x"
        backport["base"] |= {"ref": branch, "label": f"example:{branch}"}
        backport["body"] = f"Backport of #{original['number']}."
        for item in (original, other) if place % 20 else (original,):
            item["labels"].append({"name": f"backport {branch}", "color": "ededed"})
    return repo


def each_command(pulls: int) -> dict[str, Usage]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with StandIn(repo_with_backports(pulls)) as github:
            commands = {
                "crawl": crawl_words(github, REPO),
                "second run": crawl_words(github, REPO),
                "export": ["export", REPO, "--table", "events", "-o", "events.csv"],
                "merge": ["merge", "output", "--output", "merged"],
                "backports": ["backports", REPO],
                "report": ["report", REPO],
            }
            used = {name: measure_prcrawl(words, folder) for name, words in commands.items()}
        with StandIn(large_project(pulls, git := folder / "git")) as github:
            words = crawl_words(github, REPO, git=git, output="with git")
            used["with git"] = measure_prcrawl(words, folder)
        for name, pattern in (("tables", "*.jsonl"), ("store", "*.sqlite")):
            size = sum(path.stat().st_size for path in (folder / "output" / REPO).glob(pattern))
            print(f"{pulls:,} pull requests: {name} {size / pulls / 1000:.0f} kB each", flush=True)
        return used


def long_timeline(events: int) -> Usage:
    timeline = [commit(), *(comment(f"Remark {n}, after #1.") for n in range(events - 1))]
    with (
        tempfile.TemporaryDirectory() as scratch,
        StandIn(Repo(REPO, [pull(1, timeline=timeline)])) as github,
    ):
        return measure_prcrawl(crawl_words(github, REPO, prs=1), Path(scratch))


def real_pages(count: int) -> Usage:
    with tempfile.TemporaryDirectory() as scratch, cpu.site(count) as github:
        return measure_prcrawl(crawl_words(github, cpu.REPO), Path(scratch))


def main() -> None:
    small, large = each_command(1_000), each_command(10_000)
    for name, one in small.items():
        ten = large[name]
        print(
            f"{name:<12}CPU {one.cpu:5.1f} s to {ten.cpu:5.1f} s ({ten.cpu / one.cpu:4.1f}x)"
            f"  elapsed {ten.wall / one.wall:4.1f}x  peak {one.megabytes:3.0f} MB to "
            f"{ten.megabytes:3.0f} MB ({ten.megabytes / one.megabytes:.2f}x)"
        )
    few, many = real_pages(100).megabytes, real_pages(1_000).megabytes
    print(f"100 and 1,000 real pages: peak {few:.0f} MB to {many:.0f} MB ({many / few:.2f}x)")
    # The least of three, since start-up is most of a short run and varies.
    start_up, long, longer = (
        min(long_timeline(events).cpu for _ in range(3)) for events in (1, 5_000, 20_000)
    )
    print(
        f"one pull request: 5,000 events {long:.1f} s, 20,000 events {longer:.1f} s, "
        f"{(longer - start_up) / (long - start_up):.1f}x without start-up"
    )


if __name__ == "__main__":
    main()
