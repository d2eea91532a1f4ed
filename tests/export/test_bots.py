import pytest

from prcrawl.changes.bots import read_bots
from prcrawl.errors import BadArgumentError


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "bots.txt"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_bots(path)

    return read


@pytest.mark.parametrize(
    "content",
    [
        "ci-robot\nlint\n",
        "CI-Robot\r\n\r\n  lint\u00a0",
        "ci-robot\rlint\r",
        "ci-robot\r\nlint\r\n".encode("utf-8-sig"),
        "ci-robot\r\nlint\r\n".encode("utf-16"),
        "# Geprüft, im Mai\nci-robot  # greets\nlint".encode("cp1252"),
        "# Our bots\nci-robot, lint\n",
        "ci-robot\tlint",
        '"ci-robot";;\n"lint";;\n;;\n',
        "- @ci-robot\n* @lint\n",
        "```text\nci-robot\n`lint`\n```\n",
        "https://github.com/ci-robot\nhttps://github.com/lint/\n",
    ],
)
def test_a_list_as_people_save_it(read, content):
    assert read(content) == {"ci-robot", "lint"}


def test_an_app_and_a_managed_account_keep_their_endings(read):
    assert read("Renovate[bot]\nbuild_acme\n") == {"renovate[bot]", "build_acme"}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("lint\nour release robot\n", "line 2: 'our release robot' is not a login"),
        ("ci-robot,alice\nlint,bob\n", "line 1 has several columns"),
        (b"PK\x03\x04\x00\x00", "is not a list of logins"),
        pytest.param("a\n" * 2**20, "over 1 MiB", id="huge"),
    ],
)
def test_what_is_no_list_of_logins_is_refused(read, content, message):
    with pytest.raises(BadArgumentError, match=message):
        read(content)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(BadArgumentError, match=r"cannot read .*none\.txt: No such file"):
        read_bots(tmp_path / "none.txt")
