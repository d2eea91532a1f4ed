"""Everything in docs/reference/promises.md still holds.

promises.json lists what the manual offers. A name leaves it only with an upgrade step in the
changelog.
"""

import inspect
import json
import re
from pkgutil import resolve_name

import pytest

from prcrawl.arguments import DECLARED
from prcrawl.items import Cause
from tests.helpers.git_project import project
from tests.helpers.running import ROOT, User
from tests.standin import StandIn, cuda_python

PROMISED = json.loads((ROOT / "tests/promises.json").read_bytes())
FLAGS_OF_EVERY_COMMAND = "-h --help -s --set -L --loglevel --logfile --nolog"
PRINT_THE_SETTINGS_OF_A_CRAWL = """
import json, os, sys
from scrapy import signals
from scrapy.crawler import CrawlerProcess
from scrapy.utils.project import get_project_settings

def report(spider):
    print(json.dumps({name: spider.settings[name] for name in sys.argv[1:]}, default=dict))
    sys.stdout.flush()
    os._exit(0)

process = CrawlerProcess(get_project_settings())
crawler = process.create_crawler("prs")
crawler.signals.connect(report, signals.spider_opened)
process.crawl(crawler, repo="o/r")
process.start()
"""


def accepts_every_old_call(function, old_parameters):
    old = inspect.signature(eval(f"lambda {old_parameters}: None")).parameters
    new = inspect.signature(function).parameters

    def positional(parameters):
        return [name for name, each in parameters.items() if each.kind < each.KEYWORD_ONLY]

    def required(parameters):
        return {
            name
            for name, each in parameters.items()
            if each.default is each.empty
            and each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
        }

    return (
        old.keys() <= new.keys()
        and positional(new)[: len(positional(old))] == positional(old)
        and required(new) <= required(old)
    )


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a, b=1, c=2, *, d=3: 0, True),
        (lambda a, c=2, b=1: 0, False),
        (lambda a, b: 0, False),
        (lambda a, *, b=1: 0, False),
        (lambda a, b=1, *, c: 0, False),
        (lambda renamed, b=1: 0, False),
    ],
)
def test_only_an_addition_counts_as_compatible(function, expected):
    assert accepts_every_old_call(function, "a, b=...") == expected


def test_names_import_and_accept_the_same_calls():
    broken = []
    for name, parameters in PROMISED["names"].items():
        try:
            found = resolve_name(name)
        except (ImportError, AttributeError):
            broken.append(f"{name} is gone")
            continue
        if parameters is not None and not accepts_every_old_call(found, parameters):
            broken.append(f"{name}({parameters}) has changed")
    assert broken == []


@pytest.mark.parametrize("module", PROMISED["exports"])
def test_a_package_exports_the_same_names(module):
    assert set(PROMISED["exports"][module].split()) <= set(resolve_name(module).__all__)


@pytest.mark.parametrize("path", PROMISED["components"])
def test_a_component_keeps_its_path(path):
    assert inspect.isclass(resolve_name(path))


def test_a_crawl_has_the_same_default_settings(user):
    user.env["SCRAPY_SETTINGS_MODULE"] = "prcrawl.settings"
    names = [*PROMISED["settings"], "RETRY_HTTP_CODES", "USER_AGENT"]
    with StandIn() as github:
        user.env["PRCRAWL_BASE_URL"] = github.url
        settings = json.loads(user.python("-c", PRINT_THE_SETTINGS_OF_A_CRAWL, *names).stdout)
    assert settings.pop("RETRY_HTTP_CODES") == [408, *range(500, 600)]
    assert settings.pop("USER_AGENT").startswith("prcrawl/")
    assert settings == PROMISED["settings"]


def test_arguments_keep_their_names_and_defaults():
    defaults = {name: DECLARED[name]["default"] for name in PROMISED["arguments"]}
    assert defaults == PROMISED["arguments"]


@pytest.mark.parametrize("command", PROMISED["commands"])
def test_a_command_keeps_its_flags(user, command):
    options = re.findall(r"^  (-.*?)(?:  |$)", user.run(command, "-h").stdout, re.MULTILINE)
    offered = set(re.split(r"[ ,]+", " ".join(options)))
    assert set(f"{PROMISED['commands'][command]} {FLAGS_OF_EVERY_COMMAND}".split()) <= offered


def test_causes_keep_their_codes():
    assert set(PROMISED["causes"].split()) <= set(map(str, Cause))


@pytest.fixture(scope="module")
def output(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("promises"))
    user.fresh = True
    with StandIn(cuda_python()) as github:
        return user.crawl(github, "NVIDIA/cuda-python", prs=969)


@pytest.fixture(scope="module")
def output_with_git(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("promises"))
    with StandIn(project(user.folder / "site").repo) as github:
        return user.crawl(github, "o/r", git="clone")


@pytest.mark.parametrize("table", PROMISED["tables"])
def test_a_table_keeps_its_fields_in_order(output, output_with_git, table):
    row, *_ = output.table(table) or output_with_git.table(table)
    fields = PROMISED["tables"][table].split()
    assert [name for name in row if name in fields] == fields


def test_run_json_keeps_its_fields(output):
    assert set(PROMISED["run"].split()) <= output.report.keys()


def test_the_manual_lists_what_is_promised():
    page = (ROOT / "docs/reference/promises.md").read_text()
    listed = set(re.findall(r"`([^`]+)`", page))
    modules = {name.partition(":")[0] for name in PROMISED["names"]}
    assert (modules | set(PROMISED["components"])) - listed == set()
