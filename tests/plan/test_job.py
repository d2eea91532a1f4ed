"""What the plan makes of dropped pages, pipelines' views of a page, and its own exceptions."""

from functools import partial

import pytest

from prcrawl.changes.trust import gate_coverage
from prcrawl.items import Cause
from prcrawl.plan import job, steps
from prcrawl.store.database import Store
from prcrawl.store.remedies import describe
from prcrawl.urls import GITHUB
from tests.standin import Repo, pull


def merged(*numbers):
    return Repo("o/r", [pull(number, state="merged") for number in numbers])


def doubts(output):
    with Store(output.folder) as store:
        coverage = gate_coverage(store)
        return describe(coverage.relevant()), coverage.advice(coverage.relevant())


@pytest.mark.parametrize("arguments", [{}, {"limit": 3}, {"prs": "1,2,3"}, {"state": "merged"}])
def test_a_dropped_page_is_not_stored_and_not_searched_for(offline, arguments):
    crawl = offline(merged(1, 2, 3))
    crawl.pipeline = lambda page: page.record.number != 2
    first = crawl(**arguments)
    assert (first.outcome, sorted(first.pulls)) == ("finished", [1, 3])
    assert len(first.numbers) < 30
    assert b"Change 2" not in (first.folder / "crawl.sqlite").read_bytes()
    assert 2 not in crawl(**arguments).numbers


def test_a_dropped_page_is_a_doubt_until_the_pipeline_goes(offline):
    crawl = offline(merged(1, 2, 3))
    crawl()
    crawl.pipeline = lambda page: page.record.number != 2
    output = crawl({"ITEM_PIPELINES": {"mine.Drop": 500}}, refresh="all")
    assert (sorted(output.pulls), output.report["changes"]["gone"]) == ([1, 3], ["o/r#2"])
    found, advice = doubts(output)
    assert found == ["#2 was dropped by a pipeline"]
    assert advice[0].endswith("` without that pipeline.")
    crawl.pipeline = lambda page: True
    assert crawl().selected == [1, 2, 3]
    assert doubts(output)[0] == []


@pytest.mark.parametrize("arguments", [{}, {"limit": 2}, {"prs": "2-9"}, {"state": "merged"}])
def test_the_last_that_a_pipeline_sees_of_a_page_is_what_is_stored(offline, arguments):
    seen = {}
    crawl = offline(Repo("o/r", [pull(1), *merged(2, 7, 8, 9).items.values()]))
    crawl.pipeline = lambda page: not seen.update({page.record.number: page.record.selected})
    output = crawl(**arguments)
    assert output.selected
    assert sorted(number for number in seen if seen[number]) == output.selected
    assert len(output.numbers) == len(set(output.numbers))


def test_a_pipeline_that_drops_what_is_not_selected_loses_none_that_is(offline):
    crawl = offline(merged(1, 2, 7, 8, 9))
    crawl.pipeline = lambda page: page.record.selected
    assert crawl(limit=2).selected == [8, 9]


def test_an_exception_in_the_plan_stops_the_job_and_is_named(offline, monkeypatch):
    monkeypatch.setattr(steps, "follow", lambda *_: 1 / 0)
    output = offline(merged(1))()
    assert (output.outcome, output.selected) == ("stopped", [1])
    assert "prcrawl raised ZeroDivisionError" in output.report["message"]


def test_the_crawl_and_the_gate_agree_on_a_pull_request_that_the_law_withholds(offline):
    crawl = offline(merged(1, 2, 3))
    crawl.errors = {2: Cause.LEGAL}
    output = crawl()
    assert output.outcome == "finished"
    assert [each["id"] for each in output.report["unreachable"]] == ["o/r#2"]
    found, notes = doubts(output)
    assert found == []
    assert "legal reasons: #2." in notes[0]


def test_one_that_robots_txt_forbids_is_a_doubt_that_names_the_way_out(offline):
    crawl = offline(merged(1, 2, 3))
    crawl.errors = {2: Cause.ROBOTS}
    found, remedies = doubts(crawl())
    assert found == ["#2 was not read in full"]
    assert "source=api" in remedies[0]
    assert "`#2 any branch REASON`" in remedies[1]


@pytest.mark.parametrize(
    ("path", "failures"),
    [("/login", ["login"]), ("/o/r", ["http"]), ("/o/r/discussions/2", ["discussion"])],
)
def test_a_named_pull_request_that_redirects_elsewhere_fails_the_run(offline, path, failures):
    crawl = offline(merged(1, 2, 3))
    crawl.read_item = lambda request: crawl.job.run.redirected(request, GITHUB + path)
    assert [each["cause"] for each in crawl(prs="2").report["failures"]] == failures


def test_a_run_starts_when_its_turn_comes_and_not_when_it_was_queued(offline, monkeypatch):
    queued = "2020-01-01T00:00:00Z"
    monkeypatch.setattr(job, "RunReport", partial(job.RunReport, started_at=queued))
    assert offline(merged(1))().report["started_at"] > queued
