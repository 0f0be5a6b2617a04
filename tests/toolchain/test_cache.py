import os
import shutil
import signal
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from clscope.errors import ClscopeError
from clscope.toolchain import cache, holds, tools

NOBODY = 65534


class Builder:
    def __init__(self, content=b"code"):
        self.content, self.runs = content, 0

    def __call__(self, folder):
        self.runs += 1
        (folder / "out").write_bytes(self.content)


def age(path, seconds):
    then = path.stat().st_mtime - seconds
    os.utime(path, (then, then))


def python(code):
    prelude = "import os, time; from clscope.toolchain import cache\n"
    return subprocess.Popen([sys.executable, "-c", prelude + code], stdout=subprocess.PIPE)


def test_an_entry_is_built_once():
    build = Builder()
    assert cache.find("k") is None
    assert cache.entry("k", build) == cache.entry("k", build) == cache.find("k")
    assert build.runs == 1


def test_keys_keep_their_parts_apart():
    assert len({cache.key("ab", "c"), cache.key("a", "bc"), cache.content_key("ab", "c")}) == 3
    assert cache.key("a") == cache.key(b"a")


def test_the_root_follows_the_environment(monkeypatch, tmp_path):
    monkeypatch.delenv("CLSCOPE_CACHE")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "x"))
    assert cache.root() == tmp_path / "x/clscope"
    monkeypatch.setenv("XDG_CACHE_HOME", "relative")
    assert cache.root() == tmp_path / ".cache/clscope"


def test_eight_processes_on_a_cold_cache_build_once(cache_root):
    code = """
def build(folder):
    print("built")
    (folder / "out").write_text("half")
    time.sleep(0.3)
    (folder / "out").write_text("whole")
print((cache.entry("k", build) / "out").read_text())
"""
    runs = [python(code) for _ in range(8)]
    words = [word for run in runs for word in run.communicate()[0].split()]
    assert sorted(words) == [b"built"] + [b"whole"] * 8
    assert sorted(os.listdir(cache_root / "compiled")) == [".trimmed", "k"]


def test_a_builder_that_was_killed_blocks_nobody_and_is_tidied_up(cache_root):
    run = python("cache.entry('k', lambda folder: os.kill(os.getpid(), 9))")
    run.communicate()
    assert run.returncode == -signal.SIGKILL
    for leftover in (cache_root / "compiled").iterdir():
        age(leftover, 7200)
    assert (cache.entry("k", Builder()) / "out").read_bytes() == b"code"
    assert sorted(os.listdir(cache_root / "compiled")) == [".trimmed", "k"]


@pytest.mark.parametrize(
    "damage",
    [
        lambda folder: (folder / "out").write_bytes(b"cod3"),
        lambda folder: (folder / "out").write_bytes(b""),
        lambda folder: (folder / "out").unlink(),
        lambda folder: (folder / ".manifest").unlink(),
        lambda folder: [path.unlink() for path in list(folder.iterdir())],
        lambda folder: (folder.rename(folder.with_name("moved")), folder.write_text("a file")),
    ],
)
def test_a_damaged_entry_is_rebuilt(damage):
    build = Builder()
    damage(cache.entry("k", build))
    assert (cache.entry("k", build) / "out").read_bytes() == b"code"
    cache.entry("k", build)
    assert build.runs == 2


def test_a_failed_build_leaves_nothing(cache_root):
    with pytest.raises(tools.ToolchainError, match="no such file"):
        cache.entry("k", lambda folder: tools.checked_clang(["-c", folder / "absent.c"]))
    assert os.listdir(cache_root / "compiled") == []


def fill_from_python(path):
    path.write_bytes(b"code")


def fill_from_clang(path):
    tools.checked_clang(["-x", "c", "-E", "-", "-o", path], stdin=b"int code;")


@pytest.mark.parametrize("fill", [fill_from_python, fill_from_clang])
def test_a_full_cache_falls_back_to_a_private_folder(fill, cache_root, tmp_path):
    def build(folder):
        if folder.is_relative_to(cache_root):
            (folder / "out").symlink_to("/dev/full")
        fill(folder / "out")

    folder = cache.entry("k", build)
    assert folder.is_relative_to(tmp_path / "tmp")
    assert b"code" in (folder / "out").read_bytes()
    assert cache.find("k") == folder
    assert os.listdir(cache_root / "compiled") == []


