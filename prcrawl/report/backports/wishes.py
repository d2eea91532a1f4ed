"""What an original's own page says about backports: labels and comments, in their order."""

import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from typing import Literal

from prcrawl.errors import BadArgumentError
from prcrawl.items import Event, Pull
from prcrawl.relations.comments import may_state, read_comment
from prcrawl.relations.labels import Ask, read_label
from prcrawl.relations.marks import row_url
from prcrawl.report.backports.model import ANY
from prcrawl.store.database import Store
from prcrawl.store.pages import load_rows
from prcrawl.store.tables import listed_records
from prcrawl.urls import host_of

# Accounts that act as bots and are no apps.
_BOT_ENDINGS = ("[bot]", "-bot", "miss-islington")


@dataclass(slots=True, frozen=True)
class Wish:
    kind: Literal["asked", "withdrawn", "failed", "created"]
    # As written. None names no branch.
    branch: str | None
    words: str
    url: str
    label: str | None = None
    backport: str | None = None


def check_labels(store: Store, labels: Collection[str]) -> None:
    """A misspelt label asks for nothing, and so would pass the gate."""
    if not labels:
        return
    pulls = listed_records(store, "pull")
    known = {label.casefold(): label for pull in pulls for label in pull.labels}
    for label in labels:
        if label.casefold() not in known and not _was_ever_used(store, label):
            close = get_close_matches(label.casefold(), known, n=1, cutoff=0.5)
            guess = f"; did you mean {known[close[0]]!r}?" if close else ""
            raise BadArgumentError(f"--label {label!r} is on no pull request in the store{guess}")


def _was_ever_used(store: Store, label: str) -> bool:
    return any(
        (event.label or "").casefold() == label.casefold()
        for pull in listed_records(store, "pull")
        for event in load_rows(store, pull.id, "events")
    )


class WishReader:
    def __init__(self, store: Store, label_branches: Mapping[str, str]) -> None:
        self.store = store
        self.mapped = {label.casefold(): branch for label, branch in label_branches.items()}

    def _ask(self, label: str) -> Ask | None:
        if branch := self.mapped.get(label.casefold()):
            return Ask(None if branch == ANY else branch, "option")
        return read_label(label)

    def read(self, pull: Pull) -> list[Wish]:
        """Current labels come last, since nothing has withdrawn them."""
        asks = {label: ask for label in pull.labels if (ask := self._ask(label))}
        host = host_of(pull.url)
        wishes = [
            Wish("asked", notice.branch, f"the description “{notice.text}”", pull.url)
            for notice in read_comment(pull.repo, pull.body, host)
            if notice.kind == "asked"
        ]
        labelled_at = {}
        for event in self._events(pull, bool(asks)):
            url = row_url(pull, event)
            if event.kind == "labeled":
                labelled_at[event.label] = url
            elif event.kind == "unlabeled" and event.label not in asks:
                wishes += self._removal(event, labelled_at.get(event.label, url))
            elif event.kind in ("commented", "reviewed"):
                wishes += (
                    Wish(
                        each.kind,
                        each.branch,
                        f"the comment “{each.text}”",
                        url,
                        None,
                        each.backport,
                    )
                    for each in read_comment(pull.repo, event.body, host)
                )
        for label, ask in asks.items():
            url = labelled_at.get(label, pull.url)
            kind: Literal["failed", "asked"] = "failed" if ask.is_failure else "asked"
            wishes.append(Wish(kind, ask.branch, f"the label “{label}”", url, label))
        return wishes

    def _removal(self, event: Event, url: str) -> Iterator[Wish]:
        if not event.label or not (ask := self._ask(event.label)):
            return
        words = f"the label “{event.label}”"
        is_by_bot = (event.actor or "").endswith(_BOT_ENDINGS)
        if ask.is_consumed and is_by_bot:
            yield Wish("asked", ask.branch, words, url, event.label)
        elif not (is_by_bot and (ask.is_failure or ask.rule == "trop-in-flight")):
            # Those two are a bot's own bookkeeping.
            yield Wish("withdrawn", ask.branch, words, url, event.label)

    def _events(self, pull: Pull, is_wanted: bool) -> list[Event]:
        """Most timelines have nothing to say, which a look at their text shows."""
        if not is_wanted:
            packed = self.store.one("SELECT events FROM rows WHERE item = ?", pull.id)
            text = zlib.decompress(packed).decode() if packed else ""
            if '"unlabeled"' not in text and not may_state(text):
                return []
        return load_rows(self.store, pull.id, "events")
