import gc
import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

from tests.helpers.loopback import sitecustomize
from tests.helpers.shared import skip_if_a_server_asked

ROOT = Path(__file__).resolve().parents[1]
MEMORY = "/dev/shm"
# These start first, so that no worker is left with one when the others have finished.
LONGEST = {"test_browser.py", "test_docs.py", "test_operating_guide.py", "test_scrapyd.py"}

os.environ["PYTHONPATH"] = os.pathsep.join(map(str, (Path(sitecustomize.__file__).parent, ROOT)))
for name in list(os.environ):
    if name.startswith("PRCRAWL_") or name.lower().endswith(("_proxy", "_token")):
        del os.environ[name]
# Without bytecode, each new interpreter and each Scrapyd job compiles prcrawl again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
sys.dont_write_bytecode = False
# A test that forgets its server finds nothing there, instead of GitHub.
os.environ["PRCRAWL_BASE_URL"] = "http://127.0.0.1:9"


def is_roomy_and_executable(folder):
    about = os.statvfs(folder)
    return about.f_bavail * about.f_frsize > 4 * 2**30 and not about.f_flag & os.ST_NOEXEC


# Each crawl waits for the disk a dozen times, unless its folder is in memory.
if os.access(MEMORY, os.W_OK) and is_roomy_and_executable(MEMORY):
    os.environ.setdefault("PYTEST_DEBUG_TEMPROOT", MEMORY)

# The stand-in holds many objects for long, and the default would keep scanning them.
gc.set_threshold(50_000)

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

pytest.register_assert_rewrite("tests.helpers.running")
pytest_plugins = ["tests.helpers.s3"]


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """One more than the processors, which keeps them busy while a test waits."""
    return (yield) + 1


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: item.path.name not in LONGEST)
    # The modules and tests live to the end, so the collector can skip them.
    gc.freeze()


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    finally:
        skip_if_a_server_asked()


@pytest.fixture
def user(tmp_path):
    from tests.helpers.running import User

    return User(tmp_path)
