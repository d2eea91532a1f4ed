"""Reads from a comment that a backport was requested, was created or failed.

A request is a command to a bot, such as `/backport 1.x`, or a sentence that wishes for one. What
bots and people report is in the table of `comment_rules`.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import takewhile
from typing import NamedTuple

from prcrawl.branch_names import is_release_branch
from prcrawl.relations.comment_rules import NAME, RULES, Rule, StatementKind
from prcrawl.relations.text.markdown import Prose, read_prose
from prcrawl.relations.text.phrases import (
    pattern,
    references,
)

# A comment with none of these asks for nothing and reports nothing.
_KEYWORDS = {"backport", "back-port", "cherry", "mergify", "also go", "also land"}.union(
    word for rule in RULES for word in rule.keywords.split("|") if "backport" not in word
)
_NOT_A_BRANCH = frozenset({"and", "to", "please", "cancel"})
_LONGEST_TEXT = 200

_TOPIC = r"(?:back-?port|cherry[ _-]?pick)"
_BOT = r"@(?:[\w-]{0,39}(?:bot|machine|meeseeks|mergify|bors)[\w-]{0,39})(?:\[bot])?[,:]?"
# The ways to address MeeseeksDev with no `@`.
_MEESEEKS = r"(?:meeseeksdev(?:\[bot])?|!msbox|bot>)"
# What a command starts with. Each bot's grammar is a part of what `_branches` accepts.
_COMMANDS = "|".join(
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
)
_COMMAND = pattern(_COMMANDS)
# MeeseeksDev and Mergify obey a command anywhere in a line.
# Mergify: mergify_engine/engine/commands_runner.py at 02af2a4.
_INLINE_COMMAND = rf"(?=@meeseeksdev|@mergify)(?<!\w)(?:{_COMMANDS})"
# A line, or its part from one such command to the next.
_ADDRESSED_PART = pattern(rf".(?:(?!{_INLINE_COMMAND}).)*+")
_OTHER_COMMAND = pattern(
    rf"(?:[/!](?:[a-z][\w-]{{0,39}}(?: [\w-]{{1,39}})?[ :-])?|{_BOT} (?:[\w-]{{1,39}} ){{0,3}})"
    rf"{_TOPIC}(?!ed|[\w-]{{0,39}}[/.]\w)"
)
_REFUSAL = pattern(
    r"\W*(?:(?:remove|skip|no|cancel)[ -].{1,20}|.{1,60}[ -]cancel"
    rf"|.{{0,60}}{_TOPIC}[ :-]{{1,3}}(?:skip|none|no|help|h))"
)
# pytorchbot: torchci/lib/bot/cliParser.ts in pytorch/test-infra at 61a7757.
_ONTO = pattern(r"--(?:onto|into)[ =]+(\S+)", re.NOFLAG)
_COMMITS = pattern(r"^(?:[0-9a-f]{7,40}[ ,]+){1,250}(?=to )")
_RANGE = pattern(
    r"(?P<prefix>\S{0,99}?)(?P<first>\d{1,2})(?P<suffix>\D{0,20})"
    r"\.\.(?P=prefix)(?P<last>\d{1,2})(?P=suffix)",
    re.NOFLAG,
)
_FILLER = pattern("and|&|to|into|onto|on|this|it|the|branch|branches|please|pls|thanks|too|also")
# The names of branches end at a hash, and where a sentence begins.
_SHA = r"(?-i:(?=\d*[a-f])[0-9a-f]{7,40})"
_SENTENCE_WORD = "after|as|because|before|but|except|for|if|is|not|once|since|so|unless|when|with"
_BRANCH = pattern(rf"(?!(?:{_SHA}|{_SENTENCE_WORD})\Z){NAME}")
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
_WISH = pattern(rf"(?<![\w\"“-])(?:{'|'.join(_WISHES)})(?![\w-])")
# "Should this be backported?" asks for it only once it is answered with yes.
_QUESTION = pattern(
    rf"\b(?:should|does|do|is|will) (?:{_THIS}|we) (?:[a-z]+ ){{0,3}}{_TOPIC}(?:ed|ing)?"
    rf"(?: {_THIS})?"
    rf"|^(?:needs? )?{_TOPIC}(?: needed| required)?(?=\?| to \S+\?)"
)
# Before a wish, these deny it, make it a condition or give it to another change.
_NOT_A_WISH = pattern(
    r"n['’]t\b|\[ ?]|#\d|/pull/\d|\b(?:not?|never|nor|none|nothing|neither|without|doubt|if|whether"
    r"|unless|case|which|that(?<!think that)(?<!^that)|what|why|how|otherwise|would|might|may"
    r"|labels?|labell?ed|prs|changes(?<!these changes)|fixes(?<!these fixes))\b"
)
_CONDITION_AFTER = pattern(r"\b(?:if(?! possible)|unless|or not|labels?)\b")
_NO = pattern(r"\W*(?:no|nope|not|none|n/a|false|\[ ?]|\[x] no|yes ?(?:/|or) ?no)(?!\w)")
_YES = pattern(r"\W*(?:\[x] )?yes\b(?! ?(?:/|or))")
_SENTENCE = pattern(r"(?:[^.!?;\n]|\.(?=\w)|\n(?=[a-z0-9]))++[.!?]?", re.NOFLAG)
_ONTO_WORDS = pattern(r"[ ,]*(?:(?:also|too|as well|back) )?(?:(?:to|into|onto|on|in|for) )?")
_OPEN_RANGE = pattern(
    r"\+|\b(?:later|newer|older|earlier|up|above|onwards?|through|all)\b|\d", re.NOFLAG
)


class CommentStatement(NamedTuple):
    """One thing that a comment says about a backport, with the rule and words that show it."""

    kind: StatementKind
    branch: str | None
    # The id of the backport. Only `created` has one, and not always.
    backport: str | None
    rule: str
    text: str


def may_mention_backport(text: str) -> bool:
    """Whether the text has a keyword of any rule, so that most texts need no parsing."""
    return _mentions(text.lower(), _KEYWORDS)


def _mentions(lowered: str, keywords: Iterable[str]) -> bool:
    return any(map(lowered.__contains__, keywords))


def read_comment(repo: str, body: str | None, host: str = "github.com") -> list[CommentStatement]:
    """Return the comment's statements without repeats: its requests, then the rest in order."""
    if not body or not may_mention_backport(body):
        return []
    # A branch may be inline code, but the words around it may not.
    prose = read_prose(body)
    requests = list(_commands(prose))
    reports = _reports(prose, repo, host)
    # A bot that reports a failure also says "please backport this by hand", which asks nothing new.
    if all(said.kind == "created" for said in requests + reports):
        requests += _wishes(prose)
    distinct: dict[object, CommentStatement] = {}
    for said in requests + reports:
        distinct.setdefault((said.kind, said.branch, str(said.backport).lower()), said)
    # A backport that is named with its branch needs no statement without one.
    for said in reports:
        if said.branch and said.backport:
            distinct.pop((said.kind, None, said.backport.lower()), None)
    return list(distinct.values())


