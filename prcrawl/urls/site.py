"""The site's two addresses, and the paths of its lists and fragments."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from prcrawl.urls.links import is_sign_in
from prcrawl.urls.refs import GITHUB, host_of, origin_of


@dataclass
class Site:
    """Converts between the address that requests go to and the public one."""

    base_url: str
    origin: str = GITHUB

    def request_url(self, url: str) -> str | None:
        """Return the URL to request for a path or URL, or None if it is on another site."""
        if url.startswith(f"{self.base_url}/"):
            return url
        parts = urlsplit(url)
        if parts.netloc and host_of(url) not in map(host_of, (self.origin, self.base_url)):
            return None
        return f"{self.base_url}{parts.path}{'?' if parts.query else ''}{parts.query}"

    def public_url(self, url: str) -> str:
        if url.startswith("/"):
            return f"{self.origin}{url}"
        if requested := self.request_url(url):
            return self.origin + requested.removeprefix(self.base_url)
        return url


def pulls_path(repo: str, page: int = 1) -> str:
    """Return the path of a list page, without the `q=` that robots.txt forbids."""
    return f"/{repo}/pulls" if page == 1 else f"/{repo}/pulls?page={page}"


def issues_path(repo: str) -> str:
    return f"/{repo}/issues"


def is_login_url(url: str) -> bool:
    return is_sign_in(url, origin_of(url))


def branch_commits_path(commit: str) -> str:
    repo, _, sha = commit.partition("@")
    return f"/{repo}/branch_commits/{sha}"


def refs_path(repo: str) -> str:
    """With the `.git` ending, the site answers any user agent and not only git's."""
    return f"/{repo}.git/info/refs?service=git-upload-pack"
