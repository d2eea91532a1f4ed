"""Try prcrawl with no network or token: `python -m tests.standin.demo`.

It serves a small imitation of NVIDIA/cuda-python on loopback, crawls it, and asks three questions.
"""

import os
import shlex
import subprocess
import sys

from . import StandIn, cuda_python

# Apart from real crawls, so that the made-up pages never mix with the real repository's.
OUTPUT = "output/demo"
UNPACED = ("-s", "DOWNLOAD_DELAY=0", "-s", "AUTOTHROTTLE_ENABLED=0")


def prcrawl(*words, unshown=(), **variables):
    print(f"\n$ prcrawl {shlex.join(words)}", flush=True)
    environment = os.environ | {"PRCRAWL_OUTPUT": OUTPUT, "no_proxy": "127.0.0.1"} | variables
    command = [sys.executable, "-m", "prcrawl", *words, *unshown]
    if status := subprocess.run(command, env=environment).returncode:
        sys.exit(status)


def main():
    repo = cuda_python()
    with StandIn(repo) as site:
        print(f"A stand-in for GitHub is serving a small imitation of {repo.name} at {site.url}.")
        # Without a terminal, the crawl would print Scrapy's whole log.
        quiet = () if sys.stderr.isatty() else ("-L", "WARNING")
        crawl = ("crawl", "prs", "-a", f"repo={repo.name}")
        prcrawl(*crawl, unshown=(*UNPACED, *quiet), PRCRAWL_BASE_URL=site.url)
    prcrawl("backports", repo.name, "--label", "to-be-backported", "--branch", "12.9.x")
    prcrawl("show", f"{repo.name}#2792")
    prcrawl("report", repo.name)
    print(f"\nOpen that file in a browser. To ask more, add --output {OUTPUT} to any command.")


if __name__ == "__main__":
    main()