def _reports(prose: Prose, repo: str, host: str) -> list[CommentStatement]:
    """Return what the rules find, in the order of the text."""
    lowered, text = prose.stated.lower(), _plain_lines(prose.shown)
    found: list[tuple[int, CommentStatement]] = []
    for rule in sorted(RULES, key=lambda rule: rule.fallback):
        if not _mentions(lowered, rule.keywords.split("|")):
            continue
        if rule.fallback and any(said.kind == rule.kind for _, said in found):
            continue
        for match in rule.matches(text):
            for said in _statements(rule, match, repo, host):
                found.append((match.start(), said))
    return [said for _, said in sorted(found, key=lambda placed: placed[0])]


def _plain(line: str) -> str:
    return " ".join(line.split()).removeprefix("- ")


def _plain_lines(text: str) -> str:
    """Remove bullets and empty lines, and even out the spacing, as the rules expect."""
    lines = (_plain(line).strip("| ") for line in text.replace("|", " | ").split("\n"))
    return "\n".join(filter(None, lines))


def _statements(
    rule: Rule, match: re.Match[str], repo: str, host: str
) -> Iterator[CommentStatement]:
    groups = match.groupdict()
    branches: Sequence[str | None] = [None]
    backports: Sequence[str | None] = [None]
    if written := groups.get("branches"):
        names = (name.rstrip("./") for name in re.findall(NAME, written))
        branches = [name for name in names if name.lower() not in _NOT_A_BRANCH]
    if written := groups.get("backports"):
        backports = [named.id_from(repo) for named in references(written, host)]
    # Of several backports, it is not known which went to the branch.
    if branches and len(backports) > 1:
        branches = [None]
    words = " ".join(match[0].split())[:_LONGEST_TEXT]
    for backport in backports:
        for branch in branches:
            yield CommentStatement(rule.kind, branch, backport, rule.name, words)


