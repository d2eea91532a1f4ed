"""The stand-in's REST API gives a client all that the data holds."""

import json
import re
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import pytest

from tests.standin import Repo, StandIn, comment, commit, issue, pull, review, thread


@pytest.fixture(scope="module")
def root():
    remarks = thread(*(f"Remark {n}." for n in range(130)), resolved=True)
    timeline = [commit(), comment("Thanks."), review("approved", threads=[remarks])]
    repo = Repo("o/r", [pull(1, state="merged", timeline=timeline), issue(2), pull(3)])
    with StandIn(repo) as github:
        repo.items[1]["review_comments"][-1]["pull_request_review_id"] = 7
        yield f"{github.url}/api/v3/repos/o/r"


def get(url, **headers):
    with urlopen(Request(url, headers=headers)) as response:
        return json.load(response), response.headers


def test_the_issue_list_marks_pull_requests(root):
    rows, headers = get(f"{root}/issues?state=all")
    assert {row["number"]: "pull_request" in row for row in rows} == {1: True, 2: False, 3: True}
    assert int(headers["x-ratelimit-remaining"]) > 0
    assert {row["number"] for row in get(f"{root}/issues")[0]} == {2, 3}


def test_a_pull_request_counts_what_its_lists_hold(root):
    one, _ = get(f"{root}/pulls/1")
    assert (one["merged"], one["commits"], one["review_comments"]) == (True, 1, 130)
    assert [row["sha"] for row in get(f"{root}/pulls/1/commits")[0]] == [one["head"]["sha"]]
    assert [row["body"] for row in get(f"{root}/issues/1/comments")[0]] == ["Thanks."]


def test_reviews_include_those_that_the_timeline_omits(root):
    rows, _ = get(f"{root}/pulls/1/reviews")
    assert {(row["id"] == 7, row["state"]) for row in rows} == {
        (False, "APPROVED"),
        (True, "COMMENTED"),
    }


def test_pages_hold_at_most_a_hundred_and_link_to_the_next(root):
    first, headers = get(f"{root}/pulls/1/comments?per_page=500")
    second, headers = get(re.search(r'<([^>]+)>; rel="next"', headers["Link"])[1])
    assert len(first) == 100
    assert [row["body"] for row in first + second] == [f"Remark {n}." for n in range(130)]
    assert "next" not in headers["Link"]


def test_an_unchanged_answer_is_not_sent_again(root):
    _, headers = get(f"{root}/pulls/1")
    with pytest.raises(HTTPError, match="304") as unchanged:
        get(f"{root}/pulls/1", **{"If-None-Match": headers["ETag"]})
    unchanged.value.close()


@pytest.mark.parametrize("path", ["pulls/2", "pulls/9", "pulls/1/nothing"])
def test_what_does_not_exist_is_not_found(root, path):
    with pytest.raises(HTTPError, match="404") as refusal:
        get(f"{root}/{path}")
    refusal.value.close()
