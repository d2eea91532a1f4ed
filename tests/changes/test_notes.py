"""What goes into release notes and candidates, and how notes are laid out."""

import io

import pytest
from markdown_it import MarkdownIt

from prcrawl.changes.candidates import find_candidates
from prcrawl.changes.filters import Filters, read_release_config
from prcrawl.changes.gate import Gate
from prcrawl.changes.notes import Options, release_notes
from prcrawl.errors import BadArgumentError
from prcrawl.relations.text import has_breaking_footer
from prcrawl.report.candidates_view import FORMATS
from prcrawl.report.notes_view import render_notes
from prcrawl.report.writing import as_text
from tests.helpers.git_project import lines
from tests.helpers.histories import stored
from tests.standin import GitRepo

CONFIG = """
changelog:
  exclude:
    labels: [Quiet, 2024]
  categories:
    - title: Mended
      labels: [bug]
    - title: The rest
      labels: ["*"]
      exclude:
        authors: [dependabot]
"""


def land(git, title, path=None, how="squash", message=None, **fields):
    path = path or f"file{len(git.repo.items)}"
    pull = git.pull(title, {path: lines(title)}, **fields)
    return git.land(pull, how, **({"message": message} if message else {}))


def numbers(entries):
    return [int(entry.id.partition("#")[2]) for entry in entries]


def headings(notes):
    return {heading: [e.title for e in entries] for heading, entries in notes.sections.items()}


@pytest.fixture(scope="module")
def changes(tmp_path_factory):
    git = GitRepo(tmp_path_factory.mktemp("notes") / "site")
    git.commit("Configure the notes", {".github/release.yml": CONFIG})
    land(git, "Start")  # 1
    git.tag("v1.0")
    git.branch("1.x")
    credits = (
        "Co-authored-by: Ina <7+ina@users.noreply.github.com>\n"
        "co-authored-by: Jo *B* <jo@example.com>\n"
        "Co-authored-by: kim@example.com <kim@example.com>\n"
        "Co-authored-by: Ann <ann@users.noreply.github.com>\n"
        "Co-authored-by: lint[bot] <1+lint[bot]@users.noreply.github.com>"
    )
    message = f"A leak (#2)\n\n{credits}"
    fix = land(git, ":bug: fix: a `leak`", "cli/a", message=message, author="ann", labels=["Bug"])
    land(git, "✨ feat: a dial", "client/a", body="BREAKING CHANGE: no knob")  # 3
    git.tag("v2.0rc1")
    land(git, "Tidy", labels=["quiet"])  # 4
    git.commit("Drop the bell\n\nBREAKING-CHANGE: it is gone", {"bell": "x\n"})
    git.tag("v2.0")
    git.land(git.cherry_pick_pull(fix, "1.x", x=True, title="[1.x] A leak"), "squash")  # 5
    land(git, "[1.x] Oil the `Hinge`", base="1.x")  # 6
    git.tag("v1.1", "1.x")
    land(git, "[ui] Later")  # 7
    with stored(git) as changes:
        yield changes


@pytest.mark.parametrize(
    ("revs", "old", "listed"),
    [
        ("v1.0", None, [1]),
        ("..v1.0", None, [1]),
        ("v2.0", "v1.0", [2, 3]),
        ("v1.1", "v1.0", [2, 6]),
        ("1.x", "v1.1", []),
        ("v2.0..", "v2.0", [7]),
        (None, "v2.0", [7]),
    ],
)
def test_a_range_starts_at_the_previous_release(changes, revs, old, listed):
    notes = release_notes(changes, revs)
    assert (notes.old, numbers(notes.changes)) == (old, listed)


def test_an_end_may_be_a_sha(changes):
    notes = release_notes(changes, changes.graph.tip("main").sha)
    assert (notes.old, numbers(notes.changes)) == ("v2.0", [7])


