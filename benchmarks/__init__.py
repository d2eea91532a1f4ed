"""Measurements. Each runs as `python -m benchmarks.NAME` in the checkout."""

from compileall import compile_dir
from pathlib import Path

# As installing it would. Where Python writes no bytecode, each start would compile it all again.
compile_dir(Path(__file__).parents[1] / "prcrawl", quiet=1)
