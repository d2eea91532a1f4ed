"""Reads a pull request's header, from the React payload or from the Rails markup.

Fields that sit in one place are declared in `header_fields`. The others are worked out here.
"""

import re
from typing import Any

from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.items import Pull
from prcrawl.pages.document import (
    attribute,
    branch_of,
    classes_of,
    login_of,
    number_in,
    text_of,
    time_in,
)
from prcrawl.pages.header_fields import PULL_FIELDS, HeaderLoader, pull_status
from prcrawl.pages.json_values import dig
from prcrawl.urls import REPO_PATTERN, ref_of

_REPO_AND_BRANCH = re.compile(rf"({REPO_PATTERN}):(.+)", re.ASCII)


def read_header(
    tree: LexborHTMLParser, payloads: list[dict[str, Any]], header: LexborNode | None, pull: Pull
) -> bool:
    """Fill in `pull`, and return whether the fields that every header has were found.

    The head branch is not among those, since its fork may have been deleted.
    """
    loader = HeaderLoader(PULL_FIELDS)
    routes = (payload.get("pullRequestsLayoutRoute") for payload in payloads)
    if route := next((route for route in routes if dig(route, "pullRequest")), None):
        _add_react(loader, route, tree)
    elif header:
        _add_rails(loader, header, tree)
    loader.fill(pull)
    if pull.state in ("closed", "merged"):
        pull.draft = False
    if pull.state != "merged":
        # Until the merge, GitHub's merge commit is only a test merge.
        pull.merge_commit = None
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
    if status == "merged":
        loader.add_value("merged_by", person)
        loader.add_value("merged_at", time_in(summary))
    else:
        loader.add_value("author", person)

    refs = summary.css(".commit-ref")
    # The base and the head have the same markup, so they can be told apart only if both are there.
    for side, ref in zip(("base", "head"), refs if len(refs) > 1 else (), strict=False):
        if match := _REPO_AND_BRANCH.fullmatch(attribute(ref, "title")):
            loader.add_value(f"{side}_ref", match[2])
            if side == "head":
                loader.add_value("head_repo", match[1])
        elif " " not in (branch := branch_of(ref)):
            # A deleted fork leaves its branch's name, or the words "unknown repository".
            loader.add_value(f"{side}_ref", branch)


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
