"""A text may name the repository as it used to be called."""

import pytest

from prcrawl.items import Page, Pull
from prcrawl.listings import Repository
from prcrawl.relations.stated import relations_of
from prcrawl.store.identity import open_store
from prcrawl.store.pages import load_page, write_page

SITE = "http://127.0.0.1"


@pytest.mark.parametrize(
    "crawls",
    [
        [("old/r", "new/r")],
        [("new/r", "new/r"), ("Old/R", "new/r")],
        [("old/r", "old/r"), ("old/r", "mid/r"), ("mid/r", "new/r")],
    ],
    ids=["by the old name", "learnt later", "renamed twice"],
)
def test_a_former_name_means_this_repository(tmp_path, crawls):
    for given, name in crawls:
        with open_store(tmp_path, Repository(name, SITE, 1, 0, id=7), given) as store:
            if not load_page(store, f"{name}#3"):
                body = f"Backport of {SITE}/old/r/pull/1 and other/r#2"
                url = f"{SITE}/{name}/pull/3"
                page = Page(record=Pull(id=f"{name}#3", repo=name, number=3, url=url, body=body))
                page.relations = relations_of(page)
                with store.transaction() as db:
                    write_page(db, page, 0)
            relations = load_page(store, f"{name}#3").relations
    assert [relation.target for relation in relations] == ["new/r#1", "other/r#2"]
