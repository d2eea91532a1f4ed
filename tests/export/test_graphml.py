import io

import networkx
import pytest

from prcrawl.changes.settling import settle
from prcrawl.export.formats import write_graphml
from prcrawl.export.study import Study
from prcrawl.items import Evidence, Page, Pull, Relation
from prcrawl.store.database import Store
from prcrawl.store.pages import write_page
from tests.helpers.running import User
from tests.standin import StandIn, cuda_python

REPO = "NVIDIA/cuda-python"


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("graphml"))
    with StandIn(cuda_python()) as github:
        user.crawl(github, REPO, prs="969,2792")
    return user


def test_the_graph_is_the_relations_table(crawled):
    crawled.run("export", REPO, "-o", "cuda.graphml")
    graph = networkx.read_graphml(crawled.folder / "cuda.graphml", force_multigraph=True)
    names = ("relation", "branch", "confidence", "state", "inherited")
    rows = crawled.output(REPO).table("relations")
    assert graph.is_directed()
    assert {(a, b, *map(data.get, names)) for a, b, data in graph.edges(data=True)} == {
        (row["source"], row["target"], *map(row.get, names)) for row in rows
    }
    assert len({key for _, _, key in graph.edges(keys=True)}) == len(rows)
    assert all(data.keys() >= {"label", "kind", "url"} for _, data in graph.nodes(data=True))
    assert graph.nodes[f"{REPO}#962"]["kind"] == "issue"
    assert graph.nodes[f"{REPO}#969"] == {
        "label": "#969 Fix #962: Don't perform unnecessary version checks",
        "kind": "pull",
        "title": "Fix #962: Don't perform unnecessary version checks",
        "state": "merged",
        "url": f"https://github.com/{REPO}/pull/969",
        "crawled": True,
        "complete": False,
    }


def test_another_table_is_refused(crawled):
    done = crawled.run("export", REPO, "--format", "graphml", "--table", "links", status=2)
    assert "GraphML holds the relations" in done.stderr


def test_any_title_and_any_case_of_an_id(tmp_path):
    def page(number, title, *targets):
        url = f"https://github.com/o/r/pull/{number}"
        record = Pull(id=f"o/r#{number}", url=url, repo="o/r", number=number, title=title)
        seen = [Evidence(url, "text", "rule")]
        relations = [
            Relation(source=record.id, relation="references", target=target, evidence=seen)
            for target in targets
        ]
        return Page(record=record, relations=relations)

    with Store(tmp_path / "o" / "r", write=True) as store:
        for each in (page(1, '<a>&"]]>\r\n🎉\0\x1b\uffff'), page(2, None, "O/R#1"), page(3, "")):
            write_page(store.db, each, 1)
        settle(store)
        write_graphml(Study(store), "", file := io.BytesIO())
    graph = networkx.parse_graphml(file.getvalue())
    assert list(graph.nodes) == ["o/r#1", "o/r#2", "o/r#3"]
    assert list(graph.edges) == [("o/r#2", "o/r#1")]
    assert graph.nodes["o/r#1"]["title"] == '<a>&"]]>\r\n🎉\ufffd\ufffd\ufffd'
