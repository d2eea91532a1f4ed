import io
import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from contextlib import suppress

import msgspec
import pytest
from playwright.sync_api import expect, sync_playwright

from prcrawl.changes.gate import Gate
from prcrawl.changes.matrix import STATUSES
from prcrawl.changes.settling import open_changes
from prcrawl.cli import main
from prcrawl.items import Cause, Event, Evidence, Gap, Issue, Page, Pull, Relation
from prcrawl.report.html.document import write_document
from prcrawl.store.database import Store
from prcrawl.store.pages import write_page
from prcrawl.store.tables import newest_records
from tests.changes.test_random_histories import make_history
from tests.helpers.git_project import lines, project
from tests.helpers.histories import stored
from tests.helpers.running import ROOT, User
from tests.helpers.shared import skip_outside_ci
from tests.standin import Repo, StandIn, cuda_python, pull

REPO = "NVIDIA/cuda-python"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
    "--disable-gpu",
]
HOSTILE = "</script><!--<script><img src=x onerror=alert(1)> $data &amp; \u2028"


@pytest.fixture(scope="module")
def tab():
    """The tests share it, because a new one costs Chromium more than most of them do."""
    if not (chromium := shutil.which("chromium")):
        skip_outside_ci("needs chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        tab = browser.new_page(offline=True)
        tab.faults = faults = []
        tab.on("pageerror", faults.append)
        tab.on("console", faults.append)
        tab.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent))
        yield tab


@pytest.fixture
def page(tab):
    """Any error, breach of the policy or request fails the test."""
    tab.faults.clear()
    tab.set_viewport_size({"width": 1280, "height": 720})
    tab.emulate_media(color_scheme="light")
    yield tab
    if tab.url.startswith("file:"):
        tab.evaluate("localStorage.clear()")
    tab.goto("about:blank")
    assert tab.faults == []


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("report"))
    with StandIn(cuda_python()) as github:
        folder = user.crawl(github, REPO, prs="323,969,2792").folder
    user.run("report", REPO)
    return (folder / "report.html").as_uri()


@pytest.fixture(scope="module")
def owing(tmp_path_factory):
    """A crawl with a clone, of a project that owes its branches backports of every kind."""
    user = User(tmp_path_factory.mktemp("owing"))
    git = project(user.folder / "site")
    git.branch("2.x")

    def change(title, *labels, parts=("a",), **fields):
        commits = [(f"{title}, {n}", {f"{title}-{n}.c": lines(title + n)}) for n in parts]
        item = git.pull(title, commits=commits, labels=list(labels), **fields)
        git.land(item)
        return git.commits_of(item)

    def revert(sha, title, body):
        git.branch("undo")
        git.revert(sha, "undo")
        git.land(git.pull(title, head="undo", body=body))

    first, _ = change("Check lengths", "backport 1.x", "backport 2.x", parts="ab")  # 7
    git.land(git.cherry_pick_pull(first, "1.x", x=True, body="Partial backport of #7"))  # 8
    (pool,) = change("Pool the buffers", "backport 2.x", author="sipa")  # 9
    git.land(git.cherry_pick_pull(pool, "2.x", x=True, body="Backport of #9"))  # 10
    revert(pool, 'Revert "Pool the buffers"', "Reverts #9")  # 11
    *_, last = change("Tune the tables", parts="abc")  # 12
    revert(last, "Take back the last table", "Partially reverts #12")  # 13
    change("Mend the docs of 7 flags", "needs backport", "good first issue")  # 14
    (timer,) = change("Mend the timer", "backport 2.x")  # 15
    git.cherry_pick_pull(timer, "2.x", x=True, body="Backport of #15")  # 16
    change("Speed up the hash", "backport-later-maybe?")  # 17
    git.tag("v3.0")
    with StandIn(git.repo) as github:
        folder = user.crawl(github, "o/r", git="clone").folder
        user.crawl(github, "o/r", git="clone", branch="2.x", output="one-branch")
    user.run("report", "o/r")
    user.address = (folder / "report.html").as_uri()
    return user


def stored_pull(number, *relations, events=(), **fields):
    url = f"https://github.com/o/r/pull/{number}"
    fields = {"title": f"Change {number}", "state": "merged", "complete": True} | fields
    record = Pull(id=f"o/r#{number}", url=url, repo="o/r", number=number, **fields)
    return Page(record=record, relations=list(relations), events=list(events))


