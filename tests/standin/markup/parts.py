"""Small pieces that many pages share."""

import base64
import json
from datetime import datetime
from html import escape
from urllib.parse import quote, urlencode

from ..builders import account_id

UH_OH = (
    '<div data-show-on-forbidden-error hidden><div class="Box"><div class="blankslate">'
    '<h3 class="blankslate-heading">Uh oh!</h3> <p class="color-fg-muted">There was an error while '
    'loading. <a class="Link--inTextBlock" href="" aria-label="Please reload this page">'
    "Please reload this page</a>.</p></div></div></div>"
)


def icon(name):
    return f'<svg aria-hidden="true" class="octicon octicon-{name}"><path d="M0 0"></path></svg>'


def plural(number, noun):
    return f"{number} {noun}{'' if number == 1 else 's'}"


def profile_path(login):
    return f"/apps/{login.removesuffix('[bot]')}" if login.endswith("[bot]") else f"/{login}"


def display_name(login):
    is_copilot = login == "copilot-pull-request-reviewer[bot]"
    return "Copilot" if is_copilot else login.removesuffix("[bot]")


def avatar_url(login):
    """An app's avatar has the app's number, which is not that of its account."""
    path = "in/15368" if login.endswith("[bot]") else f"u/{account_id(login)}"
    return f"https://avatars.githubusercontent.com/{path}?v=4"


def avatar(login, classes="d-inline-block"):
    return (
        f'<a class="{classes}" href="{profile_path(login)}">'
        f'<img class="avatar" src="{avatar_url(login)}" '
        f'width="20" height="20" alt="@{display_name(login)}"></a>'
    )


def person(login, classes="author Link--primary text-bold"):
    name = display_name(login)
    link = f'<a class="{classes}" href="{profile_path(login)}">{name}</a>'
    if not login.endswith("[bot]"):
        return link
    badge = "AI" if name == "Copilot" else "Bot"
    return f'{link} <span class="Label Label--secondary">{badge}</span>'


def relative_time(at):
    day = datetime.fromisoformat(at)
    return (
        f'<relative-time datetime="{at}" class="no-wrap">'
        f"{day:%b} {day.day}, {day.year}</relative-time>"
    )


def permalink(anchor, at, page=""):
    return f'<a href="{page}#{anchor}" class="Link--secondary">{relative_time(at)}</a>'


def row(badge, body, anchor=None):
    marked = f' id="{anchor}"' if anchor else ""
    return (
        f'<div class="TimelineItem js-targetable-element"{marked}>\n'
        f'<div class="TimelineItem-badge">{icon(badge)}</div>\n'
        f'<div class="TimelineItem-body">\n{body}\n</div></div>\n'
    )


def label(view, name):
    search = quote(f'state:open label:"{name}"' if " " in name else f"state:open label:{name}", "")
    return (
        f'<a href="{view.root}/issues?q={search}" data-name="{escape(name)}" '
        f'class="IssueLabel hx_IssueLabel">\n{escape(name)}\n</a>'
        f'<tool-tip popover="manual" data-type="description" class="sr-only position-absolute">'
        f"What this label is added for</tool-tip>\n"
    )


def branch(name, classes=""):
    return (
        f'<span class="commit-ref user-select-contain"><span class="{classes}">'
        f'<span class="css-truncate-target">{escape(name)}</span></span></span>'
    )


def state_badge(state, draft=False):
    if state == "open" and draft:
        return '<span reviewable_state="draft" title="Status: Draft" class="State">Draft</span>'
    word = state.title()
    return f'<span title="Status: {word}" class="State State--{state}">{word}</span>'


def cursor(position):
    return base64.b64encode(f"cursor:v2:{position}".encode()).decode()


def cursor_range(view, after, before):
    """The positions that two query parameters hold, or None if either is no cursor."""
    try:
        texts = [base64.b64decode(view.request.query[name]).decode() for name in (after, before)]
        return [int(text.removeprefix("cursor:v2:")) for text in texts]
    except (KeyError, ValueError):
        return None


def load_more(path, query, hidden, classes=""):
    return (
        f'<form class="ajax-pagination-form js-ajax-pagination pagination-loader-container '
        f'{classes}" data-turbo="false" action="{path}?{escape(urlencode(query))}" method="get">'
        '<div class="discussion-item-header pt-0"><div class="Box d-inline-flex flex-column">'
        f'<button type="submit" class="color-fg-muted ajax-pagination-btn">\n{hidden}\n</button>'
        '<button type="submit" class="ajax-pagination-btn" data-disable-with="Loading…">'
        "\nLoad more…\n</button></div></div></form>"
    )


def react_app(name, payload, content=""):
    data = json.dumps({"payload": payload}, ensure_ascii=False).replace("<", "\\u003c")
    return (
        f'<react-app app-name="{name}">'
        f'<script type="application/json" data-target="react-app.embeddedData">{data}</script>'
        f'<div data-target="react-app.reactRoot">{content}</div></react-app>'
    )
