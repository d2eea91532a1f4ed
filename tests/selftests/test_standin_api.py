"""The stand-in's GraphQL API behaves as GitHub's is known to."""

import json
from http.client import HTTPConnection

import pytest

from tests.standin import (
    TOKEN,
    Repo,
    StandIn,
    comment,
    commit,
    commit_reference,
    cross_reference,
    event,
    fake_sha,
    issue,
    pull,
    review,
    thread,
)

MERGE, FORKED = fake_sha("merge"), fake_sha("forked")


@pytest.fixture
def github():
    timeline = [
        commit("Mend #1", author="helper[bot]"),
        comment("See #1", actor=None),
        event("subscribed"),
        event("labeled", "helper[bot]", label="bug"),
        review("approved", threads=[thread("One", "Two", resolved=True)]),
        review(threads=[thread("Alone")], id=77),
        cross_reference("other/place#9", state="merged"),
        commit_reference(FORKED, "Borrow it", "fork/r"),
    ]
    mended = pull(2, body="Fixes #1", state="merged", timeline=timeline, merge_commit=MERGE)
    mended["timeline"] = [one for one in mended["timeline"] if one.get("id") != 77]
    repo = Repo("o/r", [issue(1), mended, pull(3, base="1.x"), pull(4, state="closed")])
    repo.former_names.append("o/old")
    with StandIn(repo) as site:
        yield site


def post(site, query, token=TOKEN, **variables):
    connection = HTTPConnection("127.0.0.1", site.port)
    body = json.dumps({"query": query, "variables": variables})
    connection.request("POST", "/api/graphql", body, {"Authorization": f"Bearer {token}"})
    with connection.getresponse() as response:
        response.json = json.load(response)
    connection.close()
    return response


def ask(site, fields, name="o/r"):
    owner, name = name.split("/")
    return post(site, f'{{ repository(owner: "{owner}", name: "{name}") {{ {fields} }} }}').json


def read(site, fields, name="o/r"):
    """The value of the repository's one field."""
    answer = ask(site, fields, name)
    assert "errors" not in answer
    (value,) = answer["data"]["repository"].values()
    return value


def read_pull(site, fields, number=2):
    (value,) = read(site, f"pullRequest(number: {number}) {{ {fields} }}").values()
    return value


def test_another_token_is_refused(github):
    response = post(github, "{ viewer { login } }", token="another")
    assert (response.status, response.json["message"]) == (401, "Bad credentials")


def test_a_repository_is_found_in_any_case_and_by_a_former_name(github):
    assert {read(github, "nameWithOwner", name) for name in ("O/R", "o/old")} == {"o/r"}


def test_what_is_missing_is_null_with_its_path(github):
    answer = ask(github, "a: pullRequest(number: 1) { id } b: issue(number: 1) { number }")
    assert answer["data"] == {"repository": {"a": None, "b": {"number": 1}}}
    assert [(e["type"], e["path"]) for e in answer["errors"]] == [
        ("NOT_FOUND", ["repository", "a"])
    ]
    assert ask(github, "id", "o/none")["errors"][0]["path"] == ["repository"]


def test_a_wrong_query_is_not_run(github):
    answer = ask(github, "pullRequest(number: 2) { backports }")
    assert "data" not in answer
    (error,) = answer["errors"]
    assert error["message"] == "Field 'backports' doesn't exist on type 'PullRequest'"
    assert error["extensions"]["code"] == "undefinedField"
    assert "Parse error" in ask(github, "id =")["errors"][0]["message"]


def test_an_older_schema_lacks_fields_and_types(github):
    github.lacks = {"PullRequest.isDraft", "LabeledEvent"}
    fields = "isDraft timelineItems(first: 9) { nodes { ... on LabeledEvent { id } } }"
    errors = ask(github, f"pullRequest(number: 2) {{ {fields} }}")["errors"]
    assert [error["extensions"]["code"] for error in errors] == ["undefinedField", "undefinedType"]
    assert read_pull(github, "timelineItems { totalCount }") == {"totalCount": 7}


@pytest.mark.parametrize(
    ("fields", "kind"),
    [
        ("pullRequests(first: 101) { nodes { id } }", "EXCESSIVE_PAGINATION"),
        ("pullRequests(last: 0) { nodes { id } }", "INVALID_PAGINATION"),
        ("pullRequests { nodes { id } }", "MISSING_PAGINATION_BOUNDARIES"),
        ('pullRequests(first: 1, after: "x") { nodes { id } }', "INVALID_CURSOR_ARGUMENTS"),
        (
            "pullRequests(first: 100) { nodes { reviewThreads(first: 100) { nodes {"
            "comments(first: 100) { nodes { id } } } } } }",
            "MAX_NODE_LIMIT_EXCEEDED",
        ),
    ],
)
def test_limits(github, fields, kind):
    assert [error["type"] for error in ask(github, fields)["errors"]] == [kind]


def test_points_follow_githubs_formula(github):
    query = """query($n: Int!) { rateLimit { cost } repository(owner: "o", name: "r") {
        pullRequests(first: $n) { nodes { ...Threads } } } }
        fragment Threads on PullRequest {
            reviewThreads(first: 50) { nodes { comments(first: 60) { nodes { id } } } } }"""
    assert post(github, query, n=1).json["data"]["rateLimit"] == {"cost": 1}
    response = post(github, query, n=100)  # 1 + 100 + 5,000 fetches
    assert [request.points for request in github.requests] == [1, 51]
    assert (github.points, response.headers["x-ratelimit-remaining"]) == (52, "4948")


