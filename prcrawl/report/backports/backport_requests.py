"""Reads the backport requests in a pull request's description, labels and comments."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from types import MappingProxyType
from typing import Literal

from prcrawl.errors import BadArgumentError
from prcrawl.items import Event, Pull
from prcrawl.relations.comments import may_mention_backport, read_comment
from prcrawl.relations.labels import BackportLabel, read_label
from prcrawl.relations.marks import row_url
from prcrawl.report.backports.model import ANY
from prcrawl.store.database import Store
from prcrawl.store.pages import load_row_lines, load_rows
from prcrawl.store.tables import listed_records
from prcrawl.urls import host_of

RequestKind = Literal["requested", "withdrawn", "failed", "created", "unplaced"]

# Logins of apps end in `[bot]`. The other endings are those of ordinary accounts run by bots.
_BOT_ENDINGS = ("[bot]", "-bot", "miss-islington")


@dataclass(slots=True, frozen=True)
class BackportRequest:
    """A request for a backport, its withdrawal, or a bot's report of how it went."""

    kind: RequestKind
    # The name as it was written, or None if no branch was named.
    branch: str | None
    # Where it was stated, as a phrase such as `the label “backport/1.x”`.
    stated_by: str
    url: str
    label: str | None = None
    # The id of the backport that a bot says it created.
    backport: str | None = None
    # When it was stated, if the page shows that.
    at: str | None = None


def check_labels(store: Store, labels: Collection[str]) -> None:
    """Refuse a label that no stored pull request ever had, since a typo would pass the gate."""
    if not labels:
        return
    pulls = listed_records(store, "pull")
    known = {label.casefold(): label for pull in pulls for label in pull.labels}
    for label in labels:
        if label.casefold() not in known and not _was_ever_used(store, label):
            close = get_close_matches(label.casefold(), known, n=1, cutoff=0.5)
            guess = f"; did you mean {known[close[0]]!r}?" if close else ""
            raise BadArgumentError(f"--label {label!r} is on no pull request in the store{guess}")


def check_milestones(store: Store, milestones: Collection[str]) -> None:
    """Refuse a milestone that no stored pull request has, since a typo would pass the gate."""
    known = {(pull.milestone or "").casefold() for pull in listed_records(store, "pull")}
    for name in milestones:
        if name.casefold() not in known:
            raise BadArgumentError(f"--milestone {name!r} is on no pull request in the store")


def _was_ever_used(store: Store, label: str) -> bool:
    return any(
        (event.label or "").casefold() == label.casefold()
        for pull in listed_records(store, "pull")
        for event in load_rows(store, pull.id, "events")
    )


class RequestReader:
    """Reads requests by the usual conventions, and by the labels that `--label` names."""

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
        self.label_branches = {label.casefold(): branch for label, branch in label_branches.items()}

    def _read_label(self, label: str) -> BackportLabel | None:
        if branch := self.label_branches.get(label.casefold()):
            return BackportLabel(None if branch == ANY else branch, "option")
        return read_label(label)

    def read(self, pull: Pull) -> list[BackportRequest]:
        """Return the requests in order. Current labels come last, as nothing has withdrawn them."""
        current = {label: meaning for label in pull.labels if (meaning := self._read_label(label))}
        in_description = _read_text(pull, pull.body, "description", pull.url)
        requests = [each for each in in_description if each.kind == "requested"]
        labelled_at = {}
        has_timeline_to_read = current or self._timeline_may_matter(pull)
        for event in load_rows(self.store, pull.id, "events") if has_timeline_to_read else ():
            url = row_url(pull, event)
            if event.kind == "labeled":
                labelled_at[event.label] = url
            elif event.kind == "unlabeled" and event.label not in current:
                requests += self._read_removal(event, labelled_at.get(event.label, url))
            elif event.kind in ("commented", "reviewed"):
                requests += _read_text(pull, event.body, "comment", url)
        for label, meaning in current.items():
            url = labelled_at.get(label, pull.url)
            kind: RequestKind = "failed" if meaning.is_failure else "requested"
            requests.append(_label_request(kind, label, meaning.branch, url))
        return requests

    def _read_removal(self, event: Event, url: str) -> Iterator[BackportRequest]:
        """Yield what the removal of a label means, which is usually a withdrawal."""
        if not event.label or not (meaning := self._read_label(event.label)):
            return
        is_by_bot = (event.actor or "").endswith(_BOT_ENDINGS)
        is_progress_label = meaning.is_failure or meaning.rule == "trop-in-flight"
        if is_by_bot and meaning.is_consumed:
            # The bot removes this label once it has acted, so the request stands.
            yield _label_request("requested", event.label, meaning.branch, url)
        elif not (is_by_bot and is_progress_label):
            yield _label_request("withdrawn", event.label, meaning.branch, url)

    def _timeline_may_matter(self, pull: Pull) -> bool:
        """Search the timeline's raw text, which rules out most of them faster than decoding."""
        text = load_row_lines(self.store, pull.id, "events").decode()
        return '"unlabeled"' in text or may_mention_backport(text)


def _read_text(pull: Pull, text: str | None, place: str, url: str) -> Iterator[BackportRequest]:
    for each in read_comment(pull.repo, text, host_of(pull.url)):
        stated_by = f"the {place} “{each.text}”"
        yield BackportRequest(each.kind, each.branch, stated_by, url, backport=each.backport)


def _label_request(kind: RequestKind, label: str, branch: str | None, url: str) -> BackportRequest:
    return BackportRequest(kind, branch, f"the label “{label}”", url, label)
