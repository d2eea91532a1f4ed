"""secp256k1 in shards on three Scrapyd nodes, one killed and restarted, beside a single crawl."""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

from tests.helpers.running import User
from tests.helpers.scrapyd_nodes import copy_checkout, crawl_on_three_nodes, scrapyd_deploy
from tests.helpers.shared import SHARED
from tests.standin import load_repo


def main() -> int:
    repo = load_repo(SHARED / "repos/secp256k1.jsonl.gz", "bitcoin-core/secp256k1")
    with tempfile.TemporaryDirectory() as folder:
        egg = Path(folder, "prcrawl.egg")
        scrapyd_deploy(copy_checkout(Path(folder, "checkout")), "--build-egg", egg)
        trial = crawl_on_three_nodes(User(folder), repo, egg, kill_after=200)
        single, merged = trial.single.contents(), trial.merged.contents()
    print(trial.first + trial.second, end="")
    print(f"requests: {trial.requests:,}, against {len(trial.single.asked):,} for the single crawl")
    for table, rows in single.items():
        wanted, got = (Counter(map(json.dumps, each)) for each in (rows, merged[table]))
        lost, extra = wanted - got, got - wanted
        print(f"{table:<10}{len(rows):>8} rows{lost.total():>4} lost{extra.total():>4} extra")
        for sign, differing in (("-", lost), ("+", extra)):
            for row in list(differing)[:3]:
                print(f"  {sign} {row}")
    return int(single != merged)


if __name__ == "__main__":
    sys.exit(main())
