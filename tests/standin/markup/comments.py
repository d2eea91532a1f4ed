"""A description, a timeline comment, and the box that they share with review comments."""

from html import escape
from urllib.parse import quote

from .. import facts
from . import text
from .parts import UH_OH, avatar, person, relative_time

GROUP = "timeline-comment-group js-minimizable-comment-group js-targetable-element"
_BODY = "comment-body markdown-body js-comment-body"
_NO_DESCRIPTION = '<p class="color-fg-muted"><em>No description provided.</em></p>'
# A visitor sees no badge for the other associations.
_BADGES = {
    "OWNER": "This user is the owner of the {name} repository.",
    "MEMBER": "This user is a member of the {owner} organization.",
    "COLLABORATOR": "This user has been invited to collaborate on the {name} repository.",
    "CONTRIBUTOR": "This user has previously committed to the {name} repository.",
}


def timestamp(anchor, at):
    return (
        f'<a href="#{anchor}" id="{anchor}-permalink" class="Link--secondary js-timestamp">'
        f"{relative_time(at)}</a>"
    )


def _badge(text, explanation):
    return (
        f'<span aria-label="{explanation}" class="tooltipped tooltipped-n">'
        f'<span class="Label ml-1">{text}</span></span>'
    )


def _badges(view, login, record):
    owner, name = view.repo.name.split("/")
    association, badges = facts.association(record), ""
    if association in _BADGES:
        badges += _badge(association.title(), _BADGES[association].format(owner=owner, name=name))
    if record is not view.item and login == facts.login(view.item["user"]):
        badges += _badge("Author", "This user is the author of this pull request.")
    return f'<div class="d-none d-sm-flex">{badges}</div>'


def _edit_mark(record):
    if not record.get("last_edited_at"):
        return ""
    return (
        '<span class="js-comment-edit-history"><span class="color-fg-muted">•</span>'
        '<details class="details-overlay dropdown"><summary class="btn-link js-notice">'
        "<span>\nedited\n</span></summary></details></span>"
    )


def _reaction_bar(record):
    """The total, shared between two emoji if it is more than one."""
    total = facts.reactions(record)
    buttons = "".join(
        f'<button data-reaction-content="{emoji}" disabled class="social-reaction-summary-item">'
        f'<span class="js-discussion-reaction-group-count">{count}</span></button>'
        for emoji, count in (("+1", total - total // 2), ("eyes", total // 2))
        if count
    )
    classes = "comment-reactions js-reactions-container" + (" has-reactions" if total else "")
    return f'<div class="{classes}"><form class="js-pick-reaction">{buttons}</form></div>'


def content(view, record, words, anchor, html, in_table=False):
    """The heading, text and reactions of a description, comment, review or review comment."""
    return _heading(view, record, words, anchor) + _body(html, in_table) + _reaction_bar(record)


def _heading(view, record, words, anchor):
    login = facts.login(record.get("actor") or record.get("user"))
    source = record["body"] if (record["body"] or "").strip() else None
    copy_markdown = ""
    if view.is_react and source:
        copy_markdown = (
            f'<span><clipboard-copy role="menuitem" value="{escape(source)}" '
            'class="dropdown-item btn-link">Copy Markdown</clipboard-copy></span>'
        )
    return (
        '<div class="timeline-comment-header clearfix d-flex"><h3 class="f5 text-normal"><div>'
        f"<strong>{person(login)}</strong>\n{words}{_edit_mark(record)}</div></h3>"
        f"{_badges(view, login, record)}"
        '<div class="timeline-comment-actions"><details class="details-overlay details-reset">'
        '<summary class="timeline-comment-action"></summary>'
        '<details-menu class="dropdown-menu show-more-popover" src="" preload>'
        f'<span><clipboard-copy aria-label="Copy link" for="{anchor}-permalink" role="menuitem" '
        f'class="dropdown-item btn-link">Copy link</clipboard-copy></span>{copy_markdown}'
        f"{UH_OH}</details-menu></details></div></div>"
    )


def _body(html, in_table):
    if in_table:
        inner = (
            '<table class="d-block user-select-contain"><tbody class="d-block">'
            f'<tr class="d-block"><td class="d-block {_BODY}">\n{html}</td></tr></tbody></table>'
        )
    else:
        inner = f'<div class="{_BODY} soft-wrap user-select-contain d-block">\n{html}</div>'
    return f'<div class="edit-comment-hide"><task-lists disabled>{inner}</task-lists></div>'


def description(view):
    item = view.item
    login, anchor = facts.login(item["user"]), f"issue-{item['id']}"
    source = item["body"] if (item["body"] or "").strip() else None
    html = text.markdown(view, source, facts.closes(view.repo, item)) if source else _NO_DESCRIPTION
    words = f"commented\n{timestamp(anchor, item['created_at'])}"
    return (
        '<div class="TimelineItem TimelineItem--condensed pt-0 js-comment-container '
        f'js-command-palette-pull-body" data-url="{view.path}/partials/body">'
        f"{avatar(login, 'TimelineItem-avatar circle')}"
        f'<div class="{GROUP} TimelineItem-body my-0" id="{anchor}">'
        f'<div id="pullrequest-{item["id"]}" class="{GROUP} comment js-comment timeline-comment">'
        f"{content(view, item, words, anchor, html)}</div></div></div>\n"
    )


def comment(view, event):
    login, anchor = facts.login(event["actor"]), f"issuecomment-{event['id']}"
    if event.get("minimized"):
        here = quote(view.url_of(view.item), safe="")
        box = (
            '<div class="minimized-comment position-relative"><div class="timeline-comment-header">'
            '<h3 class="f5 text-normal">This comment has been minimized.</h3>'
            f'<a href="/login?return_to={here}">Sign in to view</a></div></div>'
        )
    else:
        words = f"commented\n{timestamp(anchor, event['created_at'])}"
        html = text.markdown(view, event["body"])
        box = (
            '<div class="timeline-comment unminimized-comment comment js-comment">'
            f"{content(view, event, words, anchor, html, in_table=True)}</div>"
        )
    return (
        '<div class="TimelineItem js-comment-container">'
        f'<div class="avatar-parent-child TimelineItem-avatar">{avatar(login)}</div>'
        f'<div class="{GROUP} TimelineItem-body my-0" id="{anchor}">{box}</div></div>\n'
    )
