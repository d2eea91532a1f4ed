"""The header's fields, from the React payload or from the Rails markup."""

import re
from base64 import b64decode
from typing import Any

from itemloaders import ItemLoader
from itemloaders.processors import MapCompose, TakeFirst
from selectolax.lexbor import LexborHTMLParser, LexborNode

from prcrawl.pages.document import dig, login_of, utc
from prcrawl.pages.prose import title_of
from prcrawl.pages.pull.nodes import attribute, branch_of, number_in, time_in
from prcrawl.urls import REPO_PATTERN

# Every healthy header has these. The head is not among them, since its fork may be gone.
REQUIRED_FIELDS = frozenset({"title", "state", "draft", "base_ref", "commits_count"})

_STATES = {
    "open": "open",
    "draft": "open",
    "queued": "open",
    "closed": "closed",
    "merged": "merged",
}
_REPO_AND_BRANCH = re.compile(rf"({REPO_PATTERN}):(.+)", re.ASCII)
_REACT_FIELDS = {
    "title": "title",
    "state": "state",
    "base_ref": "baseBranch",
    "head_ref": "headBranch",
    "commits_count": "commitsCount",
    "created_at": "createdTime",
    "closed_at": "closedTime",
    "merged_at": "mergedTime",
    "merged_by": "mergedBy",
    "merge_commit": "mergeCommitSha",
}


def _text(value: object) -> str | None:
    return value.strip() if isinstance(value, str) else None


def _status(value: object) -> str:
    """`Status: Open`, `pullOpened` and `OPEN` all give `open`."""
    status = str(value).lower().removeprefix("status: ").removeprefix("pull")
    return "open" if status == "opened" else status


class HeaderLoader(ItemLoader):
    """Takes each field's first usable value. The names are those of `Pull`."""

    default_input_processor = MapCompose(_text)
    default_output_processor = TakeFirst()

    state_in = MapCompose(lambda value: _STATES.get(_status(value)))
    draft_in = MapCompose(lambda value: _status(value) == "draft" if value else None)
    commits_count_in = MapCompose(lambda value: number_in(str(value)))
    created_at_in = closed_at_in = merged_at_in = MapCompose(utc)


def find_header(tree: LexborHTMLParser) -> LexborNode | None:
    return tree.css_first("#partial-discussion-header, react-app header")


def read_header(
    tree: LexborHTMLParser, payloads: list[dict[str, Any]], header: LexborNode | None
) -> dict[str, Any]:
    """The fields that the header states."""
    loader = HeaderLoader()
    routes = (payload.get("pullRequestsLayoutRoute") for payload in payloads)
    if route := next((route for route in routes if dig(route, "pullRequest")), None):
        _add_react(loader, route, tree)
    elif header:
        _add_rails(loader, header, tree)
    fields: dict[str, Any] = loader.load_item()
    if fields.get("state") in ("closed", "merged"):
        fields["draft"] = False
    if fields.get("state") != "merged":
        # Until the merge, GitHub's merge commit is only a trial.
        fields.pop("merge_commit", None)
    return fields


def _add_react(loader: HeaderLoader, route: object, tree: LexborHTMLParser) -> None:
    pull = dig(route, "pullRequest")
    for field, key in _REACT_FIELDS.items():
        loader.add_value(field, dig(pull, key))
    loader.add_value("author", dig(pull, "author", "login"))
    loader.add_value("default_branch", dig(route, "repository", "defaultBranch"))
    owner, name = dig(pull, "headRepositoryOwnerLogin"), dig(pull, "headRepositoryName")
    if owner and name:
        loader.add_value("head_repo", f"{owner}/{name}")
    # The payload has no draft flag, so only the badge tells.
    badge = tree.css_first('[data-status^="pull"], [data-status="draft"]')
    loader.add_value("draft", attribute(badge, "data-status"))
    if dig(pull, "state") == "DRAFT":
        loader.replace_value("draft", "draft")


def _add_rails(loader: HeaderLoader, header: LexborNode, tree: LexborHTMLParser) -> None:
    if title := header.css_first(".js-issue-title"):
        loader.add_value("title", title_of(title))
    counter = tree.css_first("#commits_tab_counter")
    loader.add_value("commits_count", [attribute(counter, "title"), counter and counter.text()])
    loader.add_value("default_branch", _default_branch(header))

    summary = header.css_first(".gh-header-meta")
    if summary is None:
        return
    status = attribute(summary.css_first(".State[title]"), "title")
    loader.add_value("state", status)
    loader.add_value("draft", status)
    person = login_of(summary.css_first("a.author"))
    if _status(status) == "merged":
        loader.add_value("merged_by", person)
        loader.add_value("merged_at", time_in(summary))
    else:
        loader.add_value("author", person)

    refs = summary.css(".commit-ref")
    # Only their order tells the two apart.
    for side, ref in zip(("base", "head"), refs if len(refs) > 1 else (), strict=False):
        if match := _REPO_AND_BRANCH.fullmatch(attribute(ref, "title")):
            loader.add_value(f"{side}_ref", match[2])
            if side == "head":
                loader.add_value("head_repo", match[1])
        elif " " not in (branch := branch_of(ref)):
            # A deleted fork leaves its branch's name, or the words "unknown repository".
            loader.add_value(f"{side}_ref", branch)


def _default_branch(header: LexborNode) -> str | None:
    encoded = attribute(header.css_first("[default-branch]"), "default-branch")
    try:
        return b64decode(encoded, validate=True).decode()
    except ValueError:
        return None
