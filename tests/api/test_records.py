"""From GraphQL responses to records, with recorded responses and made-up ones."""

import asyncio
import copy
import json
import random
from collections import Counter
from functools import partial

import pytest
from graphql import parse, validate

from prcrawl.api import queries
from prcrawl.api.client import Client, TooHeavyError
from prcrawl.api.paging import Parent
from prcrawl.api.reading import BATCH_SIZES, read_refs
from prcrawl.api.records import pull_header
from prcrawl.api.repository import list_pulls, read_branches, read_repository
from prcrawl.api.schema_fallback import SchemaFallback
from prcrawl.errors import FetchError
from prcrawl.items import Issue, Page, Pull
from prcrawl.listings import ListedPull, Repository
from prcrawl.pages.timeline_nodes import read_row
from prcrawl.urls import Ref
from tests.helpers.shared import shared_path
from tests.standin.api.schema import github_schema

ORIGIN = "https://github.com"
PULL, ISSUE = Ref("pull", "o/r", 1), Ref("issue", "o/r", 2)
COMMIT = Ref("commit", "o/r", sha="a" * 40)
URL = f"{ORIGIN}/o/r/pull/1"
RECORD = Pull(id="o/r#1", url=URL, repo="o/r", number=1)
ANN = {"__typename": "User", "login": "ann"}


# Each of these takes a client.
READ_REPOSITORY = partial(read_repository, name="o/r")
LIST_PULLS = partial(list_pulls, repo="o/r", cursor=None)
READ_BRANCHES = partial(read_branches, commit_id=COMMIT.id)


def reading(*refs):
    return partial(read_refs, refs=list(refs), origin=ORIGIN)


def day(number):
    return f"2024-01-{number:02}T00:00:00Z"


def page_of(nodes, total=None, cursor=None):
    return {
        "totalCount": len(nodes) if total is None else total,
        "pageInfo": {"hasNextPage": bool(cursor), "endCursor": cursor},
        "nodes": nodes,
    }


def comment(number, anchor="issuecomment-", **more):
    return {
        "__typename": "IssueComment",
        "id": f"C{number}",
        "url": f"{URL}#{anchor}{number}",
        "author": ANN,
        "createdAt": day(number),
        "body": "a\r\nb",
        "bodyHTML": "",
    } | more


def event(name, number=1, **more):
    return {"__typename": name, "id": f"E{number}", "actor": ANN, "createdAt": day(number)} | more


def thread(name, comments):
    return {"id": name, "path": "a.c", "isResolved": True, "isOutdated": False} | {
        "comments": comments
    }


def note(number, review=None):
    return comment(
        number,
        "discussion_r",
        __typename="PullRequestReviewComment",
        pullRequestReview={"id": review},
    )


def own_commit(number):
    commit = {"oid": f"{number:040x}", "message": "m", "committedDate": day(1)}
    return {"__typename": "PullRequestCommit", "ownCommit": commit}


def item(typename="PullRequest", **more):
    empty = (
        "labels assignees closingIssuesReferences closedByPullRequestsReferences timelineItems "
        "reviewThreads reviews files parents"
    )
    return {
        "__typename": typename,
        "title": " A title ",
        "state": "OPEN",
        "isDraft": False,
        "author": ANN,
        "body": "",
        "bodyHTML": "",
        "createdAt": day(1),
        "updatedAt": day(9),
        "baseRefName": "main",
        "commits": {"totalCount": 0},
        **dict.fromkeys(("additions", "deletions", "changedFiles"), 0),
        **{name: page_of([]) for name in empty.split()},
    } | more


def first(*items, errors=()):
    found = {f"item{index}": each for index, each in enumerate(items)}
    repository = {"nameWithOwner": "o/r", "defaultBranchRef": {"name": "main"}, **found}
    return {"data": {"repository": repository}, "errors": list(errors)}


def further(**connections):
    return {"data": {"repository": {"item": connections}}}


def run(reader, *responses, schema=None):
    """The reader's result and its queries. It must use up the responses."""
    sent, left = [], list(responses)

    async def send(query):
        sent.append(query)
        response = left.pop(0)
        if isinstance(response, Exception):
            raise response
        return response

    result = asyncio.run(reader(Client(send, schema or SchemaFallback())))
    assert not left
    return result, sent


