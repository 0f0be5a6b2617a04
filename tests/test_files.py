import os
import resource
import stat
import subprocess
import sys

import pytest

from clscope.errors import ClscopeError
from clscope.files import write_atomically


def test_replaces_a_file_through_a_link_and_keeps_its_permissions(tmp_path):
    target, link = tmp_path / "report.json", tmp_path / "link"
    target.write_text("old")
    target.chmod(0o640)
    link.symlink_to(target)
    write_atomically(link, "né")
    assert target.read_bytes() == "né".encode()
    assert stat.S_IMODE(target.stat().st_mode) == 0o640
    assert link.is_symlink()
    assert sorted(os.listdir(tmp_path)) == ["link", "report.json"]


def test_overwrites_only_if_asked(tmp_path):
    write_atomically(tmp_path / "a", b"first", overwrite=False)
    with pytest.raises(ClscopeError, match="already exists"):
        write_atomically(tmp_path / "a", b"second", overwrite=False)
    assert (tmp_path / "a").read_bytes() == b"first"
    assert os.listdir(tmp_path) == ["a"]


@pytest.mark.parametrize(
    ("name", "reason"), [("no/a", "folder does not exist"), (".", "Is a directory")]
)
def test_a_bad_path_is_explained(tmp_path, name, reason):
    with pytest.raises(ClscopeError, match=reason):
        write_atomically(tmp_path / name, "text")


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    write_atomically(pipe, "text")
    assert os.read(reader, 100) == b"text"
    os.close(reader)
    assert pipe.is_fifo()


def test_a_write_that_fails_halfway_leaves_the_old_file(tmp_path):
    (tmp_path / "a").write_text("old")
    code = "from clscope.files import write_atomically; write_atomically('a', bytes(5000))"
    result = subprocess.run(
        [sys.executable, "-B", "-c", code],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
    )
    assert "cannot write a: File too large" in result.stderr
    assert (tmp_path / "a").read_text() == "old"
    assert os.listdir(tmp_path) == ["a"]
