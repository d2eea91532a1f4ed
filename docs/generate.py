"""Rewrites the schemas and the parts of docs/ that derive from the code: python docs/generate.py"""

import ast
import inspect
import json
import re
import sys
from dataclasses import fields
from itertools import pairwise
from pathlib import Path
from typing import Any

import msgspec

from prcrawl import items
from prcrawl.arguments import DECLARED
from prcrawl.export.study import DERIVED_TABLES
from prcrawl.items import PARSER_VERSIONS, ROW_TABLES, TABLES, Evidence, Gap
from prcrawl.store.runs import RunReport

DOCS = Path(__file__).parent / "reference"
SCHEMAS = Path(__file__).parents[1] / "prcrawl" / "schemas"
VERSIONS_LINE = f"<!-- parser versions: {PARSER_VERSIONS} -->"
FILES = {f"{name}.jsonl": record for name, record in TABLES.items()} | {"run.json": RunReport}


def described(statements: list[ast.stmt], of_types: dict[str, str]) -> dict[str, str]:
    """Return the docstring under each name, or else the description of its type."""
    found = {}
    for statement, following in pairwise([*statements, None]):
        match statement:
            case ast.AnnAssign(target=ast.Name(name), annotation=annotation):
                found[name] = of_types.get(ast.unparse(annotation), "")
            case ast.Assign(targets=[ast.Name(name)]):
                found[name] = ""
            case _:
                continue
        if isinstance(following, ast.Expr):
            found[name] = " ".join(ast.literal_eval(following.value).split())
    return found


def descriptions(class_name: str, record: type) -> dict[str, str]:
    """Describe the fields of a record, or of a class that is nested in it."""
    named_class = getattr(inspect.getmodule(record), class_name)
    (definition,) = ast.parse(inspect.getsource(named_class)).body
    return described(definition.body, OF_TYPES)


OF_TYPES = described(ast.parse(inspect.getsource(items)).body, {})


def schema_of(record: type) -> dict[str, Any]:
    """Every field is always written, so every field is required and none has a default."""
    definitions = msgspec.json.schema(record)["$defs"]
    # Later releases and users' pipelines add causes, so the schema allows any text.
    if definitions.pop("Cause", None):
        definitions = json.loads(
            json.dumps(definitions).replace('"$ref": "#/$defs/Cause"', '"type": "string"')
        )
    for class_name, definition in definitions.items():
        properties = definition["properties"]
        definition["required"] = list(properties)
        for name, description in descriptions(class_name, record).items():
            properties[name].pop("default", None)
            if description:
                properties[name] = {"description": description} | properties[name]
    own = definitions.pop(record.__name__)
    own["properties"] = {each.name: own["properties"][each.name] for each in fields(record)}
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **own, "$defs": definitions}


def type_words(about: dict[str, Any]) -> str:
    if "anyOf" in about:
        kinds = sorted(map(type_words, about["anyOf"]), key="null".__eq__)
        return " or ".join(kinds).replace(" or null", "?")
    if "enum" in about:
        return ", ".join(f"`{value}`" for value in about["enum"])
    if "$ref" in about:
        return str(about["$ref"]).rpartition("/")[2].lower()
    if about["type"] == "array":
        return f"list of {type_words(about['items'])}"
    return "time" if about.get("format") == "date-time" else str(about["type"])


def record_section(heading: str, record: type) -> str:
    schema = schema_of(record)
    rows = (
        f"| `{name}` | {type_words(about)} | {about['description']} |"
        for name, about in schema["properties"].items()
    )
    table = "\n".join(["| field | type | meaning |", "|---|---|---|", *rows])
    return f"### {heading}\n\n{schema['description']}\n\n{table}"


def argument_table() -> str:
    rows = (
        f"| `{name}` | {'`' + about['default'] + '`' if about['default'] else ''} "
        f"| {about['meaning']} |"
        for name, about in DECLARED.items()
    )
    return "\n".join(["| `-a` | default | meaning |", "|---|---|---|", *rows])


def filled(page: str, text: str) -> str:
    marked = re.compile(r"(?<=<!-- generated -->\n).*(?=<!-- end -->)", re.DOTALL)
    return marked.sub(lambda _: f"{text}\n", (DOCS / page).read_text(encoding="utf-8"))


def generated() -> dict[Path, str]:
    records = FILES | {"A gap": Gap, "A piece of evidence": Evidence}
    sections = "\n\n".join(record_section(*pair) for pair in records.items())
    derived = "\n\n".join(record_section(*pair) for pair in DERIVED_TABLES.items())
    schemas = {
        SCHEMAS / f"{Path(name).stem}.json": json.dumps(schema_of(record), indent=1) + "\n"
        for name, record in (FILES | DERIVED_TABLES).items()
    }
    return schemas | {
        DOCS / "crawling.md": filled("crawling.md", argument_table()),
        DOCS / "metrics.md": filled("metrics.md", derived),
        DOCS / "records.md": filled("records.md", f"{VERSIONS_LINE}\n\n{sections}"),
    }


def check_parser_version() -> None:
    """Refuse a new field until PARSER_VERSIONS is raised, or stored pages would never get it."""
    if VERSIONS_LINE not in (DOCS / "records.md").read_text(encoding="utf-8"):
        return
    for table in ("pulls", "issues", "commits", *ROW_TABLES):
        path = SCHEMAS / f"{table}.json"
        known = json.loads(path.read_bytes())["properties"] if path.exists() else {}
        # No parser fills these, so reading a page again would not give them.
        derived = ("extra", "gone_at", "first_release")
        parsed = (field.name for field in fields(TABLES[table]) if field.name not in derived)
        if new := [name for name in parsed if name not in known]:
            sys.exit(f"{table} gains {', '.join(new)}; raise PARSER_VERSIONS in prcrawl/items.py")


if __name__ == "__main__":
    check_parser_version()
    for path, content in generated().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(content, encoding="utf-8")
