"""What GitHub knows and the data leaves unsaid. Every view of the data must take it from here."""

import re
from dataclasses import dataclass

from .builders import fill_in
from .fakes import fake_id, fake_sha

CLOSING_WORD = r"\b(?i:close[sd]?|fix(?:e[sd])?|resolve[sd]?)"
_CLOSING = re.compile(CLOSING_WORD + r":? +(?:#|(?i:gh-)|https://[^/\s]+/(\S+?)/issues/)(\d+)\b")
_NOT_PROSE = re.compile(r"<!--.*?-->|```.*?```|`[^`\n]*`", re.DOTALL)

# The data's `line-commented` events are empty: timeline() makes its own from the review comments.
_UNSHOWN = {"subscribed", "unsubscribed", "mentioned", "line-commented"}


@dataclass
class Thread:
    id: int
    comments: list[dict]
    review_id: int | None
    path: str
    resolved: bool
    outdated: bool


def login(user):
    if user is None:
        return "ghost"
    if user == {"login": "Copilot", "type": "Bot"}:
        return "copilot-pull-request-reviewer[bot]"
    return user["login"]


def state(item):
    return "merged" if item.get("merged") else item["state"]


def time_of(event):
    if event["event"] == "committed":
        return event["committer"]["date"]
    return event.get("submitted_at") or event["created_at"]


def association(record):
    """The author's tie to the repository, as the API spells it."""
    return record.get("author_association") or "NONE"


def reactions(record):
    return (record.get("reactions") or {}).get("total_count", 0)


def dismissed_review(item, event):
    """The review that an event dismisses, or None if the timeline lacks it."""
    wanted = (event.get("dismissed_review") or {}).get("review_id")
    reviews = (one for one in item["timeline"] if one["event"] == "reviewed")
    return next((review for review in reviews if review["id"] == wanted), None)


def first_line(comment):
    """The line on which a review comment was made. Old ones have only their line of today."""
    return comment.get("original_line") or comment.get("line")


def shown_hunk(comment):
    """The lines of a review comment's hunk that a page shows: the last four, below any `@@` line.

    Where the data has a line and no hunk, one line is made up.
    """
    if not first_line(comment):
        return []
    made_up = "-return 0;" if comment.get("side") == "LEFT" else "+return 0;"
    lines = (comment.get("diff_hunk") or made_up).replace("\r\n", "\n").split("\n")
    return lines if len(lines) == 5 and lines[0].startswith("@@") else lines[-4:]


def count(item, name):
    """GitHub's own total of `commits` or `comments`."""
    kind = {"commits": "committed", "comments": "commented"}[name]
    return item["counts"].get(name, sum(event["event"] == kind for event in item["timeline"]))


def threads(item):
    """The review threads, each comment in exactly one."""
    by_comment, found = {}, []
    for comment in sorted(item.get("review_comments", ()), key=_first_then_replies):
        thread = by_comment.get(comment.get("in_reply_to_id"))
        if thread is None:
            thread = Thread(
                id=comment["id"] + 7_000_000_000,  # on GitHub too it is no comment's id
                comments=[],
                review_id=comment.get("pull_request_review_id"),
                path=comment["path"],
                resolved=_is_resolved(item, comment),
                outdated=comment.get("line") is None,
            )
            found.append(thread)
        thread.comments.append(comment)
        by_comment[comment["id"]] = thread
    return found


def _first_then_replies(comment):
    return bool(comment.get("in_reply_to_id"))


def _is_resolved(item, first):
    """By the item's `resolved` (a flag, or ids of first comments), the comment's, or its id."""
    chosen = item.get("resolved")
    if chosen is None:
        return first.get("resolved", first["id"] % 3 == 0)
    return chosen if isinstance(chosen, bool) else first["id"] in chosen


def closes(repo, item):
    """The (repository, number) of each issue that a pull request is linked to.

    Unless its `closes` lists them, they are the repository's own issues that its description
    names after a closing word, provided that it merges into the default branch.
    """
    if item.get("closes") is not None:
        return [repo.split_id(reference) for reference in item["closes"]]
    if item["base"]["ref"] != repo.default_branch:
        return []
    stated = _CLOSING.findall(_NOT_PROSE.sub("", item["body"] or ""))
    numbers = dict.fromkeys(int(number) for name, number in stated if name in {"", repo.name})
    return [(repo.name, number) for number in numbers if repo.kind_of(number) == "issue"]


