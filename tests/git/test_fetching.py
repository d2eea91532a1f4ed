"""The clone that `git=clone` keeps."""

import asyncio
import base64
import shutil
import ssl
import subprocess
import sys
import threading

import pytest

from prcrawl.git import fetching
from prcrawl.git.clone import GitError, run_git
from prcrawl.git.opening import open_clone
from tests.standin import GitRepo, StandIn
from tests.standin.messages import Reply


@pytest.fixture
def git(tmp_path):
    git = GitRepo(tmp_path / "site", default_branch="trunk")
    git.branch("1.x")
    git.tag("v1", annotated=True)
    git.commit("Next")
    git.pull("Open")
    return git


@pytest.fixture
def github(git):
    with StandIn(git.repo) as github:
        yield github


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "my clone"


@pytest.fixture
def stalled(github):
    """Holds the next request for objects unanswered, and gives an event for its arrival."""
    arrived, over = threading.Event(), threading.Event()

    def intercept(request, respond):
        if request.method == "POST" and not arrived.is_set():
            arrived.set()
            over.wait()
        return respond()

    github.intercept = intercept
    yield arrived
    over.set()


def update(folder, github, token=None, is_stopping=lambda: False):
    lines = []
    options = {"user_agent": "prcrawl/test", "progress": lines.append, "is_stopping": is_stopping}
    asyncio.run(fetching.update_clone(folder, f"{github.url}/o/r.git", token=token, **options))
    return lines


def assert_current(folder, git):
    clone = open_clone(folder, "o/r", None)
    assert (clone.trunk, clone.branches, clone.tags) == ("trunk", git.branches, git.tags)
    assert clone.pull_heads == {1: git.repo.items[1]["head"]["sha"]}


def test_a_clone_is_made_and_follows_the_site(folder, git, github):
    assert any("objects: 100%" in line for line in update(folder, github))
    assert_current(folder, git)
    assert {request.headers["User-Agent"] for request in github.requests} == {"prcrawl/test"}
    assert [request.method for request in github.requests].count("GET") == 1
    git.delete_branch("1.x")
    git.branch("1.x/new")
    git.tag("v1", git.commit("Later"))
    update(folder, github)
    assert_current(folder, git)


def test_a_token_is_in_no_command_file_or_message(folder, git, github, monkeypatch):
    git.repo.is_private = True
    for token in (None, "wrong-secret"):
        with pytest.raises(GitError, match="refused access") as error:
            update(folder, github, token)
        assert "wrong-secret" not in str(error.value)
    commands, start = [], subprocess.Popen
    monkeypatch.setattr(subprocess, "Popen", lambda c, **kw: commands.append(c) or start(c, **kw))
    lines = update(folder, github, github.token)
    assert_current(folder, git)
    seen = repr([commands, lines, [p.read_bytes() for p in folder.rglob("*") if p.is_file()]])
    assert github.token not in seen
    assert base64.b64encode(f"x-access-token:{github.token}".encode()).decode() not in seen


def test_no_other_server_and_no_saved_password_is_used(folder, git, github, tmp_path, monkeypatch):
    with StandIn(git.repo) as other:
        (tmp_path / ".gitconfig").write_text(f'[url "{other.url}"]\ninsteadOf = {github.url}\n')
        (tmp_path / ".netrc").write_text(f"machine 127.0.0.1 login me password {github.token}\n")
        monkeypatch.setenv("HOME", str(tmp_path))
        git.repo.is_private = True
        with pytest.raises(GitError, match="refused access"):
            update(folder, github)
        github.intercept = lambda request, _: Reply(302, {"Location": other.url + request.path})
        with pytest.raises(GitError, match="redirects are not followed"):
            update(folder, github, github.token)
        assert other.requests == []


def test_a_proxy_is_used_but_never_shown_a_token(folder, github, monkeypatch):
    with StandIn(intercept=lambda *_: Reply(502)) as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.url)
        update(folder, github, github.token)
        assert proxy.requests == []
        with pytest.raises(GitError, match="502"):
            update(folder, github)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        update(folder, github)
        assert len(proxy.requests) == 1


def test_ssl_cert_file_names_the_roots(folder, git, tmp_path, monkeypatch):
    make = "req -x509 -newkey rsa:2048 -nodes -keyout key.pem -out root.pem -subj /CN=test"
    make += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(["openssl", *make.split()], check=True, capture_output=True, cwd=tmp_path)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(tmp_path / "root.pem", tmp_path / "key.pem")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with StandIn(git.repo, tls=context) as github:
        with pytest.raises(GitError, match="SSL_CERT_FILE"):
            update(folder, github)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "root.pem"))
        update(folder, github)
    assert_current(folder, git)


def test_a_fetch_is_stopped(folder, git, github, stalled):
    with pytest.raises(GitError, match="stopped"):
        update(folder, github, is_stopping=stalled.is_set)
    update(folder, github)
    assert_current(folder, git)


