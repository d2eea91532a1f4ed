"""Asks which branch holds each backport or revert commit that has no pull request."""

from itertools import islice

from prcrawl.api.branches import inquire_branches
from prcrawl.items import Cause, Commit, Gap
from prcrawl.pages.branches import read_branches
from prcrawl.plan.requests import Inquiry, Look, Steps
from prcrawl.plan.run import Run
from prcrawl.relations.stated import relations_of
from prcrawl.store.frontier import commits_without_pull
from prcrawl.store.pages import load_page
from prcrawl.urls.paths import branch_commits_path

# Answers are stored by the batch, so a kill loses at most this many.
_BATCH = 16


def ask_branches(run: Run) -> Steps[None]:
    commits = commits_without_pull(run.ledger.store, run.ledger.run)
    run.progress.begin("Branches of commits", len(commits))
    remaining = iter(commits)
    while orders := {item: _order(run, item) for item in islice(remaining, _BATCH)}:
        yield list(orders.values())
        for item, order in orders.items():
            if not (order.miss and order.miss.cause == Cause.STOPPED):
                _keep_answer(run, item, order)
            run.progress.advance()


def _order(run: Run, commit: str) -> Look | Inquiry:
    if run.arguments.source == "api":
        return Inquiry(inquire_branches(commit))
    return Look(branch_commits_path(commit))


def _keep_answer(run: Run, item: str, order: Look | Inquiry) -> None:
    page = load_page(run.ledger.store, item)
    assert page is not None and isinstance(page.record, Commit)
    commit, url = page.record, run.site.public_url(branch_commits_path(item))
    branches = read_branches(order.html, url) if isinstance(order, Look) else order.result
    if branches and branches.readable:
        commit.branches, commit.pulls = branches.names, branches.pulls
        commit.default_branch = branches.default
    else:
        commit.gaps.append(Gap("branches", order.miss.gap_cause if order.miss else "layout", url))
        commit.complete = False
    page.relations = relations_of(page)
    run.save(page)
