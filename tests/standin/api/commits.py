"""Commits."""

from ..fakes import EPOCH
from ..markup import text
from . import repositories
from .connections import encode
from .errors import ApiError
from .people import as_user


def commit(view, sha, name=None, pushed=None):
    """`name` is the repository that shows it, and `pushed` its `committed` event, if at hand."""
    if not sha:
        return None
    name = name or view.repo.name
    known = view.repo.commit(sha) or {"message": "", "author": None, "date": EPOCH}
    message, login = known["message"], known["author"]
    if pushed:
        message, login = pushed["message"], pushed["author"].get("login")
    subject, rest = text.split_message(message)
    files = known.get("files", {}).values()
    in_fork = name != view.repo.name
    author = {"name": login or "Unlinked Author", "date": known["date"], "user": as_user(login)}
    pulls = known.get("pulls", ()) if known.get("repo") == view.repo.name else ()
    return {
        "__typename": "Commit",
        "id": encode("Commit", name, sha),
        "oid": sha,
        "abbreviatedOid": sha[:7],
        "url": f"{view.site.origin}/{name}/commit/{sha}",
        "commitUrl": f"{view.site.origin}/{name}/commit/{sha}",
        "resourcePath": f"/{name}/commit/{sha}",
        "repository": lambda: repositories.named(view, name),
        "message": message,
        "messageHeadline": subject,
        "messageBody": rest,
        "messageHeadlineHTML": lambda: text.subject_html(view, subject, in_fork),
        "messageBodyHTML": lambda: text.message(view, rest, in_fork),
        "authoredDate": pushed["author"]["date"] if pushed else known["date"],
        "committedDate": pushed["committer"]["date"] if pushed else known["date"],
        "author": author,
        "authors": [author],
        "committer": author,
        "parents": lambda **_: [commit(view, one, name) for one in known.get("parents", ())],
        "additions": lambda: _count(known, "additions", sum(added for added, _ in files)),
        "deletions": lambda: _count(known, "deletions", sum(deleted for _, deleted in files)),
        "changedFiles": len(files),
        "changedFilesIfAvailable": None if known.get("is_huge") else len(files),
        "associatedPullRequests": lambda **given: repositories.listed(
            view, filter(None, map(view.repo.items.get, pulls)), **given
        ),
    }


def _count(known, name, value):
    if known.get("is_huge"):
        raise ApiError("SERVICE_UNAVAILABLE", f"The {name} count for this commit is unavailable.")
    return value