def _requests(
    rule: str, line: str, branches: list[str], is_understood: bool
) -> Iterator[CommentStatement]:
    """`is_understood` is false if the line may request something besides `branches`."""
    text = line[:_LONGEST_TEXT]
    for branch in branches:
        yield CommentStatement("requested", branch, None, rule, text)
    if not is_understood:
        yield CommentStatement("unplaced", None, None, rule, text)
    elif not branches:
        yield CommentStatement("requested", None, None, rule, text)


def _commands(prose: Prose) -> Iterator[CommentStatement]:
    for part in _ADDRESSED_PART.finditer(prose.stated):
        start, line = _plain(part[0]), _plain(prose.shown[part.start() : part.end()])
        if _REFUSAL.fullmatch(start):
            continue
        command = _COMMAND.match(start)
        if command and len(line) <= _LONGEST_LINE:
            yield from _requests("command", line, *_branches(line[command.end() :].strip()))
        elif command or _OTHER_COMMAND.match(start):
            yield from _requests("command", line, [], is_understood=False)


def _branches(arguments: str) -> tuple[list[str], bool]:
    """Return the branches in a command's arguments, and whether the rest names no others."""
    if onto := _ONTO.search(arguments):
        return [onto[1].strip("\"'")], True
    words = []
    for written in re.findall(r"[^ ,;]+", _COMMITS.sub("", arguments)):
        word = written.strip("\"'“”").rstrip(".!")
        if word and not _FILLER.fullmatch(word):
            words += _expanded(word)
    branches = list(takewhile(_BRANCH.fullmatch, words))
    rest = " ".join(words[len(branches) :])
    if not branches:
        return [], not rest
    return branches, not re.search(r"\d", rest)


def _expanded(word: str) -> list[str]:
    """Turn `stable24..stable26` into three names. Git allows no `..` in a branch's own name."""
    if not (ends := _RANGE.fullmatch(word)):
        return [word]
    first, last = sorted((int(ends["first"]), int(ends["last"])))
    return [f"{ends['prefix']}{number}{ends['suffix']}" for number in range(first, last + 1)]


def _wishes(prose: Prose) -> Iterator[CommentStatement]:
    """Read the sentences that ask for a backport of the change that they are written on."""
    for sentence in _SENTENCE.finditer(prose.stated):
        start, end = sentence.span()
        wish = _wish_in(_plain(sentence[0]), answer=prose.shown[end : end + 40])
        if not wish:
            continue
        # Code that holds spaces is longer in `stated`, so the wish is looked up again.
        shown = _plain(prose.shown[start:end])
        after = shown.partition(wish[0])[2]
        branches, rest = _wished_branches(after)
        if _CONDITION_AFTER.search(rest):
            continue
        if _NO.match(after):
            continue
        if branches:
            yield from _requests("sentence", shown, branches, not _OPEN_RANGE.search(rest))
        # People also pick commits, and send changes, to places that are no release branch.
        elif "port" in wish[0].lower():
            yield from _requests("sentence", shown, [], is_understood=False)


def _wish_in(sentence: str, answer: str) -> re.Match[str] | None:
    if len(sentence) > _LONGEST_LINE:
        return None
    if sentence.endswith(("?", ":")) and _NO.match(answer):
        return None
    if question := _QUESTION.search(sentence):
        is_answered = sentence.endswith("?") and _YES.match(answer)
        return question if is_answered else None
    wish = _WISH.search(sentence)
    if not wish:
        return None
    if re.match(r"\[ ?]|if\b", sentence, re.I):
        return None
    before = re.split(r"\b(?:so|but|and)\b", sentence[: wish.start()])[-1]
    if _NOT_A_WISH.search(before.strip()):
        return None
    return wish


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
