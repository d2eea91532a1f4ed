"""Reads a comment, whether it is the description or part of the timeline, a review or a thread."""

import re
from dataclasses import dataclass
from typing import Literal

from selectolax.lexbor import LexborNode

from prcrawl.items import BodyFormat, Event, Link
from prcrawl.pages.document import (
    attribute,
    classes_of,
    exact_number,
    login_of,
    text_of,
    time_in,
    utc,
)
from prcrawl.pages.json_values import GHOST, dig, dig_count, dig_text, total_of
from prcrawl.pages.limits import TooDeepError, decode_json
from prcrawl.pages.links import written_links
from prcrawl.pages.prose import prose_of

_HIDDEN_NOTICE = re.compile(
    r"This (?:comment|review) (?:was|has been) [^.]{1,60}\.|Sign in to view"
)
BODY = ".js-comment-body"
_AUTOMATED = 'react-partial[partial-name="automated-review-comment"] script'
_NO_DESCRIPTION = "No description provided."
_BADGE = ".tooltipped"
_ASSOCIATIONS = {
    "Owner": "owner",
    "Member": "member",
    "Collaborator": "collaborator",
    "Contributor": "contributor",
    "First-time contributor": "first_time_contributor",
}
_EDIT_MARK = "js-comment-edit-history"
_BAR = "comment-reactions"
_COUNT = "js-discussion-reaction-group-count"
_MARKS = f"{_BADGE}, .{_EDIT_MARK}, .{_BAR}, .{_COUNT}"


def read_comment(node: LexborNode, kind: str, anchor: str | None, page_url: str) -> Event | None:
    """Return a comment's event, or None if it has neither a body nor a notice that it is hidden.

    Raises TooDeepError if the comment is embedded as JSON that nests too deep.
    """
    event = Event(kind=kind, anchor=anchor)
    if body := read_body(node, page_url):
        event.body, event.body_format = body
        read_marks(node, event)
    elif script := node.css_first(_AUTOMATED):
        return _read_automated(script, event)
    elif notice := hidden_notice(node):
        event.text = notice
    else:
        return None
    event.actor = read_author(node)
    event.at = time_in(node)
    return event


def read_author(node: LexborNode) -> str | None:
    """Return the author's login. A hidden comment may link to it only from the avatar."""
    return login_of(
        node.css_first("a.author")
        or node.css_first("a.TimelineItem-avatar, .TimelineItem-avatar a")
    )


def read_body(node: LexborNode, page_url: str) -> tuple[str | None, BodyFormat | None] | None:
    """Return the body and its format, or None if the markup has no body element.

    An empty body gives `(None, None)`. The Markdown source is preferred to the rendered text.
    """
    if source := node.css_first('clipboard-copy[role="menuitem"][value]'):
        markdown = attribute(source, "value")
        return (markdown, "markdown") if markdown.strip() else (None, None)
    if rendered := node.css_first(BODY):
        text = prose_of(rendered, page_url)
        return (None, None) if text in (None, _NO_DESCRIPTION) else (text, "text")
    return None


def hidden_notice(node: LexborNode) -> str | None:
    """Return the notice that GitHub shows in place of a hidden comment, if there is one."""
    if match := _HIDDEN_NOTICE.search(text_of(node)):
        return match[0]
    return text_of(node.css_first(".minimized-comment")) or None


def _read_automated(script: LexborNode, event: Event) -> Event | None:
    """Fill in `event` from an automated review comment, which the page embeds as JSON."""
    try:
        comment = dig(decode_json(script.text()), "props", "comment")
    except TooDeepError:
        raise
    except ValueError:
        return None
    body, login = dig(comment, "body"), dig(comment, "author", "login")
    if not isinstance(body, str):
        return None
    if body.strip():
        event.body, event.body_format = body, "markdown"
    event.actor = login if isinstance(login, str) else GHOST
    if event.actor != GHOST:
        event.actor_id = dig_count(comment, "author", "id")
    event.at = utc(dig(comment, "createdAt"))
    event.reactions = total_of(dig(comment, "reactionGroups"), "totalCount")
    return event


def automated_links(comment: LexborNode) -> list[Link]:
    """Return the links of an automated review comment that `read_comment` has read."""
    script = comment.css_first(_AUTOMATED)
    if script is None:
        return []
    html = dig_text(decode_json(script.text()), "props", "comment", "bodyHTML")
    return written_links(html, "timeline")


