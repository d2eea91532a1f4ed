"""The CPU of each command and of `prcrawl.load`, as a multiple of Python's own start.

    python -m benchmarks.commands [--other CHECKOUT] [--large ROOT OWNER/NAME NUMBER A..B BRANCH]

The small store is a crawl of a made-up project. A checkout of another release is measured on its
own crawl of that. The large store is one of yours, with a clone, and a copy of it is used.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from benchmarks.usage import measure, measure_prcrawl
from tests.helpers.git_project import project
from tests.helpers.running import ROOT, crawl_words
from tests.helpers.scrapyd_nodes import Node, copy_checkout, scrapyd_deploy
from tests.standin import StandIn

ROUNDS = 2


def commands(root: Path, repo: str, number: str, revs: str, branch: str) -> dict[str, list[object]]:
    """Return the words after `python` for each job."""
    jobs = {
        "show": f"show {repo}#{number}",
        "shipped": f"shipped {repo}#{number}",
        "notes": f"notes {repo} {revs}",
        "backports": f"backports {repo}",
        "backports --candidates": f"backports {repo} --candidates --branch {branch}",
        "runs": f"runs {repo}",
        "export": f"export {repo}",
        "report": f"report {repo}",
        "relink": f"relink {repo}",
    }
    words: dict[str, list[object]] = {"--help": ["-m", "prcrawl", "--help"]}
    for name, line in jobs.items():
        words[name] = ["-m", "prcrawl", *line.split(), "--output", root]
    words["prcrawl.load"] = ["-c", f"import prcrawl; prcrawl.load({repo!r}, {str(root)!r}).pulls"]
    words["merge"] = ["-m", "prcrawl", "merge", root, "--output", f"{root}-merged"]
    return words


def requesting(github: StandIn, node: Node, root: Path) -> dict[str, list[object]]:
    """Like `commands`, for those that make requests."""
    site = ["--base-url", github.url, "-s", "DOWNLOAD_DELAY=0", "-s", "AUTOTHROTTLE_ENABLED=0"]
    repos = node.folder / "repos.txt"
    repos.write_text("".join(f"o/r{number}\n" for number in range(40)))
    jobs = {
        "crawl, with no news": crawl_words(github, "o/r", git="clone", output=root),
        "check": ["check", "o/r", *site],
        "inspect": ["inspect", "o/r#3", *site],
        "schedule, 40 jobs": ["schedule", repos, "--node", node.url, f"-abase_url={github.url}"],
    }
    return {name: ["-m", "prcrawl", *words] for name, words in jobs.items()}


def cpu(words: list[object], checkout: Path, rounds: int = ROUNDS) -> float:
    """Python finds the package in the folder that it is started from."""
    return min(measure([sys.executable, *words], checkout).cpu for _ in range(rounds))


def main(opts: argparse.Namespace, scratch: Path) -> None:
    git = project(scratch / "site")
    small = ("o/r", "3", "v1.0..v2.0", "1.x")
    columns = {"small": (ROOT, commands(scratch / "small", *small), ROUNDS)}
    if opts.other:
        columns["other"] = (opts.other, commands(scratch / "other", *small), ROUNDS)
    egg = scratch / "prcrawl.egg"
    scrapyd_deploy(copy_checkout(scratch / "checkout"), "--build-egg", egg)
    with StandIn(git.repo) as github, Node(scratch / "node").install(egg) as node:
        node.ready()
        for name, (checkout, jobs, _) in columns.items():
            words = crawl_words(github, "o/r", git="clone", output=scratch / name)
            measure_prcrawl(words, checkout)
            jobs |= requesting(github, node, scratch / name)
        if opts.large:
            root, repo, *question = opts.large
            shutil.copytree(Path(root, repo), scratch / "large" / repo)
            columns["large"] = (ROOT, commands(scratch / "large", repo, *question), 1)
        print_table(columns)


def print_table(columns: dict[str, tuple[Path, dict[str, list[object]], int]]) -> None:
    start = cpu(["-c", "pass"], ROOT, rounds=10)
    print(f"Python starts in {start:.3f} s.\n{'':24}{''.join(map('{:>18}'.format, columns))}")
    for job in columns["small"][1]:
        print(f"{job:24}", end="")
        for checkout, words_by_job, rounds in columns.values():
            if job in words_by_job:
                seconds = cpu(words_by_job[job], checkout, rounds)
                print(f"{seconds:9.2f} s{seconds / start:6.0f}x", end="", flush=True)
        print()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("--other", type=Path)
    parser.add_argument("--large", nargs=5)
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
