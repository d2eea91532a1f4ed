"""The README's command that needs no network, and the output that the README shows of it."""

import re

from tests.helpers.running import ROOT


def test_the_demo_shows_what_the_readme_says_and_can_be_run_again(user):
    for _ in range(2):
        done = user.python("-m", "tests.standin.demo")
    printed = " ".join((done.stdout + done.stderr).split())
    shown = re.search(r"```text\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.DOTALL)[1]
    lines = [" ".join(line.split()).removesuffix(" …") for line in shown.splitlines()]
    assert len(lines) > 5
    assert [line for line in lines if line not in printed and line != "…"] == []
    report = re.search(r"Wrote (\S+)", printed)[1]
    assert (user.folder / report).stat().st_size > 10_000
    assert [each.name for each in (user.folder / "output").iterdir()] == ["demo"]
