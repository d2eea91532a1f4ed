"""Builds the matrix in one pass over the store, keeping only what concerns a backport."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from types import MappingProxyType

from prcrawl.items import Commit, Pull
from prcrawl.relations.marks import subject_of
from prcrawl.report.backports.backport_index import Backport, BackportIndex
from prcrawl.report.backports.backport_requests import BackportRequest, RequestReader
from prcrawl.report.backports.branch_names import BranchNames, newest_first
from prcrawl.report.backports.cells import CellBuilder
from prcrawl.report.backports.model import Matrix, Row, Status
from prcrawl.store.completeness import Completeness, unread_part
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.nodes import kind_from_absence, short_id
from prcrawl.store.pages import load_record, load_rows
from prcrawl.store.tables import listed_records
from prcrawl.urls import commit_id, parse_id, same_repo

_NOTES = {
    "open": "needs no backport yet: the original is still open",
    "closed": "needs no backport: the original was closed unmerged",
}


@dataclass(slots=True)
class _Original:
    """A row of the matrix, with what is needed to fill in its cells."""

    row: Row
    base: str | None
    requests: list[BackportRequest]
    doubt: str | None = None


def backport_matrix(
    store: Store, edges: Edges, label_branches: Mapping[str, str] = MappingProxyType({})
) -> Matrix:
    """Build the matrix. `label_branches` gives the branch, or ANY, that each `--label` requests."""
    repo = store.repo
    backports = BackportIndex(store, edges)
    completeness = Completeness(store)
    reader = RequestReader(store, label_branches)
    originals, branches = _find_originals(store, backports, reader, completeness)
    for original in originals.values():
        own = _own_requests(original, originals, backports, branches)
        found: Iterable[Backport] = (
            each
            for each in backports.of(original.row.id)
            if not _is_own_base(each.branch, original)
        )
        found = chain(found, _landed(store, original, {branches.column(r.branch) for r in own}))
        original.row.cells = CellBuilder(repo, branches, found, own, original.doubt).by_column()
        _waive_if_not_needed(original, backports, repo)
    rows = [each.row for each in originals.values() if each.row.cells or each.row.waived]
    return Matrix(
        repo=repo,
        branches=newest_first(column for row in rows for column in row.cells),
        rows=sorted(rows, key=lambda row: _sort_key(row, repo)),
        doubts=completeness.doubts(),
        advice=[*completeness.remedies(), *completeness.notes()],
        known_branches=branches.names,
    )


def _find_originals(
    store: Store, backports: BackportIndex, reader: RequestReader, completeness: Completeness
) -> tuple[dict[str, _Original], BranchNames]:
    """Return the originals by their ids in lower case, and the names of all branches seen."""
    repo = store.repo
    names = backports.branches
    originals: dict[str, _Original] = {}
    for pull in listed_records(store, "pull"):
        if not same_repo(pull.repo, repo):
            continue
        names.update(filter(None, (pull.base_ref, pull.default_branch)))
        requests = reader.read(pull)
        # A bot's comment gives a branch's real name, whereas a label may shorten it.
        names.update(
            each.branch
            for each in requests
            if each.branch and not each.label and each.kind in ("created", "failed")
        )
        if requests or pull.id.lower() in backports.originals:
            row = Row(id=pull.id, url=pull.url, title=pull.title, state=pull.state)
            doubt = unread_part(pull) or completeness.doubt_above(pull.number)
            originals[pull.id.lower()] = _Original(row, pull.base_ref, requests, doubt)
    for key, item in backports.originals.items():
        if key not in originals and (original := _original_from_id(store, item)):
            originals[key] = original
    return originals, BranchNames(names)


def _landed(store: Store, original: _Original, requested: set[str]) -> Iterator[Backport]:
    """Yield what the clone adds: a copy on a further branch, or a change that came with one."""
    for landing in load_rows(store, original.row.id, "landings"):
        if landing.how != "merged" and landing.branch in requested and landing.extent == "whole":
            status: Status = "reverted" if landing.reverted else "merged"
            yield Backport(commit_id(store.repo, landing.commits[-1]), landing.branch, status, None)


def _is_own_base(branch: str | None, original: _Original) -> bool:
    return branch is not None and branch == original.base


def _original_from_id(store: Store, item: str) -> _Original | None:
    """Describe an original that only its backport names. Return None if it is an issue."""
    ref, record = parse_id(item), load_record(store, item)
    if isinstance(record, Pull):
        row = Row(id=record.id, url=record.url, title=record.title, state=record.state)
        return _Original(row, record.base_ref if same_repo(record.repo, store.repo) else None, [])
    if isinstance(record, Commit):
        title = subject_of(record.message) or None
        return _Original(Row(id=record.id, url=record.url, title=title, state=None), None, [])
    if record or ref is None or kind_from_absence(store, item):
        return None
    url = store.origin + ref.path
    return _Original(Row(id=item, url=url, title=None, state=None), None, [])


def _own_requests(
    original: _Original,
    originals: Mapping[str, _Original],
    backports: BackportIndex,
    branches: BranchNames,
) -> list[BackportRequest]:
    """Return the requests that count.

    A backport often copies the labels and description of its original, and those request nothing
    new. Nor does a request for the branch that the pull request already targets.
    """
    sources = backports.originals_of.get(original.row.id.lower(), ())
    copied = {
        request.stated_by
        for source in sources
        if source in originals
        for request in originals[source].requests
    }

    def is_copied(request: BackportRequest) -> bool:
        is_copyable = request.label is not None or request.url == original.row.url
        return is_copyable and (request.stated_by in copied or request.branch is None)

    return [
        request
        for request in original.requests
        if not (sources and is_copied(request))
        and not _is_own_base(branches.column(request.branch), original)
    ]


def _waive_if_not_needed(original: _Original, backports: BackportIndex, repo: str) -> None:
    """Waive the requests of an original that is not merged, or was reverted on its own branch."""
    row = original.row
    row.note = _NOTES.get(row.state or "")
    if row.state == "merged" and (revert := backports.revert_on(row.id, original.base)):
        row.state = "reverted"
        row.note = (
            f"needs no backport: {short_id(revert, repo)} reverted the original on {original.base}"
        )
    if row.note:
        row.waived = newest_first(
            column for column, cell in row.cells.items() if cell.asked and not cell.backports
        )
        row.cells = {column: cell for column, cell in row.cells.items() if cell.backports}
        for cell in row.cells.values():
            cell.asked = False
    row.cells = {column: row.cells[column] for column in newest_first(row.cells)}


def _sort_key(row: Row, repo: str) -> tuple[bool, int, str]:
    """Put the repository's own originals first, and the newest first among them."""
    ref = parse_id(row.id)
    return not (ref and same_repo(ref.repo, repo)), -(ref.number if ref else 0), row.id
