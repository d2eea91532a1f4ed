"""One pull request's story: its relations in words, for the report and as the tree of `show`."""

from collections import defaultdict
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import TextIO

from rich.text import Text
from rich.tree import Tree

from prcrawl.changes.holding import Changes
from prcrawl.changes.matrix import Row
from prcrawl.changes.shipped import Shipped
from prcrawl.items import Evidence, Pull, Relation
from prcrawl.report.gaps import gap_lines
from prcrawl.store.edges import Edges
from prcrawl.store.nodes import Node, Nodes, short_id
from prcrawl.urls import commit_id, same_repo
from prcrawl.words import listed, print_rich, visible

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
_ROUTINE_RELATIONS = ("has_commit", "merged_as", "references", INHERITED)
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


@dataclass(slots=True, frozen=True)
class Neighbour:
    """The item at the other end of a relation, with notes on its branch and state."""

    name: str
    node: Node
    notes: list[str]
    evidence: list[Evidence]
    # If the story is the backport's or the revert's: its own state, as in "this revert: abandoned".
    own_state: str | None = None

    @property
    def is_unread(self) -> bool:
        """Whether to mark it as not crawled. A commit never is, since its timeline row suffices."""
        return not self.node.crawled and self.node.kind != "commit"


@dataclass(slots=True, frozen=True)
class Group:
    """The relations of one kind and direction, such as "Backport of"."""

    relation: str
    outgoing: bool
    heading: str
    neighbours: list[Neighbour]

    @property
    def is_routine(self) -> bool:
        """Whether the evidence only repeats the relation, as "commit-row: its title" does."""
        return self.relation in _ROUTINE_RELATIONS


@dataclass(slots=True, frozen=True)
class Story:
    """Everything that a view says about one pull request."""

    pull: Pull
    # Such as "reverted on main by #2792".
    verdicts: list[str]
    # Each backport's branch, and words such as "backported to 1.x by #992".
    backports: list[tuple[str | None, str]]
    # Words to filter by, such as "backported" or "partly reverted".
    marks: list[str]
    groups: list[Group]
    # Set if a page that was not read could state a later backport or revert.
    warning: str | None


def build_story(pull: Pull, changes: Changes, nodes: Nodes) -> Story:
    repo = changes.repo
    grouped = _grouped(pull, Edges(changes.store).touching(pull.id))
    page_order = {commit_id(pull.repo, sha).lower(): at for at, sha in enumerate(pull.commits)}
    groups = []
    for (relation, outgoing), heading in _HEADINGS.items():
        neighbours = [
            _neighbour(edge, outgoing, nodes, repo) for edge in grouped[relation, outgoing]
        ]
        if relation == "has_commit":
            neighbours.sort(key=lambda each: page_order.get(each.node.id.lower(), len(page_order)))
        else:
            neighbours.sort(
                key=lambda each: (not each.name.startswith("#"), len(each.name), each.name)
            )
        if neighbours:
            groups.append(Group(relation, outgoing, heading, neighbours))

    reverts = grouped["reverts", False]
    in_effect = [edge for edge in reverts if edge.state == "merged"]
    partly = [edge for edge in in_effect if edge.extent == "part"]
    wholly = [edge for edge in in_effect if edge not in partly]
    still_reverted_on = {edge.branch for edge in in_effect}
    undone = [e for e in reverts if e.state == "reverted" and e.branch not in still_reverted_on]
    verdicts = [
        *(f"reverted {_by(edge, repo)}" for edge in wholly),
        *(f"partly reverted {_by(edge, repo)}" for edge in partly),
        *(f"restored after being {_partly(edge)}reverted {_by(edge, repo)}" for edge in undone),
    ]
    copies = grouped["backport_of", False]
    merged = [edge for edge in copies if edge.state == "merged"]
    marks = {
        "backport": grouped["backport_of", True],
        "backported": [edge for edge in merged if edge.extent != "part"],
        "partly backported": [edge for edge in merged if edge.extent == "part"],
        "revert": grouped["reverts", True],
        "reverted": wholly,
        "partly reverted": partly,
        "restored": undone,
    }
    found = [mark for mark, relations in marks.items() if relations]
    backports = [(edge.branch, _backport_line(edge, repo)) for edge in copies]
    return Story(pull, verdicts, backports, found, groups, _warning(pull, changes))