def stated(source, relation, target, url="https://github.com/o/r/pull/1", text="words"):
    evidence = [Evidence(url, text, "rule")]
    return Relation(source=source, relation=relation, target=target, evidence=evidence)


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """60 originals with a backport each, one much referred to, and one full of markup."""
    folder = tmp_path_factory.mktemp("crowded") / "o" / "r"
    mentions = [stated(f"far/away#{n}", "references", "o/r#121") for n in range(1, 301)]
    pages = [
        *(stored_pull(n, base_ref="main") for n in range(1, 61)),
        *(
            stored_pull(n, stated(f"o/r#{n}", "backport_of", f"o/r#{n - 60}"), base_ref="1.x")
            for n in range(61, 121)
        ),
        stored_pull(
            121,
            *mentions,
            complete=False,
            gaps=[Gap("thread", Cause.ROBOTS, f"https://github.com/o/r/{n}") for n in range(49)],
        ),
        stored_pull(
            122,
            stated("o/r#122", "references", "o/r#500", "javascript:alert(1)", HOSTILE),
            events=[Event(kind="cross_referenced", target="o/r#500", title=HOSTILE)],
            title=HOSTILE,
            body=HOSTILE,
            labels=[HOSTILE],
            complete=False,
            gaps=[Gap("timeline", "http", "data:text/html,x")],
        ),
    ]
    with Store(folder, write=True) as store, (folder / "report.html").open("wb") as file:
        with store.transaction() as db:
            for each in pages:
                write_page(db, each, 1)
        write_document(Gate(open_changes(store)), file)
    return folder / "report.html"


def test_from_search_to_story_and_back_by_keyboard(page, cuda):
    page.goto(cuda)
    page.keyboard.press("/")
    page.keyboard.type("#2792")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.keyboard.press("Enter")
    page.keyboard.press("Enter")
    expect(page.locator("h2")).to_contain_text("#2792 [no-ci] Refreeze")

    backport = page.locator("svg [data-relation=backport_of] a")
    expect(backport).to_have_attribute("href", "#3068")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Open on GitHub")).to_be_focused()
    page.locator("svg [data-relation=reverts] a").focus()
    expect(page.locator("figcaption")).to_contain_text("revert 2383")
    page.keyboard.press("Enter")
    expect(page.locator(".verdict")).to_have_text(["reverted on main by #2792"])
    expect(page.locator("svg [data-relation=reverts] a")).to_have_count(1)
    expect(page.locator("svg [data-relation=inherited] a")).to_contain_text("#3068")

    page.keyboard.press("Escape")
    expect(page.get_by_role("searchbox")).to_have_value("#2792")
    expect(page.locator("tbody a")).to_be_focused()


def test_deep_links(page, cuda):
    page.goto(f"{cuda}#pulls?is=reverted")
    expect(page.locator("tbody td:first-child")).to_have_text(["#2383"])
    page.goto(f"{cuda}#backports?branch=12.9.x&status=merged")
    expect(page.locator("tbody tr", has_text="#969 Fix").locator("td")).to_have_text("merged#992")
    page.goto(f"{cuda}#77")
    expect(page.locator("h2")).to_have_text("Not in this report")


def test_a_partial_crawl_says_so(page, cuda):
    page.goto(f"{cuda}#coverage")
    expect(page.locator("#coverage-line")).to_contain_text("the crawl is partial")
    expect(page.get_by_role("region", name="Gaps")).to_contain_text("robots.txt forbids it")
    expect(page.get_by_role("region", name="Runs").locator("code")).to_have_text("prs=323,969,2792")
    page.goto(f"{cuda}#969")
    expect(page.locator(".notice", has_text="Incomplete")).to_contain_text("thread not read")
    expect(page.locator("main")).to_contain_text("A later backport or revert may be missing")


def test_dark_and_narrow(page, cuda):
    page.set_viewport_size({"width": 340, "height": 700})
    page.emulate_media(color_scheme="dark")
    for place in ("pulls", "backports", "coverage", "2792"):
        page.goto(f"{cuda}#{place}")
        expect(page.locator("table, svg").first).to_be_visible()
        assert page.evaluate("document.documentElement.scrollWidth") <= 340, place
    expect(page.locator("html")).to_have_css("background-color", "rgb(18, 22, 28)")
    page.get_by_role("button", name="Light / dark").press("Enter")
    expect(page.locator("html")).to_have_css("background-color", "rgb(255, 255, 255)")


