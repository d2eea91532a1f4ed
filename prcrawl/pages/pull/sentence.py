"""A row's sentence, with all that users wrote taken out of it.

"ann added the bug label" reads as the actor `ann`, the wording `added the {label} label`, and one
term. So no label, title or branch name can pass for GitHub's own words.
"""

import re
from dataclasses import dataclass, replace
from typing import Literal

from selectolax.lexbor import LexborNode

from prcrawl.pages.document import (
    attribute,
    branch_of,
    classes_of,
    full_text,
    login_of,
    text_of,
    tidy,
    utc,
)
from prcrawl.pages.prose import title_of
from prcrawl.urls import Ref, ref_of

TermKind = Literal["person", "label", "milestone", "branch", "commit", "item", "old", "new", "name"]

_SKIPPED_TAGS = frozenset(
    {"-comment", "button", "details", "img", "include-fragment", "script", "svg", "tool-tip"}
)
_SKIPPED_CLASSES = frozenset(
    {"Button", "btn", "Label", "sr-only", "TimelineItem-avatar", "TimelineItem-badge"}
)
_ACCOUNT_PATH = re.compile(r"/(?:apps/)?[\w.-]+/?")
_TEAM_PATH = re.compile(r"/orgs/([^/]+)/teams/([^/?#]+)")
_MILESTONE_PATH = re.compile(r"/milestones?/[^/]+$")
_PROJECT_PATH = re.compile(r"/projects/\d")
# Links whose text is GitHub's own wording.
_WORDING_PATH = re.compile(r"/(?:compare|queue|stack)/|#pullrequestreview-")
_ACTOR = re.compile(
    r"^(?:(?:\{person\}|\{name\}|Copilot|Repository owner|ghost)(?: ?,| and others| and)? )*"
)
_NEXT_CLAUSE = re.compile(r" and (?=(?:added|removed|assigned|unassigned|requested|self-\w+) )")


@dataclass(slots=True, frozen=True)
class Term:
    """Something that a sentence names, such as a person, a label or a branch."""

    kind: TermKind
    value: str
    ref: Ref | None = None


@dataclass(slots=True, frozen=True)
class Sentence:
    """A timeline row, split into its actor, its time, GitHub's wording and the terms in it."""

    row: LexborNode
    page_url: str
    actor: str | None
    at: str | None
    # What follows the actor, with `{kind}` in place of each of `terms`.
    wording: str
    terms: list[Term]
    # The whole sentence, as a visitor reads it.
    text: str
    # Whether it begins with an actor. `actor` is still None if that actor has no login.
    has_actor: bool

    def values(self, *kinds: TermKind) -> list[str]:
        return [term.value for term in self.terms if term.kind in kinds]

    def first(self, *kinds: TermKind) -> str | None:
        return next(iter(self.values(*kinds)), None)

    def clauses(self) -> list["Sentence"]:
        """Split a sentence such as "added A and removed B" into one sentence for each clause."""
        clauses, start = [], 0
        for wording in _NEXT_CLAUSE.split(self.wording):
            end = start + wording.count("{")
            clauses.append(replace(self, wording=wording, terms=self.terms[start:end]))
            start = end
        return clauses


def read_sentence(row: LexborNode, page_url: str) -> Sentence:
    """Read a row's sentence. It ends at the row's time, since only details follow that."""
    words: list[str] = []
    shown: list[str] = []
    terms: list[Term] = []
    at = None
    pending = [row]
    while pending:
        node = pending.pop()
        if node.is_text_node:
            shown.append(node.text())
            words.append(shown[-1].replace("{", "("))
        elif node.tag in _SKIPPED_TAGS:
            continue
        elif moment := attribute(node, "datetime"):
            at = utc(moment)
            break
        elif not _SKIPPED_CLASSES.isdisjoint(classes_of(node)) and not attribute(node, "data-name"):
            continue
        elif term := _term(node, page_url):
            terms.append(term)
            words.append(f" {{{term.kind}}} ")
            shown.append(f" {text_of(node)} ")
        else:
            pending += reversed(list(node.iter(include_text=True)))

    whole = tidy(" ".join(words))
    wording = _ACTOR.sub("", whole, count=1)
    actor_words = whole.removesuffix(wording)
    return Sentence(
        row=row,
        page_url=page_url,
        actor=terms[0].value if actor_words.startswith("{person}") else None,
        has_actor=bool(actor_words),
        at=at,
        wording=wording,
        terms=terms[actor_words.count("{") :],
        text=tidy("".join(shown)),
    )


def _term(node: LexborNode, page_url: str) -> Term | None:
    """Return the term that an element names, or None if it is part of the wording."""
    classes = classes_of(node)
    if "IssueLabel" in classes:
        return Term("label", full_text(node, "data-name"))
    if not {"commit-ref", "base-ref", "head-ref"}.isdisjoint(classes):
        return Term("branch", branch_of(node))
    if "author" in classes:
        return Term("person", login_of(node) or text_of(node))
    if node.tag == "a":
        return _linked_term(node, page_url)
    if node.tag in ("del", "ins") and not node.css_first('a[href*="/milestone"]'):
        return Term("old" if node.tag == "del" else "new", title_of(node))
    is_emphasized = node.tag in ("strong", "b", "code") or "text-bold" in classes
    if is_emphasized and not node.css_first("a"):
        return Term("name", text_of(node))
    return None


def _linked_term(link: LexborNode, page_url: str) -> Term | None:
    """Return the term that a link names, judged mainly by its address."""
    href, text = attribute(link, "href"), text_of(link)
    if not text:
        return None
    if link.css_first("[datetime]"):
        return None
    if _ACCOUNT_PATH.fullmatch(href) or attribute(link, "data-hovercard-type") == "user":
        return Term("person", login_of(link) or text)
    if team := _TEAM_PATH.search(href):
        return Term("person", f"{team[1]}/{team[2]}")
    if _MILESTONE_PATH.search(href):
        return Term("milestone", text)
    if "#" not in href and (ref := ref_of(href, page_url)):
        if ref.sha:
            return Term("commit", ref.sha, ref)
        if "#" in text:
            return Term("item", ref.id, ref)
    if _PROJECT_PATH.search(href):
        return Term("name", text)
    if not href.startswith("/"):
        return None
    if _WORDING_PATH.search(href):
        return None
    if "text-bold" in classes_of(link):
        return Term("name", text)
    return None
