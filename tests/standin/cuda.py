"""Five pull requests of NVIDIA/cuda-python, and what their pages name.

The five take their numbers, SHAs, titles, labels, branches, logins and days from dumps of the
real pages, and leave out routine comments. All bodies and comments are written for the stand-in.
The dumps give little more than the titles of the other items, so the rest of those is made up.
"""

from .builders import (
    comment,
    commit,
    commit_reference,
    cross_reference,
    event,
    issue,
    pull,
    review,
    thread,
)
from .repo import Repo

NAME = "NVIDIA/cuda-python"
ACTIONS = "github-actions[bot]"
COPY_BOT = "copy-pr-bot[bot]"
RELEASE = "release/cuda-core-v1.2.1"

TITLE_323 = "Enable Cython tests for `cuda.bindings`"
TITLE_969 = "Fix #962: Don't perform unnecessary version checks"
TITLE_992 = "Backport #962 and #969 to 12.9.x"
TITLE_1821 = "Fix bug 5811173: update cufile tests and configuration"
TITLE_2118 = "nvbug-6193808: Work around mojibake in nvml.system_get_process_name on WSL"
TITLE_2383 = "cuda.core: refresh frozen CUresult explanation table for CUDA 13.3"
TITLE_2792 = "[no-ci] Refreeze enum tables (revert 2383, add comment)"
TITLE_2968 = "ci: clean up recurring nightly optional-deps failures"

MERGE_992 = "553adf7d498933a66e87cdcdfb8f903f847dd5be"
MERGE_2383 = "3df61150e66e697f6c9ba18a4c1798a77e3b3af1"
MERGE_2792 = "7b89d2c8444c7354cb716fa41dae9bb865d05e52"
MERGE_2968 = "4b9dcbd532e7ac8731b9bb97e3325d795cf30a75"
MERGE_3068 = "97ea3d579d0f498ef32999cfda5f21a87b7915b1"
REVERT_2383 = f'Revert "{TITLE_2383} (#2383)"\n\nThis reverts commit {MERGE_2383}.'


def cuda_python():
    five = [_pull_323(), _pull_969(), _pull_1821(), _pull_2118(), _pull_2792()]
    return Repo(NAME, [*five, *_backports(), *_other_pulls(), *_issues()])


def _on(day):
    return f"{day}T12:00:00Z"


def _fork(login):
    return f"{login}/cuda-python"


def _labeled(actor, *names, at=None):
    return [event("labeled", actor, at, label=name) for name in names]


def _milestone(number, title):
    return {"number": number, "title": title, "state": "closed"}


def _commits(author, *lines):
    """Each line is a SHA, a space and a message."""
    return [commit(line[41:], line[:40], author) for line in lines]


def _hidden():
    return comment("A preview is ready.", ACTIONS, minimized=True)


