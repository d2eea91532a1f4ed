"""Writes release notes as Markdown, under headings by label or by the title's prefix."""

import re
from collections.abc import Iterator

from prcrawl.changes.notes import Entry, Notes
from prcrawl.report.markdown import as_text, item_link
from prcrawl.urls import origin_of

GROUPINGS = ("none", "label", "prefix")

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


def notes_lines(notes: Notes, group_by: str, labels: list[str]) -> Iterator[str]:
    sections = _sections(notes.changes, group_by, labels)
    sections.append(("Commits without a pull request", notes.commits))
    sections = [section for section in sections if section[1]]
    if not sections:
        yield "No changes."
    for place, (heading, entries) in enumerate(sections):
        if place:
            yield ""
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
        own = {
            each.casefold()
            for each in (entry.labels if group_by == "label" else _prefix_headings(entry))
        }
        found[next((each for each in headings if each.casefold() in own), _OTHER)].append(entry)
    return list(found.items())


def _prefix_headings(entry: Entry) -> list[str]:
    """Return the heading that a prefix such as `fix:` stands for, if the title has one."""
    if not (prefix := _PREFIX.match(entry.title)):
        return [_HEADINGS["revert"]] if entry.title.startswith("Revert ") else []
    return [_BREAKING if prefix["breaking"] else _HEADINGS.get(prefix["type"].lower(), _OTHER)]


def _line(entry: Entry, repo: str) -> str:
    def links(ids: list[str]) -> str:
        return ", ".join(item_link(id_, repo, origin_of(entry.url)) for id_ in ids)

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
