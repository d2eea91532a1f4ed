"""The relations as a graph, for Gephi and NetworkX."""

import re
from collections.abc import Iterator
from typing import BinaryIO
from xml.sax.saxutils import escape, quoteattr

from prcrawl.report.words import short
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.nodes import Nodes

_ATTRIBUTES = {
    "node": {
        "label": "string",
        "kind": "string",
        "title": "string",
        "state": "string",
        "url": "string",
        "crawled": "boolean",
        "complete": "boolean",
    },
    "edge": {
        "label": "string",
        "relation": "string",
        "branch": "string",
        "confidence": "string",
        "state": "string",
        "inherited": "boolean",
    },
}
# XML 1.0 cannot hold these, even as character references.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def write_graphml(store: Store, file: BinaryIO) -> None:
    file.writelines(f"{_NOT_XML.sub('�', line)}\n".encode() for line in _lines(store))


def _lines(store: Store) -> Iterator[str]:
    edges, nodes, repo = Edges(store), Nodes(store), store.repo
    yield '<?xml version="1.0" encoding="UTF-8"?>'
    yield '<graphml xmlns="http://graphml.graphdrawing.org/xmlns">'
    for owner, types in _ATTRIBUTES.items():
        for name, type_ in types.items():
            key = _key(owner, name)
            yield f'<key id="{key}" for="{owner}" attr.name="{name}" attr.type="{type_}"/>'
    yield f'<graph id={quoteattr(repo)} edgedefault="directed">'

    _list_vertices(store, edges)
    for (item,) in store.db.execute("SELECT id FROM vertices ORDER BY id"):
        node = nodes[item]
        data = _data(
            "node",
            label=f"{short(item, repo)} {node.title or ''}".strip(),
            kind=node.kind,
            title=node.title,
            state=node.state,
            url=node.url,
            crawled=node.crawled,
            complete=node.complete,
        )
        yield f"<node id={quoteattr(item)}>{data}</node>"

    for number, edge in enumerate(edges):
        # Ids are compared without case here, and with it in GraphML.
        source, target = (
            quoteattr(store.one("SELECT id FROM vertices WHERE id = ?", end))
            for end in (edge.source, edge.target)
        )
        data = _data(
            "edge",
            label=f"{edge.relation} (inherited)" if edge.inherited else edge.relation,
            relation=edge.relation,
            branch=edge.branch,
            confidence=edge.confidence,
            state=edge.state,
            inherited=edge.inherited,
        )
        yield f'<edge id="e{number}" source={source} target={target}>{data}</edge>'
    yield "</graph>\n</graphml>"


def _list_vertices(store: Store, edges: Edges) -> None:
    """In a table, so that memory does not grow with the graph."""
    store.db.execute("CREATE TEMP TABLE IF NOT EXISTS vertices (id PRIMARY KEY COLLATE NOCASE)")
    store.db.execute("INSERT OR IGNORE INTO vertices SELECT id FROM items WHERE role > 0")
    ends = ((end,) for edge in edges for end in (edge.source, edge.target))
    store.db.executemany("INSERT OR IGNORE INTO vertices VALUES (?)", ends)


def _key(owner: str, name: str) -> str:
    # Gephi knows a label by these two ids.
    if name == "label":
        return "label" if owner == "node" else "edgelabel"
    return f"{owner}_{name}"


def _data(owner: str, **values: str | bool | None) -> str:
    return "".join(
        f'<data key="{_key(owner, name)}">{_text(value)}</data>'
        for name, value in values.items()
        if value is not None
    )


def _text(value: str | bool) -> str:
    # A parser would turn a bare carriage return into a line feed.
    return str(value).lower() if isinstance(value, bool) else escape(value, {"\r": "&#13;"})
