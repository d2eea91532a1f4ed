"""Where a query starts: a repository by its name, or any node by its id."""

from dataclasses import replace

from ..repo import Repo
from . import commits, items, owners, repositories, reviews, timeline
from .connections import decode
from .errors import ApiError, not_found
from .people import actor


def root(view):
    return {
        "viewer": actor({"login": "visitor-1"}),
        "repository": lambda owner, name, followRenames=True: _repository(
            view, f"{owner}/{name}", followRenames
        ),
        "repositoryOwner": lambda login: owners.owner(view, login),
        "node": lambda id: _node(view, id),
        "nodes": lambda ids: [_node(view, one) for one in ids],
    }


def _repository(view, name, follows_renames):
    wanted, repos = name.lower(), view.site.repos
    repo = next((repo for repo in repos if repo.name.lower() == wanted), None)
    if repo is None and follows_renames:
        repo = next((repo for repo in repos if wanted in map(str.lower, repo.former_names)), None)
    if repo := repo or _fork(repos, wanted):
        return repositories.repository(replace(view, repo=repo))
    raise not_found(f"a Repository with the name '{name}'")


def _fork(repos, wanted):
    """Of a fork that is not served itself, only the commits that its parent names are known."""
    for parent in repos:
        named = [
            parent.commit(event["commit_id"])
            for item in list(parent.items.values())
            for event in item["timeline"]
            if (event.get("commit_repo") or "").lower() == wanted
        ]
        if named := [commit for commit in named if commit["repo"].lower() == wanted]:
            fork = Repo(named[0]["repo"], default_branch=parent.default_branch)
            fork.commits = {commit["sha"]: commit for commit in named}
            return fork
    return None


def _node(view, node_id):
    """The error is returned, so that one bad id in a list leaves the others alone."""
    match decode(node_id):
        case [kind, name, *keys]:
            for repo in view.site.repos:
                if repo.name == name and (found := _find(replace(view, repo=repo), kind, *keys)):
                    return found
    return ApiError("NOT_FOUND", f"Could not resolve to a node with the global id of '{node_id}'")


def _find(view, kind, key=None, part=None):
    if kind == "Repository":
        return repositories.repository(view)
    if kind == "Commit":
        return view.repo.commit(key) and commits.commit(view, key)
    if view.repo.kind_of(key) not in {"pull", "issue"}:
        return None
    view = replace(view, item=view.repo.items[key])
    match kind:
        case "PullRequest" | "Issue":
            return items.item(view)
        case "PullRequestReviewThread":
            return next((one for one in reviews.threads(view) if one["databaseId"] == part), None)
        case "IssueComment":
            return timeline.comment_with_id(view, part)
        case "PullRequestReviewComment":
            return reviews.comment_with_id(view, part)
        case "PullRequestReview":
            return next((one for one in reviews.reviews(view) if one["databaseId"] == part), None)
    return None
