"""Pages and the API give the same records, but for what only one of them has.

Each such difference is a constant or a small function here. Everything else must be equal.
"""

import os
import re
from collections import Counter, defaultdict
from types import SimpleNamespace

import pytest

from prcrawl.export.study import open_study
from tests.helpers.data_fields import compare_with_data
from tests.helpers.running import User
from tests.helpers.shared import shared_path
from tests.standin import ALLOW_ALL, TOKEN, StandIn, cuda_python, load_repo
from tests.standin.builders import later
from tests.standin.oracle import ISSUE_EVENTS

SECP, SECP_DATA = "bitcoin-core/secp256k1", "repos/secp256k1.jsonl.gz"
# A row that counts the commits below it, and two events that the API's schema has no type for.
ONLY_ON_PAGES = {"commits_pushed", "copilot_work_started", "copilot_work_finished"}
# A page gives these in some places only. Where it gives one, it must be the API's.
NOT_ON_EVERY_PAGE = (
    "updated_at", "base_sha", "additions", "deletions", "changed_files", "association",
    "committed_at", "edited", "reactions", "review", "line", "side", "actor_id",
)  # fmt: skip
LABELLING = {"labeled", "unlabeled"}
LINKED_OR_BLANK = r"\S*(?:#\d|https://|[0-9a-f]{7})\S*|\s+"


def secp256k1():
    """A slice with the longest timeline, or all 1,310 with WHOLE_REPOS=1."""
    numbers = None if os.environ.get("WHOLE_REPOS") else range(530, 600)
    return load_repo(shared_path(SECP_DATA), SECP, numbers)


@pytest.fixture(scope="module", params=[secp256k1, cuda_python])
def crawls(request, tmp_path_factory):
    repo = request.param()
    user = User(tmp_path_factory.mktemp("both"))
    user.env["GITHUB_TOKEN"] = TOKEN
    # Pages find a pull request by trying every number, and cuda_python() has few of its numbers.
    pulls = ",".join(str(item["number"]) for item in repo.newest_first("pull"))
    numbers = pulls if request.param is cuda_python else None
    with StandIn(repo, robots=ALLOW_ALL) as github:
        pages = user.crawl(github, repo.name, prs=numbers, output="pages")
        api = user.crawl(github, repo.name, source="api", output="api")
    return SimpleNamespace(repo=repo, pages=pages, api=api)


def without(row, *names):
    return {name: value for name, value in row.items() if name not in names}


def as_far_as(row, on_page):
    """A row from the API, less the fields that its page does not show."""
    return row | {name: None for name in NOT_ON_EVERY_PAGE if on_page.get(name, "") is None}


def without_apps_id(row):
    """Only the API has the number of an app's account."""
    login, column = ("actor", "actor_id") if "actor" in row else ("author", "author_id")
    return row | {column: None} if (row[login] or "").endswith("[bot]") else row


def records(output, table):
    rows = map(without_apps_id, output.table(table))
    return {row["id"]: without(row, "source", "fetched_at") for row in rows}


def timelines(output):
    found = defaultdict(list)
    for event in output.table("events"):
        if event["kind"] not in ONLY_ON_PAGES:
            found[event["item"]].append(without(without_apps_id(event), "position", "id"))
    return found


def long_issues(crawls):
    """{id: URL} of those whose later events only the API gives."""
    issues = crawls.pages.table("issues")
    return {row["id"]: row["url"] for row in issues if not row["complete"]}


def shares_row(first, event):
    kinds = {first["kind"], event["kind"]}
    if first["actor"] != event["actor"]:
        return False
    if kinds <= LABELLING or kinds == {"head_ref_force_pushed"}:
        return True
    if kinds == {"referenced"} and len({e["target"].split("@")[0] for e in (first, event)}) > 1:
        return False
    return kinds in ({"referenced"}, {"cross_referenced"}) and first["at"][:10] == event["at"][:10]


