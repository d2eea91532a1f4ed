import json
import re
import runpy

import jsonschema
import pytest

from prcrawl import settings
from tests.helpers.running import ROOT, TABLES, User
from tests.standin import StandIn, cuda_python

DOCS = ROOT / "docs"
RECIPES = re.findall(r"```python\n(.*?)```", (DOCS / "exports.md").read_text(), re.DOTALL)


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("docs"))
    with StandIn(cuda_python()) as github:
        user.crawl(github, "NVIDIA/cuda-python", prs="323,969,1821,2118,2792")
    return user


def test_generated_pages_are_current():
    for path, content in runpy.run_path(DOCS / "generate.py")["generated"]().items():
        assert path.read_text(encoding="utf-8") == content, "run python docs/generate.py"


def test_every_setting_is_described():
    described = (DOCS / "crawling.md").read_text()
    ours = [name for name in vars(settings) if name.startswith("PRCRAWL_")]
    assert [name for name in ours if f"| `{name}` |" not in described] == []


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *DOCS.glob("*.md")]:
        for target in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


@pytest.mark.parametrize("name", [*TABLES, "run"])
def test_output_fits_its_schema(crawled, name):
    output = crawled.output("NVIDIA/cuda-python")
    schema = json.loads((DOCS / "schemas" / f"{name}.json").read_bytes())
    validator = jsonschema.Draft202012Validator(schema | {"additionalProperties": False})
    rows = [output.report] if name == "run" else output.table(name)
    assert rows
    assert [error.message for row in rows for error in validator.iter_errors(row)] == []


@pytest.mark.parametrize("recipe", RECIPES, ids=range(len(RECIPES)))
def test_a_recipe_gives_rows(crawled, recipe, monkeypatch):
    monkeypatch.chdir(crawled.folder)
    names = {}
    exec(recipe, names)
    assert len(names["result"].dropna()) > 0
