"""Applies the rules to one pull request or commit."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

from prcrawl.relations.text.markdown import Prose, read_prose
from prcrawl.relations.text.references import NUMBER, Reference, bare_references, references
from prcrawl.relations.text.rules import KEYWORDS, RULES, Condition, Place, Rule, StatedRelation
from prcrawl.relations.text.titles import BRANCH, LONGEST_TITLE, BareTitle, bare_title, title_prose
from prcrawl.urls import same_repo

LONGEST_TEXT = 200

_TRUNKS = frozenset({"main", "master", "trunk"})
_MERGE = re.compile(r"Merge pull request #(\d{1,9}) from [^/\s]+/(\S+)")
_BRACKETED_NUMBER = re.compile(r"[(\[](?:#|gh-)\d|merge pull request #", re.I)
_ONTO = re.compile(
    rf"\s(?:to|into|onto|on|for)\s(?:the\s)?(?:branch\s)?[`'\"]?(?P<branch>{BRANCH})", re.I
)
_ITEM = re.compile(r"(?<=\n\n)- [^\n]++(?:\n[^\n]++)*+|[^\n]++")
_ITEM_START = re.compile(r"(?:- )?(?:\[[ x]\] )?(?:(?:pr|commit) )?", re.I)
_ITEM_END = re.compile(rf"\({NUMBER}\)$", re.I)


@dataclass(slots=True, frozen=True)
class Statement:
    """`text` is the words that state it, and `branch` is where they say that a backport goes."""

    relation: StatedRelation
    target: str
    rule: str
    text: str
    branch: str | None = None
    extent: Literal["whole", "part"] = "whole"


def read_relands(
    repo: str, number: int | None, title: str | None, body: str | None, sha: str | None = None
) -> list[Statement]:
    """What a pull request or a commit says that it lands again."""
    quoted = re.match(
        r'(?:re-?land|re-?apply|revert "revert) ".*?\(#(\d{1,9})\)"', title or "", re.I
    )
    return (
        [Statement("relands", f"{repo}#{quoted[1]}", "reland-title", quoted[0])] if quoted else []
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
    as the text does.
    """
    title, body = (title or "")[:LONGEST_TITLE].strip(), body or ""
    everything = f"{title}\n{head or ''}\n{body}"
    relations = {relation for relation, words in KEYWORDS.items() if words.search(everything)}
    # `[3.6] Title (#12)` is a backport with no keyword.
    if _BRACKETED_NUMBER.search(title) and bare_title(title).branch:
        relations.add("backport_of")
    if not relations:
        return []
    change = _Change(repo, number, title, body, base, head, sha and sha.lower(), host)
    for rule in RULES:
        if rule.relation in relations and change.meets(rule.when):
            change.apply(rule)
    return list(change.found.values())


