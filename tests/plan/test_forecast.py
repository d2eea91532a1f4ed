"""What a crawl says at its start and at its end."""

import re
import shlex

import pytest

from tests.helpers.shared import shared_path
from tests.standin import (
    TOKEN,
    Repo,
    StandIn,
    commit,
    issue,
    load_repo,
    pull,
    review,
    synthetic_repo,
    thread,
)


def forecasts(output):
    found = re.findall(r"orecast: (about|at least) ([\d,]+) request", output.log)
    return [(bound, int(count.replace(",", ""))) for bound, count in found]


def assert_right(output):
    bound, first = forecasts(output)[0]
    assert (bound, first) == ("about", pytest.approx(output.report["requests"], rel=0.2))


def test_the_newest_twenty_of_a_real_repository(user):
    repo = load_repo(shared_path("repos/secp256k1.jsonl.gz"), "bitcoin-core/secp256k1")
    with StandIn(repo) as github:
        output = user.crawl(github, repo.name, limit=20)
    assert_right(output)
    assert len(output.pulls) > 20
    assert ": 20 pull requests. Their links led to" in output.log


@pytest.mark.parametrize(
    "arguments",
    [
        {},
        {"follow": "none"},
        {"limit": 20},
        {"limit": 30, "state": "merged"},
        {"state": "open"},
        {"prs": "20-120"},
        {"shard": "1/2"},
        {"since": "middle"},
        {"until": "middle"},
        {"limit": 40, "source": "api"},
        {"since": "middle", "source": "api"},
        {"settings": {"PRCRAWL_USE_REFS": 0}},
    ],
    ids=str,
)
def test_the_first_forecast_is_right_within_a_fifth(user, arguments):
    repo = synthetic_repo("o/r", 120)
    middle = repo.newest_first("pull")[60]["created_at"]
    arguments = {name: middle if each == "middle" else each for name, each in arguments.items()}
    if "source" in arguments:
        user.env["GITHUB_TOKEN"] = TOKEN
    with StandIn(repo) as github:
        output = user.crawl(github, "o/r", **arguments)
    if "shard" in arguments:
        output.folder = user.folder / "output/shard-1-of-2/o/r"
    assert_right(output)


def test_links_that_cannot_be_counted_yet_make_it_a_lower_bound(user):
    chain = [pull(n, body=f"After #{2 * n} and #{2 * n + 1}.") for n in range(1, 32)]
    with StandIn(Repo("o/r", chain)) as github:
        output = user.crawl(github, "o/r", prs=1, depth=3)
    made = output.report["requests"]
    *earlier, last = forecasts(output)
    assert {(bound, count < made) for bound, count in earlier} == {("at least", True)}
    assert last == ("about", pytest.approx(made, rel=0.2))


@pytest.mark.parametrize(("arguments", "advises"), [({}, True), ({"limit": 150}, False)])
def test_limit_is_advised_only_for_a_long_crawl_of_everything(offline, caplog, arguments, advises):
    caplog.set_level("INFO")
    offline(Repo("o/r", map(pull, range(1, 5))))({"DOWNLOAD_DELAY": 60}, **arguments)
    assert "Ctrl-C keeps" in caplog.text
    assert ("-a limit=20" in caplog.text) == advises


def test_no_next_command_is_suggested_after_an_unfinished_crawl(user):
    with StandIn(Repo("o/r", map(pull, range(1, 61)))) as github:
        log = user.crawl(github, "o/r", settings={"CLOSESPIDER_ITEMCOUNT": 1}, status=1).log
    assert "Next, try" not in log


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "backports o/r"),
        ({"limit": 1}, "report o/r"),
        ({"prs": 2, "output": "my tables"}, "show 'o/r#2' --output 'my tables'"),
    ],
)
def test_the_summary_is_in_plain_words_and_ends_with_a_command_that_works(user, arguments, words):
    talk = [commit(), review(threads=[thread(resolved=True)])]
    with StandIn(Repo("o/r", [issue(1), pull(2, body="Fixes #1", timeline=talk)])) as github:
        log = user.crawl(github, "o/r", **arguments).log
    assert ": 1 pull request. Their links led to 1 issue and 1 commit." in log
    assert "1 collapsed review thread, which robots.txt forbids" in log
    assert log.endswith(f"prcrawl {words}\n")
    user.run(*shlex.split(words))
