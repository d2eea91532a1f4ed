"""A real page that is cut off, or has lost an element, gives either right values or a gap."""

import random
from dataclasses import asdict

import pytest

from prcrawl.pages.commit import read_branches, read_commit
from prcrawl.pages.document import parse
from prcrawl.pages.issue import read_issue
from prcrawl.pages.listing import read_listing
from prcrawl.pages.pull import PullReader, read_pull
from tests.helpers import pull_markup as markup
from tests.helpers.samples import real_page
from tests.pages.test_pull_real_pages import PAGES, THREAD, html_of, manifest

PULLS = [name for name in PAGES if "earlier" not in name and "save2" not in name]
OTHERS = {"kepano": read_issue, "ashu-7683": read_commit, "b0775a9": read_commit}
LISTS = ["skyoxu", "angular-cli", "preactjs"]
# Each page is read as often as fits in this many characters.
BUDGET = 9_000_000
READ_PARTS = ".js-discussion, #partial-discussion-header, #partial-discussion-sidebar, .commit"
# Removing one of these leaves a page that GitHub could have served, so no parser can notice.
WHOLE_ENTRIES = (
    '.TimelineItem, .js-resolvable-timeline-thread-container, [id^="discussion_r"], '
    '[id^="pullrequestreview-"], .minimized-comment'
)
# For each field, the elements whose removal may rightly change its value.
SOURCES = {
    "labels": ".js-issue-labels a[data-name]",
    "reviewers": "[data-assignee-name]",
    "assignees": "[data-assignee-name]",
    "closes": 'form[aria-label="Link issues"], form[aria-label="Link issues"] a',
    "default_branch": "[default-branch]",
    "outdated": ".Label",
    "body": '.js-comment-body, .js-comment-body *, clipboard-copy[role="menuitem"], code *, pre',
    "body_format": '.js-comment-body, .js-comment-body *, clipboard-copy[role="menuitem"]',
    "message": ".commit-title *, .commit-desc",
    "title": ".markdown-title *",
    "text": "a, span, strong",
    "thread": '[id^="discussion_r"]',
    "edited": ".js-comment-edit-history, .js-comment-edit-history *",
    "reactions": ".js-discussion-reaction-group-count",
    **dict.fromkeys(("diff_hunk", "line", "side"), "table.diff-table tr, .blob-code-inner *"),
}
# Many pages do not show these, so a null claims nothing. Any other value must be right.
NOT_ALWAYS_SHOWN = (
    "association", "reactions", "commit", "line", "side", "diff_hunk", "review", "additions",
    "deletions", "changed_files", "author_id", "actor_id",
)  # fmt: skip


def sample(name):
    if name in OTHERS:
        return OTHERS[name], *real_page(name)[:2]
    return read_pull, html_of(name), manifest()[name]["url"]


def cuts(html, count):
    """Cut the page at points throughout, and near its end, after everything that is read."""
    end = len(html.rstrip())
    places = random.Random(1).sample(range(1, end), count)
    return [html[:place] for place in (*places, end - 1, end - 7)]


def removals(html, parts, count):
    """Yield the page with one element removed, and the fields that depended on that element."""
    tree = parse(html)
    within = {node.mem_id for part in tree.css(parts) for node in part.css("*")}
    nodes = tree.css("body *")
    # Keep one of each kind of element, so that a diff's many lines do not crowd out the rest.
    looks = {
        (node.tag, node.attributes.get("class")): index
        for index, node in enumerate(nodes)
        if node.mem_id in within or not within
    }
    sources = {
        name: {node.mem_id for node in tree.css(selector)}
        for name, selector in {**SOURCES, "entry": WHOLE_ENTRIES}.items()
    }
    for index in random.Random(1).sample(list(looks.values()), min(count, len(looks))):
        gone = {node.mem_id for node in nodes[index].css("*")}
        copy = tree.clone()
        copy.css("body *")[index].decompose()
        yield copy.html, {name for name, ids in sources.items() if ids & gone}


def facts(item, lost):
    skipped = {"position", "gaps", "complete", *lost}
    return {name: value for name, value in asdict(item).items() if name not in skipped}


def is_right(item, whole, lost):
    optional = [*NOT_ALWAYS_SHOWN, *["at"] * (getattr(item, "kind", None) == "committed")]
    lost = {*lost, *(name for name in optional if getattr(item, name, None) is None)}
    return facts(item, lost) == facts(whole, lost)


