"""Reads a commit's page, and the fragment that lists its branches and pull requests."""

import re
from dataclasses import dataclass, replace
from typing import Any, TypeGuard
from urllib.parse import unquote

from selectolax.lexbor import LexborNode

from prcrawl.items import Cause, Commit, Gap, Page
from prcrawl.pages.document import (
    Document,
    Markup,
    attribute,
    count_before,
    embedded_damage,
    join_message,
    linked_refs,
    load_fragment,
    load_page,
    login_of,
    parse,
    set_gaps,
    text_of,
    tidy,
    time_in,
)
from prcrawl.pages.header_fields import COMMIT_FIELDS, HeaderLoader
from prcrawl.pages.identity import (
    own_ref,
    public_origin,
)
from prcrawl.pages.json_values import Node, as_app, dig, dig_string, dig_text, id_in_avatar
from prcrawl.pages.links import Anchors, embedded_links, plain_zones, with_embedded_links
from prcrawl.urls import canonical, classify, origin_of

_FULL_SHA = re.compile(r"[0-9a-f]{40}")
_SHORT_SHA = re.compile(r"(\S+@|)[0-9a-f]{7,40}")
# A fork's page writes `owner#1`, which does not say which repository is meant.
_OWNER_AND_NUMBER = re.compile(r"[\w-]+#[0-9]+")
_COMPARE = "/compare/"


def read_commit(html: Markup, url: str) -> Page:
    """Parse the page that `url` gave. Whatever cannot be read is recorded as a gap."""
    document = load_page(html)
    route = _commit_route(document)
    commit = _identify(document, route, url)
    zones = plain_zones(document.tree)
    loader = HeaderLoader(COMMIT_FIELDS)
    headline = dig_string(route, "commit", "shortMessageMarkdown")
    body = dig_string(route, "commit", "bodyMessageHtml")
    message = []
    # The elements that a header of this layout always has, with None for one that is missing.
    header: list[object] = []
    if route:
        loader.add_react(route)
        _read_react(commit, route["commit"], headline, body)
    elif box := document.tree.css_first(".commit.full-commit"):
        zones.append(("header", box.css(".commit-meta, .commit-branches")))
        message = box.css(".commit-title, .commit-desc")
        header.append(box.css_first(".commit-author"))
        loader.add_rails(document.tree)
        _read_rails(commit, box)
        commit.author_id = document.account_ids.get(commit.author)
    loader.fill(commit)

    gaps = [Gap(part, Cause.LAYOUT, commit.url) for part in _unread_parts(commit, header)]
    set_gaps(commit, gaps, document.damage or embedded_damage(headline, body))
    commit.message = commit.message or None
    written = embedded_links(headline, "body") + embedded_links(body, "body")
    links = with_embedded_links(Anchors(document).links(zones, message), written)
    return Page(record=commit, links=links, meta=document.meta)


def _commit_route(document: Document) -> Any:
    """Find the commit's data, which is under `commitRoute` or at the top of a payload."""
    for route in (document.route("commitRoute"), *document.payloads):
        if dig_text(route, "commit", "oid"):
            return route
    return None


def _identify(document: Document, route: Any, url: str) -> Commit:
    """Make the empty record, with the whole SHA if the page shows it and `url` does not."""
    ref = own_ref(document, url, "commit", dig_text(route, "commit", "url"))
    shown = text_of(document.tree.css_first(".sha-block span.sha"))
    sha = next(filter(_is_sha, (dig_text(route, "commit", "oid"), shown)), ref.sha)
    ref = replace(ref, sha=sha)
    return Commit(**ref.naming_fields(public_origin(document, url) + ref.path))


def _is_sha(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and bool(_FULL_SHA.fullmatch(value))


def _unread_parts(commit: Commit, header: list[object]) -> list[str]:
    """Name the parts that lack a value, or the whole commit if all of them do."""
    parts: dict[str, list[object]] = {
        "message": [commit.message],
        "header": [commit.authored_at or commit.committed_at, *header],
        "parents": [commit.parents],
        "files": [commit.files_changed, commit.additions, commit.deletions],
    }
    unread = [part for part, values in parts.items() if None in values]
    return ["commit"] if len(unread) == len(parts) else unread


def _read_react(commit: Commit, data: Node, headline: str, body: str) -> None:
    if headline and "bodyMessageHtml" in data:
        commit.message = _read_message(headline, body, commit.url)
    author = dig(data, "authors", 0)
    commit.author = dig_text(author, "login")
    if commit.author and dig_string(author, "path").startswith("/apps/"):
        commit.author = as_app(commit.author)
    commit.author_id = id_in_avatar(commit.author, dig_string(author, "avatarUrl"))
    parents = data.get("parents")
    if isinstance(parents, list) and all(map(_is_sha, parents)):
        commit.parents = parents


def _read_rails(commit: Commit, box: LexborNode) -> None:
    if title := box.css_first(".commit-title"):
        rest = box.css_first(".commit-desc pre")
        body = str(rest.inner_html) if rest else ""
        commit.message = _read_message(str(title.inner_html), body, commit.url)
    # An author with no account is not a link.
    author = box.css_first(".commit-author")
    if author and author.tag == "a":
        commit.author = login_of(author)
    line = box.css_first(".commit-meta")
    if line is None:
        return
    if times := line.css("[datetime]"):
        commit.committed_at = time_in(times[-1])
        # "A authored and B committed" gives one time, and it is not the author's.
        if len(times) > 1 or "authored" not in line.text():
            commit.authored_at = time_in(times[0])
    parents = [ref.sha for ref in linked_refs(line, ".sha-block a.sha", commit.url) if ref.sha]
    if len(parents) == count_before("parent", text_of(line)):
        commit.parents = parents


def _read_message(headline_html: str, body_html: str, page_url: str) -> str:
    """Rebuild a commit's message from its rendered headline and body."""
    headline = tidy(_source_text(headline_html, page_url))
    return join_message(headline, _source_text(body_html, page_url).lstrip("\r\n").rstrip())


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
    url = canonical(attribute(anchor, "href"), page_url)
    if url is None:
        return text
    kind, ref = classify(url, origin_of(page_url))
    if ref and kind == "commit" and (short := _SHORT_SHA.fullmatch(text)):
        return short[1] + ref.sha
    if ref and kind in ("pull", "issue") and _OWNER_AND_NUMBER.fullmatch(text):
        return ref.id
    if kind in ("comment", "review", "compare", "file"):
        return url
    if "…" in text:
        return url
    return text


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
        href = attribute(anchor, "href")
        if name := text_of(anchor) or unquote(href.partition(_COMPARE)[2]):
            names.append(name)
            # Every other branch links to its comparison with the default one.
            if _COMPARE not in href:
                default = name
    refs = linked_refs(tree, ".branches-list li.pull-request a", url)
    # A commit on no branch gets only a warning, or the tags that hold it.
    on_no_branch = tree.css_first("#js-spoofed-commit-warning-trigger, .branches-tag-list")
    lost_link = tree.css_first(":is(li.branch, li.pull-request):not(:has(a[href]))")
    return Branches(
        names=list(dict.fromkeys(names)),
        default=default,
        pulls=list(dict.fromkeys(ref.id for ref in refs if ref.kind == "pull")),
        readable=bool(names or on_no_branch) and not (document.damage or lost_link),
    )