def is_intact_comment(node: LexborNode, comment: Event) -> bool:
    """Return whether a comment shows its time and author, or a notice that it is hidden.

    The author of an imported comment is plain text with no login, which is enough.
    """
    return bool(comment.text or (comment.at and (comment.actor or node.css_first("span.author"))))


def read_association(comment: LexborNode) -> str | None:
    """Return the association that the author's badge names.

    No badge does not mean `none`: a visitor sees none on a first-time contributor either.
    """
    return next(filter(None, map(_association_of, comment.css(_BADGE))), None)


def read_marks(comment: LexborNode, event: Event) -> None:
    """Fill in `association`, `edited` and `reactions`, for a comment whose text is shown."""
    event.edited = False
    bar: list[str] = []
    counts: list[int | None] = []
    # One search serves all three, since each search walks through the comment's whole text.
    for mark in comment.css(_MARKS):
        classes = classes_of(mark)
        if _EDIT_MARK in classes:
            # Older pages have this element, empty, on comments that were never edited.
            event.edited = event.edited or bool(text_of(mark))
        elif _BAR in classes:
            bar = classes
        elif _COUNT in classes:
            counts.append(exact_number(mark.text()))
        else:
            event.association = event.association or _association_of(mark)
    # A comment without reactions has an empty bar, so a missing bar proves nothing.
    if bar and None not in counts and (counts or "has-reactions" not in bar):
        event.reactions = sum(filter(None, counts))


def _association_of(badge: LexborNode) -> str | None:
    return _ASSOCIATIONS.get(text_of(badge))


_FILES_AT_COMMIT = re.compile(r"/pull/\d+/(?:files|changes)/([0-9a-f]{40})(?:#|$)")
_PREFIXES = {
    "blob-code-addition": "+",
    "blob-code-deletion": "-",
    "blob-code-context": " ",
    "blob-code-hunk": "",
}
# The thread's own diff comes before its comments, which may hold the diff of a suggestion.
_DIFF_OR_COMMENT = 'table.diff-table, [id^="discussion_r"], .minimized-comment'


@dataclass(slots=True, frozen=True)
class Hunk:
    """The diff above a thread, as it was when the thread began. It ends on the line commented on.

    A page shows only the lines commented on, or the last four, so the `@@` line is often missing.
    """

    text: str | None = None
    line: int | None = None
    side: Literal["left", "right"] | None = None


def commit_of(link: LexborNode | None) -> str | None:
    """Return the SHA in a link to the files that were reviewed."""
    match = _FILES_AT_COMMIT.search(attribute(link, "href"))
    return match[1] if match else None


def read_hunk(thread: LexborNode) -> Hunk:
    """Return a thread's hunk, which is empty if it has none or if any row is of an unknown kind."""
    table = thread.css_first(_DIFF_OR_COMMENT)
    rows = table.css("tr") if table and table.tag == "table" else []
    lines = [line for row in rows if (line := _line_of(row)) is not None]
    if not rows or len(lines) < len(rows):
        return Hunk()
    # The last row has a number in the old file and one in the new. A deleted line has only one.
    is_deleted = lines[-1].startswith("-")
    numbers = [attribute(cell, "data-line-number") for cell in rows[-1].css(".blob-num")]
    number = exact_number(numbers[0 if is_deleted else 1]) if len(numbers) == 2 else None
    if number is None:
        return Hunk("\n".join(lines))
    return Hunk("\n".join(lines), number, "left" if is_deleted else "right")


def _line_of(row: LexborNode) -> str | None:
    """Return a row as a line of a diff. The page draws the sign, so it is not in the text."""
    cells = [cell for cell in row.iter() if cell.tag == "td"]
    if not cells:
        return None
    classes = attribute(cells[-1], "class").split()
    prefix = next((_PREFIXES[name] for name in classes if name in _PREFIXES), None)
    inner = (node for node in cells[-1].iter() if "blob-code-inner" in attribute(node, "class"))
    code = cells[-1] if "blob-code-inner" in classes else next(inner, None)
    if prefix is None or code is None:
        return None
    # The parser turns the carriage return that ends a line of some files into a line feed.
    return prefix + code.text().rstrip("\r\n")
