"""Words find a copy, and content says how much of the change it has."""

import pytest

from prcrawl.changes.candidates import find_candidates
from prcrawl.changes.matrix import check
from prcrawl.changes.shipped import shipped
from prcrawl.errors import BadArgumentError
from prcrawl.store.edges import Edges
from prcrawl.store.pages import load_rows
from tests.helpers.git_project import lines
from tests.helpers.histories import matrix_of, stored
from tests.standin import GitRepo, comment
from tests.standin.builders import append

WANTED = ["backport 1.x"]
BOTH = {"gauge.c": lines("gauge"), "dial.c": lines("dial")}


@pytest.fixture
def git(tmp_path):
    git = GitRepo(tmp_path / "site")
    git.branch("1.x")
    git.commit("Start the next version")
    return git


def fix(git, files=BOTH, labels=WANTED, **fields):
    return git.land(git.pull("Mend the gauge", files, labels=labels, **fields), "squash")


def status(git, branch="1.x", number=1, **options):
    """Return a cell's status, after checking that the gate goes by it."""
    with stored(git, **options) as changes:
        matrix = matrix_of(changes.store, branches=[branch])
    (cell,) = (row.cells[branch] for row in matrix.rows if row.id == f"o/r#{number}")
    assert check(matrix).has_passed == (cell.status == "merged")
    return cell.status


@pytest.mark.parametrize("claim", ["Backport of #1.", "(cherry picked from commit {sha})"])
@pytest.mark.parametrize("is_pushed", [True, False])
@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (BOTH, "merged"),
        ({"gauge.c": lines("older"), "dial.c": lines("other")}, "merged"),
        ({"lib/gauge.c": lines("gauge"), "meter.c": lines("dial")}, "merged"),
        ({"gauge.c": lines("gauge")}, "partial"),
        ({"gauge.c": lines("older")}, "partial"),
        ({"notes.txt": lines("notes")}, "unknown"),
        ({}, "missing"),
    ],
)
def test_a_claimed_copy_counts_for_what_it_holds(git, claim, is_pushed, files, expected):
    words = claim.format(sha=fix(git))
    if is_pushed:
        git.commit(f"For 1.x\n\n{words}", files, "1.x")
    else:
        item = git.pull("For 1.x", files, base="1.x", body=words)
        git.land(item, "squash", f"For 1.x (#2)\n\n{words}")
    assert status(git) == expected


@pytest.mark.parametrize("entries", ["", "* Mend the dial\n"])
def test_a_heading_under_a_habitual_subject_makes_no_sure_copy(git, entries):
    heading = "Forthcoming\n-----------\n"
    item = git.pull("Changelog.", {"NEWS": heading + lines("gauge")}, labels=WANTED)
    git.land(item, "squash")
    git.commit("Changelog.", {"NEWS": heading + entries}, "1.x")
    assert status(git) == "unknown"


def test_an_adapted_copy_says_how_much_it_shares(git):
    git.cherry_pick(fix(git), "1.x", x=True, files={"dial.c": lines("older")})
    with stored(git) as changes:
        landing = load_rows(changes.store, "o/r#1", "landings")[-1]
    assert landing.evidence.endswith("it was adapted, and shares 50% of the lines")


@pytest.mark.parametrize(
    "subject", ["Prepare for backport of #1", "Do not backport #1", "Follow up (#1)", "See #1"]
)
def test_a_commit_that_only_names_the_change_is_no_copy(git, subject):
    fix(git)
    git.commit(subject, {"gauge.c": "groundwork\n", "dial.c": "more\n"}, "1.x")
    assert status(git) == "missing"


def test_the_same_lines_in_another_function_are_no_copy(git):
    def source(*guarded):
        return "".join(
            f"def {name}():\n    start_{name}()\n{lines('guard') * (name in guarded)}"
            f"    finish_{name}()\n\n\n"
            for name in ("read", "write")
        )

    git.commit("Add both", {"io.py": source()})
    git.branch("1.x")
    fix(git, {"io.py": source("read")})
    git.commit("Guard writes", {"io.py": source("write")}, "1.x", author="other")
    assert status(git) == "missing"


