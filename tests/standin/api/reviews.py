"""Reviews, review threads and requests for a review."""

from .. import facts
from . import commits
from .connections import connection, encode
from .people import actor, written


def _id(view, kind, key):
    return {"__typename": kind, "id": encode(kind, view.repo.name, view.item["number"], key)}


def review(view, event):
    anchor = f"pullrequestreview-{event['id']}"
    return {
        **written(view, event, event["user"], event["submitted_at"], anchor),
        **_id(view, "PullRequestReview", event["id"]),
        "state": event["state"],
        "submittedAt": event["submitted_at"],
        "commit": lambda: commits.commit(view, event.get("commit_id")),
        "comments": lambda **_: [
            _comment(view, one, comment)
            for one in facts.threads(view.item)
            for comment in one.comments
            if comment.get("pull_request_review_id") == event["id"]
        ],
    }


def _events(item):
    """{id: review}, with those that the timeline omits and only their comments tell of."""
    found = {event["id"]: event for event in item["timeline"] if event["event"] == "reviewed"}
    for comment in item["review_comments"]:
        if (key := comment.get("pull_request_review_id")) and key not in found:
            found[key] = _omitted(comment)
    return found


def _omitted(comment):
    return {
        "id": comment["pull_request_review_id"],
        "user": comment["user"],
        "submitted_at": comment["created_at"],
        "state": "COMMENTED",
        "author_association": comment.get("author_association", "NONE"),
    }


def _oldest_first(item):
    return sorted(_events(item).values(), key=lambda event: event["submitted_at"])


def reviews(view):
    return [review(view, event) for event in _oldest_first(view.item)]


def listed(view, states=None, **paging):
    events = [one for one in _oldest_first(view.item) if not states or one["state"] in states]
    return connection(events, lambda event: review(view, event), **paging)


def with_id(view, key):
    event = _events(view.item).get(key)
    return event and review(view, event)


def comment_with_id(view, key):
    for one in facts.threads(view.item):
        for comment in one.comments:
            if comment["id"] == key:
                return _comment(view, one, comment)
    return None


def latest(view):
    """The last review of each reviewer from whom none is awaited."""
    events = (event for event in view.item["timeline"] if event["event"] == "reviewed")
    last = {facts.login(event["user"]): event for event in events}
    verdicts = facts.reviewers(view.item)
    return [review(view, last[login]) for login, verdict in verdicts.items() if verdict]


def requests(view):
    return [
        _id(view, "ReviewRequest", login)
        | {"requestedReviewer": actor(login), "asCodeOwner": False}
        for login, verdict in facts.reviewers(view.item).items()
        if verdict is None
    ]


def threads(view):
    return [thread(view, one) for one in facts.threads(view.item)]


def thread(view, one):
    return {
        **_id(view, "PullRequestReviewThread", one.id),
        "databaseId": one.id,
        "path": one.path,
        "line": one.comments[0].get("line"),
        "originalLine": one.comments[0].get("original_line"),
        "diffSide": one.comments[0].get("side") or "RIGHT",
        "isResolved": one.resolved,
        "isCollapsed": one.resolved,
        "isOutdated": one.outdated,
        "comments": lambda **paging: connection(
            one.comments, lambda comment: _comment(view, one, comment), **paging
        ),
    }


def _comment(view, one, comment):
    first, key = one.comments[0], comment.get("pull_request_review_id")
    anchor = f"discussion_r{comment['id']}"
    return {
        **written(view, comment, comment["user"], comment["created_at"], anchor),
        **_id(view, "PullRequestReviewComment", comment["id"]),
        "path": one.path,
        "line": comment.get("line"),
        "originalLine": comment.get("original_line"),
        "outdated": one.outdated,
        "diffHunk": comment.get("diff_hunk") or "",
        "commit": lambda: commits.commit(view, comment.get("commit_id")),
        "originalCommit": lambda: commits.commit(view, comment.get("original_commit_id")),
        "state": "SUBMITTED",
        "replyTo": lambda: None if comment is first else _comment(view, one, first),
        "pullRequestReview": lambda: with_id(view, key),
    }
