"""Pull requests and issues."""

from dataclasses import replace
from urllib.parse import quote

from .. import facts
from ..builders import issue, pull
from ..markup import text
from . import commits, files, repositories, reviews, timeline
from .connections import connection, encode
from .people import actor, as_user, written


def item(view):
    data = view.item
    is_pull = data["type"] == "pull"
    kind, name = "PullRequest" if is_pull else "Issue", data.get("repo", view.repo.name)
    closes = facts.closes(view.repo, data) if is_pull else ()
    return {
        **written(view, data, data["user"], data["created_at"], closes=closes),
        "__typename": kind,
        "id": encode(kind, name, data["number"]),
        "number": data["number"],
        "title": data["title"],
        "titleHTML": lambda: text.title(data["title"]),
        "state": facts.state(data).upper(),
        "closed": data["state"] != "open",
        "closedAt": data["closed_at"],
        "locked": data["locked"],
        "repository": lambda: repositories.named(view, name),
        "labels": [label(view, one) for one in data["labels"]],
        "milestone": _milestone(view, data["milestone"]),
        "assignees": lambda **_: [as_user(one) for one in data["assignees"]],
        "assignedActors": lambda **_: [actor(one) for one in data["assignees"]],
        "comments": lambda **paging: timeline.of_kind(view, "commented", **paging),
        "timelineItems": lambda info, **given: timeline.timeline_items(view, info, **given),
        **(_pull(view, closes) if is_pull else _issue(view)),
    }


def mentioned(view, name, number, **about):
    """An item that something names. Of one that is not served, only `about` is known."""
    for repo in view.repo, *view.site.repos:
        if repo.name == name and number in repo.items:
            return item(replace(view, repo=repo, item=repo.items[number]))
    build = pull if about.get("type") == "pull" else issue
    data = build(number, about.get("title"), "", about.get("state", "open"))
    if build is pull:
        data["base"] |= {"ref": "main", "repo": name}
        data["head"] |= {"repo": name}
    known = {key: about[key] for key in ("id", "draft", "user") if about.get(key)}
    return item(replace(view, item=data | known | {"repo": name}))


def label(view, data):
    url = f"{view.site.origin}{view.root}/labels/{quote(data['name'])}"
    return data | {"id": encode("Label", view.repo.name, data["name"]), "url": url}


def _milestone(view, data):
    if not data:
        return None
    url = f"{view.site.origin}{view.root}/milestone/{data['number']}"
    return data | {"state": data["state"].upper(), "url": url}


def _pull(view, closes):
    data = view.item
    head, base = data["head"], data["base"]
    owner = (head["repo"] or "").partition("/")[0]
    return {
        "isDraft": data["draft"],
        "merged": data["merged"],
        "mergedAt": data["merged_at"],
        "mergedBy": actor(data["merged_by"]),
        "mergeCommit": lambda: commits.commit(view, data["merged"] and data["merge_commit_sha"]),
        **files.fields(view.repo, data),
        "baseRefName": base["ref"],
        "baseRefOid": base["sha"],
        "baseRepository": lambda: repositories.named(view, view.repo.name),
        "headRefName": head["ref"],
        "headRefOid": head["sha"],
        "headRepository": lambda: head["repo"] and repositories.named(view, head["repo"]),
        "headRepositoryOwner": actor(owner) if owner else None,
        "isCrossRepository": head["repo"] != view.repo.name,
        "commits": lambda **paging: (
            timeline.of_kind(view, "committed", **paging)
            | {"totalCount": facts.count(data, "commits")}
        ),
        "closingIssuesReferences": lambda **_: [mentioned(view, *named) for named in closes],
        "reviews": lambda **given: reviews.listed(view, **given),
        "latestReviews": lambda **_: reviews.latest(view),
        "reviewRequests": lambda **_: reviews.requests(view),
        "reviewThreads": lambda **paging: connection(
            facts.threads(data), lambda one: reviews.thread(view, one), **paging
        ),
    }


def _issue(view):
    def closed_by(includeClosedPrs=False, **given):
        pulls = facts.closed_by(view.repo, view.item)
        states = None if includeClosedPrs else ["OPEN", "MERGED"]
        return repositories.listed(view, pulls, states, **given)

    return {
        "stateReason": lambda **_: state_reason(view.item),
        "closedByPullRequestsReferences": closed_by,
    }


def state_reason(data):
    return (data.get("state_reason") or "").upper() or None
