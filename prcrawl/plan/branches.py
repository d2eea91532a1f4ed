"""Asks which branch holds each backport or revert commit that has no pull request."""

from itertools import islice

from prcrawl.items import Commit, Gap
from prcrawl.misses import STOPPED
from prcrawl.pages.branches import read_branches
from prcrawl.plan.run import Run
from prcrawl.plan.visits import Look, Steps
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
    while looks := {item: Look(branch_commits_path(item)) for item in islice(remaining, _BATCH)}:
        yield list(looks.values())
        for item, look in looks.items():
            if not (look.miss and look.miss.cause == STOPPED):
                _keep_answer(run, item, look)
            run.progress.advance()


def _keep_answer(run: Run, item: str, look: Look) -> None:
    page = load_page(run.ledger.store, item)
    assert page is not None and isinstance(page.record, Commit)
    commit, url = page.record, run.site.public_url(look.path)
    branches = read_branches(look.html, url)
    if branches.readable:
        commit.branches, commit.pulls = branches.names, branches.pulls
        commit.default_branch = branches.default
    else:
        commit.gaps.append(Gap("branches", look.miss.gap_cause if look.miss else "layout", url))
        commit.complete = False
    page.relations = relations_of(page)
    run.save(page)
