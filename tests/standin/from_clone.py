"""A stand-in repository rebuilt from a real clone alone, for benchmarks."""

import re
from collections import namedtuple
from datetime import UTC, datetime
from pathlib import Path

from . import builders
from .git_program import run_git
from .repo import Repo

_Commit = namedtuple("_Commit", "sha parents address authored_at committed_at message")
_LANDED = re.compile(r"Merge (?:pull request |[\w.-]+/[\w.-]+)?#(\d+)\b|.*\(#(\d+)\)$")
_NOREPLY = re.compile(r"(?:\d+\+)?(.+)@users\.noreply\.github\.com")


def repo_from_clone(path, name):
    """Build a Repo with a pull request for each pull ref, and serve git from the clone.

    One is merged if a branch has a merge of its head, a subject that names it, or its commits
    rebased. It is open if its head is a branch. The others are closed, on the branch that they are
    nearest to. A clone without pull refs gets a pull request for each such subject. Git holds no
    descriptions, labels or comments.
    """
    history = _History(path)
    repo = Repo(name, default_branch=history.trunk)
    repo.git_dir = history.git_dir
    for number in sorted(history.heads or history.named):
        repo.add(_pull(history, number))
    for commit in history.commits.values():
        repo.commits[commit.sha] = {
            "message": commit.message,
            "author": _login(commit),
            "date": commit.authored_at,
            "parents": commit.parents,
            "branches": history.branches_with(commit.sha),
        }
    return repo


class _History:
    def __init__(self, path):
        def git(*arguments, **options):
            return run_git(path, *arguments, **options).decode(errors="replace")

        self.git_dir = Path(git("rev-parse", "--absolute-git-dir").strip())
        self.trunk = git("symbolic-ref", "--short", "HEAD").strip()
        self.heads, branches = {}, {}
        for line in git("for-each-ref", "--format=%(objectname) %(refname)").splitlines():
            sha, ref = line.split(" ", 1)
            if match := re.fullmatch(r"refs/pull/(\d+)/head", ref):
                self.heads[int(match[1])] = sha
            elif match := re.fullmatch(r"refs/(?:heads|remotes/origin)/(?!HEAD$)(.+)", ref):
                branches[match[1]] = sha
        self.commits = {}  # children before their parents
        log = git("log", "--all", "--topo-order", "-z", "--format=%H%n%P%n%ae%n%at%n%ct%n%B")
        for record in log.split("\0")[:-1]:
            sha, parents, address, *times, message = record.split("\n", 5)
            times = map(_time, times)
            self.commits[sha] = _Commit(sha, parents.split(), address, *times, message.rstrip())
        self.rank = {sha: place for place, sha in enumerate(reversed(self.commits))}
        # A branch that ends in a pull request's head is that open pull request's own.
        tips = set(self.heads.values()) - {branches[self.trunk]}
        self.open_branches = {sha: name for name, sha in branches.items() if sha in tips}
        self._read_branches({name: sha for name, sha in branches.items() if sha not in tips})

    def _read_branches(self, branches):
        """Give each commit on a branch a home: the trunk, or else the first branch that has it."""
        self.branches = sorted(branches, key=lambda name: (name != self.trunk, len(name), name))
        self.holders = dict.fromkeys(self.commits, 0)  # a bit for each branch
        for place, name in enumerate(self.branches):
            self.holders[branches[name]] |= 1 << place
        for commit in self.commits.values():
            for parent in commit.parents:
                self.holders[parent] |= self.holders[commit.sha]

        # Each branch's own line comes first, since release branches are often merged upwards.
        self.home = {}
        for name in self.branches:
            sha = branches[name]
            while sha and sha not in self.home:
                self.home[sha] = name
                sha = next(iter(self.commits[sha].parents), None)
        self.arrival = {sha: sha for sha in self.home}  # the commit of a line that brought it
        for sha in sorted(self.home, key=self.rank.get):
            for parent in self.commits[sha].parents[1:]:
                for brought in self.walk(parent, lambda one: one not in self.home):
                    self.home[brought], self.arrival[brought] = self.home[sha], sha

        self.named, self.merges, self.by_authorship = {}, {}, {}
        for sha in sorted(self.home, key=lambda sha: self.commits[sha].committed_at):
            commit = self.commits[sha]
            if match := _LANDED.match(_subject(commit)):
                self.named.setdefault(int(match[1] or match[2]), commit)
            for parent in commit.parents[1:]:
                self.merges.setdefault(parent, commit)
            self.by_authorship.setdefault(_authorship(commit), []).append(commit)

    def branches_with(self, sha):
        return [name for place, name in enumerate(self.branches) if self.holders[sha] >> place & 1]

    def walk(self, start, is_wanted):
        """The commits that are reached from `start` through wanted ones, oldest first."""
        found, waiting = set(), [start]
        while waiting:
            if (sha := waiting.pop()) not in found and is_wanted(sha):
                found.add(sha)
                waiting += self.commits[sha].parents
        return sorted(found, key=self.rank.get)

    def own_commits(self, head):
        if head not in self.home:
            return self.walk(head, lambda sha: sha not in self.home)
        return self.walk(head, lambda sha: self.arrival.get(sha) == self.arrival[head])


