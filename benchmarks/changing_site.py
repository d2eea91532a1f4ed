"""The changing site of the tests, for many seeds: python -m benchmarks.changing_site [SEEDS]"""

import sys
import tempfile
from collections import Counter
from itertools import product

from tests.helpers.changing_site import SELECTIONS, check_changing_site
from tests.helpers.running import User


def main(seeds: int = 10) -> None:
    counts: Counter[str] = Counter()
    for source, selection, seed in product(("html", "api"), SELECTIONS, range(1, seeds + 1)):
        with tempfile.TemporaryDirectory() as folder:
            try:
                passed, failed = check_changing_site(User(folder), source, selection, seed, 4)
                counts.update({"histories right": 1, "disturbed runs with exit 0": passed})
                counts["disturbed runs with exit 1"] += failed
            except AssertionError as error:
                counts["histories wrong"] += 1
                print(f"{source} {selection} {seed}: {str(error)[-700:]}", flush=True)
    print(dict(counts))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
