import pytest

from prcrawl.pages.commit import Branches, read_branches
from tests.helpers.samples import real_page

URL = "https://github.com/o/r/branch_commits/" + "a" * 40


@pytest.mark.parametrize(
    ("name", "default"), [("d0831dc", "main"), ("882ca03", None), ("6be7212", None)]
)
def test_real_fragments(name, default):
    html, url, expected = real_page(name)
    pulls = [path[1:].replace("/pull/", "#") for path in expected["pull_requests"]]
    assert read_branches(html, url) == Branches(expected["branches"], default, pulls, True)


def test_several_branches_and_no_tags():
    html = """<ul class="branches-list">
      <li class="branch"><a href="/o/r">trunk</a></li>
      <li class="branch"><a href="/o/r/compare/release/1.x">release/1.x</a></li>
      <li class="pull-request">(<a href="/o/r/pull/7">#7</a>, <a href="/o/r/pull/9">#9</a>)</li>
    </ul><ul class="branches-tag-list"><li><a href="/o/r/releases/tag/v1">v1</a></li></ul>"""
    assert read_branches(html, URL) == Branches(
        ["trunk", "release/1.x"], "trunk", ["o/r#7", "o/r#9"], True
    )


@pytest.mark.parametrize("html", ["", "{}", '<ul class="branches-list"><li class="loading">'])
def test_anything_else_is_unreadable(html):
    assert read_branches(html, URL) == Branches([], None, [], False)
