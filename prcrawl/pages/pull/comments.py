"""Reads a comment, wherever it stands, and the commit and piece of diff that it is about."""

import re

from selectolax.lexbor import LexborNode

from prcrawl.items import Cause, Event, Link, Pull
from prcrawl.pages.document import (
    attribute,
    classes_of,
    exact_number,
    login_of,
    text_of,
    time_in,
    utc,
)
from prcrawl.pages.json_values import GHOST, dig, dig_count, dig_string, dig_text, total_of
from prcrawl.pages.limits import decode_json
from prcrawl.pages.links import embedded_links
from prcrawl.pages.prose import prose_of

_HIDDEN_NOTICE = re.compile(
    r"This (?:comment|review) (?:was|has been) [^.]{1,60}\.|Sign in to view"
)
BODY = ".js-comment-body"
_AUTOMATED = 'react-partial[partial-name="automated-review-comment"] script'
_NO_DESCRIPTION = "No description provided."
_ASSOCIATIONS = {
    "Owner": "owner",
    "Member": "member",
    "Collaborator": "collaborator",
    "Contributor": "contributor",
    "First-time contributor": "first_time_contributor",
}
_EDIT_MARK = "js-comment-edit-history"
_REACTION_BAR = "comment-reactions"
_REACTION_COUNT = ".js-discussion-reaction-group-count"
_FILES_AT_COMMIT = re.compile(r"/pull/\d+/(?:files|changes)/([0-9a-f]{40})(?:#|$)")
_PREFIXES = {
    "blob-code-addition": "+",
    "blob-code-deletion": "-",
    "blob-code-context": " ",
    "blob-code-hunk": "",
}
# The thread's own diff comes before its comments, which may hold the diff of a suggestion.
_DIFF_OR_COMMENT = 'table.diff-table, [id^="discussion_r"], .minimized-comment'


def read_comment(node: LexborNode, event: Event, page_url: str) -> Cause | None:
    """Fill in a comment's event, and return the cause of its gap if it has one."""
    event.actor, event.at = read_author(node), time_in(node)
    if read_body(node, event, page_url):
        read_marks(node, event)
    elif script := node.css_first(_AUTOMATED):
        if cause := _read_automated(script, event):
            return cause
    else:
        # A hidden comment's text and time are shown only after signing in.
        event.text = hidden_notice(node)
        return Cause.UNAVAILABLE if event.text else Cause.LAYOUT
    return None if shows_author_and_time(node, event) else Cause.LAYOUT


def read_author(node: LexborNode) -> str | None:
    """Return the author's login. A hidden comment may link to it only from the avatar."""
    link = node.css_first("a.author")
    return login_of(link or node.css_first("a.TimelineItem-avatar, .TimelineItem-avatar a"))


def read_body(node: LexborNode, post: Pull | Event, page_url: str) -> bool:
    """Fill in the body and its format, and return whether the markup has a body, even an empty one.

    The Markdown source is preferred to the rendered text.
    """
    if source := node.css_first('clipboard-copy[role="menuitem"][value]'):
        markdown = attribute(source, "value")
        if markdown.strip():
            post.body, post.body_format = markdown, "markdown"
    elif rendered := node.css_first(BODY):
        text = prose_of(rendered, page_url)
        if text not in (None, _NO_DESCRIPTION):
            post.body, post.body_format = text, "text"
    else:
        return False
    return True


def hidden_notice(node: LexborNode) -> str | None:
    """Return the notice that GitHub shows in place of a hidden comment, if there is one."""
    if match := _HIDDEN_NOTICE.search(text_of(node)):
        return match[0]
    return text_of(node.css_first(".minimized-comment")) or None


def _read_automated(script: LexborNode, event: Event) -> Cause | None:
    """Fill in `event` from an automated review comment's JSON, or return why it cannot be read."""
    try:
        comment = dig(decode_json(script.text()), "props", "comment")
    except RecursionError:
        return Cause.TOO_LARGE
    body = dig(comment, "body")
    if not isinstance(body, str):
        return Cause.LAYOUT
    if body.strip():
        event.body, event.body_format = body, "markdown"
    event.actor = dig_text(comment, "author", "login") or GHOST
    if event.actor != GHOST:
        event.actor_id = dig_count(comment, "author", "id")
    event.at = utc(dig(comment, "createdAt"))
    event.reactions = total_of(dig(comment, "reactionGroups"), "totalCount")
    return None


def automated_links(comment: LexborNode) -> list[Link]:
    """Return the links of an automated review comment that `read_comment` has read."""
    script = comment.css_first(_AUTOMATED)
    if script is None:
        return []
    html = dig_string(decode_json(script.text()), "props", "comment", "bodyHTML")
    return embedded_links(html, "timeline")


def shows_author_and_time(node: LexborNode, comment: Event) -> bool:
    """The author of an imported comment is plain text with no login, which is enough."""
    if not comment.at:
        return False
    return bool(comment.actor or node.css_first("span.author"))


def read_marks(comment: LexborNode, event: Event) -> None:
    """Fill in `association`, `edited` and `reactions`, for a comment whose text is shown.

    No badge does not mean the association `none`: a visitor sees none on a newcomer either.
    """
    event.edited = False
    # One search serves all three, since each walks through the whole comment. The first mark wins.
    for mark in comment.css(f".tooltipped, .{_EDIT_MARK}, .{_REACTION_BAR}")[::-1]:
        classes = classes_of(mark)
        if _REACTION_BAR in classes:
            counts = [exact_number(count.text()) for count in mark.css(_REACTION_COUNT)]
            # A comment without reactions has an empty bar, so a missing bar proves nothing.
            if counts or "has-reactions" not in classes:
                event.reactions = total_of(counts)
        elif _EDIT_MARK in classes:
            # Older pages have this element, empty, on comments that were never edited.
            event.edited |= bool(text_of(mark))
        else:
            event.association = _ASSOCIATIONS.get(text_of(mark), event.association)


def commit_of(link: LexborNode | None) -> str | None:
    """Return the SHA in a link to the files that were reviewed."""
    match = _FILES_AT_COMMIT.search(attribute(link, "href"))
    return match[1] if match else None


def read_hunk(node: LexborNode, thread: Event) -> None:
    """Fill in the diff above a thread, unless it has none or any row is of an unknown kind.

    It is the diff as it was when the thread began, and it ends on the line commented on. A page
    shows only the lines commented on, or the last four, so the `@@` line is often missing.
    """
    table = node.css_first(_DIFF_OR_COMMENT)
    if table is None or table.tag != "table":
        return
    rows = table.css("tr")
    lines = [line for code in table.css(".blob-code-inner") if (line := _line_of(code)) is not None]
    if not lines or len(lines) != len(rows):
        return
    thread.diff_hunk = "\n".join(lines)
    # The last row has a number in the old file and one in the new. A deleted line has only one.
    cells = rows[-1].css(".blob-num")
    if len(cells) != 2:
        return
    is_deleted = lines[-1].startswith("-")
    thread.line = exact_number(attribute(cells[0 if is_deleted else 1], "data-line-number"))
    if thread.line is not None:
        thread.side = "left" if is_deleted else "right"


def _line_of(code: LexborNode) -> str | None:
    """Return a row's code as a line of a diff, whose sign the page only draws."""
    for name in classes_of(code if code.tag == "td" else code.parent):
        if name in _PREFIXES:
            # The parser turns the carriage return that ends some files' lines into a line feed.
            return _PREFIXES[name] + code.text().rstrip("\r\n")
    return None
