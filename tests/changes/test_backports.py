"""`prcrawl backports`, on stores that real crawls of the stand-in made."""

import csv
import io
import json
import shutil
from html import escape

import pytest
from markdown_it import MarkdownIt

from prcrawl.branch_names import ANY, BranchNames, newest_first
from prcrawl.changes.matrix import Cell, Matrix, Row, check
from prcrawl.items import Commit, Evidence, Gap, Page
from prcrawl.relations.facts import edge
from prcrawl.report.matrix_view import FORMATS, rendered
from prcrawl.store.database import Store
from prcrawl.store.pages import load_page, write_page
from tests.helpers.histories import matrix_of
from tests.helpers.running import User
from tests.standin import Repo, StandIn, comment, event, issue, pull

BOT = "github-actions[bot]"
TITLE = "=1+1 | <b>[red]x</b> [a](http://b) `c` *d*"


def original(number, *labels, said=(), state="merged", **fields):
    timeline = [comment(each, BOT) if isinstance(each, str) else each for each in said]
    return pull(number, state=state, labels=labels, timeline=timeline, **fields)


def backport(number, of, base, state="merged", **fields):
    return pull(number, body=f"Backport of #{of} to `{base}`.", base=base, state=state, **fields)


def removed(label, actor):
    return [event("labeled", label=label), event("unlabeled", actor, label=label)]


def project():
    failed = "Backport failed for `release/1.x`, because of a conflict."
    return Repo(
        "o/r",
        [
            original(1, "backport/2.x", "backport/1.x", said=[failed]),
            original(2, "backport/1.x"),
            original(3, "backport/1.x"),
            original(4, "backport/1.x"),
            original(5, "backport/1.x", said=[failed]),
            original(6, said=["/cherry-pick release/1.x"], title=TITLE),
            original(7, "to-be-backported"),
            original(8, "to-be-backported"),
            original(9, "backport/1.x", state="open"),
            original(10, "backport/1.x", state="closed"),
            original(11, "backport/1.x"),
            original(12, said=[failed, *removed("backport/1.x", "maintainer-1")]),
            original(13, said=removed("needs backport to 1.x", "bedevere-app[bot]")),
            original(14, "urgent"),
            issue(15),
            backport(20, 1, "release/2.x", labels=["backport/2.x", "backport/1.x", "backport"]),
            backport(21, 20, "release/1.x"),
            backport(22, 2, "release/1.x", "open"),
            backport(23, 3, "release/1.x", "closed"),
            backport(24, 4, "release/1.x"),
            pull(25, body="Reverts o/r#24", base="release/1.x", state="merged"),
            backport(26, 7, "release/2.x", labels=["to-be-backported"]),
            pull(27, body="Reverts o/r#11", state="merged"),
            backport(28, 15, "release/1.x"),
        ],
    )


@pytest.fixture(scope="module")
def manager(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("backports"))
    with StandIn(project()) as github:
        user.crawl(github, "o/r", follow="none")
        user.crawl(github, "o/r", prs="7,8,26", follow="none", output="part")
    return user


@pytest.fixture
def store(manager, tmp_path):
    """A copy, which a test may damage."""
    shutil.copytree(manager.output("o/r").folder, tmp_path / "r")
    with Store(tmp_path / "r", write=True) as opened:
        yield opened


def statuses(matrix):
    return {
        int(row.id.partition("#")[2]): {branch: cell.status for branch, cell in row.cells.items()}
        for row in matrix.rows
    }


def row_of(matrix, number):
    return next(row for row in matrix.rows if row.id == f"o/r#{number}")


def add_gap(store, number, gap):
    page = load_page(store, f"o/r#{number}")
    page.record.gaps.append(gap)
    write_page(store.db, page, 1)


