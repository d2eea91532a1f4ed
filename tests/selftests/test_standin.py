"""The stand-in itself, read with selectors from the real pages and none of prcrawl's parsers."""

import json
import subprocess
import sys
from collections import Counter
from http.client import HTTPConnection, IncompleteRead
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from parsel import Selector
from protego import Protego

from tests.helpers.shared import shared_path
from tests.standin import (
    ALLOW_ALL,
    ROBOTS,
    Reply,
    Repo,
    StandIn,
    append,
    comment,
    commit,
    commit_reference,
    cross_reference,
    cuda_python,
    event,
    issue,
    load_repo,
    pull,
    review,
    shown_events,
    synthetic_repo,
    thread,
)

A, B, C = "a" * 40, "b" * 40, "c" * 40
CUDA = "/NVIDIA/cuda-python"


def fetch(url, path):
    connection = HTTPConnection(urlsplit(url).netloc, timeout=30)
    try:
        connection.request("GET", path)
        response = connection.getresponse()
        return Reply(response.status, dict(response.headers), response.read())
    finally:
        connection.close()


def page(site, path):
    reply = fetch(site.url, path)
    assert reply.status == 200
    return Selector(reply.body.decode())


def first_pull(*items, **options):
    with StandIn(Repo("o/r", items), **options) as site:
        return page(site, "/o/r/pull/1")


def payload(html):
    return json.loads(html.css('[data-target="react-app.embeddedData"]::text').get())["payload"]


def words(nodes):
    return [
        " ".join("".join(node.xpath(".//text()[not(parent::tool-tip)]").getall()).split())
        for node in nodes
    ]


def rows(html):
    return words(html.css(".js-timeline-item .TimelineItem-body"))


def anchors(site, path, prefix):
    """Ids in page order, with each fragment loaded where its form or its thread stands."""
    found = []
    for node in page(site, path).css("[id], form.js-ajax-pagination, [data-deferred-content-url]"):
        if more := node.attrib.get("action") or node.attrib.get("data-deferred-content-url"):
            found += anchors(site, more, prefix)
        elif node.attrib["id"].removeprefix(prefix).isdecimal():
            found.append(node.attrib["id"])
    return found


@pytest.mark.parametrize(
    ("path", "status", "location"),
    [
        ("/o/r", 200, None),
        ("/O/R/pull/1", 200, None),
        ("/o/r/issues/1", 302, "/o/r/pull/1"),
        ("/o/r/pull/2", 302, "/o/r/issues/2"),
        ("/o/r/issues/3", 302, "/o/r/discussions/3"),
        ("/o/r/discussions/3", 200, None),
        ("/o/r/issues/4", 301, "/x/y/issues/9"),
        ("/o/old/pulls?page=2", 301, "/o/r/pulls?page=2"),
        ("/o/r/pull/5", 404, None),
        ("/o/r/pull/1/threads/1", 404, None),
        ("/o/r/pull/1/timeline_more_items?after_cursor=x", 404, None),
        (f"/o/r/commit/{A}", 404, None),
        ("/o/unknown", 404, None),
    ],
)
def test_routes(path, status, location):
    repo = Repo("o/r", [pull(1), issue(2)])
    repo.discussions.add(3)
    repo.transferred[4] = "x/y#9"
    repo.former_names.append("o/old")
    with StandIn(repo, origin="https://git.example") as site:
        reply = fetch(site.url, path)
    assert reply.status == status
    assert reply.headers.get("Location") == (location and f"https://git.example{location}")
    assert [(request.path, request.status) for request in site.requests] == [(path, status)]


def test_with_issues_off_their_list_leads_to_the_pull_requests():
    with StandIn(Repo("o/r", issues_enabled=False)) as site:
        assert fetch(site.url, "/o/r/issues").headers["Location"] == "https://github.com/o/r/pulls"


