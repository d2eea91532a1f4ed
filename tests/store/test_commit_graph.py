"""Which branches and tags the stored graph says reach each commit."""

import random

import pytest

from prcrawl.git.graph import GraphCommit
from prcrawl.items import Page, Pull
from prcrawl.relations.stated import relations_of
from prcrawl.store.commit_graph import Refs, StoredGraph, save_graph
from prcrawl.store.database import Store
from prcrawl.store.pages import load_page, write_page


def ancestors(parents, tip):
    found, waiting = set(), [tip]
    while waiting:
        if (sha := waiting.pop()) not in found:
            found.add(sha)
            waiting += parents[sha]
    return found


@pytest.mark.parametrize("seed", range(3))
def test_each_commit_has_the_bit_of_every_tip_that_reaches_it(tmp_path, seed):
    rng, parents = random.Random(seed), {}
    for number in range(400):
        recent = list(parents)[-30:]
        parents[f"{number:040x}"] = rng.sample(recent, min(rng.choice([1, 1, 2]), len(recent)))
    tips = rng.choices(list(parents), k=5)
    # There are more tags than a 64-bit number has bits, and two are on one commit.
    tagged = [*rng.choices(list(parents), k=70), tips[0], tips[0]]
    tags = {f"v{place}": sha for place, sha in enumerate(tagged)}
    refs = Refs(
        trunk="b0",
        branches={f"b{place}": sha for place, sha in enumerate(tips)},
        tags=tags,
        read_at="2026-01-01T00:00:00Z",
    )
    commits = {sha: GraphCommit(sha, parents[sha], "", "", place=int(sha, 16)) for sha in parents}

    with Store(tmp_path / "o" / "r", write=True) as store:
        save_graph(store, refs, commits)
        graph = StoredGraph(store)
        positions = {sha: graph.reach(commit) for sha, commit in graph.commits.items()}

    assert list(positions) == list(parents)
    for field, shas in (("branches", tips), ("tags", tagged)):
        for place, tip in enumerate(shas):
            reached = {sha for sha, at in positions.items() if getattr(at, field) >> place & 1}
            assert reached == ancestors(parents, tip)


def test_a_new_graph_leaves_the_reverts_that_pages_state(tmp_path):
    url, body = "https://github.com/o/r/pull/2", f"This reverts commit {'ab12' * 10}."
    page = Page(record=Pull(id="o/r#2", url=url, repo="o/r", number=2, body=body))
    page.relations = relations_of(page)
    with Store(tmp_path / "o" / "r", write=True) as store:
        write_page(store.db, page, 1)
        save_graph(store, Refs(rules=1), {})
        assert "reverts" in [stated.relation for stated in load_page(store, "o/r#2").relations]
