"""Applies the gate's rules to one pull request for `show`, without building the whole matrix."""

from prcrawl.branch_names import BranchNames, is_release_branch
from prcrawl.changes.trust import Doubts
from prcrawl.items import Pull
from prcrawl.report.backports.backport_index import BackportIndex
from prcrawl.report.backports.backport_requests import RequestReader
from prcrawl.report.backports.originals import Original, RowBuilder, own_requests, row_of
from prcrawl.store.commit_graph import load_refs
from prcrawl.store.database import Store
from prcrawl.store.edges import Edges
from prcrawl.store.pages import load_record
from prcrawl.store.views import NearbyEdges, pulls_from_branch


def outstanding_lines(store: Store, edges: Edges, pull: Pull, doubts: Doubts) -> list[str]:
    """Describe each of its cells that fails the gate."""
    nearby = NearbyEdges(edges, pull.id)
    index = BackportIndex(store, nearby)
    records = (load_record(store, item) for item in nearby.items)
    pulls = [record for record in records if isinstance(record, Pull)]
    refs = load_refs(store)
    names = {*index.branches, *(refs.branches if refs else ())}
    names.update(filter(None, (name for p in pulls for name in (p.base_ref, p.default_branch))))

    reader = RequestReader(store, {}, branches=names)
    wanted = {pull.id.lower(), *index.originals_of.get(pull.id.lower(), ())}
    originals = {
        each.id.lower(): Original(row_of(each, index), each.base_ref, reader.read(each))
        for each in pulls
        if each.id.lower() in wanted
    }
    original = originals[pull.id.lower()]
    original.doubt = doubts.hiding_copies(pull.number)
    branches = BranchNames(names)
    requested = {branches.column(request.branch) for request in original.requests}

    def is_release(name: str) -> bool:
        return name in (*requested, pull.default_branch) or is_release_branch(name)

    # A copy on a staging branch may have reached a release branch when that was merged.
    for branch in sorted(name for name in index.branches if not is_release(name)):
        pulls += pulls_from_branch(store, branch)
    for each in pulls:
        index.add_pull(each)

    RowBuilder(index, branches, is_release, pull.default_branch).fill(
        original, own_requests(original, originals, index)
    )
    return [
        f"Needed on {branch} [{cell.status}]: {cell.why}"
        for branch, cell in original.row.cells.items()
        if cell.is_outstanding
    ]