def test_long_lists_are_paged(page, crowded):
    page.goto(crowded.as_uri())
    expect(page.locator("tbody tr")).to_have_count(50)
    page.goto(f"{crowded.as_uri()}#backports")
    page.get_by_role("button", name="Next").press("Enter")
    page.reload()
    expect(page.get_by_role("status")).to_have_text("51–60 of 60 originals")

    page.goto(f"{crowded.as_uri()}#121")
    expect(page.locator("svg a")).to_have_count(4)
    page.locator("svg a", has_text="297 more").press("Enter")
    expect(page.get_by_role("heading", name="Referred to by (300)")).to_be_focused()
    page.get_by_role("spinbutton").fill("15")
    page.keyboard.press("Enter")
    expect(page.locator(".entries > li").last).to_contain_text("far/away#300")


def cells_in(page):
    """The matrix as it is drawn: the status for each original and branch."""
    drawn = page.locator("td[data-branch]").evaluate_all(
        """cells => cells.map(cell => [cell.parentNode.querySelector("b").textContent,
               cell.dataset.branch, cell.querySelector(".badge").textContent])"""
    )
    return {(name, branch): status for name, branch, status in drawn}


def assert_agreement(page, user, *options):
    for status, flags in ("", []), ("missing", ["--missing"]):
        page.get_by_label("Status").select_option(status)
        words = ["backports", "o/r", "--check", "--format", "json", *options, *flags]
        done = user.run(*words, status=1)
        rows = json.loads(done.stdout.replace('"any branch"', '"no branch named"'))["rows"]
        expected = {
            (row["id"].removeprefix("o/r"), column): cell["status"]
            for row in rows
            for column, cell in row["cells"].items()
        }
        assert cells_in(page) == expected != {}
        said = page.inner_text(".gate")
        for line in done.stderr.replace("`", "").splitlines():
            assert line in said or "oldest relevant read" in line


@pytest.mark.parametrize("branch", ["", "1.x", "2.x"])
def test_the_report_and_the_command_agree(page, owing, branch):
    page.goto(f"{owing.address}#backports")
    page.get_by_label("Branch").select_option(branch)
    assert_agreement(page, owing, *["--branch", branch] if branch else [])


def test_a_branch_that_was_crawled_alone_is_judged_alone(page, owing, tmp_path):
    owing.run("report", "o/r", "--output", "one-branch", "-o", str(report := tmp_path / "r.html"))
    page.goto(f"{report.as_uri()}#backports")
    expect(page.locator(".gate")).to_contain_text("Some pull requests were not read")
    page.get_by_label("Branch").select_option("2.x")
    expect(page.locator(".gate")).not_to_contain_text("were not read")
    assert_agreement(page, owing, "--output", "one-branch", "--branch", "2.x")


def test_the_report_takes_the_options_of_the_gate(page, owing, tmp_path):
    (waivers := tmp_path / "waivers.txt").write_text("#5 1.x too risky\n#3 1.x no longer needed\n")
    options = ["--branch", "1.x", "--label", "good first issue", "--waivers", str(waivers)]
    options += ["--ignore-label", "backport-later-maybe?"]
    owing.run("report", "o/r", *options, "-o", str(report := tmp_path / "report.html"))
    page.goto(f"{report.as_uri()}#backports")
    expect(page.locator("tr", has_text="#5 Mend")).to_contain_text("Waived: too risky")
    assert cells_in(page)["#14", "1.x"] == "missing"
    assert_agreement(page, owing, *options)
    assert str(tmp_path) not in report.read_text()


def test_the_report_takes_a_milestone_as_a_request(page, user):
    pulls = [pull(1, state="merged", milestone="1.0.1"), pull(2, state="merged", base="1.x")]
    with StandIn(Repo("o/r", [*pulls, pull(3, state="merged", milestone="2.0")])) as github:
        user.crawl(github, "o/r")
    options = ["--branch", "1.x", "--milestone", "1.0.1"]
    user.run("report", "o/r", *options, "-o", str(report := user.folder / "report.html"))
    page.goto(f"{report.as_uri()}#backports")
    assert cells_in(page) == {("#1", "1.x"): "missing"}
    assert_agreement(page, user, *options)
    assert "1.0.2" in user.run("report", "o/r", "--milestone", "1.0.2", status=2).stderr


