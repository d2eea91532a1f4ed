"""Reads which labels request a backport, and to which branches.

Projects put the same few words in every order, so a label is read word by word. The names of
branches are taken out first, since a branch may be called anything. A label with a word that is
still unknown after that is unplaced, because a guess could let the release gate pass wrongly.
"""

import re
from collections.abc import Callable
from typing import Literal, NamedTuple

from prcrawl.branch_names import ALL, USUAL_TRUNKS, is_series
from prcrawl.relations.text.phrases import pattern

LabelKind = Literal["requested", "failed", "unplaced"]


class BackportLabel(NamedTuple):
    """What a label says about a backport."""

    kind: LabelKind
    # As the label spells them. Empty if it names none, and `(ALL,)` if it asks for all.
    branches: tuple[str, ...] = ()
    # Some projects put this label on the backport itself, where it requests nothing.
    may_mark_backport: bool = False


_TOPIC = pattern(r"(?<![a-z])(?:auto)?(?:back[ _-]?port|cherry[ _-]?pick)|^needs-manual-bp")
_EMOJI_CODE = pattern(r"(?<!\w):[a-z_]+:(?!\w)", re.NOFLAG)
_WORD = pattern(r"\bn/a\b|[^\W_]+(?:[.'’][^\W_]+)*\+?|[?<>]")
_BETWEEN_BRANCHES = pattern(r"[ ,&/]+(?:and )?")
# Besides a version, these are taken for a branch even if the crawl has not seen it.
_USUAL_BRANCHES = USUAL_TRUNKS | {"stable", "beta"}
# trop: src/enums.ts at 666b47b. Other projects use `target/` for platforms, such as `target/wasm`.
_TROP = pattern(r"(?:target|in-flight)/(.+)")

_VOCABULARY = {
    "refusal": "no not non none never skip skipped ignore ignored exclude excluded n/a na false"
    " dont don't don’t wont won't won’t unneeded unnecessary unwanted rejected declined denied"
    " disable disabled cancelled canceled wontfix",
    "done": "done complete completed finished merged landed applied created assessed verified"
    " success successful succeeded",
    "failure": "failed failure fail conflict conflicts still",
    "need": "need needs needed require requires required should must be pending awaiting waiting"
    " missing todo",
    "request": "request requested wanted please yes true me any auto automatic version"
    " versions prev previous minor major current open opened queued necessary applicable",
    "all": "all every everywhere",
    "approval": "approved accepted manual manually",
    "subject": "kind type is area component topic bot action tool tooling workflow",
    "filler": "to into onto on for of and do it this has was already the branch branches release"
    " releases status state pr bp label merge risk lts supported active maintained",
}
_ROLES = {word: role for role, words in _VOCABULARY.items() for word in words.split()}
_TOPIC_ENDINGS = {"": "filler", "s": "filler", "ing": "filler", "ed": "done"}


def read_label(
    label: str, is_branch: Callable[[str], object] = lambda name: False
) -> BackportLabel | None:
    """Return the label's meaning, or None for one such as `bug`, `backported` or `no-backport`.

    `is_branch` says whether a name means a branch that exists.
    """

    def names_branch(name: str) -> bool:
        return bool(is_branch(name) or is_series(name) or name.lower() in _USUAL_BRANCHES)

    text = _EMOJI_CODE.sub(" ", label).strip()
    if not (topic := _TOPIC.search(text)):
        trop = _TROP.fullmatch(text)
        if not trop:
            return None
        if names_branch(trop[1]) or re.match(r"v?\d", trop[1]):
            return BackportLabel("requested", (trop[1],))
        return None
    ending, after = re.split(r"(?![a-zA-Z])", text[topic.end() :], maxsplit=1)
    before = text[: topic.start()]
    branches_before, words_before = _take_branches(before, names_branch)
    branches_after, words_after = _take_branches(after, names_branch)
    roles = {_TOPIC_ENDINGS.get(ending.lower(), "unknown")}
    # A label may sit in a group of any name, as in `triage: needs backport` or `S-needs-backport`.
    if not branches_before and re.match(r"[a-z]+ ?[:/]|[a-z]-", before, re.I):
        roles.add(_ROLES.get(words_before.pop(0), "filler"))
    roles.update(_ROLES.get(word, "unknown") for word in words_before + words_after)
    if topic[0].lower().endswith("bp"):
        roles.add("failure")
    if words_after[-1:] == ["pr"] and roles <= {"filler", "subject"}:
        return None
    return _meaning(roles, (*branches_before, *branches_after))


def _meaning(roles: set[str], branches: tuple[str, ...]) -> BackportLabel | None:
    """Decide what a label means from the roles of its words."""
    if "unknown" in roles:
        return BackportLabel("unplaced")
    if "refusal" in roles:
        # `not-backported` and `backport-no-conflicts` do not say that no backport is wanted.
        return BackportLabel("unplaced") if roles & {"done", "failure"} else None
    if "failure" in roles:
        return BackportLabel("failed", branches)
    if "done" in roles and "need" not in roles:
        return None
    if branches:
        return BackportLabel("requested", branches)
    if "all" in roles:
        return BackportLabel("requested", (ALL,))
    if roles & {"need", "request"}:
        return BackportLabel("requested")
    if "subject" in roles:
        return None
    kind: LabelKind = "requested" if "approval" in roles else "unplaced"
    return BackportLabel(kind, may_mark_backport=True)


def _take_branches(text: str, names_branch: Callable[[str], bool]) -> tuple[list[str], list[str]]:
    """Split a text into the longest names of branches, and its other words in lower case."""
    words = list(_WORD.finditer(text))
    branches: list[str] = []
    others: list[str] = []
    taken_to = 0
    for at, word in enumerate(words):
        if word.start() < taken_to:
            continue
        names = (text[word.start() : last.end()] for last in reversed(words[at:]))
        name = next(filter(names_branch, names), None)
        # Two names that are not a plain list may be a range, as in `1.2 to 1.5`.
        is_listed = not branches or _BETWEEN_BRANCHES.fullmatch(text[taken_to : word.start()])
        if name and is_listed:
            branches.append(name)
            taken_to = word.start() + len(name)
        else:
            others.append(word[0].lower())
    return branches, others
