"""An output file never has another format than its name says."""

import gzip
from pathlib import Path

import pytest

from prcrawl.cli.base import choose_format, destination
from prcrawl.errors import BadArgumentError
from prcrawl.export.formats import FORMATS as EXPORT_FORMATS
from prcrawl.report.matrix_view import FORMATS as BACKPORTS_FORMATS

COMMANDS = {
    "export": EXPORT_FORMATS,
    "backports": BACKPORTS_FORMATS,
    "report": ["html"],
}


def chosen(command, name, option):
    return choose_format(name and Path(name), option, COMMANDS[command])


@pytest.mark.parametrize(
    ("command", "name", "option", "expected"),
    [
        ("export", None, None, "csv"),
        ("export", "-", "parquet", "parquet"),
        ("export", "pulls", None, "csv"),
        ("export", "in.json/pulls", "jsonl", "jsonl"),
        ("export", "x.txt", None, "csv"),
        ("export", "x.txt", "json", "json"),
        ("export", "x.NDJSON", None, "jsonl"),
        ("export", "x.jl", "jsonl", "jsonl"),
        ("export", ".json", None, "json"),
        ("export", "x.jsonl.gz", None, "jsonl"),
        ("export", "x.gz", "json", "json"),
        ("export", "x.xml", "graphml", "graphml"),
        ("export", "x.2024-05-01", None, "csv"),
        ("export", "x.tmp", "parquet", "parquet"),
        ("export", "x.DB", None, "sqlite"),
        ("export", "x.sqlite3.gz", None, "sqlite"),
        ("export", "x.mine", "json", "json"),
        ("backports", "x.txt", None, "table"),
        ("backports", "x.txt", "markdown", "markdown"),
        ("backports", "x.markdown", None, "markdown"),
        ("backports", "x.csv.GZ", None, "csv"),
        ("backports", "for-12.9.x", None, "table"),
        ("report", "x.htm", None, "html"),
        ("report", "x.html.gz", None, "html"),
    ],
)
def test_the_name_or_the_option_chooses_the_format(command, name, option, expected):
    assert chosen(command, name, option) == expected


@pytest.mark.parametrize("command", COMMANDS)
@pytest.mark.parametrize(
    "ending",
    [
        "xlsx",
        "xls",
        "duckdb",
        "tsv",
        "yaml",
        "pdf",
        "xml",
        "csv.zip",
        "csv.bz2",
        "json.zst",
        "tar.gz",
        "gz.gz",
    ],
)
def test_a_format_that_cannot_be_written_is_refused_with_the_choices(command, ending):
    default = next(iter(COMMANDS[command]))
    for option in (None, default):
        with pytest.raises(BadArgumentError, match=r"Choose from .*\.(csv|html)"):
            chosen(command, f"x.{ending}", option)


@pytest.mark.parametrize(
    ("command", "name", "option", "message"),
    [
        ("export", "x.csv", "json", ".csv contradicts --format json"),
        ("export", "x.json.gz", "jsonl", ".json contradicts --format jsonl"),
        ("export", "x.txt", "parquet", ".txt contradicts --format parquet"),
        ("export", "x.md", None, ".md names no format"),
        ("export", "x.parqet", None, ".parqet names no format"),
        ("backports", "x.md", "table", ".md contradicts --format table"),
        ("backports", "x.jsonl", "json", ".jsonl contradicts --format json"),
        ("backports", "x.html", None, ".html names no format"),
        ("backports", "x.sqlite", "csv", ".sqlite contradicts --format csv"),
        ("report", "x.json", None, ".json names no format"),
    ],
)
def test_a_misleading_name_is_refused(command, name, option, message):
    with pytest.raises(BadArgumentError, match=message):
        chosen(command, name, option)


def test_gz_is_compressed_with_no_name_or_time_in_it(tmp_path):
    paths = [tmp_path / "one.csv.gz", tmp_path / "two.GZ"]
    for path in paths:
        with destination(path) as file:
            file.write(b"text")
    one, two = (path.read_bytes() for path in paths)
    assert gzip.decompress(one) == b"text"
    assert one == two
    assert one[4:8] == bytes(4)


@pytest.mark.parametrize("command", COMMANDS)
def test_each_command_refuses_before_it_writes(user, command):
    done = user.run(command, "o/r", "-o", "x.xlsx", status=2)
    assert "cannot write x.xlsx" in done.stderr
    assert not (user.folder / "x.xlsx").exists()