def _pull_323():
    merge_main = "Merge branch 'main' into enable_cython_test"
    workflow = ".github/workflows/gh-build-and-test.yml"
    timeline = [
        *_commits(
            "leofang",
            "11a90631ddc41ea117bee301b75e3ab1ebeb0732 enable Cython tests for cuda.bindings",
        ),
        *_labeled("leofang", "P1", "CI/CD", "cuda.bindings"),
        event("milestoned", "leofang", milestone=_milestone(6, "cuda-python 12-next, 11-next")),
        event("assigned", "leofang", assignee="leofang"),
        comment("Checks start when a maintainer asks for them.", COPY_BOT, id=2563054665),
        *_commits(
            "leofang",
            "636bd1936edf7269a81bd3a6e1db478f944d8bd6 build Cython test modules",
            "d208f3e975d1671210d233a8dd99ec695fb0ba8e Update gh-build-and-test.yml",
            "e0c729c343df473bd79b4f17bab54122d6fcb817 Install system gcc",
            "2fbac68ad24af948f34ed4e0de9ee0c55a163d37 No sudo",
            "371b3186451cb9e79039d7048e7a7be15d3f3521 also set CUDA_HOME",
            "7c5f9b9ffadda970c7ee6e9f7a3329c39512cd81 Try to find Python include",
            "4e05ef2303b655e6c8b0437a96b47300658da2fd nit: add a skip condition and comments",
        ),
        review(
            actor="leofang",
            at=_on("2024-12-30"),
            id=2525152095,
            threads=[
                thread(
                    comment("Why the path is set: actions/setup-python#507", "leofang"),
                    path=workflow,
                )
            ],
        ),
        event("review_requested", "leofang", requested_reviewer="vzhurba01"),
        *_commits(
            "leofang",
            f"0a9cb7d976cd1f5df7a19c271fabbc57202fbaf2 {merge_main}",
            f"252a93094a9d91958e9b93292894564ccdde73c9 {merge_main}",
            "a7f46ca6935bfcfb9906a2a995f492bad5447b0f simplify",
        ),
        event(
            "review_requested", "leofang", _on("2025-01-03"), requested_reviewer="keenan-simpson"
        ),
        *_labeled("leofang", "to-be-backported", at=_on("2025-01-04")),
        review("approved", actor="keenan-simpson", at=_on("2025-01-06"), id=2532570928),
        event("merged", "leofang", id=15828911577),
        event("head_ref_deleted", "leofang", id=15828912169),
        comment("The workflow has finished.", ACTIONS, id=2573572882),
        comment(
            f"The bot [hit an error](https://github.com/{NAME}/actions/runs/12637225214).",
            "leofang",
            id=2573630319,
        ),
        commit_reference(
            "a13d6bef4fac677871170bf35dfcb18e11b89cb6",
            f"{TITLE_323} (#323)",
            _fork("leofang"),
            "leofang",
        ),
        cross_reference(359, "leofang"),
        cross_reference(365, "leofang"),
    ]
    return pull(
        323,
        TITLE_323,
        "Builds the Cython test modules in CI, and runs them.",
        "merged",
        head="enable_cython_test",
        head_repo=_fork("leofang"),
        timeline=timeline,
        merge_commit="7ffb9645f09013a6ae297fa1c12dc12e44ca6cf9",
        id=2760087946,
        author="leofang",
        created_at=_on("2024-12-26"),
        labels=["CI/CD", "cuda.bindings", "P1", "to-be-backported"],
        assignees=["leofang"],
        milestone=_milestone(6, "cuda-python 12.8.0 & 11.8.6"),
    )


