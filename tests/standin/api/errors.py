"""Errors in GitHub's words."""

import re

from graphql import GraphQLSyntaxError

_REWORDED = [
    (
        r"Cannot query field '(?P<fieldName>\w+)' on type '(?P<typeName>\w+)'",
        "undefinedField",
        "Field '{fieldName}' doesn't exist on type '{typeName}'",
    ),
    (
        r"Unknown type '(?P<typeName>\w+)'",
        "undefinedType",
        "No such type {typeName}, so it can't be a fragment condition",
    ),
    (
        r"Unknown argument '(?P<argumentName>\w+)' on field '\w+\.(?P<name>\w+)'",
        "argumentNotAccepted",
        "Field '{name}' doesn't accept argument '{argumentName}'",
    ),
    (
        r"Fragment '(?P<fragmentName>\w+)' is never used",
        "useAndDefineFragment",
        "Fragment {fragmentName} was defined, but not used",
    ),
    (
        r"Variable '\$(?P<variableName>\w+)' is never used",
        "variableNotUsed",
        "Variable ${variableName} is declared but not used",
    ),
    (
        r"Value '(?P<value>\w+)' does not exist in '(?P<typeName>\w+)' enum",
        "argumentLiteralsIncompatible",
        "Argument has an invalid value ({value}). Expected type '{typeName}'.",
    ),
]


class ApiError(Exception):
    """An error with a `type`, such as NOT_FOUND."""

    def __init__(self, kind, message):
        super().__init__(message)
        self.kind = kind


class InternalError(Exception):
    """The server fails on a field, and replies with `INTERNAL` to the whole query."""


INTERNAL = {
    "errors": [
        {
            "message": "Something went wrong while executing your query on 2026-01-01T00:00:00Z. "
            "Please include `0000:0000:0000:0000:00000000` when reporting this issue."
        }
    ]
}


def not_found(what):
    return ApiError("NOT_FOUND", f"Could not resolve to {what}.")


def invalid(error):
    """What is said of a document that does not parse or validate."""
    said = error.formatted
    if isinstance(error, GraphQLSyntaxError):
        line, column = error.locations[0]
        return said | {"message": f"Parse error ({error.description}) at [{line}, {column}]"}
    for pattern, code, wording in _REWORDED:
        if match := re.match(pattern, error.message):
            names = match.groupdict()
            return said | {
                "extensions": {"code": code, **names},
                "message": wording.format(**names),
            }
    return said


def failed(error):
    """What is said of a field that failed. Any other failure is a fault of the stand-in."""
    if isinstance(error.original_error, ApiError):
        return {"type": error.original_error.kind, **error.formatted}
    if error.path is None:  # a variable of the wrong type
        return error.formatted
    raise error
