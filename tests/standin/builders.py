"""Items and events with good defaults. Further keywords are stored as they are.

People are given as logins, or None if deleted. An event gets its id, time and SHA when it joins
an item, so equal calls build equal data.
"""

import zlib
from datetime import UTC, datetime, timedelta

from .fakes import EPOCH, fake_sha

AUTHOR = "author-1"
REVIEWER = "reviewer-1"
MAINTAINER = "maintainer-1"

# The REST API writes these two with a hyphen, and all others with underscores.
_HYPHENATED = {"cross_referenced": "cross-referenced", "line_commented": "line-commented"}


_IDS_OF_NEW_LOGINS = {}


class Account(dict):
    """A user of the data. Setting its `login` renames the account, which keeps its number."""

    def __setitem__(self, key, value):
        if key == "login" and key in self:
            _IDS_OF_NEW_LOGINS[value] = account_id(self[key])
        super().__setitem__(key, value)


def account_id(login):
    return _IDS_OF_NEW_LOGINS.get(login) or zlib.crc32(login.encode()) // 4 + 1


def user(login):
    if not isinstance(login, str):
        return login
    return Account(login=login, type="Bot") if login.endswith("[bot]") else Account(login=login)


def later(time, **delta):
    return (datetime.fromisoformat(time) + timedelta(**delta)).strftime("%Y-%m-%dT%H:%M:%SZ")


def _label(label):
    return {"name": label, "color": "ededed"} if isinstance(label, str) else label


def _milestone(milestone):
    if isinstance(milestone, str):
        return {"number": 1, "title": milestone, "state": "open"}
    return milestone


def _reactions(total):
    return {"total_count": total} if isinstance(total, int) else total


_SHORTHANDS = {
    "label": _label,
    "milestone": _milestone,
    "assignee": user,
    "requested_reviewer": user,
    "blocked_user": user,
    "reactions": _reactions,
}
# What a comment, a review and a review comment may say beside their text.
_MARKS = ("author_association", "reactions", "last_edited_at")


def _expanded(fields):
    return {name: _SHORTHANDS.get(name, lambda same: same)(value) for name, value in fields.items()}


def event(kind, actor=MAINTAINER, at=None, **fields):
    """Any event. With `text`, it is a row of that wording and of no known kind."""
    kind = _HYPHENATED.get(kind, kind)
    return {"event": kind, "id": None, "actor": user(actor), "created_at": at, **_expanded(fields)}


def comment(body="A comment.", actor=REVIEWER, at=None, **fields):
    """With `minimized=True`, a visitor sees neither its text nor its time.

    Like a review, it may have `author_association`, `last_edited_at` and a number of `reactions`.
    """
    return event("commented", actor, at, body=body, **fields)


def commit(message="Change a file", sha=None, author=AUTHOR, at=None):
    person = {"name": author or "Unlinked Author", "login": author, "date": at}
    return {
        "event": "committed",
        "sha": sha,
        "message": message,
        "author": person,
        "committer": dict(person),
        "parents": None,
    }


def thread(
    *comments,
    path="src/main.c",
    resolved=False,
    outdated=False,
    line=10,
    original_line=None,
    side="right",
    diff_hunk=None,
):
    """A thread for review(). Each comment is a text or a comment().

    `original_line` is where it began, if it has moved to `line`. `diff_hunk` ends on that line.
    """
    first = original_line or line
    one_line = {
        "left": f"@@ -{first},1 +{first - 1},0 @@\n-return 0;",
        "right": f"@@ -{first - 1},0 +{first},1 @@\n+return 0;",
    }
    place = {"original_line": first, "side": side.upper(), "diff_hunk": diff_hunk or one_line[side]}
    place |= {"path": path} if outdated else {"path": path, "line": line}
    comments = [comment(one) if isinstance(one, str) else one for one in comments or ["A remark."]]
    return {"comments": comments, "place": place, "resolved": resolved}


def review(state="commented", body=None, actor=REVIEWER, threads=(), at=None, **fields):
    """A review of `commit_id`, which is the head at the time unless given."""
    return {
        "event": "reviewed",
        "id": None,
        "user": user(actor),
        "submitted_at": at,
        "state": state.upper(),
        "body": body,
        "threads": list(threads),
        **_expanded(fields),
    }


def dismissal(review_id, state="approved", message=None, actor=MAINTAINER, at=None, via=None):
    """The dismissal of a review that had this state, by hand or `via` the SHA of a new commit."""
    review = {"state": state, "review_id": review_id, "dismissal_message": message}
    review |= {"dismissal_commit_id": via} if via else {}
    return event("review_dismissed", actor, at, dismissed_review=review)


def cross_reference(source, actor=AUTHOR, at=None, **about):
    """`source` is an item, a number or `owner/name#7`.

    `type`, `title` and `state` describe a source that the repository does not hold.
    """
    name, _, number = str(source["number"] if isinstance(source, dict) else source).rpartition("#")
    described = {"type": "pull", "title": f"Change {number}", "state": "open", **about}
    source = {"repo": name or None, "number": int(number), **described}
    return event("cross-referenced", actor, at, source=source)


def commit_reference(sha=None, message=None, repo=None, actor=AUTHOR, at=None):
    """A commit that refers to the item, from the fork `repo` if there is one."""
    known = {"message": message} if message else {}
    return event("referenced", actor, at, commit_id=sha, commit_repo=repo, **known)


