from itertools import pairwise

import pytest

from tests.standin import Repo, StandIn, pull


def crawl(user, robots, **options):
    with StandIn(Repo("o/r", [pull(1), pull(2), pull(3)]), robots=robots) as github:
        output = user.crawl(github, "o/r", prs="1,3", follow="none", **options)
    output.gaps = [later.time - one.time for one, later in pairwise(github.requests)]
    return output


@pytest.mark.parametrize(("shard", "seconds"), [(None, 0.2), ("1/2", 0.4)])
def test_our_crawl_delay_is_kept_by_all_shards_together(user, shard, seconds):
    robots = "User-agent: *\nCrawl-delay: 9999\n\nUser-agent: prcrawl\nCrawl-delay: 0.2\n"
    output = crawl(user, robots, shard=shard)
    assert f"at least {seconds} s apart" in output.log
    # A busy machine may deliver one request late, which shortens the next gap but not the sum.
    assert len(output.gaps) >= 3 and sum(output.gaps) >= seconds * (len(output.gaps) - 1)


@pytest.mark.parametrize(
    "lines", ["baidu\nCrawl-delay: 5", "*\nCrawl-delay: soon", "*\nCrawl-delay: -1"]
)
def test_a_delay_for_others_or_one_that_is_no_time_is_ignored(user, lines):
    assert "Crawl-delay" not in crawl(user, f"User-agent: {lines}\n").log


def test_an_absurd_delay_stops_the_crawl_and_says_why(user):
    output = crawl(user, "User-agent: *\nCrawl-delay: 86400\n", status=1)
    assert output.asked == ["/robots.txt"]
    assert "86400 seconds between requests" in output.log.splitlines()[-1]
