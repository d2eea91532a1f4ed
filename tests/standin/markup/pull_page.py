"""A pull request's conversation page, under the React header or the Rails one."""

from html import escape
from urllib.parse import quote

from .. import facts
from ..fakes import fake_id
from . import chrome, comments, sidebar, text, timeline
from .parts import display_name, person, plural, react_app, relative_time, state_badge

_ROUTE = (
    "/_view_fragments/voltron/pull_requests/show/:user_id/:repository/:id"
    "/pull_request_layout(.:format)"
)


def render(view):
    item = view.item
    author = facts.login(item["user"])
    return chrome.page(
        view,
        f"{item['title']} by {author} · Pull Request #{item['number']} · {view.repo.name}",
        view.path,
        _ROUTE,
        _react(view) if view.is_react else _rails(view),
        summary=item["body"],
        meta={
            "route-controller": "voltron_pull_requests_fragments",
            "hovercard-subject-tag": f"pull_request:{item['id']}",
            "og:author:username": author,
        },
    )


def _columns(view, wrap):
    invitation = (
        '<div id="issue-comment-box"><div class="flash flash-warn">'
        '<a class="btn btn-primary" href="/join?source=comment-repo">Sign up for free</a> '
        f'<a href="/login?return_to={quote(view.url_of(view.item), safe="")}">'
        "Sign in to comment</a></div></div>"
    )
    main = (
        '<div class="pull-discussion-timeline js-pull-discussion-timeline">'
        f'<div class="js-discussion">{wrap("Body", comments.description(view))}'
        f"{wrap('Timeline', timeline.render(view))}</div>"
        f"{wrap('TimelineActions', invitation)}</div>"
    )
    return main, wrap("Sidebar", sidebar.render(view))


def _summary(view, show_person, show_branch):
    """The line under the title. Once merged it names the merger, not the author."""
    item = view.item
    who = facts.login(item["merged_by"] if item["merged"] else item["user"])
    return (
        f"{show_person(who)} {'merged' if item['merged'] else 'wants to merge'} "
        f"{plural(facts.count(item, 'commits'), 'commit')} into "
        f"{show_branch(view, item['base'], 'base-ref')} from "
        f"{show_branch(view, item['head'], 'head-ref')} "
        f"{relative_time(item['merged_at']) if item['merged'] else ''}"
    )


def _branch_text(view, end):
    if view.item["head"]["repo"] == view.repo.name:
        return escape(end["ref"])
    return escape(end["label"] or end["ref"])


def _tabs(view, counter, files_counter=""):
    return (
        f'<nav aria-label="Pull request navigation tabs"><a href="{view.path}">Conversation</a> '
        f'<a href="{view.path}/commits">Commits {counter}</a> '
        f'<a href="{view.path}/checks">Checks</a> '
        f'<a href="{view.path}/files">Files changed {files_counter}</a></nav>'
    )


def _size(item):
    """The lines added and removed, and the number of files. The React header shows neither."""
    counts = item["counts"]
    if not {"additions", "deletions", "changed_files"} <= counts.keys():
        return "", ""
    files = f"{counts['changed_files']:,}"
    return (
        '<span class="diffstat" id="diffstat">'
        f'<span class="color-fg-success">\n+{counts["additions"]:,}\n</span>'
        f'<span class="color-fg-danger">\n&minus;{counts["deletions"]:,}\n</span></span>',
        f'<span id="files_tab_counter" title="{files}" class="Counter">{files}</span>',
    )


def _react(view):
    item = view.item
    state = facts.state(item)
    status = {"open": "pullOpened", "closed": "pullClosed", "merged": "pullMerged"}[state]
    if state == "open" and item["draft"]:
        state = status = "draft"
    summary = _summary(view, lambda login: person(login, "prc-Link-Link-a1b2c"), _react_branch)
    badge = f'<span data-component="StateLabel" data-status="{status}">{state.title()}</span>'
    main, side = _columns(view, _rails_partial)
    content = (
        '<div id="diff-comparison-viewer-container">'
        '<header data-component="SplitPageLayout.Header" class="prc-PageLayout-Header-a1b2c">'
        '<div data-component="PageHeader"><h1 data-component="PH_Title">'
        f'<span class="f1 text-normal markdown-title">{text.title(item["title"])}</span>'
        f'<span class="sr-only"> - #{item["number"]}</span></h1>{badge}<div>{summary}</div>'
        f"{_tabs(view, facts.count(item, 'commits'))}</div>"
        f'<div class="StickyPullRequestHeader-module__prHeader__a1b2c">{badge}'
        f'<a href="#top">{text.title(item["title"])}</a> {summary}</div></header>'
        f'<div class="prc-PageLayout-Content-a1b2c">{main}</div>'
        f'<div id="pr-conversation-sidebar">{side}</div></div>'
    )
    return react_app("pull-requests", _payload(view), content)


