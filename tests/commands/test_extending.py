"""Runs every example of docs/guides/extending.md, in order, in one folder."""

import csv
import json
import re
import shlex

import pytest

from tests.helpers.running import PACE, ROOT, UNPACED, User
from tests.standin import Repo, StandIn, pull

BLOCKS = re.findall(
    r"```(\w+)\n(.*?)```", (ROOT / "docs/guides/extending.md").read_text(), re.DOTALL
)
THREE = pull(3, "Three", labels=["documentation"])
REPO = Repo("o/r", [pull(1, "[WIP] One", state="merged"), pull(2, "Bump x"), THREE])


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("extending"))
    user.printed = {}
    with StandIn(REPO) as github:
        user.env = {"PRCRAWL_BASE_URL": github.url}
        files, commands = {}, []
        for language, block in BLOCKS:
            text = block.replace("OWNER/NAME", "o/r").replace("https://github.com", github.url)
            if language == "sh":
                commands += text.splitlines()
            else:
                files[text.split()[1]] = text
        files["mysettings.py"] += f"globals().update({UNPACED})\n"
        files["script.py"] = files["script.py"].replace("output=", f"settings={UNPACED}, output=")
        files["process.py"] = files["process.py"].replace("Process({", f"Process({UNPACED} | {{")
        for name, text in files.items():
            (user.folder / name).write_text(text)
        for line in commands:
            program, command, *rest = shlex.split(line)
            name = rest[0] if command == "crawl" else command
            if program == "scrapy":
                done = user.scrapy(command, *rest)
            else:
                done = user.run(command, *rest, *PACE)
            user.printed[name] = done.stderr if command == "check" else done.stdout
        for name in ("script.py", "process.py"):
            user.printed[name] = user.python(name).stdout
    return user


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_the_pipeline_drops_and_changes(ran):
    titles = {number: row["title"] for number, row in ran.output("o/r").pulls.items()}
    assert titles == {1: "One", 3: "Three"}


def test_the_fields_are_added(ran):
    extra = ran.output("o/r").pulls[3]["extra"]
    assert (extra["team"], extra["tab"].split()[0]) == ("docs", "Three")
    teams = {row["number"]: row["extra.team"] for row in rows(ran.folder / "teams.csv")}
    assert teams == {"1": "", "3": "docs"}


def test_the_subclass_has_its_argument_and_sees_the_stats(ran):
    assert ran.printed["team"] == "docs finished 2\n"
    assert ran.printed["myspiders.TeamSpider"].startswith("tools finished")


def test_check_is_scrapys_own(ran):
    assert "Ran 0 contracts" in ran.printed["check"]


def test_the_second_spider_exports_its_own_columns(ran):
    [row] = rows(ran.folder / "titles.csv")
    assert list(row) == ["title"]
    assert "One" in row["title"]


def test_the_feeds_are_changed(ran):
    assert rows(ran.folder / "merged.csv") == [{"number": "1", "title": "One"}]
    counts = map(json.loads, (ran.folder / "counts.jsonl").read_text().splitlines())
    assert [(row["id"], list(row)) for row in counts] == [
        (f"o/r#{number}", ["id", "events"]) for number in (1, 3)
    ]


def test_the_disabled_pipeline_derives_nothing(ran):
    assert ran.output("o/r").table("relations")
    assert ran.output("o/r", "plain").selected == [1, 2, 3]
    assert ran.output("o/r", "plain").table("relations") == []


@pytest.mark.parametrize("command", ["shell", "fetch", "parse"])
def test_a_single_page_is_shown(ran, command):
    assert "[WIP] One" in ran.printed[command]


def test_the_scripts_crawl(ran):
    assert ran.printed["script.py"].count("finished 3\n") == 2
    assert "study finished 3\n" in ran.printed["script.py"]
    assert ran.printed["process.py"] == "finished 1\n"
