import json
import re
from types import SimpleNamespace

import pytest

from prcrawl.items import Link, Page, Pull
from prcrawl.pages.pull import read_pull
from prcrawl.pipelines.links import LinksPipeline, normalise_links
from tests.helpers.shared import shared_path

SHA = "a1" * 20
COMMIT = f"/Org/Tool/commit/{SHA}"
DUMPS = [323, 969, 1821, 2118, 2792]

# Every shape of address in the dumps, sorted by hand. The first that fits decides.
REPO = r"/(?P<repo>[\w-]+/[\w-]+)"
NUMBER = rf"{REPO}/(?:pull|issues)/(?P<number>\d+)"
SHAPES = [
    ("site", r"/?|/(login|signup|join)\?.*|/orgs/community/discussions"),
    ("site", r"/(features|security|enterprise|solutions|resources|open-source)(/.*)?"),
    ("site", r"/(platform|marketplace|trending|team|why-github|customer-stories|trust-center)"),
    ("site", r"/(about|partners|pricing)"),
    ("app", r"/apps/[\w-]+"),
    ("user", r"/[\w-]+"),
    ("comment", rf"{NUMBER}#(issue-|issuecomment-|discussion_r)\d+"),
    ("review", rf"{NUMBER}#pullrequestreview-\d+"),
    ("event", rf"{NUMBER}#(event|commits-pushed|ref-issue|ref-pullrequest|ref-commit)-\w+"),
    ("file", rf"{NUMBER}/files/\w+#diff-\w+"),
    ("commit", rf"{REPO}/(commit|pull/\d+/commits)/(?P<sha>\w{{40}})"),
    ("issue", rf"{REPO}/issues/(?P<number>\d+)"),
    ("pull", rf"{NUMBER}(#top|#start-of-content|/commits|/checks|/files|/files/\w+)?"),
    ("file", rf"{REPO}/blob/.*"),
    ("compare", rf"{REPO}/compare/.*"),
    ("branch", rf"{REPO}/tree/.*"),
    ("label", rf"{REPO}/issues\?q=state%3Aopen%20label%3A.*"),
    ("milestone", rf"{REPO}/milestone/\d+"),
    ("repo", rf"{REPO}(/(issues|pulls|discussions|actions.*|projects|wiki|security|pulse))?"),
]


def expected_of(url):
    if not re.match(r"https://github\.com(/|$)", url):
        return "external", None
    for kind, shape in SHAPES:
        if match := re.fullmatch(shape, url.removeprefix("https://github.com")):
            parts = match.groupdict()
            if "number" in parts:
                return kind, f"{parts['repo']}#{parts['number']}"
            return kind, f"{parts['repo']}@{parts['sha']}" if "sha" in parts else None
    pytest.fail(f"no expectation for {url}")


def page_of(links, repo="Org/Tool", number=1, site="https://github.com", **fields):
    url = f"{site}/{repo}/pull/{number}"
    pull = Pull(id=f"{repo}#{number}", url=url, repo=repo, number=number, **fields)
    return Page(
        record=pull, links=[Link(url=href, text=text, zone="timeline") for href, text in links]
    )


def dumped_links(number):
    path = shared_path(f"dumps/cuda-python-{number}.json")
    links = json.loads(path.read_text(encoding="utf-8"))["links"]
    return [(link["url"], link["text"]) for link in links]


def dump_rows(number, links, keep="all"):
    return normalise_links(page_of(links, "NVIDIA/cuda-python", number), keep)


@pytest.mark.parametrize("number", DUMPS)
def test_every_link_in_a_dump_has_its_kind_and_target(number):
    for url, text in dumped_links(number):
        found = [(row.kind, row.target) for row in dump_rows(number, [(url, text)])]
        assert found == ([] if "{{" in url else [expected_of(url)]), url


@pytest.mark.parametrize(
    ("number", "titles"),
    [
        (323, {"Enable Cython tests for cuda.bindings (NVIDIA#323)": 4}),
        (
            969,
            {
                "Fix NVIDIA#962: Don't perform unnecessary version checks": 2,
                "Backport NVIDIA#962 and NVIDIA#969 to 12.9.x": 3,
                "Backport #962 and #969 to 12.9.x (#992)": 4,
            },
        ),
        (1821, {}),
        (2118, {}),
        (
            2792,
            {
                "ci: clean up recurring nightly optional-deps failures (#2968)": 2,
                "[no-ci] Refreeze enum tables (revert 2383, add comment) (#2792) (#3068)": 3,
            },
        ),
    ],
)
def test_a_dump_loses_only_its_template_link_and_the_pieces_of_titles(number, titles):
    links = dumped_links(number)
    rows = dump_rows(number, links)
    assert len(links) - len(rows) == 1 + sum(pieces - 1 for pieces in titles.values())
    assert set(titles) <= {row.text for row in rows}
    assert [row.position for row in rows] == list(range(len(rows)))


