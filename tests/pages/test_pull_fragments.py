import pytest

from prcrawl.pages.pull import PullReader
from tests.helpers.pull_markup import (
    NEW,
    OLD,
    URL,
    author,
    branch,
    comment,
    comment_box,
    commit,
    commit_link,
    form,
    gaps_of,
    label,
    load_more,
    page,
    review,
    row,
    thread,
)

ON_A_COMMIT = ("commitcomment-1", "commitcomment-2")
DEFERRED = thread(
    attributes='data-deferred-content-url="/acme/tool/pull/7/threads/5?tab=false" '
    'data-hidden-comment-ids="1,2"'
)


def read_with_fragments(rows, *responses):
    reader = PullReader(page(rows), URL)
    for response in responses:
        reader.add(reader.next_fragment(), response)
    assert reader.next_fragment() is None
    return reader.page()


def anchors(read):
    return [event.anchor for event in read.events]


def comments(*numbers):
    return "".join(map(comment, numbers))


def replies(*numbers):
    return "".join(comment_box(f"discussion_r{number}") for number in numbers)


def test_rows_and_links_go_in_place_once():
    read = read_with_fragments(
        comment(1) + load_more("a", 3) + comment(5),
        comments(2, 3) + load_more("b", 1),
        comments(3, 4, 5),
    )
    expected = [f"issuecomment-{number}" for number in range(1, 6)]
    assert anchors(read) == expected
    assert [link.url[1:] for link in read.links if link.zone == "timeline"] == expected
    assert read.record.complete


def test_a_repeated_row_of_several_events_comes_once_with_its_links():
    labels = row(f"{author()} added {label('a')} {label('b')} labels")
    once = read_with_fragments(labels + load_more("a", 1), comment(1))
    assert read_with_fragments(labels + load_more("a", 1), labels + comment(1)) == once


def test_timeline_comes_first_with_its_query_untouched():
    reader = PullReader(page(review(inside=DEFERRED) + load_more("Y%3D&amp;b=1", 2)), URL)
    assert [(fragment.url, fragment.part) for fragment in iter(reader.next_fragment, None)] == [
        (f"{URL}/timeline_more_items?after_cursor=Y%3D&b=1", "timeline"),
        (f"{URL}/threads/5?tab=false", "thread"),
    ]
    assert gaps_of(reader.page()) == [("thread", "unread"), ("timeline", "unread")]


def test_fragment_stays_on_the_pages_host():
    html = page(load_more("a", 1).replace('action="', 'action="https://elsewhere.example'))
    assert PullReader(html, URL).next_fragment().url.startswith(URL)


@pytest.mark.parametrize(
    "response", [comment(2) + load_more("a", 9), comment(1) + load_more("b", 9)]
)
def test_loop_stops(response):
    assert gaps_of(read_with_fragments(comment(1) + load_more("a", 9), response)) == [
        ("timeline", "loop")
    ]


@pytest.mark.parametrize("response", ["", "{}", "<p>Oops</p>", page(comment(2)), load_more("b", 1)])
def test_answer_that_is_no_fragment(response):
    read = read_with_fragments(load_more("a", 1), response)
    assert (anchors(read), gaps_of(read)) == ([], [("timeline", "layout")])


def test_fewer_items_than_announced():
    read = read_with_fragments(load_more("a", 4), comment(1) + load_more("b", 3), comment(2))
    assert gaps_of(read) == [("timeline", "count")]


def empty_group(name):
    return f'<div class="js-timeline-item" data-gid="{name}">\n</div>'


@pytest.mark.parametrize(
    ("rows", "items"),
    [
        (row(f"{author()} added the {label('a')} label"), 1),
        (row(f"{author()} added {label('a')} {label('b')} and removed {label('c')} labels"), 3),
        (row(f"{author()} force-pushed the {branch('fix')} branch 3 times"), 3),
        (row(f"{author()} added 2 commits") + commit(OLD) + commit(NEW), 2),
        (review(inside=thread(replies(1, 2)) + thread(replies(3))), 1),
        (review(inside=thread(replies(1))) + thread(replies(2, 3)), 2),
        (f'<div class="TimelineItem">{"".join(map(comment_box, ON_A_COMMIT))}</div>', 1),
        (commit(OLD) * 2, 2),
    ],
)
def test_items_are_counted_as_github_counts_them(rows, items):
    assert read_with_fragments(load_more("a", items), rows).record.complete
    short = read_with_fragments(load_more("a", items + 1), rows)
    assert gaps_of(short) == [("timeline", "count")]