@dataclass
class _Change:
    """A pull request or commit being read, with the statements found in it so far."""

    repo: str
    number: int | None
    title: str
    body: str
    base: str | None
    head: str | None
    sha: str | None
    host: str
    found: dict[tuple[StatedRelation, str], Statement] = field(default_factory=dict)

    def meets(self, condition: Condition) -> bool:
        if condition == "off-trunk":
            return self.base not in _TRUNKS or self._bare.is_marked
        if condition == "always":
            return True
        is_backport = (
            self._bare.is_marked
            or (self._bare.branch is not None and self.base not in _TRUNKS)
            or any(relation == "backport_of" for relation, _ in self.found)
        )
        return is_backport == (condition == "backport")

    def apply(self, rule: Rule) -> None:
        for place in rule.places:
            for text in self._texts(place):
                for match in rule.regex.finditer(text.stated):
                    if rule.context_check(text.stated, match.start()) and not self._may_be_own(
                        rule, match
                    ):
                        self._take(rule, match, text)

    def _may_be_own(self, rule: Rule, match: re.Match[str]) -> bool:
        """Whether the number that ends a title may be the change's own, when that is unknown."""
        if self.number is not None or match.end() < len(match.string):
            return False
        if rule.when == "backport":
            return any(relation == "backport_of" and "#" in key for relation, key in self.found)
        return rule.when == "not-backport"

    def _texts(self, place: Place) -> list[Prose]:
        if place == "body":
            return [self._prose]
        if place == "head":
            merge = _MERGE.match(self.title)
            head = self.head or (merge[2] if merge else "")
            return [Prose(head[:LONGEST_TITLE], head)]
        if place == "whole-title":
            return [Prose(title.shown, title.shown) for title in self._titles]
        return self._titles if place == "title" or self.sha else []

    @cached_property
    def _titles(self) -> list[Prose]:
        """A merge commit has its pull request's title as the first line of its body."""
        titles = [self.title]
        if _MERGE.match(self.title):
            titles.append(self.body.lstrip().partition("\n")[0][:LONGEST_TITLE].strip())
        return [title_prose(title) for title in titles]

    @cached_property
    def _bare(self) -> BareTitle:
        return bare_title(self._titles[-1].shown)

    @cached_property
    def _prose(self) -> Prose:
        body = self.body.lstrip().partition("\n")[2] if len(self._titles) > 1 else self.body
        has_keyword = any(words.search(body) for words in KEYWORDS.values())
        return read_prose(body) if has_keyword else Prose("", "")

    @cached_property
    def _repo_by_name(self) -> dict[str, str]:
        """Where the text gives a reference in full, its short form means the same."""
        repos: dict[str, str] = {}
        for reference in references(self._prose.stated, self.host):
            if reference.repo and not same_repo(repos.get(reference.name, ""), self.repo):
                repos[reference.name] = reference.repo
        return repos

    def _take(self, rule: Rule, match: re.Match[str], text: Prose) -> None:
        """Record a statement for each target that the match names."""
        is_backport = rule.relation == "backport_of"
        branch, end = self._branch(match, text) if is_backport else (None, match.end())
        for reference in self._targets(match):
            # GitHub itself reads a closing keyword's `#12` as this repository's.
            if not reference.repo and rule.relation != "closes":
                reference = replace(reference, repo=self._repo_by_name.get(reference.name))
            is_local = same_repo(reference.repo or self.repo, self.repo)
            if is_local and self._is_no_target(rule, reference):
                continue
            words = _excerpt(text.shown, match.start(), end, reference.end)
            target = reference.id_from(self.repo)
            self._keep(Statement(rule.relation, target, rule.name, words, branch))

    def _keep(self, statement: Statement) -> None:
        """Keep one statement for each target, preferring the longest form of a hash."""
        repo, at, sha = statement.target.partition("@")
        key = (statement.relation, repo.lower() + at + sha[:7])
        kept = self.found.get(key)
        if kept is None or len(statement.target) > len(kept.target):
            self.found[key] = statement

    def _targets(self, match: re.Match[str]) -> Iterator[Reference]:
        groups, text = match.groupdict(), match.string
        if groups.get("targets"):
            yield from references(text, self.host, *match.span("targets"))
        if groups.get("bare"):
            for reference in bare_references(text, *match.span("bare")):
                # A number that no pull request had yet is a year, a version or a size.
                if not self._is_later(reference):
                    yield reference
        if groups.get("items"):
            for item in _ITEM.finditer(text, *match.span("items")):
                yield from self._target_of_item(item)

    def _target_of_item(self, item: re.Match[str]) -> list[Reference]:
        """The reference that opens an item, or else the one that ends it as `Title (#12)`."""
        found = list(references(item.string, self.host, *item.span()))
        opening = _ITEM_START.match(item[0])
        if found and opening:
            first_word = item[0][opening.end() :].split(maxsplit=1)[0]
            if found[0].end <= item.start() + opening.end() + len(first_word):
                return found[:1]
        return found[-1:] if len(found) == 1 or _ITEM_END.search(item[0]) else []

    def _is_later(self, reference: Reference) -> bool:
        return self.number is not None and (reference.number or 0) > self.number

    def _is_no_target(self, rule: Rule, reference: Reference) -> bool:
        """Whether the reference is to the change itself, or to a later backport of it."""
        if reference.number is None:
            return bool(self.sha and self.sha.startswith(reference.name[1:]))
        if rule.relation == "backport_of" and self.base in _TRUNKS and self._is_later(reference):
            return True  # an original that lists its backports
        return reference.number == self.number

    def _branch(self, match: re.Match[str], text: Prose) -> tuple[str | None, int]:
        """The branch that the words name, or else the title, and where the words end."""
        groups = match.groupdict()
        if groups.get("branch"):
            return groups["branch"], match.end()
        if groups.get("items"):
            onto = _ONTO.search(text.shown, match.start(), match.start("items"))
        else:
            onto = _ONTO.match(text.shown, match.end())
        if onto:
            name = onto["branch"]
            is_code = text.stated[onto.start("branch")] != name[0]
            # `for` may lead to a version, as in `for rc2`, which is no branch.
            is_named = (is_code or re.search(r"[\d/]", name)) and "for" not in onto[0].split()
            if is_named or name == self.base or "branch" in onto[0].split():
                return name, max(onto.end(), match.end())
        return self._bare.branch, match.end()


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
