"""Who put a link on a page, which event holds it, and the edges that follow from that."""

import gzip
from collections import Counter
from copy import deepcopy

import pytest

from prcrawl.event_ids import number_events
from prcrawl.items import Event, Link, Page, Pull
from prcrawl.pages.issue import read_issue
from prcrawl.pages.pull import read_pull
from prcrawl.pipelines.links import normalise_links
from prcrawl.relations.stated import outlinks_of, relations_of
from prcrawl.store.database import Store
from prcrawl.store.identity import rename_repo
from prcrawl.store.pages import load_page
from prcrawl.store.rereads import merge_reads
from tests.helpers.shared import shared_path
from tests.plan.offline import OfflineCrawl
from tests.standin import Repo, pull

SITE = "https://github.com"
UPLOAD = "0a1b2c3d-0000-4000-8000-0123456789ab"
SHA = "a1" * 20


def page_of(events=(), links=(), number=1, **fields):
    url = f"{SITE}/o/app/pull/{number}"
    record = Pull(id=f"o/app#{number}", url=url, repo="o/app", number=number, **fields)
    page = Page(record=record, events=list(events), links=list(links))
    number_events(record.id, page.events)
    return page


def finished(page):
    page.links = normalise_links(page, "content")
    page.relations = relations_of(page)
    return page


def written(url, event=None):
    return Link(url=url, role="written", event=event, zone="body" if event is None else "timeline")


def real(name, read=read_pull):
    html = shared_path(f"pages/{name}").read_bytes()
    html = gzip.decompress(html) if name.endswith(".gz") else html
    return finished(read(html, f"{SITE}/o/app/pull/1"))


@pytest.mark.parametrize(
    ("href", "url", "host", "repo"),
    [
        ("/O/App/blob/main/a.py", f"{SITE}/O/App/blob/main/a.py", "github.com", "o/app"),
        ("/ada", f"{SITE}/ada", "github.com", None),
        ("/orgs/o/teams", f"{SITE}/orgs/o/teams", "github.com", None),
        ("https://x.example:8080/a/b", "https://x.example:8080/a/b", "x.example", None),
        ("https://redirect.github.com/a/b/pull/2", f"{SITE}/a/b/pull/2", "github.com", "a/b"),
        (
            f"https://private-user-images.githubusercontent.com/1/2-{UPLOAD}.png?jwt=x",
            f"{SITE}/user-attachments/assets/{UPLOAD}",
            "github.com",
            None,
        ),
        (
            "https://camo.githubusercontent.com/ab12/" + b"https://x.example/a.svg?b=1".hex(),
            "https://x.example/a.svg?b=1",
            "x.example",
            None,
        ),
    ],
)
def test_a_link_names_its_own_host_and_repository(href, url, host, repo):
    (link,) = finished(page_of(links=[written(href)])).links
    assert (link.url, link.host, link.repo) == (url, host, repo)


@pytest.mark.parametrize(
    "name",
    [
        "pull/ArcReel__ArcReel__1817.html",
        "pull/DashFin-FarDb__financial-asset-relationship-db__181.html",
        "pull/department-of-veterans-affairs__vets-api__23158.html",
        "more/microsoft__vscode__295817.html.gz",
    ],
)
def test_roles_on_a_real_page(name):
    page = real(name)
    references = [e for e in page.events if e.kind in ("cross_referenced", "referenced")]
    incoming = {(link.event, link.target) for link in page.links if link.role == "incoming"}
    assert incoming == {(event.position, event.target) for event in references}
    assert "camo.githubusercontent.com" not in {link.host for link in page.links}
    assert not {"terms of service", "Learn about vigilant mode"} & {x.text for x in page.links}
    texts = [link for link in page.links if link.role == "written"]
    assert texts
    for link in texts:
        assert link.zone == "body" if link.event is None else page.events[link.event].body


def test_a_comment_on_a_real_issue_holds_its_links_once():
    page = real("issue/kepano__defuddle__56.html", read_issue)
    (link,) = (link for link in page.links if link.host == "jsr.io")
    assert link.role == "written"
    assert "jsr.io" in page.events[link.event].body


