"""`shipped`, `notes` and `backports --candidates`, on one crawl of a project with a clone."""

import gzip
import json
import re
import shlex
import subprocess

import pytest

from prcrawl.changes.settling import open_changes
from prcrawl.changes.shipped import shipped
from prcrawl.report.writing import as_text
from prcrawl.store.database import Store
from tests.helpers.git_project import lines, project
from tests.helpers.running import UNPACED, User
from tests.standin import GitRepo, StandIn, issue


def build(folder):
    git = GitRepo(folder)

    def land(title, how="squash", parts=1, **fields):
        name = f"f{len(git.repo.items)}"
        commits = [
            (f"Step {n} of {name}", {f"{name}{n}": lines(name + str(n))}) for n in range(parts)
        ]
        return git.land(git.pull(title, commits=commits, **fields), how)

    def undo(sha, title):
        git.branch("undo")
        git.revert(sha, "undo")
        return git.land(git.pull(title, head="undo"), "rebase")

    old = land("Old feature")  # 1
    git.tag("v1.0")
    git.branch("1.x")
    git.leak = land("fix: a leak", author="ann", labels=["bug"], body="Fixes #30")  # 2
    cache = land("feat: a cache", body="See #29.")  # 3
    git.land(git.cherry_pick_pull([git.leak, cache], "1.x", title="Batch", x=True))  # 4
    land("Merged in two steps", "merge", 2, labels=["bug"])  # 5
    git.cherry_pick(git.commits_of(5)[0], "1.x", x=True)
    git.tag("v1.1", "1.x")
    land("Rebased in two steps", "rebase", 2)  # 6
    undo(land("Bad idea"), 'Revert "Bad idea"')  # 7, 8
    revert = undo(land("Good idea"), 'Revert "Good idea"')  # 9, 10
    git.tag("v2.0rc1")
    undo(revert, 'Reapply "Good idea"')  # 11
    undo(old, 'Revert "Old feature"')  # 12
    land("Rewritten for @all")  # 13
    git.land(
        git.pull("Another way", {"f120": "other\n"}, base="1.x", body="Backport of #13.")
    )  # 14
    git.pushed = git.commit("Bump the version")
    git.tag("v2.0")
    land("Merged whole", "merge", 2)  # 15
    git.repo.add(issue(29))
    git.repo.add(issue(30))
    return git


@pytest.fixture(scope="module")
def crawled(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("releases"))
    user.git = build(user.folder / "site")
    with StandIn(user.git.repo) as github:
        user.crawl(github, "o/r", git="clone")
    return user


def notes(user, *words):
    found = json.loads(user.run("notes", "o/r", *words, "--format", "json").stdout)
    return {k: [e["id"][3:] for e in v] for k, v in found.items() if isinstance(v, list)}


def list_candidates(user, *words):
    return user.run("backports", "o/r", "--candidates", "--branch", "1.x", *words).stdout


@pytest.mark.parametrize(
    ("what", "sentence"),
    [
        ("o/r#2", "main: v2.0. 1.x: v1.1, by #4."),
        ("https://github.com/o/r/pull/2/files", "main: v2.0. 1.x: v1.1, by #4."),
        ("https://github.com/o/r/issues/30", "Through #2: main: v2.0. 1.x: v1.1, by #4."),
        ("o/r#29", "No pull request or commit in the store closes it."),
        ("o/r#13", "main: v2.0. 1.x: merged by #14, not yet released."),
        ("o/r#1", "main: v1.0, reverted by #12 in v2.0. 1.x: v1.0."),
        ("o/r#7", "main: merged, reverted by #8 before any release."),
        ("o/r#9", "main: v2.0, reverted by #10 and landed again."),
    ],
)
def test_shipped(crawled, what, sentence):
    assert crawled.run("shipped", what).stdout == sentence + "\n"


def test_shipped_takes_a_commit_and_tells_a_part(crawled):
    assert crawled.run("shipped", f"o/r@{crawled.git.pushed[:8]}").stdout == "main: v2.0.\n"
    assert crawled.run("shipped", "o/r#5").stdout.endswith(", only in part.\n")


