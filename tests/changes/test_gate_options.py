"""Waivers, `--max-age`, unplaced requests, and the gate after a crawl of one branch."""

import csv
import io
import json
import shutil
from datetime import timedelta

import pytest

from prcrawl.branch_names import ANY
from prcrawl.changes.matrix import parse_max_age
from prcrawl.changes.trust import gate_coverage
from prcrawl.changes.waivers import read_waivers
from prcrawl.errors import BadArgumentError
from prcrawl.items import Cause, Gap
from prcrawl.store.database import Store
from prcrawl.store.pages import load_page, write_page
from prcrawl.store.remedies import describe
from prcrawl.store.runs import RunReport, begin_run
from tests.helpers.git_project import lines
from tests.helpers.running import User
from tests.standin import GitRepo, Repo, StandIn, pull

LONG_AGO = "2020-01-01T00:00:00Z"


@pytest.fixture(scope="module")
def manager(tmp_path_factory):
    """In output/, #5 is missing from a crawl of release/1.x. In pages/, #1 is unplaced."""
    user = User(tmp_path_factory.mktemp("gate"))
    git, wanted = GitRepo(user.folder / "site", "o/r"), {"labels": ["backport 1.x"]}
    for word in ("old", "older"):
        git.land(git.pull(f"Add the {word} part", {word: lines(word)}, **wanted), "squash")
    git.commit("Prepare the release", {"version": "1.0\n"})
    git.branch("release/1.x")
    third = git.land(git.pull("Mend the cache", {"cache": lines("cache")}, **wanted), "squash")
    git.land(git.cherry_pick_pull(third, "release/1.x", x=True), "squash")
    git.land(git.pull("Mend the lexer", {"lex": lines("lex")}, **wanted), "squash")
    with StandIn(git.repo) as github:
        user.crawl(github, "o/r", git="clone", branch="release/1.x")
    pulls = [
        pull(1, state="merged", labels=["backport? ask the leads"]),
        pull(2, state="merged", base="1.x"),
        pull(3, state="merged", milestone="1.0.1"),
    ]
    with StandIn(Repo("o/r", pulls)) as github:
        user.crawl(github, "o/r", output="pages")
    (user.folder / "waivers.txt").write_text("#5 1.x too | risky\n#3 1.x once hard\n")
    return user


@pytest.fixture
def store(manager, tmp_path):
    shutil.copytree(manager.output("o/r").folder, tmp_path / "o" / "r")
    with Store(tmp_path / "o" / "r", write=True) as opened:
        yield opened


def gate(user, *words, status=0):
    return user.run("backports", "o/r", "--check", *words, status=status)


def test_a_crawl_of_one_branch_is_enough_for_that_branch(manager):
    done = gate(manager, "--branch", "1.x", "--format", "json", status=1)
    matrix = json.loads(done.stdout)
    assert matrix["doubts"] == []
    cells = {row["id"]: row["cells"]["release/1.x"]["status"] for row in matrix["rows"]}
    assert cells == {"o/r#3": "merged", "o/r#5": "missing"}
    assert f"old ({matrix['oldest_read']})." in done.stderr
    assert "Give --branch" in gate(manager, "--waivers", "waivers.txt", status=1).stderr


@pytest.mark.parametrize("name", ["table", "csv", "json", "markdown"])
def test_a_waiver_passes_the_gate_and_shows(manager, name):
    done = gate(manager, "--branch", "1.x", "--waivers", "waivers.txt", "--format", name)
    assert "risky" in done.stdout
    assert "Check passed. 2 asked for: 1 merged, 1 waived." in done.stderr
    assert "line 2 (#3 1.x) no longer applies: #4 is merged" in done.stderr
    if name == "csv":
        assert next(csv.DictReader(io.StringIO(done.stdout)))["waiver"] == "too | risky"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_waivers_are_read_as_people_save_them(tmp_path, encoding):
    text = """#205 1.x café first
        # a comment

        ## Another
        206\t1.x:\tsee #9
        https://github.com/o/r/pull/207/files Any Branch - not needed
        - o/r#208, release/1.x, # frozen
        0a1b2c3d 1.x harmless"""
    (tmp_path / "w").write_text(text, encoding=encoding, newline="\r\n")
    assert [(w.ref.id, w.branch, w.reason) for w in read_waivers(tmp_path / "w", "o/r")] == [
        ("o/r#205", "1.x", "café first"),
        ("o/r#206", "1.x", "see #9"),
        ("o/r#207", ANY, "not needed"),
        ("o/r#208", "release/1.x", "frozen"),
        ("o/r@0a1b2c3d", "1.x", "harmless"),
    ]


