"""Adds what a clone knows to the pages of pull requests, and makes records of its commits."""

from collections.abc import Collection
from pathlib import Path

from prcrawl.git.changes import Changes
from prcrawl.git.clone import Clone
from prcrawl.git.files import needs_diff, take_diff
from prcrawl.git.history import History
from prcrawl.items import Page, Pull
from prcrawl.pages.commit import Branches
from prcrawl.urls import Ref, number_id, origin_of


class CloneReader:
    """All that a crawl reads from a clone. Git runs from the first use until `close`."""

    def __init__(self, clone: Clone, cache: Path, also_branches: Collection[str] = ()) -> None:
        self.clone = clone
        self.history = History(clone, cache, also_branches)
        self.changes = Changes(clone)

    @property
    def fingerprint(self) -> str:
        """A value that stays the same for as long as the landings of every pull request do."""
        return f"{self.history.fingerprint} {'stale' if self.clone.staleness else 'fresh'}"

    def close(self) -> None:
        self.history.close()
        self.changes.close()

    def add_changes(self, page: Page) -> None:
        """Add the pull request's files, sizes and commits, unless the page has them already."""
        pull = page.record
        assert isinstance(pull, Pull)
        if needs_diff(page) and (diff := self.changes.diff(pull)):
            take_diff(page, diff)
        if len(page.commits) < len(pull.commits):
            refs = (Ref("commit", pull.repo, sha=sha) for sha in dict.fromkeys(pull.commits))
            commits = (self.changes.commit(ref, origin_of(pull.url)) for ref in refs)
            page.commits = sorted(filter(None, commits), key=lambda commit: commit.id)
            # Git has names and addresses, and only the timeline has the authors' logins.
            rows = {event.target: event for event in page.events if event.kind == "committed"}
            for commit in page.commits:
                if (row := rows.get(commit.id)) and row.actor:
                    commit.author, commit.author_id = row.actor, row.actor_id

    def add_landings(self, page: Page) -> None:
        pull = page.record
        assert isinstance(pull, Pull)
        landed = self.history.landed(pull, page.events)
        page.landings, pull.landed_as = landed.landings, landed.landed_as
        pull.landings_complete = landed.is_complete and not self.clone.staleness
        for landing in page.landings:
            landing.item = pull.id

    def commit_page(self, ref: Ref, origin: str) -> Page | None:
        commit = self.changes.commit(ref, origin)
        return Page(record=commit) if commit else None

    def branches_of(self, ref: Ref) -> Branches | None:
        """Return what `/branch_commits` would say of a commit, or None if the clone cannot tell."""
        if self.clone.staleness or not self.changes.has(ref.sha):
            return None
        names, trunk = self.history.branches_holding(ref.sha), self.clone.trunk
        pulls = [number_id(ref.repo, number) for number in self.history.pull_numbers_of(ref.sha)]
        return Branches(names, trunk if trunk in names else None, pulls, readable=True)