def first_query(reader, schema=None):
    sent = []

    async def send(query):
        sent.append(query)
        raise ConnectionAbortedError

    with pytest.raises(ConnectionAbortedError):
        asyncio.run(reader(Client(send, schema or SchemaFallback())))
    return sent[0].text


def read(*responses, ref=PULL):
    return run(reading(ref), *responses)[0][0]


def gaps(page):
    assert page.record.complete == (not page.record.gaps)
    return [(gap.part, gap.cause) for gap in page.record.gaps]


def recorded(name):
    return json.loads(shared_path(f"api/graphql-{name}.json").read_text(encoding="utf-8"))["body"]


def recorded_pull(name):
    return recorded(name)["data"]["repository"]["pullRequest"]


def recorded_events(name):
    rows = (read_row(node, RECORD) for node in recorded_pull(name)["timelineItems"]["nodes"])
    return [row.event for row in rows if row]


def test_removing_a_request_leaves_a_reviewer_who_has_reviewed():
    nodes = [comment(1, "pullrequestreview-", __typename="PullRequestReview", state="APPROVED")]
    for name in ("ReviewRequestedEvent", "ReviewRequestRemovedEvent"):
        for login in ("ann", "bob"):
            nodes.append(event(name, len(nodes) + 1, requestedReviewer=ANN | {"login": login}))
    pull = item(author=ANN | {"login": "cy"}, timelineItems=page_of(nodes))
    [page], _ = run(reading(PULL), first(pull))
    assert page.record.reviewers == ["ann"]


def test_every_query_validates():
    pull, issue, commit = (Parent.of_item(ref, {}) for ref in (PULL, ISSUE, COMMIT))
    continued = {
        queries.PULL_TIMELINE: pull,
        queries.THREADS: pull,
        queries.REVIEWS: pull,
        queries.FILES: pull,
        queries.LABELS: issue,
        queries.ASSIGNEES: pull,
        queries.CLOSES: pull,
        queries.CLOSED_BY: issue,
        queries.ISSUE_TIMELINE: issue,
        queries.PARENTS: commit,
        queries.COMMIT_PULLS: commit,
        queries.BRANCHES: Parent.of_repository(COMMIT, {}),
        queries.THREAD_COMMENTS: Parent.of_node("PullRequestReviewThread", {}),
        queries.COMMIT_COMMENTS: Parent.of_node("PullRequestCommitCommentThread", {}),
    }
    assert set(continued) == {c for c in vars(queries).values() if type(c) is queries.Connection}
    pages = [parent.query_of(each.page("after: $after")) for each, parent in continued.items()]
    texts = list(map(SchemaFallback().render, pages))
    readers = [READ_REPOSITORY, LIST_PULLS, READ_BRANCHES]
    readers += [reading(*[ref] * BATCH_SIZES[ref.kind]) for ref in (PULL, ISSUE, COMMIT)]
    for text in texts + [first_query(reader) for reader in readers]:
        assert validate(github_schema(), parse(text)) == []
        assert "email" not in text.lower()
        assert "o/r" not in text


def test_every_type_of_row_is_requested_or_left_out_on_purpose():
    text = first_query(reading(PULL))
    members = github_schema().type_map["PullRequestTimelineItems"].types
    assert {member.name for member in members if f" on {member.name} " not in text} == {
        "MentionedEvent",
        "SubscribedEvent",
        "UnsubscribedEvent",
        "PullRequestRevisionMarker",
    }


@pytest.mark.parametrize(
    ("name", "cause"),
    [("error-parse", "api"), ("error-timeout-502", "api")],
)
def test_recorded_errors_become_fetch_errors(name, cause):
    with pytest.raises(FetchError) as caught:
        run(READ_REPOSITORY, recorded(name))
    assert caught.value.cause == cause
    assert caught.value.detail == recorded(name)["errors"][0]["message"]


def test_recorded_not_found():
    error = recorded("error-not-found")["errors"][0] | {"path": ["repository", "item0"]}
    assert read(first(None, errors=[error])).cause == "not_found"
    rest = thread("T", page_of([note(1)], 2, "c"))
    page = read(first(item(reviewThreads=page_of([rest]))), recorded("error-not-found"))
    assert (len(page.events), gaps(page)) == (1, [("thread", "forbidden")])


