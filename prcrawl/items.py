"""The records. Table columns, JSON Schemas and the field reference all derive from these types."""

from dataclasses import dataclass, field, fields
from enum import IntEnum, StrEnum, auto
from typing import Annotated, Any, Literal, Self, get_args

from msgspec import Meta as About

Time = Annotated[str, About(extra_json_schema={"format": "date-time"})]
BodyFormat = Literal["markdown", "text"]
Kind = Literal["pull", "issue", "commit"]
Source = Literal["html", "api", "git"]
Zone = Literal["header", "body", "timeline", "sidebar", "chrome"]
LinkRole = Literal["written", "incoming", "site"]
MetaGroup = Literal["page", "opengraph", "twitter", "github", "other"]
LinkKind = Literal[
    "pull", "issue", "commit", "comment", "review", "event", "compare", "file",
    "branch", "label", "milestone", "user", "app", "repo", "site", "external",
]  # fmt: skip
RelationKind = Literal["backport_of", "reverts", "closes", "references", "has_commit", "merged_as"]
Fate = Literal["open", "closed", "merged", "reverted"]
Confidence = Literal["high", "medium"]
Extent = Literal["whole", "part"]

# Raise a number when pages of that kind give a new field or table. Later crawls then read the
# stored ones again, a share in each run. Until then the new field is null, so default it to None.
PARSER_VERSIONS: dict[Kind, int] = {"pull": 5, "issue": 4, "commit": 3}


class Cause(StrEnum):
    """Why a page, or a part of one, was not read. The manual explains each to users."""

    # The site does not offer it to this crawl.
    ROBOTS = auto()
    UNAVAILABLE = auto()
    FORBIDDEN = auto()
    UNLISTED = auto()
    LOGIN = auto()
    # The id has no page of the kind that was asked for.
    NOT_FOUND = auto()
    DELETED = auto()
    LEGAL = auto()
    MOVED = auto()
    ISSUE = auto()
    PULL = auto()
    DISCUSSION = auto()
    # The download failed.
    HTTP = auto()
    NETWORK = auto()
    TIMEOUT = auto()
    TLS = auto()
    TRUNCATED = auto()
    RATE_LIMIT = auto()
    REDIRECT_LOOP = auto()
    OFFSITE = auto()
    IGNORED = auto()
    TOO_LARGE = auto()
    NO_BROWSER = auto()
    BROWSER = auto()
    # The response was not what the parser expects.
    LAYOUT = auto()
    COUNT = auto()
    LOOP = auto()
    API = auto()
    SCHEMA = auto()
    STALE = auto()
    # The cause is on our side.
    STOPPED = auto()
    CLONE = auto()
    SHARD = auto()
    UNFINISHED = auto()
    UNREAD = auto()
    BUG = auto()

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        """Accept any other code, since a user's pipeline may add gaps with causes of its own."""
        if not isinstance(value, str):
            return None
        cause = str.__new__(cls, value)
        cause._name_, cause._value_ = value.upper(), value
        return cause


# A retry cannot fill these gaps, so they are counted but do not fail the run.
EXPECTED_CAUSES = frozenset({Cause.ROBOTS, Cause.UNAVAILABLE, Cause.FORBIDDEN, Cause.UNLISTED})
# The site says that the page is gone or closed to us. On a followed link that is not a failure.
ABSENT_CAUSES = frozenset({Cause.NOT_FOUND, Cause.DELETED, Cause.LEGAL, Cause.LOGIN, Cause.ROBOTS})


def about(description: str) -> About:
    return About(description=description)


@dataclass(slots=True, frozen=True)
class Gap:
    """A part of a page that was not read."""

    part: Annotated[str, about("What is missing, such as `timeline`, `thread` or `commits`.")]
    cause: Annotated[Cause, about("A short code, such as `robots`, `http` or `layout`.")]
    url: Annotated[str, about("Where the part would have come from.")]

    @property
    def is_failure(self) -> bool:
        return self.cause not in EXPECTED_CAUSES