def shipped_heading(shipped: Shipped) -> str:
    """Return the words that go before the sentence of `prcrawl shipped`."""
    if any(here.first_release for here in shipped.branches):
        return "Shipped:"
    return "No release is known:" if shipped.doubts else "Not released:"


def rule_meaning(rule: str) -> str:
    return next(words for pattern, words in _RULE_MEANINGS.items() if fnmatchcase(rule, pattern))


def _partly(edge: Relation) -> str:
    return "partly " if edge.extent == "part" else ""


def _backport_line(edge: Relation, repo: str) -> str:
    name, branch = short_id(edge.source, repo), edge.branch or "an unknown branch"
    if edge.state == "merged":
        return f"{_partly(edge)}backported to {branch} by {name}"
    return f"backport {name} to {branch}: {_STATE_NOTES['backport_of'][edge.state]}"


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
    is_own = same_repo(pull.repo, changes.repo)
    why = (
        changes.trust.doubts.hiding_copies(pull.number)
        if is_own
        else f"{pull.repo} was not crawled"
    )
    return why and f"A later backport or revert may be missing: {why}."


def _by(edge: Relation, repo: str) -> str:
    branch = f"on {edge.branch} " if edge.branch else ""
    return f"{branch}by {short_id(edge.source, repo)}"


def _neighbour(edge: Relation, outgoing: bool, nodes: Nodes, repo: str) -> Neighbour:
    node = nodes[edge.target if outgoing else edge.source]
    notes = []
    # An inherited edge has the backport's branch and state, which would suggest a second revert.
    if edge.inherited:
        notes.append("only repeats its original's wording")
    else:
        if edge.branch and edge.relation in _PREPOSITIONS:
            notes.append(f"{_PREPOSITIONS[edge.relation]} {edge.branch}")
        if edge.relation in _STATE_NOTES:
            notes.append(_STATE_NOTES[edge.relation][edge.state])
        if edge.extent == "part":
            notes.append("only a part")
    own_state = None
    # An edge has the branch and state of its source, so they must not stand beside its target.
    if outgoing and edge.relation in _OWN_NAMES and not edge.inherited:
        own_state = f"{_OWN_NAMES[edge.relation]}: {', '.join(notes)}"
        notes = [node.state] if node.state else []
        if edge.relation == "reverts" and edge.state == "merged":
            notes = [f"{_partly(edge)}reverted"]
    if edge.confidence != "high":
        notes.append("inferred")
    return Neighbour(short_id(node.id, repo), node, notes, edge.evidence, own_state)


_STATE_STYLES = {"open": "green", "merged": "magenta", "closed": "red"}


def print_story(
    story: Story, shipped: Shipped, row: Row, file: TextIO, *, verbose: bool = False
) -> None:
    """Print the state, releases, backports and reverts first, and then the tree of relations."""
    pull = story.pull
    outstanding = [
        f"Needed on {branch} [{cell.status}]: {cell.why}"
        for branch, cell in row.cells.items()
        if cell.is_outstanding
    ]
    # Without a clone's tags, `shipped` could only repeat the state and the backports.
    has_tags = shipped.as_of is not None
    told = {each.branch for each in shipped.branches if each.has_all and has_tags}
    head = [
        _line((pull.id, "bold cyan"), (pull.title, "bold")),
        _line((_sentence(_state(story)), _style(pull.state))),
        *(_line((_sentence(verdict), "bold yellow")) for verdict in story.verdicts),
        *_original_lines(story),
        *(_shipped_lines(pull, shipped) if has_tags else []),
        *(_line((_sentence(line), "")) for branch, line in story.backports if branch not in told),
        *(_line((_sentence(line), "bold red")) for line in outstanding),
        *([_line((story.warning, "yellow"))] if story.warning else []),
    ]
    print_rich(file, *head, "", _tree(story, verbose))


def _original_lines(story: Story) -> list[Text]:
    groups = [each for each in story.groups if each.relation == "backport_of" and each.outgoing]
    names = listed(
        f"{each.name} (inferred)" if "inferred" in each.notes else each.name
        for group in groups
        for each in group.neighbours
    )
    return [_line((f"A backport of {names}.", ""))] if names else []


