"""Rows that name a commit, a pull request or an issue."""

from html import escape

from .. import facts
from . import text
from .parts import avatar, icon, permalink, person, relative_time, row, state_badge


def commits(view, events):
    """Commits that follow one another. Several have a row above them that counts them."""
    in_fork = view.item["head"]["repo"] != view.repo.name
    rows = ""
    for event in events:
        commit = event | {"author": event["author"].get("login")}
        path = f"{view.path}/commits/{event['sha']}"
        rows += row("git-commit", _commit_line(view, commit, path, in_fork))
    if len(events) == 1:
        return rows
    first = events[0]
    anchor = f"commits-pushed-{first['sha'][:7]}"
    login = first["author"].get("login")
    who = person(login) if login else f"<strong>{escape(first['author']['name'])}</strong>"
    others = "and others " if len({event["author"]["name"] for event in events}) > 1 else ""
    when = permalink(anchor, facts.time_of(first))
    words = f"{who}\n{others}added <span>{len(events)}</span> commits\n{when}"
    return row("repo-push", words, anchor) + rows


def commit_references(view, events):
    first = events[0]
    anchor, name = f"ref-commit-{first['commit_id'][:7]}", first["commit_repo"]
    in_fork = name != view.repo.name
    what = "a commit" if len(events) == 1 else f"{len(events)} commits"
    where = f" to {name}" if in_fork else ""
    lines = "".join(
        _commit_line(view, view.repo.commit(sha), f"/{name}/commit/{sha}", in_fork)
        for sha in (event["commit_id"] for event in events)
    )
    return (
        '<div class="TimelineItem">'
        f'<span class="TimelineItem-badge">{icon("cross-reference")}</span>'
        f'<div class="TimelineItem-body" id="{anchor}">{person(facts.login(first["actor"]))}\n'
        f"added {what}{where}\nthat referenced\nthis pull request\n"
        f'{permalink(anchor, first["created_at"])}<div class="mt-3">{lines}</div></div></div>\n'
    )


def _commit_line(view, commit, path, in_fork):
    subject, rest = text.split_message(commit["message"])
    opening_tag = (
        f'<a title="{escape(commit["message"])}" data-pjax="true" '
        f'class="Link--secondary markdown-title" href="{path}">'
    )
    if commit["author"]:
        face = avatar(commit["author"], "avatar avatar-user")
    else:
        face = '<span class="avatar avatar-user"><img width="20" height="20" alt=""></span>'
    expander = details = ""
    if rest:
        expander = (
            '<span class="hidden-text-expander inline"><button type="button" '
            'class="ellipsis-expander js-details-target">…</button></span>'
        )
        details = (
            '<div class="Details-content--hidden mt-2"><pre class="color-fg-muted ws-pre-wrap">'
            f"{text.message(view, rest, in_fork)}</pre></div>"
        )
    return (
        '<div class="js-details-container Details js-socket-channel js-updatable-content">'
        '<div class="d-flex flex-md-row flex-column"><div class="d-flex flex-auto">'
        f'<div class="AvatarStack flex-self-start"><div class="AvatarStack-body">{face}</div></div>'
        '<div class="pr-1 flex-auto min-width-0">'
        f"<code>\n{text.linked_subject(view, subject, opening_tag, in_fork)}\n</code>{expander}"
        '</div><div class="text-right ml-1">'
        f'<code><a href="{path}" class="Link--secondary">{commit["sha"][:7]}</a></code>'
        f"</div></div></div>{details}</div>\n"
    )


def cross_references(view, events):
    first = events[0]
    if len(events) > 1:
        words = f"This was referenced {relative_time(first['created_at'])}"
    else:
        login = facts.login(first["actor"])
        when = permalink(_anchor(first["source"]), first["created_at"])
        words = f"{avatar(login)}\n{person(login)}\nmentioned this pull request\n{when}"
    sources = "".join(_source(view, event["source"]) for event in events)
    return row("cross-reference", f"<div>{words}</div>{sources}")


def _anchor(source):
    return f"ref-{'pullrequest' if source['type'] == 'pull' else 'issue'}-{source['id']}"


def _source(view, source):
    name = "" if source["repo"] == view.repo.name else source["repo"]
    card = "pull_request" if source["type"] == "pull" else "issue"
    return (
        f'<div class="mt-2 d-flex"><div class="flex-auto wb-break-word" id="{_anchor(source)}">'
        f'<a href="{view.path_of(source)}" class="Link--primary f4 text-bold markdown-title" '
        f'data-hovercard-type="{card}">\n{text.title(source["title"])}\n'
        f'<span class="color-fg-muted text-normal">{name}#{source["number"]}</span>\n</a></div>'
        f'<div class="flex-shrink-0">{state_badge(source["state"], source.get("draft"))}</div>'
        "</div>\n"
    )
