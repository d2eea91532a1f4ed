import os
import stat

import pytest

from prcrawl.cli.base import destination
from prcrawl.files import replacing


def write(path, content=b"new"):
    with destination(path) as file:
        file.write(content)


@pytest.fixture
def old(tmp_path):
    path = tmp_path / "old.csv"
    path.write_bytes(b"the old")
    return path


@pytest.mark.parametrize("mode", [0o600, 0o666, 0o444])
def test_a_file_keeps_its_mode_and_the_draft_is_no_more_open(old, mode):
    old.chmod(mode)
    with replacing(old) as file:
        assert not stat.S_IMODE(os.fstat(file.fileno()).st_mode) & ~mode
        file.write(b"new")
    assert (old.read_bytes(), stat.S_IMODE(old.stat().st_mode)) == (b"new", mode)


@pytest.mark.parametrize("target", ["old.csv", "later/absent.csv"])
def test_a_symbolic_link_is_written_through(old, tmp_path, target):
    link = tmp_path / "link.csv"
    link.symlink_to(target)
    write(link)
    assert link.is_symlink() and (tmp_path / target).read_bytes() == b"new"


@pytest.mark.parametrize("content", [b"", b"new", b"longer than the old"])
def test_hard_links_stay_one_file(old, tmp_path, content):
    (tmp_path / "twin").hardlink_to(old)
    write(old, content)
    assert (tmp_path / "twin").read_bytes() == old.read_bytes() == content


@pytest.mark.parametrize("link", ["hardlink_to", "symlink_to"])
def test_an_error_leaves_the_old_file_and_no_draft(old, tmp_path, link):
    getattr(tmp_path / "link", link)(old)
    with pytest.raises(KeyError), replacing(tmp_path / "link") as file:
        file.write(b"part")
        raise KeyError
    assert old.read_bytes() == b"the old"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["link", "old.csv"]


def test_a_named_pipe_stays_one(tmp_path):
    os.mkfifo(fifo := tmp_path / "fifo")
    with os.fdopen(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        write(fifo)
        assert reader.read() == b"new" and fifo.is_fifo()


def test_a_descriptor_that_appends_keeps_what_came_before(old, tmp_path):
    """As with `-o /dev/stdout >> old.csv`."""
    with old.open("ab") as shell:
        (tmp_path / "stdout").symlink_to(f"/dev/fd/{shell.fileno()}")
        write(tmp_path / "stdout")
    assert old.read_bytes() == b"the oldnew"


def test_a_pipe_from_process_substitution(tmp_path):
    reading, writing = os.pipe()
    (tmp_path / "pipe").symlink_to(f"/dev/fd/{writing}")
    write(tmp_path / "pipe")
    os.close(writing)
    with os.fdopen(reading, "rb") as reader:
        assert reader.read() == b"new"


def test_a_system_without_owners(old, monkeypatch):
    monkeypatch.delattr(os, "geteuid")
    monkeypatch.delattr(os, "chown")
    write(old)
    assert old.read_bytes() == b"new"


def test_of_two_writers_at_once_the_earlier_fails_and_the_file_is_whole(tmp_path):
    path = tmp_path / "a[1].csv"
    with pytest.raises(OSError, match="another program"), replacing(path) as earlier:
        earlier.write(b"earlier")
        with replacing(path) as later:
            later.write(b"later")
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"later"]
