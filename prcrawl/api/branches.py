"""Which branches hold a commit, and which pull requests brought it."""

from prcrawl.api.client import Asker, repository_variables
from prcrawl.api.paging import Holder, Pager, key_of
from prcrawl.api.queries import BRANCHES, COMMIT_PULLS, in_repository, lookup
from prcrawl.api.repository import origin_in
from prcrawl.api.talk import Talk
from prcrawl.errors import FetchError
from prcrawl.pages.branches import Branches
from prcrawl.pages.document import dig_text
from prcrawl.urls import Ref, ref_of, same_repo

# The API has no list of a commit's branches, so each branch is compared with the commit.
_HOLDING = ("BEHIND", "IDENTICAL")
_QUERY = in_repository(
    f"""nameWithOwner url defaultBranchRef {{ name }} {BRANCHES.page()}
    item: {lookup("Commit")} {{ ... on Commit {{ {COMMIT_PULLS.page()} }} }}"""
)


def inquire_branches(commit_id: str) -> Talk[Branches]:
    repo, _, sha = commit_id.partition("@")
    ref, pager = Ref("commit", repo, sha=sha), Pager(Asker(), commit_id)
    answer = yield from pager.asker.ask(_QUERY, repository_variables(repo) | key_of(ref))
    repository = answer.require("repository", absent=f"There is no repository {repo}")
    commit = answer.require("repository", "item", absent=f"There is no commit {commit_id}")
    pulls = yield from pager.read(COMMIT_PULLS, Holder.of_item(ref), commit)
    branches = yield from pager.read(BRANCHES, Holder.of_repository(ref), repository)

    statuses = {dig_text(node, "name"): dig_text(node, "compare", "status") for node in branches}
    names = [name for name, status in statuses.items() if name and status in _HOLDING]
    default = dig_text(repository, "defaultBranchRef", "name")
    names.sort(key=lambda name: name != default)
    true_name = dig_text(repository, "nameWithOwner") or repo
    origin = origin_in(repository)
    if origin is None:
        raise FetchError("api", f"The API's answer about {repo} lacks its address")
    urls = (dig_text(pull, "url") for pull in pulls if pull.get("state") == "MERGED")
    merged = (ref_of(url, origin) for url in urls if url)
    return Branches(
        names=names,
        default=default if default in names else None,
        pulls=[pull.id for pull in merged if pull and same_repo(pull.repo, true_name)],
        readable=all(statuses) and all(statuses.values()) and not (pager.gaps or answer.problems),
    )