def _shipped_lines(pull: Pull, shipped: Shipped) -> list[Text]:
    """Give the sentence of `prcrawl shipped`, unless the change has landed nowhere."""
    if pull.state != "merged" and all(each.status == "open" for each in shipped.branches):
        return []
    advice = shipped.command and f"Run `{shipped.command}`."
    return [_line((shipped_heading(shipped), "bold"), (shipped.sentence, ""), (advice, ""))]


def _sentence(words: str) -> str:
    return f"{words[0].upper()}{words[1:].removesuffix('.')}."


def _tree(story: Story, verbose: bool) -> Tree:
    pull = story.pull
    tree = Tree(_line((pull.url, "dim")), guide_style="dim")
    for fact in _facts(pull):
        tree.add(_line((fact, "")))
    for group in story.groups:
        section = tree.add(_line((f"{group.heading} ({len(group.neighbours)})", "bold")))
        for neighbour in group.neighbours:
            leaf = section.add(_neighbour_line(neighbour))
            if verbose or not group.is_routine:
                _add_evidence(leaf, neighbour, pull, verbose)
    if gaps := gap_lines(pull):
        section = tree.add(_line(("Incomplete: parts of its page were not read", "bold yellow")))
        for words, url in gaps:
            section.add(_line((words, "yellow"), (url, "dim")))
    else:
        tree.add(_line(("Its page was read in full.", "")))
    return tree


def _state(story: Story) -> str:
    pull = story.pull
    words: list[str] = ["draft" if pull.draft else pull.state or "unknown"]
    if pull.state == "closed":
        landed = [e.name for g in story.groups if g.relation == "merged_as" for e in g.neighbours]
        words = [f"landed as {landed[0]}, and closed" if landed else "closed without merging"]
    elif pull.state == "merged" and pull.base_ref:
        words.append(f"into {pull.base_ref}")
    if pull.state != "open" and (ended := pull.merged_at or pull.closed_at):
        words.append(f"on {ended[:10]}")
    if pull.merged_by:
        words.append(f"by {pull.merged_by}")
    return " ".join(words)


def _facts(pull: Pull) -> list[str]:
    opened = f" on {pull.created_at[:10]}" if pull.created_at else ""
    opened += f" by {pull.author}" if pull.author else ""
    facts = [
        opened and f"opened{opened}",
        pull.base_ref and f"from {pull.head_ref or 'an unknown branch'} into {pull.base_ref}",
        f"labels: {', '.join(pull.labels)}" if pull.labels else None,
        pull.milestone and f"milestone: {pull.milestone}",
        pull.fetched_at and f"as read at {pull.fetched_at}",
    ]
    return [fact for fact in facts if fact]


def _neighbour_line(neighbour: Neighbour) -> Text:
    node = neighbour.node
    about = ", ".join(neighbour.notes) or node.state
    return _line(
        (neighbour.name, "cyan"),
        (about and f"[{about}]", "yellow" if neighbour.notes else _style(node.state)),
        (node.title, ""),
        ("(not crawled)" if neighbour.is_unread else None, "dim"),
        (neighbour.own_state and f"({neighbour.own_state})", "yellow"),
    )


def _add_evidence(leaf: Tree, neighbour: Neighbour, pull: Pull, verbose: bool) -> None:
    shown: set[str] = set()
    for evidence in neighbour.evidence:
        # Several rules, and several pages, may have read the same words.
        keys = {evidence.text} if verbose else {evidence.text, evidence.rule}
        if keys & shown:
            continue
        shown |= keys
        words = "its title," if evidence.text == neighbour.node.title else f'"{evidence.text}"'
        where = "on this page" if evidence.url == pull.url else evidence.url
        leaf.add(_line((f"{evidence.rule}:", "dim"), (words, "italic"), (where, "dim")))


def _style(state: str | None) -> str:
    return _STATE_STYLES.get(state or "", "")


def _line(*parts: tuple[str | None, str]) -> Text:
    """Join pairs of text and style with spaces, skipping those with no text."""
    return Text(" ", overflow="fold").join(
        Text(visible(words), style=style) for words, style in parts if words
    )
