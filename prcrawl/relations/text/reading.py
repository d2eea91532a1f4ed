"""Applies the rules to one pull request or commit."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from itertools import filterfalse
from typing import Literal

from prcrawl.relations.text import context, lists
from prcrawl.relations.text.change import Change
from prcrawl.relations.text.markdown import Prose
from prcrawl.relations.text.phrases import (
    BACKPORT,
    BLANK,
    BRANCH,
    NUMBER,
    Reference,
    Span,
    bare_references,
    pattern,
    phrase,
    references,
)
from prcrawl.relations.text.rules import KEYWORDS, RULES, Rule, StatedRelation

LONGEST_TEXT = 200

_KEYWORDS = {relation: pattern(words, re.NOFLAG) for relation, words in KEYWORDS.items()}
_ANY_KEYWORD = pattern(rf"[^a-z](?=[a-z]{{2}})(?=({'|'.join(KEYWORDS.values())}))", re.NOFLAG)
_ONTO = pattern(rf"\s(?:to|into|onto|on|for)\s(?:the\s)?(?:branch\s)?[`'\"]?(?P<branch>{BRANCH})")
_BACKPORT = pattern(rf"\b{BACKPORT}(?P<plural>s)?\b")
_REVERT_TAG = pattern(r"[(\[]revert(?:s|ed)?[)\]]")
_LEADS_TO_NUMBER = pattern(
    r"\b(?:follow-?up to|(?:regression|introduced|caused|broken) \w+|see) ?\Z"
)
_REVERT_FIELD = pattern(r"revert(?: pr| commit)?:")
# The numbers that end a title, before any tags, and the number in the subject of a merge.
_INHERITED = phrase(
    rf"[(\[](?P<numbers>{NUMBER}(?:[,/] ?{NUMBER}){{0,50}}+)[)\]]"
    r"(?=[ .)\"']*+(?:[(\[]|\Z|(?:to|into) ))"
    rf"|\bmerge pull request (?P<merged>{NUMBER})"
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
    is_in_body: bool = field(default=False, compare=False, repr=False)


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
    return statements_of(change, "backport_of", "reverts", "closes")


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
    return statements_of(Change(repo, number, title, body, host, sha), "relands")


def statements_of(change: Change, *relations: StatedRelation) -> list[Statement]:
    """Return what the change states of these relations, in their order."""
    text = keywords = change.all_text
    # In ASCII a keyword starts a word, and trying it only there is several times as fast.
    if text.isascii():
        keywords = "\n".join(_ANY_KEYWORD.findall(text))
    wanted = {relation for relation in relations if _KEYWORDS[relation].search(keywords)}
    # `[3.6] Title (#12)` is a backport with no keyword.
    if "backport_of" in relations and change.is_on_branch:
        wanted.add("backport_of")
    if not wanted:
        return []
    found = {relation: _Found(change, relation) for relation in RULES}
    for relation in wanted:
        for rule in RULES[relation]:
            if rule.keyword in text and change.meets(rule.when):
                _apply(change, rule, found[relation])
    if wanted & {"backport_of", "reverts"}:
        _read_beyond_rules(change, found["backport_of"], found["reverts"])
    if "relands" in wanted and change.undoing.relanded:
        found["relands"].take_from_title("reland-title", change.undoing.relanded)
    return [said for relation in relations for said in found[relation].values()]


class _Found(dict[str, Statement]):
    """A change's statements of one relation. There is one for each target, by the target's key."""

    def __init__(self, change: Change, relation: StatedRelation) -> None:
        self._change, self.relation = change, relation

    @property
    def numbers(self) -> list[int]:
        """The numbers among the targets, which leaves out commits."""
        return [int(key.partition("#")[2]) for key in self if "#" in key]

    def take(
        self,
        rule: str,
        targets: Iterable[Reference],
        text: Prose,
        span: Span,
        branch: str | None = None,
        is_partial: bool = False,
    ) -> None:
        """Make a statement for each target, with that span of the text as its evidence."""
        change = self._change
        for target in targets:
            # GitHub itself reads a closing keyword's `#12` as this repository's.
            if not target.repo and self.relation != "closes":
                target = target._replace(repo=change.repo_by_name.get(target.name, ""))
            if self._may_be_target(target):
                said = Statement(
                    self.relation,
                    target.id_from(change.repo),
                    rule,
                    _excerpt(text.shown, *span, target.end),
                    branch,
                    extent="part" if is_partial else "whole",
                    is_in_body=text is change.prose,
                )
                self._keep(said)

    def take_from_title(self, rule: str, span: Span) -> None:
        title = self._change.own_title
        self.take(rule, self._change.references(title.shown, span), title, (0, len(title.shown)))

    def mark_partial(self) -> None:
        """Mark every statement as partial, if the words that say so may be about any of them."""
        title, body = self._change.own_title.stated, self._change.prose.stated
        is_partial = context.all_are_partial(self.relation, title, body)
        # A hash and a number may name one change, and the join must not find it whole.
        if len(self.numbers) < len(self):
            is_partial |= any(said.extent == "part" for said in self.values())
        if is_partial:
            for key, said in self.items():
                self[key] = replace(said, extent="part")

    def _may_be_target(self, reference: Reference) -> bool:
        change = self._change
        if not reference.is_in(change.repo):
            return True
        # An original may list its own backports, which came later.
        if self.relation == "backport_of" and change.is_on_trunk and change.is_later(reference):
            return False
        return not change.is_named_by(reference)

    def _keep(self, statement: Statement) -> None:
        """Keep one statement for each target: the longest form of a hash, and partial if any is."""
        key = key_of(statement.target)
        if earlier := self.get(key):
            longest = max(earlier.target, statement.target, key=len)
            kept = max(earlier, statement, key=lambda one: (one.extent == "part", len(one.target)))
            statement = replace(kept, target=longest)
        self[key] = statement


def _apply(change: Change, rule: Rule, found: _Found) -> None:
    for place in rule.places:
        for text in change.texts(place):
            for match in phrase(rule.wording).finditer(text.stated):
                if rule.context_check(text.stated, match.start()):
                    _take_match(change, rule.name, match, text, found)


def _take_match(
    change: Change, rule: str, match: re.Match[str], text: Prose, found: _Found
) -> None:
    relation, groups = found.relation, match.groupdict("")
    if context.describes_another_change(relation, groups.get("described", "")):
        return
    # A reland may list its history as fields, such as `Original: #1` and `Revert: #2`.
    if _REVERT_FIELD.match(match[0]) and change.undoing.is_reland:
        return
    branch, end = groups.get("branch"), match.end()
    if "onto" in groups:
        branch = text.shown[slice(*match.span("onto"))]
        if not change.is_base(branch):
            return
    elif relation == "backport_of" and not branch:
        branch, onto = change.bare.branch, _ONTO.match(text.shown, end)
        if onto and _names_branch(change, text, onto):
            branch, end = onto["branch"], onto.end()
    is_partial = relation != "closes" and context.is_partial(match)
    targets = _targets(change, relation, match)
    found.take(rule, targets, text, (match.start(), end), branch, is_partial)


def _targets(change: Change, relation: StatedRelation, match: re.Match[str]) -> Iterator[Reference]:
    text = match.string
    if not match.groupdict().get("targets"):
        # A number that no pull request had yet is a year, a version or a size.
        return filterfalse(change.is_later, bare_references(text, *match.span("bare")))
    start, end = match.span("targets")
    if relation in ("backport_of", "reverts"):
        end = context.end_of_targets(text, start, end)
    return change.references(text, (start, end))


def _names_branch(change: Change, text: Prose, onto: re.Match[str]) -> bool:
    """Whether what words such as `to 1.x` name is a branch."""
    name, words = onto["branch"], onto[0].split()
    if name == change.base:
        return True
    if "branch" in words:
        return True
    # `for` may lead to a version, as in `for rc2`, which is no branch.
    if "for" in words:
        return False
    is_code = text.stated[onto.start("branch")] == BLANK
    return is_code or bool(re.search(r"[\d/]", name))


def _read_beyond_rules(change: Change, backports: _Found, reverts: _Found) -> None:
    """Add what lists and the numbers in titles state, and then check the results as a whole."""
    items = list(lists.items(change.prose))
    _read_lists(change, items, backports, reverts)
    if reverted := _reverted_in_title(change, backports, reverts):
        reverts.take_from_title("revert-title", reverted)
    if _inherits_its_title(change, backports, reverts):
        _read_inherited_numbers(change, backports)
    if backports:
        _drop_false_backports(change, items, backports, reverts)
    for found in filter(None, (backports, reverts)):
        found.mark_partial()


def _read_lists(
    change: Change, items: list[lists.ListItem], backports: _Found, reverts: _Found
) -> None:
    text = change.prose
    taken = _verdicts_of_backports(change, backports)
    for verdict, start, lead_in_end, named, is_partial in items:
        targets, span = change.references(text.stated, named), (start, named[1])
        if verdict == "reverts":
            reverts.take("revert-list", targets, text, span, is_partial=is_partial)
        elif verdict in taken:
            branch, onto = change.bare.branch, _ONTO.search(text.shown, start, lead_in_end)
            if onto and _names_branch(change, text, onto):
                branch = onto["branch"]
            backports.take("backport-list", targets, text, span, branch, is_partial)


def _verdicts_of_backports(change: Change, backports: _Found) -> list[lists.Verdict]:
    """Items that are merely included are backports if the title calls the change a batch."""
    if not change.meets("off-trunk"):
        return []
    word = _BACKPORT.search(change.own_title.stated)
    if not word or change.is_revert or not context.not_doubted(word.string, word.start()):
        return ["backport_of"]
    # The backport of one named change may repeat a list from its original's description.
    if backports.numbers and not word["plural"]:
        return ["backport_of"]
    return ["backport_of", "included"]


def _reverted_in_title(change: Change, backports: _Found, reverts: _Found) -> Span | None:
    """Find the number in `Revert "Title (#12)"`, unless a rule has found another number."""
    span = change.undoing.reverted
    if not span:
        return None
    if reverts.numbers:
        return None
    if change.undoing.quoted:
        return span
    # The number that ends a copied title, or the title of an unknown change, may be its own.
    if backports:
        return None
    is_last = span[1] >= len(change.own_title.shown) - 1
    if is_last and change.number is None:
        return None
    return span


def _inherits_its_title(change: Change, backports: _Found, reverts: _Found) -> bool:
    """Whether it is a backport that names its original by no other number than the title's."""
    title, quoted = change.own_title.stated, change.undoing.quoted
    # In `Revert "Title" (#12)`, #12 may be the reverted change or the revert being copied.
    if change.is_revert and not quoted:
        return False
    if backports:
        return not backports.numbers
    if change.is_revert:
        if change.bare.is_marked:
            return True
        if "#" not in quoted:
            return False
    elif reverts or _REVERT_TAG.search(title):
        return False
    if not change.is_on_branch:
        return False
    return change.bare.is_for_branch or bool(_BACKPORT.match(title))


