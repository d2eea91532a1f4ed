"""Reads what asks for a backport: a command to a bot, such as `/backport 1.x`, or a sentence."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise, takewhile

from prcrawl.branch_names import is_release_branch
from prcrawl.relations.text.markdown import Prose

# A comment with none of these asks for nothing.
KEYWORDS = ("backport", "back-port", "cherry", "mergify", "also go", "also land")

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

_ADVERBS = r"(?:(?:also|still|then|probably|likely|definitely|really|ideally|please|just) ){0,3}"
_MUST = r"(?:must|should|ought to|(?:needs?|has|have|wants?|['’]d like|would like) to)"
_CAN = r"(?:can|could|would)"
_THIS = r"(?:this|it|these)(?: (?:one|pr|fix|change|patch|commit)e?s?)?"
# The wordings of a wish. The names of branches may follow each.
_WISHES = (
    # "This must be backported", "Could this be backported"
    rf"(?:{_MUST}|{_CAN} {_THIS}|^to) {_ADVERBS}(?:be|get) {_ADVERBS}{_TOPIC}ed",
    # "We should backport this", "Please backport", "Can you backport it"
    rf"(?:{_MUST}|please|pls|let['’]s|{_CAN} (?:you|we|someone)) {_ADVERBS}{_TOPIC}"
    rf"(?: {_THIS}| the (?:fix|change))?(?= (?:to|into|onto|for|too|also|as well)\b|\W*$)",
    # "Needs a backport", "Backport required"
    rf"(?:needs?|requires?|requesting) (?:a )?{_TOPIC}(?:s|ing)?(?! (?:of|label|from)\b)",
    rf"^{_TOPIC}(?: is)? (?:needed|required|requested):?(?: yes)?",
    # "Backport to: 1.x", "Backport: yes", "[x] Backport to 1.x"
    rf"^{_TOPIC}(?: to:|: yes)|^\[x] {_TOPIC}(?: {_THIS})?(?= to )",
    # "This should also go into 1.x"
    rf"{_MUST} also (?:go|land)",
)
# In quotes, the words are the name of a label.
_WISH = re.compile(rf"(?<![\w\"“-])(?:{'|'.join(_WISHES)})(?![\w-])", re.I)
# "Should this be backported?" asks for it only once it is answered with yes.
_QUESTION = re.compile(
    rf"\b(?:should|does|do|is|will) (?:{_THIS}|we) (?:[a-z]+ ){{0,3}}{_TOPIC}(?:ed|ing)?"
    rf"(?: {_THIS})?"
    rf"|^(?:needs? )?{_TOPIC}(?: needed| required)?(?=\?| to \S+\?)",
    re.I,
)
# Before a wish, these deny it, make it a condition or give it to another change.
_NOT_A_WISH = re.compile(
    r"n['’]t\b|\[ ?]|#\d|/pull/\d|\b(?:not?|never|nor|none|nothing|neither|without|doubt|if|whether"
    r"|unless|case|which|that(?<!think that)(?<!^that)|what|why|how|otherwise|would|might|may"
    r"|labels?|labell?ed|prs|changes(?<!these changes)|fixes(?<!these fixes))\b",
    re.I,
)
_CONDITION_AFTER = re.compile(r"\b(?:if(?! possible)|unless|or not|labels?)\b", re.I)
_NO = re.compile(r"\W*(?:no|nope|not|none|n/a|false|\[ ?]|\[x] no|yes ?(?:/|or) ?no)(?!\w)", re.I)
_YES = re.compile(r"\W*(?:\[x] )?yes\b(?! ?(?:/|or))", re.I)
_SENTENCE = re.compile(r"(?:[^.!?;\n]|\.(?=\w)|\n(?=[a-z0-9]))++[.!?]?")
_ONTO_WORDS = re.compile(
    r"[ ,]*(?:(?:also|too|as well|back) )?(?:(?:to|into|onto|on|in|for) )?", re.I
)
_OPEN_RANGE = re.compile(r"\+|\b(?:later|newer|older|earlier|up|above|onwards?|through|all)\b|\d")


@dataclass(slots=True, frozen=True)
class Command:
    """A line to a bot that speaks of backporting, or a sentence that asks for it."""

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


def read_wishes(prose: Prose) -> Iterator[Command]:
    """Yield the sentences that ask for a backport of the change that they are written on."""
    for sentence in _SENTENCE.finditer(prose.stated):
        start, end = sentence.span()
        words, shown = _plain(sentence[0]), _plain(prose.shown[start:end])
        answer = prose.shown[end : end + 40]
        if len(words) > _LONGEST_LINE or not (wish := _wish_in(words, answer)):
            continue
        # Code that holds spaces is longer in `words`, so the wish is looked up again.
        after = shown.partition(wish[0])[2]
        branches, rest = _wished_branches(after)
        if _CONDITION_AFTER.search(rest) or _NO.match(after):
            continue
        # People also pick commits, and send changes, to places that are no release branch.
        if branches or "port" in wish[0].lower():
            yield Command(shown, branches, bool(branches) and not _OPEN_RANGE.search(rest))


def _wish_in(sentence: str, answer: str) -> re.Match[str] | None:
    if sentence.endswith(("?", ":")) and _NO.match(answer):
        return None
    if question := _QUESTION.search(sentence):
        is_answered = sentence.endswith("?") and _YES.match(answer)
        return question if is_answered else None
    wish = _WISH.search(sentence)
    if not wish:
        return None
    before = re.split(r"\b(?:so|but|and)\b", sentence[: wish.start()])[-1]
    is_open = re.match(r"\[ ?]|if\b", sentence, re.I)
    return None if is_open or _NOT_A_WISH.search(before.strip()) else wish


def _wished_branches(text: str) -> tuple[list[str], str]:
    """Split the words after a wish into the release branches that they open with, and the rest."""
    words = re.findall(r"[^ ,]+", _ONTO_WORDS.sub("", text, count=1))
    branches: list[str] = []
    for at, word in enumerate(words):
        name = word.strip("\"'“”()").rstrip(".!?")
        # `1.x/2.x` is two branches, and `release/1.x` is one.
        names = name.split("/") if name[:1].isdigit() else [name]
        is_word = name.isalpha() and words[at + 1 : at + 2] not in (["branch"], ["branch."])
        if not is_word and all(map(is_release_branch, names)):
            branches += names
        elif not _FILLER.fullmatch(name):
            return branches, " ".join(words[at:])
    return branches, ""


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