def test_written_links_are_edges_and_add_nothing_to_follow():
    events = [Event(kind="commented", anchor="issuecomment-1"), Event(kind="labeled")]
    links = [written("/x/y/pull/2", 0), written(f"/x/y/commit/{SHA}"), written("/o/app/pull/1", 0)]
    links.append(Link(url="/x/y/pull/3", role="site", zone="timeline", event=1))
    page = finished(page_of(events, links))
    assert {(edge.target, edge.evidence[0].url) for edge in page.relations} == {
        ("x/y#2", f"{page.record.url}#issuecomment-1"),
        (f"x/y@{SHA}", page.record.url),
    }
    outlinks = outlinks_of(page)
    page.relations = []
    assert outlinks == outlinks_of(page)


def relations_in(folder, pages):
    crawl = OfflineCrawl(Repo("o/app", [pull(number) for number in pages]), folder)

    def fill(page):
        made = pages[page.record.number]
        made.record.fetched_at = page.record.fetched_at
        page.record, page.events, page.links = made.record, made.events, made.links
        return finished(page)

    crawl.pipeline = fill
    return {(row["source"], row["relation"], row["target"]) for row in crawl().table("relations")}


@pytest.mark.parametrize(("event", "is_backport"), [(None, True), (0, False)])
def test_only_a_description_makes_an_inferred_backport(tmp_path, event, is_backport):
    fields = {"title": "Mend the gauge", "state": "merged"}
    talk, links = [Event(kind="commented")], [written("/o/app/pull/1", event)]
    copy = page_of(talk, links, 2, base_ref="1.x", **fields)
    edges = relations_in(tmp_path, {1: page_of(base_ref="main", **fields), 2: copy})
    assert ("o/app#2", "references", "o/app#1") in edges
    assert (("o/app#2", "backport_of", "o/app#1") in edges) == is_backport


@pytest.mark.parametrize(
    ("state", "base", "closes"),
    [("merged", "main", True), ("closed", "main", False), ("merged", "1.x", False)],
)
def test_a_commit_closes_an_issue_once_it_is_on_the_trunk(tmp_path, state, base, closes):
    commit = Event(kind="committed", target=f"o/app@{SHA}", body="Mend it\n\nFixes #9.")
    page = page_of([commit], state=state, base_ref=base, closes=[], commits=[SHA])
    assert (("o/app#1", "closes", "o/app#9") in relations_in(tmp_path, {1: page})) == closes


@pytest.mark.parametrize("is_stored", [False, True])
def test_links_follow_their_events_when_a_reread_restores_some(is_stored):
    def comment(anchor, **fields):
        return Event(kind="commented", anchor=anchor, **fields)

    thread = [Event(kind="review_commented", anchor=name, thread="r1") for name in ("r1", "r2")]
    events = [*thread, comment("hidden", body="Hi"), comment("last", body="Bye")]
    links = [written(f"https://x.example/{e.anchor}", at) for at, e in enumerate(events)]
    page = finished(page_of(events, links))
    events = [Event(kind="review_thread", thread="r1"), comment("hidden", text="Hidden.")]
    collapsed = page_of([*events, comment("last")], [written("https://x.example/last", 2)])
    for _ in range(2):
        new = deepcopy(collapsed)
        page = finished(merge_reads(finished(new) if is_stored else new, page))
        held = Counter((page.events[x.event].anchor, x.url.rpartition("/")[2]) for x in page.links)
        assert held == {(name, name): 1 for name in ("r1", "r2", "hidden", "last")}
        assert [link.position for link in page.links] == [0, 1, 2, 3]


def test_a_rename_changes_a_links_repository_and_nothing_else(tmp_path):
    links = [written("/o/app/pull/2", 0), written("/o/app-docs", 0)]
    relations_in(tmp_path, {1: page_of([Event(kind="commented")], links)})
    with Store(tmp_path / "o" / "app", write=True) as store:
        rename_repo(store, "new/name")
        rows = load_page(store, "new/name#1").links
    assert [(link.repo, link.role, link.event) for link in rows] == [
        ("new/name", "written", 0),
        ("o/app-docs", "written", 0),
    ]


def test_a_link_of_an_older_store_gets_no_role_and_keeps_its_edge():
    old = Link(item="o/app#1", url=f"{SITE}/x/y/pull/2", target="x/y#2", zone="body")
    page = finished(merge_reads(page_of(links=[old]), page_of()))
    assert page.links[0].role is None
    assert [edge.target for edge in page.relations] == ["x/y#2"]
