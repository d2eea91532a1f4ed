"""Reads what GitHub shows around a comment's text: a badge, an edited mark and reactions."""

from selectolax.lexbor import LexborNode

from prcrawl.items import Event
from prcrawl.pages.document import exact_number
from prcrawl.pages.pull.nodes import classes_of, text_of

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
