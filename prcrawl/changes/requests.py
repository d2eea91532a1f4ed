"""Reads the backport requests in a pull request's description, labels, milestone and comments."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Literal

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
# A label or a milestone, as a pair such as `("label", "backport 1.x")`. It is no git tag.
Tag = tuple[str, str]

_ADDITIONS = ("labeled", "milestoned")
_REMOVALS = ("unlabeled", "demilestoned")


@dataclass(slots=True, frozen=True)
class BackportRequest:
    """A request for a backport, its withdrawal, or a report of how it went.

    An `unplaced` one is a label or command that speaks of backporting in words that no rule knows.
    """

    kind: RequestKind
    # The name as it was written, or None if no branch was named.
    branch: str | None
    # Where it was stated, as a phrase such as `the label “backport/1.x”`.
    stated_by: str
    url: str
    label: str | None = None
    # The id of the backport that a comment says was created.
    backport: str | None = None
    # When it was stated, if the page shows that.
    at: str | None = None


def every_tag(store: Store) -> Iterator[Tag]:
    """Yield the current labels and milestones, then those in timelines, which are slow to read."""
    for pull in listed_records(store, "pull"):
        yield from _current_tags(pull)
    for pull in listed_records(store, "pull"):
        yield from filter(None, map(_tag_of, load_rows(store, pull.id, "events")))


def _current_tags(pull: Pull) -> list[Tag]:
    tags = [("label", label) for label in pull.labels]
    return [*tags, ("milestone", pull.milestone)] if pull.milestone else tags


def _tag_of(event: Event) -> Tag | None:
    if event.label:
        return "label", event.label
    return ("milestone", event.milestone) if event.milestone else None


class RequestReader:
    """Reads requests by the usual conventions, and by the labels and milestones that are mapped.

    The mappings give a branch, or ANY, for each name. `branches` are those that exist.
    """

    def __init__(
        self,
        store: Store,
        label_branches: Mapping[str, str],
        *,
        milestone_branches: Mapping[str, str] = MappingProxyType({}),
        ignored_labels: Collection[str] = (),
        branches: Iterable[str] = (),
    ) -> None:
        self.store = store
        self.branches = BranchNames(branches)
        self._has_milestones = bool(milestone_branches)
        # A cache of what each label or milestone means.
        self._meanings: dict[Tag, BackportLabel | None] = {}
        # The meanings that options give, which override the conventions.
        self._chosen: dict[Tag, BackportLabel | None] = {
            ("label", label.casefold()): None for label in ignored_labels
        }
        for kind, mapping in (("label", label_branches), ("milestone", milestone_branches)):
            for name, branch in mapping.items():
                named = () if branch == ANY else (branch,)
                self._chosen[kind, name.casefold()] = BackportLabel("requested", named)

    def read(self, pull: Pull) -> list[BackportRequest]:
        """Return the requests in order. Current labels come last, as nothing has withdrawn them."""
        current = [tag for tag in _current_tags(pull) if self._meaning(tag)]
        in_description = _read_text(pull, pull.body, "description", pull.url, pull.created_at)
        requests = [each for each in in_description if each.kind in ("requested", "unplaced")]
        added: dict[Tag, Event] = {}
        has_timeline_to_read = current or self._timeline_may_matter(pull)
        for event in load_rows(self.store, pull.id, "events") if has_timeline_to_read else ():
            tag = _tag_of(event)
            if tag and event.kind in _ADDITIONS:
                added[tag] = event
            elif tag and event.kind in _REMOVALS and tag not in current:
                requests += self._read_removal(pull, tag, added.get(tag, event), event)
            elif event.kind in ("commented", "reviewed"):
                requests += _read_text(pull, event.body, "comment", row_url(pull, event), event.at)
        standing = [each for tag in current for each in self._read_tag(pull, tag, added.get(tag))]
        # Taking one label off withdraws nothing while another requests the same branch.
        kept = {self.branches.column(each.branch) for each in standing if each.kind != "unplaced"}
        return [
            each
            for each in (*requests, *standing)
            if each.kind != "withdrawn" or self.branches.column(each.branch) not in kept
        ]

    def _meaning(self, tag: Tag) -> BackportLabel | None:
        if tag not in self._meanings:
            kind, name = tag
            usual = read_label(name, self.branches.candidates) if kind == "label" else None
            self._meanings[tag] = self._chosen.get((kind, name.casefold()), usual)
        return self._meanings[tag]

    def _read_tag(self, pull: Pull, tag: Tag, added: Event | None) -> list[BackportRequest]:
        """Return what a label or milestone says while it is on the pull request."""
        meaning = self._meaning(tag)
        # In doubt it counts as on the trunk, where the label is a request.
        is_on_trunk = pull.base_ref in (None, pull.default_branch or pull.base_ref)
        if not meaning or (meaning.may_mark_backport and not is_on_trunk):
            return []
        kind, name = tag
        request = BackportRequest(
            meaning.kind,
            None,
            f"the {kind} “{name}”",
            row_url(pull, added) if added else pull.url,
            label=name if kind == "label" else None,
            at=added.at if added else None,
        )
        return [replace(request, branch=branch) for branch in meaning.branches] or [request]

    def _read_removal(
        self, pull: Pull, tag: Tag, added: Event, removed: Event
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
                yield replace(request, kind="withdrawn", url=row_url(pull, removed), at=removed.at)

    def _timeline_may_matter(self, pull: Pull) -> bool:
        """Search the timeline's raw text, which rules out most of them faster than decoding."""
        text = load_row_lines(self.store, pull.id, "events").decode()
        has_removal = '"unlabeled"' in text or (self._has_milestones and '"demilestoned"' in text)
        return has_removal or may_mention_backport(text)


def _read_text(
    pull: Pull, text: str | None, place: str, url: str, at: str | None
) -> Iterator[BackportRequest]:
    for each in read_comment(pull.repo, text, host_of(pull.url)):
        stated_by = f"the {place} “{each.text}”"
        yield BackportRequest(each.kind, each.branch, stated_by, url, backport=each.backport, at=at)
