"""A commit's page, and the fragment that names its branches."""

from datetime import datetime, timedelta, timezone
from html import escape
from urllib.parse import quote

from .. import facts
from . import chrome, text
from .parts import avatar_url, icon, profile_path, react_app

# The page gives times in the author's zone.
_AUTHORS_ZONE = timezone(timedelta(hours=-4))


def render(view, commit):
    sha, login, repo = commit["sha"], commit["author"], view.repo
    path = f"{view.root}/commit/{sha}"
    subject, _, rest = commit["message"].strip().partition("\n")
    author = {
        "login": login,
        "displayName": login or "Unlinked Author",
        "avatarUrl": login and avatar_url(login),
        "path": login and profile_path(login),
    }
    local = datetime.fromisoformat(commit["date"]).astimezone(_AUTHORS_ZONE)
    files = [
        {"path": name, "status": "MODIFIED", "linesAdded": added, "linesDeleted": deleted}
        for name, (added, deleted) in commit["files"].items()
    ]
    route = {
        "commit": {
            "oid": sha,
            "url": path,
            "authoredDate": local.isoformat(timespec="milliseconds"),
            "committedDate": local.isoformat(timespec="milliseconds"),
            "shortMessage": None,
            "shortMessageMarkdown": f"<div>{text.subject_html(view, subject)}</div>",
            "bodyMessageHtml": text.message(view, rest.strip()),
            "authors": [author],
            "committer": author,
            "parents": commit["parents"],
        },
        "repo": {
            "ownerLogin": repo.owner,
            "name": repo.name.partition("/")[2],
            "defaultBranch": repo.default_branch,
        },
        "headerInfo": {
            "additions": sum(file["linesAdded"] for file in files),
            "deletions": sum(file["linesDeleted"] for file in files),
            "filesChanged": len(files),
        },
        "diffEntryData": files,
        "moreDiffsToLoad": False,
    }
    payload = {"commitRoute": route} if view.site.layout == "late" else route
    return chrome.page(
        view,
        f"{subject} · {repo.name}@{sha[:7]}",
        path,
        "/:user_id/:repository/commit/:name(/*path)",
        react_app("commits", payload),
        summary=rest,
    )


def branches(view, commit):
    if not commit["branches"] or commit["repo"] != view.repo.name:
        return '<span id="js-spoofed-commit-warning-trigger" class="pb-1"></span>\n'
    entries = ""
    for name in commit["branches"]:
        below = "" if name == view.repo.default_branch else f"/compare/{quote(name)}"
        entries += f'<li class="branch"><a href="{view.root}{below}">{escape(name)}</a></li>'
    for item in filter(None, map(view.repo.items.get, commit["pulls"])):
        about = escape(f"{facts.state(item).title()} Pull Request: {item['title']}")
        entries += (
            f'<li class="pull-request">(<a title="{about}" href="{view.path_of(item)}">'
            f"#{item['number']}</a>)</li>"
        )
    return f'<div class="pt-2">{icon("git-branch")}<ul class="branches-list">{entries}</ul></div>\n'
