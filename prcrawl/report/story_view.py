"""One pull request's story, as a tree in the terminal."""

from typing import TextIO

from rich.console import Console
from rich.text import Text
from rich.tree import Tree

from prcrawl.items import Pull
from prcrawl.report.story import Story, Tie, gap_lines
from prcrawl.report.words import visible

# In a file or a pipe a value stays on one line, where a search finds it.
_UNFOLDED_WIDTH = 100_000
_STATE_STYLES = {"open": "green", "merged": "magenta", "closed": "red"}


def print_story(story: Story, file: TextIO) -> None:
    console = Console(file=file, width=None if file.isatty() else _UNFOLDED_WIDTH)
    with console.capture() as rendered:
        console.print(_tree(story))
    lines = "\n".join(line.rstrip() for line in rendered.get().split("\n"))
    file.write(lines.encode(console.encoding, "backslashreplace").decode(console.encoding))
    file.flush()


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
        branch = tree.add(_line((f"{group.heading} ({len(group.ties)})", "bold")))
        for tie in group.ties:
            _add_tie(branch, tie, pull)
    if gaps := gap_lines(pull):
        branch = tree.add(_line(("Incomplete: the story above may lack something", "bold yellow")))
        for words, url in gaps:
            branch.add(_line((words, "yellow"), (url, "dim")))
    else:
        tree.add(_line(("Its page was read in full.", "")))
    if story.doubt:
        tree.add(_line((story.doubt, "yellow")))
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


def _add_tie(branch: Tree, tie: Tie, pull: Pull) -> None:
    node = tie.node
    about = ", ".join(tie.notes) or node.state
    leaf = branch.add(
        _line(
            (tie.name, "cyan"),
            (about and f"[{about}]", "yellow" if tie.notes else _style(node.state)),
            (node.title, ""),
            ("(not crawled)" if tie.is_unread else None, "dim"),
        )
    )
    for evidence in tie.evidence:
        words = "its title," if evidence.text == node.title else f'"{evidence.text}"'
        where = "on this page" if evidence.url == pull.url else evidence.url
        leaf.add(_line((f"{evidence.rule}:", "dim"), (words, "italic"), (where, "dim")))


def _style(state: str | None) -> str:
    return _STATE_STYLES.get(state or "", "")


def _line(*parts: tuple[str | None, str]) -> Text:
    return Text(" ", overflow="fold").join(
        Text(visible(words), style=style) for words, style in parts if words
    )
