"""The records. Table columns, JSON Schemas and the field reference all derive from these types.

The line under a field, or else under the name of its type, is its description there.
"""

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


@dataclass(slots=True, frozen=True)
class Gap:
    """A part of a page that was not read."""

    part: str
    """What is missing, such as `timeline`, `thread` or `commits`."""
    cause: Cause
    """A short code, such as `robots`, `http` or `layout`."""
    url: str
    """Where the part would have come from."""

    @property
    def is_failure(self) -> bool:
        return self.cause not in EXPECTED_CAUSES


Complete = bool
"""True only with no gap, and the page's own counts met."""
Gaps = list[Gap]
"""Each part that was not read."""
Body = str | None
"""The text; null when there is none."""
Format = BodyFormat | None
"""`markdown` is the source; `text` is taken from the rendered HTML."""
Url = str
"""Its public URL."""
Repo = str
"""`OWNER/NAME`."""
Item = str
"""Id of the pull request, issue or commit whose page shows it."""
Position = int
"""Order on that page, from 0."""
Author = str | None
"""Login; `name[bot]` for an app, `ghost` if deleted."""
AccountId = int | None
"""The account's number, which outlasts its login; null if not shown."""
ReadFrom = Source
"""Whether it was read from pages, the API or a clone."""
FetchedAt = Time | None
"""When it was last read."""
GoneAt = Time | None
"""When it was first found to be gone from the site."""
Association = str | None
"""The author's tie to the repository when read, such as `member` or `contributor`."""
Extra = dict[str, Any] | None
"""Fields that your own pipeline or spider adds; null with none."""


@dataclass(slots=True, kw_only=True)
class Pull:
    """A pull request."""

    id: str
    """`OWNER/NAME#NUMBER`."""
    url: Url
    repo: Repo
    number: int
    """Its number."""
    title: str | None = None
    """Its title."""
    state: Literal["open", "closed", "merged"] | None = None
    """A draft is open."""
    draft: bool | None = None
    """Whether it is an open draft."""
    author: Author = None
    body: Body = None
    body_format: Format = None
    base_ref: str | None = None
    """The branch that it merges into."""
    head_ref: str | None = None
    """The branch that it comes from."""
    head_repo: str | None = None
    """That branch's repository; null if deleted."""
    default_branch: str | None = None
    """The repository's default branch."""
    created_at: Time | None = None
    """When it was opened."""
    closed_at: Time | None = None
    """When it was closed or merged."""
    merged_at: Time | None = None
    """When it was merged."""
    merged_by: str | None = None
    """Who merged it."""
    merge_commit: str | None = None
    """SHA that it was merged as."""
    labels: list[str] = field(default_factory=list)
    """Current labels."""
    milestone: str | None = None
    """Current name of its milestone."""
    assignees: list[str] = field(default_factory=list)
    """Logins."""
    reviewers: list[str] = field(default_factory=list)
    """Who reviewed or is asked to."""
    commits: list[str] = field(default_factory=list)
    """SHAs, in page order."""
    commits_count: int | None = None
    """How many commits GitHub says it has."""
    closes: list[str] | None = None
    """Ids of the issues that GitHub links it to; null if not shown."""
    selected: bool = False
    """False if it was only followed."""
    complete: Complete = False
    gaps: Gaps = field(default_factory=list)
    source: ReadFrom = "html"
    fetched_at: FetchedAt = None
    base_sha: str | None = None
    """The commit that its changes are compared with."""
    head_sha: str | None = None
    """Its last commit."""
    additions: int | None = None
    """Lines added."""
    deletions: int | None = None
    """Lines removed."""
    changed_files: int | None = None
    """Files that it changes."""
    landed_as: str | None = None
    """SHA of the commit that carried it, if GitHub shows it as closed."""
    landings_complete: bool | None = None
    """True if the clone could tell where it landed. Null without `git`."""
    updated_at: Time | None = None
    """When GitHub says that it last changed."""
    association: Association = None
    extra: Extra = None
    author_id: AccountId = None
    gone_at: GoneAt = None


