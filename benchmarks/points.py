"""All of secp256k1 through the API. It fails on a wrong field, or above 1.15 points a pull."""

import sys
import tempfile

from tests.helpers.data_fields import compare_with_data
from tests.helpers.running import User
from tests.helpers.shared import SHARED
from tests.standin import TOKEN, StandIn, load_repo


def main() -> int:
    repo = load_repo(SHARED / "repos/secp256k1.jsonl.gz", "bitcoin-core/secp256k1")
    with StandIn(repo) as github, tempfile.TemporaryDirectory() as folder:
        user = User(folder)
        user.env["GITHUB_TOKEN"] = TOKEN
        output = user.crawl(github, repo.name, source="api")
        read, served = len(output.selected), len(repo.newest_first("pull"))
        incomplete = sum(not pull["complete"] for pull in output.pulls.values())
        compared, wrong = compare_with_data(repo, output)
    print(f"{compared.total():,} values compared with the data, {len(wrong)} wrong: {wrong[:5]}")
    print(", ".join(f"{name} {count:,}" for name, count in compared.items()))
    print(f"{read} of {served} pull requests, {incomplete} incomplete")
    print(f"{github.points} points, {github.points / read:.2f} for each")
    return int(read != served or incomplete > 0 or bool(wrong) or github.points > 1.15 * read)


if __name__ == "__main__":
    sys.exit(main())
