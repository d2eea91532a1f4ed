"""The header fields of pull requests, issues and commits: where each is, and how it is cleaned.

To add a field, declare it on its record in items.py and in that record's table here. The page
parsers, the API reader and the GraphQL query all follow these tables. Where a field names no place
for a source, that source either lacks it or works it out in code.
"""

from base64 import b64decode
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

from itemloaders import ItemLoader
from itemloaders.processors import MapCompose, TakeFirst
from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.pages.document import attribute, count_before, exact_number, full_text, text_of, utc
from prcrawl.pages.json_values import account_id, dig, dig_count, dig_text, login_at
from prcrawl.pages.prose import title_of

# The selection of a GraphQL actor, whose interface has no number.
ACCOUNT = "{ __typename login ... on User { databaseId } ... on Bot { databaseId } }"

_ISSUE_STATES = {"OPEN": "open", "CLOSED": "closed"}
PULL_STATES = {
    "open": "open",
    "draft": "open",
    "queued": "open",
    "closed": "closed",
    "merged": "merged",
}


class Json:
    """A dotted path into a page's embedded JSON or a GraphQL object, such as `milestone.title`.

    A leading `?` marks a GraphQL field that is left out of the query if the server lacks it.
    """

    def __init__(self, path: str) -> None:
        self.path = path
        self.keys = path.removeprefix("?").split(".")

    def read(self, data: Any) -> object:
        return dig(data, *self.keys)

    def selection(self) -> str:
        """Return the GraphQL that selects the path, such as `milestone { title }`."""
        return self.path.replace(".", " { ") + " }" * self.path.count(".")


class Account(Json):
    """The path of a GraphQL actor, read as a login: `name[bot]` for an app, `ghost` if deleted."""

    def read(self, data: Any) -> object:
        return login_at(dig(data, *self.keys[:-1]), self.keys[-1])

    def selection(self) -> str:
        return Json(f"{self.path}.__typename login").selection()


class AccountId(Json):
    """The path of a GraphQL actor, read as the number of its account."""

    def read(self, data: Any) -> object:
        return account_id(super().read(data))

    def selection(self) -> str:
        return f"{self.path} {ACCOUNT}"


@dataclass(frozen=True)
class Css:
    """The first element of a page that matches, and the function that takes a value from it."""

    selector: str
    value_of: Callable[[LexborNode], object] = LexborNode.text

    def read(self, tree: LexborHTMLParser) -> object:
        node = tree.css_first(self.selector)
        return self.value_of(node) if node else None


@dataclass(frozen=True)
class Field:
    """A field's input processor, and its place in each of GitHub's page layouts and in the API."""

    clean: MapCompose
    react: Json | None = None
    rails: Css | None = None
    api: Json | None = None


class HeaderLoader(ItemLoader):
    """Cleans the values of one record's fields, and keeps the first usable value of each."""

    default_output_processor = TakeFirst()

    def __init__(self, fields: Mapping[str, Field]) -> None:
        super().__init__()
        self.fields = fields

    def get_input_processor(self, field_name: str) -> MapCompose:
        return self.fields[field_name].clean

    def add_react(self, payload: Any) -> None:
        self._add_from(payload, lambda field: field.react)

    def add_rails(self, tree: LexborHTMLParser) -> None:
        self._add_from(tree, lambda field: field.rails)

    def add_api(self, node: Any) -> None:
        self._add_from(node, lambda field: field.api)

    def _add_from(self, source: Any, place_of: Callable[[Field], Json | Css | None]) -> None:
        for name, field in self.fields.items():
            if place := place_of(field):
                # Wrapped, so that a list in the wrong place is rejected as one value.
                self.add_value(name, [place.read(source)])

    def fill(self, record: object) -> None:
        """Set the record's fields that have a value, and leave the others as they are."""
        for name, value in self.load_item().items():
            setattr(record, name, value)


def api_selection(fields: Mapping[str, Field]) -> str:
    """Return the GraphQL that selects every field that the API has."""
    return " ".join(field.api.selection() for field in fields.values() if field.api)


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


def _diff_total(word: str, stats: LexborNode) -> int | None:
    return count_before(word, text_of(stats))


def _shown_number(node: LexborNode) -> int | None:
    return exact_number(full_text(node, "title"))


EXACT_TEXT = MapCompose(dig_text)
TEXT = MapCompose(dig_text, str.strip)
TIME = MapCompose(utc)
COUNT = MapCompose(dig_count)
FLAG = MapCompose(lambda value: value if isinstance(value, bool) else None)

