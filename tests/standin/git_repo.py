"""Builds a real git repository, and the stand-in's data that goes with it."""

import hashlib
import tempfile
import zlib
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from . import builders
from .builders import AUTHOR, MAINTAINER, later
from .fakes import EPOCH
from .git_program import run_git
from .repo import Repo

# What git said of some SHAs holds in every repository, and many tests build the same history.
_ANSWERS = {}


@dataclass(frozen=True)
class _Commit:
    tree: str
    message: str
    files: dict
    parents: list
    author: str | None
    authored_at: str
    committed_at: str


class GitRepo:
    """A bare repository in `.git_dir`, and the Repo to serve in `.repo`. Equal calls, equal SHAs.

        git = GitRepo(tmp_path / "site")               # main starts with one commit
        git.branch("1.x")
        fix = git.pull("Fix a leak", {"a.c": "free\\n"})  # an item of .repo; fix["number"] is 1
        sha = git.land(fix, "squash")                  # or merge, rebase, push
        git.cherry_pick(sha, "1.x", x=True)            # pushed with no pull request
        git.tag("v1.1", "1.x", annotated=True)
        git.branch("undo")                             # any branch can become a pull request
        git.revert(sha, "undo")
        git.land(git.pull('Revert "Fix a leak"', head="undo"))
        clone = git.clone(tmp_path / "clone")          # or StandIn(git.repo), which serves git

    `files` maps a path to its text or bytes, to None to remove it, or to (mode, text) for a link,
    a program or a submodule. Where a commit is wanted, give a SHA, a branch or a tag.
    `.branches` and `.tags` map names to SHAs. Each action is an hour after the one before.
    """

    def __init__(self, folder, name="o/r", default_branch="main"):
        self.git_dir = Path(folder).absolute()
        self.git_dir.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet", "--bare", "--template=", f"--initial-branch={default_branch}")
        self.default_branch = default_branch
        self.repo = Repo(name, default_branch=default_branch)
        self.repo.git_dir = self.git_dir
        self.branches, self.tags, self.now = {}, {}, EPOCH
        self._commits, self._objects = {}, set()
        self._move(default_branch, self._write("Start", {"README.md": f"# {name}\n"}, []))

    def git(self, *arguments, **options):
        """Run any git command in the repository, and return its output as text."""
        return run_git(self.git_dir, *arguments, **options).decode(errors="replace").strip()

    def sha(self, name=None):
        name = name or self.default_branch
        return self.branches.get(name) or self.tags.get(name) or name

    def files(self, name=None):
        return dict(self._commits[self.sha(name)].files)

    def message(self, name):
        return self._commits[self.sha(name)].message

    def commit(self, message, files=None, branch=None, author=AUTHOR):
        """Commit on a branch and return the SHA. Without `files`, it adds a file of its own."""
        return self._move(branch, self._change(self.sha(branch), message, files, author))

    def branch(self, name, start=None):
        """Make a branch, or force it to `start`."""
        return self._move(name, self.sha(start))

    def delete_branch(self, name):
        self.git("update-ref", "-d", f"refs/heads/{name}")
        del self.branches[name]
        self._list_branches()

    def tag(self, name, target=None, annotated=False):
        sha = self.tags[name] = self.sha(target)
        if annotated:
            tagger = _identity(MAINTAINER, self._tick())
            stream = f"tag {name}\nfrom {sha}\ntagger {tagger}\ndata {len(name.encode())}\n{name}\n"
            self.git("fast-import", "--quiet", "--force", input=stream.encode())
        else:
            self.git("update-ref", f"refs/tags/{name}", sha)
        return sha

    def merge(self, source, branch=None, message=None, files=None):
        """Merge into a branch with a merge commit. `files` resolves any conflict."""
        ours, theirs = self.sha(branch), self.sha(source)
        merged = self._apply(self._ask("merge-base", ours, theirs), theirs, ours, files)
        message = message or f"Merge branch '{source}' into {branch or self.default_branch}"
        return self._move(branch, self._write(message, merged, [ours, theirs], MAINTAINER))

    def cherry_pick(self, source, branch=None, x=False, message=None, files=None, author=None):
        """Copy a commit's change (for a merge, against its first parent) to a branch.

        `files` changes the patch. The author and the author's date stay unless `author` is given.
        """
        copy = self._copy(self.sha(source), self.sha(branch), x, message, files, author)
        return self._move(branch, copy)

    def revert(self, source, branch=None, message=None, files=None):
        sha, tip = self.sha(source), self.sha(branch)
        first, *others = self._commits[sha].parents
        reversing = f", reversing\nchanges made to {first}" if others else ""
        subject = self.message(sha).partition("\n")[0]
        message = message or f'Revert "{subject}"\n\nThis reverts commit {sha}{reversing}.'
        return self._move(branch, self._write(message, self._apply(sha, first, tip, files), [tip]))

    def pull(self, title=None, files=None, commits=(), base=None, head=None, number=None, **fields):
        """Open a pull request and return its item. Further keywords are those of `builders.pull`.

        Its commits are those of the branch `head`, if that exists. The branch is then deleted, as
        if it were a fork's, unless `keep_branch=True`. Otherwise they are `commits`, as pairs of a
        message and files, or else one commit of `files` with the title as its message.
        """
        number = number or max(self.repo.items, default=0) + 1
        title, tip = title or f"Change {number}", self.sha(base)
        keep_branch = fields.pop("keep_branch", False)
        if head in self.branches:
            tip = self.branches[head]
            if not keep_branch:
                self.delete_branch(head)
        else:
            for message, changed in commits or [(title, files)]:
                tip = self._change(tip, message, changed, fields.get("author", AUTHOR))
        fields = {"timeline": [], "created_at": self._tick()} | fields
        item = self.repo.add(builders.pull(number, title, base=base, head=head, **fields))
        self.push(item, tip)
        return item

    def cherry_pick_pull(
        self, sources, base, title=None, x=False, message=None, files=None, **fields
    ):
        """Open a pull request against `base` with copies of one commit or of a list of them."""
        sources = [self.sha(one) for one in ([sources] if isinstance(sources, str) else sources)]
        head = fields.pop("head", f"pick-{len(self._commits)}")
        self.branch(head, base)
        for source in sources:
            self.cherry_pick(source, head, x, message, files)
        title = title or self.message(head).partition("\n")[0]
        return self.pull(title, base=base, head=head, **fields)

    def push(self, item, head):
        """Move a pull request's head to a commit, and list its commits anew."""
        item = self._item(item)
        head, base = self.sha(head), self.sha(item["base"]["ref"])
        self._put(f"refs/pull/{item['number']}/head", f"{head}\n".encode())
        item["base"]["sha"], item["head"]["sha"] = base, head
        shas = self._ask("rev-list", "--reverse", "--topo-order", head, f"^{base}").split()
        others = [event for event in item["timeline"] if event["event"] != "committed"]
        item["timeline"] = [*map(self._committed_event, shas), *others]
        item["updated_at"] = self.now
        sizes = self._sizes(self._ask("merge-base", base, head), head).values()
        item["counts"] |= {
            "additions": sum(added for added, _ in sizes),
            "deletions": sum(deleted for _, deleted in sizes),
            "changed_files": len(sizes),
        }
        for sha in shas:
            self.repo.commits[sha]["pulls"] = [item["number"]]

    def commits_of(self, item):
        """The SHAs of a pull request's commits, oldest first."""
        return [one["sha"] for one in self._item(item)["timeline"] if one["event"] == "committed"]

    def land(self, item, how="merge", message=None, files=None):
        """Land a pull request by `merge`, `squash`, `rebase` or `push`; return the base's new tip.

        A `push` is a squash that leaves it closed. Its message is `message`, or else the title and
        `Closes #N`; the closing event names the commit only if the message names `#N`.
        """
        item = self._item(item)
        number, title, branch = item["number"], item["title"], item["base"]["ref"]
        tip, head = self.sha(branch), item["head"]["sha"]
        if how == "rebase":
            started = self.now
            for sha in self.commits_of(item):
                if len(self._commits[sha].parents) == 1:
                    self.now = started  # the commits of one rebase share their time
                    tip = self._copy(sha, tip, files=files)
                    self.repo.commits[tip]["pulls"] = [number]
        else:
            source = f"{self.repo.owner}/{item['head']['ref']}"
            usual = {
                "merge": f"Merge pull request #{number} from {source}\n\n{title}",
                "squash": f"{title} (#{number})",
                "push": f"{title}\n\nCloses #{number}",
            }[how]
            merged = self._apply(self._ask("merge-base", tip, head), head, tip, files)
            if how == "merge":
                tip = self._write(message or usual, merged, [tip, head], MAINTAINER)
            else:
                author = (item["user"] or {}).get("login")
                tip = self._write(message or usual, merged, [tip], author)
        self._move(branch, tip)
        if how == "push":
            self.close(item, tip if f"#{number}" in self.message(tip) else None)
            return tip
        merge = builders.event("merged", at=self.now, commit_id=tip)
        builders.append(item, merge)
        item |= {"state": "closed", "closed_at": self.now, "merged_at": self.now}
        item |= {"merged": True, "merged_by": merge["actor"], "merge_commit_sha": tip}
        self.repo.commits[tip]["pulls"] = [number]
        return tip

    def close(self, item, commit=None):
        """Close a pull request without merging it, by a commit if one is given."""
        item = self._item(item)
        by_commit = {"commit_id": commit} if commit else {}
        builders.append(item, builders.event("closed", at=self._tick(), **by_commit))
        item |= {"state": "closed", "closed_at": self.now}

    def clone(self, folder, *options, url=None):
        """Run `git clone` with options such as `--depth=1` or `--mirror`, and return the folder.

        Its `origin` is then set to `url`, such as the stand-in's address for the repository.
        """
        folder = Path(folder).absolute()
        upload = "--upload-pack=git -c uploadpack.allowFilter=true"
        upload += " -c uploadpack.allowAnySHA1InWant=true upload-pack"
        self.git("clone", "--quiet", "--template=", upload, *options, self.git_dir.as_uri(), folder)
        if url:
            run_git(folder, "remote", "set-url", run_git(folder, "remote").decode().strip(), url)
        return folder

    def _ask(self, *arguments):
        """Run a git command that only reads, and names objects by their SHAs alone."""
        if arguments not in _ANSWERS:
            _ANSWERS[arguments] = self.git(*arguments)
        return _ANSWERS[arguments]

    def _item(self, item):
        return self.repo.items[item] if isinstance(item, int) else item

    def _tick(self):
        self.now = later(self.now, hours=1)
        return self.now

    def _move(self, branch, sha):
        branch = branch or self.default_branch
        self._put(f"refs/heads/{branch}", f"{sha}\n".encode())
        self.branches[branch] = sha
        self._list_branches()
        return sha

    def _list_branches(self):
        """Note the branches that hold each commit, for /branch_commits."""
        holders = {sha: [] for sha in self._commits}
        for branch, tip in self.branches.items():
            waiting = [tip]
            while waiting:
                if branch not in holders[sha := waiting.pop()]:
                    holders[sha].append(branch)
                    waiting += self._commits[sha].parents
        for sha, branches in holders.items():
            self.repo.commits[sha]["branches"] = branches

    def _change(self, parent, message, files, author):
        if files is None:
            serial = len(self._commits)
            files = {f"src/part{serial}.txt": "".join(f"{serial}.{n}\n" for n in range(8))}
        return self._write(message, self.files(parent) | files, [parent], author)

    def _copy(self, sha, onto, x=False, message=None, files=None, author=None):
        source = self._commits[sha]
        message = message or source.message
        if x:
            message += f"\n\n(cherry picked from commit {sha})"
        authorship = (author, None) if author else (source.author, source.authored_at)
        merged = self._apply(source.parents[0], sha, onto, files)
        return self._write(message, merged, [onto], *authorship)

    def _apply(self, before, after, onto, overrides):
        """The files of `onto` with the change between two commits. Renames are not followed."""
        before, after, files = map(self.files, (before, after, onto))
        overrides = overrides or {}
        for path in (before.keys() | after.keys()) - overrides.keys():
            old, new, ours = before.get(path), after.get(path), files.get(path)
            if new not in (old, ours):
                files[path] = new if ours == old else _merge_text(path, ours, old, new)
        return files | overrides

    def _write(self, message, files, parents, author=AUTHOR, authored_at=None):
        files = {path: content for path, content in files.items() if content is not None}
        now = self._tick()
        tree, message = self._tree(files), message.rstrip("\n")
        commit = _Commit(tree, message, files, parents, author, authored_at or now, now)
        header = [
            f"tree {tree}",
            *(f"parent {parent}" for parent in parents),
            f"author {_identity(author, commit.authored_at)}",
            f"committer {_identity(MAINTAINER, now)}",
        ]
        sha = self._object("commit", "\n".join([*header, "", commit.message, ""]).encode())
        self._commits[sha] = commit
        self.repo.commits[sha] = {
            "message": commit.message,
            "author": author,
            "date": commit.authored_at,
            "parents": parents,
            "branches": [],
            "files": self._sizes(parents[0], sha) if parents else {"README.md": (1, 0)},
        }
        return sha

    def _tree(self, files):
        entries, folders = {}, {}
        for path, content in files.items():
            name, _, rest = path.partition("/")
            if rest:
                entries.pop(name, None)
                folders.setdefault(name, {})[rest] = content
                continue
            folders.pop(name, None)
            mode, content = content if isinstance(content, tuple) else ("100644", content)
            sha = content if mode == "160000" else self._object("blob", _bytes(content))
            entries[name] = mode, sha
        # Git sorts a folder as if its name ended in a slash.
        entries |= {f"{name}/": ("40000", self._tree(inner)) for name, inner in folders.items()}
        listing = b""
        for name in sorted(entries, key=_path_bytes):
            mode, sha = entries[name]
            listing += _path_bytes(f"{mode} {name.removesuffix('/')}\0") + bytes.fromhex(sha)
        return self._object("tree", listing)

    def _object(self, kind, content):
        """Write a loose object. Starting git for each would take most of the tests' time."""
        content = f"{kind} {len(content)}\0".encode() + content
        sha = hashlib.sha1(content).hexdigest()
        if sha not in self._objects:
            self._objects.add(sha)
            self._put(f"objects/{sha[:2]}/{sha[2:]}", zlib.compress(content, 1))
        return sha

    def _put(self, path, content):
        """Replace a file at once, since a stand-in may be serving the repository."""
        target, draft = self.git_dir / path, self.git_dir / "draft"
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.write_bytes(content)
        draft.replace(target)

    def _sizes(self, before, after):
        trees = self._commits[before].tree, self._commits[after].tree
        fields = iter(self._ask("diff", "--numstat", "-z", "-M", *trees, "--").split("\0")[:-1])
        sizes = {}
        for field in fields:
            *counts, path = field.split("\t", 2)
            if not path:
                _, path = next(fields), next(fields)
            sizes[path] = tuple(0 if count == "-" else int(count) for count in counts)
        return sizes

    def _committed_event(self, sha):
        commit = self._commits[sha]
        event = builders.commit(commit.message, sha, commit.author, commit.committed_at)
        event["author"]["date"] = commit.authored_at
        return event | {"parents": [{"sha": parent} for parent in commit.parents]}


def _identity(login, time):
    """A login gets GitHub's noreply address, and None an address that no account has."""
    who = f"{login} <1+{login}@users.noreply.github.com>" if login else "Unlinked <u@example.com>"
    return f"{who} {int(datetime.fromisoformat(time).timestamp())} +0000"


def _bytes(content):
    return content.encode() if isinstance(content, str) else content


def _path_bytes(text):
    return text.encode(errors="surrogateescape")


def _merge_text(path, *versions):
    conflict = ValueError(f"conflict in {path}: give its content in `files`")
    if not all(isinstance(version, str | bytes) for version in versions):
        raise conflict
    with tempfile.TemporaryDirectory() as folder:
        for name, version in zip("abc", versions, strict=True):
            Path(folder, name).write_bytes(_bytes(version))
        try:
            return run_git(folder, "merge-file", "--stdout", *"abc").decode()
        except RuntimeError:
            raise conflict from None
