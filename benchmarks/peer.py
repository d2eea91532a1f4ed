"""prcrawl beside Perceval on secp256k1: what each costs, and how much of the data it returns.

A fact counts when the tool's output holds its key. That is GitHub's id, except for a commit or a
reference (the SHA or source) and a label event (the name), which have no id of their own on a
page. Either tool's `merged_at` and `closed_at` count as the merge and the last closing.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.usage import Usage, measure, measure_prcrawl
from tests.helpers.running import ROOT, Output, crawl_words
from tests.helpers.shared import SHARED
from tests.standin import TOKEN, Repo, StandIn, load_repo

PERCEVAL = "1.6.1"
CRAWLS = {
    "follow=none": {"follow": "none"},
    "default follow": {},
    "api, follow=none": {"source": "api", "follow": "none"},
}
# Notifications are on no page, and the data's `line-commented` events are empty.
UNCOUNTED = {"subscribed", "unsubscribed", "mentioned", "line-commented"}
NO_EVENTS = {"pull", "review_commented", "omitted_review"}
ROWS = {
    "pull requests": lambda kind: kind == "pull",
    "timeline events": lambda kind: kind not in NO_EVENTS,
    "  comments": lambda kind: kind == "commented",
    "  commits": lambda kind: kind == "committed",
    "  reviews": lambda kind: kind == "reviewed",
    "  force-pushes": lambda kind: kind == "head_ref_force_pushed",
    "  commit references": lambda kind: kind == "referenced",
    "  cross-references": lambda kind: kind == "cross_referenced",
    "review comments": lambda kind: kind == "review_commented",
    "reviews off the timeline": lambda kind: kind == "omitted_review",
}

Row = dict[str, Any]
Fact = tuple[int, str, str]  # a pull request's number, a kind and a key


@dataclass(frozen=True)
class Result:
    requests: int
    used: Usage
    facts: Counter[Fact]


def data_facts(repo: Repo) -> Iterator[Fact]:
    for item in repo.newest_first("pull"):
        number = item["number"]
        yield number, "pull", item["title"].strip()
        for event in item["timeline"]:
            if event["event"] not in UNCOUNTED:
                yield number, event["event"].replace("-", "_"), _data_key(event)
        for comment in item["review_comments"]:
            yield number, "review_commented", str(comment["id"])
        reviews = {comment.get("pull_request_review_id") for comment in item["review_comments"]}
        for key in reviews - {None} - {event.get("id") for event in item["timeline"]}:
            yield number, "omitted_review", str(key)


def _data_key(event: Row) -> str:
    match event["event"]:
        case "committed":
            return str(event["sha"])
        case "referenced":
            return event.get("commit_id") or str(event["id"])
        case "cross-referenced":
            return f"{event['source']['repo']}#{event['source']['number']}"
        case "labeled" | "unlabeled":
            return str(event["label"]["name"])
    return str(event["id"])


def _header_facts(repo: Repo, pull: Row) -> Iterator[Fact]:
    number = pull["number"]
    item = repo.items[number]
    yield number, "pull", (pull["title"] or "").strip()
    for kind in ("merged", "closed"):
        ids = [event["id"] for event in item["timeline"] if event["event"] == kind]
        if ids and pull[f"{kind}_at"] and pull[f"{kind}_at"] == item[f"{kind}_at"]:
            yield number, kind, str(ids[-1])


def _review_facts(number: int, key: object) -> Iterator[Fact]:
    """The data decides which of the two a review is."""
    return ((number, kind, str(key)) for kind in ("reviewed", "omitted_review"))


def perceval_facts(repo: Repo, path: Path) -> Iterator[Fact]:
    with path.open(encoding="utf-8") as lines:
        for record in (json.loads(line)["data"] for line in lines):
            number = record["number"]
            if "base" in record:
                yield from _header_facts(repo, record)
            yield from ((number, "committed", sha) for sha in record.get("commits_data", ()))
            for review in record.get("reviews_data", ()):
                yield from _review_facts(number, review["id"])
            for comment in record.get("review_comments_data", ()):
                yield number, "review_commented", str(comment["id"])
            for comment in record.get("comments_data", ()):
                yield number, "commented", str(comment["id"])


def prcrawl_facts(repo: Repo, output: Output) -> Iterator[Fact]:
    numbers = {}
    for pull in output.table("pulls"):
        numbers[pull["id"]] = pull["number"]
        yield from _header_facts(repo, pull)
    for event in output.table("events"):
        if not (number := numbers.get(event["item"])):
            continue
        if event["kind"] == "reviewed":
            yield from _review_facts(number, _prcrawl_key(event))
        else:
            yield number, event["kind"], _prcrawl_key(event)


def _prcrawl_key(event: Row) -> str:
    match event["kind"]:
        case "committed" | "referenced" | "cross_referenced" if event["target"]:
            return str(event["target"].rpartition("@")[2])
        case "labeled" | "unlabeled":
            return str(event["label"])
    return (event["anchor"] or "").removeprefix("discussion_r").rpartition("-")[2]


def install_perceval() -> Path:
    folder = ROOT / ".cache" / f"perceval-{PERCEVAL}"
    if not (folder / "bin/perceval").exists():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([folder / "bin/pip", "install", "-q", f"perceval=={PERCEVAL}"], check=True)
    return folder / "bin/perceval"


def run_perceval(program: Path, repo: Repo, category: str, folder: Path) -> Result:
    output = folder / f"{category}.jsonl"
    with StandIn(repo) as github:
        words = [program, "github", "--enterprise-url", github.url, "--category", category]
        words += ["--json-line", "--no-archive", *repo.name.split("/")]
        used = measure(words, folder, output)
    # Perceval goes on past some refusals, which would make the comparison unfair.
    if refused := [request.path for request in github.requests if request.status >= 400]:
        sys.exit(f"The stand-in refused Perceval: {refused[:5]}")
    return Result(len(github.requests), used, Counter(perceval_facts(repo, output)))


def run_prcrawl(repo: Repo, arguments: dict[str, str], folder: Path) -> Result:
    folder.mkdir()
    with StandIn(repo) as github:
        used = measure_prcrawl(crawl_words(github, repo.name, **arguments), folder)
    facts = Counter(prcrawl_facts(repo, Output(folder / "output" / repo.name)))
    return Result(len(github.requests), used, facts)


def in_turn(one: Result, other: Result) -> Result:
    first, second = one.used, other.used
    peak = max(first.megabytes, second.megabytes)
    used = Usage(first.cpu + second.cpu, first.wall + second.wall, peak)
    return Result(one.requests + other.requests, used, one.facts | other.facts)


def print_table(truth: Counter[Fact], results: dict[str, Result]) -> None:
    def line(name: str, total: str, cells: list[str]) -> None:
        print(f"{name:<25}{total:>8}" + "".join(f"{cell:>18}" for cell in cells))

    line("", "in data", list(results))
    line("requests", "", [f"{one.requests:,}" for one in results.values()])
    line("CPU", "", [f"{one.used.cpu:.1f} s" for one in results.values()])
    line("peak memory", "", [f"{one.used.megabytes:.0f} MB" for one in results.values()])
    for name, counts in ROWS.items():
        wanted = Counter({fact: times for fact, times in truth.items() if counts(fact[1])})
        if total := wanted.total():
            held = [(wanted & one.facts).total() for one in results.values()]
            line(name, f"{total:,}", [f"{count:,} {count / total:6.1%}" for count in held])
    print(f"\nPerceval {PERCEVAL}; '+ issues' adds a run with --category issue. The rest: prcrawl.")
    print(f"Timeline events are all but {', '.join(sorted(UNCOUNTED))}.")


def main() -> None:
    program = install_perceval()
    # From here on every child is held to loopback, and goes there directly.
    os.environ |= {"PYTHONPATH": str(ROOT / "tests/helpers/loopback"), "no_proxy": "*"}
    os.environ["GITHUB_TOKEN"] = TOKEN
    repo = load_repo(SHARED / "repos/secp256k1.jsonl.gz", "bitcoin-core/secp256k1")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        pulls = run_perceval(program, repo, "pull_request", folder)
        issues = run_perceval(program, repo, "issue", folder)
        results = {"Perceval": pulls, "+ issues": in_turn(pulls, issues)}
        for place, (name, arguments) in enumerate(CRAWLS.items()):
            results[name] = run_prcrawl(repo, arguments, folder / str(place))
    print_table(Counter(data_facts(repo)), results)


if __name__ == "__main__":
    main()
