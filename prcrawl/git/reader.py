"""What a commit or a pull request changes, read from a clone and counted as GitHub counts it."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache

from prcrawl.git.clone import Clone, GitError, stamp_of_seconds
from prcrawl.git.files import Diff, needs_diff, sizes_differ, take_diff
from prcrawl.git.objects import MissingObject, Objects
from prcrawl.items import Commit, File, Page, Pull
from prcrawl.pages.header_fields import normalize_newlines
from prcrawl.relations.facts import pull_number_in
from prcrawl.urls import Ref, origin_of

# The commits of one rebase are made within this many seconds.
_REBASE_SECONDS = 5


class CloneReader:
    """Reads changes from a clone, for one thread. Git starts on first use and ends on `close`."""

    def __init__(self, clone: Clone) -> None:
        self.clone = clone
        self.objects = Objects(clone)
        # Pull requests often share commits, as when one is opened against the wrong branch.
        self._sizes = lru_cache(2000)(lambda base, head: _totals(self.objects.files(base, head)))

    def close(self) -> None:
        self.objects.close()

    def find(self, sha: str) -> str | None:
        """Return the full SHA, if the clone has a commit with this one or a unique abbreviation."""
        try:
            return self.objects.commit(sha).sha
        except MissingObject:
            return None

    def add_changes(self, page: Page) -> None:
        """Add the pull request's files, sizes and commits, unless the page has them already."""
        pull = page.record
        assert isinstance(pull, Pull)
        if needs_diff(page) and (diff := self.diff(pull)):
            take_diff(page, diff)
        if len(page.commits) >= len(pull.commits):
            return
        # Git has names and addresses, and only the timeline has the authors' logins.
        rows = {event.target: event for event in page.events if event.kind == "committed"}
        commits = []
        for sha in set(pull.commits):
            if commit := self.commit(Ref("commit", pull.repo, sha=sha), origin_of(pull.url)):
                commits.append(commit)
                if (row := rows.get(commit.id)) and row.actor:
                    commit.author, commit.author_id = row.actor, row.actor_id
        page.commits = sorted(commits, key=lambda commit: commit.id)

    def commit(self, ref: Ref, origin: str) -> Commit | None:
        """Return a commit's record, or None if the clone lacks it, its parent or their files."""
        try:
            found = self.objects.commit(ref.sha)
            additions, deletions, files_changed = self._sizes(found.first_parent, found.sha)
        except MissingObject:
            return None
        ref = replace(ref, sha=found.sha)
        return Commit(
            **ref.naming_fields(origin + ref.path),
            message=normalize_newlines(found.message.rstrip()),
            author=found.login,
            authored_at=stamp_of_seconds(found.author_time) if found.author_time else None,
            committed_at=stamp_of_seconds(found.time) if found.time else None,
            parents=found.parents,
            files_changed=files_changed,
            additions=additions,
            deletions=deletions,
            complete=True,
            source="git",
        )

    def diff(self, pull: Pull) -> Diff | None:
        """Return a pull request's files and sizes, or None if the clone cannot tell."""
        head = pull.head_sha or self.clone.pull_heads.get(pull.number) or _last_commit(pull)
        if not head:
            return None
        with suppress(MissingObject):
            if not (found := self.find(head)):
                return self._diff_as_merged(pull, head)
            if base := self._base(pull, found):
                return self._compare(pull, base, found)
        return None

    def _compare(self, pull: Pull, base: str, head: str) -> Diff:
        files = self.objects.files(base, head)
        for file in files:
            file.item = pull.id
        return Diff(base, head, *_totals(files), files)

    def _base(self, pull: Pull, head: str) -> str | None:
        """Find the merge base of the head and the base branch, as that was for GitHub's diff."""
        if base := self._base_of_commits(pull, head):
            return base
        # The API names a commit of the base branch, which may hold some of the commits.
        if pull.base_sha and self.find(pull.base_sha):
            base, count = self.merge_base(pull.base_sha, head)
            if pull.commits_count in (None, count):
                return base
        if not (tip := self._tip_of_base(pull, head)):
            return None
        base, count = self.merge_base(tip, head)
        # Another count means that the branch is stale, or has since gained some of the commits.
        is_right = count > 0 if pull.commits_count is None else count == pull.commits_count
        return base if is_right else None

    def merge_base(self, base: str, head: str) -> tuple[str | None, int]:
        """Return the best common ancestor, and how many commits only `head` has."""
        common = self._ask("merge-base", "--all", base, head)
        return self._latest(common), len(self._ask("rev-list", f"{base}..{head}"))

    def _ask(self, *question: str) -> list[str]:
        """Return the words that git gives for a question about ancestry."""
        try:
            return self.clone.run(*question).split()
        except GitError as error:
            raise MissingObject(str(error)) from None

    def _latest(self, shas: Collection[str]) -> str | None:
        """Return the newest of the commits that are no ancestor of another one."""
        if len(shas) > 1:
            shas = self._ask("merge-base", "--independent", *shas)
        return max(shas, key=lambda sha: (self.objects.commit(sha).time, sha), default=None)

    def _tip_of_base(self, pull: Pull, head: str) -> str | None:
        """Return the base branch's last commit: now, or just before the merge."""
        if pull.state != "merged":
            return self.clone.branches.get(pull.base_ref or "")
        if not pull.merge_commit or pull.merge_commit == head:
            return None
        return self.objects.commit(pull.merge_commit).first_parent

    def _base_of_commits(self, pull: Pull, head: str) -> str | None:
        """Return the latest parent that is not the pull request's own, if all of those are known.

        There are several such parents when it has merged its base branch in.
        """
        listed, waiting = set(pull.commits), [head]
        own, outside = set(), set()
        while waiting:
            if (sha := waiting.pop()) not in listed:
                outside.add(sha)
            elif sha not in own:
                own.add(sha)
                waiting += self.objects.commit(sha).parents
        if own and len(own) == (pull.commits_count or len(listed)):
            return self._latest(outside)
        return None

    def _diff_as_merged(self, pull: Pull, head: str) -> Diff | None:
        """Use the squash or the rebased commits, in a clone that lacks the head itself."""
        if pull.state != "merged" or not pull.merge_commit:
            return None
        if not (base := self._before_merge(pull, pull.merge_commit)):
            return None
        diff = self._compare(pull, base, pull.merge_commit)
        return None if sizes_differ(pull, diff) else replace(diff, head_sha=head)

    def _before_merge(self, pull: Pull, sha: str) -> str | None:
        """Return the base branch's commit before the merge, if it is clear how that was made."""
        commit = self.objects.commit(sha)
        merged_at = commit.time
        count = pull.commits_count or len(pull.commits)
        if count == 1 or len(commit.parents) > 1 or pull_number_in(commit.message) == pull.number:
            return commit.first_parent
        # Otherwise it must be the last of the rebased commits, which were made at one moment.
        for _ in range(count):
            if len(commit.parents) != 1:
                return None
            if pull_number_in(commit.message):
                return None
            if abs(merged_at - commit.time) > _REBASE_SECONDS:
                return None
            commit = self.objects.commit(commit.parents[0])
        return commit.sha if count else None


def _last_commit(pull: Pull) -> str | None:
    """The last listed commit is the head only if none is missing from the list."""
    if len(pull.commits) < (pull.commits_count or 1):
        return None
    return pull.commits[-1]


def _totals(files: list[File]) -> tuple[int, int, int]:
    additions = sum(file.additions or 0 for file in files)
    return additions, sum(file.deletions or 0 for file in files), len(files)
