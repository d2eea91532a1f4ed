import gzip
import json
import re
import runpy
import shutil
from itertools import pairwise
from urllib.request import urlopen

import jsonschema
import pytest

from prcrawl import settings
from tests.helpers.examples import examples_of, words_of
from tests.helpers.git_project import project
from tests.helpers.running import PACE, ROOT, TABLES, User
from tests.standin import TOKEN, StandIn, cuda_python

DOCS = ROOT / "docs"
REPO = "NVIDIA/cuda-python"
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(DOCS.glob("*/*.md"))]
FOR_DEVELOPERS = [*ROOT.glob("prcrawl/**/README.md"), *ROOT.glob("[bt]*/README.md")]
# Their examples need a project, a repository or Scrapyd nodes, and have tests of their own.
TESTED_ELSEWHERE = {"extending.md", "release-guide.md", "research-guide.md", "operating.md"}
WITH_EXAMPLES = [
    page for page in PAGES if page.name not in TESTED_ELSEWHERE and any(examples_of(page))
]
# Appended to a Python example. A recipe names its table `result`, and must not come out empty.
RESULT_HAS_ROWS = """
if hasattr(globals().get("result"), "dropna"):
    assert len(result.dropna()) > 0
if hasattr(globals().get("result"), "drop_nulls"):
    assert len(result.drop_nulls()) > 0
"""


@pytest.fixture(scope="module")
def github(tmp_path_factory):
    """Serves cuda-python, and for the examples that need git a small project, acme/widget."""
    widget = project(tmp_path_factory.mktemp("widget"), "acme/widget")
    with StandIn(cuda_python(), widget.repo) as github:
        github.widget = widget
        yield github


@pytest.fixture(scope="module")
def numbers(github):
    """Naming them spares each crawl its search through three thousand unused numbers."""
    return ",".join(str(pull["number"]) for pull in github.repos[0].newest_first("pull"))


@pytest.fixture(scope="module")
def crawled(tmp_path_factory, github, numbers):
    user = User(tmp_path_factory.mktemp("docs"))
    user.crawl(github, REPO, prs=numbers)
    return user


def test_generated_pages_are_current():
    for path, content in runpy.run_path(DOCS / "generate.py")["generated"]().items():
        assert path.read_text(encoding="utf-8") == content, "run python docs/generate.py"


def test_every_setting_is_described():
    described = (DOCS / "reference/crawling.md").read_text()
    ours = [name for name in vars(settings) if name.startswith("PRCRAWL_")]
    assert ours
    assert [name for name in ours if f"| `{name}` |" not in described] == []


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def test_links_between_pages_lead_somewhere():
    for page in (*PAGES, *FOR_DEVELOPERS):
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            assert not anchor or anchor in anchors_of(target), f"{page.name}: {name}#{anchor}"


@pytest.mark.parametrize("name", [*TABLES, "run"])
def test_output_fits_its_schema(crawled, name):
    output = crawled.output(REPO)
    schema = json.loads((ROOT / "prcrawl/schemas" / f"{name}.json").read_bytes())
    validator = jsonschema.Draft202012Validator(schema | {"additionalProperties": False})
    rows = [output.report] if name == "run" else output.table(name)
    assert rows
    assert [error.message for row in rows for error in validator.iter_errors(row)] == []


def run_command(user, line, github, numbers):
    """Runs it as written, but against the stand-in and without pauses between requests."""
    line = line.replace("OWNER/NAME", REPO).replace("http://127.0.0.1:8000", github.url)
    program, *words = words_of(line)
    if words[0] == "crawl" and REPO in line and not re.search(r"\b(prs|source)=", line):
        words += ["-a", f"prs={numbers}"]
    if "saved-page.html" in words:
        page = urlopen(f"{github.url}/{REPO}/pull/969").read()
        (user.folder / "saved-page.html").write_bytes(page)
    words += PACE
    run = user.scrapy if program == "scrapy" else user.run
    # The manual shows the release gate failing.
    done = run(*words, status=int("--check" in words))
    targets = [target for option, target in pairwise(words) if option in ("-o", "-O")]
    for target in targets:
        assert_has_rows(user.folder, target)
    if not targets and words[0] not in ("crawl", "report"):
        assert len(done.stdout) > 20, line


def assert_has_rows(folder, target):
    """A feed or an export holds more than a heading. Of several, some tables may be empty."""
    pattern = re.sub(r"%\(\w+\)s", "*", target.partition(":")[0].replace("%(repo)s", REPO))
    contents = [path.read_bytes() for path in folder.glob(re.sub("/$", "/*", pattern))]
    if target.partition(":")[0].endswith(".gz"):
        contents = list(map(gzip.decompress, contents))
    assert any(content.count(b"\n") > 2 for content in contents), target


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_the_examples_of_a_page_run_in_order(page, user, crawled, github, numbers):
    examples = list(examples_of(page))
    if " crawl " not in examples[0][1]:
        shutil.copytree(crawled.folder, user.folder, dirs_exist_ok=True)
    user.env = {"PRCRAWL_BASE_URL": github.url, "GITHUB_TOKEN": TOKEN, "HOME": str(user.folder)}
    if "~/src/widget" in page.read_text():
        github.widget.clone(user.folder / "src/widget")
    for kind, text in examples:
        if kind == "python":
            (user.folder / "example.py").write_text(text + RESULT_HAS_ROWS, encoding="utf-8")
            user.python("example.py")
        else:
            run_command(user, text, github, numbers)


def test_examples_are_found_in_every_form(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "`prcrawl show` and `prcrawl relink OWNER/NAME`\n\n"
        "    $ prcrawl show o/r#1  # why\n    its output\n\n"
        "```sh\ncd x && .venv/bin/scrapy \\\nlist\n```\n\n"
        "```python\npass\n```\n"
    )
    *commands, block = examples_of(page)
    assert [words_of(line) for _, line in commands] == [
        ["prcrawl", "relink", "OWNER/NAME"],
        ["prcrawl", "show", "o/r#1"],
        ["scrapy", "list"],
    ]
    assert block == ("python", "pass\n")
