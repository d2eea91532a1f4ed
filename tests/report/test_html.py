import io
import os
import shutil
import subprocess
import sys
import zipfile

import pytest
from playwright.sync_api import expect, sync_playwright

from prcrawl.items import Event, Evidence, Gap, Page, Pull, Relation
from prcrawl.report.html.document import write_document
from prcrawl.store.database import Store
from prcrawl.store.pages import write_page
from tests.helpers.running import ROOT, User
from tests.helpers.shared import skip_outside_ci
from tests.standin import StandIn, cuda_python

REPO = "NVIDIA/cuda-python"
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]
HOSTILE = "</script><!--<script><img src=x onerror=alert(1)> $data &amp; \u2028"


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        skip_outside_ci("needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser):
    """Any error, breach of the policy or request fails the test."""
    faults = []
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.on("pageerror", faults.append)
        page.on("console", faults.append)
        page.on("request", lambda sent: sent.is_navigation_request() or faults.append(sent))
        yield page
    assert faults == []


@pytest.fixture(scope="module")
def cuda(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("report"))
    with StandIn(cuda_python()) as github:
        folder = user.crawl(github, REPO, prs="323,969,2792").folder
    user.run("report", REPO)
    return (folder / "report.html").as_uri()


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
        stored_pull(121, *mentions),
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
        write_document(store, file)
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
    expect(page.locator("#standing")).to_contain_text("the crawl is partial")
    expect(page.get_by_role("region", name="Gaps")).to_contain_text("robots.txt forbids it")
    expect(page.get_by_role("region", name="Runs").locator("code")).to_have_text("prs=323,969,2792")
    page.goto(f"{cuda}#969")
    expect(page.locator(".notice").first).to_contain_text("thread not read")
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
    expect(page.locator(".ties > li").last).to_contain_text("far/away#300")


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
        write_document(store, file := io.BytesIO())
    (report := tmp_path / "report.html").write_bytes(file.getvalue())
    for place, words in [
        ("pulls", "0 pull"),
        ("backports", "no backport"),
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
