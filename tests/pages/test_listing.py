import pytest

from prcrawl.pages.listing import highest_number, read_listing
from tests.helpers.samples import damaged, embedding, real_page

URL = "https://github.com/o/r/pulls"
ISSUES = "https://github.com/o/r/issues"


def react_list(**route):
    return embedding({"repoPullsDashboardContentRoute": route})


def rails_counts(open_count):
    return f'<div class="table-list-header-toggle states"><a>{open_count} Open</a><a>4 Closed</a>'


def test_real_react_list():
    html, url, expected = real_page("preact")
    listing = read_listing(html, url.upper())
    assert listing.readable
    assert listing.repo == "preactjs/preact"
    assert [row.number for row in listing.rows] == expected["numbers"]
    assert listing.rows[0].updated_at == "2026-11-03T18:00:22Z"
    assert listing.open_count == expected["openCount"]
    assert listing.closed_count == expected["closedCount"]


def test_real_rails_list():
    html, url, expected = real_page("gametp")
    listing = read_listing(html, url)
    assert listing.readable
    assert (listing.origin, listing.repo) == ("https://github.com", "skyoxu/gametp")
    assert [row.number for row in listing.rows] == expected["numbers"]
    assert listing.open_count == expected["open_count"]
    assert listing.closed_count == expected["closed_count"]


def test_real_rails_list_with_a_pager():
    html, url, expected = real_page("angular-cli")
    listing = read_listing(html, url)
    assert listing.readable
    assert len(listing.rows) == expected["rows"]
    assert listing.rows[0].number == expected["first_number"]
    assert listing.rows[-1].number == expected["last_number"]
    assert listing.open_count == expected["open_count"]
    assert listing.closed_count == expected["closed_count"]


@pytest.mark.parametrize(
    ("html", "url"),
    [
        (react_list(), URL),
        (react_list(openCount=0, closedCount=4), URL),
        (react_list(openCount=3), f"{URL}?page=2"),
        (rails_counts(0), URL),
        ('<div class="blankslate"><h3>Welcome to pull requests!</h3></div>', URL),
    ],
)
def test_an_empty_list_is_readable(html, url):
    listing = read_listing(html, url)
    assert (listing.readable, listing.rows) == (True, [])


@pytest.mark.parametrize(
    "html",
    [
        "",
        embedding({"someNewRoute": {"results": []}}),
        react_list(openCount=3, items=[{"number": 1}]),
        react_list(results=[{"number": 2}, {"id": "1"}]),
        react_list(error="page_limit_exceeded"),
        rails_counts(3),
        '<div class="js-issue-row"></div>',
        '<div class="blankslate">Uh oh!</div>',
    ],
)
def test_an_unknown_layout_is_not(html):
    assert not read_listing(html, URL).readable


def test_no_shape_of_json_invents_a_number():
    row = {"number": 7, "title": "t", "labels": [{"name": "a"}], "author": {"displayLogin": "a"}}
    route = {"results": [{**row, "permalink": "https://github.com/o/r/pull/7"}], "openCount": 1}
    for payload in damaged({"repoPullsDashboardContentRoute": route}):
        assert {row.number for row in read_listing(embedding(payload), URL).rows} <= {7}
        assert highest_number(embedding(payload), URL) in (0, 7)


@pytest.mark.parametrize(("name", "number"), [("preact", 5348), ("gametp", 40), ("-cli", 12005)])
def test_highest_number_on_real_lists(name, number):
    assert highest_number(*real_page(name)[:2]) == number


def test_highest_number_among_links():
    html = """<a href="/O/R/issues/12">Crash at 99999, see #5000</a>
      <a href="/o/r/milestone/700">1.0</a> <a href="/o/r/issues?q=label%3A800">800</a>
      <a href="/o/other/issues/900"></a> <a href="https://example.org/o/r/issues/901"></a>
      <a class="issue-link" href="/o/r/issues/902">#902</a>"""
    assert highest_number(html, ISSUES) == 12


def test_highest_number_in_json():
    elsewhere = {"name": "other", "owner": {"login": "o"}}
    nodes = [
        {"__typename": "Issue", "number": 31, "milestone": {"number": 700, "title": "1.0"}},
        {"__typename": "Issue", "number": 900, "repository": elsewhere},
        {"__typename": "ProjectV2", "number": 800, "title": "Board"},
        {"number": 901, "title": "t", "url": "https://github.com/o/other/pull/901"},
    ]
    assert highest_number(embedding({"search": {"nodes": nodes}}), ISSUES) == 31


def test_highest_number_of_a_renamed_repository():
    html = '<meta property="og:url" content="https://github.com/moved/here">'
    assert highest_number(html, ISSUES) == 0
    assert highest_number(html + '<a href="/moved/here/issues/5"></a>', ISSUES) == 5


@pytest.mark.parametrize(
    ("address", "expected"),
    [
        (
            "https://git.example.org:8443/Org/Tool/pull/1",
            ("https://git.example.org:8443", "Org/Tool"),
        ),
        ("https://github.com", ("https://github.com", None)),
        ("https://github.com/features/actions", ("https://github.com", None)),
        ("javascript:void(0)", (None, None)),
        ("http://[", (None, None)),
    ],
)
def test_identify(address, expected):
    listing = read_listing(f'<meta property="og:url" content="{address}">', URL)
    assert (listing.origin, listing.repo) == expected