def wrong_fields(item, whole, lost):
    """The fields that have a value which the whole page does not give."""
    wrong = {}
    for name, value in facts(item, lost).items():
        right = getattr(whole, name)
        is_part = isinstance(value, list) and set(value) <= set(right or ())
        if not (value in (None, right) or is_part):
            wrong[name] = value, right
    return wrong


def assert_right_or_missing(page, whole, lost):
    """A gap excuses a value or an event that is missing, and never one that is wrong."""
    assert wrong_fields(page.record, whole.record, lost) == {}
    remaining = iter(whole.events)
    for event in page.events:
        # These stand for a row or a thread that could not be read, and claim no kind.
        skipped = {*lost, "kind", "id"} if event.kind in ("unknown", "review_thread") else lost
        assert any(not wrong_fields(event, right, skipped) for right in remaining), event


def assert_right_or_gap(page, whole, lost):
    assert page.record.complete == (not page.record.gaps)
    if set(page.record.gaps) - set(whole.record.gaps):
        assert_right_or_missing(page, whole, lost)
        return
    assert is_right(page.record, whole.record, lost)
    assert len(page.events) == len(whole.events) or "entry" in lost
    remaining = iter(whole.events)
    for event in page.events:
        assert any(is_right(event, each, lost) for each in remaining), event


@pytest.mark.parametrize("part", ["record", "event"])
def test_a_gap_excuses_a_missing_value_and_no_wrong_one(part):
    html = markup.page(markup.review())
    whole, page = read_pull(html, markup.URL), read_pull(html.replace("</html>", ""), markup.URL)
    assert set(page.record.gaps) > set(whole.record.gaps)
    item, name = (page.record, "author") if part == "record" else (page.events[-1], "actor")
    setattr(item, name, None)
    assert_right_or_gap(page, whole, set())
    setattr(item, name, "somebody-else")
    with pytest.raises(AssertionError):
        assert_right_or_gap(page, whole, set())


@pytest.mark.parametrize("name", [*PULLS, *OTHERS])
def test_a_cut_page_is_never_complete(name):
    read, html, url = sample(name)
    for cut in cuts(html, 4):
        record = read(cut, url).record
        assert not record.complete
        assert ("truncated" if "<html" in cut else "layout") in {gap.cause for gap in record.gaps}


@pytest.mark.parametrize("name", [*PULLS, *OTHERS])
def test_a_page_less_one_element(name):
    read, html, url = sample(name)
    whole = read(html, url)
    for damaged, lost in removals(html, READ_PARTS, BUDGET // len(html)):
        assert_right_or_gap(read(damaged, url), whole, lost)


def with_thread(html):
    thread = markup.thread(attributes='data-deferred-content-url="/acme/tool/pull/7/threads/1"')
    reader = PullReader(markup.page(markup.review(inside=thread)), markup.URL)
    reader.add(reader.next_fragment(), html)
    return reader.page()


def test_a_thread_cut_or_less_one_element():
    html = html_of(THREAD)
    whole = with_thread(html)
    assert whole.record.complete
    assert not any(with_thread(cut).record.complete for cut in cuts(html, 150))
    for damaged, lost in removals(html, "body", 150):
        assert_right_or_gap(with_thread(damaged), whole, lost)


@pytest.mark.parametrize("name", LISTS)
def test_a_list_cut_or_less_one_element(name):
    html, url, _ = real_page(name)
    numbers = [row.number for row in read_listing(html, url).rows]
    assert not any(read_listing(cut, url).readable for cut in cuts(html, 15))
    for damaged, _ in removals(html, ".js-issue-row", 25):
        listing = read_listing(damaged, url)
        # A list that has lost an entire row is one that GitHub could have served.
        left = [n for n in numbers if f'id="issue_{n}"' in damaged or name == "preactjs"]
        assert not listing.readable or [row.number for row in listing.rows] == left


@pytest.mark.parametrize("name", ["882ca03", "6be7212", "d0831dc"])
def test_branches_cut_anywhere_are_not_readable(name):
    html, url, _ = real_page(name)
    assert read_branches(html, url).readable
    assert not any(read_branches(html[:end], url).readable for end in range(len(html.rstrip())))