def test_a_list_goes_on_from_its_cursor_while_it_grows(github):
    def page(more):
        order = "orderBy: {field: CREATED_AT, direction: DESC}"
        fields = "totalCount nodes { number } pageInfo { hasNextPage endCursor }"
        return read(github, f"pullRequests(first: 2, {order}, {more}) {{ {fields} }}")

    first = page("")
    github.repos[0].add(pull(5))
    second = page(f'after: "{first["pageInfo"]["endCursor"]}"')
    assert [node["number"] for node in first["nodes"] + second["nodes"]] == [4, 3, 2]
    assert (first["pageInfo"]["hasNextPage"], second["pageInfo"]["hasNextPage"]) == (True, False)
    assert page("states: [OPEN]")["totalCount"] == 2


def test_a_timeline(github):
    fields = """__typename
        ... on IssueComment { author { login } bodyHTML }
        ... on LabeledEvent { actor { __typename login } }
        ... on CrossReferencedEvent { source { ... on PullRequest { url state } } }
        ... on ReferencedEvent { commit { message } commitRepository { nameWithOwner } }"""
    nodes = read_pull(github, f"timelineItems(first: 100) {{ nodes {{ {fields} }} }}")["nodes"]
    by_type = {node.pop("__typename"): node for node in nodes}
    assert " ".join(by_type) == (
        "PullRequestCommit IssueComment SubscribedEvent LabeledEvent PullRequestReview "
        "CrossReferencedEvent ReferencedEvent MergedEvent"
    )
    assert by_type["IssueComment"]["author"] is None
    assert 'href="https://github.com/o/r/issues/1"' in by_type["IssueComment"]["bodyHTML"]
    assert by_type["LabeledEvent"]["actor"] == {"__typename": "Bot", "login": "helper"}
    assert by_type["CrossReferencedEvent"]["source"] == {
        "url": "https://github.com/other/place/pull/9",
        "state": "MERGED",
    }
    assert by_type["ReferencedEvent"]["commitRepository"] == {"nameWithOwner": "fork/r"}


def test_the_total_ignores_the_filter_and_a_review_is_omitted(github):
    fields = "timelineItems(last: 5, itemTypes: [PULL_REQUEST_REVIEW]) { totalCount pageCount }"
    assert read_pull(github, fields) == {"totalCount": 8, "pageCount": 1}
    assert read_pull(github, "reviews { totalCount }") == {"totalCount": 2}


def test_a_thread_is_found_again_by_its_id(github):
    first, _ = read_pull(github, "reviewThreads(first: 5) { nodes { id isResolved } }")["nodes"]
    query = """query($ids: [ID!]!) { nodes(ids: $ids) {
        ... on PullRequestReviewThread { comments(last: 1) { nodes { body } } } } }"""
    answer = post(github, query, ids=[first["id"], "none"]).json
    assert first["isResolved"]
    assert answer["data"]["nodes"] == [{"comments": {"nodes": [{"body": "Two"}]}}, None]
    assert answer["errors"][0]["path"] == ["nodes", 1]


def test_commits_end_at_250(github):
    github.repos[0].add(pull(5, timeline=[commit() for _ in range(256)]))
    assert read_pull(github, "timelineItems { totalCount }", 5) == {"totalCount": 250}
    assert read_pull(github, "commits { totalCount }", 5) == {"totalCount": 256}


def test_a_batch_is_cut_with_no_error(github):
    github.cuts_batches = True
    fields = "timelineItems(first: 100) { totalCount pageCount pageInfo { hasNextPage } }"
    batch = read(github, f"pullRequests(first: 2) {{ nodes {{ {fields} }} }}")["nodes"]
    whole = {"totalCount": 8, "pageCount": 8, "pageInfo": {"hasNextPage": False}}
    assert batch[0]["timelineItems"] == whole | {"pageCount": 4}
    assert read_pull(github, fields) == whole


def test_a_commit_its_pull_request_and_its_branches(github):
    fields = "... on Commit { additions associatedPullRequests(first: 5) { nodes { number } } }"
    assert read(github, f'object(expression: "{MERGE[:7]}") {{ {fields} }}') == {
        "additions": 13,
        "associatedPullRequests": {"nodes": [{"number": 2}]},
    }
    fields = f'nodes {{ name compare(headRef: "{MERGE}") {{ status }} }}'
    refs = read(github, f'refs(refPrefix: "refs/heads/", first: 9) {{ {fields} }}')["nodes"]
    statuses = {ref["name"]: ref["compare"]["status"] for ref in refs}
    assert statuses == {"1.x": "DIVERGED", "main": "BEHIND", "topic-3": "DIVERGED"}
    assert read(github, f'object(oid: "{FORKED}") {{ oid }}', "fork/r") == {"oid": FORKED}
    assert read(github, f'object(oid: "{fake_sha()}") {{ oid }}') is None


def test_closing_references_go_both_ways(github):
    fields = "(first: 5) { nodes { number } }"
    assert read_pull(github, f"closingIssuesReferences{fields}") == {"nodes": [{"number": 1}]}
    linked = read(github, f"issue(number: 1) {{ linked: closedByPullRequestsReferences{fields} }}")
    assert linked == {"linked": {"nodes": [{"number": 2}]}}
