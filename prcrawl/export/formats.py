"""The formats of `prcrawl export`. Each writer takes a study, a table's name and a file."""

import re
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from typing import BinaryIO
from xml.sax.saxutils import escape, quoteattr

from prcrawl.errors import PrcrawlError
from prcrawl.export.spreadsheet import write_csv
from prcrawl.export.sqlite import write_sqlite
from prcrawl.export.study import Study
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.nodes import Nodes, node_ids, spelling
from prcrawl.words import short_id

# XML 1.0 has no way to write these characters, not even as references.
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")

# Gephi recognises labels only under these two ids.
_LABELS = {"node": "label", "edge": "edgelabel"}
_ATTRIBUTES = {
    "node": {
        "kind": "string",
        "title": "string",
        "state": "string",
        "url": "string",
        "crawled": "boolean",
        "complete": "boolean",
    },
    "edge": {
        "relation": "string",
        "branch": "string",
        "confidence": "string",
        "state": "string",
        "inherited": "boolean",
    },
}


def write_graphml(study: Study, _table: str, file: BinaryIO) -> None:
    """Write the relations as a graph, for Gephi and NetworkX."""
    for line in _graph_lines(study.store):
        file.write(f"{NOT_XML.sub('�', line)}\n".encode())


def _graph_lines(store: Store) -> Iterator[str]:
    edges, nodes, repo = Edges(store), Nodes(store), store.repo
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    for owner, types in _ATTRIBUTES.items():
        yield f'<key id="{_LABELS[owner]}" for="{owner}" attr.name="label" attr.type="string"/>'
        for name, type_ in types.items():
            key = f"{owner}_{name}"
            yield f'<key id="{key}" for="{owner}" attr.name="{name}" attr.type="{type_}"/>'
    yield f'<graph id={quoteattr(repo)} edgedefault="directed">'

    for item in node_ids(store):
        node = nodes[item]
        label = f"{short_id(item, repo)} {node.title or ''}".strip()
        data = _data("node", label, node)
        yield f"<node id={quoteattr(item)}>{data}</node>"

    for number, edge in enumerate(edges):
        # Ids are case-sensitive in GraphML, so an edge must spell them as its nodes do.
        source, target = (quoteattr(spelling(store, end)) for end in (edge.source, edge.target))
        label = f"{edge.relation} (inherited)" if edge.inherited else edge.relation
        data = _data("edge", label, edge)
        yield f'<edge id="e{number}" source={source} target={target}>{data}</edge>'
    yield "</graph>\n</graphml>"


def _data(owner: str, label: str, record: object) -> str:
    """Return the `data` elements of a node or an edge, leaving out unknown values."""
    data = f'<data key="{_LABELS[owner]}">{_text(label)}</data>'
    for name in _ATTRIBUTES[owner]:
        if (value := getattr(record, name)) is not None:
            data += f'<data key="{owner}_{name}">{_text(value)}</data>'
    return data


def _text(value: str | bool) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    # A parser would turn a bare carriage return into a line feed.
    return escape(value, {"\r": "&#13;"})


def write_csv_table(study: Study, table: str, file: BinaryIO, *, raw: bool = False) -> None:
    names = [column.name for column in study.columns(table)]
    write_csv(file, names, study.flat_rows(table), raw=raw)


def _jsonl(study: Study, table: str, file: BinaryIO) -> None:
    file.writelines(study.lines(table))


def _json(study: Study, table: str, file: BinaryIO) -> None:
    """Write one array, by putting commas between the table's JSON lines."""
    file.write(b"[")
    separator = b"\n"
    for lines in filter(None, study.lines(table)):
        file.write(separator + lines.rstrip(b"\n").replace(b"\n", b",\n"))
        separator = b",\n"
    file.write(b"\n]\n")


def _parquet(study: Study, table: str, file: BinaryIO) -> None:
    if not find_spec("pyarrow"):
        raise PrcrawlError("Parquet needs the `parquet` extra: pip install pyarrow")
    from prcrawl.export.parquet import write_parquet

    write_parquet(study, table, file)


FORMATS: dict[str, Callable[[Study, str, BinaryIO], None]] = {
    "csv": write_csv_table,
    "graphml": write_graphml,
    "json": _json,
    "jsonl": _jsonl,
    "parquet": _parquet,
    "sqlite": write_sqlite,
}