def test_recorded_forbidden():
    error = recorded("error-partial-forbidden")["errors"][0]
    hidden = error | {"path": ["repository", "item0", "timelineItems", "nodes", 1]}
    page = read(first(item(timelineItems=page_of([comment(1), None])), errors=[hidden]))
    assert (len(page.events), gaps(page)) == (1, [("timeline", "forbidden")])
    body = {"data": {"repository": None}, "errors": [error | {"path": ["repository"]}]}
    with pytest.raises(FetchError, match="SAML") as caught:
        run(READ_REPOSITORY, body)
    assert caught.value.cause == "login"


def test_recorded_null_author():
    issue = Issue(id="o/r#2", url=URL, repo="o/r", number=2)
    node = recorded("null-author")["data"]["repository"]["issue"]["comments"][0]
    found = read_row(node, issue).event
    assert (found.kind, found.actor, found.anchor) == (
        "commented",
        "ghost",
        "issuecomment-420811872",
    )


def test_recorded_merge_has_the_same_anchor_by_its_url_and_by_its_id():
    (node,) = recorded_pull("pr-timeline-merged")["timelineItems"]["nodes"]
    for given in (node, node | {"url": None}):
        found = read_row(given | {"__typename": node["eventType"]}, RECORD).event
        assert (found.kind, found.actor, found.anchor) == ("merged", "zhquan", "event-3851866071")


def test_recorded_timelines():
    labels = recorded_events("pr-timeline-ratelimit-field")
    assert [(each.kind, each.label) for each in labels[:2]] == [
        ("labeled", "t-ring-theory"),
        ("unlabeled", "WIP"),
    ]
    small = recorded_events("pr-timeline-small")
    assert small[0].target == "o/r@8aa14abf33e87bdf5ac4027065954965a32a0887"
    assert (small[4].label, small[4].at) == ("awaiting-review", "2024-01-25T19:45:22Z")
    long = recorded_events("pr-timeline-page1") + recorded_events("pr-timeline-page2")
    assert Counter(each.kind for each in long)["committed"] == 250


def test_recorded_headers():
    pull = pull_header(PULL, URL, recorded_pull("pr-timeline-page1"))
    assert (pull.author, pull.base_ref) == ("AntoineChambert-Loir", "master")
    assert pull.body.startswith("Generalize `MulActionHom`")
    pull = pull_header(PULL, URL, recorded("pr-search-page")["data"]["search"]["nodes"][0])
    assert (pull.author, pull.state, pull.draft) == ("eric-wieser", "open", None)


def test_a_merged_pull_request():
    source = {"__typename": "PullRequest", "url": f"{ORIGIN}/x/y/pull/7", "fullDatabaseId": "70"}
    rows = [
        comment(2, __typename="PullRequestReview", url=f"{URL}#pullrequestreview-2")
        | {"state": "APPROVED", "author": {"__typename": "Bot", "login": "app"}},
        comment(3, __typename="PullRequestReview", state="PENDING"),
        event("CrossReferencedEvent", 4, source=source),
        {"__typename": "SubscribedEvent"},
        {"__typename": "NovelEvent"},
        event("MergedEvent", 7, commit={"oid": "b" * 40}, id="ME_lADOFcwZ1c7VQ7VVzwAAAATO9RIq"),
        event("ClosedEvent", 8),
    ]
    threads = [thread("T1", page_of([note(5)])), thread("T2", page_of([note(9, "C2"), note(10)]))]
    given = item(state="MERGED", timelineItems=page_of(rows), reviewThreads=page_of(threads))
    page = read(first(given | {"bodyHTML": '<a href="/o/r/issues/2">#2</a>'}))
    assert [(each.kind, each.anchor, each.thread) for each in page.events] == [
        ("reviewed", "pullrequestreview-2", None),
        ("review_commented", "discussion_r9", "discussion_r9"),
        ("review_commented", "discussion_r10", "discussion_r9"),
        ("cross_referenced", "ref-pullrequest-70", None),
        ("unknown", None, None),
        ("review_commented", "discussion_r5", "discussion_r5"),
        ("merged", f"event-{0x4CEF5122A}", None),
    ]
    pull = page.record
    assert (pull.title, pull.reviewers, pull.merge_commit) == ("A title", ["app[bot]"], "b" * 40)
    assert (page.updated_at, page.timeline_count, gaps(page)) == (day(9), 7, [])
    assert [(link.text, link.zone) for link in page.links[:2]] == [
        ("#2", "body"),
        ("x/y#7", "timeline"),
    ]


