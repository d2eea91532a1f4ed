"""The ways in which a text names a pull request, an issue or a commit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from prcrawl.urls import ref_of, same_repo

# Repeats are bounded or possessive, here and in the rules, to keep reading linear.
_REPO = r"[a-z0-9][\w-]{0,38}+/[\w.-]{1,100}+"
_DIGITS = r"[1-9][0-9]{0,8}+(?!\w)"
_URL = (
    rf"https?://[\w.:-]{{1,100}}+/{_REPO}/(?:pull|issues|commit)/[0-9a-f]{{1,40}}+"
    r"(?:[/#?][\w/#?=&%-]{0,200}+)?"
)
# `/#2` ends an address and `&#2` starts an entity, unless a number comes first, as in `#1/#2`.
_AFTER_NUMBER = "|".join(rf"(?<=\#\d{{{digits}}}[/&]\#)" for digits in range(1, 8))
_SIGN = rf"(?:\#(?:(?<![\w&/]\#)|(?<=\bpr\#)|{_AFTER_NUMBER})|\bgh-)"
NUMBER = rf"(?:{_URL}|(?<![\w/.-]){_REPO}\#{_DIGITS}|{_SIGN}{_DIGITS})"
# Hex that is all digits or all letters is a bug number or a word, unless it is called a commit.
SHA = (
    r"(?:(?:(?<=commit\s)|(?<![\w/.#@=-])(?=[a-f]{0,39}[0-9])(?=[0-9]{0,39}[a-f]))"
    rf"|(?<![\w/.-]){_REPO}@)[0-9a-f]{{7,40}}+(?![\w/]|[.-]\w)"
)
REFERENCE = rf"(?:{NUMBER}|{SHA})"

_REFERENCE = re.compile(REFERENCE, re.I | re.A)
_URL_PARTS = re.compile(r"(\w+://[^/]+/)([^/]+/[^/]+)(/.*)")
_BARE = re.compile(r"(?<![0-9a-z])(?:(?P<sha>[0-9a-f]{7,40}+)|[1-9][0-9]{0,5}+)(?![0-9a-z])", re.I)


@dataclass(slots=True, frozen=True)
class Reference:
    """One mention of a pull request, issue or commit in a text."""

    # None where the text leaves it out.
    repo: str | None
    # `#12` or `@sha`.
    name: str
    # The position in the text just after it.
    end: int

    @property
    def number(self) -> int | None:
        return int(self.name[1:]) if self.name.startswith("#") else None

    def id_from(self, repo: str) -> str:
        """Return the id that this means in a text of `repo`.

        That repository is spelt as the caller gave it, and any other as the text wrote it.
        """
        return (self.repo if self.repo and not same_repo(self.repo, repo) else repo) + self.name


def references(text: str, host: str, start: int = 0, end: int | None = None) -> Iterator[Reference]:
    """Yield the references in a text. A URL counts only if it is on `host`."""
    for match in _REFERENCE.finditer(text, start, len(text) if end is None else end):
        written = match[0]
        if url := _URL_PARTS.fullmatch(written):
            site, repo, path = url.groups()
            if ref := ref_of(f"{site}{repo}{path.lower()}", f"https://{host}/"):
                yield Reference(ref.repo, ref.id.removeprefix(ref.repo), match.end())
        elif "#" in written or "@" in written:
            repo, sign, name = written.partition("#" if "#" in written else "@")
            yield Reference(repo or None, sign + name.lower(), match.end())
        elif written.lower().startswith("gh-"):
            yield Reference(None, f"#{written[3:]}", match.end())
        else:
            yield Reference(None, f"@{written.lower()}", match.end())


def bare_references(text: str, start: int, end: int) -> Iterator[Reference]:
    """Numbers with no `#`, and hashes, where a convention leaves no doubt that they are targets."""
    for match in _BARE.finditer(text, start, end):
        yield Reference(None, ("@" if match["sha"] else "#") + match[0].lower(), match.end())
