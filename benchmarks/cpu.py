"""CPU for the whole job on 150 copies of a real 1 MB page, beside two simpler spiders.

python -m benchmarks.cpu [ROUNDS [CHECKOUT]]: a checkout of another release is measured too.
"""

import re
import sys
import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import median

from benchmarks.usage import measure, measure_prcrawl
from tests.helpers.running import UNPACED, Output, crawl_words
from tests.helpers.shared import SHARED
from tests.standin import Repo, StandIn, pull

REPO = "ArcReel/ArcReel"
PAGES = 150
ROUNDS = int(sys.argv[1]) if len(sys.argv) > 1 else 3
OTHER = Path(sys.argv[2]).resolve() if len(sys.argv) > 2 else None


def site(count: int = PAGES) -> StandIn:
    page = (SHARED / "pages/pull/ArcReel__ArcReel__1817.html").read_bytes()
    numbers = range(1, count + 1)
    own_number = re.compile(rb"(?<![0-9a-f])1817(?![0-9a-f])")
    pages = {f"/{REPO}/pull/{n}": own_number.sub(b"%d" % n, page) for n in numbers}
    return StandIn(Repo(REPO, [pull(n, state="merged") for n in numbers]), pages=pages)


def rival(github: StandIn, takes: str, folder: Path) -> float:
    settings = UNPACED | {"TELNETCONSOLE_ENABLED": 0, "REMOTE_CONTROL_ENABLED": 0}
    arguments = {"prefix": f"{github.url}/{REPO}/pull/", "pages": PAGES, "takes": takes}
    words: list[object] = [sys.executable, "-m", "scrapy", "runspider"]
    words += [Path(__file__).with_name("rivals.py"), "-L", "INFO", "-O", "rows.jsonl"]
    for flag, pairs in (("-s", settings), ("-a", arguments)):
        words += [word for name, value in pairs.items() for word in (flag, f"{name}={value}")]
    return measure(words, folder).cpu


def main() -> None:
    seconds: dict[str, list[float]] = defaultdict(list)
    with site() as github:
        for _ in range(ROUNDS):
            with tempfile.TemporaryDirectory() as scratch:
                folder = Path(scratch)
                seconds["does nothing"].append(rival(github, "nothing", folder))
                seconds["meta and links only"].append(rival(github, "rows", folder))
                seconds["prcrawl"].append(measure_prcrawl(crawl_words(github, REPO), folder).cpu)
                assert len(Output(folder / "output" / REPO).selected) == PAGES
                if OTHER:
                    # `python -m` finds the package in the folder that it is started from.
                    words = crawl_words(github, REPO, output=folder / "other")
                    seconds["the other release"].append(measure_prcrawl(words, OTHER).cpu)
    plain = median(seconds["meta and links only"])
    for name, each in seconds.items():
        rounds = ", ".join(f"{value:.1f}" for value in each)
        print(f"{name:<22}{median(each):6.1f} s CPU ({rounds}){plain / median(each):6.1f}x")


if __name__ == "__main__":
    main()
