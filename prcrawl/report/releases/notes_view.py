"""Writes release notes as Markdown, in which nothing that a user wrote is taken as markup."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from prcrawl.report.releases.notes import Entry, Notes
from prcrawl.store.nodes import short_id
from prcrawl.urls import origin_of, parse_id
from prcrawl.words import visible

GROUPINGS = ("none", "label", "prefix")

_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$#]")
# GitHub makes mentions, links and emoji of these even when they are escaped, but not in code.
_LIVE_WORD = re.compile(r"@\w|://|www\.|#\d|\bgh-\d|:[\w+-]+:", re.I)
_LIST_MARK = re.compile(r"^(\d*)([-+.)=])(?=[\s=-]|$)")
_LOGIN = re.compile(r"[A-Za-z0-9][\w-]*", re.ASCII)
_PREFIX = re.compile(r"(?P<type>[A-Za-z]+)(?:\([^()]*\))?(?P<breaking>!)?: ")
_BREAKING, _OTHER = "Breaking changes", "Other changes"
_HEADINGS = {
    "feat": "Features",
    "fix": "Fixes",
    "perf": "Performance",
    "revert": "Reverts",
    "docs": "Documentation",
    "refactor": "Refactoring",
    "style": "Style",
    "test": "Tests",
    "build": "Build",
    "ci": "Continuous integration",
    "chore": "Chores",
}


def as_text(text: str) -> str:
    """Return Markdown that shows exactly this text on one line, and notifies nobody."""
    words = " ".join(map(_word, visible(text).split()))
    return _LIST_MARK.sub(r"\1\\\2", words)


def _word(word: str) -> str:
    if not _LIVE_WORD.search(word):
        return _MARKUP.sub(r"\\\g<0>", word)
    fence = "`" * (max(map(len, re.findall("`+", word)), default=0) + 1)
    return f"{fence} {word} {fence}" if "`" in word else f"`{word}`"


def link(id_: str, repo: str, origin: str) -> str:
    ref = parse_id(id_)
    return f"[{short_id(id_, repo)}]({quote(origin + ref.path, safe=':/[]')})" if ref else id_


def notes_lines(notes: Notes, group_by: str, labels: list[str]) -> Iterator[str]:
    sections = _sections(notes.changes, group_by, labels)
    sections.append(("Commits without a pull request", notes.commits))
    sections = [section for section in sections if section[1]]
    if not sections:
        yield "No changes."
    for place, (heading, entries) in enumerate(sections):
        yield from [""] * bool(place)
        yield from (f"## {as_text(heading)}", "")
        yield from (_line(entry, notes.repo) for entry in entries)


def _sections(
    entries: list[Entry], group_by: str, labels: list[str]
) -> list[tuple[str, list[Entry]]]:
    """Put each change under the first heading that fits it."""
    if group_by == "none":
        return [("Changes", entries)]
    if group_by == "label":
        headings = labels or sorted({each for e in entries for each in e.labels}, key=str.casefold)
    else:
        headings = [_BREAKING, *_HEADINGS.values()]
    found: dict[str, list[Entry]] = {heading: [] for heading in [*headings, _OTHER]}
    for entry in entries:
        own = {each.casefold() for each in (entry.labels if group_by == "label" else _kinds(entry))}
        found[next((each for each in headings if each.casefold() in own), _OTHER)].append(entry)
    return list(found.items())


def _kinds(entry: Entry) -> list[str]:
    if not (prefix := _PREFIX.match(entry.title)):
        return [_HEADINGS["revert"]] if entry.title.startswith("Revert ") else []
    return [_BREAKING if prefix["breaking"] else _HEADINGS.get(prefix["type"].lower(), _OTHER)]


def _line(entry: Entry, repo: str) -> str:
    def links(ids: list[str]) -> str:
        return ", ".join(link(id_, repo, origin_of(entry.url)) for id_ in ids)

    words = [as_text(entry.title)]
    if author := entry.author:
        is_person = _LOGIN.fullmatch(author) and author != "ghost"
        words.append(f"by @{author}" if is_person else f"by {as_text(author)}")
    details = [links([entry.id])]
    if entry.by:
        details.append(f"through {links(entry.by)}")
    if entry.reverted_by:
        details.append(f"partly reverted by {links(entry.reverted_by)}")
    elif entry.extent == "part":
        details.append("only in part")
    return f"- {' '.join(words)} ({', '.join(details)})"
