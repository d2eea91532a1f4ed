"""Rows of one sentence: who did what, and when."""

from html import escape

from .. import facts
from . import text
from .parts import UH_OH, avatar, branch, label, permalink, person, row

_FIXED_WORDING = {
    "reopened": ("dot-fill", "reopened this"),
    "ready_for_review": ("eye", "marked this pull request as ready for review"),
    "convert_to_draft": ("git-pull-request-draft", "marked this pull request as draft"),
    "connected": ("cross-reference", "linked an issue that may be closed by this pull request"),
    "disconnected": ("cross-reference", "removed a link to an issue"),
    "comment_deleted": ("x", "deleted a comment"),
    "unlocked": ("key", "unlocked this conversation"),
    "auto_merge_enabled": ("git-pull-request", "enabled auto-merge (squash)"),
    "auto_merge_disabled": ("git-pull-request", "disabled auto-merge"),
    "added_to_merge_queue": ("git-merge-queue", "added this pull request to the merge queue"),
    "deployed": ("rocket", "temporarily deployed to staging"),
}


def sentence(view, run):
    """The row for a run of events, as facts.runs gives it."""
    event = run[-1] if run[0]["event"] == "head_ref_force_pushed" else run[0]
    kind, login, anchor = event["event"], facts.login(event["actor"]), f"event-{event['id']}"
    if kind == "automatic_base_change_succeeded":
        badge, words = "git-branch", f"Base automatically changed {_base_change(event)}"
    elif kind in {"copilot_work_started", "copilot_work_finished"}:
        behalf = person(login, "Link--primary text-bold")
        verb = kind.removeprefix("copilot_work_")
        badge, words = "git-branch", f"Copilot {verb} reviewing on behalf of {behalf}"
    else:
        badge, deed = _deed(view, event, run)
        words = f"{avatar(login)}\n{person(login)}\n{deed}"

    if kind != "merged":
        return row(badge, f"{words}\n{permalink(anchor, event['created_at'])}", anchor)
    return row(
        badge,
        '<button type="button" class="js-details-target btn-sm btn float-right">'
        '<span class="Details-content--shown">View details</span></button>\n'
        f"{words}\n{permalink(anchor, event['created_at'], view.url_of(view.item))}\n"
        '<div class="f6 Details-content--shown">3 checks passed</div>'
        '<div class="Box Details-content--hidden"><include-fragment loading="lazy" '
        f'src="{view.path}/partials/commit_status_checks">{UH_OH}</include-fragment></div>',
        anchor,
    )


def _deed(view, event, run):
    """The row's icon, and what follows the actor's name."""
    if "text" in event:
        return "info", escape(event["text"])
    head = branch(view.item["head"]["ref"])
    match event["event"]:
        case "labeled" | "unlabeled":
            return "tag", _labels(view, run)
        case "head_ref_force_pushed":
            return "repo-push", _force_push(view, event, head, len(run))
        case "head_ref_deleted":
            return "git-branch", f"deleted the {head} branch"
        case "head_ref_restored":
            return "git-branch", f"restored the {head} branch"
        case "base_ref_changed":
            return "git-branch", f"changed the base branch {_base_change(event)}"
        case "merged":
            base = branch(view.item["base"]["ref"], "base-ref")
            merge = _commit(event["commit_repo"], event["commit_id"])
            return "git-merge", f"merged commit {merge} into {base}"
        case "closed" if event.get("commit_id"):
            closer = _commit(event["commit_repo"], event["commit_id"])
            return "git-pull-request-closed", f"closed this in {closer}"
        case "closed":
            return "git-pull-request-closed", "closed this"
        case "renamed":
            old, new = (text.title(event["rename"][end]) for end in ("from", "to"))
            return "pencil", (
                f'changed the title <del class="text-bold markdown-title">{old}</del>\n'
                f'<ins class="text-bold markdown-title no-underline">{new}</ins>'
            )
        case "milestoned":
            return "milestone", f"added this to the {_milestone(view, event)} milestone"
        case "demilestoned":
            return "milestone", f"removed this from the {_milestone(view, event)} milestone"
        case "assigned" if event.get("assignee") == event["actor"]:
            return "person", "self-assigned this"
        case "unassigned" if event.get("assignee") == event["actor"]:
            return "person", "removed their assignment"
        case "assigned" | "unassigned":
            return "person", f"{event['event']} {_subject(event.get('assignee'))}"
        case "review_requested":
            return "eye", f"requested a review from {_reviewer(event)}"
        case "review_request_removed":
            return "eye", f"removed the request for review from {_reviewer(event)}"
        case "review_dismissed":
            return "x", _dismissal(view, event)
        case "user_blocked":
            blocked = _subject(event["blocked_user"]) if "blocked_user" in event else "a user"
            return "circle-slash", f"blocked {blocked}"
        case "locked":
            reason = (
                f" as <strong>{event['lock_reason']}</strong>" if event.get("lock_reason") else ""
            )
            return "lock", f"locked{reason} and limited conversation to collaborators"
    return _FIXED_WORDING[event["event"]]


def _labels(view, run):
    changes = []
    for kind, verb in ("labeled", "added"), ("unlabeled", "removed"):
        if names := [event["label"]["name"] for event in run if event["event"] == kind]:
            article = "the " if len(run) == 1 else ""
            changes.append(f"{verb} {article}{''.join(label(view, name) for name in names)}")
    return " and ".join(changes) + (" label" if len(run) == 1 else " labels")


def _force_push(view, event, head, times):
    repeated = f" {times} times" if times > 1 else ""
    if not event.get("commit_id"):
        return f"force-pushed the {head} branch{repeated}"
    before, after = event["before"], event["commit_id"]
    compare = f"{view.root}/compare/{before}..{after}"
    return (
        f'<a href="{compare}">force-pushed</a> the {head}\n'
        f"branch{repeated and repeated + ', most recently'}\n"
        f"from {_commit(view.repo.name, before)} to {_commit(view.repo.name, after)}\n"
        f'<a href="{compare}" class="Button--invisible Button">Compare</a>'
    )


def _dismissal(view, event):
    """No saved page shows a dismissal's message, so the row has none."""
    review = facts.dismissed_review(view.item, event)
    if review is None:
        return "dismissed a stale review"
    whose = "their" if review["user"] == event["actor"] else f"{_subject(review['user'])}’s"
    words = f'dismissed {whose} <a href="#pullrequestreview-{review["id"]}">stale review</a>'
    sha = event["dismissed_review"].get("dismissal_commit_id")
    return f"{words} via {_commit(view.repo.name, sha)}" if sha else words


def _base_change(event):
    return f"from {branch(event['from_ref'])} to {branch(event['to_ref'])}"


def _commit(name, sha):
    return f'<a href="/{name}/commit/{sha}"><code class="text-bold">{sha[:7]}</code></a>'


def _milestone(view, event):
    number = event["milestone"].get("number") or (view.item["milestone"] or {}).get("number", 1)
    return (
        f'<a href="{view.root}/milestone/{number}" class="Link--primary text-bold">'
        f"{escape(event['milestone']['title'])}</a>"
    )


def _subject(user):
    return person(facts.login(user), "Link--primary text-bold")


def _reviewer(event):
    if "requested_reviewer" in event:
        return _subject(event["requested_reviewer"])
    return '<span class="Link--primary text-bold">a team</span>'
