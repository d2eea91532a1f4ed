"""Reads a comment, wherever it stands, and the commit and piece of diff that it is about."""

import re
from collections import defaultdict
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

Side = Literal["left", "right"]

_HIDDEN_NOTICE = re.compile(
    r"This (?:comment|review) (?:was|has been) [^.]{1,60}\.|Sign in to view"
)
BODY = ".js-comment-body"
_AUTOMATED = 'react-partial[partial-name="automated-review-comment"] script'
_NO_DESCRIPTION = "No description provided."
_BADGE = "tooltipped"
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
_FILES_AT_COMMIT = re.compile(r"/pull/\d+/(?:files|changes)/([0-9a-f]{40})(?:#|$)")
_PREFIXES = {
    "blob-code-addition": "+",
    "blob-code-deletion": "-",
    "blob-code-context": " ",
    "blob-code-hunk": "",
}
# The thread's own diff comes before its comments, which may hold the diff of a suggestion.
_DIFF_OR_COMMENT = 'table.diff-table, [id^="discussion_r"], .minimized-comment'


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
    link = node.css_first("a.author")
    return login_of(link or node.css_first("a.TimelineItem-avatar, .TimelineItem-avatar a"))


def read_body(node: LexborNode, page_url: str) -> tuple[str | None, BodyFormat | None] | None:
    """Return the body and its format, or None if the markup has no body element.

    An empty body gives `(None, None)`. The Markdown source is preferred to the rendered text.
    """
    if source := node.css_first('clipboard-copy[role="menuitem"][value]'):
        markdown = attribute(source, "value")
        if markdown.strip():
            return markdown, "markdown"
    elif rendered := node.css_first(BODY):
        text = prose_of(rendered, page_url)
        if text not in (None, _NO_DESCRIPTION):
            return text, "text"
    else:
        return None
    return None, None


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
    body = dig(comment, "body")
    if not isinstance(body, str):
        return None
    if body.strip():
        event.body, event.body_format = body, "markdown"
    event.actor = dig_text(comment, "author", "login") or GHOST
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
    if comment.text:
        return True
    if not comment.at:
        return False
    return bool(comment.actor or node.css_first("span.author"))


def read_association(comment: LexborNode) -> str | None:
    """Return the association that the author's badge names.

    No badge does not mean `none`: a visitor sees none on a first-time contributor either.
    """
    return _association_in(comment.css(f".{_BADGE}"))


def _association_in(badges: list[LexborNode]) -> str | None:
    for badge in badges:
        if association := _ASSOCIATIONS.get(text_of(badge)):
            return association
    return None


def read_marks(comment: LexborNode, event: Event) -> None:
    """Fill in `association`, `edited` and `reactions`, for a comment whose text is shown."""
    # One search serves all three, since each search walks through the comment's whole text.
    marks = defaultdict(list)
    for mark in comment.css(f".{_BADGE}, .{_EDIT_MARK}, .{_BAR}, .{_COUNT}"):
        for name in classes_of(mark):
            marks[name].append(mark)
    event.association = _association_in(marks[_BADGE])
    # Older pages have this element, empty, on comments that were never edited.
    event.edited = any(map(text_of, marks[_EDIT_MARK]))
    counts = [exact_number(mark.text()) for mark in marks[_COUNT]]
    # A comment without reactions has an empty bar, so a missing bar proves nothing.
    if not marks[_BAR]:
        return
    if None in counts:
        return
    if counts or not marks["has-reactions"]:
        event.reactions = sum(filter(None, counts))


@dataclass(slots=True, frozen=True)
class Hunk:
    """The diff above a thread, as it was when the thread began. It ends on the line commented on.

    A page shows only the lines commented on, or the last four, so the `@@` line is often missing.
    """

    text: str | None = None
    line: int | None = None
    side: Side | None = None


def commit_of(link: LexborNode | None) -> str | None:
    """Return the SHA in a link to the files that were reviewed."""
    match = _FILES_AT_COMMIT.search(attribute(link, "href"))
    return match[1] if match else None


def read_hunk(thread: LexborNode) -> Hunk:
    """Return a thread's hunk, which is empty if it has none or if any row is of an unknown kind."""
    table = thread.css_first(_DIFF_OR_COMMENT)
    if table is None or table.tag != "table":
        return Hunk()
    rows = table.css("tr")
    lines = []
    for row in rows:
        line = _line_of(row)
        if line is None:
            return Hunk()
        lines.append(line)
    if not lines:
        return Hunk()
    text = "\n".join(lines)
    # The last row has a number in the old file and one in the new. A deleted line has only one.
    cells = rows[-1].css(".blob-num")
    if len(cells) != 2:
        return Hunk(text)
    side: Side = "right"
    cell = cells[1]
    if lines[-1].startswith("-"):
        side, cell = "left", cells[0]
    number = exact_number(attribute(cell, "data-line-number"))
    if number is None:
        return Hunk(text)
    return Hunk(text, number, side)


def _line_of(row: LexborNode) -> str | None:
    """Return a row as a line of a diff. The page draws the sign, so it is not in the text."""
    cells = [cell for cell in row.iter() if cell.tag == "td"]
    if not cells:
        return None
    cell = cells[-1]
    signs = [_PREFIXES[name] for name in classes_of(cell) if name in _PREFIXES]
    for code in (cell, *cell.iter()):
        if signs and "blob-code-inner" in attribute(code, "class"):
            # The parser turns the carriage return that ends some files' lines into a line feed.
            return signs[0] + code.text().rstrip("\r\n")
    return None
