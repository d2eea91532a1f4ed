"""The header fields of pull requests, issues and commits: where each is, and how it is cleaned.

To add a field, declare it on its record in items.py and in that record's table here. The page
parsers, the API reader and the GraphQL query all follow these tables. Where a field names no place
for a source, that source either lacks it or works it out in code.
"""

from base64 import b64decode
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from itemloaders import ItemLoader
from itemloaders.processors import MapCompose, TakeFirst
from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.items import Pull, Record
from prcrawl.pages.document import attribute, count_before, exact_number, full_text, text_of, utc
from prcrawl.pages.json_values import account_id_at, dig, dig_count, dig_flag, dig_text, login_at
from prcrawl.pages.prose import title_of

# The selection of a GraphQL actor, whose interface has no number.
ACCOUNT = "{ __typename login ... on User { databaseId } ... on Bot { databaseId } }"

# The selector of an element, and the function that takes a value from it.
Element = tuple[str, Callable[[LexborNode], object]]

_TAKE_FIRST = TakeFirst()
_ISSUE_STATES = {"OPEN": "open", "CLOSED": "closed"}
PULL_STATES = {
    "open": "open",
    "draft": "open",
    "queued": "open",
    "closed": "closed",
    "merged": "merged",
}


@dataclass(frozen=True)
class Field:
    """A field's input processor, and its place in each of GitHub's page layouts and in the API."""

    clean: MapCompose
    # A dotted path into a page's embedded JSON, such as `milestone.title`.
    react: str = ""
    rails: Element | None = None
    # A dotted path into the GraphQL object. A leading `?` leaves it out if the server lacks it.
    api: str = ""
    # If `api` is the key of an account: the function that takes the value from that.
    of_account: Callable[[Any, str], object] | None = None

    def selection(self) -> str:
        """Return the GraphQL that selects the field, such as `milestone { title }`."""
        if self.of_account:
            return f"{self.api} {ACCOUNT}"
        return self.api.replace(".", " { ") + " }" * self.api.count(".")


class HeaderLoader(ItemLoader):
    """Cleans the values of one record's fields, and keeps the first usable value of each.

    Each value is added in a list, so that a list in the wrong place is rejected as one value.
    """

    def __init__(self, fields: Mapping[str, Field]) -> None:
        super().__init__()
        self.fields = fields

    def get_input_processor(self, field_name: str) -> MapCompose:
        return self.fields[field_name].clean

    def get_output_processor(self, field_name: str) -> TakeFirst:
        return _TAKE_FIRST

    def add_react(self, payload: Any) -> None:
        for name, field in self.fields.items():
            if field.react:
                self.add_value(name, [dig(payload, *field.react.split("."))])

    def add_rails(self, tree: LexborHTMLParser) -> None:
        for name, field in self.fields.items():
            if field.rails:
                selector, value_of = field.rails
                if node := tree.css_first(selector):
                    self.add_value(name, [value_of(node)])

    def add_api(self, node: Any) -> None:
        for name, field in self.fields.items():
            read = field.of_account or dig
            self.add_value(name, [read(node, *field.api.removeprefix("?").split("."))])

    def fill(self, record: object) -> None:
        """Set the record's fields that have a value, and leave the others as they are."""
        for name, value in self.load_item().items():
            setattr(record, name, value)


def fill_from_graphql(record: Record, fields: Mapping[str, Field], node: Any) -> None:
    loader = HeaderLoader(fields)
    loader.add_api(node)
    loader.fill(record)


def clear_by_state(pull: Pull) -> None:
    """Clear the fields that do not apply in a pull request's state."""
    if pull.state == "open":
        pull.closed_at = None
    elif pull.state:
        pull.draft = False
    if pull.state != "merged":
        # Until the merge, GitHub's merge commit is only a test merge.
        pull.merged_at = pull.merged_by = pull.merge_commit = None


def normalize_newlines(text: str | None) -> str | None:
    """End every line with a line feed, as an HTML parser does. A blank text gives None."""
    if not text:
        return None
    if text.isspace():
        return None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def pull_status(badge: str) -> str:
    """Reduce a state's spellings to one: `Status: Open`, `pullOpened` and `OPEN` give `open`."""
    status = badge.lower().removeprefix("status: ").removeprefix("pull")
    return "open" if status == "opened" else status


def _default_branch(picker: LexborNode) -> str | None:
    try:
        return b64decode(attribute(picker, "default-branch"), validate=True).decode()
    except ValueError:
        return None


def _diff_total(word: str) -> Element:
    return ".toc-diff-stats", lambda stats: count_before(word, text_of(stats))


