"""The backports and reverts that a clone shows, as a pull request's `landings` rows give them."""

from collections.abc import Iterator

from prcrawl.items import Evidence, Extent, Landing, Page, Relation, RelationKind
from prcrawl.urls import Ref, origin_of

# With these the branch holds the pull request's own commits, and not a copy.
OWN_LANDINGS = ("merged", "ancestor")


def landed_relations(page: Page) -> Iterator[Relation]:
    """Yield an edge from each copy and revert. The store joins a commit to its pull request."""
    for landing in page.landings:
        if landing.how not in OWN_LANDINGS:
            for sha in landing.commits:
                words = landing.evidence or landing.how
                yield _edge(page, landing, sha, "backport_of", landing.extent, words, landing.how)
        for sha in landing.reverted_by:
            extent: Extent = "whole" if landing.reverted else "part"
            words = f"{sha[:7]} reverts it on {landing.branch}"
            yield _edge(page, landing, sha, "reverts", extent, words, "revert")


def _edge(
    page: Page,
    landing: Landing,
    sha: str,
    relation: RelationKind,
    extent: Extent,
    words: str,
    rule: str,
) -> Relation:
    commit = Ref("commit", page.record.repo, sha=sha)
    return Relation(
        source=commit.id,
        relation=relation,
        target=page.record.id,
        branch=landing.branch,
        confidence=landing.confidence,
        state="merged",
        extent=extent,
        evidence=[Evidence(origin_of(page.record.url) + commit.path, words, f"git-{rule}")],
    )
