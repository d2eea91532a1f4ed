"""Makes and updates the bare clone that prcrawl keeps for `git=clone`."""

import asyncio
import base64
import io
import logging
import os
import re
import shutil
import stat
import subprocess
import sys
import threading
import time
import zlib
from collections import deque
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from prcrawl.git.clone import (
    NO_GIT,
    GitError,
    git_environment,
    run_git,
    start_git,
    write_bare_repository,
)
from prcrawl.redaction import without_credentials

logger = logging.getLogger(__name__)

STALL_SECONDS = 120
_PROGRESS_SECONDS = 5
_POLL_SECONDS = 0.1
# This file is the lock, and marks the folder as ours.
_MARKER = "prcrawl-clone"
# The config starts with this line, which marks the folder too.
_SIGNATURE = "# Made by prcrawl\n"
# This file has the checksum of all others, as the last fetch left them.
_CHECKSUM = "prcrawl-checksum"
_SITE_HEAD = "refs/site/HEAD"
_FETCH_OPTIONS = (
    "--progress",
    "--prune",
    "--no-tags",
    "--no-recurse-submodules",
    "--no-write-fetch-head",
)
_REFSPECS = (
    "+refs/heads/*:refs/heads/*",
    "+refs/tags/*:refs/tags/*",
    "+refs/pull/*/head:refs/pull/*/head",
    f"+HEAD:{_SITE_HEAD}",
)
_LEFTOVERS = (
    "*.lock",
    "refs/**/*.lock",
    "objects/**/*.lock",
    "objects/pack/*tmp[_-]*",
    "gc.pid",
    "objects/pack/*.keep",
    "packed-refs.new",
    # A fetch writes only whole history, in packs. No check covers what these would stand in for.
    "objects/??",
    "objects/info/alternates",
    "info",
    "shallow",
)
_REFUSAL = r"read Username|temporarily limiting|(?:error:|HTTP) (?:40[13]|429)"
_REFUSED_TOKEN = "the site refused access; give a token that can read it, or try again later"
_REFUSED_VISITOR = (
    "the site refused access, as it does when it throttles git without a token, and for a private "
    "repository. Set GITHUB_TOKEN and add `-a source=api`, without which no token is sent, "
    "or give a clone of your own with `-a git=PATH`, or try again later"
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
    clone = _OwnClone(folder, url, env, report, lambda: cancelled.is_set() or is_stopping())
    try:
        await asyncio.to_thread(clone.update)
    except (GitError, OSError) as error:
        cause = _explain(str(error), has_token=bool(token))
        raise GitError(hide_secrets(f"{url} could not be fetched into {folder}: {cause}")) from None
    finally:
        cancelled.set()


def _basic(token: str) -> str:
    return base64.b64encode(f"x-access-token:{token}".encode()).decode()


def _environment(folder: Path, url: str, token: str | None, user_agent: str) -> dict[str, str]:
    """Git reaches the site through the same proxy, and trusts the same roots, as the crawl."""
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
    # The config goes in variables, which other users cannot read and no file keeps.
    for index, (key, value) in enumerate(config.items()):
        env |= {f"GIT_CONFIG_KEY_{index}": key, f"GIT_CONFIG_VALUE_{index}": value}
    return env | {
        "GIT_CONFIG_COUNT": str(len(config)),
        "GIT_ALLOW_PROTOCOL": "http:https:file",
        # Otherwise curl sends the passwords in ~/.netrc.
        "HOME": str(folder),
    }


def _is_ours(folder: Path) -> bool:
    with suppress(OSError):
        if (folder / "config").read_bytes().startswith(_SIGNATURE.encode()):
            return True
    return (folder / _MARKER).exists() or not any(folder.iterdir())


@dataclass
class _OwnClone:
    """Brings the clone up to date, under a lock that keeps any other git out of it."""

    folder: Path
    url: str
    env: dict[str, str]
    progress: Callable[[str], None]
    is_stopping: Callable[[], bool]

    def update(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        if not _is_ours(self.folder):
            raise GitError("the folder holds files that prcrawl did not make; move them away")
        with (self.folder / _MARKER).open("ab") as marker:
            self._lock(marker.fileno())
            self._mend()
            self._fetch()

    def _lock(self, descriptor: int) -> None:
        """Wait for the lock. Each git inherits it, so that it lasts until the last has ended.

        `filelock` does not offer its descriptor.
        """
        self._inherited = [] if sys.platform == "win32" else [descriptor]
        if _try_lock(descriptor):
            return
        self.progress("Waiting for another run that is fetching into the same clone")
        while not _try_lock(descriptor):
            self._check_not_stopping()
            time.sleep(_POLL_SECONDS)

    def _check_not_stopping(self) -> None:
        if self.is_stopping():
            raise GitError("the run was stopped")

    def _mend(self) -> None:
        """Leave a sound repository, empty if need be. The network has no say in this."""
        with suppress(OSError):
            # Git's own checks take about as long as a new clone, so they run only after a change.
            if (self.folder / _CHECKSUM).read_bytes() == self._checksum():
                return
        for pattern in _LEFTOVERS:
            for leftover in list(self.folder.glob(pattern)):
                _remove(leftover)
        try:
            self._check()
        except (GitError, OSError) as error:
            if self.is_stopping():
                raise
            logger.warning("%s is damaged, and is made again (%s)", self.folder, error)
            for path in list(self.folder.iterdir()):
                if path.name != _MARKER:
                    _remove(path)
            write_bare_repository(self.folder, _SIGNATURE)

    def _fetch(self) -> None:
        self._run("config", "--", "remote.origin.url", without_credentials(self.url))
        self._run_watched("fetch", *_FETCH_OPTIONS, "--", self.url, *_REFSPECS)
        # A fetch gives the commit of the site's default branch, but not its name.
        names = self._run(
            "for-each-ref", "--format=%(refname)", f"--points-at={_SITE_HEAD}", "refs/heads"
        ).split()
        usual = [self._run("symbolic-ref", "HEAD").strip(), "refs/heads/main", "refs/heads/master"]
        for name in [*usual, *names]:
            if name in names:
                self._run("symbolic-ref", "HEAD", name)
                break
        (self.folder / _CHECKSUM).write_bytes(self._checksum())

    def _check(self) -> None:
        """Write the config anew, and raise an error if anything else is damaged."""
        write_bare_repository(self.folder, _SIGNATURE)
        self._run("symbolic-ref", "HEAD")
        # A full fsck would also object to the malformed old commits that some projects have.
        self._run_watched("fsck", "--connectivity-only", "--no-dangling")
        for index in self.folder.glob("objects/pack/*.idx"):
            self._run_watched("verify-pack", str(index))

    def _checksum(self) -> bytes:
        checksum = 0
        for path in sorted(self.folder.rglob("*")):
            if path.name in (_MARKER, _CHECKSUM):
                continue
            checksum = zlib.crc32(bytes(path.relative_to(self.folder)), checksum)
            if path.is_file():
                with path.open("rb") as file:
                    while block := file.read(1 << 20):
                        checksum = zlib.crc32(block, checksum)
        return b"%08x" % checksum

    def _run(self, *arguments: str) -> str:
        return run_git(self.folder, *arguments, pass_fds=self._inherited)

    def _run_watched(self, *arguments: str) -> None:
        """Run a command that may take long, and end it if the run is stopped."""
        watchdog = start_git(
            self.folder,
            "--git-dir=.",
            *arguments,
            launcher=[sys.executable, "-I", "-S", "-c", _WATCHDOG],
            env=self.env,
            stdout=subprocess.DEVNULL,
            pass_fds=self._inherited,
            start_new_session=True,
        )
        assert watchdog.stdin and watchdog.stderr
        with watchdog, ThreadPoolExecutor(1) as pool, watchdog.stdin:
            reading = pool.submit(_read_messages, watchdog.stderr, self.progress)
            while not wait([reading], _POLL_SECONDS).done:
                self._check_not_stopping()
            messages = reading.result()
            if watchdog.wait():
                raise GitError(messages or "git was killed")


def _remove(path: Path) -> None:
    if path.is_symlink():
        path.unlink()
        return
    # Git makes its packs read-only, and Windows deletes no such file.
    path.chmod(stat.S_IRWXU)
    if path.is_file():
        path.unlink()
        return
    for child in list(path.iterdir()):
        _remove(child)
    path.rmdir()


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


def _read_messages(stream: IO[bytes], progress: Callable[[str], None]) -> str:
    """Pass git's progress on, and return its last other messages."""
    messages: deque[str] = deque(maxlen=5)
    reported = float("-inf")
    with io.TextIOWrapper(stream, "utf-8", "replace", newline="") as lines:
        for line in lines:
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


def _explain(messages: str, *, has_token: bool) -> str:
    causes = {
        _REFUSAL: _REFUSED_TOKEN if has_token else _REFUSED_VISITOR,
        "returned error: 30": "the site redirects elsewhere, and redirects are not followed",
        "too slow": f"nothing arrived for {STALL_SECONDS} seconds",
        "certificate": "the site's certificate could not be verified; see SSL_CERT_FILE",
    }
    for pattern, cause in causes.items():
        if re.search(pattern, messages):
            return f"{cause} (git: {messages})"
    return messages
