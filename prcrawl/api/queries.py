"""The GraphQL queries, as templates in the notation that `schema_fallback` describes."""

from dataclasses import dataclass
from typing import Any

from prcrawl.pages.header_fields import (
    ACCOUNT,
    COMMIT_FIELDS,
    ISSUE_FIELDS,
    PULL_FIELDS,
    Field,
)
from prcrawl.pages.timeline_nodes import MESSAGE, PULL_EVENTS, SHARED_EVENTS
from prcrawl.urls import Ref

TYPENAMES = {"pull": "PullRequest", "issue": "Issue", "commit": "Commit"}

_LARGEST_INT = 2**31 - 1
_PAGING = "totalCount pageInfo { hasNextPage endCursor }"
_COMMENT = f"""id url author {ACCOUNT} createdAt body bodyHTML ?authorAssociation ?lastEditedAt
  ?reactionGroups {{ createdAt }}"""
_REVIEW = f"{_COMMENT} state submittedAt ?reviewedCommit: commit {{ oid }}"
_REVIEW_COMMENT = f"""{_COMMENT} state pullRequestReview {{ id url }} ?line ?originalLine ?diffHunk
  ?reviewedCommit: originalCommit {{ oid }}"""


def _events(events: dict[str, str]) -> str:
    return " ".join(
        f"?... on {typename} {{ id createdAt actor {ACCOUNT} {details} }}"
        for typename, details in events.items()
    )


_ISSUE_ROW = f"__typename ... on IssueComment {{ {_COMMENT} }} {_events(SHARED_EVENTS)}"
# Commit comments get a query of their own. Nested here, they would cost a point on every page.
_PULL_ROW = f"""{_ISSUE_ROW} {_events(PULL_EVENTS)}
  ... on PullRequestCommit {{
    id ownCommit: commit {{ {MESSAGE} committedDate author {{ user {{ login databaseId }} }} }}
  }}
  ... on PullRequestReview {{ {_REVIEW} }}
  ?... on PullRequestReviewThread {{ id }}
  ?... on PullRequestCommitCommentThread {{ id }}"""


@dataclass(frozen=True)
class Connection:
    """A list that the API gives in pages, and the fields to select on each of its nodes."""

    # The `Gap.part` to record if the list cannot be read whole.
    part: str
    name: str
    node: str
    arguments: str = ""
    is_optional: bool = False
    # The most nodes that GitHub lists, if it has such a limit.
    cap: int | None = None
    # The type of its nodes, if they are events of one type, which they then need not state.
    typename: str = ""

    def page(self, after: str = "") -> str:
        arguments = ", ".join(filter(None, ("first: $size", after, self.arguments)))
        mark = "?" if self.is_optional else ""
        return f"{mark}{self.name}({arguments}) {{ {_PAGING} nodes {{ {self.node} }} }}"


LABELS = Connection("labels", "labels", "name")
ASSIGNEES = Connection("assignees", "assignees", "login")
CLOSES = Connection("closes", "closingIssuesReferences", "url", is_optional=True)
CLOSED_BY = Connection(
    "closed_by", "closedByPullRequestsReferences", "url", "includeClosedPrs: true", is_optional=True
)
PULL_TIMELINE = Connection("timeline", "timelineItems", _PULL_ROW)
ISSUE_TIMELINE = Connection("timeline", "timelineItems", _ISSUE_ROW)
THREAD_COMMENTS = Connection(
    "thread", "comments", _REVIEW_COMMENT, typename="PullRequestReviewComment"
)
COMMIT_COMMENTS = Connection("commit_comments", "comments", _COMMENT, typename="CommitComment")
THREADS = Connection(
    "conversations",
    "reviewThreads",
    f"id ?path ?isResolved ?isOutdated ?diffSide {THREAD_COMMENTS.page()}",
    is_optional=True,
)
# Pending reviews are left out, so that the total counts only what every token is shown.
REVIEWS = Connection(
    "reviews",
    "reviews",
    f"... on PullRequestReview {{ {_REVIEW} }}",
    "states: [APPROVED, CHANGES_REQUESTED, COMMENTED, DISMISSED]",
    is_optional=True,
    typename="PullRequestReview",
)
FILES = Connection(
    "files", "files", "path ?changeType additions deletions", is_optional=True, cap=3000
)
PARENTS = Connection("parents", "parents", "oid")
COMMIT_PULLS = Connection(
    "branches", "associatedPullRequests", "url state baseRefName", is_optional=True
)
BRANCHES = Connection(
    "branches", "refs", "name ?compare(headRef: $sha) { status }", 'refPrefix: "refs/heads/"'
)


def _header(fields: dict[str, Field]) -> str:
    """Return the selection of the header fields that need no diff."""
    return " ".join(field.selection() for name, field in fields.items() if name not in SIZES)