def test_show_and_the_gate_agree_on_what_is_owed(owing):
    rows = json.loads(owing.run("backports", "o/r", "--missing", "--format", "json").stdout)["rows"]
    cells = {row["id"]: row["cells"] for row in rows}
    with Store(owing.output("o/r").folder) as store:
        gate = Gate(open_changes(store))
        for each in newest_records(store, "pull"):
            owed = {name: cell for name, cell in gate.row(each).cells.items() if cell.is_unmet}
            assert msgspec.to_builtins(owed) == cells.get(each.id, {})
    assert "\nNeeded on 2.x [owed]: #11 reverted" in owing.run("show", "o/r#9").stdout
    assert "\nShipped: trunk, 2.x: v2.0." in (story := owing.run("show", "o/r#3").stdout)
    assert " 1.x: v1.1, by #4." in story


def test_every_status_is_explained_and_no_filter_hides_a_debt_silently(page, owing):
    page.goto(f"{owing.address}#backports?status=missing")
    expect(page.locator(".legend dt")).to_have_text(list(STATUSES))
    owed = {("#7", "1.x"): "partial", ("#9", "2.x"): "owed", ("#15", "2.x"): "open"}
    assert cells_in(page).items() >= owed.items()
    page.get_by_label("Status").select_option("not-found")
    assert set(cells_in(page).values()) == {"missing"}
    expect(page.locator(".gate")).to_contain_text("The status filter hides")
    page.get_by_label("Branch").select_option(label="1.x")
    assert cells_in(page)["#14", "no branch named"] == "missing"
    expect(page.get_by_label("Branch").locator("option").first).to_have_text("All branches")


def test_a_partial_revert_never_reads_as_reverted(page, owing):
    page.goto(f"{owing.address}#12")
    expect(page.locator(".verdict")).to_have_text(["partly reverted on trunk by #13"])
    for mark, names in ("reverted", ["#9"]), ("partly+reverted", ["#12"]):
        page.goto(f"{owing.address}#pulls?is={mark}")
        expect(page.locator("tbody td:first-child")).to_have_text(names)
    assert "\nPartly reverted on trunk by #13.\n" in owing.run("show", "o/r#12").stdout


def test_releases_lead_to_their_changes(page, owing):
    page.goto(f"{owing.address}#releases?branch=1.x")
    expect(page.locator("tbody th")).to_have_text(["unreleased on 1.x", "v1.1", "v1.0"])
    page.get_by_role("link", name="unreleased on 1.x").click()
    expect(page.locator("tr", has_text="#7")).to_contain_text("only in part")
    page.go_back()
    page.get_by_role("link", name="v1.1", exact=True).click()
    expect(page.locator("tbody td:first-child")).to_have_text(["#2", "#3"])
    page.get_by_role("link", name="Mend the cache").click()
    expect(page.locator(".shipped")).to_contain_text("Shipped: trunk, 2.x: v2.0. 1.x: v1.1, by #4.")
    page.goto(f"{owing.address}#8")
    expect(page.locator(".shipped b")).to_have_text("Not released:")


