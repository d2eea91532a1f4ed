"""Reads the backport requests in a pull request's description, labels, milestone and comments."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

from prcrawl.branch_names import ANY, BranchNames
from prcrawl.changes.bots import looks_like_bot
from prcrawl.items import Event, Pull
from prcrawl.relations.comments import may_mention_backport, read_comment
from prcrawl.relations.facts import row_url
from prcrawl.relations.labels import BackportLabel, read_label
from prcrawl.store.database import Store
from prcrawl.store.pages import load_row_lines, load_rows
from prcrawl.store.tables import listed_records
from prcrawl.urls import host_of

RequestKind = Literal["requested", "withdrawn", "failed", "created", "unplaced"]

_ADDITIONS = ("labeled", "milestoned")
_REMOVALS = ("unlabeled", "demilestoned")


class Statement(NamedTuple):
    """Words on a pull request's page that may request a backport."""

    # `label`, `milestone`, `description` or `comment`.
    place: str
    text: str

    def __str__(self) -> str:
        return f"the {self.place} “{self.text}”"


@dataclass(slots=True, frozen=True)
class BackportRequest:
    """A request for a backport, its withdrawal, or a report of how it went.

    An `unplaced` one is a label or command that speaks of backporting in words that no rule knows.
    """

    kind: RequestKind
    # The name as it was written, or None if no branch was named.
    branch: str | None
    stated_by: Statement
    url: str
    # When it was stated, if the page shows that.
    at: str | None = None
    # The id of the backport that a comment says was created.
    backport: str | None = None
    # Who wrote the comment, or withdrew the request.
    actor: str | None = None


def every_tag(store: Store) -> Iterator[Statement]:
    """Yield the current labels and milestones, then those in timelines, which are slow to read."""
    for pull in listed_records(store, "pull"):
        yield from _current_tags(pull)
    for pull in listed_records(store, "pull"):
        yield from filter(None, map(_tag_of, load_rows(store, pull.id, "events")))


def _current_tags(pull: Pull) -> list[Statement]:
    """Return its tags, which here are labels and a milestone, and nothing of git's."""
    tags = [Statement("label", label) for label in pull.labels]
    if pull.milestone:
        tags.append(Statement("milestone", pull.milestone))
    return tags


def _tag_of(event: Event) -> Statement | None:
    if event.label:
        return Statement("label", event.label)
    if event.milestone:
        return Statement("milestone", event.milestone)
    return None


