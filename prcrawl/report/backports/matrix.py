"""Builds the matrix from the store, keeping only what concerns a backport."""

from collections.abc import Collection, Mapping
from functools import cache
from types import MappingProxyType

from prcrawl.branch_names import BranchNames, is_release_branch, newest_first
from prcrawl.changes.trust import Coverage, gate_coverage
from prcrawl.items import Commit, Pull
from prcrawl.relations.facts import is_in_repo, subject_of
from prcrawl.report.backports.backport_index import BackportIndex
from prcrawl.report.backports.backport_requests import RequestReader
from prcrawl.report.backports.model import Matrix, Row
from prcrawl.report.backports.originals import Original, RowBuilder, own_requests, row_of
from prcrawl.report.backports.waivers import Waiver, waive_doubts
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.nodes import kind_from_absence
from prcrawl.store.pages import load_record, load_rows
from prcrawl.store.remedies import describe
from prcrawl.store.tables import listed_records
from prcrawl.urls import parse_id, same_repo

_NONE: Mapping[str, str] = MappingProxyType({})


def backport_matrix(
    store: Store,
    edges: Edges,
    label_branches: Mapping[str, str] = _NONE,
    *,
    milestone_branches: Mapping[str, str] = _NONE,
    ignored_labels: Collection[str] = (),
    for_branches: Collection[str] = (),
    waivers: Collection[Waiver] = (),
) -> Matrix:
    """Build the matrix.

    `label_branches` and `milestone_branches` give the branch, or ANY, that each name requests.
    A caller that will use only some branches names them in `for_branches`, so that crawls of just
    those branches are enough.
    """
    index = BackportIndex(store, edges)
    names, trunk = _index_pulls(store, index)
    judged = list(map(BranchNames(names).column, for_branches))
    coverage = gate_coverage(store, judged)
    waive_doubts(coverage, waivers, judged, BranchNames(names))
    reader = RequestReader(
        store,
        label_branches,
        milestone_branches=milestone_branches,
        ignored_labels=ignored_labels,
        branches=names,
    )
    originals = _find_originals(store, index, reader, coverage)
    requests = [request for each in originals.values() for request in each.requests]
    # A bot's comment gives a branch's real name, whereas a label may shorten it.
    names.update(
        each.branch
        for each in requests
        if each.branch and not each.label and each.kind in ("created", "failed")
    )
    branches = BranchNames(names)
    named = {branches.column(name) for name in {*for_branches, *(r.branch for r in requests)}}
    is_release = cache(lambda name: name in named or name == trunk or is_release_branch(name))
    builder = RowBuilder(index, branches, is_release, trunk)
    for original in originals.values():
        builder.fill(original, own_requests(original, originals, index))
        # A crawl of one branch judges only the requests of pull requests that it had to read.
        ref = parse_id(original.row.id)
        if (
            ref
            and ref.number
            and same_repo(ref.repo, index.repo)
            and not coverage.is_due(ref.number)
        ):
            original.row.cells = {k: c for k, c in original.row.cells.items() if c.backports}
    rows = [each.row for each in originals.values() if each.row.cells or each.row.waived]
    columns = {column for row in rows for column in row.cells}
    rested_on = columns.intersection(judged or columns)
    doubts = coverage.relevant({*rested_on, trunk or ""} if rested_on else ())
    return Matrix(
        repo=index.repo,
        branches=newest_first(columns),
        rows=sorted(rows, key=lambda row: _sort_key(row, index.repo)),
        doubts=describe(doubts),
        advice=coverage.advice(doubts),
        waived_doubts=coverage.waived,
        known_branches=branches.names,
        oldest_read=coverage.oldest_read,
        refresh_command=coverage.refresh_command,
    )


def _index_pulls(store: Store, index: BackportIndex) -> tuple[set[str], str | None]:
    """Add each pull request to the index. Return all branches' names, and the default branch."""
    names, trunk = index.branches | store.branch_crawls.keys(), None
    for pull in listed_records(store, "pull"):
        if same_repo(pull.repo, index.repo):
            index.add_pull(pull)
            names.update(filter(None, (pull.base_ref, pull.default_branch)))
            names.update(each.branch for each in load_rows(store, pull.id, "landings"))
            trunk = pull.default_branch or trunk
    return names, trunk


def _find_originals(
    store: Store, index: BackportIndex, reader: RequestReader, coverage: Coverage
) -> dict[str, Original]:
    """Return the originals by their ids in lower case."""
    originals: dict[str, Original] = {}
    for pull in listed_records(store, "pull"):
        if not same_repo(pull.repo, index.repo):
            continue
        requests = reader.read(pull)
        if requests or pull.id.lower() in index.originals:
            doubt = coverage.doubts.hiding_copies(pull.number)
            originals[pull.id.lower()] = Original(
                row_of(pull, index), pull.base_ref, requests, doubt
            )
    for key, item in index.originals.items():
        if key not in originals and (original := _original_from_id(index, item)):
            originals[key] = original
    return originals


def _original_from_id(index: BackportIndex, item: str) -> Original | None:
    """Describe an original that only its backport names. Return None if it is an issue."""
    store = index.store
    ref, record = parse_id(item), load_record(store, item)
    if isinstance(record, Pull):
        base = record.base_ref if same_repo(record.repo, index.repo) else None
        return Original(row_of(record, index), base, [])
    if isinstance(record, Commit):
        title = subject_of(record.message) or None
        return Original(Row(id=record.id, url=record.url, title=title, state=None), None, [])
    if record or ref is None or kind_from_absence(store, item):
        return None
    return Original(Row(id=item, url=store.origin + ref.path, title=None, state=None), None, [])


def _sort_key(row: Row, repo: str) -> tuple[bool, int, str]:
    """Put the repository's own originals first, and the newest first among them."""
    ref = parse_id(row.id)
    return not is_in_repo(row.id, repo), -(ref.number if ref else 0), row.id
