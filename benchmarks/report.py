"""Size, memory and load time of the report: python -m benchmarks.report [PULLS [FOLDER]]"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from prcrawl.items import Event, Evidence, Page, Pull, Relation, RelationKind
from prcrawl.relations.stated import marked_relations
from prcrawl.store.database import Store
from prcrawl.store.pages import write_page
from tests.report.test_html import QUIET
from tests.standin import fake_sha

REPO = "example/large"
BRANCHES = ("1.8.x", "1.9.x", "2.0.x", "2.1.x")


def made_up_page(number: int) -> Page:
    """Three commits, a merge and two references. Every tenth is a backport, and 500 refer to #1."""
    url = f"https://github.com/{REPO}/pull/{number}"
    title = f"Speed up the parser when the cache is cold, part {number}"
    shas = [fake_sha(number, each) for each in range(3)]
    is_backport = number % 10 == 0
    pull = Pull(
        id=f"{REPO}#{number}",
        url=url,
        repo=REPO,
        number=number,
        title=title,
        state="merged",
        author=f"author-{number % 50}",
        body="Some words of a description. " * 20,
        base_ref=BRANCHES[number // 10 % len(BRANCHES)] if is_backport else "main",
        merge_commit=fake_sha(number),
        commits=shas,
        complete=True,
    )
    events = [Event(kind="committed", target=f"{REPO}@{sha}", body=title) for sha in shas]
    page = Page(record=pull, events=events)
    page.relations = list(marked_relations(page))
    stated: list[tuple[RelationKind, int]] = [
        ("references", number + 1),
        ("references", 1 if number <= 500 else number // 2),
    ]
    for relation, target in stated + [("backport_of", number - 1)] * is_backport:
        evidence = [Evidence(url, f"#{target}", "description-link")]
        page.relations.append(
            Relation(
                source=pull.id, relation=relation, target=f"{REPO}#{target}", evidence=evidence
            )
        )
    return page


def measure(pulls: int, output: Path) -> None:
    with Store(output / REPO, write=True) as store, store.transaction() as db:
        for number in range(1, pulls + 1):
            write_page(db, made_up_page(number), 1)

    start = time.monotonic()
    words = [sys.executable, "-m", "prcrawl", "report", REPO, "--output", str(output)]
    *_, usage = os.wait4(subprocess.Popen(words).pid, 0)
    report = output / REPO / "report.html"
    print(f"write: {time.monotonic() - start:.1f} s, peak {usage.ru_maxrss / 1024:.0f} MB")
    print(f"file: {report.stat().st_size / 1e6:.1f} MB")

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        page = browser.new_page(offline=True)
        start = time.monotonic()
        page.goto(report.as_uri())
        page.wait_for_selector("tbody tr")
        print(f"load: {time.monotonic() - start:.2f} s")
        start = time.monotonic()
        page.get_by_role("searchbox").fill("part 77")
        print(f"first search: {time.monotonic() - start:.2f} s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(sys.argv[2] if len(sys.argv) > 2 else scratch).resolve()
        measure(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000, folder)
