"""The first code that a Scrapyd job runs. It exists only in the egg."""

import os
import sys
from pathlib import Path

# Scrapyd puts the egg last on the path, where a prcrawl installed on the node would hide it.
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

# What is said outside Scrapy's logging, such as a wrong argument, belongs in the job's log too.
for word in sys.argv:
    if word.startswith("LOG_FILE="):
        with Path(word.removeprefix("LOG_FILE=")).open("ab") as log:
            os.dup2(log.fileno(), sys.stderr.fileno())