def folded(events):
    """A pull request's page shows a run of like events as one row, with one time and anchor."""
    runs = []
    for event in events:
        if runs and shares_row(runs[-1][0], event):
            runs[-1].append(event)
        else:
            runs.append([event])
    for run in runs:
        first = run[0]
        if len(run) == 1:
            yield first
        elif first["kind"] == "head_ref_force_pushed":
            yield run[-1] | {"times": len(run)}
        elif first["kind"] == "cross_referenced":
            yield from (event | {"actor": None, "at": first["at"]} for event in run)
        else:
            run.sort(key=lambda event: event["kind"] == "unlabeled")
            yield from (event | {"anchor": first["anchor"], "at": first["at"]} for event in run)


def without_wording(event):
    """Only a page has the sentence of a row whose details no field holds."""
    is_worded = event["kind"] in {"comment_deleted", "connected", "locked"}
    return event | {"text": None} if is_worded else event


def minimized(event):
    """Only the API has a minimized comment's time and text."""
    hidden = dict.fromkeys(("at", "body", "body_format"))
    return event | hidden | {"text": "This comment has been minimized."}


def rendered(title):
    """An issue's page has the titles of others only as HTML, which shows no backticks."""
    return title and title.replace("`", "")


def on_an_issue(event):
    """Its page has other anchors for references, or none."""
    anchor = None if event["kind"] in {"referenced", "cross_referenced"} else event["anchor"]
    return event | {"anchor": anchor, "title": rendered(event["title"])}


def test_pulls_are_equal(crawls):
    pulls = records(crawls.api, "pulls")
    assert len(pulls) == len(crawls.repo.newest_first("pull"))
    assert all(pull["complete"] for pull in pulls.values())
    pages = records(crawls.pages, "pulls")
    for item in crawls.repo.newest_first("pull"):
        if any(event.get("minimized") for event in item["timeline"]):
            pull = pulls[f"{crawls.repo.name}#{item['number']}"]
            pull["gaps"] = [{"part": "comment", "cause": "unavailable", "url": pull["url"]}]
            pull["complete"] = False
    assert {key: as_far_as(pull, pages[key]) for key, pull in pulls.items()} == pages


def test_issues_are_equal_and_whole_from_the_api(crawls):
    whole = {"complete": True, "gaps": []}
    issues = {key: issue | whole for key, issue in records(crawls.pages, "issues").items()}
    api = records(crawls.api, "issues")
    assert issues
    for key, issue in issues.items():
        # A page has only the event's time, which can be a second after the issue's own.
        if closed_at := issue.pop("closed_at"):
            assert closed_at in (api[key]["closed_at"], later(api[key]["closed_at"], seconds=1))
        else:
            assert issue["state"] == "open" or key in long_issues(crawls)
    assert {key: without(issue, "closed_at") for key, issue in api.items()} == issues


def test_commits_are_equal_but_for_how_a_page_renders_a_message(crawls):
    def comparable(output):
        return {
            key: commit | {"message": re.sub(LINKED_OR_BLANK, "", commit["message"] or "")}
            for key, commit in records(output, "commits").items()
        }

    api, pages = comparable(crawls.api), comparable(crawls.pages)
    assert {key: as_far_as(commit, pages[key]) for key, commit in api.items()} == pages


def test_events_of_pull_requests_are_equal(crawls):
    pages, api = timelines(crawls.pages), timelines(crawls.api)
    assert pages.keys() == api.keys()
    for item in crawls.repo.newest_first("pull"):
        key = f"{crawls.repo.name}#{item['number']}"
        hidden = {f"issuecomment-{e['id']}" for e in item["timeline"] if e.get("minimized")}
        listed = {f"pullrequestreview-{e.get('id')}" for e in item["timeline"]}
        events = [e for e in api[key] if e["kind"] != "reviewed" or e["anchor"] in listed]
        shown = [minimized(e) if e["anchor"] in hidden else e for e in folded(events)]
        for event, on_page in zip(shown, pages[key], strict=True):
            # A page has only the end of a hunk, and the time of few commits.
            hunk = on_page["diff_hunk"]
            assert not (hunk and event["diff_hunk"]) or event["diff_hunk"].endswith(hunk)
            at = None if event["kind"] == "committed" and not on_page["at"] else event["at"]
            event = as_far_as(event, on_page) | {"diff_hunk": hunk, "at": at}
            assert event == without_wording(on_page), key


