"""Compares the fields for studies in a crawl's tables with the REST data that was served."""

from collections import Counter

from tests.standin import facts

SIZES = ("additions", "deletions", "changed_files")


def _association(data):
    return data.get("author_association", "").lower() or None


def _values(repo, issue_ids):
    """Yield the id of each record or event, and its fields as the data has them."""
    for item in repo.items.values():
        key = f"{repo.name}#{item['number']}"
        if key in issue_ids:
            milestone = item["milestone"] and item["milestone"]["title"]
            assignees = list(map(facts.login, item["assignees"]))
            fields = {"closed_at": item["closed_at"], "milestone": milestone}
            yield key, fields | {"assignees": assignees}
        if item["type"] != "pull":
            continue
        shas = {f"{end}_sha": item[end]["sha"] for end in ("base", "head")}
        sizes = {name: item["counts"].get(name) for name in SIZES}
        yield key, shas | sizes | {"updated_at": item["updated_at"]}
        yield key, {"association": _association(item)}
        for event in item["timeline"]:
            yield from _event_values(key, event)
        for comment in item["review_comments"]:
            yield from _comment_values(key, comment)


def _event_values(key, event):
    if event["event"] == "commented":
        yield f"{key}/issuecomment-{event['id']}", {"association": _association(event)}
    elif event["event"] == "reviewed":
        fields = {"association": _association(event), "commit": event.get("commit_id")}
        yield f"{key}/pullrequestreview-{event['id']}", fields
    elif event["event"] == "committed":
        yield f"{key}/committed-{event['sha']}", {"at": event["committer"]["date"]}


def _comment_values(key, comment):
    number = comment.get("pull_request_review_id")
    review = number and f"pullrequestreview-{number}"
    fields = {
        "association": _association(comment),
        "review": review,
        "commit": comment.get("original_commit_id"),
        "line": comment.get("line") or comment.get("original_line"),
        "side": comment.get("side", "").lower() or None,
        "diff_hunk": comment.get("diff_hunk"),
    }
    yield f"{key}/discussion_r{comment['id']}", fields
    if review:
        yield f"{key}/{review}", {"kind": "reviewed"}


def compare_with_data(repo, output):
    """Return how many values of each field the data holds, and those that the tables got wrong."""
    rows = {row["id"]: row for name in ("pulls", "issues", "events") for row in output.table(name)}
    compared, wrong = Counter(), []
    for key, fields in _values(repo, {row["id"] for row in output.table("issues")}):
        for name, value in fields.items():
            if value is not None:
                compared[name] += 1
                if (found := rows.get(key, {}).get(name)) != value:
                    wrong.append((key, name, value, found))
    return compared, wrong