Complete = Annotated[bool, about("True only with no gap, and the page's own counts met.")]
Gaps = Annotated[list[Gap], about("Each part that was not read.")]
Body = Annotated[str | None, about("The text; null when there is none.")]
Format = Annotated[
    BodyFormat | None, about("`markdown` is the source; `text` is taken from the rendered HTML.")
]
Url = Annotated[str, about("Its public URL.")]
Repo = Annotated[str, about("`OWNER/NAME`.")]
Item = Annotated[str, about("Id of the pull request, issue or commit whose page shows it.")]
Position = Annotated[int, about("Order on that page, from 0.")]
Author = Annotated[str | None, about("Login; `name[bot]` for an app, `ghost` if deleted.")]
AccountId = Annotated[
    int | None,
    about("The account's number, which outlasts its login; null if not shown."),
]
ReadFrom = Annotated[Source, about("Whether it was read from pages, the API or a clone.")]
FetchedAt = Annotated[Time | None, about("When it was last read.")]
GoneAt = Annotated[Time | None, about("When it was first found to be gone from the site.")]
Association = Annotated[
    str | None,
    about("The author's tie to the repository when read, such as `member` or `contributor`."),
]
Extra = Annotated[
    dict[str, Any] | None, about("Fields that your own pipeline or spider adds; null with none.")
]


@dataclass(slots=True, kw_only=True)
class Pull:
    """A pull request."""

    id: Annotated[str, about("`OWNER/NAME#NUMBER`.")]
    url: Url
    repo: Repo
    number: Annotated[int, about("Its number.")]
    title: Annotated[str | None, about("Its title.")] = None
    state: Annotated[Literal["open", "closed", "merged"] | None, about("A draft is open.")] = None
    draft: Annotated[bool | None, about("Whether it is an open draft.")] = None
    author: Author = None
    body: Body = None
    body_format: Format = None
    base_ref: Annotated[str | None, about("The branch that it merges into.")] = None
    head_ref: Annotated[str | None, about("The branch that it comes from.")] = None
    head_repo: Annotated[str | None, about("That branch's repository; null if deleted.")] = None
    default_branch: Annotated[str | None, about("The repository's default branch.")] = None
    created_at: Annotated[Time | None, about("When it was opened.")] = None
    closed_at: Annotated[Time | None, about("When it was closed or merged.")] = None
    merged_at: Annotated[Time | None, about("When it was merged.")] = None
    merged_by: Annotated[str | None, about("Who merged it.")] = None
    merge_commit: Annotated[str | None, about("SHA that it was merged as.")] = None
    labels: Annotated[list[str], about("Current labels.")] = field(default_factory=list)
    milestone: Annotated[str | None, about("Current name of its milestone.")] = None
    assignees: Annotated[list[str], about("Logins.")] = field(default_factory=list)
    reviewers: Annotated[list[str], about("Who reviewed or is asked to.")] = field(
        default_factory=list
    )
    commits: Annotated[list[str], about("SHAs, in page order.")] = field(default_factory=list)
    commits_count: Annotated[int | None, about("How many commits GitHub says it has.")] = None
    closes: Annotated[
        list[str] | None, about("Ids of the issues that GitHub links it to; null if not shown.")
    ] = None
    selected: Annotated[bool, about("False if it was only followed.")] = False
    complete: Complete = False
    gaps: Gaps = field(default_factory=list)
    source: ReadFrom = "html"
    fetched_at: FetchedAt = None
    base_sha: Annotated[str | None, about("The commit that its changes are compared with.")] = None
    head_sha: Annotated[str | None, about("Its last commit.")] = None
    additions: Annotated[int | None, about("Lines added.")] = None
    deletions: Annotated[int | None, about("Lines removed.")] = None
    changed_files: Annotated[int | None, about("Files that it changes.")] = None
    landed_as: Annotated[
        str | None, about("SHA of the commit that carried it, if GitHub shows it as closed.")
    ] = None
    landings_complete: Annotated[
        bool | None,
        about("True if the clone could tell where it landed. Null without `git`."),
    ] = None
    updated_at: Annotated[Time | None, about("When GitHub says that it last changed.")] = None
    association: Association = None
    extra: Extra = None
    author_id: AccountId = None
    gone_at: GoneAt = None


