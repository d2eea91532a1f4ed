"""The events that a reader of an item's pages should find, worked out with no HTML."""

from . import facts

ISSUE_EVENTS = 15
_WITH_A_BADGE = {"owner", "member", "collaborator", "contributor"}
_NO_MARKS = {"association": None, "edited": None, "reactions": None}
_ON_THE_HEAD_BRANCH = {"head_ref_force_pushed", "head_ref_deleted", "head_ref_restored"}


def shown_events(repo, item, threads_loaded=False):
    """Dicts of the `Event` fields that the data determines, in page order, without batch rows.

    A comment's `body` is its Markdown, which a pull request shows only under the React header.
    """
    events = facts.timeline(repo, item)
    if item["type"] == "issue":
        return [_issue_event(repo, item, event) for event in events[:ISSUE_EVENTS]]
    shown = []
    for run in facts.runs(events):
        shown += _row(repo, item, run)
        review = f"pullrequestreview-{run[0]['id']}" if run[0]["event"] == "reviewed" else None
        for thread in run[0].get("threads", ()):
            shown += _thread(item, thread, review, threads_loaded)
    return shown


def _text(source):
    """An HTML parser turns every line end into a line feed."""
    return source.replace("\r\n", "\n").replace("\r", "\n") if (source or "").strip() else None


def _issue_event(repo, item, event):
    fields = _fields(repo, item, event)
    # An issue's texts come as JSON, and so exactly as they were written.
    if fields["kind"] == "commented":
        return fields | {"body": event["body"], "association": facts.association(event).lower()}
    del fields["anchor"]
    if fields["kind"] == "renamed":
        return fields | {"before": event["rename"]["from"], "after": event["rename"]["to"]}
    return fields


def _row(repo, item, run):
    kind = run[0]["event"]
    if kind == "line-commented":
        return []
    each = [_fields(repo, item, event) for event in run]
    first = each[0]
    if len(run) == 1:
        return each
    if kind == "head_ref_force_pushed":
        return [each[-1] | {"times": len(run)}]
    if kind == "cross-referenced":
        return [fields | {"actor": None, "at": first["at"]} for fields in each]
    each.sort(key=lambda fields: fields["kind"] == "unlabeled")
    if kind in {"labeled", "unlabeled"}:
        # The changes to one label keep their true order, in the places that the row gives them.
        changes = [_fields(repo, item, event) for event in run]
        labels = [fields["label"] for fields in each]
        of_label = {name: iter([c for c in changes if c["label"] == name]) for name in labels}
        each = [next(of_label[name]) for name in labels]
    return [fields | {"anchor": first["anchor"], "at": first["at"]} for fields in each]


def _marks(record):
    """A visitor sees no badge on a newcomer or a stranger, and so cannot tell them apart."""
    association = facts.association(record).lower()
    return {
        "association": association if association in _WITH_A_BADGE else None,
        "edited": bool(record.get("last_edited_at")),
        "reactions": facts.reactions(record),
    }


def _code(item, thread):
    """A page has only the line where a thread began, which a later commit may have moved."""
    first = thread.comments[0]
    line, is_on_head = (
        facts.first_line(first),
        first.get("original_commit_id") == item["head"]["sha"],
    )
    hunk = facts.shown_hunk(first)
    return {
        "line": line if thread.outdated or is_on_head else None,
        "side": ("left" if hunk[-1].startswith("-") else "right") if hunk else None,
        "diff_hunk": "\n".join(hunk) or None,
    }


def _thread(item, thread, review, loaded):
    where = {
        "thread": f"discussion_r{thread.comments[0]['id']}",
        "path": thread.path,
        "resolved": thread.resolved,
        "outdated": thread.outdated,
        "commit": thread.comments[0].get("original_commit_id"),
    }
    if thread.resolved and not loaded:
        return [{"kind": "review_thread", "actor": None, "review": review, **where}]
    return [
        {
            "kind": "review_commented",
            "actor": facts.login(comment["user"]),
            "at": comment["created_at"],
            "anchor": f"discussion_r{comment['id']}",
            "body": _text(comment["body"]),
            "review": review if comment is thread.comments[0] else None,
            **where,
            **_code(item, thread),
            **_marks(comment),
        }
        for comment in thread.comments
    ]


def _fields(repo, item, event):
    if event["event"] == "committed":
        return {
            "kind": "committed",
            "actor": event["author"].get("login"),
            "target": f"{repo.name}@{event['sha']}",
            "body": _text(event["message"]),
        }
    fields = {
        "kind": "unknown" if "text" in event else event["event"].replace("-", "_"),
        "actor": facts.login(event.get("actor") or event.get("user")),
        "at": facts.time_of(event),
        "anchor": f"event-{event.get('id')}",
    }
    if fields["kind"] in _ON_THE_HEAD_BRANCH:
        fields["ref"] = item["head"]["ref"]
    return fields | _details(repo, item, fields["kind"], event)


def _details(repo, item, kind, event):
    sha = event.get("commit_id")
    commit = {"target": f"{event['commit_repo']}@{sha}", "target_kind": "commit"} if sha else {}
    match kind:
        case "commented" if event.get("minimized") and item["type"] == "pull":
            return {"anchor": f"issuecomment-{event['id']}", "at": None, "body": None, **_NO_MARKS}
        case "commented":
            return {
                "anchor": f"issuecomment-{event['id']}",
                "body": _text(event["body"]),
                **_marks(event),
            }
        case "reviewed":
            return {
                "anchor": f"pullrequestreview-{event['id']}",
                "state": event["state"].lower(),
                "body": _text(event.get("body")),
                "review": f"pullrequestreview-{event['id']}",
                "commit": event.get("commit_id"),
                **(_marks(event) if event.get("body") else _NO_MARKS),
            }
        case "review_dismissed" if review := facts.dismissed_review(item, event):
            return {"subject": facts.login(review["user"])}
        case "cross_referenced":
            source = event["source"]
            word = "pullrequest" if source["type"] == "pull" else "issue"
            return {
                "anchor": f"ref-{word}-{source['id']}",
                "target": f"{source['repo']}#{source['number']}",
                "target_kind": source["type"],
            }
        case "referenced":
            return {"anchor": f"ref-commit-{sha[:7]}", **commit}
        case "merged":
            return {"ref": item["base"]["ref"], **commit}
        case "closed":
            return commit
        case "labeled" | "unlabeled":
            return {"label": event["label"]["name"]}
        case "milestoned" | "demilestoned":
            return {"milestone": event["milestone"]["title"]}
        case "assigned" | "unassigned":
            return {"subject": facts.login(event.get("assignee"))}
        case "review_requested" | "review_request_removed" if "requested_reviewer" in event:
            return {"subject": facts.login(event["requested_reviewer"])}
        case "copilot_work_started" | "copilot_work_finished":
            return {"actor": None}  # the row names the data's actor only as "on behalf of"
        case "renamed":
            before, after = (" ".join(event["rename"][end].split()) for end in ("from", "to"))
            return {"before": before, "after": after}
        case "head_ref_force_pushed":
            return {"before": event.get("before"), "after": sha}
        case "base_ref_changed":
            return {"before": event["from_ref"], "after": event["to_ref"]}
        case "automatic_base_change_succeeded":
            return {"actor": None, "before": event["from_ref"], "after": event["to_ref"]}
    return {}