def test_a_revert_in_other_files_cancels_nothing_and_is_still_owed(git):
    sha = fix(git)
    git.land(git.pull("Switch it off", body="Reverts #1"), "squash")
    assert status(git) == "missing"
    git.cherry_pick(sha, "1.x", x=True)
    assert status(git) == "owed"


def test_a_later_edit_of_the_same_lines_is_no_revert(git):
    git.cherry_pick(fix(git), "1.x", x=True)
    git.commit("Reword", {"gauge.c": lines("newer"), "dial.c": lines("newest")}, "1.x")
    assert status(git) == "merged"


@pytest.mark.parametrize(
    ("dropped", "expected"), [([], "merged"), (["dial.c"], "partial"), (BOTH, "missing")]
)
def test_a_merge_brings_only_what_it_keeps(git, dropped, expected):
    fix(git)
    git.merge("main", "1.x", files=dict.fromkeys(dropped))
    assert status(git) == expected
    with stored(git) as changes:
        assert bool(find_candidates(changes, "1.x").candidates) == bool(dropped)


def test_the_original_is_the_one_that_landed_first(git):
    first = fix(git, labels=[], base="1.x")
    git.land(git.cherry_pick_pull(first, "main", "Mend the gauge"), "squash")
    with stored(git) as changes:
        edges = Edges(changes.store).of_kind("backport_of")
        assert [(edge.source, edge.target) for edge in edges] == [("o/r#2", "o/r#1")]
        assert find_candidates(changes, "1.x").candidates == []


def test_the_numbers_of_an_imported_history_are_not_ours(git):
    git.close(git.pull("Rework the pool"))
    root = git._write("Start the library", {"lib/a": lines("a")}, [])
    git.branch("vendor", root)
    tip = git.commit("Rework the pool (#1)", {"lib/b": lines("b")}, "vendor")
    files = git.files() | git.files(tip)
    git.branch("main", git._write("Import the library", files, [git.sha(), tip]))
    git.delete_branch("vendor")
    with stored(git) as changes:
        assert shipped(changes, "o/r#1").sentence == "Closed without merging."


@pytest.mark.parametrize("has_clone", [True, False])
def test_a_request_in_a_stack_stands_when_only_its_top_is_merged(git, has_clone):
    git.branch("stack")
    git.commit("Mend the gauge", BOTH, "stack")
    lower = git.pull("Mend the gauge", head="stack", keep_branch=True, labels=WANTED)
    git.commit("Add a needle", branch="stack")
    git.land(git.pull("Add a needle", head="stack"), "squash")
    git.close(lower)
    git.land(git.pull("Set the version", base="1.x"))
    assert status(git, has_clone=has_clone) == "missing"


def test_a_rewritten_trunk_keeps_its_changes(git):
    start, sha = git.sha(), fix(git)
    git.branch("main", start)
    git.commit("Remove a large file")
    git.tag("v2.0", git.cherry_pick(sha))
    with stored(git) as changes:
        assert shipped(changes, "o/r#1").sentence == "main: v2.0."
    assert status(git) == "missing"


def test_a_renamed_branch_keeps_its_requests_and_backports(git):
    git.land(git.cherry_pick_pull(fix(git), "1.x", x=True), "squash")
    git.branch("release/1.x", "1.x")
    git.delete_branch("1.x")
    assert status(git, "release/1.x") == "merged"
    git.land(git.pull("Mend the timer", labels=WANTED), "squash")
    assert status(git, "release/1.x", 3) == "missing"


