"""What crawls and merges make of the request for a commit's branches."""

from itertools import count, permutations

import pytest

from prcrawl.changes.settling import settle
from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.plan import follow, run
from prcrawl.plan.requests import BranchesRequest
from prcrawl.store.merge import merge_repo
from tests.helpers.gate_cases import PageCrawl
from tests.helpers.running import Output
from tests.plan.offline import OfflineCrawl
from tests.standin import Repo, commit, commit_reference, fake_sha, pull

COPY, MERGE = fake_sha("copy"), fake_sha("merged")
MESSAGE = f"Mend\n\n(cherry picked from commit {MERGE})"
READ, FAILED = (["1.x"], True, []), (None, False, ["http"])


class Crawl(PageCrawl):
    """Crawls #1, which the commit `COPY` backports."""

    is_failing = False

    def __init__(self, folder, *more):
        timeline = [commit(), commit_reference(COPY, MESSAGE)]
        repo = Repo("o/r", [pull(1, state="merged", timeline=timeline, merge_commit=MERGE), *more])
        repo.commits[COPY] = {"message": MESSAGE, "branches": ["1.x"]}
        super().__init__(repo, folder)

    def respond(self, request):
        if self.is_failing and isinstance(request, BranchesRequest):
            request.error = FetchError(Cause.NOT_FOUND, "no page")
        else:
            super().respond(request)

    def store(self, page):
        if page.record.gaps:
            OfflineCrawl.store(self, page)
        else:
            super().store(page)


def state_of(output):
    [copy] = [row for row in output.table("commits") if row["sha"] == COPY]
    return copy["branches"], copy["complete"], [each["cause"] for each in output.report["failures"]]


def merged(outputs, folder):
    return Output(merge_repo("o/r", [output.folder for output in outputs], folder, settle)[0])


def test_a_failed_request_is_a_gap_until_a_rerun_reads_them(tmp_path):
    crawl = Crawl(tmp_path)
    crawl.is_failing = True
    assert state_of(crawl(follow="commits")) == FAILED
    crawl.is_failing = False
    assert state_of(crawl(follow="commits")) == READ


@pytest.mark.parametrize(
    ("earlier", "later", "expected"),
    [("read", "failed", READ), ("read", "not asked", READ), ("failed", "not asked", FAILED)],
)
def test_a_merge_keeps_what_an_earlier_read_says_of_them(
    tmp_path, monkeypatch, earlier, later, expected
):
    years = count(2100)
    monkeypatch.setattr(run, "now", lambda: f"{next(years)}-01-01T00:00:00Z")
    outputs = []
    for way in (earlier, later):
        crawl = Crawl(tmp_path / way)
        crawl.is_failing = way == "failed"
        if way == "not asked":
            monkeypatch.setattr(follow, "_read_branches", lambda *_: ())
        outputs.append(crawl(follow="commits"))
    for index, order in enumerate(permutations(outputs)):
        assert state_of(merged(order, tmp_path / str(index))) == expected


def test_a_merge_forgets_the_failure_if_another_shard_has_the_commits_pull_request(tmp_path):
    crawl = Crawl(tmp_path, pull(2, state="merged", base="1.x", merge_commit=COPY))
    crawl.is_failing = True
    shards = [crawl(follow="commits", shard=shard) for shard in ("1/2", "2/2")]
    assert state_of(shards[0]) == FAILED
    assert state_of(merged(shards, tmp_path / "all")) == (None, True, [])
