"""Builds the matrix in one pass over the store, keeping only what concerns a backport."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import MappingProxyType

from prcrawl.items import Commit, Pull
from prcrawl.relations.marks import subject_of
from prcrawl.report.backports.branches import Branches, newest_first
from prcrawl.report.backports.cells import Cells
from prcrawl.report.backports.model import Matrix, Row
from prcrawl.report.backports.ports import Ports
from prcrawl.report.backports.wishes import Wish, WishReader
from prcrawl.report.words import short
from prcrawl.store.completeness import Completeness, unread_part
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.pages import load_record
from prcrawl.store.tables import listed_records
from prcrawl.urls import GITHUB, parse_id, same_repo

_NOTES = {
    "open": "not due: the original is still open",
    "closed": "owes none: the original was closed unmerged",
}


@dataclass(slots=True)
class _Original:
    row: Row
    base: str | None
    wishes: list[Wish]
    doubt: str | None = None


def backport_matrix(
    store: Store, edges: Edges, label_branches: Mapping[str, str] = MappingProxyType({})
) -> Matrix:
    """`label_branches` says which branch, or ANY, each of those labels asks for."""
    repo = store.repo
    ports = Ports(store, edges)
    coverage = Completeness(store)
    reader = WishReader(store, label_branches)
    names = ports.branches
    originals: dict[str, _Original] = {}
    for pull in listed_records(store, "pull"):
        if not same_repo(pull.repo, repo):
            continue
        names.update(filter(None, (pull.base_ref, pull.default_branch)))
        wishes = reader.read(pull)
        # A bot's result names the branch in full, where a label may not.
        names.update(
            each.branch
            for each in wishes
            if each.branch and not each.label and each.kind in ("created", "failed")
        )
        if wishes or pull.id.lower() in ports.originals:
            row = Row(id=pull.id, url=pull.url, title=pull.title, state=pull.state)
            doubt = unread_part(pull) or coverage.doubt_above(pull.number)
            originals[pull.id.lower()] = _Original(row, pull.base_ref, wishes, doubt)
    for key, item in ports.originals.items():
        if key not in originals and (original := _unlisted(store, item)):
            originals[key] = original

    branches = Branches(names)
    for original in originals.values():
        own = _own_wishes(original, originals, ports, branches)
        found = (each for each in ports.of(original.row.id) if not _is_home(each.branch, original))
        original.row.cells = Cells(repo, branches, found, own, original.doubt).by_column()
        _excuse(original, ports, repo)
    rows = [each.row for each in originals.values() if each.row.cells or each.row.waived]
    return Matrix(
        repo=repo,
        branches=newest_first(column for row in rows for column in row.cells),
        rows=sorted(rows, key=lambda row: _order(row, repo)),
        doubts=coverage.doubts(),
        known_branches=branches.names,
    )


def _is_home(branch: str | None, original: _Original) -> bool:
    return branch is not None and branch == original.base


def _unlisted(store: Store, item: str) -> _Original | None:
    """An original that only its backport names. None if it is an issue."""
    ref, record = parse_id(item), load_record(store, item)
    answer = store.one("SELECT cause FROM answers WHERE id = ?", item)
    if isinstance(record, Pull):
        row = Row(id=record.id, url=record.url, title=record.title, state=record.state)
        return _Original(row, record.base_ref if same_repo(record.repo, store.repo) else None, [])
    if isinstance(record, Commit):
        title = subject_of(record.message) or None
        return _Original(Row(id=record.id, url=record.url, title=title, state=None), None, [])
    if record or ref is None or answer in ("issue", "discussion"):
        return None
    url = store.fact("origin", GITHUB) + ref.path
    return _Original(Row(id=item, url=url, title=None, state=None), None, [])


def _own_wishes(
    original: _Original, originals: Mapping[str, _Original], ports: Ports, branches: Branches
) -> list[Wish]:
    """Without what a backport copied from its original, and what names its own base."""
    sources = ports.originals_of.get(original.row.id.lower(), ())
    copied = {
        wish.words for source in sources if source in originals for wish in originals[source].wishes
    }

    def is_copied(wish: Wish) -> bool:
        is_copyable = wish.label is not None or wish.url == original.row.url
        return bool(sources) and is_copyable and (wish.words in copied or wish.branch is None)

    return [
        wish
        for wish in original.wishes
        if not is_copied(wish) and not _is_home(branches.column(wish.branch), original)
    ]


def _excuse(original: _Original, ports: Ports, repo: str) -> None:
    """Only a change that stands on its own branch owes a backport."""
    row = original.row
    row.note = _NOTES.get(row.state or "")
    if row.state == "merged" and (revert := ports.revert_on(row.id, original.base)):
        row.state = "reverted"
        row.note = f"owes none: {short(revert, repo)} reverted the original on {original.base}"
    if row.note:
        row.waived = newest_first(
            column for column, cell in row.cells.items() if cell.asked and not cell.backports
        )
        row.cells = {column: cell for column, cell in row.cells.items() if cell.backports}
        for cell in row.cells.values():
            cell.asked = False
    row.cells = {column: row.cells[column] for column in newest_first(row.cells)}


def _order(row: Row, repo: str) -> tuple[bool, int, str]:
    ref = parse_id(row.id)
    return not (ref and same_repo(ref.repo, repo)), -(ref.number if ref else 0), row.id
