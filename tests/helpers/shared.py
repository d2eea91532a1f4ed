"""The real pages and data in ../shared, which are not part of the repository."""

import os
from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[3] / "shared"
# A server's thread cannot skip a test, so it leaves the reason here.
skips_in_servers = []


def skip_outside_ci(reason):
    """CI has everything, so there a skip would hide a test that never runs."""
    if os.environ.get("CI"):
        pytest.fail(reason)
    pytest.skip(reason)


def skip_if_a_server_asked():
    if skips_in_servers:
        reason = skips_in_servers[-1]
        skips_in_servers.clear()
        pytest.skip(reason)


def shared_path(relative):
    path = SHARED / relative
    if not path.exists():
        skip_outside_ci(f"needs ../shared/{relative}, real data that the repository does not hold")
    return path