@pytest.mark.parametrize(
    "text",
    [
        '205,1.x,"risky, says ""Jo"""',
        '"#205";"1.x";"risky, says ""Jo""";;\n;;;;',
        '"# Declined, in May",,\n205,1.x,"risky,\nsays ""Jo""",',
        'sep=;\nWaivers;;\n;;\nPull request;Branch;Reason\n205;1.x;risky, says "Jo"',
        'Title\tReason\tTarget branch\tPR\tBy\nA lamp\trisky, says "Jo"\t1.x\t205\tann',
        'PR branch reason\n205 1.x risky, says "Jo"',
    ],
)
def test_waivers_from_a_spreadsheet_equal_a_clean_file(tmp_path, text):
    (tmp_path / "w").write_text(text, encoding="utf-8-sig", newline="\r\n")
    [waiver] = read_waivers(tmp_path / "w", "o/r")
    assert (waiver.ref.id, waiver.branch, waiver.reason) == ("o/r#205", "1.x", 'risky, says "Jo"')


@pytest.mark.parametrize("number", ['"1,230"', '"1 230"', "1.230", "1230.0"])
def test_a_spreadsheet_may_format_the_number(tmp_path, number):
    (tmp_path / "w").write_text(f"{number},1.x,risky")
    assert [waiver.ref.id for waiver in read_waivers(tmp_path / "w", "o/r")] == ["o/r#1230"]


@pytest.mark.parametrize("name", ["table", "csv", "json", "markdown"])
def test_no_warning_is_only_on_standard_error(manager, name):
    (manager.folder / "idle.txt").write_text("#9 2.x never asked\n")
    words = ["--output", "pages", "--branch", "1.x", "--ignore-label", "backport? ask the leads"]
    words += ["--missing", "--max-age", "0s", "--waivers", "idle.txt", "--format", name]
    text = gate(manager, *words, status=1).stdout
    assert "more than --max-age allows" in text
    assert "names no branch in the crawl" in text
    assert "Nothing is owed" not in text


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('205,1.x,""', "gives no reason"),
        ('205,1.x,"risky\n206,1.x,old', "has a quote that does not end"),
        ("205 1.x Renée says no", "is not in UTF-8"),
        ("#205 1.x", "gives no reason"),
        ("#205 any branch", "gives no reason"),
        ("#205 1.x - ", "gives no reason"),
        ("#205", "needs an original, a branch and a reason"),
        ("gauge 1.x risky", "does not start with a pull request"),
        ("https://[x/pull/1 1.x risky", "does not start with a pull request"),
    ],
)
def test_a_bad_waiver_is_refused_with_its_line(tmp_path, line, message):
    (tmp_path / "w").write_text(f"# Waivers\n{line}\n", encoding="cp1252")
    with pytest.raises(BadArgumentError, match=f"line 2 {message}"):
        read_waivers(tmp_path / "w", "o/r")


@pytest.mark.parametrize(("text", "minutes"), [("2h", 120), (" 1H 30m", 90), ("1.5 days", 2160)])
def test_an_age_is_read(text, minutes):
    assert parse_max_age(text) == timedelta(minutes=minutes)


@pytest.mark.parametrize("text", ["", "2", "-2h", "2 months", "soon"])
def test_an_age_without_a_known_unit_is_refused(text):
    with pytest.raises(BadArgumentError, match="needs a number and a unit"):
        parse_max_age(text)


def test_an_old_read_fails_and_the_refreshing_command_is_named(manager, store, tmp_path):
    words = ["--output", str(tmp_path), "--branch", "1.x", "--waivers", "waivers.txt"]
    gate(manager, *words, "--max-age", "1h")
    with store.transaction() as db:
        db.execute("UPDATE items SET fetched_at = ? WHERE number = 3", (LONG_AGO,))
    said = gate(manager, *words, "--max-age", "1h", status=1).stderr
    assert "The crawl is too old." in said
    assert "-a git=clone" in said
    assert "-a branch=release/1.x` to refresh" in said


def branch_doubts(store):
    return describe(gate_coverage(store, ["release/1.x"]).relevant())


