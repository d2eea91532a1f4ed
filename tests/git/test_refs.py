"""The site's list of refs, and how it replaces trying every number."""

import pytest

from prcrawl.git.remotes import read_refs
from tests.plan.offline import OfflineCrawl
from tests.plan.test_discovery import mixed, pull_numbers
from tests.standin import ROBOTS, Reply, Repo, StandIn, issue, pull

REFS = "/Owner/Name.git/info/refs"


def advertisement(*lines):
    packets = (f"{len(line.encode()) + 5:04x}{line}\n" for line in lines)
    return ("001e# service=git-upload-pack\n0000" + "".join(packets) + "0000").encode()


SAMPLE = advertisement(
    f"{'a' * 40} HEAD\0multi_ack symref=HEAD:refs/heads/trunk agent=git/x",
    f"{'a' * 40} refs/heads/trunk",
    f"{'b' * 40} refs/heads/rel/é",
    f"{'c' * 40} refs/pull/7/head",
    f"{'d' * 40} refs/pull/7/merge",
    f"{'e' * 40} refs/tags/v1",
    f"{'b' * 40} refs/tags/v1^{{}}",
)


def test_branches_tags_and_heads():
    refs = read_refs(SAMPLE)
    assert (refs.default_branch, refs.pull_heads) == ("trunk", {7: "c" * 40})
    assert refs.branches == {"trunk": "a" * 40, "rel/é": "b" * 40}
    assert refs.tags == {"v1": "b" * 40}


def test_no_cut_of_the_list_passes_for_whole():
    for end in range(len(SAMPLE)):
        with pytest.raises(ValueError, match="list of refs"):
            read_refs(SAMPLE[:end])


def test_150_000_refs_serve_a_crawl(user):
    refs = advertisement(*(f"{n:040x} refs/pull/{n}/head" for n in range(1, 150_001)))
    repo = Repo("Owner/Name", [pull(150_000, state="merged")])
    with StandIn(repo, pages={REFS: refs}) as github:
        assert user.crawl(github, repo.name, limit=1, follow="none").selected == [150_000]


def test_only_pull_requests_are_requested_and_the_first_by_the_fourth_request(user):
    with StandIn(mixed()) as github:
        output = user.crawl(github, "Owner/Name", follow="none")
        limited = user.crawl(github, "Owner/Name", limit=20, output="other")
    assert output.selected == pull_numbers(mixed())
    assert len(output.asked) == len(output.selected) + 4
    assert all(record["head_sha"] for record in output.pulls.values())
    assert "/pull/" in limited.asked[3]
    assert {request.headers["User-Agent"][:8] for request in github.requests} == {"prcrawl/"}
    user.run("backports", "Owner/Name", "--check")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"robots": "User-agent: *\nDisallow: /*.git/"}, "robots.txt forbids"),
        ({"pages": {REFS: Reply(404)}}, "HTTP 404"),
        ({"pages": {REFS: SAMPLE[:-4]}}, "cut off"),
        ({"pages": {REFS: "<html>Hello</html>"}}, "not a list of refs"),
        ({"pages": {REFS: SAMPLE}}, "fewer pull requests"),
        ({"pages": {REFS: b"0" * 300_000}}, "DOWNLOAD_MAXSIZE"),
    ],
)
def test_without_a_usable_list_every_number_is_tried(user, options, words):
    with StandIn(mixed(14), **{"robots": ROBOTS} | options) as github:
        output = user.crawl(
            github, "Owner/Name", follow="none", settings={"DOWNLOAD_MAXSIZE": 200_000}
        )
    assert output.selected == pull_numbers(mixed(14))
    assert words in next(line for line in output.log.splitlines() if "every number" in line)
    assert "robots" not in options or not [path for path in output.asked if ".git" in path]


@pytest.fixture
def crawl(tmp_path):
    items = [issue(n) if n % 2 else pull(n, state="closed") for n in range(1, 41)]
    crawl = OfflineCrawl(Repo("o/r", items), tmp_path)
    crawl.has_refs = True
    return crawl


def test_a_ref_of_a_deleted_one_is_no_failure_and_hides_none_that_lacks_a_ref(crawl):
    crawl.extra_refs, crawl.missing_refs = {44, 50}, {2, 4}
    output = crawl()
    assert (output.outcome, output.selected) == ("finished", list(range(2, 41, 2)))
    assert len(crawl().numbers) <= 3


def test_a_ref_that_comes_late_is_read(crawl):
    crawl()
    crawl.repo.add(pull(7, state="merged"))
    assert 7 in crawl(prs="1-30").selected


def test_a_closed_one_whose_head_moved_is_read_again(crawl):
    crawl()
    assert 30 not in crawl().numbers
    crawl.heads[30] = "f" * 40
    output = crawl()
    assert output.pulls[30]["head_sha"] == "f" * 40
    assert 30 not in crawl().numbers