def test_references_on_an_issue_have_the_anchors_of_its_page():
    source = {"__typename": "PullRequest", "url": URL, "fullDatabaseId": "70", "title": "A  b "}
    rows = [
        event("CrossReferencedEvent", source=source),
        event("ReferencedEvent", 2, commit={"oid": "c" * 40}, databaseId=8),
    ]
    page = read(first(item("Issue", timelineItems=page_of(rows))), ref=ISSUE)
    assert [(each.anchor, each.title) for each in page.events] == [(None, "A b"), ("event-8", None)]


def test_every_level_is_paged():
    given = item(
        timelineItems=page_of([comment(1)], 2, "t"),
        reviewThreads=page_of([thread("T1", page_of([note(3)], 2, "c"))], 2, "r"),
        labels=page_of([{"name": "a"}], 2, "l"),
    )
    (page,), sent = run(
        reading(PULL),
        first(given),
        further(timelineItems=page_of([comment(1), comment(2)], 2)),
        further(reviewThreads=page_of([thread("T2", page_of([note(5)]))], 2)),
        {"data": {"node": {"comments": page_of([note(4)], 2)}}},
        further(labels=page_of([{"name": "b"}], 2)),
    )
    assert [query.variables["after"] for query in sent[1:]] == ["t", "r", "c", "l"]
    assert [each.at for each in page.events] == [day(number) for number in range(1, 6)]
    assert (page.record.labels, gaps(page)) == (["a", "b"], [])


FAILED_ROW = {"path": ["repository", "item", "timelineItems", "nodes", 0, "id"]}


NO_STATEMENTS = {"data": {"repository": {"pullRequest": {"timelineItems": {"filteredCount": 0}}}}}


@pytest.mark.parametrize("nodes", [[], [None]])
def test_a_later_page_that_is_short_twice_is_unlisted(nodes):
    start = first(item(timelineItems=page_of([comment(1)], 2, "t")))
    page = read(*[start, further(timelineItems=page_of(nodes, 2))] * 2, NO_STATEMENTS)
    assert (len(page.events), gaps(page)) == (1, [("timeline", "unlisted")])


def shown(count, **more):
    return first(item(timelineItems=page_of([comment(n + 1) for n in range(count)], 5), **more))


@pytest.mark.parametrize(
    ("responses", "events", "expected"),
    [
        ([shown(2), shown(5)], 5, []),
        ([shown(2), shown(4), shown(4), NO_STATEMENTS], 4, [("timeline", "unlisted")]),
        ([shown(2), shown(1), shown(3)], 3, [("timeline", "count")]),
        ([shown(2), *[FetchError("http", "HTTP 404")] * 2], 2, [("timeline", "count")]),
        ([shown(2, state="MERGED")] * 2, 2, [("timeline", "count")]),
        ([shown(0, commits={"totalCount": 1})] * 2, 0, [("timeline", "count")]),
    ],
)
def test_a_cut_is_told_from_a_total_that_is_never_met(responses, events, expected):
    page = read(*responses)
    assert (len(page.events), gaps(page)) == (events, expected)


@pytest.mark.parametrize(
    ("node", "path", "part"),
    [
        (event("ReviewRequestedEvent", requestedReviewer=None), ["requestedReviewer"], "reviewers"),
        (None, ["source"], "reference"),
        (event("AddedToProjectV2Event") | {"actor": None}, ["actor"], "project"),
        (None, ["commitRepository"], "timeline"),
    ],
)
def test_a_hidden_field_is_a_gap_in_its_own_part_on_any_page(node, path, part):
    def errors(alias):
        where = ["repository", alias, "timelineItems", "nodes", 0, *path]
        return [{"type": "FORBIDDEN", "message": "Resource not accessible", "path": where}]

    rows = page_of([node])
    early = read(first(item(timelineItems=copy.deepcopy(rows)), errors=errors("item0")))
    late = read(
        first(item(timelineItems=page_of([], 1, "t"))),
        further(timelineItems=copy.deepcopy(rows)) | {"errors": errors("item")},
    )
    assert gaps(early) == gaps(late) == [(part, "forbidden")]


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        (further(timelineItems=page_of([], 2, "t")), "loop"),
        (further(timelineItems=page_of([None], 2)) | {"errors": [FAILED_ROW]}, "api"),
        ({"data": None}, "api"),
        (FetchError("not_found", "HTTP 404"), "http"),
    ],
)
def test_a_short_timeline_is_a_gap(response, cause):
    page = read(first(item(timelineItems=page_of([comment(1)], 2, "t"))), response)
    assert (len(page.events), gaps(page)) == (1, [("timeline", cause)])