def test_a_reference_inside_a_title_stays_a_link():
    rows = dump_rows(969, dumped_links(969), "content")
    assert ("#992", "pull", "NVIDIA/cuda-python#992") in [(r.text, r.kind, r.target) for r in rows]


@pytest.mark.parametrize("number", DUMPS)
def test_boilerplate_in_the_content_is_chrome(number):
    boilerplate = {"Please reload this page", "Sign in to view", "Sign up for free", "Learn more"}
    links = dumped_links(number)
    assert not boilerplate & {row.text for row in dump_rows(number, links, "content")}
    assert {row.zone for row in dump_rows(number, links) if row.text in boilerplate} == {"chrome"}


@pytest.mark.parametrize(
    ("links", "texts"),
    [
        (
            [("/ada", ""), ("2", "#2"), (COMMIT, ": see"), ("3", "#3"), (COMMIT, "a1a1a1a")],
            [None, "#2", "#2: see #3", "#3", "a1a1a1a"],
        ),
        ([("2", "#2"), (COMMIT, "Fix"), (COMMIT, "a1a1a1a")], ["#2", "Fix", "a1a1a1a"]),
        ([(COMMIT, "this"), ("2", "#2")], ["this", "#2"]),
        ([(COMMIT, "this"), ("/ada", "ada"), (COMMIT, "that")], ["this", "ada", "that"]),
        ([(COMMIT, "a1a1a1a"), (COMMIT, "Org/Tool@a1a1a1a")], ["a1a1a1a", "Org/Tool@a1a1a1a"]),
    ],
)
def test_what_belongs_to_a_title(links, texts):
    assert [row.text for row in normalise_links(page_of(links), "content")] == texts


def test_a_target_is_the_same_however_it_was_written():
    numbers = ["/org/tool/issues/2", "http://www.github.com/ORG/Tool/pull/2/files", "2#event-1"]
    commits = ["/org/tool/commit/A1A1A1A", f"/Org/Tool/pull/1/commits/{SHA}"]
    rows = normalise_links(page_of((href, None) for href in numbers + commits), "content")
    assert [row.target for row in rows] == ["Org/Tool#2"] * 3 + [f"Org/Tool@{SHA}"] * 2


@pytest.mark.parametrize(
    ("known", "sha"), [([SHA], SHA), ([], "a1a1a1a"), ([SHA, SHA[:-1] + "f"], "a1a1a1a")]
)
def test_a_short_sha_is_widened_only_beyond_doubt(known, sha):
    page = page_of([("/Org/Tool/commit/a1a1a1a", None)], commits=known)
    assert normalise_links(page, "content")[0].target == f"Org/Tool@{sha}"


def test_the_site_is_the_pages_own_host():
    links = [("/Org/Tool/pull/2", None), ("https://github.com/Org/Tool/pull/2", None)]
    rows = normalise_links(page_of(links, site="https://git.example.org"), "content")
    assert [(row.url, row.kind, row.target) for row in rows] == [
        ("https://git.example.org/Org/Tool/pull/2", "pull", "Org/Tool#2"),
        ("https://github.com/Org/Tool/pull/2", "external", None),
    ]


def test_two_saves_of_one_page_give_equal_rows():
    name = "department-of-veterans-affairs__vets-api__23158"
    url = "https://github.com/department-of-veterans-affairs/vets-api/pull/23158"
    saves = (shared_path(f"pages/pull/{name}{end}.html") for end in ("", "__earlier"))
    one, other = (
        normalise_links(read_pull(save.read_text(encoding="utf-8"), url), "content")
        for save in saves
    )
    assert one == other
    assert {row.zone for row in one} == {"header", "body", "timeline", "sidebar"}


@pytest.mark.parametrize(("keep", "texts"), [("content", ["a b"]), ("all", ["Home", "a b"])])
def test_the_pipeline_follows_keep(keep, texts):
    crawler = SimpleNamespace(spider=SimpleNamespace(arguments=SimpleNamespace(keep=keep)))
    pipeline = LinksPipeline.from_crawler(crawler)
    page = page_of([("mailto:ada@example.org", "Ada"), ("/ada", " a\n\xa0b ")])
    page.links.insert(0, Link(url="/", text="Home"))
    rows = pipeline.process_item(page).links
    assert [(row.item, row.position, row.text) for row in rows] == [
        ("Org/Tool#1", position, text) for position, text in enumerate(texts)
    ]
    assert pipeline.process_item({"links": [1]}) == {"links": [1]}