def test_every_list_equals_the_json_of_the_commands(page, tmp_path, capsys, monkeypatch):
    git, _ = make_history(tmp_path, seed=1)
    git.tag("v1.1", "1.x")
    git.tag("v2.0-beta.1")
    git.land(git.pull("Mend the gauge", {"gauge.c": lines("gauge")}, labels=["urgent"]))
    git.tag("v2.0")
    git.commit("Push a fix", {"fix.c": lines("fix")}, "1.x")
    with stored(git) as changes:
        folder = changes.store.folder
    shutil.copytree(folder, tmp_path / "o" / "r")

    def run(command, *words):
        monkeypatch.setattr(
            sys, "argv", ["prcrawl", command, "o/r", f"--output={tmp_path}", *words]
        )
        with suppress(SystemExit):
            main()
        return capsys.readouterr()

    def name(id_):
        return id_[4:11] if "@" in id_ else id_.removeprefix("o/r")

    run("report", "--label", "urgent")
    address = (tmp_path / "o" / "r" / "report.html").as_uri()
    page.goto(f"{address}#backports")
    for branch in ("", "1.x", "0.9"):
        page.get_by_label("Branch").select_option(branch)
        options = ["--label", "urgent", *(["--branch", branch] if branch else [])]
        said = run("backports", "--check", "--format", "json", *options)
        rows = json.loads(said.out.replace('"any branch"', '"no branch named"'))["rows"]
        expected = {
            (name(row["id"]), column): cell["status"]
            for row in rows
            for column, cell in row["cells"].items()
        }
        assert cells_in(page) == expected != {}
        assert page.inner_text(".gate b") in said.err

    page.goto(f"{address}#releases")
    unreleased = [f"unreleased on {branch}" for branch in ("1.x", "0.9", "main")]
    releases = page.locator("tbody th").all_inner_texts()
    assert (set(releases[:3]), releases[3:]) == (
        {*unreleased},
        ["v2.0", "v2.0-beta.1", "v1.1", "v1.0"],
    )
    seen = set()
    for release in releases:
        notes = json.loads(run("notes", release.split()[-1], "--format", "json").out)
        page.goto(f"{address}#notes?of={release}")
        expect(page.locator("h2")).to_have_text(release)
        for part in ("changes", "commits", "cancelled"):
            shown = page.locator(f"[data-list={part}] td.name").all_inner_texts()
            assert shown == [name(entry["id"]) for entry in notes[part]], (release, part)
            seen.update([part] if shown else [])
    assert seen == {"changes", "commits", "cancelled"}


def test_a_clone_that_is_behind_gives_no_list_and_no_local_detail(page, user):
    git = project(user.folder / "site")
    clone = git.clone(user.folder / "privé folder")
    git.land(git.pull())
    with StandIn(git.repo) as github:
        folder = user.crawl(github, "o/r", git=clone, output="own-output", status=1).folder
        host = github.url.removeprefix("http://")
    user.run("report", "o/r", "--output", "own-output")
    text = (folder / "report.html").read_text("utf-8")
    assert [word for word in ("privé", str(user.folder), "own-output", host) if word in text] == []
    page.goto(f"{(folder / 'report.html').as_uri()}#releases")
    expect(page.locator("tr", has_text="v1.1")).to_contain_text("the clone was behind the site")
    page.get_by_role("link", name="v1.1").click()
    expect(page.locator(".refusal code")).to_have_text(
        "prcrawl crawl prs -a repo=o/r -a git=clone -a revs=v1.1"
    )
    expect(page.locator("table")).to_have_count(0)


def test_a_private_site_is_linked_only_if_the_reader_names_it(page, tmp_path):
    site = "https://git.example"
    with Store(tmp_path / "o" / "r", write=True) as store:
        store.origin, store.merged_arguments = site, {"base_url": f"{site}/"}
        with store.transaction() as db:
            record = Pull(id="o/r#1", url=f"{site}/o/r/pull/1", repo="o/r", number=1, body=site)
            write_page(db, Page(record=record), 1)
        with (report := tmp_path / "report.html").open("wb") as file:
            write_document(Gate(open_changes(store)), file)
    assert "git.example" not in report.read_text("utf-8")
    page.goto(f"{report.as_uri()}?site={site}/#1")
    expect(page.get_by_role("link", name="Open on GitHub")).to_have_attribute("href", record.url)


def test_a_box_tells_of_its_own_item_and_keeps_its_evidence_until_another_is_chosen(page, cuda):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(f"{cuda}#2792")
    reverted = page.locator("svg [data-relation=reverts] a")
    expect(reverted.locator(".about")).to_have_text("reverted")
    reverted.click()
    page.locator("svg [data-relation=backport_of] a").hover()
    expect(page.locator("figcaption")).to_contain_text("this revert: on main, in effect")
    expect(page.locator("figcaption .evidence li").first).to_be_in_viewport(ratio=0.99)
    rules = set(page.locator(".evidence li > :first-child").all_inner_texts())
    assert rules == set(page.locator(".legend dt").all_inner_texts()) != set()
    reverted.click()
    expect(page.locator("h2")).to_contain_text("#2383")
    page.goto(f"{cuda}#3068")
    expect(page.locator("svg [data-relation=backport_of] a .about")).to_have_text("merged")


