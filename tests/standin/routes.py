"""Which page answers which URL."""

import re
from urllib.parse import unquote

from . import facts, git_http
from .markup import chrome, commit_page, issue_page, lists, pull_page, reviews, timeline
from .markup.view import View
from .messages import Reply
from .repo import Repo
from .rest import answer as rest_answer

SITE_ROUTES = []
REPO_ROUTES = []


def site_route(method, pattern):
    """Register `handler(site, request, *groups)`, which gives HTML, a Reply, or None for 404."""

    def register(handler):
        SITE_ROUTES.append((method, re.compile(pattern), handler))
        return handler

    return register


def repo_route(pattern):
    """The same below /OWNER/NAME, for `handler(view, *groups)`. A `number` is `view.item`'s."""

    def register(handler):
        REPO_ROUTES.append((re.compile(pattern + "/?"), handler))
        return handler

    return register


def route(site, request):
    answer = None
    for method, pattern, handler in SITE_ROUTES:
        if method == request.method and (match := pattern.fullmatch(request.route)):
            answer = handler(site, request, *match.groups())
            break
    if answer is None:
        return Reply(404, body=chrome.not_found(site, request))
    return answer if isinstance(answer, Reply) else Reply(body=answer)


def redirect(site, path, status=302):
    return Reply(status, {"Location": site.origin + path})


@site_route("GET", r"/robots\.txt")
def robots(site, request):
    return Reply(headers={"Content-Type": "text/plain"}, body=site.robots)


@site_route("POST", "/api/graphql")
def graphql(site, request):
    from .api.endpoint import answer  # most tests never need graphql-core

    return answer(site, request)


site_route("GET", "/api/v3(/.*)")(rest_answer)
site_route("GET", r"/([^/]+/[^/]+)\.git/info/refs")(git_http.answer)
site_route("POST", r"/([^/]+/[^/]+)\.git/git-upload-pack")(git_http.answer)


@site_route("GET", r"/(?!api/)([^/]+/[^/]+)(.*)")
def repository(site, request, name, rest):
    wanted = unquote(name).lower()
    for repo in site.repos:
        if wanted == repo.name.lower():
            return _below(View(site, request, repo), rest)
    for repo in site.repos:
        if wanted in map(str.lower, repo.former_names):
            return redirect(site, request.path.replace(name, repo.name, 1), 301)
    return _fork_commit(site, request, wanted, rest)


def _below(view, rest):
    for pattern, handler in REPO_ROUTES:
        if match := pattern.fullmatch(rest):
            if number := match.groupdict().get("number"):
                view.item = view.repo.items.get(int(number))
            return handler(view, *match.groups())
    return None


def _fork_commit(site, request, name, rest):
    """Of a fork that is not served itself, only the commits that its parent names have pages."""
    sha = rest.rpartition("/")[2]
    for parent in site.repos:
        commit = parent.commit(sha)
        if commit and commit["repo"].lower() == name:
            fork = Repo(commit["repo"], default_branch=parent.default_branch)
            fork.commits[commit["sha"]] = commit
            return _below(View(site, request, fork), rest)
    return None


def _is_pull(view):
    return view.item is not None and view.item["type"] == "pull"


@repo_route("")
def home(view):
    return chrome.home(view)


@repo_route("/pulls")
def pull_list(view):
    return lists.pulls(view)


@repo_route("/issues")
def issue_list(view):
    if not view.repo.issues_enabled:
        return redirect(view.site, f"{view.root}/pulls")
    return lists.issues(view)


@repo_route(r"/pull/(?P<number>\d+)")
def pull(view, number):
    if _is_pull(view):
        return pull_page.render(view)
    if view.repo.kind_of(int(number)):
        return redirect(view.site, f"{view.root}/issues/{number}")
    return None


@repo_route(r"/issues/(?P<number>\d+)")
def issue(view, number):
    match view.repo.kind_of(int(number)):
        case "pull":
            return redirect(view.site, f"{view.root}/pull/{number}")
        case "discussion":
            return redirect(view.site, f"{view.root}/discussions/{number}")
        case "transferred":
            name, moved = view.repo.split_id(view.repo.transferred[int(number)])
            return redirect(view.site, f"/{name}/issues/{moved}", 301)
        case "issue":
            return issue_page.render(view)
    return None


@repo_route(r"/discussions/(\d+)")
def discussion(view, number):
    return chrome.discussion(view, number) if int(number) in view.repo.discussions else None


@repo_route(r"/pull/(?P<number>\d+)/timeline_more_items")
def more_items(view, number):
    return timeline.more_items(view) if _is_pull(view) else None


@repo_route(r"/pull/(?P<number>\d+)/threads/(\d+)")
def deferred_thread(view, number, thread_id):
    for thread in facts.threads(view.item) if _is_pull(view) else ():
        if thread.id == int(thread_id):
            return reviews.thread_content(view, thread)
    return None


@repo_route(r"/pull/(?P<number>\d+)/reviews/(\d+)/more_threads")
def more_threads(view, number, review_id):
    for event in facts.timeline(view.repo, view.item) if _is_pull(view) else ():
        if event["event"] == "reviewed" and event["id"] == int(review_id):
            return reviews.more_threads(view, event)
    return None


@repo_route("/commit/([0-9a-fA-F]{7,40})")
def commit(view, sha):
    found = view.repo.commit(sha.lower())
    return found and commit_page.render(view, found)


@repo_route("/branch_commits/([0-9a-fA-F]{7,40})")
def branch_commits(view, sha):
    found = view.repo.commit(sha.lower())
    return found and commit_page.branches(view, found)
