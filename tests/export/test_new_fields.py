"""Exports follow the record types alone, so a new field or table needs no code."""

import csv
import io
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from types import SimpleNamespace
from typing import Literal

import msgspec
import pyarrow.parquet
import pytest

from prcrawl.export import formats
from prcrawl.export.study import STUDY_TABLES, columns_of
from prcrawl.items import Cause, Role, Time


@dataclass
class Review:
    at: Time | None
    score: float
    cause: Cause


@dataclass(kw_only=True)
class Sample:
    id: str
    share: float | None = None
    latest: Review | None = None
    reviews: list[Review] | None = None
    names: tuple[str, ...] = ()
    reactions: dict[str, int] | None = None
    side: Literal[1, 2] | None = None
    role: Role = Role.SELECTED
    times: list[Time] = field(default_factory=list)


REVIEW = Review("2024-05-01T10:00:00Z", 0.25, Cause.HTTP)
FULL = Sample(
    id="a",
    share=-1.5,
    latest=REVIEW,
    reviews=[REVIEW],
    names=("x",),
    reactions={"+1": 2},
    side=2,
    times=[REVIEW.at],
)
# The last row is from before the other fields existed.
ROWS = [
    *json.loads(msgspec.json.encode([FULL, Sample(id="b", reviews=[])])),
    {"id": "c"},
]


@pytest.fixture
def exported(monkeypatch):
    def export(name, rows=ROWS):
        monkeypatch.setitem(STUDY_TABLES, "samples", Sample)
        study = SimpleNamespace(
            flat_rows=lambda table: map(dict, rows),
            columns=lambda table: columns_of(Sample),
        )
        formats.FORMATS[name](study, "samples", file := io.BytesIO())
        return io.BytesIO(file.getvalue())

    return export


def test_parquet_keeps_each_type(exported):
    table = pyarrow.parquet.read_table(exported("parquet"))
    full, empty, old = table.to_pylist()
    at = datetime(2024, 5, 1, 10, tzinfo=UTC)
    review = {"at": at, "score": 0.25, "cause": "http"}
    changed = {"latest": review, "reviews": [review], "reactions": [("+1", 2)], "times": [at]}
    assert full == ROWS[0] | changed
    assert empty == ROWS[1]
    assert old == dict.fromkeys(full) | {"id": "c"}
    assert pyarrow.parquet.read_table(exported("parquet", [])).schema == table.schema


def test_csv_has_nested_values_as_json_and_null_as_an_empty_cell(exported):
    full, empty, old = csv.DictReader(io.TextIOWrapper(exported("csv"), "utf-8-sig"))
    assert full.pop("id") == "a"
    assert {"id": "a"} | {name: json.loads(text) for name, text in full.items()} == ROWS[0]
    assert (empty["reviews"], empty["latest"], empty["share"]) == ("[]", "", "")
    assert old == dict.fromkeys(ROWS[0], "") | {"id": "c"}