def _pull(history, number):
    landing = history.named.get(number)
    head = history.heads.get(number) or (landing.parents[1:] or [landing.sha])[0]
    own = [history.commits[sha] for sha in history.own_commits(head)]
    outside = {parent for commit in own for parent in commit.parents} - {one.sha for one in own}
    base_sha = max(outside, key=history.rank.get, default=head)
    base = history.home.get(base_sha, history.trunk)
    if head in history.home:
        landing = history.merges.get(head, history.commits[head])
    elif not landing:
        copies = history.by_authorship.get(_authorship(own[-1]), ())
        rebased = (one for one in copies if one.committed_at >= own[-1].committed_at)
        landing = next((one for one in rebased if _is_rebase(history, one, base_sha)), None)
    if landing:
        base, at = history.home[landing.sha], landing.committed_at
        state, ending = "merged", [builders.event("merged", at=at, commit_id=landing.sha)]
    elif head in history.open_branches:
        state, at, ending = "open", own[-1].committed_at, []
    else:
        at = own[-1].committed_at
        state, ending = "closed", [builders.event("closed", at=at)]
    item = builders.pull(
        number,
        _title(landing, number) or _subject(own[0]),
        body=None,
        state=state,
        head=history.open_branches.get(head),
        base=base,
        timeline=[*map(_committed_event, own[:250]), *ending],
        author=_login(own[0]) or builders.AUTHOR,
        created_at=min(own[0].committed_at, at),
        counts={"commits": len(own)},
    )
    item["base"]["sha"], item["head"]["sha"] = base_sha, head
    return item


def _is_rebase(history, commit, base_sha):
    """A copy on a branch that lacks the base is a backport; a squash is another's landing."""
    has_base = history.home[commit.sha] in history.branches_with(base_sha)
    return has_base and commit not in history.named.values()


def _title(landing, number):
    subject = _subject(landing) if landing else ""
    if subject.startswith(f"Merge pull request #{number} "):
        return landing.message.partition("\n\n")[2].partition("\n")[0]
    match = re.fullmatch(rf"Merge \S*#{number}: (.+)|(.+?) *\(#{number}\)", subject)
    return match and (match[1] or match[2])


def _committed_event(commit):
    event = builders.commit(commit.message, commit.sha, _login(commit), commit.committed_at)
    event["author"]["date"] = commit.authored_at
    return event | {"parents": [{"sha": parent} for parent in commit.parents]}


def _subject(commit):
    return commit.message.partition("\n")[0].strip()


def _authorship(commit):
    return commit.address, commit.authored_at, _subject(commit)


def _login(commit):
    match = _NOREPLY.fullmatch(commit.address)
    return match and match[1]


def _time(seconds):
    return datetime.fromtimestamp(int(seconds or 0), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