def test_coverage_counts_against_the_gate_only_what_the_gate_does(page, tmp_path):
    gap = {"complete": False, "gaps": [Gap("timeline", Cause.ROBOTS, "https://github.com/o/r/x")]}
    issue = Issue(id="o/r#3", url="https://github.com/o/r/issues/3", repo="o/r", number=3, **gap)
    pages = [stored_pull(1, **gap), stored_pull(2, state="open", **gap), Page(record=issue)]
    (waivers := tmp_path / "waivers.txt").write_text("#1 any branch read by hand\n")
    with Store(tmp_path / "o" / "r", write=True) as store:
        with store.transaction() as db:
            for stored_page in pages:
                write_page(db, stored_page, 1)
        store.pulls_on_site, store.highest_number = 2, 3
        for name, options, counted in ("a", {}, ["1 gap"]), ("b", {"waivers": waivers}, []):
            with (report := tmp_path / f"{name}.html").open("wb") as file:
                write_document(Gate(open_changes(store), **options), file)
            page.goto(f"{report.as_uri()}#coverage")
            hiding = page.locator("li", has_text="could hide a backport").all_inner_texts()
            assert [re.search(r"\d+ gaps?", text)[0] for text in hiding] == counted
            page.get_by_role("link", name="Backports").click()
            expect(page.locator(".gate b")).to_contain_text("failed" if counted else "passed")
    expect(page.locator("#coverage-line")).to_contain_text("2 pull requests and 1 issue incomplete")
    page.goto(f"{report.as_uri()}#pulls?is=incomplete")
    expect(page.get_by_role("status")).to_have_text("2 pull requests")


def test_search_takes_what_people_type(page, owing):
    page.goto(owing.address)
    for typed, names in {
        "7": ["#7"],
        "https://github.com/O/R/pull/9/files#diff-1": ["#9"],
        "o/r#9": ["#9"],
        "https://github.com/far/away/pull/9": [],
        "author:SIPA": ["#9"],
        "@sipa": ["#9"],
        'label:"good first issue"': ["#14"],
        "is:pr is:open base:2.x": ["#16"],
        "tag:v1.1 -base:1.x": ["#3", "#2"],
        '"the lexer"': ["#5"],
        "partial": ["#13", "#8"],
        "partial in:title": [],
        "partial in:title,body -reverts": ["#8"],
        "partial NOT reverts": ["#8"],
        "no:label is:open": ["#16", "#6"],
        "is:closed author:sipa": ["#9"],
        "is:unmerged draft:false sort:created-asc": ["#6", "#16"],
        'label:"good first issue",backport-later-maybe?': ["#17", "#14"],
        "@sipa merged:>=2000-01-01 created:2000-01-01..*": ["#9"],
        "@sipa closed:<2000-01-01": [],
    }.items():
        page.get_by_role("searchbox").fill(typed)
        found = page.locator("tbody td:first-child").all_inner_texts()
        assert (found[:1] if typed == "7" else found) == names, typed
        expect(page.locator(".refusal")).to_have_count(0)
    for typed in ("review:approved", "is:locked", "in:comments", "no:project", "OR", "@me"):
        page.get_by_role("searchbox").fill(typed.replace("@", "author:@"))
        expect(page.locator(".refusal")).to_contain_text(typed.removesuffix("approved"))
        expect(page.locator("table")).to_have_count(0)
    page.goto(f"{owing.address}#backports?q=%2310")
    assert list(cells_in(page)) == [("#9", "2.x")]


