"""The texts of a pull request or commit, and what its title and base say of it."""

import re
from dataclasses import dataclass
from functools import cached_property

from prcrawl.branch_names import RELEASE, USUAL_TRUNKS
from prcrawl.relations.text.markdown import Prose, plain, plain_prose, read_prose
from prcrawl.relations.text.references import Reference, references
from prcrawl.relations.text.rules import Condition, Place, StatedRelation
from prcrawl.relations.text.titles import (
    LONGEST_TITLE,
    BareTitle,
    Undoing,
    bare_title,
    read_undoing,
    title_prose,
)
from prcrawl.urls import same_repo

_MERGE = re.compile(r"Merge pull request #(\d{1,9}) from [^/\s]+/(\S+)")
_FROM_REPO = re.compile(
    r" (?:from|in|of) (?:the )?(?:upstream )?`?(?P<site>https?://[\w.:-]{1,100}/)?"
    r"(?P<repo>[\w-]{1,39}/(?P<name>[\w.-]{0,99}[\w-]))(?![\w/#@-])`?"
    r"(?P<word> (?:repo|repository|fork|project)\b)?",
    re.I,
)
_RELEASE = re.compile(RELEASE, re.I | re.X)


@dataclass
class Change:
    """A pull request or commit being read."""

    repo: str
    number: int | None
    title: str
    body: str
    sha: str | None
    host: str
    base: str | None = None
    head: str = ""
    trunks: frozenset[str] = USUAL_TRUNKS

    def __post_init__(self) -> None:
        self.title = self.title[:LONGEST_TITLE].strip()
        self.sha = self.sha and self.sha.lower()
        if merge := _MERGE.match(self.title):
            self.head = self.head or merge[2]

    def meets(self, condition: Condition, *, of_revert: bool = False) -> bool:
        """Whether a rule's condition holds. With `of_revert`, a revert too can be `on-branch`."""
        if condition == "off-trunk":
            return self.base not in self.trunks or self.bare.is_marked
        if condition == "on-branch":
            is_off = self.base not in self.trunks and bool(self.base or self.bare.branch)
            return (is_off or self.bare.is_marked) and (of_revert or not self.is_revert)
        return condition == "always" or self.is_revert

    def texts(self, place: Place, relation: StatedRelation) -> list[Prose]:
        # GitHub reads a closing keyword only with ASCII punctuation.
        is_strict = relation == "closes"
        if place == "body":
            return [self._written if is_strict else self.prose]
        if place == "head":
            return [Prose(self.head[:LONGEST_TITLE], self.head)]
        return self.titles if place == "title" or self.sha else []

    @cached_property
    def titles(self) -> list[Prose]:
        """Its title, and for a merge commit also the pull request's, which opens the body."""
        titles = [self.title]
        if _MERGE.match(self.title):
            titles.append(self.body.lstrip().partition("\n")[0][:LONGEST_TITLE].strip())
        return [title_prose(plain(title)) for title in titles]

    @cached_property
    def bare(self) -> BareTitle:
        return bare_title(self.titles[-1].shown, None if self.base in self.trunks else self.base)

    @cached_property
    def undoing(self) -> Undoing | None:
        return read_undoing(self.titles[-1].shown)

    @cached_property
    def is_revert(self) -> bool:
        found = self.undoing or read_undoing(self.bare.title)
        return bool(found and found.is_revert)

    @cached_property
    def _written(self) -> Prose:
        body = self.body.lstrip().partition("\n")[2] if len(self.titles) > 1 else self.body
        return read_prose(body) if body.strip() else Prose("", "")

    @cached_property
    def prose(self) -> Prose:
        """The body with plain punctuation, and with `owner#12` and `name#12` read as `#12`."""
        text = plain_prose(self._written)
        names = "|".join(map(re.escape, self.repo.split("/")))
        short = re.compile(rf"(?<![\w/.-])(?:{names})#(?=\d)", re.I)
        stated = short.sub(lambda name: "#".rjust(len(name[0])), text.stated)
        return Prose(stated, text.shown)

    @cached_property
    def repo_by_name(self) -> dict[str, str]:
        """The repository that a bare `#12` means, if the text names one for `#12` elsewhere."""
        repos: dict[str, str] = {}
        for reference in references(self.prose.stated, self.host):
            repo = reference.repo or self._repo_after(reference)
            if repo and not same_repo(repos.get(reference.name, ""), self.repo):
                repos[reference.name] = repo
        return repos

    def _repo_after(self, reference: Reference) -> str | None:
        """Return the repository in `#12 from owner/name`, unless that could be a branch."""
        found = _FROM_REPO.match(self.prose.shown, reference.end)
        own_name = self.repo.partition("/")[2].lower()
        is_repo = found and (found["site"] or found["word"] or found["name"].lower() == own_name)
        return found["repo"] if found and is_repo else None

    def is_base(self, name: str) -> bool:
        """Whether the name is that of the base, or of any release branch if the base is unknown."""
        if self.base is None:
            return bool(_RELEASE.fullmatch(name))
        version = re.sub(r"^v(?=\d)|\.x$", "", name.lower())
        return name == self.base or bool(
            re.search(rf"(?:^|[/_v-]){re.escape(version)}(?:\.x|-\w+)?$", self.base.lower())
        )

    def is_later(self, reference: Reference) -> bool:
        return self.number is not None and (reference.number or 0) > self.number
