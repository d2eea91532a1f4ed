"""Accounts' numbers, and comments that are hidden from a visitor."""

import json
from copy import deepcopy

import pytest

from prcrawl.export.metrics import metrics_of
from prcrawl.items import Cause, Event, Gap, Page, Pull
from prcrawl.pages.commit import read_commit
from prcrawl.pages.document import load_page, parse
from prcrawl.pages.issue import read_issue
from prcrawl.pages.pull import read_pull
from prcrawl.store.rereads import merge_reads
from tests.helpers.samples import real_page
from tests.pages.test_pull_real_pages import html_of, manifest


def sample(name):
    if name.endswith(".html"):
        return html_of(name), manifest()[name]["url"]
    return real_page(name)[:2]


def ids_of(page):
    return {event.actor: event.actor_id for event in page.events}


@pytest.mark.parametrize(
    ("name", "read", "number"),
    [
        ("ArcReel__ArcReel__1817.html", read_pull, 90445326),
        ("vlakir__SK24mapper__16.html", read_pull, 21023812),
        ("kepano", read_issue, 175496),
        ("ashu-7683", read_commit, 194407718),
        ("b0775a9", read_commit, 1393946),
    ],
)
def test_a_real_page_gives_its_authors_number(name, read, number):
    assert read(*sample(name)).record.author_id == number


def test_an_app_or_a_ghost_gets_no_number_from_its_avatar():
    ids = ids_of(read_pull(*sample("DashFin-FarDb__financial-asset-relationship-db__181.html")))
    assert ids["mohavro"] == 33737944
    assert (ids["vercel[bot]"], ids["ghost"]) == (None, None)
    # The page embeds this one, and shows it with the avatar of account 9919.
    assert ids["github-code-quality[bot]"] == 223894421


def test_an_image_in_a_comment_gives_no_number():
    image = '<img alt="@ann" src="https://avatars.githubusercontent.com/u/5?v=4">'
    assert load_page(f'<a href="/ann">{image}</a>').account_ids == {}
    assert load_page(f'<a class="avatar" href="/ann">{image}</a>').account_ids == {"ann": 5}


def pull_by(login, number, *events):
    pull = Pull(id="o/r#1", url="https://github.com/o/r/pull/1", repo="o/r", number=1)
    pull.author, pull.author_id = login, number
    return Page(record=pull, events=list(events))


def test_a_reread_keeps_the_numbers_that_it_does_not_show():
    old = pull_by("a[bot]", 1, Event(kind="closed", actor="b[bot]", actor_id=2))
    new = pull_by("a[bot]", None, Event(kind="closed", actor="b[bot]"))
    merged = merge_reads(new, old)
    assert (merged.record.author_id, ids_of(merged)) == (1, {"b[bot]": 2})


def test_a_login_that_was_given_up_keeps_no_number():
    new = pull_by("anna", 1, Event(kind="closed", actor="ann"))
    assert ids_of(merge_reads(new, pull_by("ann", 1))) == {"ann": None}


@pytest.mark.parametrize(("login", "number", "responded"), [("ann", 1, False), ("anna", 2, True)])
def test_metrics_tell_people_by_their_numbers(login, number, responded):
    page = pull_by("anna", 1, Event(kind="commented", actor=login, actor_id=number))
    assert metrics_of(page.record, page.events).responded is responded


@pytest.mark.parametrize("body", [None, "", "Spam"])
def test_a_hidden_comment_of_an_issue_is_a_gap_if_its_text_is_withheld(body):
    html, url, _ = real_page("kepano")
    shown = read_issue(html, url)
    tree = parse(html)
    script = tree.css_first('script[data-target="react-app.embeddedData"]')

    def hide(node):
        if node.get("__typename") == "IssueComment" and "body" in node:
            node |= {"isHidden": True, "body": body}
        return node

    changed = json.dumps(json.loads(script.text(), object_hook=hide)).replace("<", "\\u003c")
    page = read_issue(tree.html.replace(script.text(), changed), url)
    assert page.record.gaps == ([] if body else [Gap("comment", Cause.UNAVAILABLE, url)])
    if not body:
        assert merge_reads(page, deepcopy(shown)).events[0].body == shown.events[0].body
