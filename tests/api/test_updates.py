"""The list of updates: its parser, and how it is requested."""

import json

import pytest

from prcrawl.api.access import rest_url
from prcrawl.api.repository import read_updates
from prcrawl.errors import FetchError
from prcrawl.times import now
from tests.helpers.shared import shared_path
from tests.standin import (
    TOKEN,
    Reply,
    Repo,
    StandIn,
    append,
    comment,
    cross_reference,
    issue,
    pull,
)

# A spider whose plan only requests the list, for each repository that its arguments name.
ASKING = """
import json, sys
from dataclasses import asdict
from scrapy.crawler import CrawlerProcess
from prcrawl.plan.job import RepoJob
from prcrawl.plan.requests import UpdatesRequest
from prcrawl.spiders.prs import PullsSpider

def batches(job):
    for name in sys.argv[3:]:
        request = UpdatesRequest(repo=name, since=sys.argv[2])
        yield [request]
        print(json.dumps(request.error.cause if request.error else asdict(request.result)))

RepoJob.batches = batches
process = CrawlerProcess({"DOWNLOAD_DELAY": 0, "AUTOTHROTTLE_ENABLED": False})
process.crawl(PullsSpider, repo="o/r", base_url=sys.argv[1])
process.start()
"""


def ask(user, github, since, *repos):
    user.env = {"GITHUB_TOKEN": TOKEN}
    printed = user.python("-c", ASKING, github.url, since, *repos).stdout
    assert not any("Authorization" in request.headers for request in github.requests)
    return [json.loads(line) for line in printed.splitlines()]


def test_a_recorded_page():
    recorded = json.loads(shared_path("api/rest-issues-page2-link.json").read_text())
    page = read_updates(json.dumps(recorded["body"]).encode(), recorded["headers"]["link"], None)
    assert [(row.number, row.state, row.is_issue) for row in page.rows] == [
        (number, "open", True) for number in (10, 9, 8)
    ]
    assert page.rows[0].updated_at == "2022-07-19T04:39:07Z"
    assert page.next_cursor


@pytest.mark.parametrize("body", [b"", b"<html>", b'{"message": "No"}', b"[1]", b'[{"number": 1}]'])
def test_anything_but_a_whole_list_is_an_error(body):
    with pytest.raises(FetchError):
        read_updates(body, "", None)


def test_where_the_rest_api_is():
    assert rest_url("https://github.com") == "https://api.github.com"
    assert rest_url("https://acme.ghe.com") == "https://api.acme.ghe.com"
    assert rest_url("https://git.example.com") == "https://git.example.com/api/v3"


def test_it_lists_what_changed_and_no_mere_reference(user):
    repo = Repo("o/r", [pull(1, state="merged"), pull(2), issue(3), pull(4)])
    moved = Reply(301, {"Location": "/api/v3/repos/o/r/issues?state=all"})
    with StandIn(repo, pages={"/api/v3/repos/o/old/issues": moved}) as github:
        since = now()
        append(repo.items[1], comment())
        append(repo.items[2], cross_reference(4))
        append(repo.items[3], comment())
        page, renamed = ask(user, github, since, "o/r", "o/old")
    rows = {(row["number"], row["state"], row["is_issue"]) for row in page["rows"]}
    assert rows == {(1, "merged", False), (3, "open", True)}
    assert not page["next_cursor"]
    assert since <= page["served_at"] <= now()
    assert len(renamed["rows"]) == 4


def test_a_failure_is_not_retried_and_a_spent_quota_is_not_asked_again(user):
    pages = {
        "/api/v3/repos/o/busy/issues": Reply(503, {"Retry-After": "3000"}),
        "/api/v3/repos/o/away/issues": Reply(302, {"Location": "/o/r/pulls"}),
    }
    with StandIn(Repo("o/r", [pull(1)]), pages=pages, rest_quota=1) as github:
        busy, away, last, spent = ask(user, github, now(), "o/busy", "o/away", "o/r", "o/r")
        assert (busy, away, last["rows"], spent) == ("http", "offsite", [], "rate_limit")
        assert len(github.requests) == 3
        assert ask(user, github, now(), "o/r", "o/r") == ["rate_limit"] * 2
        assert len(github.requests) == 4
