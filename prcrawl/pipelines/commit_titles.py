"""Join a commit's title, which GitHub cuts into a link on each side of every mention in it."""

import re
from collections.abc import Iterable

from prcrawl.items import Link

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
