"""Scores the backport matrix on Bitcoin Core, from pages alone: python -m benchmarks.bitcoin

The truth is the `Github-Pull:` trailers in the commits of merged release-branch pull requests.
"""

import gzip
import json
import re
import tempfile
from collections import Counter

from prcrawl.store.database import Store
from tests.helpers.histories import matrix_of
from tests.helpers.running import User
from tests.helpers.shared import shared_path
from tests.standin import StandIn, load_repo

REPO, TRUNK = "bitcoin/bitcoin", "master"
_TRAILER = re.compile(r"^Github-Pull: *(?:(?:bitcoin/)?bitcoin)?#?(\d+)", re.I | re.M)
# With these the matrix knows that the original reached the branch.
_FOUND = ("merged", "partial", "reverted", "owed")


def true_pairs(pulls: list[dict]) -> set[tuple[int, str]]:
    return {
        (int(number), pull["base"]["ref"])
        for pull in pulls
        if pull["merged"] and pull["base"]["ref"] != TRUNK
        for event in pull["timeline"]
        if event["event"] == "committed"
        for number in _TRAILER.findall(event["message"])
    }


def main() -> None:
    path = shared_path("repos/bitcoin-backports.jsonl.gz")
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        pulls = [json.loads(line) for line in lines]
    numbers = ",".join(str(pull["number"]) for pull in pulls)
    with tempfile.TemporaryDirectory() as folder, StandIn(load_repo(path, REPO)) as github:
        output = User(folder).crawl(github, REPO, prs=numbers, follow="none")
        with Store(output.folder) as store:
            matrix = matrix_of(store)
    cells = {
        (int(row.id.partition("#")[2]), branch): cell
        for row in matrix.rows
        if row.id.startswith(f"{REPO}#")
        for branch, cell in row.cells.items()
    }
    truth = true_pairs(pulls)
    statuses = {pair: cells[pair].status if pair in cells else "no cell" for pair in sorted(truth)}
    for pair, status in statuses.items():
        if status != "merged":
            print(f"trailer {pair}: {status}")
    further = sorted(pair for pair in cells.keys() - truth if cells[pair].status == "merged")
    for pair in further:
        print(f"no trailer {pair}: merged by {', '.join(cells[pair].backports)}")
    found = sum(status in _FOUND for status in statuses.values())
    print(f"found {found} of {len(truth)} pairs ({found / len(truth):.3f})")
    print(f"{dict(Counter(statuses.values()))}, and {len(further)} further merged cells to read")


if __name__ == "__main__":
    main()
