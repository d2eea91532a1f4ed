"""What small jobs cost on a large store: python -m benchmarks.large_store [FOLDER]

With a folder, the made-up stores are kept there for the next time.
"""

import sys
import tempfile
from pathlib import Path

from benchmarks.report import REPO, made_up_page
from benchmarks.usage import measure_prcrawl
from prcrawl.items import Gap
from prcrawl.store.database import Store
from prcrawl.store.pages import write_page
from tests.helpers.running import crawl_words
from tests.standin import Repo, StandIn, pull

SIZES = (1_000, 130_000)
SHARD_SIZES = (4_000, 16_000)


def fill(folder: Path, numbers: range) -> None:
    """Every third number is an issue, and every fourth pull request has a collapsed thread."""
    if (folder / "output").exists():
        return
    with Store(folder / "output" / REPO, write=True) as store, store.transaction() as db:
        for number in numbers:
            page = made_up_page(number)
            if number % 3 == 2:
                sql = "INSERT INTO absences VALUES (?, ?, ?, 'issue', '', NULL, 1, 1, 1)"
                db.execute(sql, (page.record.id, REPO, number))
                continue
            page.record.fetched_at = "2026-01-01T00:00:00Z"
            if number % 4 == 0:
                page.record.gaps, page.record.complete = [Gap("thread", "robots", "")], False
            write_page(db, page, 1)


def best(words: list[object], folder: Path, status: int = 0) -> float:
    return min(measure_prcrawl(words, folder, status).wall for _ in range(3))


def compare(job: str, sizes: tuple[int, int], seconds: list[float]) -> None:
    small, large = seconds
    print(
        f"{job}: {small:.2f} s at {sizes[0]:,}, {large:.2f} s at {sizes[1]:,}: {large / small:.1f}x"
    )


def main(root: Path) -> None:
    crawls, shows, shipped, reports = [], [], [], []
    with StandIn(Repo(REPO, [pull(1012, state="merged")])) as github:
        words = crawl_words(github, REPO, prs=1012)
        for size in SIZES:
            fill(folder := root / str(size), range(1, size + 1))
            # This first crawl has news, and writes the tables.
            measure_prcrawl(words, folder)
            crawls.append(best(words, folder))
            shows.append(best(["show", f"{REPO}#900"], folder))
            # With no clone it gives a partial answer, and says so by its exit status.
            shipped.append(best(["shipped", f"{REPO}#900"], folder, status=1))
    for size in SHARD_SIZES:
        fill(folder := root / f"shard-{size}", range(1, size + 1, 4))
        reports.append(best(["report", REPO], folder))
    compare("crawl of one unchanged pull request", SIZES, crawls)
    compare("show", SIZES, shows)
    compare("shipped", SIZES, shipped)
    compare("report on a shard", SHARD_SIZES, reports)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1] if sys.argv[1:] else scratch))
