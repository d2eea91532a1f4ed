"""Builds the data that the report's scripts read."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import asdict, replace

from prcrawl import __version__
from prcrawl.branch_names import ANY, is_release_branch, newest_first
from prcrawl.changes.gate import Gate
from prcrawl.changes.matrix import (
    Matrix,
    Row,
    Status,
    check,
    columns_of,
    only_unmet,
)
from prcrawl.changes.notes import Entry, release_notes
from prcrawl.changes.shipped import shipped
from prcrawl.errors import BadArgumentError, PrcrawlError
from prcrawl.items import KINDS, Cause, Pull, Record
from prcrawl.report.gaps import gap_contents, gap_lines, gap_reason
from prcrawl.report.story import HEADINGS, Neighbour, Story, rule_meaning, shipped_heading
from prcrawl.store.doubts import count_listed_pulls, remedy_for
from prcrawl.store.nodes import Nodes
from prcrawl.store.pages import all_failures
from prcrawl.store.remedies import (
    LOCAL_ARGUMENTS,
    describe,
    next_crawl,
    remedy_lines,
    remedy_words,
)
from prcrawl.store.runs import RunReport, past_runs
from prcrawl.store.tables import newest_records
from prcrawl.tag_names import MAIN
from prcrawl.urls import same_repo
from prcrawl.words import short_id

BODY_LENGTH = 2000
RUNS_SHOWN = 20
_CHANGES_REMEMBERED = 10_000
_MARKS = (
    "backport", "backported", "partly backported",
    "revert", "reverted", "partly reverted", "restored", "incomplete",
)  # fmt: skip

Json = dict[str, Any]

MEANINGS: dict[Status, str] = {
    "merged": "A whole backport is on the branch now. Only this status meets a request.",
    "open": "A backport is proposed, and not merged yet.",
    "partial": "The branch has only a part of the change.",
    "owed": "The branch has the change, and lacks the revert that undid it on its own branch.",
    "abandoned": "The backport was closed without merging.",
    "reverted": "The backport was merged, and then reverted on the branch.",
    "failed": "A bot reported that it could not make the backport.",
    "missing": "A backport was requested, and none was found.",
    "unknown": "A page was not read, or a request was not understood, so the crawl cannot tell.",
}


class Selections:
    """The gate's verdict and cells for each entry of the report's menu of branches."""

    def __init__(self, gate: Gate) -> None:
        self.rows: list[Row] = []
        self.choices: list[Json] = []
        shown = gate.matrix()
        self._add("", shown)
        branches = set(shown.branches)
        if not gate.branches:
            branches.update(gate.changes.store.branch_crawls)
            branches.update(filter(is_release_branch, shown.known_branches))
        for branch in newest_first(branches - {ANY}):
            try:
                self._add(branch, gate.for_branch(branch).matrix([branch]))
            except BadArgumentError as error:
                self.choices.append({"branch": branch, "refusal": str(error)})

    def _add(self, branch: str, matrix: Matrix) -> None:
        positions = {}
        for row in matrix.rows:
            positions[row.id] = len(self.rows)
            self.rows.append(row)
        # The file may be read long after it was written, so it gives a time and not an age.
        verdict = check(replace(matrix, oldest_read=None, uncounted=[]))
        self.choices.append(
            {
                "branch": branch,
                "has_passed": verdict.has_passed,
                "lines": verdict.lines,
                "oldest_read": matrix.oldest_read,
                "uncounted": matrix.uncounted,
                "rows": [(positions[row.id], [*row.cells]) for row in matrix.rows],
                "missing": [(positions[row.id], [*row.cells]) for row in only_unmet(matrix).rows],
            }
        )


def _run(run: RunReport) -> Json:
    given = {name: value for name, value in run.arguments.items() if name not in LOCAL_ARGUMENTS}
    if run.arguments.get("git", "none") != "none":
        given["git"] = "clone"
    return {
        "run": run.run,
        "started_at": run.started_at,
        "outcome": run.outcome,
        "requests": run.requests,
        "arguments": given,
    }


class Sections:
    """The report's data as named sections, whose records are made one at a time."""

    def __init__(self, gate: Gate) -> None:
        self.gate, self.changes = gate, gate.changes
        self.store = store = gate.changes.store
        self.repo, self.origin, self.nodes = store.repo, store.origin, Nodes(store)
        # What each rule means, for those that the evidence so far has named.
        self._rules: dict[str, str] = {}
        # Only a crawl with a clone can say which release has a change.
        self.has_clone = bool(self.changes.graph.trunk)
        # Each branch's gate, and each family's releases, go over the same changes again.
        if self.has_clone:
            self.changes.remember(_CHANGES_REMEMBERED)

    def __iter__(self) -> Iterator[tuple[str, Iterable[Json]]]:
        selections = Selections(self.gate)
        yield "crawl", [self._crawl(columns_of(selections.rows))]
        yield "selections", selections.choices
        yield "backports", map(self._matrix_row, selections.rows)
        yield "unread", self._unread_pages()
        yield "pulls", map(self._pull, newest_records(self.store, "pull"))
        yield "rules", [self._rules]
        yield "releases", self._releases()

    def _path(self, url: str | None) -> str | None:
        """Shorten a URL of the crawled site to its path."""
        if url and url.startswith(f"{self.origin}/"):
            return url.removeprefix(self.origin)
        return url

    def _records(self) -> Iterator[tuple[str, Record]]:
        for kind in KINDS.values():
            for record in newest_records(self.store, kind):
                yield kind, record

    def _named(self, item: str, url: str | None, **about: Any) -> Json:
        """Describe an item. Its empty values are dropped, to keep the file small."""
        values = {"id": item, "name": short_id(item, self.repo), "url": self._path(url), **about}
        return {name: value for name, value in values.items() if value}

    def _crawl(self, branches: list[str]) -> Json:
        gaps: Counter[tuple[str, Cause, bool]] = Counter()
        counts = Counter(followed=0)
        incomplete: Counter[str] = Counter()
        against_gate = self.gate.coverage().doubts
        for kind, record in self._records():
            counts[kind] += 1
            incomplete[kind] += bool(gap_lines(record))
            # The parts and causes of this record's gaps that count against the gate.
            mattering = set()
            if isinstance(record, Pull):
                counts["followed"] += not record.selected
                if same_repo(record.repo, self.repo):
                    mattering = {
                        (doubt.part, doubt.cause) for doubt in against_gate.about(record.number)
                    }
            for gap in record.gaps:
                gaps[gap.part, gap.cause, (gap.part, gap.cause) in mattering] += 1
        doubts = [doubt for doubt in self.changes.trust.doubts.all if not doubt.is_about_links]
        return {
            "repo": self.repo,
            "origin": self.origin,
            "version": __version__,
            "own_pulls": count_listed_pulls(self.store),
            "pulls_on_site": self.store.pulls_on_site,
            "doubts": describe(doubts),
            "remedies": remedy_lines(self.store, doubts),
            "git_crawl": next_crawl(self.store, needs_git=True),
            "counts": counts,
            "incomplete": incomplete,
            "failures": len(list(all_failures(self.store))),
            "gaps": [self._gap(*kind, count) for kind, count in gaps.most_common()],
            "runs": list(map(_run, past_runs(self.store, RUNS_SHOWN))),
            "branches": branches,
            "gate_options": self.gate.as_typed,
            "unnamed_branch": ANY,
            "statuses": MEANINGS,
        }

    def _gap(self, part: str, cause: Cause, matters: bool, count: int) -> Json:
        return {
            "part": part,
            "count": count,
            "holds": gap_contents(part),
            "why": gap_reason(cause),
            "matters": matters,
            "remedy": remedy_words(self.store, remedy_for(cause)),
        }

    def _unread_pages(self) -> Iterator[Json]:
        """Yield the pages that failed, then the pages that were read only in part."""
        for failure in all_failures(self.store):
            # Its detail is an error's own text, which may name this machine's folders.
            words = [f"not read: {gap_reason(failure.cause)}"]
            yield self._named(failure.id, failure.url, words=words)
        for _, record in self._records():
            if words := [line for line, _ in gap_lines(record)]:
                yield self._named(record.id, record.url, words=words)

    def _matrix_row(self, row: Row) -> Json:
        cells = []
        for branch, cell in row.cells.items():
            shown = {
                "branch": branch,
                "outstanding": cell.is_outstanding,
                "explanation": cell.explanation,
                "backports": self._linked(cell.backports),
            }
            cells.append(asdict(cell) | shown)
        about = self._named(row.id, row.url, title=row.title, state=row.state, note=row.full_note)
        return about | {"cells": cells}

    def _releases(self) -> Iterator[Json]:
        """Yield what each branch has not released, and then each family's releases by version."""
        if not self.has_clone:
            return
        releases, branches = self.changes.releases, newest_first(self.changes.graph.refs.branches)
        for branch in branches:
            # Git forbids spaces in a tag's name, so these words cannot be one.
            yield {"name": f"unreleased on {branch}", "branches": [branch]} | self._notes(branch)
        by_version = sorted(releases.all, key=lambda release: release.version)[::-1]
        for release in sorted(by_version, key=lambda tag: (tag.family != MAIN, tag.family)):
            lines = [branch for branch in branches if releases.on(branch) & release.bit]
            yield {"name": release.name, "branches": lines} | self._notes(release.name)

    def _notes(self, end: str) -> Json:
        """Return what `prcrawl notes END` lists, or why it refuses to."""
        try:
            notes = release_notes(self.changes, end)
        except PrcrawlError as error:
            return {"refusal": str(error)}
        lists = {}
        for name in ("changes", "commits", "cancelled", "skipped"):
            lists[name] = list(map(self._entry, getattr(notes, name)))
        return {"old": notes.old, "new": notes.new, "lists": lists}

    def _entry(self, entry: Entry) -> Json:
        return self._named(
            entry.id,
            entry.url,
            title=entry.title,
            by=self._linked(entry.by),
            reverted_by=self._linked(entry.reverted_by),
            is_partial=entry.extent == "part",
        )

    def _linked(self, items: Iterable[str]) -> list[Json]:
        return [self._named(item, self.nodes[item].url) for item in items]

    def _pull(self, pull: Pull) -> Json:
        story = Story(pull, self.changes, self.nodes)
        release, copied_as = None, []
        if self.has_clone and same_repo(pull.repo, self.repo):
            where = shipped(self.changes, pull.id)
            for here in where.branches:
                if here.commits:
                    release = shipped_heading(where), where.sentence
                # Only a copy has SHAs that the pull request's relations may lack.
                if here.by:
                    copied_as += here.commits
        body = pull.body or ""
        gaps = [(words, self._path(url)) for words, url in gap_lines(pull)]
        if gaps:
            story.marks.add("incomplete")
        return self._named(
            pull.id,
            pull.url,
            title=pull.title,
            state="draft" if pull.draft else pull.state,
            author=pull.author,
            base=pull.base_ref,
            head=pull.head_ref,
            created_at=pull.created_at,
            closed_at=pull.state != "open" and (pull.merged_at or pull.closed_at),
            fetched_at=pull.fetched_at,
            labels=pull.labels,
            assignees=pull.assignees,
            milestone=pull.milestone,
            body=body[:BODY_LENGTH],
            body_cut=len(body[BODY_LENGTH:]),
            verdicts=story.verdicts,
            copied_as=copied_as,
            shipped=release,
            marks=sorted(story.marks, key=_MARKS.index),
            gaps=gaps,
            warning=story.warning,
            groups=[self._group(*key, ends) for key, ends in story.groups.items() if ends],
        )

    def _group(self, relation: str, outgoing: bool, neighbours: list[Neighbour]) -> Json:
        return {
            "relation": relation,
            "outgoing": outgoing,
            "heading": HEADINGS[relation, outgoing],
            "neighbours": list(map(self._neighbour, neighbours)),
        }

    def _neighbour(self, neighbour: Neighbour) -> Json:
        node = neighbour.node
        quotes = []
        for evidence in neighbour.edge.evidence:
            quotes.append((self._path(evidence.url), evidence.text, evidence.rule))
            self._rules[evidence.rule] = rule_meaning(evidence.rule)
        return self._named(
            node.id,
            node.url,
            title=node.title,
            state=node.state,
            unread=neighbour.is_unread,
            notes=neighbour.notes,
            own_state=neighbour.own_state,
            evidence=quotes,
        )