@dataclass(slots=True, kw_only=True)
class Issue:
    """An issue that was followed."""

    id: str
    """`OWNER/NAME#NUMBER`."""
    url: Url
    repo: Repo
    number: int
    """Its number."""
    title: str | None = None
    """Its title."""
    state: Literal["open", "closed"] | None = None
    """Its state."""
    state_reason: str | None = None
    """Why it was closed, such as `completed`."""
    author: Author = None
    body: Body = None
    labels: list[str] = field(default_factory=list)
    """Current labels."""
    created_at: Time | None = None
    """When it was opened."""
    closed_by: list[str] = field(default_factory=list)
    """Ids of the pull requests linked as closing it."""
    complete: Complete = False
    gaps: Gaps = field(default_factory=list)
    source: ReadFrom = "html"
    fetched_at: FetchedAt = None
    closed_at: Time | None = None
    """When it was closed; null while it is open."""
    assignees: list[str] | None = None
    """Logins."""
    milestone: str | None = None
    """Current name of its milestone."""
    extra: Extra = None
    author_id: AccountId = None
    gone_at: GoneAt = None


@dataclass(slots=True, kw_only=True)
class Commit:
    """A commit. One known only from a timeline has a null `fetched_at` and no page fields."""

    id: str
    """`OWNER/NAME@SHA`."""
    url: Url
    repo: Repo
    sha: str
    """Its full SHA."""
    message: str | None = None
    """The whole message."""
    author: str | None = None
    """Login of its first author, if they have one."""
    authored_at: Time | None = None
    """When it was written."""
    committed_at: Time | None = None
    """When it was committed."""
    parents: list[str] | None = None
    """SHAs of its parents."""
    files_changed: int | None = None
    """Files that it changes."""
    additions: int | None = None
    """Lines added."""
    deletions: int | None = None
    """Lines removed."""
    branches: list[str] | None = None
    """Branches that hold it; asked for backports and reverts only."""
    pulls: list[str] | None = None
    """Ids of the pull requests that brought it to those branches."""
    default_branch: str | None = None
    """The default branch, if among those."""
    complete: bool = False
    """True if its own page was read, with no gap."""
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
    kind: str
    """The REST API's event name with underscores, or `unknown`."""
    actor: Author = None
    at: Time | None = None
    """When it happened."""
    anchor: str | None = None
    """URL fragment of the row, without `#`."""
    body: str | None = None
    """A comment's text, or a commit's message."""
    body_format: Format = None
    target: str | None = None
    """Id of the commit, pull request or issue named."""
    title: str | None = None
    """Title of a referring pull request or issue."""
    target_kind: Literal["pull", "issue", "commit"] | None = None
    """What `target` is."""
    state: str | None = None
    """A review's verdict, or the state of a referring pull request or issue."""
    label: str | None = None
    """The label added or removed."""
    milestone: str | None = None
    """The milestone's name at the time."""
    subject: str | None = None
    """Who was assigned, or asked to review."""
    ref: str | None = None
    """The branch merged into, pushed to or deleted."""
    before: str | None = None
    """SHA, title or base branch before the change."""
    after: str | None = None
    """SHA, title or base branch after the change."""
    times: int | None = None
    """How many force-pushes the row stands for."""
    thread: str | None = None
    """Anchor of the review thread's first comment."""
    path: str | None = None
    """The file that the thread is on."""
    resolved: bool | None = None
    """Whether the thread is resolved."""
    outdated: bool | None = None
    """Whether the thread's lines have changed."""
    text: str | None = None
    """The row's wording, where no field holds it."""
    id: str | None = None
    """`ITEM/KEY`; unique, and the same in later runs."""
    association: Association = None
    edited: bool | None = None
    """Whether a comment or review was edited."""
    reactions: int | None = None
    """How many reactions a comment or review has."""
    review: str | None = None
    """Anchor of the review that it is, or that it is a comment of."""
    commit: str | None = None
    """SHA of the commit that was reviewed."""
    line: int | None = None
    """A review comment's last line now, or at first if it is outdated."""
    side: Literal["left", "right"] | None = None
    """`left` for a line of the old file, else `right`."""
    diff_hunk: str | None = None
    """The lines of the diff that lead up to `line`."""
    actor_id: AccountId = None