ROBOTS_CASES = {
    "/o/r/pulls?page=2": True,
    "/o/r/pull/1/commits": True,
    "/o/r/pull/1/timeline_more_items?after_cursor=YQ%3D%3D": True,
    f"/o/r/commit/{A}": True,
    f"/o/r/branch_commits/{A}": True,
    "/o/r/pulls?q=is%3Apr": False,
    "/o/r/pull/1/threads/5?rendering_on_files_tab=false": False,
    f"/o/r/pull/1/commits/{A}": False,
    "/o/r/compare/a...b": False,
    "/login?return_to=x": False,
    "/o/downloader/pulls": False,
}


def allowed(robots):
    rules = Protego.parse(robots)
    return {path: rules.can_fetch(f"https://github.com{path}", "prcrawl") for path in ROBOTS_CASES}


def test_robots():
    assert allowed(ROBOTS) == ROBOTS_CASES
    assert all(allowed(ALLOW_ALL).values())


def test_robots_has_the_effect_of_the_real_file():
    assert allowed(ROBOTS) == allowed(shared_path("pages/robots.txt").read_text())


def test_given_pages_come_before_routes():
    with StandIn(Repo("o/r", [pull(1)])) as site:
        site.pages["/o/r/pull/1"] = b"saved"
        site.pages["/robots.txt"] = Reply(429, {"Retry-After": "1"})
        assert fetch(site.url, "/o/r/pull/1").body == b"saved"
        assert fetch(site.url, "/robots.txt").headers["Retry-After"] == "1"


def test_an_intercept_can_cut_a_body_or_reset_the_connection():
    with StandIn() as site:
        site.intercept = lambda request, respond: Reply(body=respond().body, cut=10)
        with pytest.raises(IncompleteRead) as cut:
            fetch(site.url, "/robots.txt")
        site.intercept = lambda request, respond: Reply(reset=True)
        with pytest.raises(ConnectionResetError):
            fetch(site.url, "/robots.txt")
    assert cut.value.partial == ROBOTS.encode()[:10]
    assert [request.status for request in site.requests] == [200, None]


def test_an_error_while_answering_is_raised_on_leaving():
    with (
        pytest.raises(ZeroDivisionError),
        StandIn(intercept=lambda request, respond: 1 / 0) as site,
    ):
        fetch(site.url, "/")


def test_one_connection_serves_several_requests():
    with StandIn() as site:
        connection = HTTPConnection("127.0.0.1", site.port, timeout=30)
        sockets = []
        for _ in range(2):
            connection.request("GET", "/robots.txt")
            connection.getresponse().read()
            sockets.append(connection.sock)
        connection.close()
    assert sockets[0] is sockets[1] is not None


def test_lists_show_open_pull_requests_newest_first():
    repo = Repo("o/r", [*(pull(n) for n in range(1, 28)), pull(28, state="merged"), issue(29)])
    with StandIn(repo) as site:
        react = payload(page(site, "/o/r/pulls?page=2"))["repoPullsDashboardContentRoute"]
        beyond = payload(page(site, "/o/r/pulls?page=3"))["repoPullsDashboardContentRoute"]
        site.listing = "rails"
        rails = page(site, "/o/r/pulls")
    assert [row["number"] for row in react["results"]] == [2, 1]
    assert (react["openCount"], react["closedCount"], react["totalPages"]) == (27, 1, 2)
    assert "results" not in beyond
    assert rails.css(".js-issue-row::attr(id)").getall() == [f"issue_{n}" for n in range(27, 2, -1)]
    assert words(rails.css(".states a"))[:2] == ["27 Open", "1 Closed"]


def test_only_the_react_header_comes_with_source_markdown():
    item = pull(1, "A `</script>`", "**bold**", "merged", head="fix", head_repo="f/r")
    react, rails = first_pull(item), first_pull(item, header="rails")
    header = payload(react)["pullRequestsLayoutRoute"]["pullRequest"]
    assert (header["title"], header["state"]) == ("A `</script>`", "MERGED")
    assert rails.css(".gh-header-meta .commit-ref::attr(title)").getall() == ["o/r:main", "f/r:fix"]
    source = 'clipboard-copy[role="menuitem"]::attr(value)'
    assert (react.css(source).getall(), rails.css(source).getall()) == (["**bold**"], [])


