"""Runs the benchmarks that need no clone, one after another."""

import subprocess
import sys

for name in (
    "cpu",
    "parsers",
    "asked",
    "first_answer",
    "forecast",
    "points",
    "scale",
    "large_store",
    "commands",
    "changes",
    "peer",
    "pace",
    "faults",
    "changing_site",
    "relations",
    "gate",
    "bitcoin",
    "report",
):
    print(f"\n== {name}", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{name}"], check=True)