def test_shipped_names_a_partial_backport_only_for_the_commit_that_it_has(crawled):
    with Store(crawled.output("o/r").folder) as store:
        changes = open_changes(store)
        taken, left = (shipped(changes, f"o/r@{sha}") for sha in crawled.git.commits_of(5))
    assert re.fullmatch(r"main: v2\.0\. 1\.x: v1\.1, by \w{7}\.", taken.sentence)
    assert left.sentence == "main: v2.0."


def test_notes_take_a_template_and_a_config(crawled):
    template = "{% for name in sections %}{{ name }}: {{ sections[name] | length }}. {% endfor %}"
    (crawled.folder / "notes.jinja").write_text(template, encoding="utf-8-sig")
    (crawled.folder / "a.yml").write_text("changelog: {categories: [{title: Bugs, labels: bug}]}")
    done = crawled.run("notes", "o/r", "v1.1", "--template", "notes.jinja", "--config", "a.yml")
    assert done.stdout == "Bugs: 2. Other changes: 1. "


def test_notes_cancel_reverts_and_bring_back_relands(crawled):
    found = notes(crawled, "v1.0..v2.0")
    assert found["changes"] == ["#2", "#3", "#5", "#6", "#9", "#12", "#13"]
    assert found["cancelled"] == ["#7"]
    assert found["commits"] == [f"@{crawled.git.pushed}"]
    assert notes(crawled, "v1.0..v2.0", "--skip-released")["already_released"] == ["#2", "#3"]


def test_notes_credit_the_originals(crawled):
    assert notes(crawled, "v1.0..1.x")["changes"] == ["#2", "#3", "#5", "#13"]
    text = crawled.run("notes", "o/r", "v1.0..1.x", "--group-by", "prefix").stdout
    assert "## Fixes\n\n- fix: a leak by @ann ([#2](" in text
    assert "only in part" in text
    assert "Rewritten for `@all`" in text
    text = crawled.run("notes", "o/r", "v1.0..1.x", "--label", "BUG").stdout
    assert text.startswith("## BUG\n\n- fix: a leak")


@pytest.mark.parametrize(
    ("title", "shown"),
    [
        ("<b>*a*</b> [x](y)", r"\<b\>\*a\*\</b\> \[x\](y)"),
        ("1. ask @org/team, see #4", r"1\. ask `@org/team,` see `#4`"),
        ("`@a` www.b.example\n# c", r"`@a` `www.b.example\n#` c"),
    ],
)
def test_titles_stay_text(title, shown):
    assert as_text(title) == shown


def test_candidates_and_their_filters(crawled):
    def statuses(*words):
        found = json.loads(list_candidates(crawled, "--format", "json", *words))
        return [(int(each["id"][4:]), each["status"]) for each in found["candidates"]]

    assert statuses() == [(5, "partial"), *((n, "missing") for n in (6, 7, 8, 9, 10, 11, 12, 15))]
    assert statuses("--label", "Bug") == [(5, "partial")]
    assert statuses("--title", "two STEPS", "--skip-label", "bug") == [(6, "missing")]
    for name in ("table", "csv", "markdown"):
        assert "Merged whole" in list_candidates(crawled, "--format", name)


def test_candidates_can_be_piped_to_cherry_pick(crawled, tmp_path):
    clone = crawled.git.clone(tmp_path / "clone", "--branch=1.x")
    git = ["git", "-C", clone, "-c", "user.name=A", "-c", "user.email=a@example.com"]
    shas = list_candidates(crawled, "--format", "shas")
    subprocess.run([*git, "cherry-pick", "-x", "--stdin"], input=shas, text=True, check=True)
    differing = subprocess.check_output([*git, "diff", "--name-only", "origin/main"], text=True)
    # Only the rewritten backport and the commit with no pull request differ.
    assert len(differing.split()) == 2