def _read_inherited_numbers(change: Change, backports: _Found) -> None:
    """Take as the original the number that a backport kept from that one's title."""
    background = set(_keys(change, context.background(change.prose.stated)))
    for title in change.titles:
        for match in _INHERITED.finditer(title.stated):
            if match["merged"]:
                rule = "inherited-merge"
            elif _LEADS_TO_NUMBER.search(title.stated, 0, match.start()):
                continue
            else:
                rule = "inherited-number"
            for target in change.references(title.stated, match.span()):
                if key_of(target.id_from(change.repo)) not in background:
                    backports.take(rule, [target], title, match.span(), change.bare.branch)


def _drop_false_backports(
    change: Change, items: list[lists.ListItem], backports: _Found, reverts: _Found
) -> None:
    """Drop what the change also reverts or says that it leaves out."""
    if change.undoes_a_backport:
        backports.clear()
    spans = [item.targets for item in items if item.verdict == "left out"]
    # With only one original, `#11 could not be backported` explains why it is done by hand.
    if len(backports.numbers) > 1:
        spans += context.left_out(change.prose.stated)
    for key in (*_keys(change, spans), *reverts, *_in_reverted_title(change, reverts.numbers)):
        backports.pop(key, None)


def _in_reverted_title(change: Change, reverted: list[int]) -> Iterator[str]:
    """Yield the keys of originals that belong to a title which is reverted without quotes.

    `revert: mend it (backport #5)` may also be the backport of a revert. Then #5 is later than
    what it reverts, or the description or the branch names #5 too.
    """
    undoing, title = change.undoing, change.own_title.stated
    if not undoing.is_revert:
        return
    if undoing.quoted:
        return
    # In `Revert and redo the backport of #5`, the words are the change's own.
    if title.startswith("and ", undoing.start):
        return
    elsewhere = re.findall(r"\d+", f"{change.head} {change.prose.stated}")
    for reference in references(title, change.host, undoing.start):
        if reverted and reference.number:
            is_original = reference.number > max(reverted)
        else:
            is_original = reference.name[1:] in elsewhere
        if not is_original:
            yield key_of(reference.id_from(change.repo))


def _keys(change: Change, spans: Iterable[Span]) -> Iterator[str]:
    """Yield the keys of the references in these spans of the description."""
    for span in spans:
        for reference in change.references(change.prose.stated, span):
            yield key_of(reference.id_from(change.repo))


def key_of(target: str) -> str:
    """Return a key that is the same for every spelling of a target."""
    repo, at, sha = target.partition("@")
    return repo.lower() + at + sha[:7]


def _excerpt(text: str, start: int, end: int, target_end: int) -> str:
    """Return the words of a match, cutting a long one to its start and its target."""
    if end - start > LONGEST_TEXT:
        end = target_end
    words = text[start:end]
    if len(words) > LONGEST_TEXT:
        half = LONGEST_TEXT // 2 - 2
        words = f"{words[:half]} … {words[-half:]}"
    return " ".join(words.split())
