"""One pull request's relations, grouped and put into words for the terminal and the report."""

from collections import defaultdict
from dataclasses import dataclass

from prcrawl.items import Evidence, Pull, Record, Relation
from prcrawl.report.words import short
from prcrawl.store.completeness import Completeness
from prcrawl.store.edges import Edges
from prcrawl.store.nodes import Node, Nodes
from prcrawl.urls import commit_id, same_repo

INHERITED = "inherited"
# By relation, and whether the pull request is its source. Stories follow this order.
_HEADINGS = {
    ("closes", True): "Closes",
    ("closes", False): "Closed by",
    ("has_commit", True): "Commits",
    ("merged_as", True): "Merged as",
    ("backport_of", True): "Backport of",
    ("backport_of", False): "Backports",
    ("reverts", True): "Reverts",
    ("reverts", False): "Reverts of it",
    (INHERITED, True): "Inherited from its original",
    (INHERITED, False): "Inherited mentions by backports",
    ("references", True): "Refers to",
    ("references", False): "Referred to by",
}
_FATES = {
    "backport_of": {
        "merged": "merged",
        "open": "still open",
        "closed": "abandoned",
        "reverted": "merged, then reverted",
        None: "not known to have landed",
    },
    "reverts": {
        "merged": "in effect",
        "open": "only proposed",
        "closed": "abandoned",
        "reverted": "undone, so the change is restored",
        None: "not known to have landed",
    },
}
_PREPOSITIONS = {"backport_of": "to", "reverts": "on", "merged_as": "into"}
GAP_REASONS = {
    "robots": "robots.txt forbids it",
    "unavailable": "the site gives a visitor no way to load it",
    "http": "the request failed",
    "count": "fewer rows came than the page announced",
    "layout": "the page's layout was not understood",
}


@dataclass(slots=True, frozen=True)
class Tie:
    """The other end of a relation, with where it landed and what became of it."""

    name: str
    node: Node
    notes: list[str]
    evidence: list[Evidence]

    @property
    def is_unread(self) -> bool:
        """A commit is left out: a timeline tells all of it that a story needs."""
        return not self.node.crawled and self.node.kind != "commit"


@dataclass(slots=True, frozen=True)
class Group:
    relation: str
    outgoing: bool
    heading: str
    ties: list[Tie]


@dataclass(slots=True, frozen=True)
class Story:
    pull: Pull
    # Such as "reverted on main by #2792".
    verdicts: list[str]
    # Words to filter by: backport, backported, revert, reverted, restored.
    marks: list[str]
    groups: list[Group]
    # Why there may be a backport or revert that only another page states.
    doubt: str | None


def tell(pull: Pull, edges: Edges, nodes: Nodes, coverage: Completeness) -> Story:
    repo = coverage.repo
    grouped = _grouped(pull, edges.touching(pull.id))
    page_order = {commit_id(pull.repo, sha).lower(): at for at, sha in enumerate(pull.commits)}
    groups = []
    for (relation, outgoing), heading in _HEADINGS.items():
        ties = [_tie(edge, outgoing, nodes, repo) for edge in grouped[relation, outgoing]]
        if relation == "has_commit":
            ties.sort(key=lambda tie: page_order.get(tie.node.id.lower(), len(page_order)))
        else:
            ties.sort(key=lambda tie: (not tie.name.startswith("#"), len(tie.name), tie.name))
        if ties:
            groups.append(Group(relation, outgoing, heading, ties))

    reverts = grouped["reverts", False]
    standing = [edge for edge in reverts if edge.state == "merged"]
    # Reverted anew on the same branch, the change is not restored after all.
    undone = [
        edge
        for edge in reverts
        if edge.state == "reverted" and all(edge.branch != other.branch for other in standing)
    ]
    verdicts = [
        *(f"reverted {_by(edge, repo)}" for edge in standing),
        *(f"restored after being reverted {_by(edge, repo)}" for edge in undone),
    ]
    marks = {
        "backport": grouped["backport_of", True],
        "backported": [edge for edge in grouped["backport_of", False] if edge.state == "merged"],
        "revert": grouped["reverts", True],
        "reverted": standing,
        "restored": undone,
    }
    found = [mark for mark, why in marks.items() if why]
    return Story(pull, verdicts, found, groups, _doubt(pull, coverage))


def _grouped(pull: Pull, touching: list[Relation]) -> dict[tuple[str, bool], list[Relation]]:
    """Without the references that a more telling relation already accounts for."""
    accounted = set()
    for edge in touching:
        source, target = edge.source.lower(), edge.target.lower()
        if edge.relation != "references":
            accounted.add((source, target))
        if edge.relation in ("has_commit", "merged_as"):
            accounted.add((target, source))
    grouped = defaultdict(list)
    for edge in touching:
        source, target = edge.source.lower(), edge.target.lower()
        if edge.relation != "references" or (source, target) not in accounted:
            relation = INHERITED if edge.inherited else edge.relation
            grouped[relation, source == pull.id.lower()].append(edge)
    return grouped


def _doubt(pull: Pull, coverage: Completeness) -> str | None:
    is_own = same_repo(pull.repo, coverage.repo)
    why = coverage.doubt_above(pull.number) if is_own else f"{pull.repo} was not crawled"
    return why and f"A later backport or revert may be missing: {why}."


def _by(edge: Relation, repo: str) -> str:
    branch = f"on {edge.branch} " if edge.branch else ""
    return f"{branch}by {short(edge.source, repo)}"


def _tie(edge: Relation, outgoing: bool, nodes: Nodes, repo: str) -> Tie:
    node = nodes[edge.target if outgoing else edge.source]
    notes = []
    # An inherited edge's branch and state are the backport's, and would read as a second revert.
    if edge.inherited:
        notes.append("only repeats its original's wording")
    else:
        if edge.branch and edge.relation in _PREPOSITIONS:
            notes.append(f"{_PREPOSITIONS[edge.relation]} {edge.branch}")
        if edge.relation in _FATES:
            notes.append(_FATES[edge.relation][edge.state])
    if edge.confidence != "high":
        notes.append("inferred")
    return Tie(short(node.id, repo), node, notes, edge.evidence)


def gap_lines(record: Record) -> list[tuple[str, str | None]]:
    """Each part that was not read, in words, with where it would have come from."""
    lines: list[tuple[str, str | None]] = [
        (f"{gap.part} not read: {gap_reason(gap.cause)}", gap.url) for gap in record.gaps
    ]
    if not lines and not record.complete:
        lines.append(("the page's own counts disagree with what was read", None))
    return lines


def gap_reason(cause: str) -> str:
    return f"{GAP_REASONS[cause]} ({cause})" if cause in GAP_REASONS else f"cause {cause}"
