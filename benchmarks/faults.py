"""secp256k1 with a tenth of the responses faulty and ten SIGKILLs, beside a clean crawl."""

import json
import sys
import tempfile
from collections import Counter

from tests.helpers.fault_injection import go_through
from tests.helpers.running import User
from tests.helpers.shared import SHARED
from tests.standin import load_repo


def main() -> int:
    repo = load_repo(SHARED / "repos/secp256k1.jsonl.gz", "bitcoin-core/secp256k1")
    with tempfile.TemporaryDirectory() as folder:
        ordeal = go_through(User(folder), repo, kills=10)
        clean, disturbed = ordeal.clean.contents(), ordeal.disturbed.contents()
    faults = {name: count for name, count in ordeal.faults.served.items() if name}
    print(f"{sum(faults.values())} faults in {ordeal.requests} responses: {faults}")
    print(f"{ordeal.kills} kills, then {ordeal.runs_to_finish} run(s) to exit 0")
    print(f"requests: {ordeal.requests / len(ordeal.clean.asked):.2f} times the clean crawl's")
    for table, rows in clean.items():
        wanted, got = (Counter(map(json.dumps, each)) for each in (rows, disturbed[table]))
        lost, extra = (wanted - got).total(), (got - wanted).total()
        print(f"{table:<10}{len(rows):>8} rows{lost:>4} lost{extra:>4} extra")
    return int(clean != disturbed)


if __name__ == "__main__":
    sys.exit(main())