def test_each_original_has_its_status(store):
    matrix = matrix_of(store)
    assert matrix.branches == ["release/2.x", "release/1.x", ANY]
    assert matrix.doubts == []
    assert statuses(matrix) == {
        1: {"release/2.x": "merged", "release/1.x": "merged"},
        2: {"release/1.x": "open"},
        3: {"release/1.x": "abandoned"},
        4: {"release/1.x": "reverted"},
        5: {"release/1.x": "failed"},
        6: {"release/1.x": "missing"},
        7: {"release/2.x": "merged", ANY: "merged"},
        8: {ANY: "missing"},
        9: {},
        10: {},
        11: {},
        13: {"release/1.x": "missing"},
        20: {"release/1.x": "merged"},
    }
    assert row_of(matrix, 1).cells["release/1.x"].backports == ["o/r#21"]
    assert not row_of(matrix, 20).cells["release/1.x"].asked
    assert "/pull/5#issuecomment-" in row_of(matrix, 5).cells["release/1.x"].evidence


def test_an_original_that_does_not_stand_owes_nothing(store):
    matrix = matrix_of(store)
    rows = [row_of(matrix, number) for number in (9, 10, 11)]
    assert [row.state for row in rows] == ["open", "closed", "reverted"]
    assert all(row.waived == ["release/1.x"] for row in rows)
    assert "#27 reverted" in rows[2].note


@pytest.mark.parametrize(
    ("damage", "reason"),
    [
        ("DELETE FROM items WHERE number = 14", "#14 was not read"),
        ("UPDATE items SET role = 0 WHERE number = 14", "#14 was not read"),
        ("INSERT INTO failures VALUES ('o/r#14', '', 'http', '', 1)", "#14 was not read"),
        ("UPDATE facts SET value = '99' WHERE name = 'pulls_on_site'", "the site counts 99"),
        ("DELETE FROM facts WHERE name IN ('pulls_on_site', 'walked_to')", "highest number"),
    ],
)
def test_an_unread_number_makes_missing_unknown(store, damage, reason):
    store.db.execute(damage)
    matrix = matrix_of(store)
    cell = row_of(matrix, 6).cells["release/1.x"]
    assert cell.status == "unknown"
    assert reason in cell.why
    assert reason in matrix.doubts[0]


def test_an_unread_number_below_hides_asks_but_no_backport(store):
    store.db.execute("DELETE FROM items WHERE number = 2")
    store.set_fact("pulls_on_site", store.fact("pulls_on_site") - 1)
    matrix = matrix_of(store)
    assert statuses(matrix)[6] == {"release/1.x": "missing"}
    assert matrix.doubts == ["#2 was not read in full"]


@pytest.mark.parametrize(("part", "status"), [("timeline", "unknown"), ("thread", "missing")])
def test_unread_rows_hide_a_backport_and_a_thread_does_not(store, part, status):
    add_gap(store, 6, Gap(part, "robots", ""))
    matrix = matrix_of(store)
    assert statuses(matrix)[6] == {"release/1.x": status}
    assert bool(matrix.doubts) == (status == "unknown")


@pytest.mark.parametrize(
    ("branches", "expected"),
    [
        (["release/1.x", "release/2.x"], {"release/1.x": "merged", "release/2.x": "merged"}),
        ([], {"release/1.x": "missing"}),
        (None, {"release/1.x": "unknown", ANY: "unknown"}),
    ],
)
def test_a_commit_counts_on_each_branch_that_holds_it(store, branches, expected):
    sha = "a1" * 20
    commit = Commit(id=f"o/r@{sha}", url="", repo="o/r", sha=sha, branches=branches)
    stated = edge(commit.id, "backport_of", "o/r#6", Evidence("", "Backport of #6", "test"))
    write_page(store.db, Page(record=commit, relations=[stated]), 1)
    assert statuses(matrix_of(store))[6] == expected


def test_an_empty_store_does_not_pass(store):
    store.db.execute("DELETE FROM items")
    verdict = check(matrix_of(store))
    assert not verdict.has_passed
    assert "holds no pull request" in verdict.lines[1]


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("1.15.x", "release/1.15.x"),
        ("1.15", "release/1.15.x"),
        ("v3.9", "3.9"),
        ("4.0", "release-v4.0"),
        ("2.0", "2.0"),
        ("stable/1.15.x", "stable/1.15.x"),
        ("1.1", "1.1"),
    ],
)
def test_a_name_means_the_one_branch_that_fits(name, column):
    known = ["release/1.15.x", "3.9", "release-v4.0", "release/2.0", "stable/2.0", "fix/1.1"]
    assert BranchNames(known).column(name) == column