def test_bodies_get_automatic_links_outside_code():
    body = (
        f"Fixes #2, GH-1, x/y#3, #404, `#2`, {A[:8]}, @author-2, https://github.com/o/r/issues/1."
    )
    html = first_pull(pull(1, body=body, timeline=[commit(sha=A)]), issue(2))
    links = html.css(".js-comment-body a::attr(href)").getall()
    assert [link.removeprefix("https://github.com") for link in links] == [
        "/o/r/issues/2",
        "/o/r/pull/1",
        "/x/y/issues/3",
        f"/o/r/commit/{A}",
        "/author-2",
        "/o/r/pull/1",
    ]
    assert words(html.css(".issue-keyword")) == ["Fixes"]


@pytest.mark.parametrize(
    ("fields", "linked"),
    [({}, ["2"]), ({"base": "release"}, []), ({"closes": []}, []), ({"closes": ["x/y#7"]}, ["7"])],
)
def test_closing_links(fields, linked):
    html = first_pull(pull(1, body="Fixes #2 <!-- fixes #3 -->", **fields), issue(2), issue(3))
    assert html.css('form[aria-label="Link issues"] a::attr(href)').re(r"/(\d+)$") == linked


def test_runs_of_events_share_a_row():
    item = pull(
        1,
        state="merged",
        merge_commit=A,
        timeline=[
            event("unlabeled", label="old"),
            event("subscribed"),
            event("labeled", label="new"),
            event("head_ref_force_pushed", None, commit_id=B),
            event("head_ref_force_pushed", None, commit_id=C),
            cross_reference("x/y#2"),
            cross_reference("x/y#3"),
            commit_reference(B, "One", "f/r"),
            commit_reference(C, "Two", "f/r"),
            event("closed"),
        ],
    )
    assert [row.partition(" Jan 1")[0] for row in rows(first_pull(item))] == [
        "maintainer-1 added new and removed old labels",
        "ghost force-pushed the topic-1 branch 2 times, most recently from bbbbbbb to ccccccc "
        "Compare",
        "This was referenced",
        "author-1 added 2 commits to f/r that referenced this pull request",
        "View details maintainer-1 merged commit aaaaaaa into main",
    ]
    shown = shown_events(Repo("o/r", [item]), item)
    assert [(one["kind"], one["actor"]) for one in shown] == [
        ("labeled", "maintainer-1"),
        ("unlabeled", "maintainer-1"),
        ("head_ref_force_pushed", "ghost"),
        *[("cross_referenced", None)] * 2,
        *[("referenced", "author-1")] * 2,
        ("merged", "maintainer-1"),
    ]
    assert (shown[2]["times"], shown[2]["before"], shown[2]["after"]) == (2, B, C)


def test_load_more_gives_every_row_once_and_in_order():
    item = pull(1, timeline=[comment() for _ in range(200)])
    with StandIn(Repo("o/r", [item])) as site:
        found = anchors(site, "/o/r/pull/1", "issuecomment-")
        assert len(site.requests) == 4
        assert words(page(site, "/o/r/pull/1").css(".ajax-pagination-btn"))[0] == "140 hidden items"
    assert found == [f"issuecomment-{one['id']}" for one in item["timeline"]]


def test_folded_threads_give_every_comment_once():
    threads = [thread("Why?", "Because.", resolved=n % 2 == 0) for n in range(40)]
    item = pull(1, timeline=[review(threads=threads)])
    repo = Repo("o/r", [item])
    with StandIn(repo) as site:
        found = anchors(site, "/o/r/pull/1", "discussion_r")
    assert found == [f"discussion_r{one['id']}" for one in item["review_comments"]]
    assert sum("more_threads" in path for path in site.paths()) == 2
    assert sum(path.endswith("?rendering_on_files_tab=false") for path in site.paths()) == 20
    kinds = Counter(one["kind"] for one in shown_events(repo, item, threads_loaded=False))
    assert kinds == {"reviewed": 1, "review_thread": 20, "review_commented": 40}


