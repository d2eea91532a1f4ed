"""A crawl through faults and kills, beside an undisturbed one."""

import random
import subprocess
from dataclasses import dataclass

from tests.helpers.running import crawl_words, wait_until
from tests.standin import StandIn
from tests.standin.faults import SeededFaults

SETTINGS = {"DOWNLOAD_TIMEOUT": 1}


@dataclass
class Ordeal:
    clean: object
    disturbed: object
    faults: SeededFaults
    kills: int
    runs_to_finish: int
    requests: int


def go_through(user, repo, kills, seed=1):
    with StandIn(repo) as github:
        clean = user.crawl(github, repo.name, output="clean")
    faults = SeededFaults(0.1, seed)
    moments = sorted(random.Random(seed).sample(range(3, len(clean.asked)), kills))
    killed = 0
    with StandIn(repo, intercept=faults) as github:
        words = crawl_words(github, repo.name, settings=SETTINGS)
        for moment in moments:
            with user.start(*words, stderr=subprocess.DEVNULL) as crawl:
                due = max(moment, len(github.requests) + 3)
                wait_until(
                    lambda: len(github.requests) >= due or crawl.poll() is not None,  # noqa: B023
                    "the moment of a kill",
                    seconds=600,
                )
                killed += crawl.poll() is None
                crawl.kill()
        runs = 1
        while (disturbed := user.crawl(github, repo.name, settings=SETTINGS, status=None)).status:
            runs += 1
            assert runs < 5, disturbed.log
    return Ordeal(clean, disturbed, faults, killed, runs, len(github.requests))
