"""What the feeds of a night with ten changes cost: python -m benchmarks.changes"""

import shutil
import tempfile
from pathlib import Path

from benchmarks.report import REPO, made_up_page
from benchmarks.usage import measure_prcrawl
from prcrawl.store.database import Store
from prcrawl.store.pages import write_page
from tests.helpers.running import crawl_words
from tests.standin import Repo, StandIn, pull

SIZES = (1_000, 10_000)
FEEDS = ("-O", "feeds/%(table)s.jsonl")


def measure(size: int, folder: Path) -> None:
    with Store(folder / "output" / REPO, write=True) as store, store.transaction() as db:
        for number in range(1, size + 1):
            page = made_up_page(number)
            page.record.fetched_at = "2026-01-01T00:00:00Z"
            write_page(db, page, 1)
    repo = Repo(REPO, [pull(number, state="merged") for number in range(601, 611)])
    with StandIn(repo) as github:
        options = {"prs": "601-610", "follow": "none", "refresh": "all"}
        plain = crawl_words(github, REPO, **options)
        fed = crawl_words(github, REPO, *FEEDS, emit="changes", **options)
        whole = measure_prcrawl(fed, folder)
        for item in repo.items.values():
            item["title"] += ", again"
        shutil.copytree(folder / "output", folder / "plain/output")
        without, with_feeds = measure_prcrawl(plain, folder / "plain"), measure_prcrawl(fed, folder)
    delivered = (folder / "feeds/pulls.jsonl").read_bytes().count(b"\n")
    print(
        f"{size:,} pull requests: {delivered} delivered, for {with_feeds.cpu / without.cpu:.2f}x "
        f"the CPU of {without.cpu:.1f} s; feeds of all rows take {whole.megabytes:.0f} MB"
    )


if __name__ == "__main__":
    for size in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            measure(size, Path(scratch))