def test_an_endless_timeline_ends(monkeypatch):
    monkeypatch.setattr("prcrawl.api.client.MAX_QUERIES", 3)
    more = [further(timelineItems=page_of([], 9, cursor)) for cursor in "bc"]
    page = read(first(item(timelineItems=page_of([], 9, "a"))), *more)
    assert gaps(page) == [("timeline", "too_large")]


@pytest.mark.parametrize(
    ("shown", "total", "whole"), [(2, 2, True), (2, 3, False), (250, 250, False)]
)
def test_commits_against_their_total(shown, total, whole):
    rows = page_of([own_commit(number) for number in range(shown)])
    page = read(first(item(timelineItems=rows, commits={"totalCount": total})))
    assert gaps(page) == ([] if whole else [("commits", "unavailable")])


def test_a_null_from_an_error_is_no_ghost():
    page = read(first(item(author=None), errors=[{"path": ["repository", "item0", "author"]}]))
    assert (page.record.author, gaps(page)) == (None, [("header", "api")])


def test_heavy_queries_shrink_to_a_floor():
    responses = TooHeavyError(), recorded("error-timeout-502"), first(item())
    (page,), sent = run(reading(PULL), *responses)
    assert [(query.variables["size"], query.can_shrink) for query in sent] == [
        (100, True),
        (25, True),
        (5, False),
    ]
    assert gaps(page) == []


def test_a_batch_is_halved_and_a_cut_issue_is_read_alone():
    refs = [Ref("issue", "o/r", number) for number in (1, 2, 3, 2**40)]
    outcomes, sent = run(
        reading(*refs),
        TooHeavyError(),
        first(item("Issue"), item("Issue", timelineItems=page_of([], 1))),
        first({"__typename": "PullRequest"}, None),
        first(item("Issue", timelineItems=page_of([comment(1)]))),
    )
    assert [(len(page.events), gaps(page)) for page in outcomes[:2]] == [(0, []), (1, [])]
    assert (outcomes[2], outcomes[3].cause) == (Ref("pull", "o/r", 3), "not_found")
    assert sent[-2].variables["number1"] == 0


def refusal(text, schema):
    return {"errors": [error.formatted for error in validate(schema, parse(text))]}


def test_an_older_schema_costs_one_query():
    lacks = {"AddedToStackEvent", "PullRequest.closingIssuesReferences", "Issue.fullDatabaseId"}
    older = github_schema(frozenset(lacks | {"LabeledEvent.label"}))
    given = item(timelineItems=page_of([event("LabeledEvent")]))
    del given["closingIssuesReferences"]
    refused = refusal(first_query(reading(PULL)), older)
    schema = SchemaFallback()
    (page,), sent = run(reading(PULL), refused, first(given), schema=schema)
    assert refusal(sent[1].text, older) == {"errors": []}
    assert page.record.closes is None
    assert gaps(page) == [("row", "unavailable"), ("closes", "unavailable")]
    assert first_query(reading(PULL), schema) == sent[1].text
    # Another crawl starts with the whole query.
    assert first_query(reading(PULL)) == sent[0].text != sent[1].text


def test_an_essential_field_is_named():
    error = {"message": "Field 'timelineItems' doesn't exist on type 'PullRequest'"}
    failure = read({"errors": [error]})
    assert failure.cause == "schema"
    assert "timelineItems" in failure.detail


def test_a_token_without_scopes_loses_only_what_they_cover():
    error = {"type": "INSUFFICIENT_SCOPES", "message": "The 'id' field requires read:project"}
    (page,), sent = run(reading(PULL), {"errors": [error]}, first(item()))
    assert "Project" not in sent[1].text
    assert "on Team" in sent[1].text
    assert gaps(page) == []