def test_each_names_the_crawl_that_it_needs_and_shards_merge(user):
    with StandIn(project(user.folder / "site").repo) as github:
        user.crawl(github, "o/r", prs=3)
        assert "-a git=clone" in user.run("shipped", "o/r#3", status=1).stderr
        assert "-a git=clone" in user.run("notes", "o/r", "v1.0..v1.1", status=1).stderr
        user.crawl(github, "o/r", prs=3, git="clone")
        refused = user.run("notes", "o/r", "v1.0..v2.0", status=1)
        assert (refused.stdout, "-a revs=v1.0..v2.0" in refused.stderr) == ("", True)
        assert "did you mean v2.0?" in user.run("notes", "o/r", "v1.0..2.0", status=2).stderr
        user.crawl(github, "o/r", revs="v1.0..v2.0", git="clone")
        assert notes(user, "v1.0..v2.0")["changes"] == ["#2", "#3", "#5"]
        for n in (1, 2):
            user.crawl(github, "o/r", git="clone", shard=f"{n}/2", output=f"s{n}")
    user.run("merge", "s1", "s2", "--output", "all")
    assert notes(user, "v1.0..v2.0", "--output", "all")["changes"] == ["#2", "#3", "#5"]


def test_a_stale_clone_gives_no_result_that_looks_whole(user):
    git = project(user.folder / "site")
    with StandIn(git.repo) as github:
        clone = git.clone(user.folder / "clone", url=f"{github.url}/o/r.git")
        git.cherry_pick(git.owed, "1.x")
        user.crawl(github, "o/r", git=clone, status=1)
    result = json.loads(user.run("shipped", "o/r#5", "--format", "json", status=1).stdout)
    assert "This may not be all: the clone was behind the site" in result["sentence"]
    refused = user.run("notes", "o/r", "v1.0..1.x", status=1)
    assert (refused.stdout, "behind the site" in refused.stderr) == ("", True)


def test_an_original_is_not_listed_as_a_bare_commit_while_its_pull_request_is_unread(user):
    git = project(user.folder / "site")
    clone = git.clone(user.folder / "clone")
    with StandIn(git.repo) as github:
        user.crawl(github, "o/r", git=clone, revs="v1.0..v1.1")
        if needed := user.run("notes", "o/r", "v1.0..v1.1", status=None).stderr:
            user.crawl(github, "o/r", git=clone, revs=needed.split("revs=")[1].strip("`\n"))
    assert notes(user, "v1.0..v1.1")["changes"] == ["#2", "#3"]


def heading_of(sentence):
    return "Shipped:" if ": v" in sentence else "Not released:"


@pytest.mark.parametrize("number", [1, 5, 7, 9, 13])
def test_show_says_what_shipped_says(crawled, number):
    sentence = crawled.run("shipped", f"o/r#{number}").stdout
    assert f"\n{heading_of(sentence)} {sentence}" in crawled.run("show", f"o/r#{number}").stdout


def test_show_names_a_backport_once_in_its_lead(crawled):
    assert crawled.run("show", "o/r#2").stdout.split("\n\n")[0].count("#4") == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("notes o/r v1.0..origin/1.x", "write 1.x for origin/1.x"),
        ("notes o/r v1.0..HEAD", "name a tag or a branch"),
        ("backports o/r --candidates --branch 1.x --label bugs", "did you mean bug?"),
    ],
)
def test_a_slip_is_named(crawled, words, message):
    assert message in crawled.run(*words.split(), status=2).stderr


def test_the_work_for_one_change_does_not_grow_with_the_store(user):
    git = project(user.folder / "site")

    def steps():
        with StandIn(git.repo) as github:
            user.crawl(github, "o/r", git=git.git_dir)
        counted = []
        with Store(user.output("o/r").folder) as store:
            store.db.set_progress_handler(lambda: counted.append(1), 1)
            assert "1.x: v1.1, by #4." in shipped(open_changes(store), "o/r#3").sentence
        return len(counted)

    before = steps()
    for _ in range(5):
        git.cherry_pick(git.land(git.pull(), "squash"), "1.x", x=True)
    # A lookup takes a step or two more when another row follows the last that it wants.
    assert steps() < before + 20


def test_candidates_are_compressed_like_any_output(crawled):
    list_candidates(crawled, "-o", "x.csv.gz")
    list_candidates(crawled, "-o", "x.gz", "--format", "shas")
    for name, format_ in (("x.csv.gz", "csv"), ("x.gz", "shas")):
        text = gzip.decompress((crawled.folder / name).read_bytes()).decode()
        assert text.splitlines() == list_candidates(crawled, "--format", format_).splitlines()


