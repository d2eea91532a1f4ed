"""A warning from prcrawl's code, or a coroutine that was never awaited, fails a test."""

import pytest

WARNING = "import warnings; warnings.warn_explicit('old', FutureWarning, 'x.py', 1, 'prcrawl.x')"
NOT_AWAITED = "async def forgotten(): pass\nforgotten()"


def test_in_this_process():
    with pytest.raises(FutureWarning):
        exec(WARNING)


@pytest.mark.parametrize(("code", "message"), [(WARNING, "old"), (NOT_AWAITED, "never awaited")])
def test_in_a_process_that_a_test_starts(user, code, message):
    with user.start_python("-c", code) as process:
        assert message in process.communicate()[1]
    assert process.returncode != 0
