"""Starts Python processes cheaply, as forks of a parent that has already done the importing."""

import atexit
import ctypes
import itertools
import json
import os
import socket
import subprocess
import sys
import threading
from functools import cache

PR_SET_CHILD_SUBREAPER = 36
# Python and the C library read these at start-up, so a fork cannot honour other values.
READ_AT_START = ("PYTHON", "LC_", "LANG", "TZ", "LD_", "SSL_", "TMPDIR")
FORKABLE_OPTIONS = {"cwd", "env", "stdin", "stdout", "stderr", "encoding", "errors", "text"}
_ENVIRONMENT = dict(os.environ)
# Two parents take turns. Each has its own hash seed, so output that depends on the order of a set
# still differs between one run and the next.
_turns = itertools.cycle((0, 1))
_lock = threading.Lock()


def start_python(*words, fresh=False, **options):
    """`Popen([python, *words])`. It forks unless `fresh` is set or a fork would differ."""
    options = {"cwd": os.curdir, "env": os.environ} | options
    words = list(map(os.fsdecode, words))
    can_fork = (
        sys.platform == "linux"
        and options.keys() <= FORKABLE_OPTIONS
        and (words[0] in ("-m", "-c") or not words[0].startswith("-"))
        and _read_at_start(options["env"]) == _read_at_start(_ENVIRONMENT)
    )
    start = _Fork if can_fork and not fresh else subprocess.Popen
    return start([sys.executable, *words], **options)


def _read_at_start(env):
    return {name: value for name, value in env.items() if name.startswith(READ_AT_START)}


@cache
def _warm_parent(turn):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with theirs:
        parent = subprocess.Popen(
            [sys.executable, "-m", "tests.helpers.warm_parent", str(theirs.fileno())],
            env=_ENVIRONMENT,
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
        )
    atexit.register(parent.wait)
    atexit.register(ours.close)
    return ours


class _Fork(subprocess.Popen):
    """Becomes a true child of this process, so waiting and signals work as for any `Popen`."""

    def _execute_child(self, args, _path, _preexec, _close, _pass, cwd, env, *rest):
        pipes = rest[3:9]
        theirs = (pipes[0], pipes[3], pipes[5])
        streams = [number if end == -1 else end for number, end in enumerate(theirs)]
        command = {
            "words": args[1:],
            "cwd": os.path.realpath(cwd),
            "env": {name: os.fsdecode(value) for name, value in env.items()},
        }
        prctl = ctypes.CDLL(None).prctl
        with _lock:
            channel = _warm_parent(next(_turns))
            # While this is set, Linux makes an orphaned descendant a child of this process.
            prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
            try:
                socket.send_fds(channel, [json.dumps(command).encode()], streams)
                self.pid = int(channel.recv(32))
            finally:
                prctl(PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
        self._child_created = True
        self._close_pipe_fds(*pipes)