@dataclass(slots=True, kw_only=True)
class Issue:
    """An issue that was followed."""

    id: Annotated[str, about("`OWNER/NAME#NUMBER`.")]
    url: Url
    repo: Repo
    number: Annotated[int, about("Its number.")]
    title: Annotated[str | None, about("Its title.")] = None
    state: Annotated[Literal["open", "closed"] | None, about("Its state.")] = None
    state_reason: Annotated[str | None, about("Why it was closed, such as `completed`.")] = None
    author: Author = None
    body: Body = None
    labels: Annotated[list[str], about("Current labels.")] = field(default_factory=list)
    created_at: Annotated[Time | None, about("When it was opened.")] = None
    closed_by: Annotated[list[str], about("Ids of the pull requests linked as closing it.")] = (
        field(default_factory=list)
    )
    complete: Complete = False
    gaps: Gaps = field(default_factory=list)
    source: ReadFrom = "html"
    fetched_at: FetchedAt = None
    closed_at: Annotated[Time | None, about("When it was closed; null while it is open.")] = None
    assignees: Annotated[list[str] | None, about("Logins.")] = None
    milestone: Annotated[str | None, about("Current name of its milestone.")] = None
    extra: Extra = None
    author_id: AccountId = None
    gone_at: GoneAt = None


@dataclass(slots=True, kw_only=True)
class Commit:
    """A commit. One known only from a timeline has a null `fetched_at` and no page fields."""

    id: Annotated[str, about("`OWNER/NAME@SHA`.")]
    url: Url
    repo: Repo
    sha: Annotated[str, about("Its full SHA.")]
    message: Annotated[str | None, about("The whole message.")] = None
    author: Annotated[str | None, about("Login of its first author, if they have one.")] = None
    authored_at: Annotated[Time | None, about("When it was written.")] = None
    committed_at: Annotated[Time | None, about("When it was committed.")] = None
    parents: Annotated[list[str] | None, about("SHAs of its parents.")] = None
    files_changed: Annotated[int | None, about("Files that it changes.")] = None
    additions: Annotated[int | None, about("Lines added.")] = None
    deletions: Annotated[int | None, about("Lines removed.")] = None
    branches: Annotated[
        list[str] | None, about("Branches that hold it; asked for backports and reverts only.")
    ] = None
    pulls: Annotated[
        list[str] | None, about("Ids of the pull requests that brought it to those branches.")
    ] = None
    default_branch: Annotated[str | None, about("The default branch, if among those.")] = None
    complete: Annotated[bool, about("True if its own page was read, with no gap.")] = False
    gaps: Gaps = field(default_factory=list)
    source: ReadFrom = "html"
    fetched_at: FetchedAt = None
    extra: Extra = None
    author_id: AccountId = None
    gone_at: GoneAt = None


