import pytest

from prcrawl.pages.document import Document, count_before, login_of, parse, utc
from prcrawl.pages.json_values import dig
from prcrawl.pages.links import Anchors, plain_zones
from tests.helpers.samples import embedding


def test_meta_is_the_title_then_each_tag():
    tree = parse(
        '<meta charset="utf-8"><title>A &amp; B</title><meta property="og:type" content="object">'
        '<meta http-equiv="refresh" content="5"><meta content="nameless"><meta name="bare">'
    )
    assert [(tag.name, tag.content) for tag in Document(tree).meta] == [
        ("title", "A & B"),
        ("charset", "utf-8"),
        ("og:type", "object"),
        ("refresh", "5"),
        ("", "nameless"),
        ("bare", ""),
    ]


def test_an_icons_title_is_not_the_pages():
    assert Document(parse("<svg><title>Icon</title></svg>")).meta == []


@pytest.mark.parametrize("text", ["", "{", "[]", '{"payload": 1}', "[" * 200_000])
def test_a_script_with_no_payload_is_passed_over(text):
    broken = f'<script data-target="react-app.embeddedData">{text}</script>'
    assert Document(parse(broken + embedding({"a": "<b>"}))).payloads == [{"a": "<b>"}]


@pytest.mark.parametrize(
    ("keys", "value"),
    [(("a", 0, "b"), 1), (("a", 1), None), (("a", "b"), None), (("z", 0), None), (("s", 0), None)],
)
def test_dig(keys, value):
    assert dig({"a": [{"b": 1}], "s": "text"}, *keys) == value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2025-08-04T01:53:35.250+05:30", "2025-08-03T20:23:35Z"),
        ("2025-08-04T01:53:35Z", "2025-08-04T01:53:35Z"),
        ("2025-08-04T01:53:35", None),
        ("0001-01-01T00:00:00+05:00", None),
        ("yesterday", None),
        (None, None),
        (5, None),
    ],
)
def test_utc(text, expected):
    assert utc(text) == expected


@pytest.mark.parametrize(
    ("anchor", "login"),
    [
        ('<a href="/ada">Ada L.</a>', "ada"),
        ('<a href="https://github.com/ada"></a>', "ada"),
        ('<a href="/apps/copilot-reviewer">Copilot</a>', "copilot-reviewer[bot]"),
        ('<a href="/ghost">ghost</a>', "ghost"),
        ('<a href="/o/r/commits?author=ada"> ada </a>', "ada"),
        ("<a>Ada Lovelace</a>", None),
        ("", None),
    ],
)
def test_login_of(anchor, login):
    assert login_of(parse(anchor).css_first("a")) == login


def test_count_before():
    text = "57 Open 3,078 Closed"
    assert [count_before(word, text) for word in ("open", "closed", "merged")] == [57, 3078, None]


def test_links_come_in_page_order_and_the_later_zone_wins():
    tree = parse(
        '<a href="/1">a</a><main><a href="/2"></a><p><a href="">c</a></p><a name="x"></a>'
        '<template><a href="/never"></a></template></main>'
    )
    links = Anchors(Document(tree)).links([("timeline", tree.css("main")), ("body", tree.css("p"))])
    assert [(link.url, link.zone) for link in links] == [
        ("/1", "chrome"),
        ("/2", "timeline"),
        ("", "body"),
    ]


def test_an_unknown_layout_still_tells_content_from_frame():
    tree = parse('<nav><a href="/1"></a></nav><a href="/2"></a><footer><a href="/3"></a></footer>')
    links = Anchors(Document(tree)).links(plain_zones(tree))
    assert [link.zone for link in links] == ["chrome", "body", "chrome"]
