"""Whole crawls of real pages and real data."""

import json
import os

import pytest

from tests.helpers.real_site import real_pages
from tests.helpers.running import Output
from tests.helpers.shared import shared_path
from tests.standin import ALLOW_ALL, Repo, StandIn, cuda_python, load_repo, pull, shown_events

SECP = "bitcoin-core/secp256k1"


@pytest.mark.parametrize(
    ("repo", "number", "causes", "status"),
    [
        ("ArcReel/ArcReel", 1817, {"robots"}, 0),
        ("DashFin-FarDb/financial-asset-relationship-db", 181, {"robots", "http"}, 1),
        ("department-of-veterans-affairs/vets-api", 23158, set(), 0),
        ("synapseSRC/synapseDevFork", 170, set(), 0),
        ("vlakir/SK24mapper", 16, set(), 0),
        ("OctoLinker/testrepo", 1, set(), 0),
    ],
)
def test_a_real_page_reaches_the_feeds(user, repo, number, causes, status):
    pages, entries = real_pages()
    with StandIn(pages=pages) as github:
        feeds = ("-O", "prs.json", "-O", "feeds/%(table)s.jsonl")
        output = user.crawl(github, repo, *feeds, prs=number, status=status)
    tables = Output(user.folder / "feeds")
    assert tables.table("links") == output.table("links") != []
    assert tables.table("meta") == output.table("meta") != []
    expected = entries[f"/{repo}/pull/{number}"]["expected"]
    (record,) = json.loads((user.folder / "prs.json").read_bytes())
    assert record.items() >= output.pulls[number].items()
    assert record["events"] == output.events(number)
    assert ("draft" if record["draft"] else record["state"]) == expected["state"]
    for name in ("title", "author", "base_ref", "head_ref", "labels", "merge_commit"):
        assert record[name] == expected[name]
    assert record["commits"] == expected["commit_shas"]
    assert {gap["cause"] for gap in record["gaps"]} == causes
    assert record["complete"] == (not causes)
    assert output.report["unknown_events"] == 0
    # This server has no list page, so the pull request's own is read again to check the repository.
    checks = output.asked.count(f"/{repo}/pulls") - 1
    assert output.asked.count(f"/{repo}/pull/{number}") == 1 + checks <= 4
    assert not [path for path in output.asked if "tab=" in path or "/commits/" in path]


def test_a_real_thread_is_fetched_where_robots_txt_allows_it(user):
    pages, _ = real_pages()
    thread = next(body for path, body in pages.items() if "/threads/" in path)
    del pages["/robots.txt"]

    def threads(request, respond):
        if "/threads/" in request.path:
            github.pages[request.path] = thread
        return respond()

    with StandIn(pages=pages, robots=ALLOW_ALL, intercept=threads) as github:
        output = user.crawl(github, "ArcReel/ArcReel", prs=1817, follow="none", status=None)
    (comment,) = (e for e in output.events(1817) if e["anchor"] == "discussion_r3819764962")
    assert (comment["actor"], comment["resolved"]) == ("coderabbitai[bot]", True)


def test_a_real_list_leads_to_the_newest(user):
    pages, _ = real_pages()
    repo = Repo("skyoxu/gametp", [pull(n) for n in range(30, 42)])
    with StandIn(repo, pages=pages) as github:
        output = user.crawl(github, "skyoxu/gametp", limit=3)
    assert output.selected == [39, 40, 41]
    assert "has 39 pull requests, 11 of them open" in output.log


def test_secp256k1_gives_every_event_once(user):
    """A slice with the longest timeline, or all 1,310 with WHOLE_REPOS=1."""
    numbers = None if os.environ.get("WHOLE_REPOS") else range(500, 640)
    repo = load_repo(shared_path("repos/secp256k1.jsonl.gz"), SECP, numbers)
    with StandIn(repo, robots=ALLOW_ALL) as github:
        output = user.crawl(github, SECP)
    read = {}
    for event in output.table("events"):
        if event["kind"] != "commits_pushed":
            read.setdefault(event["item"], []).append(event)
    pulls = {n: item for n, item in repo.items.items() if item["type"] == "pull"}
    assert output.selected == sorted(pulls)
    assert all(record["complete"] for record in output.pulls.values())
    pages = [path for path in output.asked if path != f"/{SECP}/pulls"]
    assert len(set(pages)) == len(pages)
    for number, item in pulls.items():
        shown = shown_events(repo, item, threads_loaded=True)
        events = read.get(f"{SECP}#{number}", [])
        assert len(events) == len(shown), number
        for event, expected in zip(events, shown, strict=True):
            assert {name: event[name] for name in expected} == expected, number


def test_pages_modelled_on_the_dumps(user):
    repo = cuda_python()
    # Naming them spares a search through three thousand unused numbers.
    numbers = ",".join(str(item["number"]) for item in repo.newest_first("pull"))
    with StandIn(repo) as github:
        output = user.crawl(github, repo.name, prs=numbers)
    merged = {
        number: (len(output.pulls[number]["commits"]), output.pulls[number]["merge_commit"][:7])
        for number in (323, 969, 1821, 2118, 2792)
    }
    assert merged == {
        323: (11, "7ffb964"),
        969: (3, "9922034"),
        1821: (6, "73ab82f"),
        2118: (6, "2957595"),
        2792: (4, "7b89d2c"),
    }
    assert ("#969", "closes", "#962") in output.edges("closes")
    referring = {source for source, _, target in output.edges("references") if target == "#1821"}
    assert {source for source in referring if "#" in source} == {"#1831", "#2010", "#2104"}
