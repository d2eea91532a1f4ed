"""Each forecast that a crawl of secp256k1 prints, beside the requests that it then made.

python -m benchmarks.forecast [CLONE]: with the path of its clone, a crawl with git is tried too.
"""

import re
import sys
import tempfile
from pathlib import Path

from tests.helpers.running import User
from tests.helpers.shared import SHARED
from tests.standin import TOKEN, StandIn, load_repo

CRAWLS: list[dict[str, object]] = [
    {"limit": 20},
    {"limit": 20, "follow": "none"},
    {"limit": 100},
    {"limit": 50, "state": "merged"},
    {"state": "open"},
    {"since": "2025-01-01"},
    {"until": "2015-06-30"},
    {"prs": "500-700"},
    {"prs": 1471},
    {"prs": 1471, "depth": 3},
    {"limit": 100, "source": "api"},
    {"since": "2025-01-01", "source": "api"},
    {"follow": "none"},
    {"output": "whole"},
    {"output": "whole"},
]


def main(clone: Path | None) -> None:
    repo = load_repo(SHARED / "repos/secp256k1.jsonl.gz", "bitcoin-core/secp256k1")
    repo.git_dir = clone
    with StandIn(repo) as github, tempfile.TemporaryDirectory() as folder:
        user = User(folder)
        user.env["GITHUB_TOKEN"] = TOKEN
        for place, arguments in enumerate([*CRAWLS, *[{"git": clone}] * bool(clone)]):
            given = {"output": place} | arguments
            output = user.crawl(
                github, repo.name, status=None, **given | {"output": str(given["output"])}
            )
            made = output.report["requests"]
            forecasts = [
                f"{bound} {count} ({int(count.replace(',', '')) / made - 1:+.0%})"
                for bound, count in re.findall(r"orecast: (about|at least) ([\d,]+)", output.log)
            ]
            name = " ".join(f"{key}={value}" for key, value in arguments.items())
            print(f"{name[:26]:<28}{made:5} made; {', '.join(forecasts)}", flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve() if sys.argv[1:] else None)
