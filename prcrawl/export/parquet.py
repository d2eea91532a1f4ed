"""Parquet, with a schema from the record's type, so that an empty column keeps its type."""

from collections.abc import Iterator
from dataclasses import fields
from itertools import islice
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq
from msgspec import inspect

_ROWS_PER_GROUP = 5000


def _arrow_type(about: inspect.Type, time: Any) -> Any:
    match about:
        case inspect.Metadata(extra_json_schema={"format": "date-time"}):
            return time
        case inspect.Metadata():
            return _arrow_type(about.type, time)
        case inspect.UnionType():
            kept = next(each for each in about.types if not isinstance(each, inspect.NoneType))
            return _arrow_type(kept, time)
        case inspect.ListType():
            return pa.list_(_arrow_type(about.item_type, time))
        case inspect.DataclassType():
            types = {each.name: _arrow_type(each.type, time) for each in about.fields}
            return pa.struct([(each.name, types[each.name]) for each in fields(about.cls)])
        case inspect.BoolType():
            return pa.bool_()
        case inspect.IntType():
            return pa.int64()
    return pa.string()


def write_parquet(file: BinaryIO, record_type: type, rows: Iterator[dict[str, Any]]) -> None:
    about = inspect.type_info(record_type)
    as_read = pa.schema(_arrow_type(about, pa.string()))
    as_written = pa.schema(_arrow_type(about, pa.timestamp("ms", "UTC")))
    with pq.ParquetWriter(file, as_written) as writer:
        while group := list(islice(rows, _ROWS_PER_GROUP)):
            writer.write_table(pa.Table.from_pylist(group, as_read).cast(as_written))