def test_a_read_only_cache_is_still_read_and_new_entries_go_elsewhere():
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        os.chmod(home, 0o777)
        code = f"""
import shutil
cache.key()
if os.geteuid() == 0:  # Permissions do not bind root.
    os.setuid({NOBODY})
os.environ.update(CLSCOPE_CACHE="{home}/cache", TMPDIR="{home}")
cache.entry("old", lambda folder: None).parent.chmod(0o500)
print(cache.entry("old", print), cache.entry("new", lambda folder: None))
"""
        old, new = python(code).communicate()[0].decode().split()
    assert old == f"{home}/cache/compiled/old"
    assert new.startswith(f"{home}/clscope-cache-")


def test_having_nowhere_to_write_is_explained(monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CLSCOPE_CACHE", str(tmp_path / "file/cache"))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "file"))
    with pytest.raises(ClscopeError, match=r"cannot keep compiled code .*Not a directory") as error:
        cache.entry("k", Builder())
    assert "CLSCOPE_CACHE" in error.value.hint


def test_the_cache_is_private_whatever_the_umask(cache_root):
    previous = os.umask(0)
    try:
        folder = cache.entry("k", Builder())
    finally:
        os.umask(previous)
    assert {stat.S_IMODE(p.stat().st_mode) for p in (cache_root, folder.parent, folder)} == {0o700}


def test_code_in_a_folder_that_others_can_write_is_not_used():
    shared = cache.entry("k", Builder(b"theirs")).parent
    shared.chmod(0o777)
    assert (cache.entry("k", Builder(b"ours")) / "out").read_bytes() == b"ours"


def test_entries_unused_for_longest_go_when_the_limit_is_passed(monkeypatch, cache_root):
    monkeypatch.setenv("CLSCOPE_CACHE_SIZE", "2")
    for name, seconds in ("used", 9000), ("oldest", 8000), ("old", 7000):
        age(cache.entry(name, Builder(bytes(600_000))), seconds)
    cache.find("used")
    age(cache_root / "compiled/.trimmed", 100)
    cache.entry("new", Builder(bytes(600_000)))
    assert [name for name in ("used", "oldest", "old", "new") if not cache.find(name)] == ["oldest"]


def test_a_held_entry_outlasts_trimming_and_clearing_by_any_process(monkeypatch, cache_root):
    monkeypatch.setenv("CLSCOPE_CACHE_SIZE", "0")
    held, other = cache.entry("held", Builder()), cache.entry("other", Builder())
    for change in (holds.acquire, holds.acquire, holds.release):
        change(held)
    for path in (held, other, cache_root / "compiled/.trimmed"):
        age(path, 9000)
    python("cache.entry('new', lambda folder: None)").communicate()
    assert held.exists() and not other.exists()
    cache.clear()
    python("cache.clear()").communicate()
    assert held.exists()
    holds.release(held)
    python("cache.clear()").communicate()
    assert not held.exists()


def test_a_bad_limit_is_named(monkeypatch):
    monkeypatch.setenv("CLSCOPE_CACHE_SIZE", "big")
    with pytest.raises(ClscopeError, match="CLSCOPE_CACHE_SIZE is `big`"):
        cache.limit()


def test_clearing_spares_the_users_files(cache_root):
    cache.entry("k", Builder(bytes(1000)))
    Path(cache_root, "notes.txt").write_text("mine")
    before = cache.usage()
    assert before.entries == 1
    assert before.size >= 1000
    assert cache.clear() == before
    assert cache.usage() == (0, 0)
    assert Path(cache_root, "notes.txt").read_text() == "mine"


def test_a_change_in_any_file_of_the_package_changes_the_keys(tmp_path):
    package = shutil.copytree(
        Path(cache.__file__).parents[1],
        tmp_path / "clscope",
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    script = """
import pathlib
from clscope.toolchain import cache
files = [path for path in pathlib.Path("clscope").rglob("*") if path.is_file()]
keys = {cache.key("kernel")}
for path in files:
    with path.open("a") as file:
        file.write("\\n")
    cache._fingerprint.cache_clear()
    keys.add(cache.key("kernel"))
print(len(files), len(keys) - 1)
"""
    done = subprocess.run([sys.executable, "-Bc", script], cwd=tmp_path, capture_output=True)
    files, changes = map(int, done.stdout.split())
    assert changes == files > len(list((package / "compiler").rglob("*.py")))