def closed_by(repo, issue):
    """The pull requests that are linked to an issue. Its `linked_pulls` saves the search."""
    if "linked_pulls" in issue:
        return [repo.items[number] for number in issue["linked_pulls"]]
    number = issue["number"]
    return [
        item
        for item in list(repo.items.values())
        if item["type"] == "pull"
        and (item.get("closes") or str(number) in (item["body"] or ""))
        and (repo.name, number) in closes(repo, item)
    ]


def will_close(repo, source, item):
    """Whether the source of a cross-reference is a pull request that is linked to `item`."""
    pull = repo.items.get(source["number"], {}) if source["repo"] == repo.name else {}
    return pull.get("type") == "pull" and (repo.name, item["number"]) in closes(repo, pull)


def reviewers(item):
    """{login: last verdict, or None while a review is awaited}. The author is no reviewer."""
    verdicts, given = {}, {}
    for event in item["timeline"]:
        if event["event"] == "reviewed" and event["user"]:
            verdicts[login(event["user"])] = given[login(event["user"])] = event["state"]
        elif event["event"] == "review_requested" and "requested_reviewer" in event:
            verdicts[login(event["requested_reviewer"])] = None
        elif event["event"] == "review_request_removed" and "requested_reviewer" in event:
            name = login(event["requested_reviewer"])
            if name in given:
                verdicts[name] = given[name]
            else:
                verdicts.pop(name, None)
    verdicts.pop(login(item["user"]), None)
    return verdicts


def timeline(repo, item, unshown=False):
    """Copies of the events that a visitor can see, with what the data leaves out filled in.

    A review has its `threads`, and a thread without a review is a `line-commented` event.
    With `unshown`, those that only the API gives are among them.
    """
    fill_in(item)
    dropped = {"line-commented"} if unshown else _UNSHOWN
    events = [dict(event) for event in item["timeline"] if event["event"] not in dropped]
    if item.get("merged") and not unshown:
        events = _without_final_close(events)
    pushed = fake_sha("first push", item["number"])
    for event in events:
        if event.get("commit_id"):
            event["commit_repo"] = event.get("commit_repo") or repo.name
        if event["event"] == "cross-referenced":
            event["source"] = _current_source(repo, event["source"])
        elif event["event"] == "head_ref_force_pushed" and event.get("commit_id"):
            event.setdefault("before", pushed)
            pushed = event["commit_id"]
    _place_threads(events, threads(item))
    return events


def _without_final_close(events):
    kinds = [event["event"] for event in events]
    return [
        event
        for position, event in enumerate(events)
        if event["event"] != "closed" or "reopened" in kinds[position:]
    ]


def _current_source(repo, source):
    name = source["repo"] or repo.name
    source = {"id": fake_id(name, source["number"]), **source, "repo": name}
    if name == repo.name and (item := repo.items.get(source["number"])):
        source |= {key: item.get(key) for key in ("id", "type", "title", "draft")}
        source["state"] = state(item)
    return source


def _place_threads(events, all_threads):
    reviews = {event["id"]: event for event in events if event["event"] == "reviewed"}
    for review in reviews.values():
        review["threads"] = []
    for thread in all_threads:
        if thread.review_id in reviews:
            reviews[thread.review_id]["threads"].append(thread)
            continue
        at = thread.comments[0]["created_at"]
        after = (place for place, event in enumerate(events) if time_of(event) > at)
        alone = {"event": "line-commented", "id": thread.id, "created_at": at, "threads": [thread]}
        events.insert(next(after, len(events)), alone)


def shares_row(first, event):
    """Whether GitHub folds `event` into the row that `first` opens and that it directly follows."""
    kinds = {first["event"], event["event"]}
    if first.get("actor") != event.get("actor"):
        return False
    if kinds <= {"labeled", "unlabeled"} or kinds == {"head_ref_force_pushed"}:
        return True
    return (
        kinds in ({"cross-referenced"}, {"referenced"})
        and first.get("commit_repo") == event.get("commit_repo")
        and first["created_at"][:10] == event["created_at"][:10]
    )


def runs(events):
    """The events of a pull request as lists, one for each row."""
    found = []
    for event in events:
        if found and shares_row(found[-1][0], event):
            found[-1].append(event)
        else:
            found.append([event])
    return found
