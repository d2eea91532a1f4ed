import re

import pytest
from scrapy.settings import Settings

from prcrawl.errors import BadArgumentError
from prcrawl.spiders.fetch import site_of
from tests.helpers.running import PACE
from tests.standin import Reply, Repo, StandIn, commit, event, issue, pull


def verdicts(user, github, repo="o/r", status=0):
    done = user.run("check", repo, "--base-url", github.url, *PACE, status=status)
    return dict(re.findall(r"^(\w+) {2,}(\w+(?: \w+)*)", done.stdout, re.MULTILINE))


def test_one_page_of_each_kind_fits(user):
    with StandIn(Repo("o/r", [issue(1), pull(2, state="merged"), issue(3)])) as github:
        found = verdicts(user, github)
    assert found == dict.fromkeys(["list", "pull", "issue", "commit", "branches"], "fits")
    assert not (user.folder / "output").exists()


def test_changed_markup_and_a_new_sort_of_row_are_named(user):
    odd = pull(1, timeline=[commit(), event("levitated", text="levitated this")])
    pages = {"/o/r/issues/2": Reply(body="<html><body>Loading</body></html>")}
    with StandIn(Repo("o/r", [odd, issue(2)]), pages=pages) as github:
        found = verdicts(user, github, status=1)
    assert [kind for kind in found if found[kind] == "does not fit"] == ["pull", "issue"]


def test_a_kind_that_the_repository_lacks_is_not_called_fitting(user):
    with StandIn(Repo("o/r", [pull(1)], issues_enabled=False)) as github:
        assert verdicts(user, github)["issue"] == "not checked"
        assert verdicts(user, github, "o/absent", status=1) == {}


def test_a_repository_on_another_host_is_not_checked_on_github(monkeypatch):
    monkeypatch.delenv("PRCRAWL_BASE_URL")
    with pytest.raises(BadArgumentError, match=r"add --base-url https://ghe\.test"):
        site_of(Settings(), None, "ghe.test")
    assert site_of(Settings(), "ghe.test", "ghe.test").base_url == "https://ghe.test"
