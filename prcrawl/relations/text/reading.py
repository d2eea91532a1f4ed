"""Applies the rules to one pull request or commit."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from prcrawl.branch_names import USUAL_TRUNKS
from prcrawl.relations.text import context, extent, lists
from prcrawl.relations.text.change import Change
from prcrawl.relations.text.markdown import Prose, plain
from prcrawl.relations.text.phrases import BACKPORT, BRANCH, FLAGS
from prcrawl.relations.text.references import NUMBER, Reference, bare_references, references
from prcrawl.relations.text.rules import KEYWORDS, RULES, Rule, StatedRelation
from prcrawl.relations.text.statements import Statement, Statements, key_of
from prcrawl.relations.text.titles import bare_title

_ONTO = re.compile(
    rf"\s(?:to|into|onto|on|for)\s(?:the\s)?(?:branch\s)?[`'\"]?(?P<branch>{BRANCH})", re.I
)
_BACKPORT = re.compile(rf"\b{BACKPORT}(?P<plural>s)?\b", re.I | re.X)
_REVERT_TAG = re.compile(r"[(\[]revert(?:s|ed)?[)\]]", re.I)
_LEADS_TO_NUMBER = re.compile(
    r"\b(?:follow-?up to|(?:regression|introduced|caused|broken) \w+|see) ?\Z", re.I
)
_REVERT_FIELD = re.compile(r"revert(?: pr| commit)?:", re.I)
_REVERT_BUTTON = re.compile(r"revert-\d+-")
# The numbers that end a title, before any tags, and the number in the subject of a merge.
_INHERITED = re.compile(
    rf"[(\[](?P<numbers>{NUMBER}(?:[,/]\ ?{NUMBER}){{0,50}}+)[)\]]"
    r"(?=[\ .)\"']*+(?:[(\[]|\Z|(?:to|into)\ ))"
    rf"|\bmerge\ pull\ request\ (?P<merged>{NUMBER})",
    FLAGS,
)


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
    trunks = frozenset({default_branch}) if default_branch else USUAL_TRUNKS
    change = Change(repo, number, title or "", body or "", sha, host, base, head or "", trunks)
    return Reader(change).read("reverts", "backport_of", "closes")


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
    return Reader(Change(repo, number, title or "", body or "", sha, host)).read("relands")


class Reader:
    """Applies the rules, then reads lists and titles, and then checks the results as a whole."""

    def __init__(self, change: Change) -> None:
        self.change = change
        self.statements = Statements(change)

    def read(self, *relations: StatedRelation) -> list[Statement]:
        everything = plain(f"{self.change.title}\n{self.change.head}\n{self.change.body}").lower()
        wanted = [
            relation
            for relation in relations
            # `[3.6] Title (#12)` is a backport with no keyword.
            if KEYWORDS[relation].search(everything)
            or (relation == "backport_of" and self.change.meets("on-branch", of_revert=True))
        ]
        for rule in RULES:
            if rule.relation in wanted and self.change.meets(rule.when):
                self._apply(rule)
        if "backport_of" in wanted or "reverts" in wanted:
            self._read_lists()
            self._read_reverted_title()
            self._read_inherited_numbers()
            self._drop_false_backports()
            self._mark_partial()
        if "relands" in wanted and self.change.undoing and self.change.undoing.relanded:
            self._take_from_title("relands", "reland-title", self.change.undoing.relanded)
        return list(self.statements.found.values())

    @cached_property
    def _items(self) -> list[lists.ListItem]:
        return list(lists.items(self.change.prose))

    def _apply(self, rule: Rule) -> None:
        for place in rule.places:
            for text in self.change.texts(place, rule.relation):
                for match in rule.regex.finditer(text.stated):
                    if rule.context_check(text.stated, match.start()):
                        self._take_match(rule, match, text)

    def _take_match(self, rule: Rule, match: re.Match[str], text: Prose) -> None:
        groups = match.groupdict()
        if context.describes_another_change(rule.relation, groups.get("described") or ""):
            return
        # A reland may list its history as fields, such as `Original: #1` and `Revert: #2`.
        is_reland = self.change.undoing and not self.change.is_revert
        if is_reland and _REVERT_FIELD.match(match[0]):
            return
        branch, end = groups.get("branch"), match.end()
        if groups.get("onto"):
            branch = text.shown[slice(*match.span("onto"))]
            if not self.change.is_base(branch):
                return
        elif rule.relation == "backport_of" and not branch:
            branch, end = self._branch(_ONTO.match(text.shown, end), text, end)
        is_partial = rule.relation != "closes" and extent.is_partial(match)
        said = Statement(
            rule.relation, "", rule.name, "", branch, "part" if is_partial else "whole"
        )
        self.statements.take(said, self._targets(rule, match), text, match.start(), end)

    def _targets(self, rule: Rule, match: re.Match[str]) -> Iterator[Reference]:
        groups, text = match.groupdict(), match.string
        if groups.get("targets"):
            start, end = match.span("targets")
            if rule.relation in ("backport_of", "reverts"):
                end = context.end_of_targets(text, start, end)
            yield from references(text, self.change.host, start, end)
        if groups.get("bare"):
            for reference in bare_references(text, *match.span("bare")):
                # A number that no pull request had yet is a year, a version or a size.
                if not self.change.is_later(reference):
                    yield reference

    def _branch(self, onto: re.Match[str] | None, text: Prose, end: int) -> tuple[str | None, int]:
        """The branch that the words name, or else the title, and where the words end."""
        if onto:
            name = onto["branch"]
            is_code = text.stated[onto.start("branch")] != name[0]
            # `for` may lead to a version, as in `for rc2`, which is no branch.
            is_named = (is_code or re.search(r"[\d/]", name)) and "for" not in onto[0].split()
            if is_named or name == self.change.base or "branch" in onto[0].split():
                return name, max(onto.end(), end)
        return self.change.bare.branch, end

    def _read_lists(self) -> None:
        text, is_off_trunk = self.change.prose, self.change.meets("off-trunk")
        title = self.change.titles[-1].stated
        word = _BACKPORT.search(title)
        # The backport of one named change may repeat a list from its original's description.
        is_batch = (
            word is not None
            and context.not_doubted(title, word.start())
            and not self.change.is_revert
            and (bool(word["plural"]) or not self.statements.numbers("backport_of"))
        )
        for item in self._items:
            if item.verdict == "reverts":
                said = Statement("reverts", "", "revert-list", "")
            elif is_off_trunk and item.verdict in ("backport_of", is_batch and "included"):
                onto = _ONTO.search(text.shown, item.start, item.lead_in_end)
                said = Statement(
                    "backport_of", "", "backport-list", "", self._branch(onto, text, 0)[0]
                )
            else:
                continue
            said = replace(said, extent="part" if item.is_partial else "whole")
            targets = references(text.stated, self.change.host, *item.targets)
            self.statements.take(said, targets, text, item.start, item.targets[1])

    def _read_reverted_title(self) -> None:
        """Take the number in `Revert "Title (#12)"`, unless a rule has found another number."""
        found = self.change.undoing
        if not found or not found.reverted or self.statements.numbers("reverts"):
            return
        # The number that ends a copied title, or the title of an unknown change, may be its own.
        is_last = found.reverted[1] >= len(self.change.titles[-1].shown) - 1
        if found.quoted is None and (
            self.statements.has("backport_of") or (is_last and self.change.number is None)
        ):
            return
        self._take_from_title("reverts", "revert-title", found.reverted)

    def _read_inherited_numbers(self) -> None:
        """Take as the original the number that a backport kept from that one's title."""
        if self.statements.numbers("backport_of") or not self._inherits_its_title():
            return
        background = self.statements.keys(context.background(self.change.prose.stated))
        for title in self.change.titles:
            for match in _INHERITED.finditer(title.stated):
                if _LEADS_TO_NUMBER.search(title.stated, 0, match.start()) and match["numbers"]:
                    continue
                rule = "inherited-merge" if match["merged"] else "inherited-number"
                targets = references(title.stated, self.change.host, *match.span())
                said = Statement("backport_of", "", rule, "", self.change.bare.branch)
                kept = (
                    each
                    for each in targets
                    if key_of(each.id_from(self.change.repo)) not in background
                )
                self.statements.take(said, kept, title, *match.span())

    def _inherits_its_title(self) -> bool:
        change, title = self.change, self.change.titles[-1].stated
        is_stated = self.statements.has("backport_of")
        if change.is_revert:
            # In `Revert "Title" (#12)`, #12 may be the reverted change or the revert being copied.
            quoted = change.undoing and change.undoing.quoted
            if not quoted or not (is_stated or change.bare.is_marked or "#" in quoted):
                return False
        elif not is_stated and (_REVERT_TAG.search(title) or self.statements.has("reverts")):
            return False
        if is_stated or change.bare.is_marked:
            return True
        opens_with_backport = change.base is not None and _BACKPORT.match(title)
        return change.base not in change.trunks and bool(change.bare.branch or opens_with_backport)

    def _take_from_title(self, relation: StatedRelation, rule: str, span: tuple[int, int]) -> None:
        title = self.change.titles[-1]
        targets = references(title.shown, self.change.host, *span)
        self.statements.take(Statement(relation, "", rule, ""), targets, title, 0, len(title.shown))

    def _drop_false_backports(self) -> None:
        """Drop what the change also reverts or says that it leaves out."""
        spans = [item.targets for item in self._items if item.verdict == "left out"]
        # With only one original, `#11 could not be backported` explains why it is done by hand.
        if len(self.statements.numbers("backport_of")) > 1:
            spans += context.left_out(self.change.prose.stated)
        dropped = self.statements.keys(spans)
        dropped |= {key for relation, key in self.statements.found if relation == "reverts"}
        dropped |= self._repeated_from_reverted_title()
        undoes_backport = self._undoes_a_backport()
        for relation, key in list(self.statements.found):
            if relation == "backport_of" and (undoes_backport or key in dropped):
                del self.statements.found[relation, key]

    def _undoes_a_backport(self) -> bool:
        """Whether it is such a revert, which may repeat all that the backport said."""
        change = self.change
        if _REVERT_BUTTON.match(change.head):
            return True
        if not (change.is_revert and change.undoing and change.undoing.quoted):
            return False
        if change.bare.is_marked or change.bare.branch:
            return False
        quoted = bare_title(change.undoing.quoted)
        return bool(quoted.is_marked or quoted.branch)

    def _repeated_from_reverted_title(self) -> set[str]:
        """Return the keys of originals that belong to a title which is reverted without quotes.

        `revert: mend it (backport #5)` may also be the backport of a revert. Then #5 is later than
        what it reverts, or the description or the branch names #5 too.
        """
        change, undoing = self.change, self.change.undoing
        if not undoing or not undoing.is_revert or undoing.quoted is not None:
            return set()
        # In `Revert and redo the backport of #5`, the words are the change's own.
        if change.titles[-1].shown.startswith("and ", undoing.start):
            return set()
        reverted = [int(key.partition("#")[2]) for key in self.statements.numbers("reverts")]
        elsewhere = set(re.findall(r"\d+", f"{change.head} {change.prose.stated}"))
        repeated = set()
        for reference in references(change.titles[-1].stated, change.host, undoing.start):
            if reverted and reference.number:
                is_original = reference.number > max(reverted)
            else:
                is_original = reference.name[1:] in elsewhere
            if not is_original:
                repeated.add(key_of(reference.id_from(change.repo)))
        return repeated

    def _mark_partial(self) -> None:
        for relation in ("backport_of", "reverts"):
            said = {
                key: each
                for key, each in self.statements.found.items()
                if each.relation == relation
            }
            # A hash and a number may name one change, and the join must not find it whole.
            has_hash = any("@" in each.target for each in said.values())
            if said and (
                (has_hash and any(each.extent == "part" for each in said.values()))
                or extent.all_are_partial(
                    relation, self.change.titles[-1].stated, self.change.prose.stated
                )
            ):
                self.statements.found |= {
                    key: replace(each, extent="part") for key, each in said.items()
                }
