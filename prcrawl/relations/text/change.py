"""The texts of a pull request or commit, and what its title and base say of it."""

import re
from collections.abc import Iterator
from functools import cached_property

from prcrawl.branch_names import RELEASE, is_trunk
from prcrawl.relations.text.markdown import (
    Prose,
    plain,
    plain_prose,
    read_prose,
    without_changelogs,
)
from prcrawl.relations.text.phrases import (
    Reference,
    pattern,
    references,
)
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

_MERGE = pattern(r"Merge pull request #(\d{1,9}) from [^/\s]+/(\S+)", re.NOFLAG)
_FROM_REPO = pattern(
    r" (?:from|in|of) (?:the )?(?:upstream )?`?(?P<site>https?://[\w.:-]{1,100}/)?"
    r"(?P<repo>[\w-]{1,39}/(?P<name>[\w.-]{0,99}[\w-]))(?![\w/#@-])`?"
    r"(?P<word> (?:repo|repository|fork|project)\b)?",
    re.I,
)
_REVERT_BUTTON = pattern(r"revert-\d+-", re.NOFLAG)


class Change:
    """A pull request, or with a `sha` a commit, that is being read."""

    def __init__(
        self,
        repo: str,
        number: int | None,
        title: str | None,
        body: str | None,
        host: str,
        sha: str | None = None,
        base: str | None = None,
        head: str | None = None,
        default_branch: str | None = None,
    ) -> None:
        self.repo, self.number, self.host, self.sha, self.base = repo, number, host, sha, base
        self.title = (title or "")[:LONGEST_TITLE].strip()
        self.body = without_changelogs(body or "")
        self.is_on_trunk = is_trunk(base, default_branch)
        merge = _MERGE.match(self.title)
        self.head = head or (merge[2] if merge else "")

    @property
    def is_on_branch(self) -> bool:
        """Whether its base or its title shows it to be off the trunk."""
        if self.bare.is_marked:
            return True
        if self.is_on_trunk:
            return False
        return bool(self.base or self.bare.branch)

    def meets(self, condition: Condition) -> bool:
        if condition == "off-trunk":
            return not self.is_on_trunk or self.bare.is_marked
        if condition == "on-branch":
            return self.is_on_branch and not self.is_revert
        if condition == "revert":
            return self.is_revert
        return True

    def texts(self, place: Place, relation: StatedRelation) -> list[Prose]:
        if place == "body":
            # GitHub reads a closing keyword only with ASCII punctuation.
            return [self._written if relation == "closes" else self.prose]
        if place == "head":
            return [Prose(self.head[:LONGEST_TITLE], self.head)]
        if place == "commit-title" and not self.sha:
            return []
        return self.titles

    def references(self, text: str, span: tuple[int, int]) -> Iterator[Reference]:
        return references(text, self.host, *span)

    @cached_property
    def titles(self) -> list[Prose]:
        """Its title, and for a merge commit also the pull request's, which opens the body."""
        titles = [self.title]
        if _MERGE.match(self.title):
            titles.append(self.body.lstrip().partition("\n")[0][:LONGEST_TITLE].strip())
        return [title_prose(plain(title)) for title in titles]

    @property
    def own_title(self) -> Prose:
        return self.titles[-1]

    @cached_property
    def bare(self) -> BareTitle:
        return bare_title(self.own_title.shown, None if self.is_on_trunk else self.base)

    @cached_property
    def undoing(self) -> Undoing:
        return read_undoing(self.own_title.shown)

    @cached_property
    def is_revert(self) -> bool:
        if self.undoing.is_reland:
            return False
        if self.undoing.is_revert:
            return True
        return read_undoing(self.bare.title).is_revert

    @property
    def undoes_a_backport(self) -> bool:
        """Whether it is such a revert, which may repeat all that the backport said."""
        if _REVERT_BUTTON.match(self.head):
            return True
        if not self.undoing.is_revert:
            return False
        if self.bare.is_for_branch:
            return False
        return bare_title(self.undoing.quoted).is_for_branch

    @cached_property
    def _written(self) -> Prose:
        body = self.body
        if len(self.titles) > 1:
            body = body.lstrip().partition("\n")[2]
        if not body.strip():
            return Prose("", "")
        return read_prose(body)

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
        for reference in self.references(self.prose.stated, (0, len(self.prose.stated))):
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
            return bool(re.fullmatch(RELEASE, name, re.I | re.X))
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
