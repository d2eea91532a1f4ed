"""An item's timeline, as the members of GitHub's unions."""

import re

from .. import facts
from ..fakes import fake_id
from . import commits, items, repositories, reviews
from .connections import connection, encode, global_id
from .errors import ApiError, InternalError
from .people import actor, as_user, written
from .scopes import is_project_event

MAX_COMMITS = 250
_IRREGULAR_TYPES = {
    "commented": "IssueComment",
    "committed": "PullRequestCommit",
    "line-commented": "PullRequestReviewThread",
    "renamed": "RenamedTitleEvent",
    "reviewed": "PullRequestReview",
}


def timeline_items(view, info, itemTypes=None, since=None, skip=0, **paging):
    if view.item.get("breaks_api"):
        raise InternalError
    union = "PullRequestTimelineItems" if view.item["type"] == "pull" else "IssueTimelineItems"
    members = {member.name for member in info.schema.type_map[union].types}
    events = [event for event in _events(view) if _type(event) in members]
    chosen = [
        event
        for event in events
        if (not itemTypes or _item_type(event) in itemTypes)
        and (not since or facts.time_of(event) >= since)
        and not (view.site.has_actions_token and is_project_event(_type(event)))
    ][skip or 0 :]
    if view.site.cuts_batches and info.context.timelines > 1:
        chosen = chosen[: len(chosen) // 2]
    return connection(chosen, lambda event: _node(view, event), **paging) | {
        "totalCount": len(events),
        "updatedAt": view.item["updated_at"],
    }


def of_kind(view, kind, **paging):
    events = [event for event in _events(view) if event["event"] == kind]
    return connection(events, lambda event: _node(view, event), **paging)


def comment_with_id(view, key):
    comments = (event for event in _events(view) if event["event"] == "commented")
    return next((_node(view, event) for event in comments if event["id"] == key), None)


def _events(view):
    events = facts.timeline(view.repo, view.item, unshown=True)
    for position, event in enumerate(events):
        event["position"] = position
    # Which commits GitHub drops is not known, but the newest is among those that it keeps.
    pushed = [event["position"] for event in events if event["event"] == "committed"]
    dropped = set(pushed[:-MAX_COMMITS])
    return [event for event in events if not (event["position"] in dropped or _is_omitted(event))]


def _is_omitted(event):
    """A thread is an item only if it has no review, not if the timeline leaves its review out."""
    return event["event"] == "line-commented" and event["threads"][0].review_id is not None


def _type(event):
    kind = event["event"]
    return _IRREGULAR_TYPES.get(kind) or kind.title().replace("_", "").replace("-", "") + "Event"


def _item_type(event):
    return re.sub(r"(?<=.)(?=[A-Z])", "_", _type(event)).upper()


def _node(view, event):
    if event["event"] == "reviewed":
        return reviews.review(view, event)
    if event["event"] == "line-commented":
        return reviews.thread(view, event["threads"][0])
    key = event.get("id") or event.get("sha") or fake_id(event["position"])
    return {
        "__typename": _type(event),
        "id": event.get("node_id") or global_id("EV", view.item["id"], key),
        "databaseId": event.get("id"),
        "actor": actor(event.get("actor")),
        "createdAt": facts.time_of(event),
        "url": f"{view.url_of(view.item)}#event-{key}",
        "resourcePath": f"{view.path}#event-{key}",
        **_details(view, event),
    }


def _team(view, team):
    if view.site.has_actions_token:
        raise ApiError("FORBIDDEN", "Resource not accessible by integration")
    return {"__typename": "Team", "combinedSlug": f"{view.repo.owner}/{team['slug']}"}


def _details(view, event):
    item, sha, name = view.item, event.get("commit_id"), event.get("commit_repo")

    def commit():
        return commits.commit(view, sha, name)

    match event["event"]:
        case "commented":
            anchor = f"issuecomment-{event['id']}"
            key = encode("IssueComment", view.repo.name, item["number"], event["id"])
            return written(view, event, event["actor"], event["created_at"], anchor) | {"id": key}
        case "committed":
            return {
                "commit": lambda: commits.commit(view, event["sha"], pushed=event),
                "url": f"{view.url_of(item)}/commits/{event['sha']}",
                "resourcePath": f"{view.path}/commits/{event['sha']}",
            }
        case "cross-referenced":
            source = event["source"]
            return {
                "source": lambda: items.mentioned(view, source["repo"], **source),
                "target": lambda: items.item(view),
                "referencedAt": event["created_at"],
                "isCrossRepository": source["repo"] != view.repo.name,
                "willCloseTarget": lambda: facts.will_close(view.repo, source, item),
            }
        case "referenced":
            return {
                "commit": commit,
                "commitRepository": repositories.named(view, name or view.repo.name),
                "isCrossRepository": name != view.repo.name,
                "isDirectReference": True,
            }
        case "merged":
            return {"commit": commit, "mergeRefName": item["base"]["ref"]}
        case "closed":
            return {"closer": commit, "stateReason": items.state_reason(item)}
        case "head_ref_force_pushed" | "base_ref_force_pushed":
            return {
                "beforeCommit": lambda: commits.commit(view, event.get("before")),
                "afterCommit": lambda: commits.commit(view, sha),
                "ref": lambda: repositories.ref(view, item[event["event"][:4]]["ref"]),
            }
        case "head_ref_deleted":
            return {"headRefName": item["head"]["ref"]}
        case "base_ref_changed":
            return {"previousRefName": event["from_ref"], "currentRefName": event["to_ref"]}
        case "automatic_base_change_succeeded":
            return {"oldBase": event["from_ref"], "newBase": event["to_ref"]}
        case "labeled" | "unlabeled":
            return {"label": items.label(view, event["label"])}
        case "milestoned" | "demilestoned":
            return {"milestoneTitle": event["milestone"]["title"]}
        case "renamed":
            return {"previousTitle": event["rename"]["from"], "currentTitle": event["rename"]["to"]}
        case "assigned" | "unassigned":
            return {"assignee": actor(event.get("assignee"))}
        case "review_requested" | "review_request_removed":
            if team := event.get("requested_team"):
                return {"requestedReviewer": lambda: _team(view, team)}
            return {"requestedReviewer": actor(event.get("requested_reviewer"))}
        case "review_dismissed":
            dismissed = event.get("dismissed_review") or {}
            return {
                "previousReviewState": dismissed.get("state", "approved").upper(),
                "dismissalMessage": dismissed.get("dismissal_message"),
                "review": lambda: reviews.with_id(view, dismissed.get("review_id")),
            }
        case "user_blocked":
            return {"blockDuration": "PERMANENT", "subject": as_user(event.get("blocked_user"))}
        case "locked":
            reason = re.sub(r"\W", "_", event.get("lock_reason") or "").upper()
            return {"lockReason": reason or None}
        case "connected" | "disconnected":
            # The data does not name the other end, and so the pages do not either.
            return {
                "source": lambda: items.item(view),
                "subject": lambda: items.item(view),
                "isCrossRepository": False,
            }
    return {}
