"""One pull request's story: its relations in words, for the report and as the tree of `show`."""

from collections import defaultdict
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import TextIO

from msgspec import Struct
from rich.text import Text
from rich.tree import Tree

from prcrawl.changes.holding import Changes
from prcrawl.changes.matrix import Row
from prcrawl.changes.shipped import Shipped
from prcrawl.items import Pull, Relation
from prcrawl.report.gaps import gap_lines
from prcrawl.report.terminal import print_rich, styled
from prcrawl.store.nodes import Node, Nodes
from prcrawl.urls import commit_id, same_repo
from prcrawl.words import listed, short_id

# The group for what a backport states only because it copied its original's text.
INHERITED = "inherited"
# The key is the relation and whether the pull request is its source. Groups come in this order.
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
_STATE_NOTES = {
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
# Their evidence only repeats the relation, as "commit-row: its title" does.
_ROUTINE_RELATIONS = ("has_commit", "merged_as", "references", INHERITED)
_MARKS = (
    "backport", "backported", "partly backported",
    "revert", "reverted", "partly reverted", "restored",
)  # fmt: skip
_OWN_NAMES = {"backport_of": "this backport", "reverts": "this revert"}
# By a pattern for a rule's name: where the rule finds its evidence. The first match counts.
_RULE_MEANINGS = {
    "merge": "GitHub names this commit as the merge.",
    "commit-row": "The timeline lists this commit.",
    "linked-*": "GitHub links the issue to the pull request that closes it.",
    "closed-by": "The timeline says that this closed it.",
    "closing-*": "A keyword such as “Fixes” names the issue.",
    "*-reference": "The timeline shows that one mentions the other.",
    "*-link": "Someone wrote a link to it.",
    "kept-number": "A commit's subject still ends in the number of its original.",
    "git-patch-id": "In the clone, a commit adds and removes the same lines.",
    "git-similar-patch": "In the clone, a commit adds and removes most of the same lines.",
    "git-author-date-subject": "In the clone, a commit has the same author, date and subject.",
    "git-*": "A commit in the clone shows it, by its message or its lines.",
    "*-title": "A title says so.",
    "*-branch": "The name of a branch says so.",
    "*-trailer": "A line in a fixed form, such as git's “cherry picked from”, says so.",
    "*-created": "A bot's comment reports the backport.",
    "*": "The quoted words of a title, description, comment or commit message say so.",
}


class Neighbour(Struct):
    """The item at the other end of a relation, with notes on its branch and state."""

    name: str
    node: Node
    notes: list[str]
    edge: Relation
    # If the story is the backport's or the revert's: its own state, as in "this revert: abandoned".
    own_state: str | None

    @property
    def is_unread(self) -> bool:
        """Whether to mark it as not crawled. A commit never is, since its timeline row suffices."""
        return not self.node.crawled and self.node.kind != "commit"


class Group(Struct):
    """The relations of one kind and direction, such as "Backport of"."""

    relation: str
    outgoing: bool
    heading: str
    neighbours: list[Neighbour]


class Story(Struct):
    """Everything that a view says about one pull request."""

    pull: Pull
    groups: list[Group]
    # Set if a page that was not read could state a later backport or revert.
    warning: str | None
    # Such as "reverted on main by #2792".
    verdicts: list[str]
    # Each backport's branch, and words such as "backported to 1.x by #992".
    backports: list[tuple[str | None, str]]
    # Words to filter by, such as "backported" or "partly reverted".
    marks: list[str]

    def targets(self, relation: str) -> list[Neighbour]:
        """Return the other ends of the relations of this kind that start at the pull request."""
        for group in self.groups:
            if group.relation == relation and group.outgoing:
                return group.neighbours
        return []


def build_story(pull: Pull, changes: Changes, nodes: Nodes) -> Story:
    repo = changes.repo
    grouped = _grouped(pull, changes.edges.touching(pull.id))
    groups = []
    for (relation, outgoing), heading in _HEADINGS.items():
        if edges := grouped[relation, outgoing]:
            neighbours = [_neighbour(edge, outgoing, nodes, repo) for edge in edges]
            _sort(neighbours, relation, pull)
            groups.append(Group(relation, outgoing, heading, neighbours))

    marks = set()
    if grouped["backport_of", True]:
        marks.add("backport")
    if grouped["reverts", True]:
        marks.add("revert")

    backports = []
    for edge in grouped["backport_of", False]:
        name, branch = short_id(edge.source, repo), edge.branch or "an unknown branch"
        if edge.state == "merged":
            marks.add(f"{_partly(edge)}backported")
            words = f"{_partly(edge)}backported to {branch} by {name}"
        else:
            words = f"backport {name} to {branch}: {_STATE_NOTES['backport_of'][edge.state]}"
        backports.append((edge.branch, words))

    verdicts = []
    reverted_on = set()
    reverts = grouped["reverts", False]
    for edge in sorted(reverts, key=lambda edge: edge.extent == "part"):
        if edge.state == "merged":
            reverted_on.add(edge.branch)
            marks.add(f"{_partly(edge)}reverted")
            verdicts.append(_reverted_by(edge, repo))
    for edge in reverts:
        if edge.state == "reverted" and edge.branch not in reverted_on:
            marks.add("restored")
            verdicts.append(f"restored after being {_reverted_by(edge, repo)}")

    warning = _warning(pull, changes)
    return Story(pull, groups, warning, verdicts, backports, sorted(marks, key=_MARKS.index))


def _sort(neighbours: list[Neighbour], relation: str, pull: Pull) -> None:
    """Put commits in the page's order, and the rest by name, with bare numbers first."""
    if relation != "has_commit":
        neighbours.sort(key=lambda end: (end.name[0] != "#", len(end.name), end.name))
        return
    places = {commit_id(pull.repo, sha).lower(): at for at, sha in enumerate(pull.commits)}
    neighbours.sort(key=lambda commit: places.get(commit.node.id.lower(), len(places)))


def shipped_heading(shipped: Shipped) -> str:
    """Return the words that go before the sentence of `prcrawl shipped`."""
    if any(here.first_release for here in shipped.branches):
        return "Shipped:"
    if shipped.doubts:
        return "No release is known:"
    return "Not released:"


def rule_meaning(rule: str) -> str:
    return next(words for pattern, words in _RULE_MEANINGS.items() if fnmatchcase(rule, pattern))


def _partly(edge: Relation) -> str:
    return "partly " if edge.extent == "part" else ""


def _grouped(pull: Pull, touching: list[Relation]) -> dict[tuple[str, bool], list[Relation]]:
    """Group by relation and direction, dropping references that another relation implies."""
    implied = set()
    for edge in touching:
        source, target = edge.source.lower(), edge.target.lower()
        if edge.relation != "references":
            implied.add((source, target))
        if edge.relation in ("has_commit", "merged_as"):
            implied.add((target, source))
    grouped = defaultdict(list)
    for edge in touching:
        source, target = edge.source.lower(), edge.target.lower()
        if edge.relation != "references" or (source, target) not in implied:
            relation = INHERITED if edge.inherited else edge.relation
            grouped[relation, source == pull.id.lower()].append(edge)
    return grouped


def _warning(pull: Pull, changes: Changes) -> str | None:
    why: str | None = f"{pull.repo} was not crawled"
    if same_repo(pull.repo, changes.repo):
        why = changes.trust.doubts.hiding_copies(pull.number)
    return why and f"A later backport or revert may be missing: {why}."


def _reverted_by(edge: Relation, repo: str) -> str:
    branch = f"on {edge.branch} " if edge.branch else ""
    return f"{_partly(edge)}reverted {branch}by {short_id(edge.source, repo)}"


def _neighbour(edge: Relation, outgoing: bool, nodes: Nodes, repo: str) -> Neighbour:
    node = nodes[edge.target if outgoing else edge.source]
    notes = list(_notes(edge))
    own_state = None
    # An edge has the branch and state of its source, so they must not stand beside its target.
    if outgoing and edge.relation in _OWN_NAMES and not edge.inherited:
        own_state = f"{_OWN_NAMES[edge.relation]}: {', '.join(notes)}"
        notes = []
        if (edge.relation, edge.state) == ("reverts", "merged"):
            notes.append(f"{_partly(edge)}reverted")
        elif node.state:
            notes.append(node.state)
    if edge.confidence != "high":
        notes.append("inferred")
    return Neighbour(short_id(node.id, repo), node, notes, edge, own_state)


def _notes(edge: Relation) -> Iterator[str]:
    # An inherited edge has the backport's branch and state, which would suggest a second revert.
    if edge.inherited:
        yield "only repeats its original's wording"
        return
    if edge.branch and edge.relation in _PREPOSITIONS:
        yield f"{_PREPOSITIONS[edge.relation]} {edge.branch}"
    if edge.relation in _STATE_NOTES:
        yield _STATE_NOTES[edge.relation][edge.state]
    if edge.extent == "part":
        yield "only a part"


_STATE_STYLES: dict[str | None, str] = {"open": "green", "merged": "magenta", "closed": "red"}


def print_story(
    story: Story, shipped: Shipped, row: Row, file: TextIO, *, verbose: bool = False
) -> None:
    """Print the state, releases, backports and reverts first, and then the tree of relations."""
    print_rich(file, *_head(story, shipped, row), "", _tree(story, verbose))


def _head(story: Story, shipped: Shipped, row: Row) -> Iterator[Text]:
    pull = story.pull
    yield _line((pull.id, "bold cyan"), (pull.title, "bold"))
    yield _sentence(_state(story), _STATE_STYLES.get(pull.state, ""))
    for verdict in story.verdicts:
        yield _sentence(verdict, "bold yellow")
    if originals := story.targets("backport_of"):
        yield styled(f"A backport of {listed(map(_original_name, originals))}.")

    told: set[str | None] = set()
    is_proposed = all(here.status == "open" for here in shipped.branches)
    # Without a clone's tags, `shipped` could only repeat the state and the backports.
    if shipped.as_of and (pull.state == "merged" or not is_proposed):
        told = {here.branch for here in shipped.branches if here.has_all}
        advice = shipped.command and f"Run `{shipped.command}`."
        yield _line((shipped_heading(shipped), "bold"), (shipped.sentence, ""), (advice, ""))
    for branch, words in story.backports:
        if branch not in told:
            yield _sentence(words)

    for branch, cell in row.cells.items():
        if cell.is_outstanding:
            yield _sentence(f"Needed on {branch} [{cell.status}]: {cell.why}", "bold red")
    if story.warning:
        yield styled(story.warning, "yellow")


def _original_name(original: Neighbour) -> str:
    if original.edge.confidence == "high":
        return original.name
    return f"{original.name} (inferred)"


def _sentence(words: str, style: str = "") -> Text:
    return styled(f"{words[0].upper()}{words[1:].removesuffix('.')}.", style)


def _tree(story: Story, verbose: bool) -> Tree:
    pull = story.pull
    tree = Tree(styled(pull.url, "dim"), guide_style="dim")
    for fact in _facts(pull):
        tree.add(styled(fact))
    for group in story.groups:
        section = tree.add(styled(f"{group.heading} ({len(group.neighbours)})", "bold"))
        for neighbour in group.neighbours:
            leaf = section.add(_neighbour_line(neighbour))
            if verbose or group.relation not in _ROUTINE_RELATIONS:
                _add_evidence(leaf, neighbour, pull, verbose)
    if gaps := gap_lines(pull):
        section = tree.add(styled("Incomplete: parts of its page were not read", "bold yellow"))
        for words, url in gaps:
            section.add(_line((words, "yellow"), (url, "dim")))
    else:
        tree.add("Its page was read in full.")
    return tree


def _state(story: Story) -> str:
    pull = story.pull
    words: str = pull.state or "unknown"
    if pull.state == "closed":
        words = "closed without merging"
        if landed := story.targets("merged_as"):
            words = f"landed as {landed[0].name}, and closed"
    elif pull.draft:
        words = "draft"
    elif pull.state == "merged" and pull.base_ref:
        words += f" into {pull.base_ref}"
    if pull.state != "open" and (ended := pull.merged_at or pull.closed_at):
        words += f" on {ended[:10]}"
    if pull.merged_by:
        words += f" by {pull.merged_by}"
    return words


def _facts(pull: Pull) -> Iterator[str]:
    opened = ""
    if pull.created_at:
        opened += f" on {pull.created_at[:10]}"
    if pull.author:
        opened += f" by {pull.author}"
    if opened:
        yield f"opened{opened}"
    if pull.base_ref:
        yield f"from {pull.head_ref or 'an unknown branch'} into {pull.base_ref}"
    if pull.labels:
        yield f"labels: {', '.join(pull.labels)}"
    if pull.milestone:
        yield f"milestone: {pull.milestone}"
    if pull.fetched_at:
        yield f"as read at {pull.fetched_at}"


def _neighbour_line(neighbour: Neighbour) -> Text:
    node = neighbour.node
    parts: list[tuple[str | None, str]] = [(neighbour.name, "cyan")]
    if neighbour.notes:
        parts.append((f"[{', '.join(neighbour.notes)}]", "yellow"))
    elif node.state:
        parts.append((f"[{node.state}]", _STATE_STYLES.get(node.state, "")))
    parts.append((node.title, ""))
    if neighbour.is_unread:
        parts.append(("(not crawled)", "dim"))
    if neighbour.own_state:
        parts.append((f"({neighbour.own_state})", "yellow"))
    return _line(*parts)


def _add_evidence(leaf: Tree, neighbour: Neighbour, pull: Pull, verbose: bool) -> None:
    shown: set[str] = set()
    for evidence in neighbour.edge.evidence:
        # Several rules, and several pages, may have read the same words.
        if shown & {evidence.text, evidence.rule}:
            continue
        shown.add(evidence.text)
        if not verbose:
            shown.add(evidence.rule)
        words = "its title," if evidence.text == neighbour.node.title else f'"{evidence.text}"'
        where = "on this page" if evidence.url == pull.url else evidence.url
        leaf.add(_line((f"{evidence.rule}:", "dim"), (words, "italic"), (where, "dim")))


def _line(*parts: tuple[str | None, str]) -> Text:
    """Join pairs of text and style with spaces, skipping those with no text."""
    return Text(" ", overflow="fold").join(styled(words, style) for words, style in parts if words)