@dataclass(slots=True, kw_only=True)
class Event:
    """A timeline row, comment, review or review comment.

    A row that names several labels, people or references gives one event for each.
    """

    item: Item = ""
    position: Position = 0
    kind: Annotated[str, about("The REST API's event name with underscores, or `unknown`.")]
    actor: Author = None
    at: Annotated[Time | None, about("When it happened.")] = None
    anchor: Annotated[str | None, about("URL fragment of the row, without `#`.")] = None
    body: Annotated[str | None, about("A comment's text, or a commit's message.")] = None
    body_format: Format = None
    target: Annotated[str | None, about("Id of the commit, pull request or issue named.")] = None
    title: Annotated[str | None, about("Title of a referring pull request or issue.")] = None
    target_kind: Annotated[
        Literal["pull", "issue", "commit"] | None, about("What `target` is.")
    ] = None
    state: Annotated[
        str | None, about("A review's verdict, or the state of a referring pull request or issue.")
    ] = None
    label: Annotated[str | None, about("The label added or removed.")] = None
    milestone: Annotated[str | None, about("The milestone's name at the time.")] = None
    subject: Annotated[str | None, about("Who was assigned, or asked to review.")] = None
    ref: Annotated[str | None, about("The branch merged into, pushed to or deleted.")] = None
    before: Annotated[str | None, about("SHA, title or base branch before the change.")] = None
    after: Annotated[str | None, about("SHA, title or base branch after the change.")] = None
    times: Annotated[int | None, about("How many force-pushes the row stands for.")] = None
    thread: Annotated[str | None, about("Anchor of the review thread's first comment.")] = None
    path: Annotated[str | None, about("The file that the thread is on.")] = None
    resolved: Annotated[bool | None, about("Whether the thread is resolved.")] = None
    outdated: Annotated[bool | None, about("Whether the thread's lines have changed.")] = None
    text: Annotated[str | None, about("The row's wording, where no field holds it.")] = None
    id: Annotated[str | None, about("`ITEM/KEY`; unique, and the same in later runs.")] = None
    association: Association = None
    edited: Annotated[bool | None, about("Whether a comment or review was edited.")] = None
    reactions: Annotated[int | None, about("How many reactions a comment or review has.")] = None
    review: Annotated[
        str | None, about("Anchor of the review that it is, or that it is a comment of.")
    ] = None
    commit: Annotated[str | None, about("SHA of the commit that was reviewed.")] = None
    line: Annotated[
        int | None, about("A review comment's last line now, or at first if it is outdated.")
    ] = None
    side: Annotated[
        Literal["left", "right"] | None, about("`left` for a line of the old file, else `right`.")
    ] = None
    diff_hunk: Annotated[str | None, about("The lines of the diff that lead up to `line`.")] = None
    actor_id: AccountId = None


@dataclass(slots=True, kw_only=True)
class Link:
    """A link on a page. Parsers give `url` as written, and the links pipeline does the rest."""

    item: Item = ""
    position: Position = 0
    url: Annotated[str, about("Absolute and canonical.")]
    text: Annotated[str | None, about("Its text; null if it has none.")] = None
    kind: Annotated[LinkKind, about("What it leads to.")] = "external"
    target: Annotated[str | None, about("Id of the pull request, issue or commit.")] = None
    zone: Annotated[Zone, about("The part of the page that holds it.")] = "chrome"
    role: Annotated[
        LinkRole | None, about("Who put it there: a person, a reference, or the site.")
    ] = None
    event: Annotated[
        int | None, about("`position` of the event that holds it; null outside the timeline.")
    ] = None
    host: Annotated[str | None, about("The host that it leads to.")] = None
    repo: Annotated[str | None, about("`OWNER/NAME`, if it leads into a repository.")] = None


@dataclass(slots=True, kw_only=True)
class Meta:
    """A meta tag, or the page's title under the name `title`."""

    item: Item = ""
    name: Annotated[str, about("The tag's `name`, `property` or `http-equiv`.")]
    content: Annotated[str, about("Its value.")]
    group: Annotated[MetaGroup, about("The family that the name belongs to.")] = "other"


@dataclass(slots=True, kw_only=True)
class File:
    """A file that a pull request changes."""

    item: Item = ""
    path: Annotated[str, about("Its path after the change, or before it if it was removed.")]
    old_path: Annotated[str | None, about("Its path before a rename or copy.")] = None
    change: Annotated[
        Literal["added", "modified", "removed", "renamed", "copied", "changed"],
        about("What happened to it. `changed` means that its type changed, as to a link."),
    ]
    additions: Annotated[int | None, about("Lines added; 0 for a binary file.")] = None
    deletions: Annotated[int | None, about("Lines removed; 0 for a binary file.")] = None


