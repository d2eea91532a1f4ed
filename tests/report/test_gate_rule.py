"""The gate's rule, on stores that are written by hand, with the edges given and no crawl."""

import random
from dataclasses import replace

import pytest

from prcrawl.items import Event, Evidence, Landing, Page, Pull, Relation
from prcrawl.report.backports import ANY, backport_matrix, count_cells
from prcrawl.report.backports.gate import check
from prcrawl.store.database import Store
from prcrawl.store.pages import write_page

WANTED = ["backport 1.x"]


def sha(number):
    return f"{number:x}".rjust(40, "a")


def pr(number, base="main", state="merged", events=(), landings=None, **fields):
    record = Pull(
        id=f"o/r#{number}",
        url=f"https://github.com/o/r/pull/{number}",
        repo="o/r",
        number=number,
        state=state,
        base_ref=base,
        default_branch="main",
        merged_at=f"2025-01-{number:02}T00:00:00Z" if state == "merged" else None,
        fetched_at="2025-02-01T00:00:00Z",
        landings_complete=None if landings is None else True,
        **fields,
    )
    return Page(record=record, events=list(events), landings=list(landings or ()))


def landing(branch, number, how="merged", **fields):
    return Landing(branch=branch, commits=[sha(number)], how=how, **fields)


def edge(source, relation, target, branch, state="merged", rule="stated", **fields):
    return Relation(
        source=f"o/r#{source}" if isinstance(source, int) else f"o/r@{source}",
        relation=relation,
        target=f"o/r#{target}",
        branch=branch,
        state=state,
        evidence=[Evidence("https://github.com/o/r", "words", rule)],
        **fields,
    )


def copy(source, target, branch="1.x", state="merged", **fields):
    return edge(source, "backport_of", target, branch, state, **fields)


def revert(source, target, branch="main", state="merged", **fields):
    return edge(source, "reverts", target, branch, state, **fields)


class GivenEdges(list):
    def of_kind(self, *relations):
        return [each for each in self if each.relation in relations]


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    """Return a function from pages and edges to their matrix. The numbers between are filled."""
    with Store(tmp_path_factory.mktemp("rule"), write=True) as store:
        store.repo, store.pulls_on_site, store.highest_number = "o/r", 8, 8

        def matrix_of(*things):
            pages = {n: pr(n, state="closed") for n in range(1, 9)}
            pages |= {each.record.number: each for each in things if isinstance(each, Page)}
            for page in pages.values():
                write_page(store.db, page, 1)
            edges = GivenEdges(each for each in things if isinstance(each, Relation))
            return backport_matrix(store, edges)

        yield matrix_of


def cells_of(matrix):
    return next((row.cells for row in matrix.rows if row.id == "o/r#1"), {})


ASKED = pr(1, labels=WANTED)
COPIED = [pr(2, "1.x"), copy(2, 1)]
REVERTED = [pr(3), revert(3, 1)]
REVERT_COPIED = [pr(4, "1.x"), copy(4, 3)]
RELANDED = [pr(3), revert(3, 1, state="reverted"), pr(5), revert(5, 3)]
STAGED = [pr(3, "tmp/next"), copy(3, 1, "tmp/next")]
REMOVED = [Event(kind=kind, label=WANTED[0], actor="ann") for kind in ("labeled", "unlabeled")]
ON_TRUNK = landing("main", 1)


def with_git(*landings, labels=WANTED):
    return pr(1, labels=labels, landings=[ON_TRUNK, *landings])


