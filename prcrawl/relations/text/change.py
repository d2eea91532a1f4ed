"""The texts of a pull request or commit, and what its title and base say of it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from prcrawl.branch_names import RELEASE, is_trunk
from prcrawl.relations.text.markdown import Prose, plain, read_prose, without_changelogs
from prcrawl.relations.text.phrases import Reference, Span, pattern, references
from prcrawl.relations.text.rules import Condition, Place
from prcrawl.relations.text.titles import (
    LONGEST_TITLE,
    Undoing,
    bare_title,
    read_undoing,
    title_prose,
)
from prcrawl.urls import same_repo

_MERGE = pattern(r"Merge pull request #\d{1,9} from [^/\s]+/(?P<head>\S+)", re.NOFLAG)
_FROM_REPO = pattern(
    r" (?:from|in|of) (?:the )?(?:upstream )?`?(?P<site>https?://[\w.:-]{1,100}/)?"
    r"(?P<repo>[\w-]{1,39}/(?P<name>[\w.-]{0,99}[\w-]))(?![\w/#@-])`?"
    r"(?P<word> (?:repo|repository|fork|project)\b)?"
)
_REVERT_BUTTON = pattern(r"revert-\d+-", re.NOFLAG)


@dataclass
class Change:
    """A pull request, or with a `sha` a commit, that is being read."""

    repo: str
    number: int | None
    title: str | None
    body: str | None
    host: str
    sha: str | None = None
    base: str | None = None
    head: str | None = None
    default_branch: str | None = None

    def __post_init__(self) -> None:
        self.is_on_trunk = is_trunk(self.base, self.default_branch)
        self.description = without_changelogs(self.body or "")
        self.titles = [title_prose(self.title or "")]
        # A merge commit's body opens with the title of its pull request.
        if merge := _MERGE.match(self.titles[0].shown):
            title, _, self.description = self.description.lstrip().partition("\n")
            self.titles.append(title_prose(title))
            self.head = self.head or merge["head"]
        self.own_title = self.titles[-1]
        self.bare = bare_title(self.own_title.shown, None if self.is_on_trunk else self.base)

    @property
    def all_text(self) -> str:
        """All its words in lower case, as they were written, in which to look for keywords."""
        titles = "\n".join(title.shown for title in self.titles)
        return plain(f"\n{titles}\n{self.head}\n{self.description}").lower()

    @property
    def is_on_branch(self) -> bool:
        """Whether its base or its title shows it to be off the trunk."""
        if self.is_on_trunk:
            return self.bare.is_marked
        return bool(self.base) or self.bare.is_for_branch

    def meets(self, condition: Condition) -> bool:
        if condition == "off-trunk":
            return not self.is_on_trunk or self.bare.is_marked
        if condition == "on-branch":
            return self.is_on_branch and not self.is_revert
        if condition == "revert":
            return self.is_revert
        return True

    def texts(self, place: Place) -> list[Prose]:
        if place == "body":
            return [self.prose]
        if place == "body-as-written":
            return [read_prose(self.description)]
        if place == "head":
            return [Prose(self.head[:LONGEST_TITLE], self.head)] if self.head else []
        if place == "commit-title" and not self.sha:
            return []
        return self.titles

    def references(self, text: str, span: Span) -> Iterator[Reference]:
        return references(text, self.host, *span)

    @cached_property
    def undoing(self) -> Undoing:
        return read_undoing(self.own_title.shown)

    @cached_property
    def is_revert(self) -> bool:
        """Whether its title opens with such a verb, be it only after a backport's marker."""
        if self.undoing.start:
            return self.undoing.is_revert
        return read_undoing(self.bare.title).is_revert

    @property
    def undoes_a_backport(self) -> bool:
        """Whether it is such a revert, which may repeat all that the backport said."""
        if _REVERT_BUTTON.match(self.head or ""):
            return True
        if self.bare.is_for_branch:
            return False
        return self.undoing.is_revert and bare_title(self.undoing.quoted).is_for_branch

    @cached_property
    def prose(self) -> Prose:
        """The body with plain punctuation, and with `owner#12` and `name#12` read as `#12`."""
        stated, shown = read_prose(self.description, is_plain=True)
        names = re.escape(self.repo).replace("/", "|")
        short = rf"(?i)(?<![\w/.-])(?:{names})#(?=\d)"
        return Prose(re.sub(short, lambda name: "#".rjust(len(name[0])), stated), shown)

    @cached_property
    def repo_by_name(self) -> dict[str, str]:
        """The repository that a bare `#12` means, if the text names one for `#12` elsewhere."""
        repos: dict[str, str] = {}
        for reference in references(self.prose.stated, self.host):
            if same_repo(repos.get(reference.name, ""), self.repo):
                continue
            if repo := reference.repo or self._repo_after(reference):
                repos[reference.name] = repo
        return repos

    def _repo_after(self, reference: Reference) -> str | None:
        """Return the repository in `#12 from owner/name`, unless that could be a branch."""
        found = _FROM_REPO.match(self.prose.shown, reference.end)
        if not found:
            return None
        is_fork = same_repo(found["name"], self.repo.partition("/")[2])
        if is_fork or found["site"] or found["word"]:
            return found["repo"]
        return None

    def is_base(self, name: str) -> bool:
        """Whether the name is that of the base, or of any release branch if the base is unknown."""
        if self.base is None:
            return bool(re.fullmatch(RELEASE, name, re.I))
        if name == self.base:
            return True
        version = re.escape(re.sub(r"^v(?=\d)|\.x$", "", name.lower()))
        return bool(re.search(rf"(?:^|[/_v-]){version}(?:\.x|-\w+)?$", self.base.lower()))

    def is_later(self, reference: Reference) -> bool:
        return self.number is not None and reference.number > self.number

    def is_named_by(self, reference: Reference) -> bool:
        if reference.number:
            return reference.number == self.number
        return self.sha is not None and self.sha.lower().startswith(reference.name[1:])
