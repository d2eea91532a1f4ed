"""The small cases of ../shared/gate. `python -m benchmarks.gate` prints their score."""

import pytest

from tests.helpers.gate_cases import judge, load_cases, outcome_of
from tests.helpers.running import User

# `backport/3.1` is not taken to mean `widget-base-3.1`, since it could as well be `docs-3.1`.
NEEDS_A_MAPPING = {"label-name-4"}
PARTS = 4


@pytest.mark.parametrize("part", range(PARTS))
def test_each_case_is_right(part, tmp_path):
    verdicts = {}
    for case in load_cases()[part::PARTS]:
        (folder := tmp_path / case["id"]).mkdir()
        verdicts[case["id"]] = judge(case, outcome_of(User(folder), case["input"]))
    assert verdicts == {id_: "wrong" if id_ in NEEDS_A_MAPPING else "right" for id_ in verdicts}
