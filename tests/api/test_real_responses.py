"""The readers against the stand-in's API, with the errors that GitHub really gives."""

import asyncio
import json
from functools import partial
from urllib.request import Request, urlopen

import pytest

from prcrawl.api.client import Client
from prcrawl.api.reading import read_refs
from prcrawl.api.repository import read_repository
from prcrawl.api.schema_fallback import SchemaFallback
from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.store.doubts import could_hide_backport
from prcrawl.store.rereads import merge_reads
from prcrawl.urls import Ref
from tests.standin import TOKEN, Reply, Repo, StandIn, comment, commit_reference, event, issue, pull
from tests.standin.api.errors import INTERNAL
from tests.store.test_edges import history

SHA = "a" * 40
PULL = Ref("pull", "o/r", 1)


def run(github, reader):
    async def send(query):
        body = json.dumps({"query": query.text, "variables": query.variables}).encode()
        headers = {"Authorization": f"Bearer {github.token}"}
        with urlopen(Request(f"{github.url}/api/graphql", body, headers)) as response:
            return json.load(response)

    return asyncio.run(reader(Client(send, SchemaFallback())))


def read(github, *refs):
    return run(github, partial(read_refs, refs=list(refs), origin=github.origin))


def test_the_repository_id_survives_a_rename():
    repo = Repo("o/r", [pull(1), issue(2)])
    repo.commits[SHA] = {}
    first_id = repo.id
    repo.rename("new/name")
    refs = Ref("pull", "o/r", 1), Ref("issue", "o/r", 2), Ref("commit", "o/r", sha=SHA)
    with StandIn(repo) as github:
        found = run(github, partial(read_repository, name="o/r"))
        pages = [page for ref in refs for page in read(github, ref)]
    assert (found.name, found.id) == ("new/name", first_id)
    assert [(page.record.repo, page.repository_id) for page in pages] == [
        ("new/name", first_id)
    ] * 3


def gaps(page):
    assert page.record.complete == (not page.record.gaps)
    return {(gap.part, gap.cause) for gap in page.record.gaps}


def team_and_project():
    team = event("review_requested", requested_team={"slug": "core", "name": "core"})
    return [team, event("added_to_project_v2")]


@pytest.mark.parametrize(
    ("options", "reviewers", "has_project_row", "lost"),
    [
        ({}, ["o/core"], True, {}),
        ({"scopes": ["repo"]}, [], True, {"project": "forbidden", "reviewers": "forbidden"}),
        ({"scopes": ["repo", "read:project"]}, [], True, {"reviewers": "forbidden"}),
        ({"token": "gho_standin"}, ["o/core"], True, {"project": "forbidden"}),
        ({"token": "ghs_standin"}, [], False, {"reviewers": "forbidden", "timeline": "unlisted"}),
    ],
)
def test_each_kind_of_token_passes_the_gate(user, options, reviewers, has_project_row, lost):
    items = [pull(n, state="merged", timeline=team_and_project()) for n in (1, 2)]
    items += [issue(n, timeline=[event("added_to_project_v2")]) for n in (3, 4)]
    items.append(pull(5, body="Fixes #3, fixes #4"))
    with StandIn(Repo("o/r", items), **options) as github:
        user.env = {"GITHUB_TOKEN": github.token}
        output = user.crawl(github, "o/r", source="api")
    first, _, plain = output.table("pulls")
    assert {gap["part"]: gap["cause"] for gap in first["gaps"]} == lost
    assert (first["reviewers"], first["complete"], plain["complete"]) == (reviewers, not lost, True)
    kinds = [row["kind"] for row in output.events(1)]
    assert "review_requested" in kinds
    assert ("added_to_project_v2" in kinds) == has_project_row
    assert [row["complete"] for row in output.table("issues")] == [set(lost) <= {"reviewers"}] * 2
    warnings = ("may not read project", "may not read teams", "does not list for this token")
    assert sum(map(output.log.count, warnings)) == len(lost)
    user.run("backports", "o/r", "--check")


@pytest.mark.parametrize("lost", ["IssueComment", "LabeledEvent", "ReferencedEvent"])
def test_a_timeline_that_lacks_a_request_or_a_revert_twice_fails_the_gate(user, lost):
    def without(value):
        if "totalCount" in value and "nodes" in value:
            value["nodes"] = [node for node in value["nodes"] if node.get("__typename") != lost]
        return value

    def cut(request, respond):
        reply = respond()
        reply.body = json.dumps(json.loads(reply.body, object_hook=without))
        return reply

    events = [event("commented", body="Hi"), event("labeled", label="bug"), commit_reference()]
    with StandIn(Repo("o/r", [pull(1, state="merged", timeline=events)]), intercept=cut) as github:
        user.env = {"GITHUB_TOKEN": github.token}
        user.crawl(github, "o/r", source="api", follow="none")
        assert "#1 was not read" in user.run("backports", "o/r", "--check", status=1).stderr
        github.intercept = None
        user.crawl(github, "o/r", source="api", follow="none")
    user.run("backports", "o/r", "--check")


