"""Precision and recall of `prcrawl.relations.read` on labelled cases, beside a naive baseline.

python -m benchmarks.relations [CASES.jsonl] [--errors development|held-out|all]
"""

import argparse
import hashlib
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from prcrawl.relations import read

CASES = Path(__file__).resolve().parents[2] / "shared" / "relations" / "cases.jsonl"
RELATIONS = ("backport_of", "reverts", "closes")
PARTS = ("development", "held-out", "all")

Case = dict[str, Any]
Link = tuple[str, str]  # relation and target
Reader = Callable[[Case], set[Link]]

_REFERENCE = (
    r"(?:https://github\.com/(?P<url>[\w.-]+/[\w.-]+)/(?:pull|issues)/|(?P<repo>[\w.-]+/[\w.-]+)?#)"
    r"(?P<number>\d+)"
)
_FIRST_ON_LINE = rf".*?(?:{_REFERENCE}|\b(?P<sha>[0-9a-f]{{7,40}})\b)"
_NAIVE = {
    "backport_of": rf"(?:backport|cherry[- ]pick){_FIRST_ON_LINE}",
    "reverts": rf"revert{_FIRST_ON_LINE}",
    "closes": rf"\b(?:close[sd]?|fix(?:e[sd])?|resolve[sd]?):?\s+{_REFERENCE}",
}


@dataclass
class Score:
    right: int = 0
    wrong: int = 0
    missed: int = 0

    @property
    def precision(self) -> float:
        return self.right / max(self.right + self.wrong, 1)

    @property
    def recall(self) -> float:
        return self.right / max(self.right + self.missed, 1)


def load(path: Path) -> list[Case]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def is_held_out(repo: str) -> bool:
    """About a third of the repositories, by a rule that knows nothing of their cases."""
    return int(hashlib.sha256(repo.lower().encode()).hexdigest(), 16) % 3 == 0


def cases_of(part: str, cases: Iterable[Case]) -> list[Case]:
    return [c for c in cases if part == "all" or is_held_out(c["repo"]) == (part == "held-out")]


def _target(repo: str, number: object, sha: str | None) -> str:
    return (f"{repo}@{sha}" if sha else f"{repo}#{number}").lower()


def by_rules(case: Case) -> set[Link]:
    inputs = ("repo", "number", "title", "body", "base", "head", "labels", "sha")
    return {
        (found.relation, found.target.lower()) for found in read(*(case[key] for key in inputs))
    }


def by_baseline(case: Case) -> set[Link]:
    text = f"{case['title']}\n{case['body'] or ''}"
    return {
        (
            relation,
            _target(m["url"] or m["repo"] or case["repo"], m["number"], m.groupdict().get("sha")),
        )
        for relation, pattern in _NAIVE.items()
        for m in re.finditer(pattern, text, re.IGNORECASE)
    }


def _same(one: Link, other: Link) -> bool:
    shorter, longer = sorted((one[1], other[1]), key=len)
    return one[0] == other[0] and (longer.startswith(shorter) if "@" in shorter else one == other)


def compare(case: Case, reader: Reader) -> tuple[list[Link], list[Link], list[Link]]:
    """The links that are right, wrong and missed."""
    found = reader(case)
    expected = [
        (link["relation"], _target(link["repo"], link.get("number"), link.get("sha")))
        for link in case["expected"]
    ]
    right = [link for link in expected if any(_same(link, other) for other in found)]
    wrong = [link for link in sorted(found) if not any(_same(link, other) for other in expected)]
    return right, wrong, [link for link in expected if link not in right]


def score(cases: Iterable[Case], reader: Reader) -> dict[str, Score]:
    scores = {relation: Score() for relation in RELATIONS}
    for case in cases:
        right, wrong, missed = compare(case, reader)
        for relation, total in scores.items():
            total.right += sum(kind == relation for kind, _ in right)
            total.wrong += sum(kind == relation for kind, _ in wrong)
            total.missed += sum(kind == relation for kind, _ in missed)
    return scores


def print_table(cases: list[Case]) -> None:
    for part in PARTS:
        chosen = cases_of(part, cases)
        print(f"{part}: {len(chosen)} cases of {len({c['repo'] for c in chosen})} repositories")
        print("  relation     right wrong missed  precision recall  baseline precision recall")
        baseline = score(chosen, by_baseline)
        for relation, ours in score(chosen, by_rules).items():
            naive = baseline[relation]
            print(
                f"  {relation:12} {ours.right:5} {ours.wrong:5} {ours.missed:6}"
                f" {ours.precision:10.3f} {ours.recall:6.3f}"
                f" {naive.precision:19.3f} {naive.recall:6.3f}"
            )


def print_errors(cases: list[Case]) -> None:
    for case in cases:
        _, wrong, missed = compare(case, by_rules)
        for verdict, links in (("wrong", wrong), ("missed", missed)):
            for relation, target in links:
                print(f"{case['id']} ({case['convention']}): {verdict} {relation} {target}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Score the reading of relations from text.")
    parser.add_argument("cases", nargs="?", type=Path, default=CASES)
    parser.add_argument("--errors", choices=PARTS, help="list the errors in this part instead")
    options = parser.parse_args()
    if not options.cases.is_file():
        parser.error(f"there is no file of labelled cases at {options.cases}")
    if options.errors:
        print_errors(cases_of(options.errors, load(options.cases)))
    else:
        print_table(load(options.cases))


if __name__ == "__main__":
    main()