def _shown_number(node: LexborNode) -> int | None:
    return exact_number(full_text(node, "title"))


EXACT_TEXT = MapCompose(dig_text)
TEXT = MapCompose(dig_text, str.strip)
LOWER_CASE = MapCompose(dig_text, str.lower)
TIME = MapCompose(utc)
COUNT = MapCompose(dig_count)
FLAG = MapCompose(dig_flag)

# `react` paths start at the page's `pullRequestsLayoutRoute`.
PULL_FIELDS = {
    "title": Field(
        TEXT,
        react="pullRequest.title",
        rails=("#partial-discussion-header .js-issue-title", title_of),
        api="title",
    ),
    "state": Field(
        MapCompose(dig_text, pull_status, PULL_STATES.get),
        react="pullRequest.state",
        api="state",
    ),
    "draft": Field(FLAG, api="?isDraft"),
    "author": Field(TEXT, react="pullRequest.author.login", api="author", of_account=login_at),
    "author_id": Field(COUNT, api="author", of_account=account_id_at),
    "body": Field(MapCompose(dig_text, normalize_newlines), api="body"),
    "base_ref": Field(TEXT, react="pullRequest.baseBranch", api="baseRefName"),
    "head_ref": Field(TEXT, react="pullRequest.headBranch", api="headRefName"),
    "head_repo": Field(TEXT, api="headRepository.nameWithOwner"),
    "default_branch": Field(
        TEXT,
        react="repository.defaultBranch",
        rails=("#partial-discussion-header [default-branch]", _default_branch),
    ),
    "created_at": Field(TIME, react="pullRequest.createdTime", api="createdAt"),
    "closed_at": Field(TIME, react="pullRequest.closedTime", api="closedAt"),
    "merged_at": Field(TIME, react="pullRequest.mergedTime", api="mergedAt"),
    "merged_by": Field(TEXT, react="pullRequest.mergedBy", api="mergedBy", of_account=login_at),
    "merge_commit": Field(TEXT, react="pullRequest.mergeCommitSha", api="mergeCommit.oid"),
    "milestone": Field(EXACT_TEXT, api="milestone.title"),
    "commits_count": Field(COUNT, react="pullRequest.commitsCount", api="commits.totalCount"),
    "head_sha": Field(TEXT, react="pullRequest.headSha", api="headRefOid"),
    "base_sha": Field(TEXT, react="pullRequest.baseSha", api="?baseRefOid"),
    "additions": Field(
        COUNT, rails=("#diffstat .color-fg-success", _shown_number), api="?additions"
    ),
    "deletions": Field(
        COUNT, rails=("#diffstat .color-fg-danger", _shown_number), api="?deletions"
    ),
    "changed_files": Field(COUNT, rails=("#files_tab_counter", _shown_number), api="?changedFiles"),
    "updated_at": Field(TIME, api="updatedAt"),
    "association": Field(LOWER_CASE, api="?authorAssociation"),
}

# An issue's page embeds the GraphQL object itself.
ISSUE_FIELDS = {
    "title": Field(EXACT_TEXT, api="title"),
    "state": Field(MapCompose(dig_text, _ISSUE_STATES.get), api="state"),
    "state_reason": Field(LOWER_CASE, api="?stateReason"),
    "author": Field(EXACT_TEXT, api="author", of_account=login_at),
    "author_id": Field(COUNT, api="author", of_account=account_id_at),
    "body": Field(EXACT_TEXT, api="body"),
    "created_at": Field(TIME, api="createdAt"),
    "closed_at": Field(TIME, api="closedAt"),
    "milestone": Field(EXACT_TEXT, api="milestone.title"),
}

# `react` paths start at the page's `commitRoute`.
COMMIT_FIELDS = {
    "message": Field(MapCompose(dig_text, str.rstrip, normalize_newlines), api="message"),
    "author": Field(EXACT_TEXT, api="author.user.login"),
    "author_id": Field(COUNT, api="author.user.databaseId"),
    "authored_at": Field(TIME, react="commit.authoredDate", api="authoredDate"),
    "committed_at": Field(TIME, react="commit.committedDate", api="committedDate"),
    "files_changed": Field(
        COUNT,
        react="headerInfo.filesChanged",
        rails=_diff_total("changed file"),
        api="?changedFilesIfAvailable",
    ),
    "additions": Field(
        COUNT,
        react="headerInfo.additions",
        rails=_diff_total("addition"),
        api="?additions",
    ),
    "deletions": Field(
        COUNT,
        react="headerInfo.deletions",
        rails=_diff_total("deletion"),
        api="?deletions",
    ),
}
