"""Pull requests, issues and commits, as URLs and as ids."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal
from urllib.parse import urljoin, urlsplit

GITHUB = "https://github.com"

RefKind = Literal["pull", "issue", "discussion", "commit"]

REPO_PATTERN = r"[A-Za-z0-9][\w-]*/[\w.-]+"
_SHA = r"[0-9a-fA-F]{7,40}"
_NUMBER = r"[1-9][0-9]{0,8}"
_ID = re.compile(rf"({REPO_PATTERN})(?:#({_NUMBER})|@({_SHA}))", re.ASCII)
_COMMIT_PATH = re.compile(
    rf"/({REPO_PATTERN})/(?:commit|pull/\d+/commits)/({_SHA})(?:\.patch|\.diff)?/?$", re.ASCII
)
_NUMBER_PATH = re.compile(
    rf"/({REPO_PATTERN})/(pull|issues|discussions)/({_NUMBER})(?:$|[/.])", re.ASCII
)
_KIND_OF_SEGMENT: dict[str, RefKind] = {
    "pull": "pull",
    "issues": "issue",
    "discussions": "discussion",
}
_SEGMENT_OF_KIND = {kind: segment for segment, kind in _KIND_OF_SEGMENT.items()}


@dataclass(slots=True, frozen=True)
class Ref:
    """A pull request, issue, discussion or commit of some repository."""

    kind: RefKind
    repo: str
    number: int = 0
    sha: str = ""

    @property
    def id(self) -> str:
        if self.sha:
            return commit_id(self.repo, self.sha)
        return number_id(self.repo, self.number)

    @property
    def path(self) -> str:
        if self.sha:
            return f"/{self.repo}/commit/{self.sha}"
        return f"/{self.repo}/{_SEGMENT_OF_KIND[self.kind]}/{self.number}"

    def naming_fields(self, url: str) -> dict[str, Any]:
        """Return the fields that every record of this item has, whatever was read of it."""
        key = {"sha": self.sha} if self.sha else {"number": self.number}
        return {"id": self.id, "url": url, "repo": self.repo, **key}


def number_id(repo: str, number: int) -> str:
    return f"{repo}#{number}"


def commit_id(repo: str, sha: str) -> str:
    return f"{repo}@{sha.lower()}"


def parse_id(text: str) -> Ref | None:
    """Parse an id. A number is read as a pull request, since an issue's id looks the same."""
    match = _ID.fullmatch(text)
    if not match:
        return None
    repo, number, sha = match.groups()
    if sha:
        return Ref("commit", repo, sha=sha.lower())
    return Ref("pull", repo, int(number))


def same_repo(one: str, other: str) -> bool:
    return one.lower() == other.lower()


@lru_cache(maxsize=64)
def origin_of(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}"


def host_of(url: str) -> str:
    """Return the host in lower case, without `www.` or a default port, for comparison."""
    host = urlsplit(url).netloc.lower().removeprefix("www.")
    return host.removesuffix(":443").removesuffix(":80")


def ref_of_path(path: str) -> Ref | None:
    if match := _COMMIT_PATH.match(path):
        return Ref("commit", match[1], sha=match[2].lower())
    if match := _NUMBER_PATH.match(path):
        return Ref(_KIND_OF_SEGMENT[match[2]], match[1], int(match[3]))
    return None


def ref_of(href: str | None, page_url: str) -> Ref | None:
    """What a link on the page at `page_url` names, if it stays on that site.

    A missing address names nothing, not the page itself.
    """
    if not href:
        return None
    try:
        url = urljoin(page_url, href.strip())
        if host_of(url) != host_of(page_url):
            return None
    except ValueError:
        return None
    return ref_of_path(urlsplit(url).path)