@pytest.mark.parametrize(
    ("rows", "items"),
    [
        (row(f"{author()} merged commit {commit_link(OLD)} into {branch('main')}"), 1),
        (row(f"{author()} requested review from a team as code owners"), 1),
        (row(f"{author()} added {label('a')} and removed {label('a')} labels"), 2),
    ],
)
def test_a_shortfall_that_a_folded_row_explains_is_no_failure(rows, items):
    gaps = [gaps_of(read_with_fragments(load_more("a", items + n), rows)) for n in (0, 1, 3)]
    assert gaps == [[], [("folded_events", "unavailable")], [("timeline", "count")]]


@pytest.mark.parametrize(
    ("name", "gap"),
    [
        ("REFE_lA", ("reference", "unavailable")),
        ("CRE_kw", ("reference", "unavailable")),
        ("LE_lA", ("row", "unavailable")),
        ("IC_kw", ("timeline", "layout")),
    ],
)
def test_an_empty_group_is_an_item_and_a_gap(name, gap):
    assert gaps_of(read_with_fragments(load_more("a", 1), empty_group(name))) == [gap]


def test_presses_in_a_browser_are_counted_alike():
    reader = PullReader(page(comment(1) + load_more("a", 3)), URL)
    assert reader.shortfall_of(page(comments(1, 2, 3, 4))) == []
    assert reader.shortfall_of(page(comments(1, 2) + load_more("b", 2))) == []
    [gap] = reader.shortfall_of(page(comment(1) + review(inside=thread(replies(1, 2, 3)))))
    assert (gap.part, gap.cause) == ("timeline", "count")


def test_long_chain():
    responses = [comments(2 * n, 2 * n + 1) + load_more(n, 1) for n in range(2499)]
    read = read_with_fragments(load_more("a", 5000), *responses, comments(4998, 4999))
    assert anchors(read) == [f"issuecomment-{number}" for number in range(5000)]
    assert read.record.complete


def test_skipped_thread_leaves_what_the_page_says_of_it():
    reader = PullReader(page(review(inside=DEFERRED)), URL)
    reader.next_fragment().cause = "robots"
    read = reader.page()
    event = read.events[1]
    assert (event.kind, event.thread, event.path) == ("review_thread", "discussion_r1", "src/a.py")
    assert gaps_of(read) == [("thread", "robots")]


@pytest.mark.parametrize(("loaded", "gaps"), [((1, 2), []), ((1,), [("thread", "count")])])
def test_deferred_thread(loaded, gaps):
    read = read_with_fragments(review(inside=DEFERRED), replies(*loaded))
    assert [(e.kind, e.thread, e.path, e.resolved, e.outdated) for e in read.events[1:]] == [
        ("review_commented", "discussion_r1", "src/a.py", True, True)
    ] * len(loaded)
    assert gaps_of(read) == gaps


def test_hidden_replies():
    more = form("threads/5/more_comments", attributes='data-hidden-comment-ids="2"')
    read = read_with_fragments(review(inside=thread(replies(1) + more + replies(3))), replies(2))
    assert anchors(read)[1:] == ["discussion_r1", "discussion_r2", "discussion_r3"]
    assert {event.thread for event in read.events[1:]} == {"discussion_r1"}
    assert read.record.complete


@pytest.mark.parametrize(("announced", "gaps"), [(2, []), (3, [("conversations", "count")])])
def test_hidden_conversations(announced, gaps):
    more = form("reviews/1/more_threads?after=1", f"{announced} hidden conversations")
    read = read_with_fragments(
        review(inside=more + thread(replies(9))),
        DEFERRED + thread(replies(3, 4)),
        replies(1, 2),
    )
    assert anchors(read)[1:] == [f"discussion_r{number}" for number in (1, 2, 3, 4, 9)]
    assert gaps_of(read) == gaps
