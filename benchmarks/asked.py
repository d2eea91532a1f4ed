"""Requests on secp256k1, which are what a polite crawl's time is made of."""

import tempfile

from tests.helpers.running import User
from tests.helpers.shared import SHARED
from tests.standin import StandIn, load_repo


def main() -> None:
    repo = load_repo(SHARED / "repos/secp256k1.jsonl.gz", "bitcoin-core/secp256k1")
    numbers = max(repo.items)
    with StandIn(repo) as github, tempfile.TemporaryDirectory() as folder:
        user = User(folder)
        for name, arguments in (
            ("follow=none", {"follow": "none", "output": "alone"}),
            ("default follow", {}),
            ("second run", {}),
        ):
            asked = user.crawl(github, repo.name, **arguments).asked
            repeats = len(asked) - len(set(asked))
            share = len(asked) / numbers
            print(f"{name:<16}{len(asked):6} requests, {share:.2f} a number, {repeats} twice")


if __name__ == "__main__":
    main()
