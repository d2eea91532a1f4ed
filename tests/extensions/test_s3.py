"""Scrapy's remote feeds, against SeaweedFS on loopback."""

import json

from tests.standin import Repo, StandIn, pull


def test_a_feed_reaches_the_bucket_and_a_refused_one_fails_the_crawl(s3, user):
    with StandIn(Repo("o/r", [pull(1, "Один"), pull(2)])) as github:
        user.crawl(github, "o/r", "-o", "s3://feeds/%(repo)s.jsonl", "-o", "local.jsonl")
        stored = s3.get_object(Bucket="feeds", Key="o/r.jsonl")["Body"].read()
        assert sorted(json.loads(line)["number"] for line in stored.splitlines()) == [1, 2]
        assert stored == (user.folder / "local.jsonl").read_bytes()

        user.env["AWS_SECRET_ACCESS_KEY"] = "wrong"
        words = ["crawl", "prs", "-a", "repo=o/r", "-a", f"base_url={github.url}", "-a", "_job=j"]
        unpaced = ["-s", "DOWNLOAD_DELAY=0", "-s", "AUTOTHROTTLE_ENABLED=0"]
        with user.start(*words, *unpaced, "-o", "s3://feeds/refused.jsonl") as process:
            log = process.communicate()[1]
    assert process.returncode == 1
    assert "SignatureDoesNotMatch" in log
    assert "outcome=incomplete exit_status=1" in log.splitlines()[-1]


def test_a_rerun_with_fewer_batches_removes_the_rest(s3, user):
    for key in ("parts/1", "parts/2", "parts/3", "parts/4", "parts/5-notes"):
        s3.put_object(Bucket="feeds", Key=key, Body=b"old")
    feeds = {"s3://feeds/parts/%(batch_id)d": {"format": "jsonl", "batch_item_count": 1}}
    with StandIn(Repo("o/r", [pull(1), pull(2)])) as github:
        user.crawl(github, "o/r", settings={"FEEDS": json.dumps(feeds)})
    listed = s3.list_objects_v2(Bucket="feeds", Prefix="parts/")["Contents"]
    assert [found["Key"] for found in listed] == ["parts/1", "parts/2", "parts/5-notes"]