def test_the_stored_release_yml_goes_by_the_labels_of_the_original(changes):
    assert headings(release_notes(changes, "v1.1")) == {
        "Mended": [":bug: fix: a `leak`"],
        "The rest": ["Oil the `Hinge`"],
    }
    assert numbers(release_notes(changes, "v2.0").skipped) == [4]
    assert headings(release_notes(changes, None)) == {"The rest": ["[ui] Later"]}


@pytest.mark.parametrize(
    ("text", "sections"),
    [
        ("", {"Changes": [2, 3, 4]}),
        ("changelog:\n  exclude:\n    labels:\n    authors: [ANN]", {"Changes": [3, 4]}),
        (
            "changelog: {categories: [{title: A, labels: [bug]}]}",
            {"A": [2], "Other changes": [3, 4]},
        ),
        (
            "changelog: {categories: [{title: A, labels: ['*'], exclude: {labels: [bug, quiet]}},"
            " {title: B, labels: [bug]}]}",
            {"A": [3], "B": [2]},
        ),
    ],
)
def test_categories_and_exclusions(changes, text, sections):
    notes = release_notes(changes, "v2.0", Options(config=read_release_config(text)))
    del notes.sections["Commits without a pull request"]
    assert {name: numbers(entries) for name, entries in notes.sections.items()} == sections


@pytest.mark.parametrize("text", ["a: [", "changelog: {categories: [{title: A}]}", "!!python/x y"])
def test_a_broken_release_yml_is_named(text):
    with pytest.raises(BadArgumentError, match=r"cannot read \.github/release\.yml"):
        read_release_config(text)


@pytest.mark.parametrize(
    ("filters", "kept"),
    [
        ({"paths": ["./cli/"]}, [2]),
        ({"paths": ["cli/a", "client"]}, [2, 3]),
        ({"skip_labels": ["bug "]}, [3]),
        ({"skip_titles": ["DIAL"]}, [2]),
    ],
)
def test_filters_of_notes(changes, filters, kept):
    notes = release_notes(changes, "v2.0", Options(filters=Filters(**filters)))
    assert numbers(notes.changes) == kept


def test_bots_are_skipped_and_people_are_not(tmp_path):
    git = GitRepo(tmp_path / "site")
    for login in ("dependabot[bot]", "jtalbot", "k8s-ci-robot", "abbott", "Copilot"):
        land(git, f"Work of {login}", author=login)
    with stored(git) as changes:
        notes = release_notes(changes, None, Options(filters=Filters(skip_bots=True)))
    assert (numbers(notes.changes), numbers(notes.skipped)) == ([2, 4], [1, 3, 5])


def test_prefixes_and_footers_choose_the_heading(changes):
    assert headings(release_notes(changes, "v2.0", Options(group_by="prefix"))) == {
        "Breaking changes": ["✨ feat: a dial", "Drop the bell"],
        "Fixes": [":bug: fix: a `leak`"],
    }


@pytest.mark.parametrize(
    "text",
    [
        "BREAKING CHANGE: none",
        "No BREAKING CHANGE: is made",
        "> BREAKING CHANGE: theirs",
        "<!--\nBREAKING CHANGE: say what\n-->",
        "```\nBREAKING CHANGE: an example\n```",
    ],
)
def test_what_is_no_breaking_footer(text):
    assert not has_breaking_footer(text)
    assert has_breaking_footer(f"{text}\n\nRefs: 12\nBREAKING CHANGE: `knob` is gone")


def test_coauthors_are_credited_without_addresses(changes):
    text = render_notes(release_notes(changes, "v1.1"))
    assert r"`leak` by @ann, @ina and Jo \*B\* ([#2](" in text
    assert "example.com" not in text


