"""Reads a pull request's header, from the React payload or the Rails markup, and its sidebar.

Fields that sit in one place are declared in `header_fields`. The others are worked out here.
"""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.items import Pull
from prcrawl.pages.document import (
    Document,
    attribute,
    branch_of,
    full_text,
    linked_refs,
    login_of,
    number_in,
    text_of,
    time_in,
)
from prcrawl.pages.header_fields import PULL_FIELDS, HeaderLoader, clear_by_state, pull_status
from prcrawl.pages.json_values import dig
from prcrawl.urls import REPO_PATTERN

_REPO_AND_BRANCH = re.compile(rf"({REPO_PATTERN}):(.+)", re.ASCII)
# How a section says that it is empty. In place of reviewers there may be a rule about approvals,
# or a mention of teams that visitors cannot see.
_SAYS_NONE = re.compile(r"\bNo(?:ne yet| reviews| one| milestone)|approving review|review from")
_PERSON = "[data-assignee-name]"
_REVIEW_TOOLTIP = 'tool-tip[for^="review-status-"]'
_LABEL = "a[data-name]"
# A signed-in viewer is also shown people whom they might ask for a review.
_SUGGESTION = '.js-suggested-reviewer, [name="suggested_reviewer_id"]'


def read_header(document: Document, header: LexborNode | None, pull: Pull) -> bool:
    """Fill in `pull`, and return whether the fields that every header has were found.

    The head branch is not among those, since its fork may have been deleted.
    """
    loader = HeaderLoader(PULL_FIELDS)
    route = document.route("pullRequestsLayoutRoute")
    if route.get("pullRequest"):
        _add_react(loader, route, document.tree)
    elif header:
        _add_rails(loader, header, document.tree)
    loader.fill(pull)
    clear_by_state(pull)
    return None not in (pull.title, pull.state, pull.draft, pull.base_ref, pull.commits_count)


def _add_react(loader: HeaderLoader, route: object, tree: LexborHTMLParser) -> None:
    loader.add_react(route)
    pull = dig(route, "pullRequest")
    owner, name = dig(pull, "headRepositoryOwnerLogin"), dig(pull, "headRepositoryName")
    if owner and name:
        loader.add_value("head_repo", f"{owner}/{name}")
    # The payload has no draft flag, and may give a draft's state as `OPEN`, so check the badge too.
    if dig(pull, "state") == "DRAFT":
        loader.add_value("draft", True)
    elif badge := tree.css_first('[data-status^="pull"], [data-status="draft"]'):
        loader.add_value("draft", pull_status(attribute(badge, "data-status")) == "draft")


def _add_rails(loader: HeaderLoader, header: LexborNode, tree: LexborHTMLParser) -> None:
    loader.add_rails(tree)
    counter = tree.css_first("#commits_tab_counter")
    for count in (attribute(counter, "title"), text_of(counter)):
        loader.add_value("commits_count", number_in(count))

    summary = header.css_first(".gh-header-meta")
    if summary is None:
        return
    if status := pull_status(attribute(summary.css_first(".State[title]"), "title")):
        loader.add_value("state", status)
        loader.add_value("draft", status == "draft")
    # The summary names the author until the merge, and then whoever merged.
    person = login_of(summary.css_first("a.author"))
    loader.add_value("merged_by" if status == "merged" else "author", person)
    loader.add_value("merged_at", time_in(summary))

    refs = summary.css(".commit-ref")
    # The base and the head have the same markup, so they can be told apart only if both are there.
    if len(refs) < 2:
        return
    for side, ref in zip(("base", "head"), refs, strict=False):
        if match := _REPO_AND_BRANCH.fullmatch(attribute(ref, "title")):
            loader.add_value(f"{side}_ref", match[2])
            if side == "head":
                loader.add_value("head_repo", match[1])
        elif " " not in (branch := branch_of(ref)):
            # A deleted fork leaves its branch's name, or the words "unknown repository".
            loader.add_value(f"{side}_ref", branch)


def read_sidebar(sidebar: LexborNode, pull: Pull) -> bool:
    """Fill in `pull`, and return whether the sections that every sidebar has were readable."""
    if reviewers := sidebar.css_first('form[aria-label="Select reviewers"]'):
        pull.reviewers = _people(reviewers)
    if assignees := sidebar.css_first(".js-issue-assignees"):
        pull.assignees = _people(assignees)
    if labels := sidebar.css_first(".js-issue-labels"):
        pull.labels = [attribute(label, "data-name") for label in labels.css(_LABEL)]
    if milestone := sidebar.css_first('form[aria-label="Select milestones"]'):
        link = milestone.css_first('a[href*="/milestone/"]')
        pull.milestone = full_text(link, "title") or None
    if development := sidebar.css_first('form[aria-label="Link issues"]'):
        refs = linked_refs(development, "a", pull.url)
        pull.closes = list(dict.fromkeys(ref.id for ref in refs if ref.kind == "issue"))

    # Where there are more tooltips than labels or reviewers, one of them was not found.
    if not labels:
        return False
    if len(labels.css("tool-tip")) > len(pull.labels):
        return False
    if not reviewers:
        return False
    if len(reviewers.css(_REVIEW_TOOLTIP)) > len(reviewers.css(_PERSON)):
        return False
    sections = (reviewers, assignees, labels, milestone)
    values = (pull.reviewers, pull.assignees, pull.labels, pull.milestone)
    return all(map(_is_readable, sections, values))


def _is_readable(section: LexborNode | None, values: object) -> bool:
    """Return whether a section has values or says that it has none."""
    if section is None:
        return False
    return bool(values or _SAYS_NONE.search(text_of(section)) or section.css_first(_SUGGESTION))


def _people(section: LexborNode) -> list[str]:
    """Return the logins. An app's comes from its link, as its name may differ (`Copilot`)."""
    logins = []
    for entry in section.css(_PERSON):
        # One who is only suggested has a "Request" button in the same line.
        line = entry.parent
        if line and line.css_first(_SUGGESTION) and len(line.css(_PERSON)) == 1:
            continue
        app = login_of(entry.css_first('a[href^="/apps/"]'))
        logins.append(app or attribute(entry, "data-assignee-name"))
    return list(dict.fromkeys(filter(None, logins)))
