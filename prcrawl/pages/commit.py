"""Reads a commit's page, and the fragment that lists its branches and pull requests."""

import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import unquote, urlsplit

from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.items import Cause, Commit, Gap, Page, Zone
from prcrawl.pages.document import (
    Markup,
    account_ids,
    count_before,
    embedded_damage,
    load_fragment,
    load_page,
    login_of,
    parse,
    tidy,
    utc,
    with_damage,
)
from prcrawl.pages.header_fields import COMMIT_FIELDS, HeaderLoader
from prcrawl.pages.identity import declared_origin, declared_repo, declared_url
from prcrawl.pages.json_values import dig_text, id_in_avatar
from prcrawl.pages.links import Anchors, plain_zones, with_embedded_links, written_links
from prcrawl.urls import Ref, canonical, classify, origin_of, ref_of, ref_of_path

_FULL_SHA = re.compile(r"[0-9a-f]{40}")
_ELLIPSIS = "…"
_SHORT_SHA = re.compile(r"(\S+@)?[0-9a-f]{7,40}")
# A fork's page writes `owner#1`, which does not say which repository is meant.
_OWNER_AND_NUMBER = re.compile(r"[\w-]+#[0-9]+")
_COMPARE = "/compare/"


def read_commit(html: Markup, url: str) -> Page:
    """Parse the page that `url` gave. Whatever cannot be read is recorded as a gap."""
    document = load_page(html)
    tree, payloads = document.tree, document.payloads
    route = _commit_route(payloads)
    commit = _identify(tree, payloads, route, url)
    zones = plain_zones(tree)
    embedded: list[tuple[Zone, str]] = []
    loader = HeaderLoader(COMMIT_FIELDS)
    box = None
    if route:
        loader.add_react(route)
        embedded = [("body", part) for part in _message_html(route)]
        _read_react(commit, route)
    elif box := tree.css_first(".commit.full-commit"):
        zones["header"] = box.css(".commit-meta, .commit-branches")
        loader.add_rails(tree)
        _read_rails(commit, box)
    loader.fill(commit)
    gaps = [Gap(part, Cause.LAYOUT, commit.url) for part in _unread_parts(commit)]
    if box and not box.css_first(".commit-author"):
        gaps = gaps or [Gap("header", Cause.LAYOUT, commit.url)]
    commit.gaps = with_damage(gaps, document.damage or embedded_damage(embedded), commit.url)
    commit.complete = not commit.gaps
    commit.message = commit.message or None
    message = box.css(".commit-title, .commit-desc") if box else []
    written = [link for zone, html in embedded for link in written_links(html, zone)]
    links = with_embedded_links(Anchors(document.anchors).links(zones, message), written)
    return Page(record=commit, links=links, meta=document.meta)


def _commit_route(payloads: list[dict[str, Any]]) -> Any:
    """Find the commit's data, which is under `commitRoute` or at the top of a payload."""
    routes = (route for payload in payloads for route in (payload.get("commitRoute"), payload))
    return next((route for route in routes if dig_text(route, "commit", "oid")), None)


def _identify(
    tree: LexborHTMLParser, payloads: list[dict[str, Any]], route: Any, url: str
) -> Commit:
    """Make the empty record. The page is preferred to `url`, which may have a short SHA."""
    origin = declared_origin(tree) or origin_of(url)
    refs = (
        ref_of(dig_text(route, "commit", "url") or "/", origin),
        ref_of(declared_url(tree, origin) or "/", origin),
        ref_of_path(urlsplit(url).path),
    )
    named = next((ref for ref in refs if ref and ref.sha), Ref("commit", ""))
    shown = tree.css_first(".sha-block span.sha")
    shas = (dig_text(route, "commit", "oid"), shown.text().strip() if shown else None)
    sha = next((sha for sha in shas if sha and _FULL_SHA.fullmatch(sha)), named.sha)
    ref = Ref("commit", declared_repo(tree, payloads) or named.repo, sha=sha)
    if not (ref.repo and sha):
        return Commit(id=url, url=url, repo=ref.repo, sha=sha)
    return Commit(id=ref.id, url=origin + ref.path, repo=ref.repo, sha=sha)


def _unread_parts(commit: Commit) -> list[str]:
    """Name the parts that lack a value, or the whole commit if all of them do."""
    parts: dict[str, list[object]] = {
        "message": [commit.message],
        "header": [commit.authored_at or commit.committed_at],
        "parents": [commit.parents],
        "files": [commit.files_changed, commit.additions, commit.deletions],
    }
    unread = [part for part, values in parts.items() if None in values]
    return ["commit"] if len(unread) == len(parts) else unread


def _message_html(route: Any) -> tuple[str, str]:
    return (
        dig_text(route, "commit", "shortMessageMarkdown") or "",
        dig_text(route, "commit", "bodyMessageHtml") or "",
    )