def test_real_review_comments_appear_once_with_or_without_their_review():
    path = shared_path("repos/secp256k1.jsonl.gz")
    repo = load_repo(path, "bitcoin-core/secp256k1", [*range(200, 260), 558])
    with StandIn(repo) as site:
        for item in repo.newest_first("pull"):
            found = anchors(site, f"/{repo.name}/pull/{item['number']}", "discussion_r")
            given = [f"discussion_r{one['id']}" for one in item["review_comments"]]
            shown = [one for one in shown_events(repo, item, True) if "thread" in one]
            assert sorted(found) == sorted(given)
            assert found == [one["anchor"] for one in shown]


@pytest.mark.parametrize("layout", ["late", "earlier"])
def test_an_issue_embeds_its_first_events(layout):
    items = [issue(1, timeline=[comment() for _ in range(20)]), pull(2, body="Closes #1")]
    with StandIn(Repo("o/r", items), layout=layout) as site:
        data = payload(page(site, "/o/r/issues/1"))
    result = data["issueViewerRoute"] if layout == "late" else data["preloadedQueries"][0]["result"]
    found = result["data"]["repository"]["issue"]
    timeline = found["timelineItems" if layout == "late" else "frontTimelineItems"]
    assert (len(timeline["edges"]), timeline["totalCount"]) == (15, 20)
    assert [node["number"] for node in found["linkedPullRequests"]["nodes"]] == [2]


def test_data_may_change_while_it_is_served():
    repo = Repo("o/r", [pull(1)])
    before = repo.items[1]["updated_at"]
    with StandIn(repo, layout="earlier") as site:
        assert fetch(site.url, f"/o/r/commit/{A}").status == 404
        append(repo.items[1], commit_reference(A, "Later"))
        repo.commits[B] = {"branches": ["release"]}
        found = payload(page(site, f"/o/r/commit/{A[:7]}"))["commit"]
        assert words(page(site, f"/o/r/branch_commits/{B}").css("li.branch")) == ["release"]
    assert (found["oid"], found["shortMessageMarkdown"]) == (A, "<div>Later</div>")
    assert repo.items[1]["updated_at"] == before, "a reference is no update"
    append(repo.items[1], comment())
    assert repo.items[1]["updated_at"] > before


def test_a_synthetic_repository_depends_on_its_seed_alone():
    first, again, other = (synthetic_repo("o/r", 50, seed) for seed in (1, 1, 2))
    assert first.items == again.items != other.items
    assert len(first.newest_first("pull")) == 50
    assert first.newest_first("issue")
    assert max(first.items) > len(first.items)


def test_the_backport_of_969_shows_only_inside_a_commit_title():
    with StandIn(cuda_python()) as site:
        html = page(site, f"{CUDA}/pull/969")
        branches = page(site, f"{CUDA}/branch_commits/553adf7")
    assert len(html.css('a[href$="/992"]')) == 1
    assert words(html.css("#ref-commit-553adf7 code a")) == [
        *("Backport", "#962", "and", "#969", "to 12.9.x (", "#992", ")"),
        "553adf7",
    ]
    assert words(branches.css("li a")) == ["12.9.x", "#992"]


@pytest.mark.parametrize("number", [323, 969, 1821, 2118, 2792])
def test_cuda_python_names_the_commits_and_items_of_its_dump_and_no_others(number):
    dump = json.loads(shared_path(f"dumps/cuda-python-{number}.json").read_text())
    real = {link["url"].removeprefix("https://github.com") for link in dump["links"]}
    with StandIn(cuda_python()) as site:
        html = page(site, f"{CUDA}/pull/{number}")
    named = html.css(".js-discussion a::attr(href)").re(
        r"(/[\w-]+/cuda-python/(?:(?:pull/\d+/commits|commit)/\w{40}|(?:pull|issues)/\d+))$"
    )
    assert set(named) <= real
    assert {path for path in real if f"/pull/{number}/commits/" in path} <= set(named)


def test_the_command_prints_where_it_serves():
    command = [sys.executable, "-m", "tests.standin", "--synthetic", "3", "--name", "o/r"]
    root = Path(__file__).parents[2]
    with subprocess.Popen(command, cwd=root, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert fetch(server.stdout.readline().strip(), "/o/r/pulls").status == 200
        finally:
            server.terminate()
