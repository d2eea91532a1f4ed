"""Applies the rules to one pull request or commit."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from prcrawl.relations.text import context, lists
from prcrawl.relations.text.change import Change
from prcrawl.relations.text.markdown import Prose, plain
from prcrawl.relations.text.phrases import (
    BACKPORT,
    BLANK,
    BRANCH,
    NUMBER,
    Reference,
    bare_references,
    pattern,
)
from prcrawl.relations.text.rules import KEYWORDS, RULES, Rule, StatedRelation

LONGEST_TEXT = 200

_KEYWORDS = {relation: pattern(words, re.X) for relation, words in KEYWORDS.items()}
_RULES = {rule: pattern(rule.wording) for rule in RULES}
_ONTO = pattern(
    rf"\s(?:to|into|onto|on|for)\s(?:the\s)?(?:branch\s)?[`'\"]?(?P<branch>{BRANCH})", re.I
)
_BACKPORT = pattern(rf"\b{BACKPORT}(?P<plural>s)?\b", re.I | re.X)
_REVERT_TAG = pattern(r"[(\[]revert(?:s|ed)?[)\]]", re.I)
_LEADS_TO_NUMBER = pattern(
    r"\b(?:follow-?up to|(?:regression|introduced|caused|broken) \w+|see) ?\Z", re.I
)
_REVERT_FIELD = pattern(r"revert(?: pr| commit)?:", re.I)
# The numbers that end a title, before any tags, and the number in the subject of a merge.
_INHERITED = pattern(
    rf"[(\[](?P<numbers>{NUMBER}(?:[,/]\ ?{NUMBER}){{0,50}}+)[)\]]"
    r"(?=[\ .)\"']*+(?:[(\[]|\Z|(?:to|into)\ ))"
    rf"|\bmerge\ pull\ request\ (?P<merged>{NUMBER})"
)


@dataclass(slots=True, frozen=True)
class Statement:
    """A relation to `target`, as a text states it and `rule` found it.

    `text` is the words that state it, and `branch` is where they say that a backport goes.
    `extent` is "part" when the words limit the statement to a part of its target.
    """

    relation: StatedRelation
    target: str
    rule: str
    text: str
    branch: str | None = None
    extent: Literal["whole", "part"] = "whole"


def read(
    repo: str,
    number: int | None,
    title: str | None,
    body: str | None,
    base: str | None = None,
    head: str | None = None,
    labels: Iterable[str] = (),
    sha: str | None = None,
    *,
    host: str = "github.com",
    default_branch: str | None = None,
) -> list[Statement]:
    """What a pull request or a commit says that it backports, reverts or closes.

    A commit has a `sha`, and as `number` the pull request that produced it, or None. Labels ask
    for backports and state none. An id spells `repo` as it is given here, and another repository
    as the text does. With no `default_branch`, each of main, master and trunk counts as the trunk.
    """
    change = Change(repo, number, title, body, host, sha, base, head, default_branch)
    return Reader(change).read("backport_of", "reverts", "closes")


def read_relands(
    repo: str,
    number: int | None,
    title: str | None,
    body: str | None,
    sha: str | None = None,
    *,
    host: str = "github.com",
) -> list[Statement]:
    """What a pull request or a commit says that it lands again, with the relation "relands"."""
    return Reader(Change(repo, number, title, body, host, sha)).read("relands")


class Reader:
    """Applies the rules, then reads lists and titles, and then checks the results as a whole."""

    def __init__(self, change: Change) -> None:
        self.change = change
        # For each relation, one statement for each target, by the target's key.
        self._found: dict[StatedRelation, dict[str, Statement]] = defaultdict(dict)

    def read(self, *relations: StatedRelation) -> list[Statement]:
        change = self.change
        everything = plain(f"{change.title}\n{change.head}\n{change.body}").lower()
        wanted = {relation for relation in relations if _KEYWORDS[relation].search(everything)}
        # `[3.6] Title (#12)` is a backport with no keyword.
        if "backport_of" in relations and change.is_on_branch:
            wanted.add("backport_of")
        for rule, regex in _RULES.items():
            if rule.relation in wanted and change.meets(rule.when):
                self._apply(rule, regex)
        if wanted & {"backport_of", "reverts"}:
            items = list(lists.items(change.prose))
            self._read_lists(items)
            self._read_reverted_title()
            self._read_inherited_numbers()
            self._drop_false_backports(items)
            self._mark_partial("backport_of")
            self._mark_partial("reverts")
        if "relands" in wanted and change.undoing.relanded:
            self._take_from_title("relands", "reland-title", change.undoing.relanded)
        return [said for relation in relations for said in self._found[relation].values()]

    def _apply(self, rule: Rule, regex: re.Pattern[str]) -> None:
        for place in rule.places:
            for text in self.change.texts(place, rule.relation):
                for match in regex.finditer(text.stated):
                    self._take_match(rule, match, text)

    def _take_match(self, rule: Rule, match: re.Match[str], text: Prose) -> None:
        if rule.context_check and not rule.context_check(text.stated, match.start()):
            return
        groups = match.groupdict("")
        if context.describes_another_change(rule.relation, groups.get("described", "")):
            return
        # A reland may list its history as fields, such as `Original: #1` and `Revert: #2`.
        if self.change.undoing.is_reland and _REVERT_FIELD.match(match[0]):
            return
        branch, end = groups.get("branch"), match.end()
        if "onto" in groups:
            branch = text.shown[match.start("onto") : match.end("onto")]
            if not self.change.is_base(branch):
                return
        elif rule.relation == "backport_of" and not branch:
            branch = self.change.bare.branch
            if onto := self._naming_branch(_ONTO.match(text.shown, end), text):
                branch, end = onto["branch"], onto.end()
        said = Statement(rule.relation, "", rule.name, "", branch)
        if rule.relation != "closes" and context.is_partial(match):
            said = replace(said, extent="part")
        self._take(said, self._targets(rule, match), text, match.start(), end)

    def _targets(self, rule: Rule, match: re.Match[str]) -> Iterator[Reference]:
        groups, text = match.groupdict(), match.string
        if groups.get("targets"):
            start, end = match.span("targets")
            if rule.relation in ("backport_of", "reverts"):
                end = context.end_of_targets(text, start, end)
            yield from self.change.references(text, (start, end))
        if groups.get("bare"):
            for reference in bare_references(text, *match.span("bare")):
                # A number that no pull request had yet is a year, a version or a size.
                if not self.change.is_later(reference):
                    yield reference

    def _naming_branch(self, onto: re.Match[str] | None, text: Prose) -> re.Match[str] | None:
        """Return the words, such as `to 1.x`, if what they name is a branch."""
        if not onto:
            return None
        name, words = onto["branch"], onto[0].split()
        if name == self.change.base:
            return onto
        if "branch" in words:
            return onto
        # `for` may lead to a version, as in `for rc2`, which is no branch.
        if "for" in words:
            return None
        is_code = text.stated[onto.start("branch")] == BLANK
        if is_code or re.search(r"[\d/]", name):
            return onto
        return None

    def _read_lists(self, items: list[lists.ListItem]) -> None:
        text = self.change.prose
        taken = self._verdicts_of_backports()
        for item in items:
            if item.verdict == "reverts":
                said = Statement("reverts", "", "revert-list", "")
            elif item.verdict in taken:
                lead_in = _ONTO.search(text.shown, item.start, item.lead_in_end)
                onto = self._naming_branch(lead_in, text)
                branch = onto["branch"] if onto else self.change.bare.branch
                said = Statement("backport_of", "", "backport-list", "", branch)
            else:
                continue
            if item.is_partial:
                said = replace(said, extent="part")
            targets = self.change.references(text.stated, item.targets)
            self._take(said, targets, text, item.start, item.targets[1])

    def _verdicts_of_backports(self) -> list[lists.Verdict]:
        """Items that are merely included are backports if the title calls the change a batch."""
        if not self.change.meets("off-trunk"):
            return []
        title = self.change.own_title.stated
        word = _BACKPORT.search(title)
        if not word or self.change.is_revert or not context.not_doubted(title, word.start()):
            return ["backport_of"]
        # The backport of one named change may repeat a list from its original's description.
        if self._numbers("backport_of") and not word["plural"]:
            return ["backport_of"]
        return ["backport_of", "included"]

    def _read_reverted_title(self) -> None:
        """Take the number in `Revert "Title (#12)"`, unless a rule has found another number."""
        undoing = self.change.undoing
        if not undoing.reverted:
            return
        if self._numbers("reverts"):
            return
        # The number that ends a copied title, or the title of an unknown change, may be its own.
        if not undoing.quoted:
            if self._found["backport_of"]:
                return
            is_last = undoing.reverted[1] >= len(self.change.own_title.shown) - 1
            if is_last and self.change.number is None:
                return
        self._take_from_title("reverts", "revert-title", undoing.reverted)

    def _read_inherited_numbers(self) -> None:
        """Take as the original the number that a backport kept from that one's title."""
        if self._numbers("backport_of"):
            return
        if not self._inherits_its_title():
            return
        background = self._keys(context.background(self.change.prose.stated))
        for title in self.change.titles:
            for match in _INHERITED.finditer(title.stated):
                if match["merged"]:
                    rule = "inherited-merge"
                elif _LEADS_TO_NUMBER.search(title.stated, 0, match.start()):
                    continue
                else:
                    rule = "inherited-number"
                said = Statement("backport_of", "", rule, "", self.change.bare.branch)
                for target in self.change.references(title.stated, match.span()):
                    if self._key(target) not in background:
                        self._take(said, [target], title, *match.span())

    def _inherits_its_title(self) -> bool:
        change, title = self.change, self.change.own_title.stated
        # In `Revert "Title" (#12)`, #12 may be the reverted change or the revert being copied.
        quoted = change.undoing.quoted
        if change.is_revert and not quoted:
            return False
        if self._found["backport_of"]:
            return True
        if change.is_revert:
            if change.bare.is_marked:
                return True
            if "#" not in quoted:
                return False
        elif _REVERT_TAG.search(title) or self._found["reverts"]:
            return False
        if not change.is_on_branch:
            return False
        return change.bare.is_for_branch or bool(_BACKPORT.match(title))

    def _take_from_title(self, relation: StatedRelation, rule: str, span: tuple[int, int]) -> None:
        title = self.change.own_title
        targets = self.change.references(title.shown, span)
        self._take(Statement(relation, "", rule, ""), targets, title, 0, len(title.shown))

    def _drop_false_backports(self, items: list[lists.ListItem]) -> None:
        """Drop what the change also reverts or says that it leaves out."""
        backports = self._found["backport_of"]
        if self.change.undoes_a_backport:
            backports.clear()
        spans = [item.targets for item in items if item.verdict == "left out"]
        # With only one original, `#11 could not be backported` explains why it is done by hand.
        if len(self._numbers("backport_of")) > 1:
            spans += context.left_out(self.change.prose.stated)
        for key in (*self._keys(spans), *self._found["reverts"], *self._in_reverted_title()):
            backports.pop(key, None)

    def _in_reverted_title(self) -> Iterator[str]:
        """Yield the keys of originals that belong to a title which is reverted without quotes.

        `revert: mend it (backport #5)` may also be the backport of a revert. Then #5 is later than
        what it reverts, or the description or the branch names #5 too.
        """
        change, undoing, title = self.change, self.change.undoing, self.change.own_title
        if not undoing.is_revert:
            return
        if undoing.quoted:
            return
        # In `Revert and redo the backport of #5`, the words are the change's own.
        if title.shown.startswith("and ", undoing.start):
            return
        reverted = self._numbers("reverts")
        elsewhere = re.findall(r"\d+", f"{change.head} {change.prose.stated}")
        for reference in change.references(title.stated, (undoing.start, len(title.stated))):
            if reverted and reference.number:
                is_original = reference.number > max(reverted)
            else:
                is_original = reference.name[1:] in elsewhere
            if not is_original:
                yield self._key(reference)

    def _mark_partial(self, relation: StatedRelation) -> None:
        found, change = self._found[relation], self.change
        if not found:
            return
        is_partial = context.all_are_partial(relation, change.own_title.stated, change.prose.stated)
        # A hash and a number may name one change, and the join must not find it whole.
        if len(self._numbers(relation)) < len(found):
            is_partial |= any(said.extent == "part" for said in found.values())
        if is_partial:
            for key, said in found.items():
                found[key] = replace(said, extent="part")

    def _numbers(self, relation: StatedRelation) -> list[int]:
        """Return the numbers among the relation's targets, which leaves out commits."""
        return [int(key.partition("#")[2]) for key in self._found[relation] if "#" in key]

    def _key(self, reference: Reference) -> str:
        return key_of(reference.id_from(self.change.repo))

    def _keys(self, spans: Iterable[tuple[int, int]]) -> set[str]:
        """Return the keys of the references in these spans of the description."""
        keys: set[str] = set()
        for span in spans:
            keys.update(map(self._key, self.change.references(self.change.prose.stated, span)))
        return keys

    def _take(
        self, said: Statement, targets: Iterable[Reference], text: Prose, start: int, end: int
    ) -> None:
        """Record `said` for each target, with the words from `start` to `end` as its evidence."""
        for target in targets:
            # GitHub itself reads a closing keyword's `#12` as this repository's.
            if not target.repo and said.relation != "closes":
                target = target._replace(repo=self.change.repo_by_name.get(target.name, ""))
            if self._may_be_target(said.relation, target):
                words = _excerpt(text.shown, start, end, target.end)
                self._keep(replace(said, target=target.id_from(self.change.repo), text=words))

    def _may_be_target(self, relation: StatedRelation, reference: Reference) -> bool:
        change = self.change
        if not reference.is_in(change.repo):
            return True
        if change.is_named_by(reference):
            return False
        # An original may list its own backports, which came later.
        if relation == "backport_of" and change.is_on_trunk:
            return not change.is_later(reference)
        return True

    def _keep(self, statement: Statement) -> None:
        """Keep one statement for each target: the longest form of a hash, and partial if any is."""
        found, key = self._found[statement.relation], key_of(statement.target)
        both = (found.get(key, statement), statement)
        kept = max(both, key=lambda said: (said.extent == "part", len(said.target)))
        found[key] = replace(kept, target=max(both[0].target, statement.target, key=len))


def key_of(target: str) -> str:
    """Return a key that is the same for every spelling of a target."""
    repo, at, sha = target.partition("@")
    return repo.lower() + at + sha[:7]


def _excerpt(text: str, start: int, end: int, target_end: int) -> str:
    """Return the words of a match, cutting a long one to its start and its target."""
    if end - start <= LONGEST_TEXT:
        words = text[start:end]
    elif target_end - start <= LONGEST_TEXT:
        words = text[start:target_end]
    else:
        half = LONGEST_TEXT // 2 - 2
        words = f"{text[start : start + half]} … {text[target_end - half : target_end]}"
    return " ".join(words.split())
