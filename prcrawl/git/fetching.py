"""Makes and updates the bare clone that prcrawl keeps for `git=clone`."""

import asyncio
import base64
import io
import os
import shutil
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from prcrawl.git.clone import NO_GIT, GitError, git_environment
from prcrawl.redaction import without_credentials

STALL_SECONDS = 120
_PROGRESS_SECONDS = 5
_POLL_SECONDS = 0.1
# This file is the lock, and marks the folder as ours.
_MARKER = "prcrawl-clone"
_SITE_HEAD = "refs/site/HEAD"
_REFSPECS = [f"+refs/{refs}:refs/{refs}" for refs in ("heads/*", "tags/*", "pull/*/head")]
_LEFTOVERS = (
    "*.lock",
    "refs/**/*.lock",
    "objects/**/*.lock",
    "objects/pack/*tmp[_-]*",
    "gc.pid",
    "objects/pack/*.keep",
    "packed-refs.new",
)

# Runs git, and ends it with its children when standard input closes. The system closes that
# pipe even if prcrawl is killed outright, so no git outlives the crawl.
_WATCHDOG = """
import os, signal, subprocess, sys, threading
git = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, close_fds=False)
def watch():
    os.read(0, 1)
    if os.name == "nt":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(git.pid)])
    else:
        os.killpg(0, signal.SIGKILL)
threading.Thread(target=watch, daemon=True).start()
os._exit(1 if git.wait() else 0)
"""


async def update_clone(
    folder: Path,
    url: str,
    *,
    token: str | None,
    user_agent: str,
    progress: Callable[[str], None],
    is_stopping: Callable[[], bool],
) -> None:
    """Fetch the branches, tags and pull requests' heads at `url` into a bare clone in `folder`.

    `progress` is called on the event loop, and `is_stopping` from a thread. A fetch that fails
    or is stopped raises `GitError`.
    """
    if not shutil.which("git"):
        raise GitError(NO_GIT)
    loop, cancelled = asyncio.get_running_loop(), threading.Event()
    secrets = [_basic(token), token] if token else []

    def hide_secrets(text: str) -> str:
        for secret in secrets:
            text = text.replace(secret, "***")
        return without_credentials(text)

    def report(line: str) -> None:
        if not cancelled.is_set():
            loop.call_soon_threadsafe(progress, hide_secrets(line))

    folder = folder.absolute()
    env = _environment(folder, url, token, user_agent)
    try:
        await asyncio.to_thread(
            _update, folder, url, env, report, lambda: cancelled.is_set() or is_stopping()
        )
    except (GitError, OSError) as error:
        raise GitError(hide_secrets(f"{url} could not be fetched into {folder}: {error}")) from None
    finally:
        cancelled.set()


def _basic(token: str) -> str:
    return base64.b64encode(f"x-access-token:{token}".encode()).decode()


