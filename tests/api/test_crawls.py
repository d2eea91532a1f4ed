"""Whole crawls with `source=api`: the token, the limits, second runs and mixed stores."""

import json
import time
from functools import partial

import pytest
from scrapy.http import Response

from prcrawl.api.access import api_url
from prcrawl.errors import BadArgumentError
from prcrawl.middlewares.responses import asked_wait, is_refusal
from tests.helpers.shared import shared_path
from tests.standin import (
    TOKEN,
    Reply,
    Repo,
    StandIn,
    comment,
    commit,
    cross_reference,
    issue,
    pull,
    review,
    thread,
)
from tests.standin.faults import first_times
from tests.store.test_edges import history, typed

API = "/api/graphql"


@pytest.fixture(autouse=True)
def with_token(user):
    user.env = {"GITHUB_TOKEN": TOKEN}


def small():
    talk = [commit(), review(threads=[thread("Why?", resolved=True)])]
    return Repo("o/r", [issue(1), pull(2, body="Fixes #1", timeline=talk), pull(3, state="merged")])


def recorded(name):
    return json.loads(shared_path(f"api/{name}.json").read_bytes())


def replayed(name, **headers):
    recording = recorded(name)
    return Reply(recording["status"], headers, json.dumps(recording["body"]))


@pytest.mark.parametrize(
    ("base_url", "expected"),
    [
        ("https://github.com", "https://api.github.com/graphql"),
        ("https://git.example.com", "https://git.example.com/api/graphql"),
        ("https://Octo.ghe.com", "https://api.octo.ghe.com/graphql"),
        ("https://notghe.com", "https://notghe.com/api/graphql"),
        ("http://localhost:8000", "http://localhost:8000/api/graphql"),
    ],
)
def test_the_api_of_a_site(base_url, expected):
    assert api_url(base_url) == expected


def test_the_token_is_not_sent_in_the_clear():
    with pytest.raises(BadArgumentError, match="https"):
        api_url("http://git.example.com")


def test_the_token_goes_to_the_api_alone_and_is_written_nowhere(user):
    with StandIn(small(), intercept=first_times(API, Reply(502, body=f"Bearer {TOKEN}"))) as github:
        pages = user.crawl(github, "o/r", output="pages")
        output = user.crawl(
            github, "o/r", "-L", "DEBUG", source="api", settings={"HTTPCACHE_ENABLED": 1}
        )
    assert API not in pages.asked
    assert set(output.asked) == {API}
    assert {each.path for each in github.requests if each.headers["Authorization"]} == {API}
    files = [path for path in user.folder.rglob("*") if path.is_file()]
    assert any("httpcache" in path.parts for path in files)
    assert TOKEN not in output.log
    assert not [path for path in files if TOKEN.encode() in path.read_bytes()]


def test_the_token_follows_no_redirect(user):
    with StandIn(small()) as elsewhere:
        pages = {API: Reply(307, {"Location": elsewhere.url + API})}
        with StandIn(small(), pages=pages) as github:
            assert "redirects" in user.crawl(github, "o/r", source="api", status=1).log
    assert elsewhere.requests == []


@pytest.mark.parametrize(
    ("token", "arguments", "status", "words"),
    [
        ("", {}, 2, "needs a token"),
        (TOKEN, {"token": "ghp_secret"}, 2, "never an argument"),
        ("ghp_secret", {}, 1, "refused the token"),
        ("github_pat_secret", {}, 1, "fine-grained"),
        (TOKEN, {"repo": "o/private"}, 1, "the token cannot see o/private"),
    ],
)
def test_a_token_that_will_not_do(user, token, arguments, status, words):
    user.env = {"GH_TOKEN": token}
    with StandIn(small()) as github:
        log = user.crawl(github, **{"repo": "o/r"} | arguments, source="api", status=status).log
    assert words in log
    assert "GITHUB_TOKEN" in log
    assert "secret" not in log


@pytest.mark.parametrize("name", ["graphql-error-rate-limit", "graphql-error-rate-limited"])
def test_spent_points_mean_waiting_for_the_reset(name):
    headers = {"x-ratelimit-remaining": "98", "x-ratelimit-reset": str(int(time.time()) + 3000)}
    response = Response("http://localhost", body=replayed(name).body, headers=headers)
    assert is_refusal(response)
    assert asked_wait(response) == pytest.approx(3000, abs=300)


@pytest.mark.parametrize(
    "headers",
    [{"x-ratelimit-reset": "4102444801"}, {"Retry-After": "Fri, 01 Jan 2100 00:00:02 GMT"}],
)
def test_a_wait_is_reckoned_by_the_servers_clock(headers):
    headers = headers | {"Date": "Fri, 01 Jan 2100 00:00:00 GMT"}
    body = b'{"errors": [{"type": "RATE_LIMIT"}]}'
    assert asked_wait(Response("http://localhost", body=body, headers=headers)) == 2


