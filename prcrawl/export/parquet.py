"""Writes Parquet. The schema comes from the record's type, so an empty column keeps its type."""

from datetime import datetime
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import inspect

from prcrawl.export.study import Study, bare, columns_of, with_json

_ROWS_PER_GROUP = 5000
_TIME = pa.timestamp("ms", "UTC")
_SIMPLE_TYPES = {
    inspect.DateTimeType: _TIME,
    inspect.BoolType: pa.bool_(),
    inspect.IntType: pa.int64(),
    inspect.FloatType: pa.float64(),
}


def write_parquet(study: Study, table: str, file: BinaryIO) -> None:
    columns = study.columns(table)
    types = {column.name: _arrow_type(column.type) for column in columns}
    with_times = [name for name in types if str(_TIME) in str(types[name])]
    nested = [column.name for column in columns if column.kind == "nested"]
    as_json = [name for name in nested if types[name] == pa.string()]
    schema = pa.schema(types)
    rows = study.flat_rows(table)
    with pq.ParquetWriter(file, schema) as writer:
        while group := list(islice(rows, _ROWS_PER_GROUP)):
            for row in group:
                with_json(row, as_json)
                for name in with_times:
                    row[name] = _parse_times(row.get(name), types[name])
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
            return pa.struct({part.name: _arrow_type(part.type) for part in columns_of(record)})
        case inspect.LiteralType(values=values):
            return pa.array(values).type
        case inspect.EnumType(cls=enum):
            return pa.array([member.value for member in enum]).type
    # What has no one type is written as JSON text.
    return _SIMPLE_TYPES.get(type(bare(info)), pa.string())
