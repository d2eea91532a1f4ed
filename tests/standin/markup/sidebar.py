"""A pull request's sidebar."""

from html import escape

from .. import facts
from . import text
from .parts import avatar, display_name, label, plural, profile_path

_VERDICTS = {
    "APPROVED": "{} approved these changes",
    "CHANGES_REQUESTED": "{} requested changes",
    "COMMENTED": "{} left review comments",
    "DISMISSED": "{} left review comments",
    None: "Awaiting requested review from {}",
}


def render(view):
    item = view.item
    reviewers = "".join(_reviewer(*pair) for pair in facts.reviewers(item).items()) or "No reviews"
    assignees = "".join(f"<p>{_person(facts.login(user))}</p>" for user in item["assignees"])
    labels = "".join(label(view, one["name"]) for one in item["labels"]) or "None yet"
    issues = "".join(_issue(view, *named) for named in facts.closes(view.repo, item)) or "None yet"
    sections = [
        _form("Select reviewers", "Reviewers", f'<span class="css-truncate">{reviewers}</span>'),
        _form(
            "Select assignees",
            "Assignees",
            f'<span class="js-issue-assignees">{assignees or "No one assigned"}</span>',
        ),
        f'{_heading("Labels")}<div class="js-issue-labels d-flex flex-wrap">{labels}</div>',
        _form("Select milestones", "Milestone", _milestone(view)),
        _form(
            "Link issues",
            "Development",
            f"<p>Successfully merging this pull request may close these issues.</p>{issues}",
        ),
        _participants(item),
    ]
    content = "".join(f'<div class="discussion-sidebar-item">{one}</div>\n' for one in sections)
    return f'<div id="partial-discussion-sidebar" class="js-updatable-content">{content}</div>'


def _heading(words):
    return f'<h3 class="discussion-sidebar-heading text-bold">{words}</h3>\n'


def _form(purpose, heading, content):
    return (
        f'<form class="js-issue-sidebar-form" aria-label="{purpose}" method="post">'
        f"{_heading(heading)}{content}</form>"
    )


def _person(login):
    name = display_name(login)
    return (
        f'<span class="d-flex js-hovercard-left" data-assignee-name="{name}">'
        f'{avatar(login, "no-underline")}<a class="assignee Link--primary" '
        f'href="{profile_path(login)}"><span>{name}</span></a></span>'
    )


def _reviewer(login, verdict):
    return (
        f'<div class="d-flex">{_person(login)}<tool-tip class="sr-only position-absolute" '
        f'for="review-status-{login.removesuffix("[bot]")}">'
        f"{_VERDICTS[verdict].format(display_name(login))}</tool-tip></div>"
    )


def _milestone(view):
    if not (milestone := view.item["milestone"]):
        return "No milestone"
    name = escape(milestone["title"])
    return (
        f'<a title="{name}" href="{view.root}/milestone/{milestone["number"]}" '
        f'class="Link--secondary"><strong class="css-truncate-target">{name}</strong></a>'
    )


def _issue(view, name, number):
    known = view.repo.items.get(number) if name == view.repo.name else None
    return (
        f'<span class="Truncate"><a href="{view.site.origin}/{name}/issues/{number}" '
        'data-hovercard-type="issue" class="Truncate-text Link--primary markdown-title">'
        f"{text.title(known['title']) if known else f'Problem {number}'}</a></span>"
    )


def _participants(item):
    speakers = [event["actor"] for event in item["timeline"] if event["event"] == "commented"]
    logins = dict.fromkeys(map(facts.login, [item["user"], *speakers]))
    faces = "".join(avatar(login, "participant-avatar") for login in logins)
    return (
        f'<div id="partial-users-participants">{_heading(plural(len(logins), "participant"))}'
        f'<div class="participation-avatars d-flex flex-wrap">{faces}</div></div>'
    )
