import pytest
from hypothesis import given
from hypothesis import strategies as st
from scrapy.settings import Settings

from prcrawl.arguments import DECLARED, parse_arguments
from prcrawl.arguments.repo_names import Numbers
from prcrawl.errors import BadArgumentError


def parse(**given):
    return parse_arguments({"repo": "o/r"} | given, Settings())


@pytest.mark.parametrize(
    "typed",
    [
        "NVIDIA/cuda-python",
        " NVIDIA/cuda-python/ ",
        "/NVIDIA/cuda-python",
        "'NVIDIA/cuda-python'",
        "NVIDIA/cuda-python.git",
        "github.com/NVIDIA/cuda-python",
        "www.github.com/NVIDIA/cuda-python",
        "HTTPS://GitHub.com/NVIDIA/cuda-python.git",
        "https://github.com/NVIDIA/cuda-python/pulls?q=is%3Apr",
        "https://github.com/NVIDIA/cuda-python?tab=readme-ov-file#readme",
        "https://github.com/NVIDIA/cuda-python/tree/main/docs",
        "git@github.com:NVIDIA/cuda-python.git",
        "ssh://git@github.com/NVIDIA/cuda-python.git",
        "http://127.0.0.1:8000/NVIDIA/cuda-python",
        "NVIDIA/cuda-python, nvidia/CUDA-python",
    ],
)
def test_a_repository_as_people_paste_it(typed):
    (choice,) = parse(repo=typed).repo
    assert (choice.name, choice.numbers) == ("NVIDIA/cuda-python", None)


@pytest.mark.parametrize(
    "typed",
    [
        "o/r.js#969",
        "o/r.js #969",
        "https://github.com/o/r.js/pull/969",
        "github.com/o/r.js/pull/969/files#diff-1",
        "https://github.com/o/r.js/pull/969#issuecomment-5",
    ],
)
def test_a_pull_requests_address_selects_it(typed):
    (choice,) = parse(repo=typed).repo
    assert (choice.name, str(choice.numbers)) == ("o/r.js", "969")


@pytest.mark.parametrize("typed", ["7,1-3", "#7, #1-#3", "7 1 - 3", "7;1–3,", "# 7,1..3,7"])
def test_numbers_as_people_type_them(typed):
    assert str(parse(prs=typed).prs) == "1-3,7"


@given(st.lists(st.tuples(st.integers(1, 60), st.integers(0, 20)), min_size=1))
def test_overlapping_spans_give_each_number_once_from_the_top(pairs):
    numbers = Numbers(tuple((low, low + length) for low, length in pairs))
    assert list(numbers.descending(99)) == [n for n in range(99, 0, -1) if n in numbers]


def test_values_are_read_in_any_case_and_times_become_utc():
    arguments = parse(state="Merged", follow="Pulls, commits", since="2025-04-03T01:00+02:00")
    assert arguments.state == "merged"
    assert arguments.follow == {"pulls", "commits"}
    assert arguments.since == "2025-04-02T23:00:00Z"
    assert parse(limit="1,000").limit == 1000


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"limt": "5"}, "did you mean limit"),
        ({"state": "mergd"}, "did you mean merged"),
        ({"follow": "pulls,comits"}, "did you mean commits"),
        ({"follow": "none,pulls"}, "alone"),
        ({"since": "03/04/2025"}, "ambiguous"),
        ({"since": "2025-13-01"}, "not an ISO date"),
        ({"limit": "0"}, "1 or more"),
        ({"limit": "1.5"}, "whole number"),
        ({"limit": ""}, "no value"),
        ({"prs": "9-3"}, "backwards"),
        ({"prs": "0"}, "not a number"),
        ({"repo": "cuda-python"}, "OWNER/NAME"),
        ({"repo": "https://github.com/NVIDIA"}, "OWNER/NAME"),
        ({"repo": "o/.."}, "OWNER/NAME"),
        ({"repo": None}, "no repository"),
        ({"base_url": "ftp://mirror"}, "not a site's address"),
        ({"base_url": "https://me:secret@mirror"}, "must not hold"),
    ],
)
def test_a_mistake_is_named(given, words):
    with pytest.raises(BadArgumentError, match=words) as refusal:
        parse(**given)
    assert "secret" not in str(refusal.value)


def test_another_hosts_url_is_not_asked_of_github(monkeypatch):
    monkeypatch.delenv("PRCRAWL_BASE_URL")
    with pytest.raises(BadArgumentError, match=r"base_url=https://git\.example\.com"):
        parse(repo="https://git.example.com/o/r")


def test_scrapyds_own_arguments_pass():
    assert parse(_job="abc", _version="1").job == "abc"


@given(st.sampled_from(sorted(DECLARED)), st.text(max_size=30))
def test_any_text_is_taken_or_refused_clearly(name, text):
    try:
        assert parse(**{name: text}).repo
    except BadArgumentError as refusal:
        assert str(refusal)
