import pytest

from tests.plan.offline import OfflineCrawl


@pytest.fixture
def offline(tmp_path):
    """Makes an `OfflineCrawl` of a repository."""
    return lambda repo: OfflineCrawl(repo, tmp_path / "output")
