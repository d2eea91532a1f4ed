"""Reads the commands in a comment that tell a bot to make a backport, such as `/backport 1.x`."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

from prcrawl.relations.text.markdown import Prose

# A comment with none of these holds no command.
KEYWORDS = ("backport", "back-port", "cherry", "mergify")

_TOPIC = r"(?:back-?port|cherry[ _-]?pick)"
_BOT = r"@(?:[\w-]{0,39}(?:bot|machine|meeseeks|mergify|bors)[\w-]{0,39})(?:\[bot])?[,:]?"
# The ways to address MeeseeksDev with no `@`.
_MEESEEKS = r"(?:meeseeksdev(?:\[bot])?|!msbox|bot>)"
# What a command starts with. Each bot's grammar is a part of what `_branches` accepts.
_COMMAND = re.compile(
    "|".join(
        [
            # trop: src/index.ts at 666b47b.
            r"/trop run backport(?:-to)?(?!\S)",
            # prow: cmd/external-plugins/cherrypicker/server.go at a619408.
            # Nextcloud's backportbot: src/payloadUtils.ts at f9c4053.
            rf"[/!]{_TOPIC}(?:-to)?[!:]?(?!\S)",
            # Mergify: its manual's page on the `copy` command.
            r"@mergify(?:io)? copy(?!\S)",
            # MeeseeksDev: meeseeksdev/meeseeksbox/core.py and commands.py at 0975372.
            # Also the commands of Mergify and pytorchbot, and those of bots that imitate them.
            rf"(?:{_BOT}|{_MEESEEKS}) (?:please )?(?:run )?(?:safe_)?{_TOPIC}(?:-to)?:?(?!\S)",
        ]
    ),
    re.IGNORECASE,
)
# MeeseeksDev and Mergify obey a command anywhere in a line.
# Mergify: mergify_engine/engine/commands_runner.py at 02af2a4.
_INLINE_COMMAND = re.compile(
    rf"(?<!\w)(?=@meeseeksdev|@mergify)(?:{_COMMAND.pattern})", re.IGNORECASE
)
_OTHER_COMMAND = re.compile(
    rf"(?:[/!](?:[a-z][\w-]{{0,39}}(?: [\w-]{{1,39}})?[ :-])?|{_BOT} (?:[\w-]{{1,39}} ){{0,3}})"
    rf"{_TOPIC}(?!ed|[\w-]{{0,39}}[/.]\w)",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    r"\W*(?:(?:remove|skip|no|cancel)[ -].{1,20}|.{1,60}[ -]cancel"
    rf"|.{{0,60}}{_TOPIC}[ :-]{{1,3}}(?:skip|none|no|help|h))",
    re.IGNORECASE,
)
# pytorchbot: torchci/lib/bot/cliParser.ts in pytorch/test-infra at 61a7757.
_ONTO = re.compile(r"--(?:onto|into)[ =]+(\S+)")
_COMMITS = re.compile(r"^(?:[0-9a-f]{7,40}[ ,]+){1,250}(?=to )", re.IGNORECASE)
_NAME = re.compile(r"\w[\w./+-]{0,199}")
_RANGE = re.compile(
    r"(?P<prefix>\S{0,99}?)(?P<first>\d{1,2})(?P<suffix>\D{0,20})"
    r"\.\.(?P=prefix)(?P<last>\d{1,2})(?P=suffix)"
)
_FILLER = re.compile(
    "and|&|to|into|onto|on|this|it|the|branch|branches|please|pls|thanks|too|also", re.IGNORECASE
)
# The names of branches end where a sentence begins.
_SENTENCE_WORD = re.compile(
    "after|as|because|before|but|except|for|if|is|not|once|since|so|unless|when|with", re.IGNORECASE
)
_LONGEST_LINE = 4000


@dataclass(slots=True, frozen=True)
class Command:
    """A line that is addressed to a bot and speaks of backporting."""

    line: str
    branches: list[str]
    # False if the line may request something besides `branches`.
    is_understood: bool


def read_commands(prose: Prose) -> Iterator[Command]:
    """Yield the commands in a text. A branch may be inline code, but a command may not."""
    for start, line in _addressed_parts(prose):
        if _REFUSAL.fullmatch(start):
            continue
        if (command := _COMMAND.match(start)) and len(line) <= _LONGEST_LINE:
            yield Command(line, *_branches(line[command.end() :].strip()))
        elif command or _OTHER_COMMAND.match(start):
            yield Command(line, [], is_understood=False)


def _addressed_parts(prose: Prose) -> Iterator[tuple[str, str]]:
    """Split the text where a command can start. Yield each part as `stated` and as `shown`."""
    for stated, shown in zip(prose.stated.split("\n"), prose.shown.split("\n"), strict=False):
        cuts = [0, *(each.start() for each in _INLINE_COMMAND.finditer(stated)), len(stated)]
        for start, end in pairwise(cuts):
            yield _plain(stated[start:end]), _plain(shown[start:end])


def _plain(line: str) -> str:
    return " ".join(line.split()).removeprefix("- ")


def _branches(arguments: str) -> tuple[list[str], bool]:
    """Return the branches in a command's arguments, and whether the rest names no others."""
    if onto := _ONTO.search(arguments):
        return [onto[1].strip("\"'")], True
    written = re.findall(r"[^ ,;]+", _COMMITS.sub("", arguments))
    words = [word.strip("\"'“”").rstrip(".!") for word in written]
    words = [
        name for word in words if word and not _FILLER.fullmatch(word) for name in _expanded(word)
    ]
    branches = list(takewhile(_may_be_branch, words))
    rest = " ".join(words[len(branches) :])
    return branches, not rest or bool(branches and not re.search(r"\d", rest))


def _expanded(word: str) -> list[str]:
    """Turn `stable24..stable26` into three names. Git allows no `..` in a branch's own name."""
    if not (ends := _RANGE.fullmatch(word)):
        return [word]
    first, last = sorted((int(ends["first"]), int(ends["last"])))
    return [f"{ends['prefix']}{each}{ends['suffix']}" for each in range(first, last + 1)]


def _may_be_branch(word: str) -> bool:
    is_sha = re.fullmatch(r"(?=\d*[a-f])[0-9a-f]{7,40}", word)
    return bool(_NAME.fullmatch(word)) and not is_sha and not _SENTENCE_WORD.fullmatch(word)