# `react` paths start at the page's `pullRequestsLayoutRoute`.
PULL_FIELDS = {
    "title": Field(
        TEXT,
        react=Json("pullRequest.title"),
        rails=Css("#partial-discussion-header .js-issue-title", title_of),
        api=Json("title"),
    ),
    "state": Field(
        MapCompose(dig_text, pull_status, PULL_STATES.get),
        react=Json("pullRequest.state"),
        api=Json("state"),
    ),
    "draft": Field(FLAG, api=Json("?isDraft")),
    "author": Field(TEXT, react=Json("pullRequest.author.login"), api=Account("author")),
    "author_id": Field(COUNT, api=AccountId("author")),
    "body": Field(MapCompose(dig_text, normalize_newlines), api=Json("body")),
    "base_ref": Field(TEXT, react=Json("pullRequest.baseBranch"), api=Json("baseRefName")),
    "head_ref": Field(TEXT, react=Json("pullRequest.headBranch"), api=Json("headRefName")),
    "head_repo": Field(TEXT, api=Json("headRepository.nameWithOwner")),
    "default_branch": Field(
        TEXT,
        react=Json("repository.defaultBranch"),
        rails=Css("#partial-discussion-header [default-branch]", _default_branch),
    ),
    "created_at": Field(TIME, react=Json("pullRequest.createdTime"), api=Json("createdAt")),
    "closed_at": Field(TIME, react=Json("pullRequest.closedTime"), api=Json("closedAt")),
    "merged_at": Field(TIME, react=Json("pullRequest.mergedTime"), api=Json("mergedAt")),
    "merged_by": Field(TEXT, react=Json("pullRequest.mergedBy"), api=Account("mergedBy")),
    "merge_commit": Field(
        TEXT, react=Json("pullRequest.mergeCommitSha"), api=Json("mergeCommit.oid")
    ),
    "milestone": Field(EXACT_TEXT, api=Json("milestone.title")),
    "commits_count": Field(
        COUNT, react=Json("pullRequest.commitsCount"), api=Json("commits.totalCount")
    ),
    "head_sha": Field(TEXT, react=Json("pullRequest.headSha"), api=Json("headRefOid")),
    "base_sha": Field(TEXT, react=Json("pullRequest.baseSha"), api=Json("?baseRefOid")),
    "additions": Field(
        COUNT, rails=Css("#diffstat .color-fg-success", _shown_number), api=Json("?additions")
    ),
    "deletions": Field(
        COUNT, rails=Css("#diffstat .color-fg-danger", _shown_number), api=Json("?deletions")
    ),
    "changed_files": Field(
        COUNT, rails=Css("#files_tab_counter", _shown_number), api=Json("?changedFiles")
    ),
    "updated_at": Field(TIME, api=Json("updatedAt")),
    "association": Field(MapCompose(dig_text, str.lower), api=Json("?authorAssociation")),
}

# An issue's page embeds the GraphQL object itself, and `react` paths start there.
ISSUE_FIELDS = {
    "title": Field(EXACT_TEXT, react=Json("title"), api=Json("title")),
    "state": Field(MapCompose(dig_text, _ISSUE_STATES.get), react=Json("state"), api=Json("state")),
    "state_reason": Field(
        MapCompose(dig_text, str.lower), react=Json("stateReason"), api=Json("?stateReason")
    ),
    "author": Field(EXACT_TEXT, react=Account("author"), api=Account("author")),
    "author_id": Field(COUNT, react=AccountId("author"), api=AccountId("author")),
    "body": Field(EXACT_TEXT, react=Json("body"), api=Json("body")),
    "created_at": Field(TIME, react=Json("createdAt"), api=Json("createdAt")),
    "closed_at": Field(TIME, api=Json("closedAt")),
    "milestone": Field(EXACT_TEXT, react=Json("milestone.title"), api=Json("milestone.title")),
}

# `react` paths start at the page's `commitRoute`.
COMMIT_FIELDS = {
    "message": Field(MapCompose(dig_text, str.rstrip, normalize_newlines), api=Json("message")),
    "author": Field(EXACT_TEXT, api=Json("author.user.login")),
    "author_id": Field(COUNT, api=Json("author.user.databaseId")),
    "authored_at": Field(TIME, react=Json("commit.authoredDate"), api=Json("authoredDate")),
    "committed_at": Field(TIME, react=Json("commit.committedDate"), api=Json("committedDate")),
    "files_changed": Field(
        COUNT,
        react=Json("headerInfo.filesChanged"),
        rails=Css(".toc-diff-stats", partial(_diff_total, "changed file")),
        api=Json("?changedFilesIfAvailable"),
    ),
    "additions": Field(
        COUNT,
        react=Json("headerInfo.additions"),
        rails=Css(".toc-diff-stats", partial(_diff_total, "addition")),
        api=Json("?additions"),
    ),
    "deletions": Field(
        COUNT,
        react=Json("headerInfo.deletions"),
        rails=Css(".toc-diff-stats", partial(_diff_total, "deletion")),
        api=Json("?deletions"),
    ),
}