@dataclass(slots=True, kw_only=True)
class Landing:
    """A long-lived branch that holds a pull request's change, as a clone shows it."""

    item: Item = ""
    branch: Annotated[str, about("The branch's name on the site.")]
    commits: Annotated[list[str], about("SHAs that carry the change there, oldest first.")]
    how: Annotated[str, about("`merged`, `ancestor`, or the name of the rule that matched a copy.")]
    extent: Annotated[Extent, about("Whether the branch has all of the change.")] = "whole"
    reverted: Annotated[bool, about("Whether a revert of all of it is in effect there.")] = False
    first_tag: Annotated[
        str | None, about("The earliest tag of any kind on the branch that holds the change.")
    ] = None
    confidence: Annotated[Confidence, about("`medium` if only a weak match shows the copy.")] = (
        "high"
    )
    reverted_by: Annotated[
        list[str], about("SHAs of the reverts of all or part of it that are in effect there.")
    ] = field(default_factory=list)
    evidence: Annotated[str | None, about("The words or values that matched, for a copy.")] = None
    first_release: Annotated[
        str | None,
        about("The branch's first final release with it, in the family of tags for its files."),
    ] = None


@dataclass(slots=True, frozen=True, order=True)
class Evidence:
    """Where a relation is stated."""

    url: Annotated[str, about("The page, with the row's anchor if it has one.")]
    text: Annotated[str, about("The words that state it.")]
    rule: Annotated[str, about("Name of the rule that read them.")]


@dataclass(slots=True, kw_only=True)
class Relation:
    """A typed edge. There is one row however many pages state it."""

    source: Annotated[str, about("Id of the pull request, issue or commit that acts.")]
    relation: Annotated[RelationKind, about("What it does to the target.")]
    target: Annotated[str, about("Id of what it acts on.")]
    branch: Annotated[str | None, about("Where a backport, revert or merge lands.")] = None
    confidence: Annotated[Confidence, about("`high` if stated, `medium` if inferred.")] = "high"
    state: Annotated[
        Fate | None,
        about("What became of a backport or revert. A revert that is `reverted` restores."),
    ] = None
    inherited: Annotated[bool, about("A backport only repeats it from its original.")] = False
    evidence: Annotated[list[Evidence], about("Every statement of it.")] = field(
        default_factory=list
    )
    extent: Annotated[
        Extent | None, about("Whether a backport or revert is of all of its target, or of a part.")
    ] = None


Record = Pull | Issue | Commit


class Role(IntEnum):
    """Why a page is stored.

    A page that was only `SEEN` did not match the arguments. It is in no table, and is kept so that
    a later crawl which does want it needs no request.
    """

    SEEN = 0
    FOLLOWED = 1
    SELECTED = 2


# Marks a field of `Page` as a table of rows, which gets its own file, schema and exports.
_TABLE = {"is_table": True}


@dataclass(slots=True, kw_only=True, repr=False)
class Page:
    """The Scrapy item: one pull request, issue or commit, with the rows that belong to it.

    The rows are nested because Scrapy spends time on every separate item.
    """

    record: Record
    events: list[Event] = field(default_factory=list, metadata=_TABLE)
    links: list[Link] = field(default_factory=list, metadata=_TABLE)
    meta: list[Meta] = field(default_factory=list, metadata=_TABLE)
    files: list[File] = field(default_factory=list, metadata=_TABLE)
    landings: list[Landing] = field(default_factory=list, metadata=_TABLE)
    # A pull request's own commits as a clone has them, which says more than their timeline rows.
    commits: list[Commit] = field(default_factory=list)
    # The relations that this page states. The store joins them with those of other pages.
    relations: list[Relation] = field(default_factory=list)
    role: Role = Role.SELECTED
    # GitHub's update time and timeline length. A later run compares them to notice a change.
    updated_at: str | None = None
    timeline_count: int | None = None
    # GitHub's number for the repository that served it, which shows when another took its name.
    repository_id: int | None = None
    # Set on a page that comes from the store. None means that today's parser read it.
    parser_version: int | None = None

    def __repr__(self) -> str:
        return f"<Page {self.record.id}>"


KINDS: dict[type, Kind] = {Pull: "pull", Issue: "issue", Commit: "commit"}
ROW_TABLES: dict[str, type] = {
    each.name: get_args(each.type)[0] for each in fields(Page) if each.metadata == _TABLE
}
TABLES: dict[str, type] = {
    "pulls": Pull,
    "events": Event,
    "commits": Commit,
    "issues": Issue,
    **ROW_TABLES,
    "relations": Relation,
}