def _pull_969():
    folder = "cuda_bindings/cuda/bindings/_internal"
    question = thread(
        comment("Is this check still needed?", "cpcloud", id=2349329949),
        comment("Not on this path.", "mdboom", id=2349430455),
        path=f"{folder}/cufile_linux.pyx",
    )
    collapsed = [
        thread(comment("A small point.", "rwgk"), path=f"{folder}/{name}_linux.pyx", resolved=True)
        for name in ("cufile", "nvjitlink", "nvvm")
    ]
    timeline = [
        commit(TITLE_969, "b36d799f9b073b8be9349738da9ff7248a40dcb0", "mdboom"),
        comment("Checks start when a maintainer asks for them.", COPY_BOT, id=3292646327),
        review(actor="cpcloud", threads=[question], id=3225140256),
        *_commits(
            "mdboom",
            "bb84cfe152b061910a8877db295db0f752870091 Fix code having no version checks on Linux",
        ),
        comment("Ready for another run.", "mdboom", id=3292844122),
        event("assigned", "leofang", assignee="mdboom", id=19705305653),
        *_labeled("leofang", "bug", "cuda.bindings", "P1"),
        event("milestoned", "leofang", milestone=_milestone(14, "cuda-python 13-next, 12-next")),
        _hidden(),
        *_commits(
            "mdboom", "9e5e4321ab5c014c4523a71645a0fb73392e6788 Restore things removed from cybind"
        ),
        review(body="Three small points.", actor="rwgk", threads=collapsed, id=3226402182),
        review("approved", actor="leofang", at=_on("2025-09-16"), id=3230012094),
        event("merged", "mdboom", id=19732162476),
        comment("The preview has been removed.", ACTIONS, id=3299748585),
        commit_reference(
            "72607a54a3fcece0e157b4c8d91c00a247cd4922",
            TITLE_992,
            _fork("mdboom"),
            "mdboom",
            _on("2025-09-19"),
        ),
        commit_reference(MERGE_992, f"{TITLE_992} (#992)", actor="leofang"),
        cross_reference(1111, "cpcloud", _on("2025-10-08")),
        event("head_ref_deleted", "mdboom", "2025-12-09T16:13:00Z", id=21458025646),
    ]
    return pull(
        969,
        TITLE_969,
        "Asks for the driver's version only where it matters.\n\nCloses #962",
        "merged",
        head="issue926",
        head_repo=_fork("mdboom"),
        timeline=timeline,
        merge_commit="992203466adeefbc45d155b8a011011e0d54cd3f",
        id=3418363752,
        author="mdboom",
        created_at=_on("2025-09-15"),
        labels=["bug", "cuda.bindings", "P1"],
        assignees=["mdboom"],
        milestone=_milestone(14, "cuda-python 13.0.2 & 12.9.3"),
    )


def _pull_1821():
    author, restricted = "rsarpangalav", "Needs-Restricted-Paths-Review"
    before = "1b672c9ee2b852d404fce25f7d9dfe8bb3c141a0"
    after = "1b513d5201cce619d1c8f8115a894b93a15a6fd1"
    collapsed = thread(
        comment("This could be a fixture.", "rwgk"),
        path="cuda_bindings/tests/test_cufile.py",
        resolved=True,
    )
    timeline = [
        comment("Checks start when a maintainer asks for them.", COPY_BOT, id=4128528454),
        comment(f"Please run the checks on {before}.", "rwgk", id=4128574580),
        _hidden(),
        cross_reference(1831, "rwgk", _on("2026-03-30")),
        event("assigned", "leofang", _on("2026-04-08"), assignee=author, id=24280373360),
        event("milestoned", "leofang", milestone=_milestone(41, "cuda.bindings next")),
        *_labeled("leofang", "bug", "test", "cuda.bindings"),
        comment(f"@{author}, is there any news?", "leofang", _on("2026-04-21"), id=4289127039),
        commit(TITLE_1821, "39c9cad5719f6992af21c67d96a6d36419f1b110", author, _on("2026-04-27")),
        commit("cufile tests: snapshot parameter baselines after driver_open", after, author),
        event("head_ref_force_pushed", author, before=before, commit_id=after, id=24923571782),
        *_labeled(ACTIONS, restricted),
        review(actor="rwgk", threads=[collapsed], at=_on("2026-05-01"), id=4213647787),
        cross_reference(2010, "rwgk", _on("2026-05-02")),
        event("unlabeled", "rwgk", _on("2026-05-04"), label=restricted, id=25142374279),
        *_commits(
            author,
            "c4619455b83d383321c7cd1798b6b2f5c8da3923 "
            "test(cufile): skip PROFILE_NVTX in bool param snapshot on cuFile >= 1.16",
        ),
        event("review_requested", "rwgk", _on("2026-05-05"), requested_reviewer="sourabgupta3"),
        *_commits(
            author,
            "7c9913a3c885894a5fc6b70ba7949f4161b77812 "
            "test(cufile): factor driver open/close into _cufile_driver_session context manager",
            "ed1a6bdc35e5e965f348e06930131bd679a7bc64 Merge branch 'main' into bug/5811173-fix",
            "c99e7cf30cf7a7262db01f99ca45b5b192b7d774 "
            "test(cufile): use cufile_env_json for parameter round-trip tests",
        ),
        review("approved", actor="rwgk", at=_on("2026-05-09"), id=4256518596),
        event("merged", "rwgk", id=25331136973),
        _hidden(),
        cross_reference(2104, "rwgk", _on("2026-05-18")),
    ]
    return pull(
        1821,
        TITLE_1821,
        "Keeps the cufile tests from leaving settings behind for one another.",
        "merged",
        head="bug/5811173-fix",
        head_repo=_fork(author),
        timeline=timeline,
        merge_commit="73ab82f8219abbc2d2305cd25f9286abccbe5326",
        id=4137284666,
        author=author,
        created_at=_on("2026-03-25"),
        labels=["bug", "cuda.bindings", "test"],
        assignees=[author],
        milestone=_milestone(41, "cuda.bindings 13.3.0 & 12.9.7"),
    )


