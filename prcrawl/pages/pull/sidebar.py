"""Reads a pull request's sidebar: reviewers, assignees, labels, milestone and closing issues."""

import re

from selectolax.lexbor import LexborNode

from prcrawl.items import Pull
from prcrawl.pages.document import attribute, classes_of, login_of, text_of
from prcrawl.urls import ref_of

# How a section says that it is empty. In place of reviewers there may be a rule about approvals,
# or a mention of teams that visitors cannot see.
_SAYS_NONE = re.compile(r"\bNo(?:ne yet| reviews| one| milestone)|approving review|review from")
# A signed-in viewer is also shown people whom they might ask for a review.
_SUGGESTION = '.js-suggested-reviewer, [name="suggested_reviewer_id"]'


def read_sidebar(sidebar: LexborNode, pull: Pull) -> bool:
    """Fill in `pull`, and return whether the sections that every sidebar has were readable.

    A section is readable if it has values or says that it has none.
    """
    if reviewers := sidebar.css_first('form[aria-label="Select reviewers"]'):
        pull.reviewers = _people(reviewers)
    if assignees := sidebar.css_first(".js-issue-assignees"):
        pull.assignees = _people(assignees)
    if labels := sidebar.css_first(".js-issue-labels"):
        pull.labels = [attribute(label, "data-name") for label in labels.css("a[data-name]")]
    if milestone := sidebar.css_first('form[aria-label="Select milestones"]'):
        link = milestone.css_first('a[href*="/milestone/"]')
        pull.milestone = attribute(link, "title") or text_of(link) or None
    if development := sidebar.css_first('form[aria-label="Link issues"]'):
        refs = (ref_of(attribute(a, "href"), pull.url) for a in development.css("a[href]"))
        pull.closes = list(dict.fromkeys(ref.id for ref in refs if ref and ref.kind == "issue"))
    parts = (
        (reviewers, pull.reviewers),
        (assignees, pull.assignees),
        (labels, pull.labels),
        (milestone, pull.milestone),
    )
    if any(part and _has_lost_entry(part) for part in (reviewers, labels)):
        return False
    return all(
        part and (values or _SAYS_NONE.search(text_of(part)) or part.css_first(_SUGGESTION))
        for part, values in parts
    )


def _has_lost_entry(part: LexborNode) -> bool:
    """Return whether there are more tooltips than labels or reviewers, so one was not found."""
    if "js-issue-labels" in classes_of(part):
        return len(part.css("tool-tip")) > len(part.css("a[data-name]"))
    return len(part.css('tool-tip[for^="review-status-"]')) > len(part.css("[data-assignee-name]"))


def _people(section: LexborNode) -> list[str]:
    """Return the logins. An app's comes from its link, as its name may differ (`Copilot`)."""
    logins = (
        login_of(entry.css_first('a[href^="/apps/"]')) or attribute(entry, "data-assignee-name")
        for entry in section.css("[data-assignee-name]")
        if not _is_suggestion(entry)
    )
    return list(dict.fromkeys(filter(None, logins)))


def _is_suggestion(entry: LexborNode) -> bool:
    """Return whether a person is only suggested, with a "Request" button in the same line."""
    line = entry.parent
    return bool(line and line.css_first(_SUGGESTION) and len(line.css("[data-assignee-name]")) == 1)