@pytest.mark.parametrize("has_clone", [True, False])
def test_a_request_for_all_branches_is_one_for_each(git, has_clone):
    git.branch("2.x", "1.x")
    git.land(git.pull("Set the version", base="1.x", number=5))
    sha = fix(git, labels=["backport-all"], number=1)
    git.land(git.cherry_pick_pull(sha, "2.x", x=True, body="Backport of #1"), "squash")
    with stored(git, has_clone=has_clone) as changes:
        (row,) = matrix_of(changes.store).rows
    statuses = {name: cell.status for name, cell in row.cells.items() if cell.asked}
    assert statuses.keys() == {"2.x", "1.x"}
    assert statuses["2.x"] == "merged" != statuses["1.x"]


def test_a_bots_open_backport_shows_that_one_was_requested(git):
    git.cherry_pick_pull(fix(git, labels=[]), "1.x", x=True)
    append(git.repo.items[1], comment("Successfully created backport PR for `1.x`:\n- #2"))
    assert status(git) == "open"


def test_a_merge_that_keeps_nothing_also_drops_what_was_edited_since(git):
    fix(git)
    git.commit("Reword", {"gauge.c": lines("newer"), "dial.c": lines("newest")})
    git.merge("main", "1.x", files=dict.fromkeys(git.files().keys() - {"README.md"}))
    assert status(git) == "missing"


@pytest.mark.parametrize(("dropped", "expected"), [([], "merged"), (BOTH, "missing")])
def test_a_squash_of_a_staging_branch_brings_only_what_it_keeps(git, dropped, expected):
    git.branch("tmp/next", "1.x")
    git.land(git.cherry_pick_pull(fix(git), "tmp/next", x=True), "squash")
    git.commit("Set the version", branch="tmp/next")
    staged = git.pull("Release", base="1.x", head="tmp/next")
    git.land(staged, "squash", files=dict.fromkeys(dropped))
    assert status(git) == expected


def test_to_remove_lines_from_a_file_does_not_adapt_an_addition_to_it(git):
    git.commit("Leave a remark", {"dial.c": "a remark\nand another\n"}, "1.x")
    git.cherry_pick(fix(git), "1.x", x=True, files={"dial.c": "a remark\n"})
    assert status(git) == "partial"


@pytest.mark.parametrize("files", [{"logo.png": b"\0new"}, {"run.sh": ("100755", "echo\n")}])
def test_a_binary_file_or_a_mode_is_copied_and_reverted_like_lines(git, files):
    git.branch("1.x", git.commit("Add them", {"logo.png": b"\0old", "run.sh": "echo\n"}))
    copy = git.cherry_pick(fix(git, files), "1.x")
    assert status(git) == "merged"
    git.revert(copy, "1.x", message="Undo")
    assert status(git) == "reverted"


def test_what_a_pull_request_takes_back_itself_is_not_owed(git):
    drafts = [
        ("Try", {"gauge.c": lines("try"), "log": lines("log")}),
        ("Mend", BOTH | {"log": None}),
    ]
    git.land(git.pull("Mend the gauge", commits=drafts, labels=WANTED), "rebase")
    git.commit("For 1.x", BOTH, "1.x", author="other")
    assert status(git) == "merged"


def test_labels_and_branches_pair_up_in_order(git):
    git.branch("2.x", "1.x")
    fix(git, labels=["old"])
    git.cherry_pick(git.land(git.pull(labels=["new"]), "squash"), "2.x", x=True)
    with stored(git) as changes:
        matrix = matrix_of(changes.store, labels=["old", "new"], branches=["1.x", "2.x"])
        with pytest.raises(BadArgumentError, match="a different --label for each --branch"):
            matrix_of(changes.store, labels=["old"], branches=["1.x", "2.x"])
        unknown = matrix_of(changes.store, labels=["old"], branches=["0.x"])
    cells = [(row.id, branch, cell.status) for row, branch, cell in matrix.cells()]
    assert cells == [("o/r#2", "2.x", "merged"), ("o/r#1", "1.x", "missing")]
    assert unknown.rows[0].cells["0.x"].status == "missing"