def _pull_2118():
    head = "fix-get-process-name-on-wsl"
    notes = thread(
        comment("Does this belong in the notes?", "kkraus14", id=3278332578),
        comment("I would keep it.", "rwgk", id=3278477313),
        comment("So would I.", "mdboom", id=3280897165),
        path="cuda_bindings/docs/source/release/13.2.0-notes.rst",
    )
    collapsed = thread(
        comment("A small point.", "kkraus14"),
        path="cuda_core/cuda/core/system/_system.pyx",
        resolved=True,
    )
    timeline = [
        commit(TITLE_2118, "06a2bc8a8d277b6f96089ac4d8ab1253420d7bc6", "mdboom"),
        event("milestoned", "mdboom", milestone=_milestone(49, "cuda.core next"), id=25773537333),
        event("assigned", "mdboom", assignee="mdboom", id=25773537440),
        *_labeled("mdboom", "bug", "P1", "cuda.core"),
        *_labeled(ACTIONS, "cuda.bindings"),
        *_commits(
            "mdboom",
            "aa314001429a5018d1791ac0fd0421749273148f "
            f"Merge remote-tracking branch 'upstream/main' into {head}",
            "bfb518e9d809045bd94daaa022dbc899e973b5e7 Re-enable test",
        ),
        _hidden(),
        *_commits(
            "mdboom",
            "22fd00c5973bb9595ee4f8a1d45de5c443830632 "
            "Move POSIX-only functionality to a separate module",
            "960659cb5f9c1e6a101860ad8d98e0086a46415a Address comments in the PR",
        ),
        event("review_requested", "mdboom", requested_reviewer="rwgk", id=25781529510),
        review("approved", actor="rwgk", at=_on("2026-05-21"), id=4333090747),
        review(actor="kkraus14", threads=[notes, collapsed], id=4333553822),
        comment(
            f"The hang is known: https://github.com/{NAME}/issues/2004#issuecomment-4509896700",
            "rwgk",
            id=4509904758,
        ),
        cross_reference(2122, "rwgk"),
        comment("The error message has an issue of its own, #2122.", "rwgk", id=4510180518),
        comment("@aryanputta, #2121 may help with the hang.", "rwgk", id=4510423458),
        cross_reference(2121, "rwgk"),
        cross_reference(2124, "rwgk"),
        commit(
            f"Merge branch 'main' into {head}", "7fd04febe7887b1734fcbcf7e6f50dc170cbcb87", "rwgk"
        ),
        event("merged", "rwgk", id=25828223470),
        cross_reference(2126, "rwgk", _on("2026-05-22")),
        comment("The preview has been removed.", ACTIONS, id=4513934677),
        cross_reference(2128, "aryanputta"),
        cross_reference(2074, "leofang", _on("2026-06-05")),
        cross_reference(2086, "aryanputta", _on("2026-06-08")),
        cross_reference(2315, "leofang", _on("2026-07-08")),
    ]
    return pull(
        2118,
        TITLE_2118,
        "Process names come back garbled under WSL, so they are decoded with more care.",
        "merged",
        head=head,
        head_repo=_fork("mdboom"),
        timeline=timeline,
        merge_commit="29575957ceb116fff31120cb80d20b50334bb796",
        id=4489274516,
        author="mdboom",
        created_at=_on("2026-05-20"),
        labels=["bug", "cuda.bindings", "cuda.core", "P1"],
        assignees=["mdboom"],
        milestone=_milestone(49, "cuda.core 1.2.0"),
    )


