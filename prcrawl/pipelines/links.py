"""Give each link of a page its canonical URL, kind, target, role, host and repository."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from prcrawl.items import Commit, Event, Link, Page, Pull
from prcrawl.pipelines import Pipeline
from prcrawl.urls import (
    Ref,
    canonical,
    classify,
    commit_id,
    is_sign_in,
    number_id,
    origin_of,
    repo_of_path,
)

_FULL_SHA_LENGTH = 40
_SHORTEST_SHA = 7
# The site puts these beside comments and diffs, whatever they say.
_RELOAD = "Please reload this page"
_HELP_PAGES = ("/managing-disruptive-comments/#hiding-a-comment", "//github.co/hiddenchars")
# The site links a footnote and its mark to each other.
_FOOTNOTE = "#user-content-fn"


class LinksPipeline(Pipeline):
    def process_item(self, item: Any) -> Any:
        if isinstance(item, Page):
            item.links = normalise_links(item, self.keep)
        return item


def normalise_links(page: Page, keep: str) -> list[Link]:
    """Return the page's link rows. Those with `item` set are from the store, and stay as is."""
    record = page.record
    shas = [event.target.rpartition("@")[2] for event in page.events if event.target]
    if isinstance(record, Pull):
        shas += [*record.commits, record.merge_commit or ""]
    elif isinstance(record, Commit):
        shas += [record.sha, *(record.parents or ())]
    stored = [link for link in page.links if link.item]
    parsed = [link for link in page.links if not link.item]
    added = tidy_links(parsed, record.url, keep, item=record.id, repo=record.repo, shas=shas)
    _mark_incoming(added, page.events)
    for position, link in enumerate(added, stored[-1].position + 1 if stored else 0):
        link.position = position
    return stored + added


def tidy_links(
    parsed: Iterable[Link],
    page_url: str,
    keep: str,
    *,
    item: str = "",
    repo: str = "",
    shas: Iterable[str] = (),
) -> list[Link]:
    """The rows for a page's links as written. `shas` are those that it shows elsewhere."""
    origin = origin_of(page_url)
    spellings = {repo.lower(): repo}
    links: list[Link] = []
    named: list[tuple[Link, Ref]] = []
    for raw in parsed:
        if raw.zone == "chrome" and keep != "all":
            continue
        url = canonical(raw.url, page_url)
        if url is None:
            continue
        kind, ref = classify(url, origin)
        text = " ".join(raw.text.split()) if raw.text else ""
        link = replace(raw, item=item, url=url, text=text or None, kind=kind, target=None)
        address = urlsplit(url)
        link.host = address.hostname
        if kind != "external" and (name := repo_of_path(address.path, origin)):
            link.repo = spellings.setdefault(name.lower(), name)
        if raw.url.startswith(_FOOTNOTE):
            link.role = "site"
        if not raw.url or _is_boilerplate(link, origin):
            if keep != "all":
                continue
            link.zone, link.role = "chrome", "site"
        links.append(link)
        if ref:
            named.append((link, ref))
    _set_targets(named, shas)
    links = join_commit_titles(links)
    for position, link in enumerate(links):
        link.position = position
    return links


def _mark_incoming(links: list[Link], events: list[Event]) -> None:
    """Find the links that lead from a reference's row to what made the reference."""
    sources = {
        position: event.target.lower()
        for position, event in enumerate(events)
        if event.target and event.kind in ("cross_referenced", "referenced")
    }
    rows = {source: position for position, source in sources.items()}
    for link in links:
        if link.role != "site" or link.zone != "timeline" or not link.target:
            continue
        target = link.target.lower()
        # An issue's page does not say which event its rendered rows are.
        position = rows.get(target) if link.event is None else link.event
        if position is not None and sources.get(position) == target:
            link.role, link.event = "incoming", position


def _is_boilerplate(link: Link, origin: str) -> bool:
    if link.kind == "site":
        return is_sign_in(link.url, origin)
    return link.text == _RELOAD or link.url.endswith(_HELP_PAGES)


def _set_targets(named: list[tuple[Link, Ref]], shas: Iterable[str]) -> None:
    full_shas: dict[str, set[str]] = {}
    for sha in (*shas, *(ref.sha for _, ref in named)):
        if len(sha) == _FULL_SHA_LENGTH:
            full_shas.setdefault(sha[:_SHORTEST_SHA], set()).add(sha)
    for link, ref in named:
        repo = link.repo or ref.repo
        if ref.sha:
            alike = full_shas.get(ref.sha[:_SHORTEST_SHA], ())
            matches = [sha for sha in alike if sha.startswith(ref.sha)]
            link.target = commit_id(repo, matches[0] if len(matches) == 1 else ref.sha)
        else:
            link.target = number_id(repo, ref.number)


_MENTION = re.compile(
    r"[\w./-]*#\d+(?: \(\w+\))?|@[\w/-]+|(?:[\w./-]+@)?[0-9a-f]{7,40}"
    r"|[A-Za-z]+-\d[\d-]*|https?://\S+"
)
_OPENING = tuple("([{“‘/")
_CLOSING = tuple(")]}”’:;,.!?…/")


def join_commit_titles(links: list[Link]) -> list[Link]:
    """The first piece of a title takes its whole text. The mentions stay links of their own."""
    joined: set[int] = set()
    for index, link in enumerate(links):
        if index in joined or not _is_piece(link, link):
            continue
        span = _title_span(links, index)
        link.text = _join(links[at].text or "" for at in span)
        joined.update(at for at in span if at > index and _is_piece(links[at], link))
    return [link for index, link in enumerate(links) if index not in joined]


def _title_span(links: list[Link], first: int) -> range:
    title = links[first]
    last_piece, end = first, first + 1
    while end < len(links) and not _is_sha(links[end], title):
        if _is_piece(links[end], title):
            last_piece = end
        elif not _is_mention(links[end], title):
            break
        end += 1
    if end == len(links) or not _is_sha(links[end], title):
        return range(first, last_piece + 1)
    # A row runs from its author's picture to its SHA, so mentions at either end are the title's.
    start = first
    while start > 0 and _is_mention(links[start - 1], title):
        start -= 1
    follows_picture = start > 0 and links[start - 1].text is None
    return range(start if follows_picture else first, end)


def _is_sha(link: Link, title: Link) -> bool:
    if link.url != title.url or not link.text or not link.target:
        return False
    shown = link.text.rpartition("@")[2]
    return len(shown) >= 7 and link.target.rpartition("@")[2].startswith(shown)


def _is_piece(link: Link, title: Link) -> bool:
    return (
        link.kind == "commit"
        and link.role != "written"
        and link.event == title.event
        and link.url == title.url
        and link.zone == title.zone
        and link.text is not None
        and not _is_sha(link, title)
    )


def _is_mention(link: Link, title: Link) -> bool:
    return link.zone == title.zone and bool(_MENTION.fullmatch(link.text or ""))


def _join(texts: Iterable[str]) -> str:
    """The spaces stood between the links, so punctuation tells where they were."""
    whole = ""
    for text in texts:
        is_tight = not whole or whole.endswith(_OPENING) or text.startswith(_CLOSING)
        whole += text if is_tight else f" {text}"
    return whole
