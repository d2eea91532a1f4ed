"""One pull request's story: its relations in words, for the report and as the tree of `show`."""

from collections.abc import Iterator
from fnmatch import fnmatchcase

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
HEADINGS = {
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


class Neighbour:
    """The item at the other end of a relation, with notes on its branch and state."""

    def __init__(self, edge: Relation, node: Node, repo: str, outgoing: bool) -> None:
        self.edge, self.node = edge, node
        self.name = short_id(node.id, repo)
        # A commit is never marked as not crawled, since its timeline row suffices.
        self.is_unread = not node.crawled and node.kind != "commit"
        self.partly = "partly " if edge.extent == "part" else ""
        self.notes = list(_notes(edge))
        # If the story is the backport's or the revert's: words such as "this revert: abandoned".
        self.own_state = None
        # An edge has the branch and state of its source, so they must not stand beside its target.
        if outgoing and edge.relation in _OWN_NAMES and not edge.inherited:
            self.own_state = f"{_OWN_NAMES[edge.relation]}: {', '.join(self.notes)}"
            self.notes = [node.state] if node.state else []
            if (edge.relation, edge.state) == ("reverts", "merged"):
                self.notes = [f"{self.partly}reverted"]
        if edge.confidence != "high":
            self.notes.append("inferred")


class Story:
    """Everything that a view says about one pull request."""

    def __init__(self, pull: Pull, changes: Changes, nodes: Nodes) -> None:
        self.pull = pull
        # It has the keys of `HEADINGS`, in their order.
        self.groups: dict[tuple[str, bool], list[Neighbour]] = {key: [] for key in HEADINGS}
        for edge in _without_implied(changes.edges.touching(pull.id)):
            outgoing = edge.source.lower() == pull.id.lower()
            node = nodes[edge.target if outgoing else edge.source]
            relation = INHERITED if edge.inherited else edge.relation
            self.groups[relation, outgoing].append(Neighbour(edge, node, changes.repo, outgoing))
        for neighbours in self.groups.values():
            # Shortest first, which puts the repository's own numbers in order and before the rest.
            neighbours.sort(key=lambda end: (len(end.name), end.name))
        places = {commit_id(pull.repo, sha).lower(): at for at, sha in enumerate(pull.commits)}
        commits = self.groups["has_commit", True]
        commits.sort(key=lambda commit: places.get(commit.node.id.lower(), len(places)))

        # Words to filter by, such as "backported" or "partly reverted".
        self.marks: set[str] = set()
        # Such as "reverted on main by #2792".
        self.verdicts: list[str] = []
        self._note_backports()
        self._note_reverts()
        # Set if a page that was not read could state a later backport or revert.
        self.warning = _warning(pull, changes)

    def _note_backports(self) -> None:
        if self.groups["backport_of", True]:
            self.marks.add("backport")
        for backport in self.groups["backport_of", False]:
            if backport.edge.state == "merged":
                self.marks.add(f"{backport.partly}backported")

    def _note_reverts(self) -> None:
        if self.groups["reverts", True]:
            self.marks.add("revert")
        reverts, reverted_on = self.groups["reverts", False], set()
        for revert in sorted(reverts, key=lambda revert: revert.edge.extent == "part"):
            if revert.edge.state == "merged":
                reverted_on.add(revert.edge.branch)
                self.marks.add(f"{revert.partly}reverted")
                self.verdicts.append(_reverted_by(revert))
        for revert in reverts:
            if revert.edge.state == "reverted" and revert.edge.branch not in reverted_on:
                self.marks.add("restored")
                self.verdicts.append(f"restored after being {_reverted_by(revert)}")


def shipped_heading(shipped: Shipped) -> str:
    """Return the words that go before the sentence of `prcrawl shipped`."""
    if any(here.first_release for here in shipped.branches):
        return "Shipped:"
    if shipped.doubts:
        return "No release is known:"
    return "Not released:"


def rule_meaning(rule: str) -> str:
    return next(words for pattern, words in _RULE_MEANINGS.items() if fnmatchcase(rule, pattern))


def _without_implied(edges: list[Relation]) -> list[Relation]:
    """Drop each reference that another relation between the same two items implies."""
    implied = set()
    for edge in edges:
        if edge.relation != "references":
            implied.add(_ends(edge))
        if edge.relation in ("has_commit", "merged_as"):
            implied.add(_ends(edge)[::-1])
    return [edge for edge in edges if edge.relation != "references" or _ends(edge) not in implied]


def _ends(edge: Relation) -> tuple[str, str]:
    return edge.source.lower(), edge.target.lower()


def _warning(pull: Pull, changes: Changes) -> str | None:
    why: str | None = f"{pull.repo} was not crawled"
    if same_repo(pull.repo, changes.repo):
        why = changes.trust.doubts.hiding_copies(pull.number)
    return f"A later backport or revert may be missing: {why}." if why else None


def _reverted_by(revert: Neighbour) -> str:
    branch = f"on {revert.edge.branch} " if revert.edge.branch else ""
    return f"{revert.partly}reverted {branch}by {revert.name}"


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


def print_story(story: Story, shipped: Shipped, row: Row, *, verbose: bool) -> None:
    """Print the state, releases, backports and reverts first, and then the tree of relations."""
    print_rich(*_head(story, shipped, row), "", _tree(story, verbose))


def _head(story: Story, shipped: Shipped, row: Row) -> Iterator[Text]:
    pull = story.pull
    yield _line((pull.id, "bold cyan"), (pull.title, "bold"))
    yield _sentence(_state(story), _STATE_STYLES.get(pull.state, ""))
    for verdict in story.verdicts:
        yield _sentence(verdict, "bold yellow")
    if originals := story.groups["backport_of", True]:
        yield styled(f"A backport of {listed(map(_original_name, originals))}.")

    told: set[str | None] = set()
    has_landed = pull.state == "merged" or any(here.status != "open" for here in shipped.branches)
    # Without a clone's tags, `shipped` could only repeat the state and the backports.
    if shipped.as_of and has_landed:
        told = {here.branch for here in shipped.branches if here.has_all}
        advice = shipped.command and f"Run `{shipped.command}`."
        yield _line((shipped_heading(shipped), "bold"), (shipped.sentence, ""), (advice, ""))
    for backport in story.groups["backport_of", False]:
        if backport.edge.branch not in told:
            yield _sentence(_fate(backport))

    for branch, cell in row.cells.items():
        if cell.is_outstanding:
            yield _sentence(f"Needed on {branch} [{cell.status}]: {cell.why}", "bold red")
    if story.warning:
        yield styled(story.warning, "yellow")


def _fate(backport: Neighbour) -> str:
    branch, state = backport.edge.branch or "an unknown branch", backport.edge.state
    if state == "merged":
        return f"{backport.partly}backported to {branch} by {backport.name}"
    return f"backport {backport.name} to {branch}: {_STATE_NOTES['backport_of'][state]}"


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
    for (relation, outgoing), neighbours in story.groups.items():
        if not neighbours:
            continue
        section = tree.add(styled(f"{HEADINGS[relation, outgoing]} ({len(neighbours)})", "bold"))
        for neighbour in neighbours:
            leaf = section.add(_neighbour_line(neighbour))
            if verbose or relation not in _ROUTINE_RELATIONS:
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
        if landed := story.groups["merged_as", True]:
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
