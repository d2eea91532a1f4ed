"""Lays release notes out with a Jinja template, which gets what the JSON has."""

import re
from functools import partial
from importlib.resources import files
from typing import Any

import msgspec
from jinja2 import StrictUndefined, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from prcrawl.changes.notes import Notes
from prcrawl.errors import BadArgumentError
from prcrawl.report.writing import as_text, item_link
from prcrawl.urls import origin_of
from prcrawl.words import listed

_MENTION = re.compile(r"@[A-Za-z0-9][\w-]*", re.ASCII)


def render_notes(notes: Notes, template: str | None = None) -> str:
    """Fill in the text of a template, or the default one."""
    if template is None:
        template = files(__package__).joinpath("notes.md.jinja").read_text("utf-8")
    jinja = SandboxedEnvironment(
        undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, keep_trailing_newline=True
    )
    jinja.filters["text"] = as_text
    jinja.filters["link"] = partial(item_link, repo=notes.repo, origin=origin_of(notes.url))
    jinja.filters["credits"] = _credits
    try:
        return jinja.from_string(template).render(msgspec.to_builtins(notes))
    except TemplateSyntaxError as error:
        raise BadArgumentError(f"--template, line {error.lineno}: {error.message}") from None
    # A template's expressions can raise whatever Python's can.
    except Exception as error:
        raise BadArgumentError(
            f"--template failed: {error}. `--format json` shows what it is given"
        ) from None


def _credits(entry: dict[str, Any]) -> str:
    """Name an entry's authors. Only people's logins are mentions, which GitHub credits."""
    people = entry["coauthors"]
    if entry["author"]:
        people = [f"@{entry['author']}", *people]
    names = []
    for person in people:
        if _MENTION.fullmatch(person) and person != "@ghost":
            names.append(person)
        else:
            names.append(as_text(person.removeprefix("@")))
    return listed(names)
