"""A repository, its lists and its branches."""

from dataclasses import replace

from .. import facts
from ..fakes import fake_id, fake_sha
from . import commits, items
from .connections import connection, encode
from .errors import not_found

_HEADS = "refs/heads/"
_ORDERS = {"CREATED_AT": "created_at", "UPDATED_AT": "updated_at"}


def named(view, full_name):
    """What is known of any repository, served or not."""
    owner, name = full_name.split("/")
    return {
        "__typename": "Repository",
        "id": encode("Repository", full_name),
        "databaseId": view.repo.id if full_name == view.repo.name else fake_id(full_name),
        "name": name,
        "nameWithOwner": full_name,
        "owner": {"__typename": "Organization", "id": encode("Actor", owner), "login": owner},
        "url": f"{view.site.origin}/{full_name}",
        "resourcePath": f"/{full_name}",
        "isPrivate": False,
        "defaultBranchRef": lambda: ref(view, view.repo.default_branch),
    }


def repository(view):
    repo = view.repo
    return named(view, repo.name) | {
        "hasPullRequestsEnabled": getattr(repo, "pulls_enabled", True),
        "hasIssuesEnabled": repo.issues_enabled,
        "pullRequest": lambda number: _item(view, number, {"pull"}, "a PullRequest"),
        "issue": lambda number: _item(view, number, {"issue"}, "an Issue"),
        "issueOrPullRequest": lambda number: _item(
            view, number, {"pull", "issue"}, "an issue or pull request"
        ),
        "pullRequests": lambda **given: listed(view, repo.newest_first("pull"), **given),
        "issues": lambda **given: listed(view, repo.newest_first("issue"), **given),
        "object": lambda expression=None, oid=None: _object(view, oid or expression or ""),
        "ref": lambda qualifiedName: _existing_ref(view, qualifiedName.removeprefix(_HEADS)),
        "refs": lambda **given: _refs(view, **given),
    }


def _item(view, number, kinds, what):
    if view.repo.kind_of(number) not in kinds:
        raise not_found(f"{what} with the number of {number}")
    return items.item(replace(view, item=view.repo.items[number]))


def listed(view, found, states=None, orderBy=None, baseRefName=None, **paging):
    order = orderBy or {"field": "CREATED_AT", "direction": "ASC"}
    chosen = [
        item
        for item in found
        if (not states or facts.state(item).upper() in states)
        and (not baseRefName or item["base"]["ref"] == baseRefName)
    ]
    chosen.sort(
        key=lambda item: (item[_ORDERS[order["field"]]], item["number"]),
        reverse=order["direction"] == "DESC",
    )
    return connection(
        chosen,
        lambda item: items.item(replace(view, item=item)),
        lambda item: item["number"],
        **paging,
    )


def _object(view, sha):
    found = view.repo.commit(sha.lower())
    return found and commits.commit(view, found["sha"], view.repo.name)


def _branches(repo):
    names = {repo.default_branch}
    for item in repo.newest_first("pull"):
        names.add(item["base"]["ref"])
        if item["state"] == "open" and item["head"]["repo"] == repo.name:
            names.add(item["head"]["ref"])
    for commit in repo.commits.copy().values():
        names.update(commit.get("branches", ()))
    return sorted(names)


def _existing_ref(view, name):
    return ref(view, name) if name in _branches(view.repo) else None


def _refs(view, refPrefix, query=None, **paging):
    names = _branches(view.repo) if refPrefix == _HEADS else []
    chosen = [name for name in names if (query or "") in name]
    return connection(chosen, lambda name: ref(view, name), **paging)


def ref(view, name):
    return {
        "__typename": "Ref",
        "id": encode("Ref", view.repo.name, name),
        "name": name,
        "prefix": _HEADS,
        "target": lambda: commits.commit(view, fake_sha("tip", name)),
        "compare": lambda headRef: _compare(view, name, headRef),
    }


def _compare(view, branch, head):
    """A commit that the branch holds is behind it."""
    if not (commit := view.repo.commit(head)):
        raise not_found(f"a head ref named '{head}'")
    is_held = commit["repo"] == view.repo.name and branch in commit["branches"]
    return {"status": "BEHIND" if is_held else "DIVERGED", "aheadBy": 1 - is_held, "behindBy": 1}
