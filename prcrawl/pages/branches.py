"""The `/branch_commits/SHA` fragment: which branches and pull requests hold a commit."""

from dataclasses import dataclass
from urllib.parse import unquote

from prcrawl.pages.document import Markup, load_fragment, tidy
from prcrawl.urls import ref_of

_COMPARE = "/compare/"


@dataclass(slots=True, frozen=True)
class Branches:
    """The branches and pull requests that contain a commit.

    `default` names the default branch if it is among them. When `readable` is false, the lists may
    be incomplete.
    """

    names: list[str]
    default: str | None
    pulls: list[str]
    readable: bool


def read_branches(html: Markup, url: str) -> Branches:
    """Read the fragment. A commit that is on no branch gives a readable result with no names."""
    document = load_fragment(html)
    tree = document.tree
    names, default = [], None
    for anchor in tree.css(".branches-list li.branch a[href]"):
        href = anchor.attributes["href"] or ""
        name = tidy(anchor.text()) or unquote(href.partition(_COMPARE)[2])
        if name:
            names.append(name)
            # Every other branch links to its comparison with the default one.
            if _COMPARE not in href:
                default = name
    refs = (
        ref_of(anchor.attributes["href"] or "", url)
        for anchor in tree.css(".branches-list li.pull-request a[href]")
    )
    # A commit on no branch gets only a warning, or the tags that hold it.
    on_no_branch = tree.css_first("#js-spoofed-commit-warning-trigger, .branches-tag-list")
    lost_link = any(
        not item.css_first("a[href]") for item in tree.css("li.branch, li.pull-request")
    )
    return Branches(
        names=list(dict.fromkeys(names)),
        default=default,
        pulls=list(dict.fromkeys(ref.id for ref in refs if ref and ref.kind == "pull")),
        readable=bool(names or on_no_branch) and not (document.damage or lost_link),
    )
