"""Git's smart HTTP protocol (gitprotocol-http), for reading only."""

import gzip
from base64 import b64decode
from urllib.parse import unquote

from .builders import fill_in
from .fakes import fake_sha
from .git_program import run_git
from .messages import Reply

_GREETING = b"001e# service=git-upload-pack\n0000"


def answer(site, request, name):
    """Reply to a GET of the refs or a POST for objects; None if there is no such repository."""
    wanted = unquote(name).lower()
    for repo in site.repos:
        if wanted == repo.name.lower():
            return _serve(site, request, repo)
    for repo in site.repos:
        if wanted in map(str.lower, repo.former_names):
            # Not `site.origin`, as for pages: git would follow that to the real site.
            return Reply(301, {"Location": site.url + request.path.replace(name, repo.name, 1)})
    return None


def _serve(site, request, repo):
    if not repo.refs_enabled:
        return None
    if repo.is_private and site.token not in _credentials(request):
        return Reply(401, {"WWW-Authenticate": 'Basic realm="GitHub"'}, "Authentication failed")
    if request.method == "POST":
        return repo.git_dir and _reply("result", _upload_pack(request, repo))
    if request.query.get("service") != "git-upload-pack":
        return Reply(403, body="Only git-upload-pack is served")
    if repo.git_dir:
        refs = _upload_pack(request, repo, "--advertise-refs")
        if refs.startswith(_packet("version 2")):
            return _reply("advertisement", refs)
    else:
        refs = _refs_from_data(repo)
    deleted = b"".join(
        _packet(f"{fake_sha('head', number)} refs/pull/{number}/head")
        for number in sorted(repo.extra_pull_refs)
    )
    return _reply("advertisement", _GREETING + refs.removesuffix(b"0000") + deleted + b"0000")


def _reply(kind, body):
    return Reply(200, {"Content-Type": f"application/x-git-upload-pack-{kind}"}, body)


def _credentials(request):
    scheme, _, value = request.headers.get("Authorization", "").partition(" ")
    return b64decode(value).decode().split(":") if scheme.lower() == "basic" else [value]


def _upload_pack(request, repo, *options):
    settings = ["allowFilter=true", "allowAnySHA1InWant=true"]
    settings += [f"hideRefs=refs/pull/{number}/head" for number in repo.missing_pull_refs]
    is_packed = request.headers.get("Content-Encoding") == "gzip"
    return run_git(
        repo.git_dir,
        *(part for setting in settings for part in ("-c", f"uploadpack.{setting}")),
        *("upload-pack", "--stateless-rpc", *options, "."),
        input=gzip.decompress(request.body) if is_packed else request.body,
        env={"GIT_PROTOCOL": request.headers.get("Git-Protocol", "")},
    )


def _refs_from_data(repo):
    pulls = repo.newest_first("pull")
    branches = {repo.default_branch, *(item["base"]["ref"] for item in pulls)}
    for commit in repo.commits.copy().values():
        branches.update(commit.get("branches", ()))
    refs = {f"refs/heads/{branch}": fake_sha("branch", branch) for branch in branches}
    for item in pulls:
        fill_in(item)  # a commit that was just added moves the head
        if item["number"] not in repo.missing_pull_refs:
            refs[f"refs/pull/{item['number']}/head"] = item["head"]["sha"]
    trunk = f"refs/heads/{repo.default_branch}"
    lines = [f"{refs[trunk]} HEAD\0symref=HEAD:{trunk} object-format=sha1"]
    lines += [f"{sha} {name}" for name, sha in sorted(refs.items())]
    return b"".join(map(_packet, lines)) + b"0000"


def _packet(line):
    data = line.encode() + b"\n"
    return b"%04x%s" % (len(data) + 4, data)
