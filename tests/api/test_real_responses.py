"""The readers against the stand-in's API, with the errors that GitHub really gives."""

import asyncio
import json
from functools import partial
from urllib.request import Request, urlopen

from prcrawl.api.client import Client
from prcrawl.api.reading import read_refs
from prcrawl.api.repository import read_repository
from prcrawl.api.schema_fallback import SchemaFallback
from prcrawl.urls import Ref
from tests.standin import Repo, StandIn, issue, pull

SHA = "a" * 40


def run(github, reader):
    async def send(query):
        body = json.dumps({"query": query.text, "variables": query.variables}).encode()
        headers = {"Authorization": f"Bearer {github.token}"}
        with urlopen(Request(f"{github.url}/api/graphql", body, headers)) as response:
            return json.load(response)

    return asyncio.run(reader(Client(send, SchemaFallback())))


def read(github, *refs):
    return run(github, partial(read_refs, refs=list(refs), origin=github.origin))


def test_the_repository_id_survives_a_rename():
    repo = Repo("o/r", [pull(1), issue(2)])
    repo.commits[SHA] = {}
    first_id = repo.id
    repo.rename("new/name")
    refs = Ref("pull", "o/r", 1), Ref("issue", "o/r", 2), Ref("commit", "o/r", sha=SHA)
    with StandIn(repo) as github:
        found = run(github, partial(read_repository, name="o/r"))
        pages = [page for ref in refs for page in read(github, ref)]
    assert (found.name, found.id) == ("new/name", first_id)
    assert [(page.record.repo, page.repository_id) for page in pages] == [
        ("new/name", first_id)
    ] * 3
