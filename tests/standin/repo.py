"""A repository's data: plain dicts in the shape of the REST API's, free to change at any time."""

import gzip

import msgspec

from .builders import fill_in, updated_now
from .fakes import EPOCH, fake_id, fake_sha


class Repo:
    def __init__(self, name, items=(), default_branch="main", issues_enabled=True):
        self.name = name
        self.default_branch = default_branch
        self.issues_enabled = issues_enabled
        self.items = {}
        self.commits = {}  # {sha: any of the keys that commit() gives}
        self.discussions = set()
        self.transferred = {}  # {number: "owner/name#number"}
        self.former_names = []
        self.git_dir = None  # a real repository to serve; without one, only refs are served
        self.refs_enabled = True  # False gives git's URLs a 404
        self.is_private = False  # True makes git's URLs demand the token
        self.missing_pull_refs = set()  # numbers of pull requests that have no ref
        # Numbers of deleted pull requests. They are in the plain list of refs, with no commit.
        self.extra_pull_refs = set()
        self.is_served = False  # once it is, whatever is added happens now
        self._id = None
        self._index = (None, {})
        for item in items:
            self.add(item)

    @property
    def id(self):
        """GitHub's number for it. It follows the first name that it had, unless it is set."""
        return self._id or fake_id([*self.former_names, self.name][0])

    @id.setter
    def id(self, value):
        self._id = value

    def rename(self, name):
        """Rename or transfer it. The old name redirects, and the id stays."""
        old, self.name = self.name, name
        self.former_names = [*self.former_names, old]
        self._index = (None, {})
        for item in self.items.values():
            for end in (item["base"], item["head"]) if item["type"] == "pull" else ():
                if end["repo"] == old:
                    end |= {"repo": name, "label": f"{self.owner}:{end['ref']}"}

    @property
    def owner(self):
        return self.name.partition("/")[0]

    def add(self, item):
        if item["type"] == "pull":
            item["base"].setdefault("ref", self.default_branch)
            for end in item["base"], item["head"]:
                owner = (end.setdefault("repo", self.name) or "").partition("/")[0]
                end.setdefault("label", f"{owner}:{end['ref']}" if owner else None)
        if self.is_served:
            item["is_served"] = True
            item["updated_at"] = updated_now(self.items.get(item["number"], item))
        self.items[item["number"]] = item
        return item

    def kind_of(self, number):
        """`pull`, `issue`, `discussion`, `transferred`, or None if a visitor finds nothing."""
        if number in self.discussions:
            return "discussion"
        if number in self.transferred:
            return "transferred"
        kind = self.items.get(number, {}).get("type")
        return None if kind == "issue" and not self.issues_enabled else kind

    def newest_first(self, kind):
        items = sorted(self.items.copy().items(), reverse=True)
        return [item for number, item in items if self.kind_of(number) == kind]

    def split_id(self, reference):
        """The repository and number that `7`, `#7` or `owner/name#7` stands for."""
        name, _, number = str(reference).rpartition("#")
        return name or self.name, int(number)

    def commit(self, sha):
        """The commit with this SHA or abbreviation, if it is listed or an event names it."""
        named = self._named_commit(sha)
        if len(sha) < 40:
            listed = (full for full in self.commits.copy() if full.startswith(sha))
            sha = named.get("sha") or (next(listed, None) if len(sha) >= 7 else None)
        if not named and sha not in self.commits:
            return None
        defaults = {
            "sha": sha,
            "repo": self.name,
            "message": f"Tidy up, part {int(sha[:3], 16)}",
            "author": None,
            "date": EPOCH,
            "parents": [fake_sha("parent", sha)],
            "branches": [self.default_branch],
            "pulls": [],
            "files": {"README.md": (3, 1), "src/main.c": (10, 2)},  # lines added and deleted
        }
        return defaults | named | self.commits.get(sha, {})

    def _named_commit(self, sha):
        size, index = self._index
        if not any(full.startswith(sha) for full in index.get(sha[:7], ())):
            # Indexing a large repository is slow, so it is done again only when the data grew.
            items = list(self.items.values())
            if size != (now := sum(len(item["timeline"]) + 1 for item in items)):
                for item in items:
                    fill_in(item)
                index = self._index_commits(items)
                self._index = (now, index)
        alike = index.get(sha[:7], {})
        return next((commit for full, commit in alike.items() if full.startswith(sha)), {})

    def _index_commits(self, items):
        index = {}
        named = [pair for item in items for pair in self._commits_named_by(item)]
        for _, commit in sorted(named, key=lambda pair: pair[0]):
            sha = commit["sha"]
            index.setdefault(sha[:7], {}).setdefault(sha, {}).update(commit)
        return index

    def _commits_named_by(self, item):
        """Pairs of a rank and what an event says of a commit. The higher rank knows better."""
        for event in item["timeline"]:
            if event["event"] == "committed":
                yield 2, self._pushed_commit(item, event)
            elif sha := event.get("commit_id"):
                commit = {"sha": sha}
                if event["event"] in {"referenced", "merged", "closed"}:
                    commit["repo"] = event.get("commit_repo") or self.name
                    commit["author"] = (event["actor"] or {}).get("login")
                    commit["date"] = event["created_at"]
                if event["event"] == "merged":
                    commit["message"] = f"{item['title']} (#{item['number']})"
                    commit |= {"branches": [item["base"]["ref"]], "pulls": [item["number"]]}
                if "message" in event:
                    commit["message"] = event["message"]
                yield (1 if "message" in commit else 0), commit
            if event.get("before"):
                yield 0, {"sha": event["before"], "branches": []}

    def _pushed_commit(self, item, event):
        on_a_branch = item["state"] == "open" and item["head"]["repo"] == self.name
        return {
            "sha": event["sha"],
            "repo": self.name,
            "message": event["message"],
            "author": event["author"].get("login"),
            "date": event["author"]["date"],
            "parents": [parent["sha"] for parent in event["parents"]],
            "branches": [item["head"]["ref"]] if on_a_branch else [],
            "pulls": [item["number"]],
        }


def load_repo(path, name, numbers=None):
    """Read a .jsonl.gz file of one item a line; with `numbers`, only those."""
    wanted = None if numbers is None else set(numbers)
    repo = Repo(name, default_branch="master")
    with gzip.open(path) as lines:
        for item in map(msgspec.json.decode, lines):
            if wanted is None or item["number"] in wanted:
                repo.add(item)
                if any(event["event"] == "converted_to_discussion" for event in item["timeline"]):
                    repo.discussions.add(item["number"])
    return repo
