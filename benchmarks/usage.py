"""What a command costs."""

import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

# A child's peak memory starts at its parent's, so a small process must start the command.
_MEASURE = """
import os, subprocess, sys, time
began = time.monotonic()
_, status, used = os.wait4(subprocess.Popen(sys.argv[2:]).pid, 0)
with open(sys.argv[1], "w") as file:
    print(used.ru_utime + used.ru_stime, time.monotonic() - began, used.ru_maxrss / 1024, file=file)
sys.exit(os.waitstatus_to_exitcode(status))
"""


@dataclass(frozen=True)
class Usage:
    cpu: float
    wall: float
    megabytes: float


def measure(
    words: list[object], folder: Path, output: Path | None = None, status: int = 0
) -> Usage:
    with tempfile.NamedTemporaryFile("r") as result, open(output or "/dev/null", "wb") as stdout:  # noqa: PTH123
        command = [sys.executable, "-S", "-c", _MEASURE, result.name, *map(str, words)]
        done = subprocess.run(command, cwd=folder, stdout=stdout, stderr=subprocess.PIPE, text=True)
        if done.returncode != status:
            sys.exit(f"{words} failed:\n{done.stderr[-2000:]}")
        return Usage(*map(float, result.read().split()))


def measure_prcrawl(words: list[object], folder: Path, status: int = 0) -> Usage:
    return measure([sys.executable, "-m", "prcrawl", *words], folder, status=status)