@pytest.mark.parametrize(
    ("title", "html"),
    [
        ("Fix `a_b()`, ``x ` y``", "Fix <code>a_b()</code>, <code>x ` y</code>"),
        ("One ` <b>", "One ` &lt;b&gt;"),
        ("At 2025-04-03T09:35:21Z: :bug:", "At 2025-04-03T09:35:21Z: <code>:bug:</code>"),
        ("\\`<b>`", "\\<code>&lt;b&gt;</code>"),
        ("@all`x`", "<code>@all</code> <code>x</code>"),
        ("``a` *b*", "``a` *b*"),
    ],
)
def test_code_spans_stay_code_and_the_rest_stays_text(title, html):
    assert MarkdownIt().renderInline(as_text(title)) == html


def test_a_template_gets_the_json(changes):
    template = "{{ new }}:{% for change in changes %} {{ change.type }}{% endfor %}"
    assert render_notes(release_notes(changes, "v2.0"), template) == "v2.0: fix feat"


@pytest.mark.parametrize(
    ("template", "message"),
    [
        ("\n{% if %}", "line 2"),
        ("{{ nwe }}", "'nwe' is undefined"),
        ("{{ new.__class__ }}", "unsafe"),
    ],
)
def test_a_mistake_in_a_template_is_named(changes, template, message):
    with pytest.raises(BadArgumentError, match=message):
        render_notes(release_notes(changes, "v2.0"), template)


def test_candidates_from_a_release_branch_and_by_path(changes):
    assert numbers(find_candidates(changes, "main", "1.x").candidates) == [6]
    found = find_candidates(changes, "1.x", filters=Filters(paths=["client"]))
    assert (numbers(found.candidates), numbers(found.skipped), found.commits) == ([3], [4, 7], [])


def test_waivers_and_a_date_shrink_the_candidates(changes, tmp_path):
    everything = find_candidates(changes, "1.x")
    file = tmp_path / "waivers.txt"
    file.write_text(
        f"#3 1.x a feature\n{everything.commits[0][:8]} 1.x breaks\n"
        "#4 main another branch\n#2 1.x done since\n#7 l.x a typo\n"
    )
    found = find_candidates(changes, "1.x", waivers=file)
    assert (numbers(found.candidates), found.commits) == ([4, 7], [])
    assert list(found.waived.values()) == ["a feature", "breaks"]
    assert found.warnings == [
        "The waiver on line 4 (#2 1.x) no longer applies: it is no candidate.",
        "The waiver on line 5 (#7 l.x) names no branch in the crawl; did you mean 1.x?",
    ]
    found = find_candidates(changes, "1.x", filters=Filters(since=found.candidates[-1].merged_at))
    assert (numbers(found.candidates), numbers(found.skipped), found.commits) == ([7], [3, 4], [])


def test_the_gate_and_the_candidates_share_a_file_of_waivers(tmp_path):
    git = GitRepo(tmp_path / "site")
    git.branch("1.x")
    land(git, "Add a dial")  # 1
    for title in ("Mend the gauge", "Mend the bell"):  # 2, 3
        git.cherry_pick(fix := land(git, title), "1.x", x=True)
    git.revert(fix)
    file = tmp_path / "waivers.txt"
    file.write_text("#1 1.x a feature\n#2 1.x done since\n#3 1.x the revert is not needed\n")
    with stored(git) as changes:
        matrix = Gate(changes, branches=["1.x"], waivers=file).matrix()
        found = find_candidates(changes, "1.x", waivers=file)
    assert matrix.rows[0].cells["1.x"].waiver == "the revert is not needed"
    assert found.waived == {"o/r#1": "a feature"}
    for warnings in (matrix.unused_waivers, found.warnings):
        [unused] = [warning for warning in warnings if warning.startswith("The waiver")]
        assert "line 2 (#2 1.x) no longer applies" in unused


@pytest.mark.parametrize("name", ["table", "csv", "json", "markdown"])
def test_an_empty_list_of_candidates_still_names_pushed_commits(changes, name):
    found = find_candidates(changes, "1.x", filters=Filters(titles=["no such title"]))
    FORMATS[name](found, file := io.BytesIO())
    assert f"no pull request: {found.commits[0][:7]}." in file.getvalue().decode()