def test_the_filter_and_the_place_survive_every_way_back(page, crowded):
    page.goto(crowded.as_uri())
    page.get_by_role("searchbox").fill("change")
    link = page.locator("tbody a").nth(40)
    link.focus()
    page.wait_for_function("() => scrollY > 500")
    top = page.evaluate("scrollY")

    def is_as_left():
        expect(page.get_by_role("searchbox")).to_have_value("change")
        expect(link).to_be_focused()
        assert page.evaluate("scrollY") == top

    def use_tab(name):
        page.locator("nav a", has_text=name).dispatch_event("click")
        expect(page.locator("h2")).to_have_text(name)

    link.press("Enter")
    expect(page.locator("figure")).to_be_visible()
    use_tab("Pull requests")
    is_as_left()
    use_tab("Coverage")
    page.go_back()
    is_as_left()
    page.goto(f"{crowded.as_uri()}#121")
    page.get_by_role("button", name="Next").click()
    page.locator(".entries > li").last.scroll_into_view_if_needed()
    far = page.evaluate("scrollY")
    use_tab("Coverage")
    page.go_back()
    expect(page.get_by_role("status")).to_have_text("21–40 of 300 relations")
    assert page.evaluate("scrollY") == far > 0
    page.go_back()
    is_as_left()
    for go_back in (page.go_back, lambda: use_tab("Pull requests")):
        link.press("Enter")
        expect(page.locator("figure")).to_be_visible()
        page.reload()
        go_back()
        expect(page.get_by_role("searchbox")).to_have_value("change")
        assert page.evaluate("scrollY") == top


def test_a_gap_is_told_once_and_the_evidence_is_in_sight(page, crowded):
    page.set_viewport_size({"width": 1000, "height": 420})
    page.goto(f"{crowded.as_uri()}#121")
    expect(page.locator(".notice li")).to_have_text(
        ["thread not read: robots.txt forbids it (robots), 49 times"]
    )
    expect(page.locator("svg")).not_to_be_in_viewport(ratio=1)
    expect(page.locator("figcaption")).to_be_in_viewport(ratio=0.99)


def test_coverage_explains_each_gap(page, crowded):
    page.goto(f"{crowded.as_uri()}#coverage")
    thread, timeline = page.get_by_role("region", name="Gaps").locator("li").all_inner_texts()
    for words in ("comments of a review thread", "does not affect the gate", "-a source=api"):
        assert words in thread
    assert "could hide a backport" in timeline
    assert "Run prcrawl crawl prs -a repo=o/r to read the rest" in timeline


def test_a_phone_shows_every_branch(page, owing):
    page.set_viewport_size({"width": 340, "height": 700})
    page.goto(f"{owing.address}#backports")
    edges = page.locator("td[data-branch]").evaluate_all(
        "cells => cells.map(cell => cell.getBoundingClientRect().right)"
    )
    assert 0 < min(edges) <= max(edges) <= 340
    page.goto(f"{owing.address}#coverage")
    expect(page.locator(".sideways:visible")).to_have_count(1)


def test_the_theme_survives_a_reload(page, owing):
    page.goto(owing.address)
    page.get_by_role("button", name="Light / dark").click()
    page.reload()
    expect(page.locator("html")).to_have_css("background-color", "rgb(18, 22, 28)")


def test_text_stays_text(page, crowded):
    for place in ("pulls", "coverage", "122"):
        page.goto(f"{crowded.as_uri()}#{place}")
        expect(page.locator("table, svg").first).to_be_visible()
        expect(page.locator("img, main script")).to_have_count(0)
        expect(page.locator("a:not([href^='#'], [href^='https://'])")).to_have_count(0)
    for holder in ("h2 bdi", "pre", "figcaption q", "figcaption bdi"):
        assert page.locator(holder).text_content() == HOSTILE


def test_an_empty_store(page, tmp_path):
    with Store(tmp_path / "o" / "r", write=True) as store:
        write_document(Gate(open_changes(store)), file := io.BytesIO())
    (report := tmp_path / "report.html").write_bytes(file.getvalue())
    for place, words in [
        ("pulls", "0 pull"),
        ("backports", "no backport"),
        ("releases", "prcrawl crawl prs -a repo=o/r -a git=clone"),
        ("coverage", "partial"),
    ]:
        page.goto(f"{report.as_uri()}#{place}")
        expect(page.locator("main")).to_contain_text(words)


def test_the_same_file_from_a_zipped_package(crowded, tmp_path):
    with zipfile.ZipFile(egg := tmp_path / "prcrawl.egg", "w") as archive:
        for path in (ROOT / "prcrawl").rglob("*"):
            if "__pycache__" not in path.parts:
                archive.write(path, path.relative_to(ROOT))
    code = "import prcrawl.cli as cli; assert '.egg' in cli.__file__; cli.main()"
    done = subprocess.run(
        [sys.executable, "-c", code, "report", "o/r", "--output", crowded.parents[2], "-o", "-"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(egg)},
        capture_output=True,
    )
    assert done.stdout == crowded.read_bytes(), done.stderr