def test_events_of_issues_are_equal_as_far_as_a_page_goes(crawls):
    pages, api, long = timelines(crawls.pages), timelines(crawls.api), long_issues(crawls)
    for key in records(crawls.pages, "issues"):
        shown = api[key][:ISSUE_EVENTS]
        assert (len(shown) < len(api[key])) == (key in long)
        assert list(map(on_an_issue, shown)) == list(map(on_an_issue, pages[key])), key


def test_event_ids_are_unique_and_name_the_same_events(crawls):
    pages, api = ({e["id"]: e for e in each.table("events")} for each in (crawls.pages, crawls.api))
    assert len(pages) == len(crawls.pages.table("events"))
    assert len(api) == len(crawls.api.table("events"))
    for id_, event in pages.items():
        # `~` marks an event that shares its row, for which a page has no id.
        if event["kind"] not in ONLY_ON_PAGES and "~" not in id_:
            for name in ("item", "kind", "target", "label", "subject"):
                assert event[name] == api[id_][name], id_


def test_the_api_gives_each_field_as_the_data_has_it(crawls):
    compared, wrong = compare_with_data(crawls.repo, crawls.api)
    assert wrong == []
    assert compared["head_sha"] == len(crawls.repo.newest_first("pull"))


def test_relations_are_equal_but_for_what_a_long_issue_states(crawls):
    def edges(output, unread=()):
        found = {}
        for row in output.table("relations"):
            # The anchors differ as those of the events do.
            stated = {
                (page, one["rule"], rendered(one["text"]))
                for one in row["evidence"]
                if (page := one["url"].partition("#")[0]) not in unread
            }
            if stated:
                found[row["source"], row["relation"], row["target"]] = row | {"evidence": stated}
        return found

    long = set(long_issues(crawls).values())
    assert edges(crawls.pages, long)
    assert edges(crawls.api, long) == edges(crawls.pages, long)
    assert edges(crawls.api).keys() >= edges(crawls.pages).keys()


def test_written_and_incoming_links_are_equal(crawls):
    def links(output, role):
        events = {(e["item"], e["position"]): e for e in output.table("events")}
        found = Counter()
        for link in output.table("links"):
            event = events.get((link["item"], link["event"]), {"id": None})
            if link["role"] == role and link["item"] not in unread:
                found[link["item"], event["id"], link["url"], link["repo"]] += 1
        return found

    unread = {row["id"] for row in crawls.pages.table("pulls") if not row["complete"]}
    unread |= long_issues(crawls).keys()
    assert links(crawls.pages, "written")
    assert links(crawls.pages, "written") == links(crawls.api, "written")
    unread |= records(crawls.pages, "issues").keys()
    assert links(crawls.pages, "incoming").keys() == links(crawls.api, "incoming").keys()


def test_reviews_are_equal_and_no_reply_is_one(crawls):
    def reviews(output):
        with open_study([output.folder]) as study:
            return {row["id"]: without(row, "reviewer_id") for row in study.rows("reviews")}

    pages = reviews(crawls.pages)
    assert pages == reviews(crawls.api)
    shown = {event["id"] for event in crawls.pages.table("events") if event["kind"] == "reviewed"}
    assert shown
    assert {key for key in pages if "pullrequestreview" in key} == shown


def test_a_pull_request_costs_little_more_than_a_point(user):
    """Links are not followed, since most lead out of the slice. benchmarks.points follows them."""
    user.env["GITHUB_TOKEN"] = TOKEN
    repo = load_repo(shared_path(SECP_DATA), SECP, range(1, 121))
    with StandIn(repo) as github:
        output = user.crawl(github, SECP, source="api", follow="none")
    assert len(output.selected) == len(repo.newest_first("pull")) > 50
    assert all(pull["complete"] for pull in output.pulls.values())
    assert github.points <= 1.15 * len(output.selected)