def test_a_stalled_fetch_is_given_up(folder, github, stalled, monkeypatch):
    monkeypatch.setattr(fetching, "STALL_SECONDS", 1)
    with pytest.raises(GitError, match="nothing arrived"):
        update(folder, github)


def test_a_killed_run_leaves_no_git_behind(folder, git, github, stalled):
    script = (
        "import asyncio, pathlib, sys; from prcrawl.git.fetching import update_clone;"
        "asyncio.run(update_clone(pathlib.Path(sys.argv[1]), sys.argv[2], token=None,"
        "user_agent='test', progress=print, is_stopping=bool))"
    )
    with subprocess.Popen([sys.executable, "-c", script, folder, f"{github.url}/o/r.git"]) as run:
        assert stalled.wait(60)
        run.kill()
    # A git that lived on would hold the lock, and this would wait until it was stopped.
    polls = iter(range(300))
    update(folder, github, is_stopping=lambda: next(polls, None) is None)
    assert_current(folder, git)


def test_what_a_killed_git_left_is_cleared(folder, git, github):
    left = ["config.lock", "HEAD.lock", "refs/heads/trunk.lock", "objects/pack/tmp_pack_a"]
    for name in ["prcrawl-clone", *left]:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()
    update(folder, github)
    assert_current(folder, git)
    assert [name for name in left if (folder / name).exists()] == []


def overwrite(path, content):
    path.unlink(missing_ok=True)
    path.write_bytes(content)


def flip_a_byte(path):
    content = bytearray(path.read_bytes())
    content[len(content) * 9 // 10] ^= 0xFF
    overwrite(path, content)


DAMAGE = {
    "empty ref": lambda clone: overwrite(clone / "refs/heads/trunk", b""),
    "ref to nothing": lambda clone: overwrite(clone / "refs/tags/v1", b"1" * 40 + b"\n"),
    "packed refs": lambda clone: overwrite(clone / "packed-refs", b"\0" * 99),
    "empty HEAD": lambda clone: overwrite(clone / "HEAD", b""),
    "detached HEAD": lambda clone: shutil.copy(clone / "refs/heads/1.x", clone / "HEAD"),
    "config": lambda clone: overwrite(clone / "config", b"[\0"),
    "lost marker": lambda clone: (clone / "prcrawl-clone").unlink(),
    "lost objects": lambda clone: shutil.rmtree(clone / "objects"),
    "lost pack": lambda clone: next(clone.rglob("*.pack")).unlink(),
    "lost index": lambda clone: next(clone.rglob("*.idx")).unlink(),
    "corrupt pack": lambda clone: flip_a_byte(next(clone.rglob("*.pack"))),
    "corrupt index": lambda clone: flip_a_byte(next(clone.rglob("*.idx"))),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_clone_is_mended_in_the_same_run(folder, git, github, damage):
    update(folder, github)
    DAMAGE[damage](folder)
    update(folder, github)
    assert_current(folder, git)
    run_git(folder, "fsck", "--full")


def test_a_failed_fetch_keeps_a_sound_clone(folder, git, github):
    update(folder, github)
    (folder / "HEAD.lock").touch()
    github.intercept = lambda *_: Reply(500)
    with pytest.raises(GitError, match="500"):
        update(folder, github)
    assert_current(folder, git)


@pytest.mark.parametrize("status", [401, 403, 429])
def test_a_throttled_visitor_is_told_how_to_send_a_token(folder, github, status):
    github.intercept = lambda request, send: Reply(status) if request.method == "POST" else send()
    with pytest.raises(GitError, match="source=api"):
        update(folder, github)


@pytest.mark.parametrize(
    "config",
    [
        "[safe]\nbareRepository = explicit",
        "[init]\ndefaultObjectFormat = sha256\ndefaultRefFormat = reftable",
        '[remote "origin"]\nurl = /elsewhere\nfetch = +refs/pull/*/head:refs/remotes/origin/pr/*',
        "not a config [",
    ],
)
def test_the_users_settings_change_nothing(folder, git, tmp_path, monkeypatch, config):
    (tmp_path / "config").write_text(config)
    # The site's own git must not see these settings, so it is fetched from as a folder.
    options = {"token": None, "user_agent": "test", "progress": print, "is_stopping": bool}
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "config"))
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", "'core.bare=false'")
    monkeypatch.setenv("GIT_DEFAULT_HASH", "sha256")
    monkeypatch.setenv("GIT_NAMESPACE", "other")
    asyncio.run(fetching.update_clone(folder, str(tmp_path / "site"), **options))
    assert_current(folder, git)


def test_a_folder_of_the_users_is_left_alone(folder, github):
    folder.mkdir()
    (folder / "uv.lock").touch()
    with pytest.raises(GitError, match="did not make"):
        update(folder, github)
    assert list(folder.iterdir()) == [folder / "uv.lock"]


def test_without_git(folder, github, monkeypatch):
    monkeypatch.setenv("PATH", str(folder))
    with pytest.raises(GitError, match="git is not installed"):
        update(folder, github)
