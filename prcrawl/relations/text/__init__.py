"""Reads what a title, a description, a commit message or a branch name states.

`reading` applies the tables in `rules` to the author's own words, which `markdown` extracts.
`context` rejects a match that is negated, and says whether it covers only a part.
"""

from prcrawl.relations.text.messages import (
    LOOSE_RULES,
    are_alike,
    bare_subject,
    has_breaking_footer,
    is_routine,
    quoted_subject,
    read_landings,
    read_message,
    reapplied_subject,
)
from prcrawl.relations.text.reading import Statement, read, read_relands
from prcrawl.relations.text.titles import BareTitle, bare_title, unmarked_title

__all__ = [
    "LOOSE_RULES",
    "BareTitle",
    "Statement",
    "are_alike",
    "bare_subject",
    "bare_title",
    "has_breaking_footer",
    "is_routine",
    "quoted_subject",
    "read",
    "read_landings",
    "read_message",
    "read_relands",
    "reapplied_subject",
    "unmarked_title",
]
