"""GET /api/v3: the parts of the REST API that prcrawl and Perceval read, from the same data.

No token is needed. The data has no reactions, profiles or diffs, so those come empty.
"""

import json
import re
import time
from urllib.parse import unquote, urlencode

from . import facts
from .builders import fill_in
from .fakes import fake_id, fake_sha
from .messages import Reply

HOURLY_REQUESTS = 5000
_COUNTS = ("additions", "deletions", "changed_files")
_NO_REACTIONS = {"reactions": {"total_count": 0}}


def answer(site, request, path):
    if not site.rest_enabled:
        return None
    is_refused = site.rest_quota == 0
    if site.rest_quota:
        site.rest_quota -= 1
    headers = {"Content-Type": "application/json; charset=utf-8"} | _quota(site)
    if is_refused:
        return Reply(403, headers, json.dumps({"message": "API rate limit exceeded"}))
    body = _find(site, request, unquote(path))
    if body is None:
        return Reply(404, headers, json.dumps({"message": "Not Found"}))
    if isinstance(body, list):
        body, links = _page(site, request, body)
        headers |= {"Link": links} if links else {}
    text = json.dumps(body)
    headers["ETag"] = f'"{fake_sha(text)}"'
    if request.headers.get("If-None-Match") == headers["ETag"]:
        return Reply(304, headers)
    return Reply(200, headers, text)


def _quota(site):
    # It starts afresh when half is spent, so that no client waits for the hour to end.
    used = len(site.requests) % (HOURLY_REQUESTS // 2)
    quota = {"limit": HOURLY_REQUESTS, "used": used, "remaining": HOURLY_REQUESTS - used}
    if site.rest_quota is not None:
        quota = {"limit": 60, "remaining": site.rest_quota}
    quota |= {"reset": int(time.time()) + 3600, "resource": "core"}
    return {f"x-ratelimit-{name}": str(value) for name, value in quota.items()}


def _page(site, request, rows):
    size = min(int(request.query.get("per_page", 30)), 100)
    page, last = int(request.query.get("page", 1)), -(-len(rows) // size)
    others = {"prev": page - 1, "first": 1} if page > 1 else {}
    others |= {"next": page + 1, "last": last} if page < last else {}
    links = (
        f'<{site.url}{request.route}?{urlencode(request.query | {"page": number})}>; rel="{name}"'
        for name, number in others.items()
    )
    return rows[(page - 1) * size : page * size], ", ".join(links)


def _find(site, request, path):
    if match := re.fullmatch(r"/users/([^/]+)(/orgs)?", path):
        return [] if match[2] else {"login": match[1], "id": fake_id(match[1]), "name": None}
    for repo in site.repos:
        root = f"/repos/{repo.name}/".lower()
        is_hidden = repo.is_private and site.token not in request.headers.get("Authorization", "")
        if path.lower().startswith(root) and not is_hidden:
            return _below(site, request, repo, path[len(root) :].split("/"))
    return None


def _below(site, request, repo, parts):
    match parts:
        case ["issues"]:
            return _issues(repo, request.query)
        case ["issues" | "pulls", "comments", _, "reactions"]:
            return []
        case [group, number, *rest] if number.isdecimal():
            kind = repo.kind_of(int(number))
            if kind == "pull" or (kind, group) == ("issue", "issues"):
                item = repo.items[int(number)]
                fill_in(item)
                return _of_item(f"{site.origin}/{repo.name}/pull/{number}", item, [group, *rest])
    return None


def _of_item(url, item, parts):
    match parts:
        case ["pulls"]:
            return _pull(item) | {"html_url": url}
        case ["pulls", "reviews"]:
            return _reviews(url, item)
        case ["pulls", "comments"]:
            return [
                one | _NO_REACTIONS | {"url": f"{url}#discussion_r{one['id']}"}
                for one in item["review_comments"]
            ]
        case ["pulls", "commits"]:
            return [_commit(event) for event in _events(item, "committed")[:250]]
        case ["pulls", "requested_reviewers"]:
            return {"users": _awaited(item), "teams": []}
        case ["issues", "comments"]:
            return [
                _without(event, "event", "actor")
                | _NO_REACTIONS
                | {"user": event["actor"] or {"login": "ghost"}}
                for event in _events(item, "commented")
            ]
        case ["issues", "reactions"]:
            return []
    return None


def _without(record, *names):
    return {name: value for name, value in record.items() if name not in names}


def _events(item, kind):
    return [event for event in item["timeline"] if event["event"] == kind]


def _shared(item):
    return _without(item, "type", "timeline", "counts", "review_comments", "is_served") | {
        "updated_at": item.get("updated_at") or fill_in(item),
        "assignee": next(iter(item["assignees"]), None),
        "comments": facts.count(item, "comments"),
    }


def _issues(repo, query):
    """Pull requests are listed among the issues, without the fields of their own."""
    own = ("base", "head", "merged", "merged_at", "merged_by", "merge_commit_sha")
    rows = [
        _without(_shared(item), *own)
        | _NO_REACTIONS
        | ({"pull_request": {"merged_at": item["merged_at"]}} if kind == "pull" else {})
        for kind in ("pull", "issue")
        for item in repo.newest_first(kind)
        if query.get("state", "open") in {"all", item["state"]}
        if (item.get("updated_at") or fill_in(item)) >= query.get("since", "")
    ]
    return sorted(
        rows,
        key=lambda row: row[f"{query.get('sort', 'created')}_at"],
        reverse=query.get("direction") != "asc",
    )


def _pull(item):
    return _shared(item) | {
        **{name: item["counts"].get(name, 0) for name in _COUNTS},
        "commits": facts.count(item, "commits"),
        "review_comments": item["counts"].get("review_comments", len(item["review_comments"])),
        "requested_reviewers": _awaited(item),
    }


def _awaited(item):
    return [{"login": login} for login, verdict in facts.reviewers(item).items() if not verdict]


def _reviews(url, item):
    """With those that the timeline omits and only their comments tell of."""
    found = {event["id"]: _without(event, "event") for event in _events(item, "reviewed")}
    for comment in item["review_comments"]:
        if (key := comment.get("pull_request_review_id")) and key not in found:
            found[key] = {"id": key, "user": comment["user"], "state": "COMMENTED", "body": ""}
            found[key]["submitted_at"] = comment["created_at"]
    return [
        review | {"html_url": f"{url}#pullrequestreview-{review['id']}"}
        for review in sorted(found.values(), key=lambda review: review["submitted_at"])
    ]


def _commit(event):
    inner = {name: event[name] for name in ("message", "author", "committer")}
    return {"sha": event["sha"], "commit": inner, "parents": event["parents"]}