def _read_react(commit: Commit, route: Any) -> None:
    data = route["commit"]
    headline, body = _message_html(route)
    if headline and "bodyMessageHtml" in data:
        commit.message = _read_message(headline, body, commit.url)
    commit.author = dig_text(data, "authors", 0, "login")
    if commit.author and (dig_text(data, "authors", 0, "path") or "").startswith("/apps/"):
        commit.author = f"{commit.author.removesuffix('[bot]')}[bot]"
    commit.author_id = id_in_avatar(commit.author, dig_text(data, "authors", 0, "avatarUrl"))
    parents = data.get("parents")
    if isinstance(parents, list) and all(
        isinstance(parent, str) and _FULL_SHA.fullmatch(parent) for parent in parents
    ):
        commit.parents = parents


def _read_rails(commit: Commit, box: LexborNode) -> None:
    if title := box.css_first(".commit-title"):
        rest = box.css_first(".commit-desc pre")
        body = (rest.inner_html or "") if rest else ""
        commit.message = _read_message(title.inner_html or "", body, commit.url)
    # An author with no account is not a link.
    author = box.css_first(".commit-author")
    commit.author = login_of(author) if author and author.tag == "a" else None
    commit.author_id = account_ids(box).get(commit.author)
    if line := box.css_first(".commit-meta"):
        _read_rails_times(commit, line)
        refs = (
            ref_of(anchor.attributes["href"] or "", commit.url)
            for anchor in line.css(".sha-block a.sha[href]")
        )
        parents = [ref.sha for ref in refs if ref and ref.sha]
        if len(parents) == count_before("parent", tidy(line.text())):
            commit.parents = parents


def _read_rails_times(commit: Commit, line: LexborNode) -> None:
    times = [utc(time.attributes["datetime"]) for time in line.css("[datetime]")]
    if not times:
        return
    commit.committed_at = times[-1]
    # "A authored and B committed" gives one time, and it is not the author's.
    if len(times) > 1 or "authored" not in line.text():
        commit.authored_at = times[0]


def _read_message(headline_html: str, body_html: str, page_url: str) -> str:
    """Rebuild a commit's message from its rendered headline and body."""
    headline = tidy(_source_text(headline_html, page_url))
    body = _source_text(body_html, page_url).strip("\r\n").rstrip()
    # GitHub cuts a long first line and continues it in the body.
    if headline.endswith(_ELLIPSIS) and body.startswith(_ELLIPSIS):
        return headline.removesuffix(_ELLIPSIS) + body.removeprefix(_ELLIPSIS)
    return f"{headline}\n\n{body}" if body else headline


def _source_text(html: str, page_url: str) -> str:
    """Convert rendered HTML back to the text that its author wrote."""
    # Outside a `pre`, the parser would drop the indentation of the first line.
    tree = parse(f"<pre>{html}")
    for anchor in tree.css("a[href]"):
        anchor.replace_with(_link_source(anchor, page_url))
    for code in tree.css("code:not(code code)"):
        code.replace_with(f"`{code.text()}`")
    for line_break in tree.css("br"):
        line_break.replace_with("\n")
    return tree.body.text() if tree.body else ""


def _link_source(anchor: LexborNode, page_url: str) -> str:
    """Return the full form of a link that GitHub shows shortened."""
    text = anchor.text()
    url = canonical(anchor.attributes["href"] or "", page_url)
    if url is None:
        return text
    kind, ref = classify(url, origin_of(page_url))
    if kind == "commit" and ref and (short := _SHORT_SHA.fullmatch(text)):
        return (short[1] or "") + ref.sha
    if kind in ("pull", "issue") and ref and _OWNER_AND_NUMBER.fullmatch(text):
        return ref.id
    return url if kind in ("comment", "review", "compare", "file") or _ELLIPSIS in text else text


@dataclass(slots=True, frozen=True)
class Branches:
    """The branches and pull requests that contain a commit.

    `default` names the default branch if it is among them. When `readable` is false, the lists may
    be incomplete.
    """

    names: list[str]
    default: str | None
    pulls: list[str]
    readable: bool


def read_branches(html: Markup, url: str) -> Branches:
    """Read the fragment. A commit that is on no branch gives a readable result with no names."""
    document = load_fragment(html)
    tree = document.tree
    names, default = [], None
    for anchor in tree.css(".branches-list li.branch a[href]"):
        href = anchor.attributes["href"] or ""
        name = tidy(anchor.text()) or unquote(href.partition(_COMPARE)[2])
        if name:
            names.append(name)
            # Every other branch links to its comparison with the default one.
            if _COMPARE not in href:
                default = name
    refs = (
        ref_of(anchor.attributes["href"] or "", url)
        for anchor in tree.css(".branches-list li.pull-request a[href]")
    )
    # A commit on no branch gets only a warning, or the tags that hold it.
    on_no_branch = tree.css_first("#js-spoofed-commit-warning-trigger, .branches-tag-list")
    lost_link = any(
        not item.css_first("a[href]") for item in tree.css("li.branch, li.pull-request")
    )
    return Branches(
        names=list(dict.fromkeys(names)),
        default=default,
        pulls=list(dict.fromkeys(ref.id for ref in refs if ref and ref.kind == "pull")),
        readable=bool(names or on_no_branch) and not (document.damage or lost_link),
    )
