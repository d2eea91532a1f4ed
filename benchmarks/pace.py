"""A paced crawl that gets a 429 after every 60 requests, beside one that is never refused."""

import sys
import tempfile
from itertools import count

from tests.helpers.running import User
from tests.standin import Reply, Repo, StandIn, pull

PULLS, PERIOD, DELAY, LIMIT = 300, 60, 0.05, 1.3
SETTINGS = {
    "DOWNLOAD_DELAY": DELAY,
    "AUTOTHROTTLE_ENABLED": 1,
    "AUTOTHROTTLE_START_DELAY": DELAY,
    "CONCURRENT_REQUESTS_PER_DOMAIN": 1,
    "PRCRAWL_BLOCK_WAIT": 1,
}


def measure(refusal: Reply | None) -> tuple[float, float]:
    """The seconds from the first request to the last, and how many of them were waits."""
    turns = count(1)

    def intercept(request, respond):
        return refusal if refusal and next(turns) % (PERIOD + 1) == 0 else respond()

    repo = Repo("o/r", map(pull, range(1, PULLS + 1)))
    with tempfile.TemporaryDirectory() as folder, StandIn(repo, intercept=intercept) as github:
        output = User(folder).crawl(github, "o/r", follow="none", settings=SETTINGS)
        assert len(output.selected) == PULLS
        return github.requests[-1].time - github.requests[0].time, output.report["waits"]["seconds"]


def main() -> int:
    pace, _ = measure(None)
    print(f"{'never refused':<22}{pace:6.1f} s")
    ratios = []
    for name, headers in {
        "with Retry-After": {"Retry-After": "1"},
        "without Retry-After": {},
    }.items():
        seconds, waits = measure(Reply(429, headers))
        ratios.append((seconds - waits) / pace)
        print(
            f"{name:<22}{seconds:6.1f} s = {ratios[-1]:.2f} times the pace + {waits:g} s of waits"
        )
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
