import pytest

from tests.standin import TOKEN, Repo, StandIn, pull
from tests.standin.api import endpoint


def test_a_crawl_of_the_api_skips_its_test_where_the_schema_is_missing(user, monkeypatch):
    monkeypatch.setattr(endpoint, "github_schema", lambda: pytest.skip("needs Node"))
    user.env["GITHUB_TOKEN"] = TOKEN
    with (
        StandIn(Repo("o/r", [pull(1)])) as github,
        pytest.raises(pytest.skip.Exception, match="needs Node"),
    ):
        user.crawl(github, "o/r", source="api")