def _pull_2792():
    milestone = _milestone(47, "cuda.bindings 13.4.0 & 12.9.8")
    note = "e25317320911c27c72c456db4b9a2b30ffd6ca54"
    workaround = "673016be9c74f353edb30f02a327549b414c17cd"
    timeline = [
        commit(REVERT_2383, "4732fec4f5ad6a97bbab93b02b0e5588b9f95329", "rwgk"),
        commit("Add comment: Do not update it past CUDA Toolkit v13.1.1", note, "rwgk"),
        event("milestoned", "rwgk", milestone=milestone, id=30855058600),
        event("assigned", "rwgk", assignee="rwgk", id=30855058783),
        *_labeled("rwgk", "bug", "cuda.core"),
        *_labeled(ACTIONS, "CI/CD"),
        review("approved", "Agreed.", "mdboom", id=5159206889),
        _hidden(),
        cross_reference(2794, "mdboom"),
        commit("Narrow CI workaround for cufile ABI issue", workaround, "rwgk"),
        cross_reference(2796, "rwgk"),
        *_commits(
            "rwgk",
            "8181345ac38e14b99312db8231e663aecb2f465c "
            "Merge branch 'main' into refreeze_enum_tables",
        ),
        event("merged", "rwgk", id=30864300316),
        event("head_ref_deleted", "rwgk", id=30864600011),
        cross_reference(2383, "rwgk"),
        comment("The preview has been removed.", ACTIONS, _on("2026-09-10"), id=5610631420),
        cross_reference(2931, "juenglin", _on("2026-09-22")),
        commit_reference(
            "feb41f7c3a36da87e8fe470f4e3468ce8d8d5efa",
            "ci: deselect frozen-driver-table test on released cuda-core <=1.2.1\n\n"
            "Those releases are older than #2792.",
            _fork("leofang"),
            "leofang",
            _on("2026-09-30"),
        ),
        cross_reference(2968, "leofang"),
        commit_reference(
            MERGE_2968, f"{TITLE_2968} (#2968)\n\nOne test depends on #2792.", actor="leofang"
        ),
        cross_reference(3066, "rwgk", _on("2026-10-09")),
        cross_reference(3068, ACTIONS),
        comment(f"A backport to `{RELEASE}` is open:\n- #3068", ACTIONS, id=6088507751),
        commit_reference(
            MERGE_3068,
            f"{TITLE_2792} (#2792) (#3068)\n\n* {REVERT_2383}\n\n"
            f"(cherry picked from commit {MERGE_2792})",
            actor="rwgk",
        ),
    ]
    return pull(
        2792,
        TITLE_2792,
        f"The tables are meant to stay as they are. This undoes {MERGE_2383}, and {note} says "
        f"why.\n\nUntil #2796 is in, {workaround} keeps CI going.",
        "merged",
        head="refreeze_enum_tables",
        head_repo=_fork("rwgk"),
        timeline=timeline,
        merge_commit=MERGE_2792,
        id=5404056567,
        author="rwgk",
        created_at=_on("2026-09-09"),
        labels=["bug", "CI/CD", "cuda.core"],
        assignees=["rwgk"],
        milestone=milestone,
    )


def _named(number, day, title, body="A change of its own.", state="merged", **fields):
    return pull(number, title, body, state, created_at=_on(day), **fields)


