"""Says which of a pull request's commits a SHA or a subject stands for."""

import re

from prcrawl.items import Commit, Pull
from prcrawl.relations.facts import pull_number_in, subject_of
from prcrawl.relations.join import Stored
from prcrawl.relations.text import quoted_subject, reapplied_subject

# These commits have no change of their own that a backport or revert would name.
_NO_PART = re.compile(r"Merge (?:branch|remote-tracking|tag|commit|pull request) |fixup! |squash! ")


class Parts:
    """The commits of one change, by full SHA. `all` leaves out merges, fixups and undone ones."""

    def __init__(self, item: str, stored: Stored) -> None:
        self._item, self._stored = item, stored
        self.subjects = stored.subjects(item)
        record = stored.record(item)
        self.title = (record.title or "") if isinstance(record, Pull) else ""
        self.undone = self._undone_by_subject()
        self.all = frozenset(
            sha
            for sha, subject in self.subjects.items()
            if not _NO_PART.match(subject) and sha not in self.undone
        )

    def _undone_by_subject(self) -> set[str]:
        """Return each commit that a later one takes back, together with that later one."""
        undone: set[str] = set()
        later: dict[str, str] = {}
        for sha, subject in reversed(self.subjects.items()):
            if subject in later:
                undone |= {sha, later.pop(subject)}
            elif reverted := quoted_subject(subject):
                later[reverted] = sha
            elif reapplied := reapplied_subject(subject):
                later[f'Revert "{reapplied}"'] = sha
        return undone

    def own(self, commit: str) -> str | None:
        """Return the full SHA if the commit is one of the pull request's own."""
        start = commit.partition("@")[2]
        return next((sha for sha in self.subjects if start and sha.startswith(start)), None)

    def with_subject(self, subject: str) -> frozenset[str]:
        return frozenset(sha for sha in self.all if self.subjects[sha] == subject)

    def named_by(self, commit: str, copied_subject: str) -> frozenset[str] | None:
        """Return the parts that a commit stands for, or None if it is all of the change.

        The set is empty for a part that cannot be identified. `copied_subject` is the subject of
        the commit that names it, and stands in if its own page was not read.
        """
        if len(self.all) < 2:
            return None
        if sha := self.own(commit):
            return frozenset({sha})
        full_id = self._stored.commit(commit)[0]
        record = self._stored.record(full_id)
        if isinstance(record, Commit) and record.message:
            subject = subject_of(record.message)
            if len(record.parents or ()) > 1:
                return None
        else:
            quoted = quoted_subject(copied_subject) or reapplied_subject(copied_subject)
            subject = quoted or copied_subject
            subject = "" if subject == self.title else subject
        parts = self.with_subject(subject)
        if full_id.lower() in (each.target.lower() for each in self._stored.merges(self._item)):
            # GitHub gives the last commit of a rebase merge as the merge commit.
            last = next(sha for sha in reversed(self.subjects) if sha in self.all)
            return frozenset({last}) if last in parts else None
        return None if not parts and pull_number_in(subject) else parts