def test_an_internal_error_is_retried_for_every_kind_of_query(user):
    seen = set()

    def fail_once(request, respond):
        variables = json.loads(request.body)["variables"]
        key = frozenset((name, value) for name, value in variables.items() if name != "size")
        key = key, b"refs(" in request.body, b"pullRequests(first" in request.body
        if key in seen:
            return respond()
        seen.add(key)
        return Reply(body=json.dumps(INTERNAL))

    user.env = {"GITHUB_TOKEN": TOKEN}
    repo = history()
    repo.add(pull(900, timeline=[comment("x") for _ in range(30)]))
    with StandIn(repo) as github:
        clean = user.crawl(github, "o/r", source="api", output="clean")
        github.intercept = fail_once
        output = user.crawl(github, "o/r", source="api")
    for table in ("events", "relations"):
        assert output.table(table) == clean.table(table)
    assert output.report["gaps"] == {}


def test_a_timeline_that_always_breaks_the_server_loses_nothing_else(user):
    items = [pull(n, state="merged") for n in range(1, 9)] + [issue(9), issue(10)]
    repo = Repo("o/r", [*items, pull(11, body="Fixes #9, fixes #10")])
    repo.items[2]["breaks_api"] = repo.items[9]["breaks_api"] = True
    user.env = {"GITHUB_TOKEN": TOKEN}
    with StandIn(repo) as github:
        output = user.crawl(github, "o/r", source="api", status=1)
        rows = output.table("pulls") + output.table("issues")
        assert len(rows) == 11
        assert {
            row["number"]: [(gap["part"], gap["cause"]) for gap in row["gaps"]]
            for row in rows
            if not row["complete"]
        } == {2: [("timeline", "api")], 9: [("timeline", "api")]}
        user.run("backports", "o/r", "--check", status=1)
        repo.items[2]["breaks_api"] = repo.items[9]["breaks_api"] = False
        assert user.crawl(github, "o/r", source="api").report["gaps"] == {}


@pytest.mark.parametrize("others", [0, 2])
def test_a_huge_commit_loses_only_its_counts(others):
    repo = Repo("o/r")
    repo.commits = {SHA: {"is_huge": True, "message": "Vendor it all"}}
    repo.commits |= {str(n) * 40: {} for n in range(others)}
    with StandIn(repo) as github:
        huge, *rest = read(github, *(Ref("commit", "o/r", sha=sha) for sha in repo.commits))
    assert (huge.record.message, huge.record.additions) == ("Vendor it all", None)
    assert gaps(huge) == {("files", "unavailable")}
    assert [(page.record.additions, gaps(page)) for page in rest] == [(13, set())] * others
    assert len(github.requests) == 2


def test_a_narrower_token_erases_no_stored_event_but_a_deletion_does():
    repo = Repo("o/r", [pull(1, timeline=[*team_and_project(), comment("Hello")])])
    with StandIn(repo) as github:
        (whole,) = read(github, PULL)
        github.token = "ghs_standin"
        (short,) = read(github, PULL)
        repo.items[1]["timeline"] = [
            each for each in repo.items[1]["timeline"] if each["event"] != "commented"
        ]
        (after_deletion,) = read(github, PULL)
    kinds = [each.kind for each in whole.events]
    assert [each.kind for each in merge_reads(short, whole).events] == kinds
    assert "commented" not in [each.kind for each in merge_reads(after_deletion, whole).events]


def test_pull_requests_that_are_switched_off():
    repo = Repo("o/r")
    repo.pulls_enabled = False
    with StandIn(repo) as github:
        with pytest.raises(FetchError, match="switched pull requests off"):
            run(github, partial(read_repository, name="o/r"))
        github.lacks = {"Repository.hasPullRequestsEnabled"}
        assert run(github, partial(read_repository, name="o/r")).total == 0


@pytest.mark.parametrize(
    ("counts", "named"),
    [
        (True, "timeline:count timeline:forbidden timeline:api labels:forbidden body:truncated"),
        (True, "review:layout row:unavailable header:layout sidebar:layout commits:count new:http"),
        (True, "review:unavailable comment:unavailable row:unlisted"),
        (False, "timeline:unlisted project:forbidden reviewers:forbidden"),
        (False, "thread:robots commits:unavailable closes:unavailable reference:forbidden"),
    ],
)
def test_which_gaps_count_against_the_gate(counts, named):
    for part, cause in (each.split(":") for each in named.split()):
        assert could_hide_backport(part, Cause(cause)) == counts, (part, cause)
