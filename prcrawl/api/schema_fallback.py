"""Fits a query to a server whose schema, or whose token, lacks parts of it.

Queries are written in GraphQL with two changes. Variables are declared here, from their use. A `?`
marks a field that may be left out, or a fragment all of whose own fields may.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from prcrawl.pages.document import dig_text

_TOKEN = re.compile(
    r"[{}]|(?P<optional>\?)?(?P<head>(?:\.\.\.|fragment \w+) on (?P<type>\w+)"
    r"|\.\.\.\w+|(?:\w+: )?(?P<name>\w+)(?:\([^)]*\))?)"
)
_VARIABLE_TYPES = {
    "owner": "String!",
    "name": "String!",
    "sha": "String!",
    "number": "Int!",
    "size": "Int!",
    "id": "ID!",
    "after": "String",
}
# GitHub's wordings, each followed by that of the reference implementation.
_COMPLAINTS = [
    re.compile(pattern)
    for pattern in (
        r"Field '(?P<field>\w+)' doesn't exist on type '(?P<type>\w+)'",
        r"Cannot query field .(?P<field>\w+). on type .(?P<type>\w+)",
        r"No such type (?P<type>\w+)",
        r"Unknown type .(?P<type>\w+)",
        r"Fragment on (?P<type>\w+) can't be spread",
        r"can never be of type .(?P<type>\w+)",
        r"Field '(?P<field>\w+)' doesn't accept argument",
        r"Unknown argument .\w+. on field .(?P<type>\w+)\.(?P<field>\w+)",
    )
]
# A query that names these is refused whole if the token lacks `read:org` or `read:project`.
_SCOPED_TYPES = (
    "Team", "AddedToProjectEvent", "AddedToProjectV2Event", "ConvertedFromDraftEvent",
    "ConvertedNoteToIssueEvent", "MovedColumnsInProjectEvent", "ProjectV2ItemStatusChangedEvent",
    "RemovedFromProjectEvent", "RemovedFromProjectV2Event",
)  # fmt: skip

# A type and a field. With no field the whole type is meant, and with no type any type.
Lack = tuple[str, str]


@dataclass(slots=True)
class _Selection:
    head: str = ""
    name: str = ""
    on_type: str = ""
    is_optional: bool = False
    children: list["_Selection"] = field(default_factory=list)


class Dialect:
    """What one server has refused so far."""

    def __init__(self) -> None:
        self.lacks: frozenset[Lack] = frozenset()

    def write(self, source: str) -> str:
        return _write(source, self.lacks)

    def learn(self, errors: list[Any]) -> bool:
        """Whether any of the errors says that the query names what is not there."""
        found = {lack for error in errors for lack in _lacks_in(error)}
        self.lacks |= found
        return bool(found)

    def lacks_part_of(self, typename: str) -> bool:
        return any(owner == typename for owner, _ in self.lacks)


# By origin, so that a refusal costs one query in a run, and not one for each item.
DIALECTS: defaultdict[str, Dialect] = defaultdict(Dialect)


def variables_in(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\$(\w+)", text)))


def _lacks_in(error: Any) -> Iterator[Lack]:
    if dig_text(error, "type") == "INSUFFICIENT_SCOPES" and not error.get("path"):
        yield from ((typename, "") for typename in _SCOPED_TYPES)
    for complaint in _COMPLAINTS:
        if match := complaint.search(dig_text(error, "message") or ""):
            named = match.groupdict()
            yield named.get("type", ""), named.get("field", "")


@lru_cache(maxsize=64)
def _write(source: str, lacks: frozenset[Lack]) -> str:
    text = _children(_parse(source), lacks)
    declared = ", ".join(
        f"${name}: {_VARIABLE_TYPES[name.rstrip('0123456789')]}" for name in variables_in(text)
    )
    return text.replace("query", f"query({declared})", 1)


def _parse(source: str) -> _Selection:
    stack = [_Selection()]
    for token in _TOKEN.finditer(source):
        if token[0] == "{":
            stack.append(stack[-1].children[-1])
        elif token[0] == "}":
            stack.pop()
        else:
            name, on_type = token["name"] or "", token["type"] or ""
            stack[-1].children.append(
                _Selection(token["head"], name, on_type, bool(token["optional"]))
            )
    return stack[0]


def _children(parent: _Selection, lacks: frozenset[Lack]) -> str:
    kept = (
        f"{child.head} {{ {_children(child, lacks)} }}" if child.children else child.head
        for child in parent.children
        if not _is_left_out(child, parent, lacks)
    )
    return " ".join(kept) or "__typename"


def _is_left_out(child: _Selection, parent: _Selection, lacks: frozenset[Lack]) -> bool:
    if child.on_type:
        return child.is_optional and (child.on_type, "") in lacks
    if not (child.is_optional or (parent.on_type and parent.is_optional)):
        return False
    return any(
        name == child.name and (owner == parent.on_type or not (owner and parent.on_type))
        for owner, name in lacks
    )
