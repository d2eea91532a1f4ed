"""An issue's page, whose content is all in its embedded data."""

from .. import facts
from . import chrome, text
from .parts import avatar_url, cursor, react_app

_EMBEDDED_EVENTS = 15
_IRREGULAR_TYPES = {"commented": "IssueComment", "renamed": "RenamedTitleEvent"}


def render(view):
    item = view.item
    data = {"repository": {"issue": _issue(view)}}
    if view.site.layout == "late":
        payload = {"issueViewerRoute": {"data": data}}
    else:
        query = {
            "queryName": "IssueViewerViewQuery",
            "variables": {"count": _EMBEDDED_EVENTS, "number": item["number"]},
            "result": {"data": data},
        }
        payload = {"preloadedQueries": [query]}
    content = (
        f'<h1><bdi data-testid="issue-title">{text.title(item["title"])}</bdi></h1>'
        '<div data-testid="issue-body"><div data-testid="markdown-body" class="markdown-body">'
        f"{data['repository']['issue']['bodyHTML']}</div></div>"
    )
    return chrome.page(
        view,
        f"{item['title']} · Issue #{item['number']} · {view.repo.name}",
        view.path,
        "/_view_fragments/issues/show/:user_id/:repository/:id/issue_layout(.:format)",
        react_app("issues-react", payload, content),
        summary=item["body"],
        meta={
            "hovercard-subject-tag": f"issue:{item['id']}",
            "og:author:username": facts.login(item["user"]),
        },
    )


def _issue(view):
    item, repo = view.item, view.repo
    linked = [
        _summary(view, pull | {"repo": repo.name, "state": facts.state(pull)})
        for pull in facts.closed_by(repo, item)
    ]
    return {
        "id": f"I_{item['id']}",
        "databaseId": item["id"],
        "number": item["number"],
        "title": item["title"],
        "titleHTML": text.title(item["title"]),
        "url": view.url_of(item),
        "repository": _repository(repo.name),
        "state": item["state"].upper(),
        "stateReason": _state_reason(item),
        "locked": item["locked"],
        "createdAt": item["created_at"],
        "updatedAt": item["updated_at"],
        "author": _actor(item["user"]),
        "body": item["body"] or "",
        "bodyHTML": text.markdown(view, item["body"]),
        "labels": {"edges": [{"node": label} for label in item["labels"]]},
        "milestone": item["milestone"],
        "assignedActors": {"nodes": [_actor(user) for user in item["assignees"]]},
        "linkedPullRequests": {"nodes": linked},
        "closedByPullRequestsReferences": {"nodes": linked},
        **_timelines(view),
    }


def _timelines(view):
    events = facts.timeline(view.repo, view.item)
    edges = [
        {"cursor": cursor(position), "node": _node(view, event, position)}
        for position, event in enumerate(events[:_EMBEDDED_EVENTS])
    ]
    is_cut = len(edges) < len(events)
    front = {"totalCount": len(events), "pageInfo": {"hasNextPage": is_cut}, "edges": edges}
    empty = {"totalCount": len(events), "pageInfo": {"hasPreviousPage": is_cut}, "edges": []}
    if view.site.layout == "late":
        return {"timelineItems": front, "backTimelineItems": empty if is_cut else front}
    return {"frontTimelineItems": front, "backTimelineItems": empty}


def _node(view, event, position):
    kind = event["event"]
    regular = kind.title().replace("_", "").replace("-", "") + "Event"
    return {
        "__typename": _IRREGULAR_TYPES.get(kind, regular),
        "id": event.get("node_id") or f"EV_{view.item['id']}_{position}",
        "databaseId": event.get("id") or event["source"]["id"],
        "createdAt": event["created_at"],
        "author" if kind == "commented" else "actor": _actor(event["actor"]),
        **_details(view, event),
    }


def _details(view, event):
    match event["event"]:
        case "commented":
            return {
                "url": f"{view.url_of(view.item)}#issuecomment-{event['id']}",
                "isHidden": bool(event.get("minimized")),
                "body": event["body"],
                "bodyHTML": text.markdown(view, event["body"]),
                "authorAssociation": facts.association(event),
                "lastEditedAt": event.get("last_edited_at"),
                "reactionGroups": [
                    {"content": "THUMBS_UP", "reactors": {"totalCount": facts.reactions(event)}}
                ],
            }
        case "cross-referenced":
            source = _summary(view, event["source"])
            closing = facts.will_close(view.repo, event["source"], view.item)
            if view.site.layout == "late":
                return {"willCloseTarget": closing, "source": source}
            bare = {"__typename": source["__typename"], "id": source["id"]}
            return {"willCloseTarget": closing, "source": bare, "innerSource": source}
        case "referenced":
            return {"willCloseSubject": False, "commit": _commit(view, event)}
        case "closed":
            closer = _commit(view, event) if event.get("commit_id") else None
            return {"stateReason": _state_reason(view.item), "closer": closer}
        case "labeled" | "unlabeled":
            return {"label": event["label"]}
        case "milestoned" | "demilestoned":
            return {"milestoneTitle": event["milestone"]["title"]}
        case "assigned" | "unassigned":
            return {"assignee": _actor(event.get("assignee"))}
        case "renamed":
            return {"previousTitle": event["rename"]["from"], "currentTitle": event["rename"]["to"]}
    return {}


def _state_reason(item):
    return item["state_reason"] and item["state_reason"].upper()


def _actor(user):
    if user is None:
        return None
    login = facts.login(user)
    return {
        "__typename": user.get("type", "User"),
        "login": login.removesuffix("[bot]"),
        "avatarUrl": avatar_url(login),
    }


def _repository(full_name):
    owner, name = full_name.split("/")
    return {"name": name, "nameWithOwner": full_name, "owner": {"login": owner}}


def _summary(view, item):
    is_pull = item["type"] == "pull"
    return {
        "__typename": "PullRequest" if is_pull else "Issue",
        "id": f"{'PR' if is_pull else 'I'}_{item['id']}",
        "pullTitleHTML" if is_pull else "issueTitleHTML": text.title(item["title"]),
        "url": view.url_of(item),
        "number": item["number"],
        "state": item["state"].upper(),
        "repository": _repository(item["repo"]),
    }


def _commit(view, event):
    sha, name = event["commit_id"], event["commit_repo"]
    message = view.repo.commit(sha)["message"]
    return {
        "__typename": "Commit",
        "oid": sha,
        "abbreviatedOid": sha[:7],
        "url": f"{view.site.origin}/{name}/commit/{sha}",
        "message": message,
        "messageHeadlineHTML": text.subject_html(view, message.partition("\n")[0]),
        "repository": _repository(name),
    }