class RequestReader:
    """Reads requests by the usual conventions, and by the labels and milestones that are mapped.

    `branches` are those that exist, and `mapped` gives a branch, or ANY, for a label or milestone.
    """

    def __init__(
        self,
        store: Store,
        branches: BranchNames,
        mapped: Mapping[Statement, str],
        ignored_labels: Iterable[str],
    ) -> None:
        self.store, self.branches = store, branches
        self._meaning = cache(self._find_meaning)
        self._removals = {'"unlabeled"'}
        # The meanings that options give, which override the conventions.
        self._chosen: dict[tuple[str, str], BackportLabel | None] = {}
        for label in ignored_labels:
            self._chosen["label", label.casefold()] = None
        for (place, name), branch in mapped.items():
            named = () if branch == ANY else (branch,)
            self._chosen[place, name.casefold()] = BackportLabel("requested", named)
            if place == "milestone":
                self._removals.add('"demilestoned"')

    def read(self, pull: Pull) -> list[BackportRequest]:
        """Return the requests in order. Current labels come last, as nothing has withdrawn them."""
        requests = []
        opening = Event(kind="description", body=pull.body, at=pull.created_at)
        for request in _read_text(pull, opening, "description"):
            if request.kind in ("requested", "unplaced"):
                requests.append(request)
        current = list(filter(self._meaning, _current_tags(pull)))
        if not (current or self._timeline_may_matter(pull)):
            return requests
        added: dict[Statement, Event] = {}
        for event in load_rows(self.store, pull.id, "events"):
            tag = _tag_of(event)
            if event.kind in ("commented", "reviewed"):
                requests += _read_text(pull, event, "comment")
            elif tag is None:
                continue
            elif event.kind in _ADDITIONS:
                added[tag] = event
            elif event.kind in _REMOVALS and tag not in current:
                requests += self._read_removal(pull, tag, added.get(tag, event), event)
        still_requested = set()
        for tag in current:
            for request in self._read_tag(pull, tag, added.get(tag)):
                requests.append(request)
                if request.kind != "unplaced":
                    still_requested.add(self.branches.column(request.branch))
        # Only a bot reports a failure in a bot's words, whatever its name is.
        bots = {request.actor for request in requests if request.kind == "failed"}

        def counts(request: BackportRequest) -> bool:
            if request.kind != "withdrawn":
                return True
            if request.actor in bots:
                return False
            # Taking one label off withdraws nothing while another requests the same branch.
            return self.branches.column(request.branch) not in still_requested

        return list(filter(counts, requests))

    def _find_meaning(self, tag: Statement) -> BackportLabel | None:
        usual = None
        if tag.place == "label":
            usual = read_label(tag.text, self.branches.candidates)
        return self._chosen.get((tag.place, tag.text.casefold()), usual)

    def _read_tag(
        self, pull: Pull, tag: Statement, added: Event | None
    ) -> Iterator[BackportRequest]:
        """Yield what a label or milestone says while it is on the pull request."""
        meaning = self._meaning(tag)
        if not meaning:
            return
        # In doubt it counts as on the trunk, where the label is a request.
        if meaning.may_mark_backport and len({pull.base_ref, pull.default_branch} - {None}) > 1:
            return
        url, at = pull.url, None
        if added:
            url, at = row_url(pull, added), added.at
        for branch in meaning.branches or (None,):
            yield BackportRequest(meaning.kind, branch, tag, url, at)

    def _read_removal(
        self, pull: Pull, tag: Statement, added: Event, removed: Event
    ) -> Iterator[BackportRequest]:
        """Yield the request that a removed label made, and its withdrawal if a person removed it.

        Bots take a label off once they have acted on it, whether or not they succeeded.
        """
        # A person who is taken for a bot can only make the gate fail, so a guess is safe.
        is_by_person = removed.actor and not looks_like_bot(removed.actor)
        for request in self._read_tag(pull, tag, added):
            if request.kind == "unplaced":
                if not is_by_person:
                    yield request
                continue
            # A failure label that is gone no longer reports a failure, but it shows a request.
            yield replace(request, kind="requested")
            if is_by_person:
                url = row_url(pull, removed)
                yield replace(
                    request, kind="withdrawn", url=url, at=removed.at, actor=removed.actor
                )

    def _timeline_may_matter(self, pull: Pull) -> bool:
        """Search the timeline's raw text, which rules out most of them faster than decoding."""
        text = load_row_lines(self.store, pull.id, "events").decode()
        return any(kind in text for kind in self._removals) or may_mention_backport(text)


def _read_text(pull: Pull, event: Event, place: str) -> Iterator[BackportRequest]:
    for said in read_comment(pull.repo, event.body, host_of(pull.url)):
        stated_by, url = Statement(place, said.text), row_url(pull, event)
        yield BackportRequest(
            said.kind, said.branch, stated_by, url, event.at, said.backport, event.actor
        )


class Standing:
    """What is left of one pull request's requests, by branch, after each has had its effect."""

    def __init__(
        self, requests: Iterable[BackportRequest], known: BranchNames, copies: Collection[str] = ()
    ) -> None:
        """`copies` are the ids of its known backports, in lower case."""
        self.known = known
        self.requested: dict[str, BackportRequest] = {}
        # A bot's latest report that it failed, or that it created a backport which is not known.
        self.reports: dict[str, BackportRequest] = {}
        self.withdrawn: set[str] = set()
        self.unplaced: dict[Statement, BackportRequest] = {}
        # When each branch was first asked for, after its last withdrawal.
        self.since: dict[str, str] = {}
        for request in requests:
            column = known.column(request.branch)
            if request.at:
                self.since.setdefault(column, request.at)
            if request.kind == "unplaced":
                self.unplaced[request.stated_by] = request
            elif request.kind == "requested":
                self.requested[column] = request
            elif request.kind == "withdrawn":
                self._withdraw(column)
            else:
                # A bot's attempt proves that there was a request, even if no page shows one.
                if request.kind == "failed" or column != ANY:
                    self.requested.setdefault(column, request)
                if str(request.backport).lower() not in copies:
                    self.reports[column] = request
        # A failure that names no branch is about the requested branches, and is no new request.
        unnamed = self.requested.get(ANY)
        if unnamed and unnamed.kind == "failed" and len(self.requested) > 1:
            del self.requested[ANY]

    def _withdraw(self, column: str) -> None:
        self.withdrawn.add(column)
        for by_column in (self.requested, self.reports, self.since):
            by_column.pop(column, None)
        if all(request.kind == "failed" for request in self.requested.values()):
            self.requested.pop(ANY, None)
