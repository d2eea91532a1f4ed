"""Builds the data that the report's scripts read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from prcrawl import __version__
from prcrawl.branch_names import ANY
from prcrawl.changes.gate import Gate
from prcrawl.changes.matrix import STATUSES, Row
from prcrawl.changes.shipped import shipped
from prcrawl.items import Cause, Pull
from prcrawl.report.gaps import gap_contents, gap_lines, gap_reason
from prcrawl.report.html.backports import MEANINGS, Selections
from prcrawl.report.html.releases import Releases
from prcrawl.report.story import Neighbour, build_story
from prcrawl.store.commit_graph import load_refs
from prcrawl.store.database import Store
from prcrawl.store.doubts import could_hide_backport, remedy_for
from prcrawl.store.nodes import Nodes, short_id
from prcrawl.store.remedies import (
    LOCAL_ARGUMENTS,
    describe,
    next_crawl,
    remedy_lines,
    remedy_words,
    without_local_details,
)
from prcrawl.store.runs import RunReport, past_runs
from prcrawl.store.unread import all_failures, count_listed_pulls
from prcrawl.store.views import newest_records
from prcrawl.urls import same_repo

BODY_LENGTH = 2000
RUNS_SHOWN = 20
_KINDS = ("pull", "issue", "commit")

Json = dict[str, Any]


def _without_empty(**values: Any) -> Json:
    """Drop the empty values, to keep the file small."""
    return {name: value for name, value in values.items() if value}


def _run(run: RunReport) -> Json:
    shown = ("run", "started_at", "outcome", "message", "requests")
    given = {name: value for name, value in run.arguments.items() if name not in LOCAL_ARGUMENTS}
    if run.arguments.get("git", "none") != "none":
        given["git"] = "clone"
    return {name: getattr(run, name) for name in shown} | {"arguments": given}


class Sections:
    """The report's data as named sections, whose records are made one at a time."""

    def __init__(self, store: Store, options: Gate) -> None:
        self.options = options
        self.store = store
        self.repo = store.repo
        self.origin = store.origin
        self.nodes = Nodes(store)
        self.releases = Releases()
        # A report is passed on to others, so it does not show this machine's folders.
        self._shareable = partial(without_local_details, store)
        # Only a crawl with a clone can say which release has a change.
        self.has_clone = load_refs(store) is not None
        self.changes = options.changes

    def __iter__(self) -> Iterator[tuple[str, Iterable[Json]]]:
        selections = Selections(self.options, list(self.store.branch_crawls))
        gate = {
            "branches": selections.columns,
            "gate_options": self.options.as_typed,
            "unnamed_branch": ANY,
            "statuses": {status: MEANINGS[status] for status in STATUSES},
        }
        yield "crawl", [self._crawl() | gate]
        yield "selections", map(self._selection, selections)
        yield "backports", map(self._matrix_row, selections.rows)
        yield "unread", self._unread_pages()
        yield "pulls", map(self._pull, newest_records(self.store, "pull"))
        # This comes last, because the pull requests are counted as they are written.
        yield "releases", self.releases

    def _selection(self, selection: Json) -> Json:
        return selection | {"lines": list(map(self._shareable, selection["lines"]))}

    def _path(self, url: str | None) -> str | None:
        """Shorten a URL of the crawled site to its path."""
        return url.removeprefix(self.origin) if url and url.startswith(f"{self.origin}/") else url

    def _named(self, item: str, url: str | None) -> Json:
        return _without_empty(id=item, name=short_id(item, self.repo), url=self._path(url))

    def _crawl(self) -> Json:
        gaps: Counter[tuple[str, Cause]] = Counter()
        counts: Counter[str] = Counter()
        for kind in _KINDS:
            for record in newest_records(self.store, kind):
                counts[kind] += 1
                counts["followed"] += kind == "pull" and not record.selected
                counts["incomplete"] += not record.complete
                gaps.update((gap.part, gap.cause) for gap in record.gaps)
        doubts = [doubt for doubt in self.changes.trust.doubts.all if not doubt.is_about_links]
        runs = past_runs(self.store)[:RUNS_SHOWN]
        return {
            "repo": self.repo,
            "origin": self.origin,
            "version": __version__,
            "own_pulls": count_listed_pulls(self.store),
            "pulls_on_site": self.store.pulls_on_site,
            "doubts": describe(doubts),
            "remedies": list(map(self._shareable, remedy_lines(self.store, doubts))),
            "git_crawl": self._shareable(next_crawl(self.store, needs_git=True)),
            "counts": counts,
            "failures": sum(1 for _ in all_failures(self.store)),
            "gaps": [self._gap(part, cause, n) for (part, cause), n in gaps.most_common()],
            "runs": [_run(run) for run in runs],
        }

    def _gap(self, part: str, cause: Cause, count: int) -> Json:
        return {
            "part": part,
            "count": count,
            "holds": gap_contents(part),
            "why": gap_reason(cause),
            "matters": could_hide_backport(part, cause),
            "remedy": self._shareable(remedy_words(self.store, remedy_for(cause))),
        }

    def _unread_pages(self) -> Iterator[Json]:
        """Yield the pages that failed, then the pages that were read only in part."""
        for failure in all_failures(self.store):
            words = [f"failed: {failure.detail} ({failure.cause})"]
            yield self._named(failure.id, failure.url) | {"words": words}
        for record in (each for kind in _KINDS for each in newest_records(self.store, kind)):
            if words := [line for line, _ in gap_lines(record)]:
                yield self._named(record.id, record.url) | {"words": words}

    def _matrix_row(self, row: Row) -> Json:
        cells = [
            asdict(cell)
            | {
                "branch": branch,
                "outstanding": cell.is_outstanding,
                "explanation": cell.explanation,
                "backports": [self._named(each, self.nodes[each].url) for each in cell.backports],
            }
            for branch, cell in row.cells.items()
        ]
        about = _without_empty(title=row.title, state=row.state, note=row.full_note)
        return self._named(row.id, row.url) | about | {"cells": cells}

    def _pull(self, pull: Pull) -> Json:
        story = build_story(pull, self.changes, self.nodes)
        is_own = same_repo(pull.repo, self.repo)
        where = shipped(self.changes, pull.id) if self.has_clone and is_own else None
        held = [each for each in where.branches if each.commits] if where else []
        body = pull.body or ""
        gaps = [(words, self._path(url)) for words, url in gap_lines(pull)]
        return self._named(pull.id, pull.url) | _without_empty(
            title=pull.title,
            state="draft" if pull.draft else pull.state,
            author=pull.author,
            base=pull.base_ref,
            head=pull.head_ref,
            created_at=pull.created_at,
            closed_at=pull.state != "open" and (pull.merged_at or pull.closed_at),
            fetched_at=pull.fetched_at,
            labels=pull.labels,
            milestone=pull.milestone,
            body=body[:BODY_LENGTH],
            body_cut=len(body[BODY_LENGTH:]),
            verdicts=story.verdicts,
            landings=self.releases.add(held),
            shipped=where and held and where.sentence,
            marks=[*story.marks, *(["incomplete"] if gaps else [])],
            gaps=gaps,
            warning=story.warning,
            groups=[
                _without_empty(
                    relation=group.relation,
                    outgoing=group.outgoing,
                    heading=group.heading,
                    neighbours=[self._neighbour(each) for each in group.neighbours],
                )
                for group in story.groups
            ],
        )

    def _neighbour(self, neighbour: Neighbour) -> Json:
        node = neighbour.node
        return self._named(node.id, node.url) | _without_empty(
            title=node.title,
            state=node.state,
            unread=neighbour.is_unread,
            notes=neighbour.notes,
            evidence=[(self._path(each.url), each.text, each.rule) for each in neighbour.evidence],
        )
