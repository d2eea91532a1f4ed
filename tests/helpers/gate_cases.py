"""Runs the small cases of ../shared/gate, whose README describes their form."""

import hashlib
import json
import re
from collections import defaultdict
from email.message import Message

from prcrawl.changes.matrix import check
from prcrawl.errors import FetchError
from prcrawl.items import Cause
from prcrawl.pages.commit import read_branches, read_commit
from prcrawl.pages.issue import read_issue
from prcrawl.pages.pull import read_pull
from prcrawl.pipelines.links import normalise_links
from prcrawl.plan.requests import BranchesRequest
from prcrawl.relations import read
from prcrawl.relations.stated import relations_of
from prcrawl.store.database import Store
from prcrawl.urls import GITHUB
from prcrawl.urls.site import branch_commits_path
from tests.helpers.histories import matrix_of
from tests.helpers.shared import shared_path
from tests.plan.offline import OfflineCrawl
from tests.standin import (
    Repo,
    Request,
    StandIn,
    comment,
    commit,
    commit_reference,
    cross_reference,
    event,
    fake_sha,
    issue,
    pull,
)

REPO = "acme/widget"
_PARSERS = {"pull": read_pull, "issue": read_issue, "commit": read_commit}
_MENTION = re.compile(rf"(?:(?<![\w/])#|{REPO}#|GH-|{REPO}/pull/)(\d+)")


def load_cases():
    """Each case gets `is_set_aside`, which is true for a third of each kind, chosen by a hash."""
    by_kind = defaultdict(list)
    for line in shared_path("gate/cases.jsonl").read_text(encoding="utf-8").splitlines():
        case = json.loads(re.sub(r"<([a-z]+\d*)>", lambda name: sha(name[1]), line))
        by_kind[case["kind"]].append(case)
    for cases in by_kind.values():
        cases.sort(key=lambda case: hashlib.sha256(case["id"].encode()).hexdigest())
        for place, case in enumerate(cases):
            case["is_set_aside"] = place < round(len(cases) / 3)
    return [case for cases in by_kind.values() for case in cases]


def sha(name):
    return fake_sha("case", name)


def repo_of(given):
    """Build a stand-in repository from a case's input."""
    repo = Repo(REPO, map(issue, given.get("issues", ())), given.get("default_branch", "main"))
    commits = given.get("commits", {})
    repo.commits = {sha(name): dict(about) for name, about in commits.items()}
    mentions = defaultdict(list)
    for pr in given["prs"]:
        for number in set(map(int, _MENTION.findall(f"{pr['title']}\n{pr.get('body') or ''}"))):
            mentions[number].append(pr["n"])
    for pr in given["prs"]:
        number = pr["n"]
        messages = enumerate(pr.get("commits", [pr["title"]]))
        timeline = [commit(message, sha(f"p{number}{at}")) for at, message in messages]
        timeline += [event("labeled", label=label) for label in pr.get("labels", ())]
        for login, label in pr.get("unlabeled", ()):
            timeline += [event("labeled", label=label), event("unlabeled", login, label=label)]
        for said in pr.get("comments", ()):
            timeline.append(comment(said) if isinstance(said, str) else comment(said[1], said[0]))
        for name in pr.get("referenced", ()):
            timeline.append(commit_reference(sha(name), commits[name]["message"]))
        timeline += [cross_reference(source) for source in mentions[number] if source != number]
        if landed := pr.get("landed"):
            timeline.append(event("closed", commit_id=sha(f"m{number}"), message=landed))
            branches = [pr.get("base", repo.default_branch)]
            repo.commits[sha(f"m{number}")] = {"message": landed, "branches": branches}
        fields = {name: pr[name] for name in ("base", "head", "labels", "milestone") if name in pr}
        state = "closed" if landed else pr.get("state", "merged")
        body, merge = pr.get("body", "A change."), sha(f"m{number}")
        repo.add(
            pull(number, pr["title"], body, state, timeline=timeline, merge_commit=merge, **fields)
        )
    return repo


class PageCrawl(OfflineCrawl):
    """Runs the plan in this process, on the stand-in's markup as the real parsers read it."""

    def respond(self, request):
        if isinstance(request, BranchesRequest):
            path = branch_commits_path(request.commit)
            request.result = read_branches(self.get(path).body, GITHUB + path)
        else:
            super().respond(request)

    def get(self, path):
        return StandIn(self.repo).respond(Request("GET", path, Message(), time=0))

    def read_item(self, request):
        run, ref = self.job.run, request.ref
        reply = self.get(ref.path)
        if reply.status == 404:
            run.failed(request, FetchError(Cause.NOT_FOUND, "no page"))
        elif reply.status == 302:
            if onward := run.redirected(request, reply.headers["Location"]):
                self.read_item(onward)
        elif page := run.received(request, _PARSERS[ref.kind](reply.body, GITHUB + ref.path)):
            self.store(page)

    def store(self, page):
        assert not page.record.gaps
        page.links = normalise_links(page, "content")
        page.relations = relations_of(page)
        super().store(page)


def _short(id_):
    end = re.sub(f"(?i)^{REPO}", "", id_)
    return end[:8] if end.startswith("@") else end


def outcome_of(folder, given):
    """Return what prcrawl makes of a case, in the form of its `expected`."""
    if "read" in given:
        said = (each for each in read(REPO, **given["read"]) if each.relation != "closes")
        return sorted({f"{each.relation} {_short(each.target)}" for each in said})
    output = PageCrawl(repo_of(given), folder)(follow=None)
    with Store(output.folder) as store:
        matrix = matrix_of(store)
    edges = output.edges("backport_of", "reverts")
    return {
        "edges": sorted(f"{_short(one)} {kind} {_short(other)}" for one, kind, other in edges),
        "cells": {
            f"{row.id.partition('#')[2]} {branch}": cell.status
            for row in matrix.rows
            for branch, cell in row.cells.items()
            if row.id.startswith(f"{REPO}#")
        },
        "gate": "pass" if check(matrix).has_passed else "fail",
    }


def judge(case, outcome):
    """Return `right`, `gate passes wrongly` or `wrong`."""
    expected = case["expected"]
    if isinstance(expected, list):
        return "right" if sorted(expected) == outcome else "wrong"
    if (expected.get("gate"), outcome["gate"]) == ("fail", "pass"):
        return "gate passes wrongly"
    is_right = (
        expected.get("gate", outcome["gate"]) == outcome["gate"]
        and sorted(expected.get("edges", outcome["edges"])) == outcome["edges"]
        and all(outcome["cells"].get(at) == it for at, it in expected.get("cells", {}).items())
    )
    return "right" if is_right else "wrong"