def test_a_text_that_quotes_a_refusal_is_none():
    body = {"data": {"body": '<title>Rate limit</title> "errors" API rate limit exceeded'}}
    assert not is_refusal(Response("http://localhost", body=json.dumps(body).encode()))


def test_limits_are_waited_out_and_a_time_out_gets_a_smaller_query(user):
    faults = [
        lambda reply: reply,
        lambda reply: reply,
        replayed("graphql-error-rate-limit"),
        replayed("rest-error-secondary-403", **{"Retry-After": "0"}),
        replayed("graphql-error-timeout-502"),
    ]
    one_by_one = {"CONCURRENT_REQUESTS_PER_DOMAIN": 1, "RETRY_TIMES": 0}
    with StandIn(small(), intercept=first_times(API, *faults)) as github:
        output = user.crawl(github, "o/r", source="api", settings=one_by_one)
    assert [record["complete"] for record in output.pulls.values()] == [True, True]
    assert output.report["waits"]["count"] == 2
    refused, _, timed_out, smaller = (each.body for each in github.requests[2:6])
    assert refused == timed_out != smaller


def test_a_second_run_finds_a_reference_that_moved_no_update_time(user):
    repo = Repo("o/r", [pull(n, state="merged") for n in range(1, 61)])
    with StandIn(repo) as github:
        first = user.crawl(github, "o/r", source="api")
        repo.items[30]["timeline"].append(cross_reference("other/lib#7"))
        second = user.crawl(github, "o/r", source="api")
    assert second.report["changes"]["updated"] == ["o/r#30"]
    assert len(second.asked) <= len(first.asked) / 10


def test_the_api_fills_the_gaps_of_a_store_made_from_pages(user):
    repo = small()
    repo.add(issue(1, timeline=[comment(f"Comment {n}") for n in range(20)]))
    with StandIn(repo) as github:
        pages = user.crawl(github, "o/r")
        assert pages.report["gaps"] == {"robots": 1, "unavailable": 1}
        meta = pages.table("meta")
        filled = user.crawl(github, "o/r", source="api")
        assert (filled.report["gaps"], filled.table("meta")) == ({}, meta)
        again = user.crawl(github, "o/r", refresh="all")
    assert [event["body"] for event in again.events(2) if event["thread"]] == ["Why?"]
    assert [event["body"] for event in again.events(1)] == [f"Comment {n}" for n in range(20)]


def test_backports_and_their_branches_come_out_as_from_pages(user):
    with StandIn(history()) as github:
        by_source = [typed(user.crawl(github, "o/r", source=s, output=s)) for s in ("html", "api")]
    html, api = (
        {edge: row | {"evidence": None} for edge, row in each.items()} for each in by_source
    )
    assert api == html
    assert "unknown" not in user.run("backports", "o/r", "--output", "api").stdout


@pytest.mark.parametrize(
    ("arguments", "selected", "status"),
    [({"limit": 1}, [3], 0), ({"state": "open"}, [2], 0), ({"prs": "1-3,9"}, [2, 3], 1)],
)
def test_arguments_select_as_they_do_from_pages(user, arguments, selected, status):
    with StandIn(small()) as github:
        output = user.crawl(github, "O/R", source="api", status=status, **arguments)
    assert user.output("o/r").selected == selected
    assert ("#9: it does not exist" in output.log) == bool(status)


@pytest.mark.parametrize(
    ("arguments", "lost", "status"),
    [
        ({"limit": 3}, 119, 1),
        ({"limit": 3}, 117, 0),
        ({"since": "2024-01-01T01:57"}, 118, 1),
        ({"since": "2024-01-01T01:57"}, 110, 0),
        ({"until": "2024-01-01T01:50", "limit": 2}, 115, 0),
        ({"prs": "110-200"}, 112, 1),
        ({"prs": "110,120-200"}, 112, 0),
    ],
)
def test_a_row_that_the_list_lacks_fails_the_run_if_it_may_be_wanted(user, arguments, lost, status):
    def lose_row(request, respond):
        reply = respond()
        if b"pullRequests(" in request.body and b"updatedAt" in request.body:
            body = json.loads(reply.body)
            if page := body["data"]["repository"].get("pullRequests"):
                page["nodes"] = [None if row["number"] == lost else row for row in page["nodes"]]
                reply.body = json.dumps(body).encode()
        return reply

    pulls = [pull(n, created_at=f"2024-01-01T{n // 60:02}:{n % 60:02}:00Z") for n in range(1, 121)]
    with StandIn(Repo("o/r", pulls), intercept=lose_row) as github:
        crawl = partial(user.crawl, github, "o/r", source="api", follow="none", **arguments)
        output = crawl(status=status)
        assert lost not in output.pulls
        if status:
            assert "left out" in output.report["failures"][0]["detail"]
            github.intercept = None
            assert lost in crawl().selected
