"""Writes Parquet. The schema comes from the record's type, so an empty column keeps its type."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from itertools import islice, product
from typing import Any, BinaryIO

import msgspec
import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import inspect

from prcrawl.export.study import Column, columns_of, typed_fields

_ROWS_PER_GROUP = 5000
_TIME = pa.timestamp("ms", "UTC")
_EXTRA_TYPES = {"boolean": pa.bool_(), "integer": pa.int64(), "float": pa.float64()}


def write_parquet(
    file: BinaryIO, record_type: type, rows: Iterator[dict[str, Any]], extra: Sequence[Column] = ()
) -> None:
    schema = pa.schema(_arrow_type(inspect.type_info(record_type)))
    for own in extra:
        schema = schema.append(pa.field(own.name, _EXTRA_TYPES.get(own.kind, pa.string())))
    with_times = [column for column in schema if str(_TIME) in str(column.type)]
    with_text = [column.name for column in schema if column.type == pa.string()]
    as_json = [
        c.name
        for c in (*columns_of(record_type), *extra)
        if c.kind == "nested" and c.name in with_text
    ]
    with pq.ParquetWriter(file, schema) as writer:
        while group := list(islice(rows, _ROWS_PER_GROUP)):
            for row, column in product(group, with_times):
                row[column.name] = _parse_times(row.get(column.name), column.type)
            for row, name in product(group, as_json):
                if row.get(name) is not None:
                    row[name] = msgspec.json.encode(row[name]).decode()
            writer.write_table(pa.Table.from_pylist(group, schema))


def _parse_times(value: Any, arrow_type: Any) -> Any:
    """Parse the times in a value. Arrow's own cast fails on a time inside a null record."""
    if value is None:
        return None
    if arrow_type == _TIME:
        return datetime.fromisoformat(value)
    if pa.types.is_list(arrow_type):
        return [_parse_times(each, arrow_type.value_type) for each in value]
    if pa.types.is_map(arrow_type):
        return {key: _parse_times(each, arrow_type.item_type) for key, each in value.items()}
    if pa.types.is_struct(arrow_type):
        return {each.name: _parse_times(value.get(each.name), each.type) for each in arrow_type}
    return value


def _arrow_type(info: inspect.Type) -> Any:
    """Return the Arrow type for a field's Python type."""
    match info:
        case inspect.Metadata(extra_json_schema={"format": "date-time"}) | inspect.DateTimeType():
            return _TIME
        case inspect.Metadata():
            return _arrow_type(info.type)
        case inspect.UnionType():
            # Every Arrow type allows null, so `X | None` is just X.
            member = next(each for each in info.types if not isinstance(each, inspect.NoneType))
            return _arrow_type(member)
        case inspect.CollectionType():
            return pa.list_(_arrow_type(info.item_type))
        case inspect.DictType(value_type=inspect.AnyType()):
            # The values of a map have one type, so this is written as JSON.
            return pa.string()
        case inspect.DictType():
            return pa.map_(pa.string(), _arrow_type(info.value_type))
        case inspect.DataclassType():
            return pa.struct([(name, _arrow_type(type_)) for name, type_ in typed_fields(info)])
        case inspect.LiteralType():
            return pa.array(info.values).type
        case inspect.EnumType():
            return pa.array([member.value for member in info.cls]).type
        case inspect.BoolType():
            return pa.bool_()
        case inspect.IntType():
            return pa.int64()
        case inspect.FloatType():
            return pa.float64()
    return pa.string()
