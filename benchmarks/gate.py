"""Scores the release gate on the small cases of ../shared/gate: python -m benchmarks.gate"""

import argparse
import tempfile
from collections import Counter

from tests.helpers.gate_cases import judge, load_cases, outcome_of


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--part", choices=["open", "aside", "all"], default="all")
    parser.add_argument("--only", default="", help="cases whose kind or id holds this text")
    options = parser.parse_args()
    counts: dict[str, Counter[str]] = {"open": Counter(), "aside": Counter()}
    for case in load_cases():
        part = "aside" if case["is_set_aside"] else "open"
        if options.part not in (part, "all") or options.only not in case["kind"] + case["id"]:
            continue
        with tempfile.TemporaryDirectory() as folder:
            outcome = outcome_of(folder, case["input"])
        verdict = judge(case, outcome)
        counts[part].update(["cases", verdict])
        counts[part]["right in release 1"] += case["at_1f29832"] == "right"
        if verdict != "right":
            counts[part]["broken"] += case["at_1f29832"] == "right"
            print(f"{part} [{case['kind']}] {case['id']}: {verdict}")
            print(f"    expected {case['expected']}\n    got      {outcome}", flush=True)
    for part, count in counts.items():
        if count:
            print(part, dict(count))


if __name__ == "__main__":
    main()