def _rails_partial(name, content):
    return (
        f'<rails-partial data-partial-name="pullRequestsConversationsRoute.{name}">'
        f"{content}</rails-partial>"
    )


def _react_branch(view, end, role):
    if not end["repo"]:
        return f'<span data-component="BranchName">{_branch_text(view, end)}</span>'
    return (
        f'<a href="/{end["repo"]}/tree/{quote(end["ref"])}" data-component="BranchName">'
        f"{_branch_text(view, end)}</a>"
    )


def _payload(view):
    item, repo = view.item, view.repo
    author = facts.login(item["user"])
    head_owner, head_name = (item["head"]["repo"] or "/").split("/")
    pull = {
        "author": {"login": author, "displayName": display_name(author)},
        "baseBranch": item["base"]["ref"],
        "closedTime": item["closed_at"],
        "commitsCount": facts.count(item, "commits"),
        "createdTime": item["created_at"],
        "headBranch": item["head"]["ref"],
        "headRepositoryName": head_name or None,
        "headRepositoryOwnerLogin": head_owner or None,
        "headSha": item["head"]["sha"],
        "id": item["id"],
        "mergedBy": item["merged_by"] and facts.login(item["merged_by"]),
        "mergedTime": item["merged_at"],
        "number": item["number"],
        "relayId": item.get("node_id", f"PR_{item['id']}"),
        "state": facts.state(item).upper(),
        "title": item["title"],
        "titleHtml": text.title(item["title"]),
    }
    tabs = {name: f"{view.path}/{name}" for name in ("checks", "commits", "files")}
    return {
        "pullRequestsConversationsRoute": {"id": pull["relayId"], "locked": item["locked"]},
        "pullRequestsLayoutRoute": {
            "pullRequest": pull,
            "repository": {
                "defaultBranch": repo.default_branch,
                "id": fake_id(repo.name),
                "name": repo.name.partition("/")[2],
                "ownerLogin": repo.owner,
            },
            "stack": None,
            "urls": {"conversation": view.path, **tabs},
        },
    }


def _rails(view):
    item = view.item
    commits = facts.count(item, "commits")
    title = f'<bdi class="js-issue-title markdown-title">{text.title(item["title"])}</bdi>'
    line = (
        f"<div>{state_badge(facts.state(item), item['draft'])}</div>"
        f'<div class="flex-auto">{_summary(view, person, _rails_branch)}</div>'
    )
    counter = f'<span id="commits_tab_counter" title="{commits:,}" class="Counter">{commits}</span>'
    diffstat, files_counter = _size(item)
    main, side = _columns(view, lambda name, content: content)
    return (
        '<div class="clearfix js-issues-results">'
        '<div id="partial-discussion-header" class="gh-header js-pull-header-details">'
        f'<div class="gh-header-show"><h1 class="gh-header-title">{title}\n'
        f'<span class="f1-light color-fg-muted">#{item["number"]}</span></h1></div>'
        f'<div class="d-flex gh-header-meta">{line}<clipboard-copy aria-label="Copy" '
        f'value="{escape(item["head"]["ref"])}"></clipboard-copy></div>'
        f'<div class="gh-header-sticky js-sticky"><a href="#top">{title}</a>{line}</div></div>'
        f"{diffstat}{_tabs(view, counter, files_counter)}"
        '<div id="discussion_bucket"><div class="Layout">'
        f'<div class="Layout-main">{main}</div><div class="Layout-sidebar">{side}</div>'
        "</div></div></div>"
    )


def _rails_branch(view, end, role):
    name = f'<span class="css-truncate-target">{_branch_text(view, end)}</span>'
    if not end["repo"]:
        gone = "This repository has been deleted"
        return f'<span title="{gone}" class="commit-ref {role}">{name}</span>'
    whole = escape(f"{end['repo']}:{end['ref']}")
    return (
        f'<span title="{whole}" class="commit-ref css-truncate {role}">'
        f'<a title="{whole}" href="/{end["repo"]}/tree/{quote(end["ref"])}">{name}</a></span>'
    )
