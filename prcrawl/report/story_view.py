"""Prints one pull request's story as a tree in the terminal."""

from typing import TextIO

from rich.text import Text
from rich.tree import Tree

from prcrawl.items import Pull
from prcrawl.report.story import Neighbour, Story, gap_lines
from prcrawl.report.words import print_rich, visible

_STATE_STYLES = {"open": "green", "merged": "magenta", "closed": "red"}


def print_story(story: Story, file: TextIO) -> None:
    print_rich(file, _tree(story))


def _tree(story: Story) -> Tree:
    pull = story.pull
    head = [_line((pull.id, "bold cyan"), (pull.title, "bold")), _line((pull.url, "dim"))]
    tree = Tree(Text("\n", overflow="fold").join(head), guide_style="dim")
    state = tree.add(_line(("State", "bold"), (_state(pull), _style(pull.state))))
    for verdict in story.verdicts:
        state.add(_line((verdict, "bold yellow")))
    for fact in _facts(pull):
        state.add(_line((fact, "")))
    for group in story.groups:
        section = tree.add(_line((f"{group.heading} ({len(group.neighbours)})", "bold")))
        for neighbour in group.neighbours:
            _add_neighbour(section, neighbour, pull)
    if gaps := gap_lines(pull):
        section = tree.add(_line(("Incomplete: parts of its page were not read", "bold yellow")))
        for words, url in gaps:
            section.add(_line((words, "yellow"), (url, "dim")))
    else:
        tree.add(_line(("Its page was read in full.", "")))
    if story.warning:
        tree.add(_line((story.warning, "yellow")))
    return tree


def _state(pull: Pull) -> str:
    words: list[str] = ["draft" if pull.draft else pull.state or "unknown"]
    if pull.state == "closed":
        words.append("without merging")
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


def _add_neighbour(section: Tree, neighbour: Neighbour, pull: Pull) -> None:
    node = neighbour.node
    about = ", ".join(neighbour.notes) or node.state
    leaf = section.add(
        _line(
            (neighbour.name, "cyan"),
            (about and f"[{about}]", "yellow" if neighbour.notes else _style(node.state)),
            (node.title, ""),
            ("(not crawled)" if neighbour.is_unread else None, "dim"),
        )
    )
    for evidence in neighbour.evidence:
        words = "its title," if evidence.text == node.title else f'"{evidence.text}"'
        where = "on this page" if evidence.url == pull.url else evidence.url
        leaf.add(_line((f"{evidence.rule}:", "dim"), (words, "italic"), (where, "dim")))


def _style(state: str | None) -> str:
    return _STATE_STYLES.get(state or "", "")


def _line(*parts: tuple[str | None, str]) -> Text:
    """Join pairs of text and style with spaces, skipping those with no text."""
    return Text(" ", overflow="fold").join(
        Text(visible(words), style=style) for words, style in parts if words
    )
