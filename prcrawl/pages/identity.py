"""What a page says about its own site, repository and address."""

import re
from collections.abc import Iterator
from typing import Any

from selectolax.lexbor import LexborHTMLParser

from prcrawl.pages.document import dig, dig_text
from prcrawl.urls import GITHUB, REPO_PATTERN, repo_of_path

_WEB_URL = re.compile(r"(https?://[A-Za-z0-9.-]+(?::[0-9]{1,5})?)(/[^?#\s]*)?(?:[?#]\S*)?")
_REPO = re.compile(REPO_PATTERN, re.ASCII)


def declared_origin(tree: LexborHTMLParser) -> str | None:
    """Return the scheme and host of the page's public URL."""
    match = _WEB_URL.fullmatch(_meta(tree, "og:url"))
    return match[1].lower() if match else None


def declared_url(tree: LexborHTMLParser, origin: str = GITHUB) -> str | None:
    """Return the page's own URL. If the page gives only a path, put it on `origin`."""
    declared = _meta(tree, "og:url")
    if match := _WEB_URL.fullmatch(origin + declared if declared.startswith("/") else declared):
        return match[1].lower() + (match[2] or "/")
    app = tree.css_first('react-app[initial-path^="/"]')
    return f"{origin}{app.attributes['initial-path']}" if app else None


def declared_repo(tree: LexborHTMLParser, payloads: list[dict[str, Any]]) -> str | None:
    """Return the repository's `OWNER/NAME`, capitalized as GitHub has it."""
    return next((name for name in _names(tree, payloads) if name and _REPO.fullmatch(name)), None)


def _names(tree: LexborHTMLParser, payloads: list[dict[str, Any]]) -> Iterator[str | None]:
    """Yield the repository's name from each place that may have it, the most reliable first."""
    yield _meta(tree, "octolytics-dimension-repository_nwo")
    for payload in payloads:
        for route in (payload, *payload.values()):
            for repo in (dig(route, "repo"), dig(route, "repository")):
                yield f"{dig_text(repo, 'ownerLogin') or ''}/{dig_text(repo, 'name') or ''}"
            yield dig_text(route, "results", 0, "repoNameWithOwner")
            yield dig_text(route, "data", "repository", "issue", "repository", "nameWithOwner")
    if match := _WEB_URL.fullmatch(_meta(tree, "og:url")):
        yield repo_of_path(match[2] or "", match[1].lower())


def _meta(tree: LexborHTMLParser, name: str) -> str:
    tag = tree.css_first(f'meta[name="{name}"], meta[property="{name}"]')
    return (tag.attributes.get("content") or "").strip() if tag else ""