def _sizes(fields: dict[str, Field]) -> str:
    return " ".join(fields[name].selection() for name in SIZES if name in fields)


SIZES = ("additions", "deletions", "changed_files")
PULL_DIFF = f"{_sizes(PULL_FIELDS)} {FILES.page()}"
_CORE_FIELDS = {
    "PullRequest": f"""{_header(PULL_FIELDS)} number bodyHTML {LABELS.page()}
      {ASSIGNEES.page()} {CLOSES.page()}""",
    "Issue": f"""{_header(ISSUE_FIELDS)} number bodyHTML {LABELS.page()} {ASSIGNEES.page()}
      {CLOSED_BY.page()}""",
    "Commit": f"{_header(COMMIT_FIELDS)} {MESSAGE} {PARENTS.page()}",
}
# The server can fail on these every time for one item, and then gives nothing of that item.
_FRAGILE_FIELDS = {
    "PullRequest": f"{PULL_TIMELINE.page()} {THREADS.page()} {REVIEWS.page()} {PULL_DIFF}",
    "Issue": ISSUE_TIMELINE.page(),
    "Commit": _sizes(COMMIT_FIELDS),
}
FRAGILE_CONNECTIONS = (PULL_TIMELINE, THREADS, REVIEWS, ISSUE_TIMELINE)
REACTIONS = "query { nodes(ids: $ids) { id ... on Reactable { reactions { totalCount } } } }"


def in_repository(fields: str) -> str:
    return f"query {{ repository(owner: $owner, name: $name) {{ {fields} }} }}"


def repository_variables(repo: str) -> dict[str, Any]:
    owner, _, name = repo.partition("/")
    return {"owner": owner, "name": name}


def variables_of(ref: Ref, suffix: str = "") -> dict[str, Any]:
    """Return the variables of `in_repository`, and of `lookup` with the same suffix."""
    # A number too large for GraphQL would fail its whole batch. 0 is simply not found.
    number = ref.number if ref.number <= _LARGEST_INT else 0
    return repository_variables(ref.repo) | {f"sha{suffix}": ref.sha, f"number{suffix}": number}


def lookup(typename: str, suffix: str = "") -> str:
    """Return the repository's field that finds one item. A suffix tells those of a batch apart."""
    if typename == "Commit":
        return f"object(expression: $sha{suffix})"
    return f"issueOrPullRequest(number: $number{suffix})"


def items(typename: str, count: int, *, core_only: bool = False) -> str:
    """Return the query for a batch of items, which come back as `item0`, `item1` and so on."""
    lookups = " ".join(
        f"item{index}: {lookup(typename, str(index))} {{ __typename ...Item }}"
        for index in range(count)
    )
    query = in_repository(f"databaseId nameWithOwner defaultBranchRef {{ name }} {lookups}")
    fragile = "" if core_only else _FRAGILE_FIELDS[typename]
    return f"{query} fragment Item on {typename} {{ {_CORE_FIELDS[typename]} {fragile} }}"


REPOSITORY = in_repository(
    """databaseId nameWithOwner url ?hasPullRequestsEnabled
    all: pullRequests { totalCount } open: pullRequests(states: [OPEN]) { totalCount }"""
)
# `totalCount` ignores `itemTypes` here, so one connection gives both the timeline's length and
# its latest reference.
_TIMELINE_SUMMARY = """timelineItems(
  last: 1, itemTypes: [CROSS_REFERENCED_EVENT, REFERENCED_EVENT]
) {
  totalCount
  nodes { ... on CrossReferencedEvent { createdAt } ... on ReferencedEvent { createdAt } }
}"""
PULLS = in_repository(
    f"""pullRequests(
      first: $size, after: $after, orderBy: {{field: CREATED_AT, direction: DESC}}
    ) {{ {_PAGING} nodes {{ number state createdAt updatedAt {_TIMELINE_SUMMARY} }} }}"""
)
# Should `filteredCount` ignore `itemTypes` too, it is higher, which only makes a doubt.
COUNT_OF_STATEMENTS = in_repository(
    """pullRequest(number: $number) { timelineItems(first: 1, itemTypes: [
      ISSUE_COMMENT, LABELED_EVENT, UNLABELED_EVENT, MILESTONED_EVENT, DEMILESTONED_EVENT,
      REFERENCED_EVENT
    ]) { filteredCount } }"""
)
PULLS_WITHOUT_TIMELINES = PULLS.replace(_TIMELINE_SUMMARY, "")
BRANCHES_OF_COMMIT = in_repository(
    f"""nameWithOwner defaultBranchRef {{ name }} {BRANCHES.page()}
    item: {lookup("Commit")} {{ ... on Commit {{ {COMMIT_PULLS.page()} }} }}"""
)