# Each has its pages and edges, the status of #1 on 1.x, and whether the gate passes.
CASES = {
    "a part": ([ASKED, pr(2, "1.x"), copy(2, 1, extent="part")], "partial", False),
    "a whole copy of a part": (
        [ASKED, pr(2, "2.x"), copy(2, 1, "2.x", extent="part"), pr(3, "1.x"), copy(3, 2)],
        "partial",
        False,
    ),
    "a copy reverted in part": (
        [ASKED, *COPIED, revert(3, 2, "1.x", extent="part")],
        "partial",
        False,
    ),
    "reverted before any copy": ([ASKED, *REVERTED], None, True),
    "reverted in part": ([ASKED, pr(3), revert(3, 1, extent="part")], "missing", False),
    "a revert that is still open": ([ASKED, revert(3, 1, state="open")], "missing", False),
    "reverted on another branch": ([ASKED, revert(3, 1, "2.x")], "missing", False),
    "reverted after a copy": ([ASKED, *COPIED, *REVERTED], "owed", False),
    "owed without a request": ([pr(1), *COPIED, *REVERTED], "owed", False),
    "owed for a part": ([pr(1), copy(2, 1, extent="part"), *REVERTED], "owed", False),
    "owed across a renamed trunk": ([pr(1, "master"), *COPIED, *REVERTED], "owed", False),
    "the revert's copy is open": (
        [ASKED, *COPIED, *REVERTED, copy(4, 3, state="open")],
        "owed",
        False,
    ),
    "the revert was copied": ([ASKED, *COPIED, *REVERTED, *REVERT_COPIED], "reverted", True),
    "the copy was reverted": ([ASKED, copy(2, 1, state="reverted"), *REVERTED], "reverted", True),
    "reverted, with a copy of unknown fate": (
        [ASKED, copy(2, 1, state=None), *REVERTED],
        "unknown",
        False,
    ),
    "a scratch branch is owed nothing": ([pr(1), copy(2, 1, "wip/a"), *REVERTED], None, True),
    "relanded": ([ASKED, *RELANDED], "missing", False),
    "relanded after the revert was copied": (
        [ASKED, *COPIED, *RELANDED, *REVERT_COPIED],
        "reverted",
        False,
    ),
    "the reland was copied": ([ASKED, *RELANDED, pr(6, "1.x"), copy(6, 5)], "merged", True),
    "closed unmerged": ([pr(1, state="closed", labels=WANTED)], None, True),
    "landed by a push": (
        [pr(1, state="closed", labels=WANTED, landed_as=sha(1))],
        "missing",
        False,
    ),
    "landed by a bot": (
        [pr(1, state="closed", labels=WANTED), edge(1, "merged_as", 1, "main")],
        "missing",
        False,
    ),
    "withdrawn": ([pr(1, events=REMOVED)], None, True),
    "withdrawn with an open copy": (
        [pr(1, events=REMOVED), copy(2, 1, state="open")],
        "open",
        False,
    ),
    "an open copy that nobody requested": ([pr(1), copy(2, 1, state="open")], "open", True),
    "only on a scratch branch": ([pr(1, labels=["needs-backport"]), *STAGED], None, False),
    "staged, then merged": ([ASKED, *STAGED, pr(4, "1.x", head_ref="tmp/next")], "merged", True),
    "staged too late": ([ASKED, *STAGED, pr(2, "1.x", head_ref="tmp/next")], "missing", False),
    "staged and waiting": (
        [ASKED, *STAGED, pr(4, "1.x", "open", head_ref="tmp/next")],
        "open",
        False,
    ),
    "a fork's branch of that name": (
        [ASKED, *STAGED, pr(4, "1.x", head_ref="tmp/next", head_repo="ann/r")],
        "missing",
        False,
    ),
    "came with the branch": ([with_git(landing("1.x", 1, "ancestor"))], "merged", True),
    "came with it, and was reverted there": (
        [with_git(landing("1.x", 1, "ancestor", reverted=True))],
        "reverted",
        False,
    ),
    "came with it, and a page reverts it": (
        [with_git(landing("1.x", 1, "ancestor")), revert(3, 1, "1.x")],
        "reverted",
        False,
    ),
    "came with it, and the trunk reverts it": (
        [with_git(landing("1.x", 1, "ancestor")), *REVERTED],
        "owed",
        False,
    ),
    "git finds only a part": (
        [with_git(landing("1.x", 2, "patch-id", extent="part")), *COPIED],
        "partial",
        False,
    ),
    "git finds a revert": (
        [with_git(landing("1.x", 2, "patch-id", reverted=True)), *COPIED],
        "reverted",
        False,
    ),
    "a trailer, where the page says a part": (
        [with_git(landing("1.x", 2, "cherry-picked-from")), copy(2, 1, extent="part")],
        "partial",
        False,
    ),
    "the same patch, where the page says a part": (
        [with_git(landing("1.x", 2, "patch-id")), copy(2, 1, extent="part")],
        "merged",
        True,
    ),
    "the branch was reset": ([with_git(), pr(2, "1.x", landings=[]), copy(2, 1)], "missing", False),
    "rewritten by hand": (
        [with_git(), pr(2, "1.x", landings=[landing("1.x", 2)]), copy(2, 1)],
        "merged",
        True,
    ),
    "a weak match": (
        [
            with_git(landing("1.x", 2, "backport-title", confidence="medium")),
            copy(sha(2), 1, confidence="medium", rule="git-backport-title"),
        ],
        "unknown",
        False,
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_request_is_met_or_cancelled_or_fails(judge, name):
    things, status, passes = CASES[name]
    matrix = judge(*things)
    cell = cells_of(matrix).get("1.x")
    assert (cell and cell.status, check(matrix).has_passed) == (status, passes)
    assert matrix.doubts == []


def test_an_inferred_backport_says_so(judge):
    cell = cells_of(judge(ASKED, copy(2, 1, confidence="medium")))["1.x"]
    assert (cell.status, cell.confidence) == ("merged", "medium")
    assert "inferred" in cell.explanation


def test_an_owed_revert_is_named_and_counted(judge):
    matrix = judge(pr(1), *COPIED, *REVERTED)
    assert "#3 reverted the original on main, and #2 is still" in cells_of(matrix)["1.x"].why
    assert count_cells(matrix).by_status == {"owed": 1}


def random_history(rng):
    """Return a request that stands, what tells against its backports, and the evidence for them."""
    labels = rng.choice([WANTED, ["needs-backport"], [*WANTED, "backport 2.x"]])
    fixed, evidence = [], []
    for number in rng.sample(range(2, 6), rng.randint(1, 4)):
        branch = rng.choice(["1.x", "1.x", "2.x", "tmp/next", None])
        state = rng.choice(["merged", "merged", "merged", "open", "closed", "reverted", None])
        shown = {"reverted": "merged"}.get(state, state)
        held = rng.choice([None, None, [], [landing(branch or "1.x", number)]])
        fixed.append(pr(number, branch, shown, landings=held))
        details = {
            "extent": rng.choice(["whole", "whole", "part"]),
            "confidence": rng.choice(["high", "high", "medium"]),
            "rule": rng.choice(["stated", "stated", "git-patch-id"]),
        }
        for target in {rng.choice([1, 1, 1, 2, 3]), rng.choice([1, 2])} - {number}:
            evidence.append(copy(number, target, branch, state, **details))
    if rng.random() < 0.3:
        evidence.append(pr(6, "1.x", head_ref="tmp/next"))
    if rng.random() < 0.3:
        fixed += [pr(7), revert(7, 1, **rng.choice([{"extent": "part"}, {"state": "reverted"}]))]
    for branch in rng.sample(["1.x", "2.x"], rng.randint(0, 2)):
        found = landing(branch, 9, rng.choice(["ancestor", "patch-id", "cherry-picked-from"]))
        flaw = rng.choice(
            [{}, {}, {"confidence": "medium"}, {"extent": "part"}, {"reverted": True}]
        )
        is_against = "extent" in flaw or "reverted" in flaw
        (fixed if is_against else evidence).append(replace(found, **flaw))
        copies = [each for each in evidence if isinstance(each, Relation)]
        if found.how == "cherry-picked-from" and any(each.extent == "part" for each in copies):
            # Beside a trailer, the pages' word that a part was taken tells against the backport.
            fixed += [each for each in evidence if not isinstance(each, Landing)]
            evidence = [each for each in evidence if each not in fixed]
    return labels, fixed, evidence


def test_less_evidence_for_a_backport_never_makes_the_gate_pass(judge):
    def passes(labels, things):
        landings = [each for each in things if isinstance(each, Landing)]
        return check(judge(with_git(*landings, labels=labels), *things)).has_passed

    rng, outcomes = random.Random(13), []
    for _ in range(300):
        labels, fixed, evidence = random_history(rng)
        outcomes.append(passes(labels, fixed + evidence))
        for gone in evidence if not outcomes[-1] else ():
            rest = [each for each in evidence if each is not gone]
            assert not passes(labels, fixed + rest), (labels, gone, rest, fixed)
    assert 50 < sum(outcomes) < 250


def test_a_request_for_any_branch_says_where_the_copy_went(judge):
    cell = cells_of(judge(pr(1, labels=["needs-backport"]), *STAGED))[ANY]
    assert cell.why.endswith("on a release branch, only on tmp/next")
