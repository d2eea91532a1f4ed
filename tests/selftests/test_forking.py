"""A forked command behaves as one in a new interpreter does."""

import signal

import pytest

PROBE = """
import os, sys
print(__name__, sys.argv[1:], os.getcwd(), os.environ["COLOUR"], input())
print("prcrawl.items" in sys.modules, file=sys.stderr)
sys.exit(3)
"""


@pytest.mark.parametrize(
    "words", [["-c", PROBE], ["probe.py"], ["-m", "probe"]], ids=lambda w: w[0]
)
def test_a_fork_has_the_folder_environment_streams_and_status_of_a_new_process(user, words):
    (user.folder / "probe.py").write_text(PROBE)
    user.env["COLOUR"] = "red"
    forked, fresh = (
        user.python(*words, "é", input="typed\n", status=3, fresh=fresh) for fresh in (False, True)
    )
    assert forked.stdout == fresh.stdout
    assert f"__main__ ['é'] {user.folder} red typed" in forked.stdout
    assert (forked.stderr, fresh.stderr) == ("True\n", "False\n")


@pytest.mark.parametrize(
    ("ending", "status"), [("pass", 0), ("sys.exit('Why')", 1), ("sys.exit(None)", 0)]
)
def test_a_fork_ends_as_a_new_process_does(user, ending, status):
    code = f"import atexit, sys; atexit.register(print, 'Last', end=''); {ending}"
    forked, fresh = (user.python("-c", code, status=status, fresh=fresh) for fresh in (False, True))
    assert (forked.stdout, forked.stderr) == ("Last", fresh.stderr)


def test_a_fork_can_be_killed(user):
    with user.start_python("-c", "import signal; print(flush=True); signal.pause()") as process:
        process.stdout.readline()
        assert process.poll() is None
        process.kill()
    assert process.returncode == -signal.SIGKILL


def test_two_forks_in_a_row_have_different_hash_seeds(user):
    assert len({user.python("-c", "print(hash('x'))").stdout for _ in range(2)}) == 2


def test_a_variable_that_python_reads_at_start_gets_a_new_interpreter(user):
    user.env["PYTHONHASHSEED"] = "0"
    assert user.python("-c", "import sys; print(sys.flags.hash_randomization)").stdout == "0\n"


def test_scrapy_commands_run_in_the_project(user):
    assert "prs" in user.scrapy("list").stdout.split()
