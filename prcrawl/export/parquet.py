"""Writes Parquet. The schema comes from the record's type, so an empty column keeps its type."""

from datetime import datetime
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import inspect

from prcrawl.export.study import STUDY_TABLES, Study, bare, kind_of, typed_fields, with_json

_ROWS_PER_GROUP = 5000
_TIME = pa.timestamp("ms", "UTC")
_SIMPLE_TYPES = {
    "time": _TIME,
    "boolean": pa.bool_(),
    "integer": pa.int64(),
    "float": pa.float64(),
    "text": pa.string(),
    # JSON, for what has no one type.
    "nested": pa.string(),
}


def write_parquet(study: Study, table: str, file: BinaryIO) -> None:
    types = dict(typed_fields(STUDY_TABLES[table]))
    fields, with_times, as_json = {}, [], []
    for column in study.columns(table):
        if column.name in types:
            arrow_type = _arrow_type(types[column.name])
        else:
            arrow_type = _SIMPLE_TYPES[column.kind]
        fields[column.name] = arrow_type
        if str(_TIME) in str(arrow_type):
            with_times.append(column.name)
        if column.kind == "nested" and arrow_type == pa.string():
            as_json.append(column.name)
    schema = pa.schema(fields)
    rows = study.flat_rows(table)
    with pq.ParquetWriter(file, schema) as writer:
        while group := list(islice(rows, _ROWS_PER_GROUP)):
            for row in group:
                with_json(row, as_json)
                for name in with_times:
                    row[name] = _parse_times(row.get(name), fields[name])
            writer.write_table(pa.Table.from_pylist(group, schema))


def _parse_times(value: Any, arrow_type: Any) -> Any:
    """Parse the times in a value. Arrow's own cast fails on a time inside a null record."""
    if value is None:
        return None
    if arrow_type == _TIME:
        return datetime.fromisoformat(value)
    if pa.types.is_list(arrow_type):
        return [_parse_times(inner, arrow_type.value_type) for inner in value]
    if pa.types.is_map(arrow_type):
        return {key: _parse_times(inner, arrow_type.item_type) for key, inner in value.items()}
    if pa.types.is_struct(arrow_type):
        return {part.name: _parse_times(value.get(part.name), part.type) for part in arrow_type}
    return value


def _arrow_type(info: inspect.Type) -> Any:
    """Return the Arrow type for a field's Python type. Every Arrow type allows null."""
    match bare(info):
        case inspect.CollectionType(item_type=item):
            return pa.list_(_arrow_type(item))
        # The values of a map must have one type.
        case inspect.DictType(value_type=value) if value != inspect.AnyType():
            return pa.map_(pa.string(), _arrow_type(value))
        case inspect.DataclassType(cls=record):
            return pa.struct([(name, _arrow_type(field)) for name, field in typed_fields(record)])
        case inspect.LiteralType(values=values):
            return pa.array(values).type
        case inspect.EnumType(cls=enum):
            return pa.array([member.value for member in enum]).type
    return _SIMPLE_TYPES[kind_of(info)]
