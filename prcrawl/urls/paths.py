"""Builds the paths of lists and fragments, and recognises repository and sign-in URLs."""

from urllib.parse import urlsplit

from prcrawl.urls.kinds import is_sign_in, repo_of_path
from prcrawl.urls.refs import origin_of


def pulls_path(repo: str, page: int = 1) -> str:
    """Return the path of a list page, without the `q=` that robots.txt forbids."""
    return f"/{repo}/pulls" if page == 1 else f"/{repo}/pulls?page={page}"


def issues_path(repo: str) -> str:
    return f"/{repo}/issues"


def repo_of_url(url: str) -> str | None:
    return repo_of_path(urlsplit(url).path)


def is_login_url(url: str) -> bool:
    return is_sign_in(url, origin_of(url))


def branch_commits_path(commit: str) -> str:
    repo, _, sha = commit.partition("@")
    return f"/{repo}/branch_commits/{sha}"


def refs_path(repo: str) -> str:
    """With the `.git` ending, the site answers any user agent and not only git's."""
    return f"/{repo}.git/info/refs?service=git-upload-pack"