def test_columns_go_by_version():
    assert newest_first([ANY, "3.9", "lts", "3.10"]) == ["3.10", "3.9", "lts", ANY]


@pytest.mark.parametrize("extra", [0, 12])
def test_the_table_fits_80_columns_and_keeps_titles_as_text(store, monkeypatch, extra):
    monkeypatch.setenv("COLUMNS", "80")
    matrix = matrix_of(store)
    row = row_of(matrix, 6)
    row.title = "\x1b[2J[red]x"
    for number in range(extra):
        row.cells[f"release/0.{number}"] = row.cells["release/1.x"]
        matrix.branches.append(f"release/0.{number}")
    text = "".join(rendered(matrix, is_terminal=False))
    assert max(map(len, text.splitlines())) <= 80
    assert "\\x1b[2J[red]x" in text
    assert all(branch in text for branch in matrix.branches)
    assert "abandoned #23" in text


def test_the_gate_fails_and_missing_lists_what_has_not_landed(manager):
    done = manager.run("backports", "o/r", "--check", "--missing", "--format", "csv", status=1)
    rows = {row["url"]: row for row in csv.DictReader(io.StringIO(done.stdout))}
    assert [int(url.rpartition("/")[2]) for url in rows] == [13, 8, 6, 5, 4, 3, 2]
    assert rows["https://github.com/o/r/pull/6"]["title"] == f"'{TITLE}"
    assert "Check failed. 10 asked for: 3 merged, 1 open" in done.stderr


def test_one_branch_is_judged_with_the_unmet_requests_that_name_none(manager):
    words = ("--check", "--branch", "2.x", "--format", "json")
    done = manager.run("backports", "o/r", *words, status=1)
    assert json.loads(done.stdout)["branches"] == ["release/2.x", ANY]
    assert "Check failed. 2 asked for: 1 merged, 1 missing." in done.stderr


def test_labels_can_ask_for_a_branch_that_is_new(manager):
    words = ["--label", "Urgent", "--label", "to-be-backported", "--branch", "3.x"]
    done = manager.run("backports", "o/r", *words, "--check", "--format", "json", status=1)
    assert [row["id"] for row in json.loads(done.stdout)["rows"]] == ["o/r#14", "o/r#8", "o/r#7"]


def test_a_partial_crawl_does_not_pass(manager):
    words = ["--output", "part", "--check", "--branch", "release/2.x"]
    done = manager.run("backports", "o/r", *words, status=1)
    assert "so more backports may have been requested: " in done.stderr
    assert "23 numbers were not read in full (#1-6, #9-25)" in done.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--branch", "relaese/1.x"], "did you mean release/1.x?"),
        (["--label", "urgnet", "--branch", "1.x"], "did you mean urgent?"),
    ],
)
def test_a_misspelt_name_is_refused(manager, words, message):
    assert message in manager.run("backports", "o/r", "--check", *words, status=2).stderr


def test_a_title_stays_text_in_markdown(manager):
    manager.run("backports", "o/r", "-o", "backports.md")
    text = (manager.folder / "backports.md").read_text(encoding="utf-8")
    html = MarkdownIt("commonmark").enable("table").render(text)
    # A word with an address is set as code, or GitHub would make a link of it.
    shown = escape(TITLE).replace("[a](http://b)", "<code>[a](http://b)</code>")
    shown = shown.replace("`c`", "<code>c</code>")
    assert f"<td>{shown}</td>" in html
    assert 'merged <a href="https://github.com/o/r/pull/21">#21</a>' in html


def test_markdown_that_is_pasted_on_the_site_notifies_nobody():
    cell = Cell(status="missing", asked=True, why="the comment “@bot backport” names #2")
    row = Row(id="o/r#1", url="https://github.com/o/r/pull/1", title="Ask @all", state="merged")
    row.cells["1.x"] = cell
    FORMATS["markdown"](Matrix(repo="o/r", branches=["1.x"], rows=[row]), file := io.BytesIO())
    html = MarkdownIt("commonmark").enable("table").render(file.getvalue().decode())
    assert "Ask <code>@all</code>" in html
    assert "<code>“@bot</code> backport” names #2" in html
