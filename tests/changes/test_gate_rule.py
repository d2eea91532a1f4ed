"""The gate's rule, on stores that are written by hand, with no crawl and no clone."""

import random

import pytest

from prcrawl.branch_names import ANY
from prcrawl.changes.matrix import check, count_cells
from prcrawl.items import Event, Evidence, Page, Pull, Relation
from prcrawl.store.database import Store
from prcrawl.store.pages import write_page
from tests.helpers.histories import matrix_of

WANTED = ["backport 1.x"]


def pr(number, base="main", state="merged", events=(), **fields):
    fields.setdefault("head_repo", "o/r")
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
        **fields,
    )
    return Page(record=record, events=list(events))


def edge(source, relation, target, branch=None, rule="stated", **fields):
    return Relation(
        source=f"o/r#{source}",
        relation=relation,
        target=f"o/r#{target}" if isinstance(target, int) else target,
        branch=branch,
        evidence=[Evidence("https://github.com/o/r", "words", rule)],
        **fields,
    )


def copy(source, target, branch="1.x", state="merged", **fields):
    page = pr(source, branch, state)
    page.relations = [edge(source, "backport_of", target, branch, **fields)]
    return page


def revert(source, target, branch="main", state="merged", **fields):
    page = pr(source, branch, state)
    page.relations = [edge(source, "reverts", target, branch, **fields)]
    return page


def stating(page, *relations):
    return Page(record=page.record, relations=list(relations))


@pytest.fixture(scope="module")
def judge(tmp_path_factory):
    """Return a function from pages to their matrix. The numbers between are filled."""
    with Store(tmp_path_factory.mktemp("rule"), write=True) as store:
        store.repo, store.pulls_on_site, store.highest_number = "o/r", 8, 8

        def judged(*given):
            pages = {n: pr(n, state="closed") for n in range(1, 9)}
            for page in (pages | {each.record.number: each for each in given}).values():
                write_page(store.db, page, 1)
            return matrix_of(store)

        yield judged


def cells_of(matrix):
    return next((row.cells for row in matrix.rows if row.id == "o/r#1"), {})


ASKED = pr(1, labels=WANTED)
COPIED = [copy(2, 1)]
REVERTED = [revert(3, 1)]
REVERT_COPIED = [copy(4, 3)]
RELANDED = [revert(3, 1), revert(5, 3)]
STAGED = [copy(3, 1, "tmp/next")]
REMOVED = [Event(kind=kind, label=WANTED[0], actor="ann") for kind in ("labeled", "unlabeled")]
UNPLACED = [
    Event(kind=kind, label="backport? ask", actor="tidy[bot]") for kind in ("labeled", "unlabeled")
]
FAILED = [Event(kind="commented", body="No backport has been created")]
CREATED = [Event(kind="commented", body="Successfully created backport PR for `1.x`:\n- #9")]
BY_BOT = edge(1, "merged_as", f"o/r@{'a' * 40}", "main", "merge-bot")

# Each has its pages, the status of #1 on 1.x, and whether the gate passes.
CASES = {
    "a part": ([ASKED, copy(2, 1, extent="part")], "partial", False),
    "a whole copy of a part": (
        [ASKED, copy(2, 1, "2.x", extent="part"), copy(3, 2)],
        "partial",
        False,
    ),
    "a copy reverted in part": (
        [ASKED, *COPIED, revert(3, 2, "1.x", extent="part")],
        "partial",
        False,
    ),
    "reverted before any copy": ([ASKED, *REVERTED], None, True),
    "reverted in part": ([ASKED, revert(3, 1, extent="part")], "missing", False),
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
    "the copy was reverted": ([ASKED, *COPIED, *REVERTED, revert(4, 2, "1.x")], "reverted", True),
    "reverted, with a copy of unknown fate": (
        [stating(ASKED, edge(9, "backport_of", 1, "1.x")), *REVERTED],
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
    "the reland was copied": ([ASKED, *RELANDED, copy(6, 5)], "merged", True),
    "closed unmerged": ([pr(1, state="closed", labels=WANTED)], None, True),
    "landed by a bot": (
        [stating(pr(1, state="closed", labels=WANTED), BY_BOT)],
        "missing",
        False,
    ),
    "a bot's failure that names no branch": (
        [pr(1, labels=WANTED, events=FAILED)],
        "failed",
        False,
    ),
    "a bot's backport that was not read": ([pr(1, events=CREATED)], "unknown", False),
    "an unplaced label that a bot removed": ([pr(1, events=UNPLACED)], None, False),
    "requested in the description": ([pr(1, body="/backport 1.x")], "missing", False),
    "each called the other's backport": (
        [stating(ASKED, edge(1, "backport_of", 2, "main")), *COPIED],
        "merged",
        True,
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
    "a deleted fork's trunk": (
        [ASKED, pr(4, "1.x", head_ref="main", head_repo=None)],
        "missing",
        False,
    ),
    "a fork's branch of that name": (
        [ASKED, *STAGED, pr(4, "1.x", head_ref="tmp/next", head_repo="ann/r")],
        "missing",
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
    assert count_cells(matrix) == {"owed": 1}


def test_a_revert_undoes_a_backport_whose_original_it_spells_differently(judge):
    (row,) = judge(copy(2, "Other/Repo#1"), revert(3, "other/repo#1", "1.x")).rows
    assert row.cells["1.x"].status == "reverted"


def random_history(rng):
    """Return a request that stands with what tells against it, and the pages that tell for it."""
    labels = rng.choice([WANTED, ["needs-backport"], [*WANTED, "backport 2.x"]])
    fixed, evidence = [pr(1, labels=labels)], []
    for number in rng.sample(range(2, 6), rng.randint(1, 4)):
        branch = rng.choice(["1.x", "1.x", "2.x", "tmp/next", None])
        state = rng.choice(["merged", "merged", "merged", "open", "closed"])
        target = rng.choice([1, 1, rng.randrange(1, number)])
        evidence.append(
            copy(number, target, branch, state, extent=rng.choice([None, None, "part"]))
        )
    if rng.random() < 0.3:
        evidence.append(pr(6, "1.x", head_ref="tmp/next"))
    if rng.random() < 0.3:
        fixed.append(rng.choice([revert(7, 1, extent="part"), revert(7, 1, "1.x")]))
    return fixed, evidence


def test_less_evidence_for_a_backport_never_makes_the_gate_pass(judge):
    rng, outcomes = random.Random(13), []
    for _ in range(200):
        fixed, evidence = random_history(rng)
        outcomes.append(check(judge(*fixed, *evidence)).has_passed)
        for gone in evidence if not outcomes[-1] else ():
            rest = [each for each in evidence if each is not gone]
            assert not check(judge(*fixed, *rest)).has_passed, (gone, rest, fixed)
    assert 30 < sum(outcomes) < 170


def test_a_request_for_any_branch_says_where_the_copy_went(judge):
    cell = cells_of(judge(pr(1, labels=["needs-backport"]), *STAGED))[ANY]
    assert cell.why.endswith("on a release branch, only on tmp/next")
