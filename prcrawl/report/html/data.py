"""The records that the report's scripts read. Empty values are left out, to keep the file small."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from prcrawl import __version__
from prcrawl.items import Role
from prcrawl.report.backports import STATUSES, Row, backport_matrix
from prcrawl.report.backports.model import note_of
from prcrawl.report.story import Story, Tie, gap_lines, gap_reason, tell
from prcrawl.report.words import short
from prcrawl.store.completeness import Completeness
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.nodes import Nodes
from prcrawl.store.pages import record_of
from prcrawl.store.runs import RunReport, past_runs

BODY_LENGTH = 2000
RUNS_SHOWN = 20
# A report gets passed around, and these tell of the machine that crawled.
_PRIVATE_ARGUMENTS = ("base_url", "output", "repo", "repos_file")

Json = dict[str, Any]


def sections(store: Store) -> Iterator[tuple[str, Iterable[Json]]]:
    return _Sections(store).all()


def _filled(**values: Any) -> Json:
    return {name: value for name, value in values.items() if value}


def _run(run: RunReport) -> Json:
    shown = ("run", "started_at", "outcome", "message", "requests")
    given = {name: value for name, value in run.arguments.items() if name not in _PRIVATE_ARGUMENTS}
    return {name: getattr(run, name) for name in shown} | {"arguments": given}


class _Sections:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.repo = store.repo
        self.edges = Edges(store)
        self.nodes = Nodes(store)
        self.coverage = Completeness(store)

    def all(self) -> Iterator[tuple[str, Iterable[Json]]]:
        matrix = backport_matrix(self.store, self.edges)
        yield "crawl", [self._crawl() | {"branches": matrix.branches, "statuses": STATUSES}]
        yield "backports", map(self._matrix_row, matrix.rows)
        yield "holes", self._holes()
        yield "pulls", map(self._pull, self._stories())

    def _path(self, url: str | None) -> str | None:
        origin = self.nodes.origin
        return url.removeprefix(origin) if url and url.startswith(f"{origin}/") else url

    def _named(self, item: str, url: str | None) -> Json:
        return _filled(id=item, name=short(item, self.repo), url=self._path(url))

    def _crawl(self) -> Json:
        gaps: Counter[tuple[str, str]] = Counter()
        counts: Counter[str] = Counter()
        for row in self.store.db.execute("SELECT * FROM items WHERE role > 0"):
            record = record_of(row)
            counts[row["kind"]] += 1
            counts["followed"] += row["kind"] == "pull" and row["role"] == Role.FOLLOWED
            counts["incomplete"] += not record.complete
            gaps.update((gap.part, gap.cause) for gap in record.gaps)
        runs = past_runs(self.store)[:RUNS_SHOWN]
        return {
            "repo": self.repo,
            "origin": self.nodes.origin,
            "version": __version__,
            "own_pulls": self.coverage.pulls,
            "pulls_on_site": self.store.fact("pulls_on_site"),
            "doubts": self.coverage.doubts(),
            "counts": counts,
            "failures": self.store.one("SELECT count(*) FROM failures"),
            "gaps": [(part, gap_reason(cause), n) for (part, cause), n in gaps.most_common()],
            "runs": [_run(run) for run in runs],
        }

    def _holes(self) -> Iterator[Json]:
        """Pages that failed, then pages that were read in part."""
        db = self.store.db
        for item, url, cause, detail in db.execute(
            "SELECT id, url, cause, detail FROM failures ORDER BY length(id), id"
        ):
            yield self._named(item, url) | {"words": [f"failed: {detail} ({cause})"]}
        sql = "SELECT * FROM items WHERE role > 0 ORDER BY kind DESC, repo, number DESC, id"
        for record in map(record_of, db.execute(sql)):
            if lines := Counter(words for words, _ in gap_lines(record)):
                words = [line if n == 1 else f"{line}, {n} times" for line, n in lines.items()]
                yield self._named(record.id, record.url) | {"words": words}

    def _matrix_row(self, row: Row) -> Json:
        cells = [
            asdict(cell)
            | {
                "branch": branch,
                "backports": [self._named(each, self.nodes[each].url) for each in cell.backports],
            }
            for branch, cell in row.cells.items()
        ]
        about = _filled(title=row.title, state=row.state, note=note_of(row))
        return self._named(row.id, row.url) | about | {"cells": cells}

    def _stories(self) -> Iterator[Story]:
        rows = self.store.db.execute(
            """SELECT * FROM items WHERE kind = 'pull' AND role > 0
               ORDER BY repo != ?, repo, number DESC""",
            (self.repo,),
        )
        return (tell(pull, self.edges, self.nodes, self.coverage) for pull in map(record_of, rows))

    def _pull(self, story: Story) -> Json:
        pull, body = story.pull, story.pull.body or ""
        gaps = [(words, self._path(url)) for words, url in gap_lines(pull)]
        return self._named(pull.id, pull.url) | _filled(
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
            marks=[*story.marks, *(["incomplete"] if gaps else [])],
            gaps=gaps,
            doubt=story.doubt,
            groups=[
                _filled(
                    relation=group.relation,
                    outgoing=group.outgoing,
                    heading=group.heading,
                    ties=[self._tie(tie) for tie in group.ties],
                )
                for group in story.groups
            ],
        )

    def _tie(self, tie: Tie) -> Json:
        node = tie.node
        return self._named(node.id, node.url) | _filled(
            title=node.title,
            state=node.state,
            unread=tie.is_unread,
            notes=tie.notes,
            evidence=[(self._path(each.url), each.text, each.rule) for each in tie.evidence],
        )
