"""Sorts a record's fields into the few kinds that SQLite and pandas tell apart."""

from dataclasses import dataclass, fields
from typing import Literal

from msgspec import inspect

ColumnKind = Literal["time", "boolean", "integer", "float", "text", "nested"]
_JSON_TYPES: dict[ColumnKind, set[str]] = {
    "text": {"text"},
    "boolean": {"true", "false"},
    "integer": {"integer"},
    "float": {"integer", "real"},
}


@dataclass(frozen=True)
class Column:
    name: str
    kind: ColumnKind
    description: str


def columns_of(record_type: type) -> list[Column]:
    info = inspect.type_info(record_type)
    assert isinstance(info, inspect.DataclassType)
    return [Column(name, _kind(type_), _description(type_)) for name, type_ in typed_fields(info)]


def extra_column(name: str, json_types: set[str]) -> Column:
    """The column for a key of `extra`. Values of mixed types are written as JSON."""
    kinds = (kind for kind, types in _JSON_TYPES.items() if json_types - {"null"} <= types)
    return Column(name, next(kinds, "nested"), "A field of your own.")


def typed_fields(info: inspect.DataclassType) -> list[tuple[str, inspect.Type]]:
    """Return the fields in their declared order. msgspec lists the required ones first."""
    types = {each.name: each.type for each in info.fields}
    return [(each.name, types[each.name]) for each in fields(info.cls)]


def _kind(info: inspect.Type) -> ColumnKind:
    match info:
        case inspect.Metadata(extra_json_schema={"format": "date-time"}):
            return "time"
        case inspect.Metadata():
            return _kind(info.type)
        case inspect.UnionType():
            return _kind(next(t for t in info.types if not isinstance(t, inspect.NoneType)))
        case inspect.CollectionType() | inspect.DictType() | inspect.DataclassType():
            return "nested"
        case inspect.BoolType():
            return "boolean"
        case inspect.IntType():
            return "integer"
        case inspect.FloatType():
            return "float"
    return "text"


def _description(info: inspect.Type) -> str:
    return str((getattr(info, "extra_json_schema", None) or {}).get("description", ""))
