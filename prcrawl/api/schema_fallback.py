"""Leaves out of a query the parts that the server's schema lacks, or that the token may not read.

A query template is GraphQL with two changes. Its variables are not declared, since that is done
here. A `?` marks a field that may be left out. On a fragment, it means that the fragment or any of
its direct fields may be left out.
"""

import logging
import re
from collections.abc import Iterator
from functools import lru_cache

logger = logging.getLogger(__name__)

_TOKEN = re.compile(
    r"[{}]|(?P<optional>\?)?(?P<head>(?:\.\.\.|fragment \w+) on (?P<on_type>\w+)"
    r"|\.\.\.\w+|(?:\w+: )?(?P<name>\w+)(?:\([^)]*\))?)"
)
_VARIABLE_TYPES = {
    "owner": "String!",
    "name": "String!",
    "sha": "String!",
    "number": "Int!",
    "size": "Int!",
    "id": "ID!",
    "ids": "[ID!]!",
    "after": "String",
}
# The messages for an unknown type, field or argument. Each of GitHub's is followed by the same
# message from GraphQL's reference implementation.
_SCHEMA_ERRORS = (
    r"Field '(?P<field>\w+)' doesn't exist on type '(?P<type>\w+)'",
    r"Cannot query field .(?P<field>\w+). on type .(?P<type>\w+)",
    r"No such type (?P<type>\w+)",
    r"Unknown type .(?P<type>\w+)",
    r"Fragment on (?P<type>\w+) can't be spread",
    r"can never be of type .(?P<type>\w+)",
    r"Field '(?P<field>\w+)' doesn't accept argument",
    r"Unknown argument .\w+. on field .(?P<type>\w+)\.(?P<field>\w+)",
)
PROJECT_EVENTS = (
    "AddedToProjectEvent", "AddedToProjectV2Event", "ConvertedFromDraftEvent",
    "ConvertedNoteToIssueEvent", "MovedColumnsInProjectEvent", "ProjectV2ItemStatusChangedEvent",
    "RemovedFromProjectEvent", "RemovedFromProjectV2Event",
)  # fmt: skip
# A query that selects a field of these types is refused whole if the token lacks their scope.
_TYPES_OF_SCOPE = {"read:org": ("Team",), "read:project": PROJECT_EVENTS}

# A type's name and a field's name. An empty field means the whole type, and an empty type means
# that field on any type.
SchemaPart = tuple[str, str]


class SchemaFallback:
    """Remembers what one server lacks, and writes queries without it."""

    def __init__(self) -> None:
        self._missing: frozenset[SchemaPart] = frozenset()
        self._warnings: set[str] = set()

    def render(self, template: str) -> str:
        """Turn a template into GraphQL, without the optional parts known to be missing."""
        return _render(template, self._missing)

    def learn(self, message: str, *, lacks_scope: bool) -> bool:
        """Remember the parts that an error calls missing, and return whether there were any."""
        found: set[SchemaPart] = set()
        # The rest of such a message lists the scopes that the token has.
        required = message.partition("but your token")[0]
        for scope, typenames in _TYPES_OF_SCOPE.items():
            if lacks_scope and scope in required:
                found.update((typename, "") for typename in typenames)
        for pattern in _SCHEMA_ERRORS:
            if match := re.search(pattern, message):
                named = match.groupdict()
                found.add((named.get("type", ""), named.get("field", "")))
        self._missing |= found
        return bool(found)

    def lacks_field(self, *names: str) -> bool:
        """Whether the server lacks any of these fields."""
        return any(name in names for _, name in self._missing)

    def lacks_part_of(self, typename: str) -> bool:
        return any(owner == typename for owner, _ in self._missing)

    def warn_once(self, message: str) -> None:
        """Log what the server keeps from this crawl, the first time that it matters."""
        if message not in self._warnings:
            self._warnings.add(message)
            logger.warning(message)


@lru_cache(maxsize=64)
def variables_in(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\$(\w+)", text)))


@lru_cache(maxsize=64)
def _render(template: str, missing: frozenset[SchemaPart]) -> str:
    text = _selection(_TOKEN.finditer(template), None, missing)
    declared = ", ".join(
        f"${name}: {_VARIABLE_TYPES[name.rstrip('0123456789')]}" for name in variables_in(text)
    )
    return text.replace("query", f"query({declared})", 1)


def _selection(
    tokens: Iterator[re.Match[str]], parent: re.Match[str] | None, missing: frozenset[SchemaPart]
) -> str:
    """Write the selections under `parent`, taking tokens up to its closing brace."""
    kept = []
    child, is_kept = None, False
    for token in tokens:
        if token[0] == "}":
            break
        if token[0] == "{":
            text = f"{{ {_selection(tokens, child, missing)} }}"
        else:
            child, text = token, token["head"]
            is_kept = not _is_left_out(token, parent, missing)
        if is_kept:
            kept.append(text)
    return " ".join(kept) or "__typename"


def _is_left_out(
    child: re.Match[str], parent: re.Match[str] | None, missing: frozenset[SchemaPart]
) -> bool:
    if child["on_type"]:
        return bool(child["optional"]) and (child["on_type"], "") in missing
    owners = {owner for owner, name in missing if name == child["name"]}
    if parent and parent["on_type"]:
        is_optional = "?" in (child["optional"], parent["optional"])
        return is_optional and not owners.isdisjoint(("", parent["on_type"]))
    # The type that owns the field is not known here, so its name alone decides.
    return bool(child["optional"] and owners)