@pytest.mark.parametrize("arguments", [{}, {"branch": "2.x"}])
def test_a_later_run_that_did_not_finish_leaves_a_branch_in_doubt(store, arguments):
    for given, outcome in ((arguments, "interrupted"), ({"prs": "3"}, "finished")):
        begin_run(store, RunReport(repo="o/r", arguments={"repo": "o/r", **given}, outcome=outcome))
        assert "did not finish" in branch_doubts(store)[0]


def test_a_gap_in_one_of_the_branchs_numbers_is_a_doubt(store):
    page = load_page(store, "o/r#3")
    page.record.gaps.append(Gap("timeline", Cause.ROBOTS, ""))
    write_page(store.db, page, 1)
    assert branch_doubts(store) == ["#3 was not read in full"]


def test_another_branch_needs_its_own_crawl(store):
    coverage = gate_coverage(store, ["release/1.x", "2.x"])
    assert "-a branch=release/1.x,2.x`" in coverage.advice(coverage.relevant())[-1]


def test_an_unplaced_label_blocks_every_branch_until_it_is_ignored(manager):
    words = ["--output", "pages", "--branch", "1.x", "--format", "json"]
    cell = json.loads(gate(manager, *words, status=1).stdout)["rows"][0]["cells"][ANY]
    assert cell["status"] == "unknown"
    assert "--ignore-label 'backport? ask the leads'" in cell["why"]
    words += ["--ignore-label", "backport? ask the leads"]
    gate(manager, *words)
    assert "1 missing" in gate(manager, *words, "--milestone", "1.0.1", status=1).stderr


def test_git_decides_what_a_real_branch_holds(tmp_path):
    user, git = User(tmp_path), GitRepo(tmp_path / "site", "o/r")
    git.branch("1.x")

    def fix(word):
        made = git.pull(f"Mend the {word}", {word: lines(word)}, labels=["backport 1.x"])
        return git.land(made, "squash")

    owed, paid, twice, lost = map(fix, ["gauge", "dial", "lexer", "cache"])
    for each in (owed, paid):
        git.cherry_pick(each, "1.x", x=True)
    git.revert(owed)
    git.cherry_pick(git.revert(paid), "1.x", x=True)
    git.revert(git.cherry_pick(twice, "1.x", x=True), "1.x")
    tip = git.cherry_pick(twice, "1.x", x=True)
    git.land(git.cherry_pick_pull(lost, "1.x", x=True), "squash")
    git.branch("1.x", tip)
    with StandIn(git.repo) as github:
        user.crawl(github, "o/r", git="clone")
    rows = json.loads(gate(user, "--format", "json", status=1).stdout)["rows"]
    cells = [row["cells"]["1.x"] for row in reversed(rows) if "#" in row["id"]]
    assert [(cell["status"], cell["asked"]) for cell in cells] == [
        ("owed", True),
        ("reverted", False),
        ("merged", True),
        ("missing", True),
    ]


def test_candidates_are_listed_and_are_no_gate(manager):
    words = ["--candidates", "--branch", "release/1.x"]
    found = json.loads(manager.run("backports", "o/r", *words, "--format", "json").stdout)
    assert [each["id"] for each in found["candidates"]] == ["o/r#5"]
    assert "--check cannot be used with --candidates" in gate(manager, *words, status=2).stderr


def test_a_reland_by_url_on_an_enterprise_server_renews_the_request(tmp_path):
    user, site = User(tmp_path), "https://git.example.com"
    pulls = [
        pull(1, state="merged", labels=["backport 1.x"]),
        pull(2, state="merged", body="Reverts #1"),
        pull(3, state="merged", body=f"Relands {site}/o/r/pull/1"),
    ]
    with StandIn(Repo("o/r", pulls), origin=site) as github:
        user.crawl(github, "o/r")
    assert "1 missing" in gate(user, status=1).stderr


@pytest.mark.parametrize(
    ("closed_at", "is_due"), [(LONG_AGO, False), ("2999-01-01T00:00:00Z", True)]
)
def test_a_later_crawl_adds_to_a_branch_only_what_landed_since(store, closed_at, is_due):
    page = load_page(store, "o/r#5")
    page.record.id, page.record.number = "o/r#9", 9
    page.record.closed_at = closed_at
    page.record.gaps.append(Gap("timeline", Cause.ROBOTS, ""))
    write_page(store.db, page, 2)
    assert branch_doubts(store) == ["#9 was not read in full"] * is_due