REPOSITORY = {"nameWithOwner": "O/new", "url": "https://ghe.test/O/new"} | {
    "all": {"totalCount": 3},
    "open": {"totalCount": 1},
}
LISTED = {"number": 4, "state": "MERGED", "createdAt": day(1), "updatedAt": day(2)} | {
    "timelineItems": page_of([{"createdAt": day(3)}], 8)
}
BRANCHES = {
    "url": f"{ORIGIN}/o/r",
    "defaultBranchRef": {"name": "main"},
    "refs": page_of(
        [
            {"name": name, "compare": {"status": status}}
            for name, status in (("1.x", "IDENTICAL"), ("2.x", "DIVERGED"), ("main", "BEHIND"))
        ]
    ),
    "item": {"associatedPullRequests": page_of([{"url": URL, "state": "MERGED"}])},
}


def test_repository_list_and_branches():
    found, _ = run(READ_REPOSITORY, {"data": {"repository": REPOSITORY}})
    assert found == Repository("O/new", "https://ghe.test", 3, 1)
    listed = {"pullRequests": page_of([LISTED, None], 200, "next")}
    page, _ = run(LIST_PULLS, {"data": {"repository": listed}})
    assert page.rows == [ListedPull(4, day(2), "merged", day(1), 8, day(3))]
    assert (page.next_cursor, page.is_whole) == ("next", False)
    held, _ = run(READ_BRANCHES, {"data": {"repository": BRANCHES}})
    assert (held.names, held.default, held.pulls) == (["main", "1.x"], "main", ["o/r#1"])
    assert held.readable


def test_branches_are_read_again_if_a_list_is_short():
    def short(count):
        refs = page_of(BRANCHES["refs"]["nodes"][:count], 4)
        return {"data": {"repository": BRANCHES | {"refs": refs}}}

    assert run(READ_BRANCHES, short(3), short(3))[0].readable
    assert not run(READ_BRANCHES, short(3), short(1))[0].readable
    held, _ = run(READ_BRANCHES, short(1), {"data": {"repository": BRANCHES}})
    assert (held.names, held.readable) == (["main", "1.x"], True)


def _places(data):
    for key in data if isinstance(data, dict) else range(len(data)):
        yield data, key
        if isinstance(data[key], dict | list):
            yield from _places(data[key])


async def type_of_result(reader, body):
    async def send(query):
        return body

    try:
        result = await reader(Client(send, SchemaFallback()))
    except FetchError:
        return FetchError
    return type(result[0] if isinstance(result, list) else result)


def test_no_shape_of_response_raises():
    rows = [comment(1), own_commit(2), event("ClosedEvent", closer={"url": URL})]
    rows += [event("ReferencedEvent", 3, commit={"oid": "c" * 40})]
    threads = page_of([thread("T", page_of([note(4)]))])
    error = {"type": "FORBIDDEN", "message": "no", "path": ["repository", "item0", "labels", 0]}
    body = first(item(timelineItems=page_of(rows), reviewThreads=threads), errors=[error])
    body["data"]["repository"] |= REPOSITORY | BRANCHES | {"pullRequests": page_of([LISTED])}
    chance, outcomes = random.Random(5), Counter()
    for _ in range(600):
        broken = copy.deepcopy(body)
        for parent, key in chance.sample(list(_places(broken)), 4):
            parent[key] = chance.choice([None, [], {}, [[]], -1, True, "http://[", "A_é"])
        for reader in (reading(PULL), READ_REPOSITORY, LIST_PULLS, READ_BRANCHES):
            outcomes[asyncio.run(type_of_result(reader, broken))] += 1
    assert outcomes[Page] and outcomes[FetchError]


def test_a_duplicate_names_the_other_issue_at_either_end():
    ends = {n: {"url": f"https://github.com/o/r/issues/{n}"} for n in (1, 2)}
    node = {"__typename": "MarkedAsDuplicateEvent", "canonical": ends[1], "duplicate": ends[2]}
    for own, other in ((1, 2), (2, 1)):
        record = Issue(id=f"o/r#{own}", url=ends[own]["url"], repo="o/r", number=own)
        assert read_row(node, record).event.target == f"o/r#{other}"