def test_notes_say_how_much_they_leave_out(changes):
    notes = release_notes(changes, "v2.0", Options(filters=Filters(skip_titles=["dial"])))
    assert render_notes(notes).endswith(")\n\nLeft out as skipped: 2 changes.\n")


@pytest.mark.parametrize("path", ["clien", "Client", "a", "client/*"])
def test_a_path_that_no_commit_touched_is_refused(changes, path):
    with pytest.raises(BadArgumentError, match="is in no stored commit"):
        release_notes(changes, "v2.0", Options(filters=Filters(paths=[path])))
    with pytest.raises(BadArgumentError, match="is in no stored commit"):
        find_candidates(changes, "1.x", filters=Filters(paths=["client", path]))


@pytest.mark.parametrize("path", ["./client/", "client\\a", "."])
def test_a_real_path_may_have_no_changes(changes, path):
    assert not release_notes(changes, "1.x", Options(filters=Filters(paths=[path]))).changes


def test_a_fix_that_was_merged_forward_is_already_released(tmp_path):
    git = GitRepo(tmp_path / "site")
    git.tag("v1.0")
    git.branch("1.x")
    land(git, "A bell")
    git.tag("v2.0")
    land(git, "A fix", base="1.x")
    git.tag("v1.1", "1.x")
    land(git, "A fix that is not final", base="1.x")
    git.tag("v1.2rc1", "1.x")
    git.merge("1.x")
    git.tag("v2.1")
    with stored(git) as changes:
        notes = release_notes(changes, "v2.1", Options(skip_released=True))
    assert numbers(notes.changes) == [3]
    assert [entry.released_in for entry in notes.already_released] == ["v1.1"]


def test_successive_releases_list_a_change_once(tmp_path):
    git = GitRepo(tmp_path / "site")
    git.tag("v1.0")
    release = git.pull("Release 1.1", {"NEWS": lines("news")})
    git.tag("v1.1", release["head"]["sha"])
    git.land(release, "merge")
    land(git, "A fix")
    git.tag("v1.2")
    with stored(git) as changes:
        assert [numbers(release_notes(changes, t).changes) for t in ("v1.1", "v1.2")] == [[1], [2]]


def test_a_commit_is_read_in_the_encoding_that_it_declares(tmp_path):
    git = GitRepo(tmp_path / "site")
    tip, who = land(git, "Start"), "Zoë <zoe@example.com> 1750000000 +0200"
    header = f"tree {git.git('rev-parse', tip + '^{tree}')}\nparent {tip}\n"
    text = f"{header}author {who}\ncommitter {who}\nencoding ISO-8859-1\n\nCafé\n"
    sha = git.git("hash-object", "-t", "commit", "-w", "--stdin", input=text.encode("latin-1"))
    with stored(git, branches={"main": sha}) as changes:
        assert release_notes(changes, None).commits[-1].title == "Café"
        assert changes.graph.commits[sha].author == "Zoë"


def test_the_pull_requests_inside_a_squashed_branch_are_named(tmp_path):
    git = GitRepo(tmp_path / "site")
    git.tag("v1.0")
    git.branch("doors")
    land(git, "A frame", base="doors")
    git.branch("hinges", "doors")
    land(git, "A pin", base="hinges")
    git.land(git.pull("Hinges", base="doors", head="hinges"), "squash")
    git.land(git.pull("Doors", head="doors"), "squash")
    with stored(git) as changes:
        listed = release_notes(changes, None).changes
    assert numbers(listed) == [1, 2, 3, 4]
    assert [entry.by for entry in listed] == [["o/r#4"]] * 3 + [[]]


