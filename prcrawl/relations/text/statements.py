"""A statement, and the set of statements found in one pull request or commit."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from prcrawl.relations.text.change import Change
from prcrawl.relations.text.markdown import Prose
from prcrawl.relations.text.references import Reference, references
from prcrawl.relations.text.rules import StatedRelation
from prcrawl.urls import same_repo

LONGEST_TEXT = 200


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


@dataclass
class Statements:
    """Holds one statement for each relation and target."""

    change: Change
    found: dict[tuple[StatedRelation, str], Statement] = field(default_factory=dict)

    def has(self, relation: StatedRelation) -> bool:
        return any(found == relation for found, _ in self.found)

    def numbers(self, relation: StatedRelation) -> list[str]:
        """Return the keys of the relation's targets that are numbers, and not commits."""
        return [key for found, key in self.found if found == relation and "#" in key]

    def keys(self, spans: Iterable[tuple[int, int]]) -> set[str]:
        """Return the keys of the references in these spans of the description."""
        text = self.change.prose.stated
        return {
            key_of(each.id_from(self.change.repo))
            for span in spans
            for each in references(text, self.change.host, *span)
        }

    def take(
        self, said: Statement, targets: Iterable[Reference], text: Prose, start: int, end: int
    ) -> None:
        """Record `said` for each target, with the words from `start` to `end` as its evidence."""
        for reference in targets:
            # GitHub itself reads a closing keyword's `#12` as this repository's.
            if not reference.repo and said.relation != "closes":
                reference = replace(reference, repo=self.change.repo_by_name.get(reference.name))
            is_local = same_repo(reference.repo or self.change.repo, self.change.repo)
            if not (is_local and self._is_no_target(said.relation, reference)):
                words = _excerpt(text.shown, start, end, reference.end)
                self._keep(replace(said, target=reference.id_from(self.change.repo), text=words))

    def _keep(self, statement: Statement) -> None:
        """Keep one statement for each target: the longest form of a hash, and partial if any is."""
        key = (statement.relation, key_of(statement.target))
        kept = self.found.get(key, statement)
        target = max(kept.target, statement.target, key=len)
        if kept.extent == statement.extent:
            kept = max(kept, statement, key=lambda each: len(each.target))
        elif statement.extent == "part":
            kept = statement
        self.found[key] = replace(kept, target=target)

    def _is_no_target(self, relation: StatedRelation, reference: Reference) -> bool:
        """Whether the reference is to the change itself, or to a later backport of it."""
        if reference.number is None:
            return bool(self.change.sha and self.change.sha.startswith(reference.name[1:]))
        if (
            relation == "backport_of"
            and self.change.base in self.change.trunks
            and self.change.is_later(reference)
        ):
            return True  # an original that lists its backports
        return reference.number == self.change.number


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
