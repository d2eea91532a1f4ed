"""A description, a timeline comment, and the box that they share with review comments."""

from html import escape
from urllib.parse import quote

from .. import facts
from . import text
from .parts import UH_OH, avatar, person, relative_time

GROUP = "timeline-comment-group js-minimizable-comment-group js-targetable-element"
_BODY = "comment-body markdown-body js-comment-body"
_NO_DESCRIPTION = '<p class="color-fg-muted"><em>No description provided.</em></p>'


def timestamp(anchor, at):
    return (
        f'<a href="#{anchor}" id="{anchor}-permalink" class="Link--secondary js-timestamp">'
        f"{relative_time(at)}</a>"
    )


def heading(view, login, words, anchor, source):
    copy_markdown = ""
    if view.is_react and source:
        copy_markdown = (
            f'<span><clipboard-copy role="menuitem" value="{escape(source)}" '
            'class="dropdown-item btn-link">Copy Markdown</clipboard-copy></span>'
        )
    return (
        '<div class="timeline-comment-header clearfix d-flex"><h3 class="f5 text-normal"><div>'
        f"<strong>{person(login)}</strong>\n{words}</div></h3>"
        '<div class="timeline-comment-actions"><details class="details-overlay details-reset">'
        '<summary class="timeline-comment-action"></summary>'
        '<details-menu class="dropdown-menu show-more-popover" src="" preload>'
        f'<span><clipboard-copy aria-label="Copy link" for="{anchor}-permalink" role="menuitem" '
        f'class="dropdown-item btn-link">Copy link</clipboard-copy></span>{copy_markdown}'
        f"{UH_OH}</details-menu></details></div></div>"
    )


def body(html, in_table=False):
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
        f"{heading(view, login, words, anchor, source)}{body(html)}</div></div></div>\n"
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
        box = (
            '<div class="timeline-comment unminimized-comment comment js-comment">'
            f"{heading(view, login, words, anchor, event['body'])}"
            f"{body(text.markdown(view, event['body']), in_table=True)}</div>"
        )
    return (
        '<div class="TimelineItem js-comment-container">'
        f'<div class="avatar-parent-child TimelineItem-avatar">{avatar(login)}</div>'
        f'<div class="{GROUP} TimelineItem-body my-0" id="{anchor}">{box}</div></div>\n'
    )