def test_releases_that_are_squashes_list_each_change_once(tmp_path):
    git = GitRepo(tmp_path / "site", "o/r", "develop")
    git.branch("main")
    for tag in ("v1.0", "v1.1"):
        land(git, f"Work for {tag}")
        git.commit(f"Pushed for {tag}", {tag: lines(tag)})
        git.land(
            git.pull(f"Release {tag}", base="main", head="develop", keep_branch=True), "squash"
        )
        git.tag(tag, "main")
        git.merge("main", "develop")
    land(git, "Later")
    with stored(git) as changes:
        assert headings(release_notes(changes, "v1.1")) == {
            "Changes": ["Work for v1.1"],
            "Commits without a pull request": ["Pushed for v1.1"],
        }
        assert headings(release_notes(changes, None)) == {"Changes": ["Later"]}


def test_a_commit_that_repeats_some_released_lines_is_still_listed(tmp_path):
    git, heading = GitRepo(tmp_path / "site"), "Forthcoming\n-----------\n"
    git.commit("Start the log", {"log": "Changelog\n"})
    git.commit("Changelog.", {"log": f"Changelog\n{heading}"})
    git.commit("1.0", {"log": "Changelog\n1.0\n---\n", "version": "1.0\n"})
    git.tag("v1.0")
    git.branch("1.x")
    log = f"Changelog\n{heading}{lines('news')}1.0\n---\n"
    git.commit("Changelog.", {"log": log}, "1.x")
    with stored(git) as changes:
        assert [entry.title for entry in release_notes(changes, "1.x").commits] == ["Changelog."]


def test_a_revert_of_a_revert_is_listed_only_if_a_release_lacked_the_change(tmp_path):
    git = GitRepo(tmp_path / "site")
    sha = land(git, "A bell")
    git.tag("v1.0")
    for title, tag in (('Revert "A bell"', "v1.1"), ('Revert "Revert "A bell""', "v1.2")):
        git.branch("undo")
        git.revert(sha, "undo")
        sha = git.tag(tag, git.land(git.pull(title, head="undo"), "squash"))
    with stored(git) as changes:
        ranges = ("..v1.2", "v1.0..v1.2", "v1.0..v1.1", "v1.1..v1.2")
        listed = [numbers(release_notes(changes, revs).changes) for revs in ranges]
    assert listed == [[1], [], [2], [3]]


def test_a_batch_with_a_commit_of_its_own_is_listed_beside_its_originals(tmp_path):
    git = GitRepo(tmp_path / "site")
    git.branch("batch", git.branch("1.x", git.tag("v1.0")))
    for title in ("A bell", "A horn"):
        git.cherry_pick(land(git, title), "batch", x=True)
    own = git.commit("A whistle", branch="batch")
    git.land(git.pull("Noises", base="1.x", head="batch"))
    with stored(git) as changes:
        listed = release_notes(changes, "1.x").changes
    assert (numbers(listed), listed[-1].commits) == ([1, 2, 3], [own])


def test_the_mark_of_bors_is_no_part_of_a_title(tmp_path):
    git = GitRepo(tmp_path / "site")
    land(git, "[Merged by Bors] - fix: a leak", how="push", message="fix: a leak (#1)")
    with stored(git) as changes:
        notes = release_notes(changes, None, Options(group_by="prefix"))
    assert headings(notes)["Fixes"] == ["fix: a leak"]


@pytest.mark.parametrize(
    ("revs", "message"), [("v2.0..v1.0", r"write v1\.0\.\.v2\.0"), ("v1.0...v2.0", "not a range")]
)
def test_a_range_that_would_list_nothing_by_mistake_is_refused(changes, revs, message):
    with pytest.raises(BadArgumentError, match=message):
        release_notes(changes, revs)


@pytest.mark.parametrize(
    ("name", "message"), [("main", "both mean main"), ("1.xx", r"did you mean 1\.x\? If it")]
)
def test_candidates_need_another_branch_that_exists(changes, name, message):
    with pytest.raises(BadArgumentError, match=message):
        find_candidates(changes, name)
