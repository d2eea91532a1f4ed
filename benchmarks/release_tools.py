"""Compares `--candidates` with git cherry and branch-diff, and `notes` with git-cliff.

    python -m benchmarks.release_tools MIRROR OWNER/NAME BRANCH A..B --branch-diff P --git-cliff P

The site is a stand-in built from the mirror. Each tool's commits are counted by pull request.
"""

import argparse
import json
import subprocess
import tempfile
import time
from pathlib import Path
from urllib.parse import quote

from prcrawl.changes.candidates import find_candidates
from prcrawl.changes.holding import Changes
from prcrawl.changes.notes import release_notes
from prcrawl.changes.settling import open_changes
from prcrawl.store.database import Store
from tests.helpers.running import User
from tests.standin import StandIn, repo_from_clone

# branch-diff asks GitHub for labels after it has compared the branches, and has no option against
# that. So the module that asks is replaced with an empty one, and no connection can be opened.
_HOOK = """export const load = (url, context, next) => url.endsWith("/collect-commit-labels.js")
    ? {format: "module", shortCircuit: true, source: "export function collectCommitLabels() {}"}
    : next(url, context)"""
_OFFLINE = f"""import {{register}} from "node:module"; import net from "node:net";
    net.Socket.prototype.connect = globalThis.fetch = () => {{ throw Error("offline") }};
    register("data:text/javascript,{quote(_HOOK)}")"""


def output_of(folder: Path, *command: str | Path) -> str:
    start = time.perf_counter()
    text = subprocess.check_output(command, cwd=folder, text=True, stdin=subprocess.DEVNULL)
    print(f"  {Path(command[0]).name} took {time.perf_counter() - start:.2f} s")
    return text


def ids_of(changes: Changes, shas: list[str]) -> list[str]:
    return [changes.change_of(f"{changes.repo}@{sha}").id for sha in shas]


def compare(changes: Changes, tool: str, ours: set[str], shas: list[str]) -> None:
    theirs = set(ids_of(changes, shas))
    print(f"{tool}: {len(theirs)} changes, {len(ours & theirs)} of them among our {len(ours)}")
    for side, ids in (("only there", theirs - ours), ("only here", ours - theirs)):
        print(f"  {side}: {len(ids)}")
        for id_ in sorted(ids)[:12]:
            print(f"    {changes.names([id_])} {changes.change(id_).title}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("mirror", "repo", "branch", "revs"):
        parser.add_argument(name)
    parser.add_argument("--branch-diff", type=Path, required=True, help="its branch-diff.js")
    parser.add_argument("--git-cliff", type=Path, required=True, help="its program")
    opts = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        user, clone = User(folder), Path(folder, "clone")
        subprocess.run(["git", "clone", "-qns", Path(opts.mirror).resolve(), clone], check=True)
        with StandIn(repo_from_clone(opts.mirror, opts.repo)) as site:
            for argument in ({"revs": opts.revs}, {"branch": opts.branch}):
                start = time.perf_counter()
                run = user.crawl(site, opts.repo, git="clone", status=None, **argument)
                seconds = time.perf_counter() - start
                print(f"{argument}: exit {run.status}, {len(run.asked)} requests, {seconds:.0f} s")
        with Store(run.folder) as store:
            changes = open_changes(store)
            found = find_candidates(changes, opts.branch)
            ours = {each.id for each in found.candidates} | set(ids_of(changes, found.commits))
            ends = (f"origin/{found.branch}", f"origin/{found.trunk}")
            lines = output_of(clone, "git", "cherry", *ends).splitlines()
            compare(changes, "git cherry", ours, [line[2:] for line in lines if line[0] == "+"])
            node = ("node", "--import", f"data:text/javascript,{quote(_OFFLINE)}", opts.branch_diff)
            shas = output_of(clone, *node, *ends, "--format=sha").split()
            compare(changes, "branch-diff", ours, shas)

            notes = release_notes(changes, opts.revs)
            Path(folder, "cliff.toml").write_text("[git]\nfilter_unconventional = false\n")
            options = ("--offline", "--no-exec", "--context", "--config", "../cliff.toml")
            releases = json.loads(output_of(clone, opts.git_cliff, *options, opts.revs))
            shas = [commit["id"] for release in releases for commit in release["commits"]]
            compare(changes, "git-cliff", {e.id for e in (*notes.changes, *notes.commits)}, shas)
        print(user.run("notes", opts.repo, opts.revs).stdout)


if __name__ == "__main__":
    main()