def _backports():
    return [
        # The dump does not show this one's base; 323's milestone names an 11.8 release.
        _named(359, "2025-01-06", f"[Backport] {TITLE_323}", "See #323.", base="11.8.x"),
        _named(
            992,
            "2025-09-19",
            TITLE_992,
            "The same change, for the older series.",
            base="12.9.x",
            merged_by="leofang",
            merge_commit=MERGE_992,
        ),
        _named(
            3068,
            "2026-10-09",
            f"[Backport {RELEASE}] {TITLE_2792}",
            f"Backport of #2792 to `{RELEASE}`.",
            base=RELEASE,
            author=ACTIONS,
            merged_by="rwgk",
            merge_commit=MERGE_3068,
        ),
    ]


def _other_pulls():
    related = {
        (1111, "2025-10-08", 969): "backport ft fix",
        (2010, "2026-05-02", 1821): "[no-ci] Trust any collaborator in restricted-paths guard",
        (2074, "2026-05-12", 2118): (
            "cuda.core: harden graph user-object destructor during Python shutdown"
        ),
        (2086, "2026-05-14", 2118): "Validate checkpoint GPU UUID inputs early",
        (2121, "2026-05-21", 2118): "tests: kill zombie IPC child processes after join timeout",
        (2124, "2026-05-21", 2118): (
            "tests: layered defense against IPC child-process hangs (#2004)"
        ),
        (2126, "2026-05-22", 2118): "Maintenance: small CI and test-helper cleanups",
        (2128, "2026-05-22", 2118): (
            "cuda.bindings: add decode_c_str helper for actionable UnicodeDecodeError (#2122)"
        ),
        (2315, "2026-07-08", 2118): "[doc-only] docs(core): finalize 1.1.0 release notes",
        (2796, "2026-09-09", 2792): "CI: constrain bindings test Toolkit to the matrix CUDA minor",
        (2931, "2026-09-22", 2792): (
            "fix(bindings): cover missing helper attrs and fix CU_JIT_WALL_TIME pointer"
        ),
    }
    return [
        *(
            _named(number, day, title, f"See also #{other}.")
            for (number, day, other), title in related.items()
        ),
        _named(
            2383,
            "2026-07-17",
            TITLE_2383,
            merge_commit=MERGE_2383,
            timeline=[commit(), event("merged"), comment("See #2792.", "rwgk", _on("2026-09-09"))],
        ),
        _named(2968, "2026-09-30", TITLE_2968, "See also #2792.", merge_commit=MERGE_2968),
        _named(
            3066,
            "2026-10-09",
            "fix(cuda.core): add 3 missing CUresult entries to frozen fallback table in "
            "cuda.core v1.2.1",
            "See also #2792.",
            "open",
        ),
    ]


def _issues():
    related = {
        (365, "2025-01-06", 323): "CI: PRs that touch the GHA workflow files cannot be backported",
        (1831, "2026-03-30", 1821): (
            '[FEA]: Add support for pathfinder.find_bitcode_lib("nccl_device")'
        ),
        (2104, "2026-05-18", 1821): "Review of Restricted Paths Trust Signal Explorations",
        (2122, "2026-05-21", 2118): "[ENH]: Make cuda_bindings UnicodeDecodeError more actionable",
        (2794, "2026-09-09", 2792): "cuda-bindings 13.3's cufile is incompatible with CTK 13.4",
    }
    return [
        *(
            issue(number, title, f"This came up in #{other}.", created_at=_on(day))
            for (number, day, other), title in related.items()
        ),
        issue(
            962,
            "Avoid unnecessarily loading and checking driver version",
            "The driver is loaded even where its version does not matter.",
            "closed",
            [
                cross_reference(969, "mdboom", _on("2025-09-15")),
                event("closed", "mdboom", _on("2025-09-16")),
            ],
            created_at=_on("2025-09-12"),
        ),
        issue(2004, created_at=_on("2026-05-01")),
    ]
