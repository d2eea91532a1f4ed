"""Prints one pull request's story as a tree in the terminal."""

from typing import TextIO

from rich.text import Text
from rich.tree import Tree

from prcrawl.changes.matrix import Row
from prcrawl.changes.shipped import Shipped
from prcrawl.items import Pull
from prcrawl.report.gaps import gap_lines
from prcrawl.report.story import Neighbour, Story, shipped_heading
from prcrawl.words import listed, print_rich, visible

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