def issue(number, title=None, body="Something is wrong.", state="open", timeline=(), **fields):
    item = _item("issue", number, title or f"Problem {number}", body, state, timeline, **fields)
    item.setdefault("state_reason", "completed" if state == "closed" else None)
    return _ended(item, state)


def pull(
    number,
    title=None,
    body="A description.",
    state="open",
    base=None,
    head=None,
    timeline=None,
    merged_by=MAINTAINER,
    merge_commit=None,
    **fields,
):
    """A pull request, with one commit unless `timeline` is given.

    `base` is the default branch unless given. `head_repo` names a fork, or is None for a deleted
    one. The event that merges or closes it is added unless the timeline has one. Its size is
    `additions`, `deletions` and `changed_files` in `counts`.
    """
    fork = {"repo": fields.pop("head_repo")} if "head_repo" in fields else {}
    timeline = [commit()] if timeline is None else timeline
    item = {
        "draft": False,
        "merged": state == "merged",
        "merged_at": None,
        "merged_by": None,
        "merge_commit_sha": None,
        "base": {"sha": fake_sha("base", number)} | ({"ref": base} if base else {}),
        "head": {"ref": head or f"topic-{number}", "sha": fake_sha("head", number), **fork},
        "review_comments": [],
    } | _item("pull", number, title or f"Change {number}", body, state, timeline, **fields)
    if state == "merged":
        if not _last(item, "merged"):
            item["timeline"].append(event("merged", merged_by))
        merge = _last(item, "merged")
        merge.setdefault("commit_id", merge_commit or fake_sha("merge", number))
        fill_in(item)
        item["merged_at"] = item["closed_at"] = merge["created_at"]
        item["merged_by"] = merge["actor"]
        item["merge_commit_sha"] = merge["commit_id"]
    return _ended(item, state)


def append(item, *events):
    """Let events happen to an item.

    Once a stand-in has served it, they happen now, whatever time they show: `updated_at` moves to
    the present, as on the real site, unless they are all references from elsewhere.
    """
    item["timeline"].extend(events)
    if not item.get("is_served"):
        return _touched(item)
    last = fill_in(item)
    if any(one["event"] not in ("cross-referenced", "referenced") for one in events):
        item["updated_at"] = max(last, updated_now(item))
    return item


def updated_now(item):
    """The present, or a later time if the item has been updated in this second already."""
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    return max(now, later(item["updated_at"], seconds=1))


def _item(
    kind,
    number,
    title,
    body,
    state,
    timeline,
    author=AUTHOR,
    created_at=None,
    labels=(),
    milestone=None,
    assignees=(),
    **fields,
):
    created_at = created_at or later(EPOCH, hours=number)
    return {
        "number": number,
        "type": kind,
        "id": 1_000_000 + number,
        "title": title,
        "body": body,
        "state": "open" if state == "open" else "closed",
        "user": user(author),
        "locked": False,
        "created_at": created_at,
        "updated_at": created_at,
        "closed_at": None,
        "labels": [_label(label) for label in labels],
        "milestone": _milestone(milestone),
        "assignees": [user(login) for login in assignees],
        "counts": {},  # what is not given here is counted from the timeline
        "timeline": list(timeline),
        **fields,
    }


def _last(item, kind):
    return next((one for one in reversed(item["timeline"]) if one["event"] == kind), None)


def _ended(item, state):
    if state == "closed" and not _last(item, "closed"):
        item["timeline"].append(event("closed"))
    _touched(item)
    if state == "closed":
        item["closed_at"] = _last(item, "closed")["created_at"]
    return item


def _touched(item):
    item["updated_at"] = max(item["updated_at"], fill_in(item))
    return item


def fill_in(item):
    """Give each new event what its builder left open, and tell the time of the last."""
    clock = item["created_at"]
    for position, one in enumerate(item["timeline"]):
        serial = item["number"] * 100_000 + position
        if one.get("id", serial) is None:
            one["id"] = serial
        if one["event"] == "committed":
            holder, key = one["committer"], "date"
        else:
            holder, key = one, "submitted_at" if one["event"] == "reviewed" else "created_at"
        if holder.get(key, clock) is None:
            holder[key] = later(clock, minutes=1)
        clock = holder.get(key, clock)

        if one["event"] == "committed" and one["parents"] is None:
            one["author"]["date"] = clock
            one["sha"] = one["sha"] or fake_sha(serial, one["message"])
            one["parents"] = [{"sha": item["head"]["sha"]}]
            item["head"]["sha"] = one["sha"]
        if one["event"] == "referenced" and not one["commit_id"]:
            one["commit_id"] = fake_sha(serial)
        if one["event"] == "reviewed" and "threads" in one:
            one.setdefault("commit_id", item["head"]["sha"])
        for built in one.pop("threads", ()):
            _add_thread(item, one, built)
    return clock


def _add_thread(item, review, built):
    first = None
    for one in built["comments"]:
        record = {
            "id": one["id"] or item["number"] * 100_000 + len(item["review_comments"]),
            "user": one["actor"],
            "body": one["body"],
            "original_commit_id": review["commit_id"],
            "commit_id": review["commit_id"],
            "created_at": one["created_at"] or review["submitted_at"],
            **built["place"],
            **{name: one[name] for name in _MARKS if name in one},
        }
        if first:
            record["in_reply_to_id"] = first["id"]
        else:
            first = record
            record |= {"pull_request_review_id": review["id"], "resolved": built["resolved"]}
        item["review_comments"].append(record)
