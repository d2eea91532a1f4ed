"""Give each link of a page its canonical URL, kind, target, role, host and repository."""

import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from urllib.parse import urlsplit

from prcrawl.event_ids import target_sha
from prcrawl.items import Commit, Event, Link, LinkKind, Page, Pull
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
_MENTION = re.compile(
    r"[\w./-]*#\d+(?: \(\w+\))?|@[\w/-]+|(?:[\w./-]+@)?[0-9a-f]{7,40}"
    r"|[A-Za-z]+-\d[\d-]*|https?://\S+"
)
_OPENING = tuple("([{“‘/")
_CLOSING = tuple(")]}”’:;,.!?…/")


class LinksPipeline(Pipeline):
    def process_item(self, item: Any) -> Any:
        if isinstance(item, Page):
            item.links = normalise_links(item, self.keep)
        return item


def normalise_links(page: Page, keep: str) -> list[Link]:
    """Return the page's link rows. Those with `item` set are from the store, and stay as is."""
    stored = [link for link in page.links if link.item]
    added = _join_commit_titles(_new_rows(page, keep))
    _mark_incoming(added, page.events)
    for position, link in enumerate(added, stored[-1].position + 1 if stored else 0):
        link.position = position
    return stored + added


def _new_rows(page: Page, keep: str) -> list[Link]:
    """Make a row of each link that a parser gave as written."""
    record = page.record
    origin = origin_of(record.url)
    spellings = {record.repo.lower(): record.repo}
    links = []
    named = []
    for raw in page.links:
        if raw.item:
            continue
        if raw.zone == "chrome" and keep != "all":
            continue
        url = canonical(raw.url, record.url)
        if url is None:
            continue
        link = Link(item=record.id, url=url, zone=raw.zone, role=raw.role, event=raw.event)
        link.kind, ref, link.host, repo = _describe(url, origin)
        if raw.text:
            link.text = " ".join(raw.text.split()) or None
        if repo:
            link.repo = spellings.setdefault(repo.lower(), repo)
        if raw.url.startswith(_FOOTNOTE):
            link.role = "site"
        if not raw.url or _is_boilerplate(link, origin):
            if keep != "all":
                continue
            link.zone, link.role = "chrome", "site"
        links.append(link)
        if ref:
            named.append((link, ref))
    _set_targets(named, _shas_shown(page))
    return links


@lru_cache(maxsize=4096)
def _describe(url: str, origin: str) -> tuple[LinkKind, Ref | None, str | None, str | None]:
    """Return a canonical URL's kind, the item that it names, its host and its repository."""
    kind, ref = classify(url, origin)
    if kind == "external":
        return kind, ref, urlsplit(url).hostname, None
    return kind, ref, urlsplit(origin).hostname, repo_of_path(url.removeprefix(origin), origin)


def _shas_shown(page: Page) -> list[str]:
    """Return the SHAs that the page shows outside its links."""
    record = page.record
    shas = list(map(target_sha, page.events))
    if isinstance(record, Pull):
        shas += filter(None, [*record.commits, record.merge_commit])
    elif isinstance(record, Commit):
        shas += [record.sha, *(record.parents or ())]
    return shas


def _mark_incoming(links: list[Link], events: list[Event]) -> None:
    """Find the links that lead from a reference's row to what made the reference."""
    rows = defaultdict(list)
    for position, event in enumerate(events):
        if event.target and event.kind in ("cross_referenced", "referenced"):
            rows[event.target.lower()].append(position)
    for link in links:
        if link.role != "site":
            continue
        if link.zone != "timeline":
            continue
        if not link.target:
            continue
        positions = rows[link.target.lower()]
        # An issue's page does not say which event its rendered rows are.
        if link.event is None and positions:
            link.event = positions[-1]
        if link.event in positions:
            link.role = "incoming"


def _is_boilerplate(link: Link, origin: str) -> bool:
    if link.kind == "site":
        return is_sign_in(link.url, origin)
    return link.text == _RELOAD or link.url.endswith(_HELP_PAGES)


def _set_targets(named: list[tuple[Link, Ref]], shas: Iterable[str]) -> None:
    """Name each link's target, with a short SHA completed if the page shows just one match."""
    full_shas = defaultdict(set)
    for sha in (*shas, *(ref.sha for _, ref in named)):
        if len(sha) == _FULL_SHA_LENGTH:
            full_shas[sha[:_SHORTEST_SHA]].add(sha)
    for link, ref in named:
        repo = link.repo or ref.repo
        if ref.sha:
            matches = [sha for sha in full_shas[ref.sha[:_SHORTEST_SHA]] if sha.startswith(ref.sha)]
            link.target = commit_id(repo, matches[0] if len(matches) == 1 else ref.sha)
        else:
            link.target = number_id(repo, ref.number)


def _join_commit_titles(links: list[Link]) -> list[Link]:
    """Join each commit's title, which GitHub cuts into a link on each side of every mention in it.

    The first piece of a title takes its whole text. The mentions stay links of their own.
    """
    kept = []
    joined: set[int] = set()
    for index, link in enumerate(links):
        if index in joined:
            continue
        kept.append(link)
        if _is_piece(link, link):
            span = _title_span(links, index)
            link.text = _join(links[span.start : span.stop])
            joined.update(at for at in span if _is_piece(links[at], link))
    return kept


def _title_span(links: list[Link], first: int) -> range:
    title = links[first]
    last_piece = first
    for end in range(first + 1, len(links)):
        if _is_sha(links[end], title):
            return range(_row_start(links, first), end)
        if _is_piece(links[end], title):
            last_piece = end
        elif not _is_mention(links[end], title):
            break
    return range(first, last_piece + 1)


def _row_start(links: list[Link], first: int) -> int:
    """A row runs from its author's picture to its SHA, so mentions in it are the title's."""
    for before in reversed(range(first)):
        if links[before].text is None:
            return before + 1
        if not _is_mention(links[before], links[first]):
            break
    return first


def _is_sha(link: Link, title: Link) -> bool:
    if link.url != title.url:
        return False
    shown = str(link.text).rpartition("@")[2]
    return len(shown) >= _SHORTEST_SHA and f"@{shown}" in str(link.target)


def _is_piece(link: Link, title: Link) -> bool:
    if link.kind != "commit":
        return False
    if link.role == "written":
        return False
    if link.text is None:
        return False
    if (link.url, link.zone, link.event) != (title.url, title.zone, title.event):
        return False
    return not _is_sha(link, title)


def _is_mention(link: Link, title: Link) -> bool:
    return link.zone == title.zone and bool(_MENTION.fullmatch(link.text or ""))


def _join(pieces: list[Link]) -> str:
    """The spaces stood between the links, so punctuation tells where they were."""
    whole = ""
    for text in filter(None, (piece.text for piece in pieces)):
        if whole and not whole.endswith(_OPENING) and not text.startswith(_CLOSING):
            whole += " "
        whole += text
    return whole