def _environment(folder: Path, url: str, token: str | None, user_agent: str) -> dict[str, str]:
    """Git's settings, as variables, which other users cannot read and no file keeps."""
    parts = urlsplit(url)
    is_direct = proxy_bypass(parts.hostname or "") or (token and parts.scheme == "http")
    config = {
        "http.userAgent": user_agent,
        "http.followRedirects": "false",
        "http.proxy": "" if is_direct else getproxies().get(parts.scheme, ""),
        "http.lowSpeedLimit": "1",
        "http.lowSpeedTime": str(STALL_SECONDS),
        # A pack appears whole or not at all, which loose objects do not.
        "fetch.unpackLimit": "1",
        "gc.autoDetach": "false",
        "maintenance.autoDetach": "false",
    }
    if token:
        config[f"http.{url}.extraHeader"] = f"Authorization: Basic {_basic(token)}"
    for variable, key in ("SSL_CERT_FILE", "http.sslCAInfo"), ("SSL_CERT_DIR", "http.sslCAPath"):
        if roots := os.environ.get(variable):
            config[key] = str(Path(roots).resolve())
    env = {
        name: value
        for name, value in git_environment().items()
        if not name.lower().endswith("_proxy") and name not in ("SSH_ASKPASS", "NETRC")
    }
    for index, (key, value) in enumerate(config.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env | {
        "GIT_CONFIG_COUNT": str(len(config)),
        "GIT_ALLOW_PROTOCOL": "http:https:file",
        "GIT_DIR": str(folder),
        # Otherwise curl sends the passwords in ~/.netrc.
        "HOME": str(folder),
    }


def _update(
    folder: Path,
    url: str,
    env: dict[str, str],
    progress: Callable[[str], None],
    is_stopping: Callable[[], bool],
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / _MARKER).exists():
        raise GitError("the folder holds files that prcrawl did not make; move them away")
    with _locked(folder / _MARKER, progress, is_stopping) as held:

        def git(*arguments: str) -> str:
            done = subprocess.run(["git", *arguments], env=env, capture_output=True, pass_fds=held)
            if done.returncode:
                raise GitError(done.stderr.decode(errors="replace").strip())
            return done.stdout.decode(errors="replace")

        # No other git is at work here, so these were left by one that was killed.
        for pattern in _LEFTOVERS:
            for leftover in folder.glob(pattern):
                leftover.unlink()
        git("init", "--quiet", "--bare", "--template=")
        git("config", "--", "remote.origin.url", without_credentials(url))
        fetch = ["fetch", "--progress", "--prune", "--no-tags", "--no-recurse-submodules"]
        fetch += ["--no-write-fetch-head", "--", url, *_REFSPECS, f"+HEAD:{_SITE_HEAD}"]
        _run_watched(["git", *fetch], env, held, progress, is_stopping)
        # A fetch gives the commit of the site's default branch, but not its name.
        heads = git(
            "for-each-ref", "--format=%(refname)", f"--points-at={_SITE_HEAD}", "refs/heads"
        )
        names = heads.split()
        usual = [git("symbolic-ref", "HEAD").strip(), "refs/heads/main", "refs/heads/master"]
        if names:
            git("symbolic-ref", "HEAD", next((each for each in usual if each in names), names[0]))


@contextmanager
def _locked(
    path: Path, progress: Callable[[str], None], is_stopping: Callable[[], bool]
) -> Iterator[list[int]]:
    """Wait for the folder's lock, and give the descriptors that git must inherit to share it.

    The lock then lasts until the last git has ended. `filelock` does not offer its descriptor.
    """
    with path.open("ab") as file:
        if not _try_lock(file.fileno()):
            progress("Waiting for another run that is fetching into the same clone")
            while not _try_lock(file.fileno()):
                if is_stopping():
                    raise GitError("the run was stopped")
                time.sleep(_POLL_SECONDS)
        yield [] if sys.platform == "win32" else [file.fileno()]


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    return True


def _run_watched(
    command: list[str],
    env: dict[str, str],
    held: list[int],
    progress: Callable[[str], None],
    is_stopping: Callable[[], bool],
) -> None:
    with (
        subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _WATCHDOG, *command],
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            pass_fds=held,
            start_new_session=True,
        ) as watchdog,
        ThreadPoolExecutor(1) as pool,
    ):
        assert watchdog.stdin and watchdog.stderr
        with watchdog.stdin:
            reading = pool.submit(_read_messages, watchdog.stderr, progress)
            while not wait([reading], _POLL_SECONDS).done:
                if is_stopping():
                    raise GitError("the run was stopped")
            messages = reading.result()
            if watchdog.wait():
                raise GitError(_explain(messages))


def _read_messages(stream: IO[bytes], progress: Callable[[str], None]) -> str:
    """Pass git's progress on, and return its last other messages."""
    messages: deque[str] = deque(maxlen=5)
    reported = float("-inf")
    for line in io.TextIOWrapper(stream, "utf-8", "replace", newline=""):
        text = line.strip()
        if line.endswith("\r"):
            # Git redraws such a line many times a second.
            if text and time.monotonic() - reported >= _PROGRESS_SECONDS:
                reported = time.monotonic()
                progress(text)
        elif text.endswith(", done."):
            progress(text)
        elif text and not line.startswith((" ", "From ")):
            messages.append(text.removeprefix("fatal: "))
    return "; ".join(messages)


def _explain(messages: str) -> str:
    causes = {
        "could not read Username": "the site refused access; give a token that can read it",
        "returned error: 30": "the site redirects elsewhere, and redirects are not followed",
        "too slow": f"nothing arrived for {STALL_SECONDS} seconds",
        "certificate": "the site's certificate could not be verified; see SSL_CERT_FILE",
    }
    cause = next((cause for sign, cause in causes.items() if sign in messages), None)
    return f"{cause} (git: {messages})" if cause else messages or "git was killed"
