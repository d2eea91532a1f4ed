"""`-a until`, from pages with no server, and then from both sources as a user runs it."""

import pytest
from scrapy.settings import Settings

from prcrawl.arguments import parse_arguments
from prcrawl.changes.trust import gate_coverage
from prcrawl.errors import BadArgumentError
from prcrawl.items import Cause
from prcrawl.store.database import Store
from tests.standin import TOKEN, Repo, StandIn, issue, pull


def daily(count=28):
    """Number N was opened at noon on 2025-03-N, or later in 2025. Every fourth is an issue."""
    items = [(pull if n % 4 else issue)(n, state="open") for n in range(1, count + 1)]
    for n, item in enumerate(items, 1):
        at = f"2025-03-{n:02}T12:00:00Z" if n <= 28 else f"2025-04-01T{n // 60:02}:{n % 60:02}:00Z"
        item["created_at"] = item["updated_at"] = at
    return Repo("o/r", items)


def parse(**given):
    return parse_arguments({"repo": "o/r"} | given, Settings())


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("2025-04-03", "2025-04-03T23:59:59Z"),
        (" 20250403 ", "2025-04-03T23:59:59Z"),
        ("2025-W14", "2025-04-06T23:59:59Z"),
        ("2025-04-03 00:00", "2025-04-03T00:00:00Z"),
        ("2025-04-03T01:00+02:00", "2025-04-02T23:00:00Z"),
        ("9999-12-31", "9999-12-31T23:59:59Z"),
    ],
)
def test_a_date_counts_to_its_end_and_a_time_is_exact(typed, meant):
    assert parse(until=typed).until == meant


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"until": "03/04/2025"}, "ambiguous"),
        ({"until": "2025-04-02", "since": "2025-04-03"}, "is before since"),
        ({"until": "2025-04-02", "branch": "1.x", "git": "clone"}, "leave out until"),
    ],
)
def test_a_mistake_is_refused(given, words):
    with pytest.raises(BadArgumentError, match=words):
        parse(**given)


@pytest.mark.parametrize("has_refs", [True, False])
@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"until": "2025-03-06"}, [1, 2, 3, 5, 6]),
        ({"until": "2025-03-06T11:59"}, [1, 2, 3, 5]),
        ({"until": "2025-03-06", "since": "2025-03-06"}, [6]),
        ({"until": "2025-03-08", "limit": 2}, [6, 7]),
        ({"until": "2025-03-08", "limit": 2, "state": "open"}, [6, 7]),
        ({"until": "2025-03-08", "prs": "3-200,299"}, [3, 5, 6, 7]),
        ({"until": "2025-03-08", "shard": "2/2"}, [2, 6]),
        ({"until": "2024-01-01"}, []),
    ],
)
def test_the_newer_ones_are_skipped(offline, has_refs, arguments, expected):
    crawl = offline(daily(300))
    crawl.has_refs = has_refs
    first, second = crawl(**arguments), crawl(**arguments)
    assert first.outcome == second.outcome == "finished"
    assert sorted(second.pulls) == second.selected == expected
    assert len([number for number in first.numbers if 8 < number < 290]) < 25


def test_every_date_gives_exactly_the_older_ones(offline, tmp_path):
    repo = daily()
    repo.items[24]["created_at"] = "2020-01-01T00:00:00Z"  # A transferred issue.
    for number in (13, 14, 15):
        del repo.items[number]
    for day in range(1, 29):
        output = offline(repo)(until=f"2025-03-{day:02}", output=tmp_path / str(day))
        assert output.outcome == "finished"
        assert output.selected == [n for n in repo.items if n % 4 and n <= day]


def test_a_page_that_fails_during_the_search_hides_nothing(offline):
    crawl = offline(daily())
    crawl.errors = dict.fromkeys((13, 14, 15), Cause.HTTP)
    assert crawl(until="2025-03-14").outcome == "incomplete"
    crawl.errors = {}
    assert crawl(until="2025-03-14").selected == [n for n in range(1, 15) if n % 4]
    assert crawl().selected == [n for n in range(1, 29) if n % 4]


def test_a_named_number_before_since_is_not_called_missing(offline):
    output = offline(daily())(prs="1,2,3,5,6,7,9,10", since="2025-03-10")
    assert (output.outcome, output.selected) == ("finished", [10])


@pytest.mark.parametrize("source", ["html", "api"])
def test_shards_merge_to_the_same_tables_and_neither_is_whole(user, source):
    user.env = {"GITHUB_TOKEN": TOKEN}
    given = {"source": source, "since": "2025-03-02", "until": "2025-03-06"}
    with StandIn(daily(12)) as github:
        single = user.crawl(github, "o/r", **given)
        for shard in ("1/2", "2/2"):
            user.crawl(github, "o/r", shard=shard, output="parts", **given)
    user.run("merge", "parts", "--output", "merged")
    merged = user.output("o/r", "merged")
    assert single.selected == [2, 3, 5, 6]
    assert merged.contents() == single.contents()
    for output in (single, merged):
        with Store(output.folder) as store:
            assert gate_coverage(store).doubts.hiding_copies(6)
