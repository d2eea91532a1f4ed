"""A user or an organisation, and the list of its repositories.

A test marks a `Repo` by setting `is_fork`, `is_archived`, `is_disabled` or `is_locked` on it, and
`collaborators` to the logins of other people who work on it.
"""

from dataclasses import replace

from . import repositories
from .connections import connection, encode

_MARKS = ("Fork", "Archived", "Disabled", "Locked")


def owner(view, login):
    """An owner exists if a served repository is theirs. Any other is null, with no error."""
    own = [repo for repo in view.site.repos if repo.owner.lower() == login.lower()]
    if not own:
        return None
    login = own[0].owner
    return {
        "__typename": "Organization",
        "id": encode("Actor", login),
        "login": login,
        "repositories": lambda **given: _repositories(view, login, **given),
    }


def _marks(repo):
    return {f"is{mark}": getattr(repo, f"is_{mark.lower()}", False) for mark in _MARKS}


def _repositories(view, login, ownerAffiliations, **given):
    """The repositories were created in the order in which they are served."""
    chosen = [
        repo
        for repo in view.site.repos
        if ("OWNER" in ownerAffiliations and repo.owner == login)
        or ("COLLABORATOR" in ownerAffiliations and login in getattr(repo, "collaborators", ()))
        if all(given.get(name) in (None, value) for name, value in _marks(repo).items())
    ]
    return connection(
        chosen,
        lambda repo: repositories.repository(replace(view, repo=repo)) | _marks(repo),
        lambda repo: repo.id,
        **given,
    )