@dataclass(slots=True, kw_only=True)
class Link:
    """A link on a page. Parsers give `url` as written, and the links pipeline does the rest."""

    item: Item = ""
    position: Position = 0
    url: str
    """Absolute and canonical."""
    text: str | None = None
    """Its text; null if it has none."""
    kind: LinkKind = "external"
    """What it leads to."""
    target: str | None = None
    """Id of the pull request, issue or commit."""
    zone: Zone = "chrome"
    """The part of the page that holds it."""
    role: LinkRole | None = None
    """Who put it there: a person, a reference, or the site."""
    event: int | None = None
    """`position` of the event that holds it; null outside the timeline."""
    host: str | None = None
    """The host that it leads to."""
    repo: str | None = None
    """`OWNER/NAME`, if it leads into a repository."""


@dataclass(slots=True, kw_only=True)
class Meta:
    """A meta tag, or the page's title under the name `title`."""

    item: Item = ""
    name: str
    """The tag's `name`, `property` or `http-equiv`."""
    content: str
    """Its value."""
    group: MetaGroup = "other"
    """The family that the name belongs to."""


@dataclass(slots=True, kw_only=True)
class File:
    """A file that a pull request changes."""

    item: Item = ""
    path: str
    """Its path after the change, or before it if it was removed."""
    old_path: str | None = None
    """Its path before a rename or copy."""
    change: Literal["added", "modified", "removed", "renamed", "copied", "changed"]
    """What happened to it. `changed` means that its type changed, as to a link."""
    additions: int | None = None
    """Lines added; 0 for a binary file."""
    deletions: int | None = None
    """Lines removed; 0 for a binary file."""


@dataclass(slots=True, kw_only=True)
class Landing:
    """A long-lived branch that holds a pull request's change, as a clone shows it."""

    item: Item = ""
    branch: str
    """The branch's name on the site."""
    commits: list[str]
    """SHAs that carry the change there, oldest first."""
    how: str
    """`merged`, `ancestor`, or the name of the rule that matched a copy."""
    extent: Extent = "whole"
    """Whether the branch has all of the change."""
    reverted: bool = False
    """Whether a revert of all of it is in effect there."""
    first_tag: str | None = None
    """The earliest tag of any kind on the branch that holds the change."""
    confidence: Confidence = "high"
    """`medium` if only a weak match shows the copy."""
    reverted_by: list[str] = field(default_factory=list)
    """SHAs of the reverts of all or part of it that are in effect there."""
    evidence: str | None = None
    """The words or values that matched, for a copy."""
    first_release: str | None = None
    """The branch's first final release with it, in the family of tags for its files."""


@dataclass(slots=True, frozen=True, order=True)
class Evidence:
    """Where a relation is stated."""

    url: str
    """The page, with the row's anchor if it has one."""
    text: str
    """The words that state it."""
    rule: str
    """Name of the rule that read them."""


@dataclass(slots=True, kw_only=True)
class Relation:
    """A typed edge. There is one row however many pages state it."""

    source: str
    """Id of the pull request, issue or commit that acts."""
    relation: RelationKind
    """What it does to the target."""
    target: str
    """Id of what it acts on."""
    branch: str | None = None
    """Where a backport, revert or merge lands."""
    confidence: Confidence = "high"
    """`high` if stated, `medium` if inferred."""
    state: Fate | None = None
    """What became of a backport or revert. A revert that is `reverted` restores."""
    inherited: bool = False
    """A backport only repeats it from its original."""
    evidence: list[Evidence] = field(default_factory=list)
    """Every statement of it."""
    extent: Extent | None = None
    """Whether a backport or revert is of all of its target, or of a part."""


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