@pytest.fixture(scope="module")
def tangled(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("tangled"))
    git = user.git = GitRepo(user.folder / "site")

    def undo(sha, title):
        git.branch("undo")
        git.revert(sha, "undo")
        git.land(git.pull(title, head="undo"), "rebase")

    git.tag("v1.0")
    git.branch("1.x")
    cache = {"cache": lines("cache")}
    undo(git.land(git.pull("Add a cache", cache), "squash"), 'Revert "Add a cache"')  # 1, 2
    git.tag("v2.0")
    # Nothing but its patch shows that this lands #1 again.
    git.land(git.pull("Keep results", cache), "squash")  # 3
    parts = [(f"Add the {word}", {word: lines(word)}) for word in ("dial", "gauge")]
    undo(git.land(git.pull("Add instruments", commits=parts), "rebase"), "Drop the gauge")  # 4, 5
    fix = git.land(git.pull("Mend the lexer", {"lexer": lines("lexer")}), "squash")  # 6
    git.cherry_pick_pull(fix, "1.x", x=True, body="Backport of #6.")  # 7
    git.branch("topic")
    git.commit("Start the parser", {"parser": lines("parser")}, "topic")
    git.land(git.pull("Add a manual", {"manual": lines("manual")}), "squash")  # 8
    git.merge("main", "topic")
    git.commit("Finish the parser", {"tree": lines("tree")}, "topic")
    git.merged = git.land(git.pull("Add a parser", head="topic"), "merge")  # 9
    git.tag("v2.1")
    with StandIn(git.repo) as github:
        user.crawl(github, "o/r", git="clone")
    return user


@pytest.mark.parametrize(
    ("number", "sentence"),
    [
        (1, "main: v2.1, reverted by #2 and landed again."),
        (3, "main: v2.1."),
        (4, "main: v2.1, partly reverted by #5 in v2.1."),
        (6, "main: v2.1. 1.x: proposed in #7, not merged."),
        (8, "main: v2.1."),
        (9, "main: v2.1."),
    ],
)
def test_shipped_and_show_of_tangled_changes(tangled, number, sentence):
    assert tangled.run("shipped", f"o/r#{number}").stdout == f"{sentence}\n"
    assert f"\n{heading_of(sentence)} {sentence}\n" in tangled.run("show", f"o/r#{number}").stdout


def test_notes_of_tangled_changes(tangled):
    found = notes(tangled, "v1.0..v2.1")
    assert found["changes"] == ["#1", "#4", "#5", "#6", "#8", "#9"]
    assert found["cancelled"] == found["commits"] == []
    assert notes(tangled, "v1.0..v2.0")["cancelled"] == ["#1"]
    assert notes(tangled, "v2.0..v2.1")["changes"][0] == "#3"
    assert notes(tangled, "v1.0..1.x")["changes"] == []


def test_candidates_of_tangled_changes(tangled):
    found = json.loads(list_candidates(tangled, "--format", "json"))
    listed = {int(each["id"][4:]): each for each in found["candidates"]}
    assert (list(listed), found["commits"]) == ([1, 2, 3, 4, 5, 6, 8, 9], [])
    assert "partly reverted by #5" in listed[4]["note"]
    assert (listed[6]["status"], listed[6]["note"]) == ("open", "1.x: proposed in #7, not merged")
    assert listed[9]["commits"] == [tangled.git.merged]
    clone = tangled.git.clone(tangled.folder / "clone", "--branch=1.x")
    git = ["git", "-C", clone, "-c", "user.name=A", "-c", "user.email=a@example.com"]
    shas = list_candidates(tangled, "--format", "shas")
    subprocess.run([*git, "cherry-pick", "-m", "1", "--stdin"], input=shas, text=True, check=True)
    subprocess.run([*git, "diff", "--exit-code", "origin/main"], check=True)


def test_a_release_branch_named_after_a_package_has_its_backports(user):
    git, branch = GitRepo(user.folder / "site"), "release/big-parser-v1.2.1"
    git.branch(branch)
    fix = git.land(git.pull("Mend", {"lexer": lines("lexer")}), "squash")
    git.land(git.cherry_pick_pull(fix, branch, x=True, body="Backport of #1."))
    git.tag("v1.2.1", branch)
    with StandIn(git.repo) as github:
        user.crawl(github, "o/r", git="clone")
    assert user.run("shipped", "o/r#1").stdout.endswith(f" {branch}: v1.2.1, by #2.\n")
    assert "merged #2" in user.run("backports", "o/r", "--branch", branch).stdout


@pytest.fixture(scope="module")
def doubled(tmp_path_factory):
    """#4 backports #2, and #3 only says that it does. #5 is a backport that nobody asked for."""
    user = User(tmp_path_factory.mktemp("doubled"))
    git = GitRepo(user.folder / "site")
    git.land(git.pull("Start"), "squash")  # 1
    git.tag("v1.0")
    git.branch("1.x")
    git.branch("2.x")
    fix = git.land(git.pull("Mend", {"lexer": lines("lexer")}), "squash")  # 2
    claim = git.pull("Other", {"other": lines("other")}, base="1.x", body="Backport of #2.")  # 3
    git.land(git.cherry_pick_pull(fix, "1.x", x=True, body="Backport of #2."))  # 4
    git.land(claim, "squash")
    git.cherry_pick_pull(fix, "2.x", x=True, body="Backport of #2.")  # 5
    with StandIn(git.repo) as github:
        user.crawl(github, "o/r", git=git.clone(user.folder / "mine").name, output="out")
        user.site = github.url
    return user


def test_the_table_names_the_backport_that_git_shows(doubled):
    done = doubled.run("backports", "o/r", "--output", "out", "--check")
    assert "merged #4 +1" in done.stdout
    assert "open #5 (not requested)" in done.stdout
    assert "Check passed. No backport is asked for" in done.stderr


def test_branches_with_the_same_answer_are_named_together(doubled):
    assert doubled.run("shipped", "o/r#1", "--output", "out").stdout == "main, 2.x, 1.x: v1.0.\n"


@pytest.mark.parametrize("command", ["shipped", "show"])
def test_a_suggested_crawl_keeps_the_site_clone_and_folder(doubled, command):
    said = doubled.run(command, "o/r#99", "--output", "out", status=1).stderr
    assert f"-a git=mine -a output=out -a base_url={doubled.site} -a change=99`" in said


@pytest.mark.parametrize(
    ("narrowed", "branch"), [({"prs": 1}, []), ({"branch": "2.x"}, ["--branch", "1.x"])]
)
def test_the_gate_advises_a_crawl_that_reaches_its_store(user, narrowed, branch):
    git = project(user.folder / "site")
    git.branch("2.x")
    clone = git.clone(user.folder / "my clone")
    with StandIn(git.repo) as github:
        user.crawl(github, "o/r", git=clone, output="secret out", prs=4, follow="none")
        user.crawl(github, "o/r", git=clone, output="secret out", **narrowed)
        gate = ["backports", "o/r", "--output", "secret out", "--check", *branch]
        advised = re.findall(r"Run `prcrawl (.*?)`", user.run(*gate, status=1).stderr)
        # A report is sent to others, so the same advice there names nothing of this machine.
        user.run("report", "o/r", "--output", "secret out", "-o", "report.html", *branch)
        report = (user.folder / "report.html").read_text()
        assert "prcrawl crawl prs -a repo=o/r -a git=clone" in report
        assert [each for each in ("secret", "my clone", github.url) if each in report] == []
        unpaced = (f"--set={name}={value}" for name, value in UNPACED.items())
        user.run(*shlex.split(advised[0]), *unpaced)
    assert "The crawl is incomplete" not in user.run(*gate, status=None).stderr


def test_a_waiver_for_a_misspelt_branch_says_so(doubled):
    (doubled.folder / "waivers.txt").write_text("#2 2.xx too risky")
    said = doubled.run("backports", "o/r", "--output", "out", "--waivers", "waivers.txt").stderr
    assert "line 1 (#2 2.xx) names no branch in the crawl; did you mean 2.x?" in said
