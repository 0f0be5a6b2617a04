"""Runs under tight resource limits, in awkward folders, and on a cache that is being emptied."""

import json
import os
import resource
import shlex
import sys

import pytest
from support.commands import CLSCOPE, check, clscope
from support.sessions import ADD, write_session
from support.tools import needs, pocl_runtime

PRELUDE = """
import numpy as np, pyopencl as cl
context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
"""


def limited(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def test_live_programs_have_variables_of_their_own_and_take_no_descriptors():
    script = """
def count(kernel):
    result = np.zeros(1, np.int32)
    kernel(queue, (1,), None, out)
    cl.enqueue_copy(queue, result, out)
    return result[0]

def new_kernel():
    source = "global int calls; kernel void k(global int *out) { *out = ++calls; }"
    return cl.Kernel(cl.Program(context, source).build("-cl-std=CL2.0"), "k")

out = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
kernels = [new_kernel() for _ in range(80)]
assert [count(kernel) for kernel in kernels * 2] == [1] * 80 + [2] * 80
del kernels[::2]
assert [count(new_kernel()) for _ in range(5)] == [1] * 5
assert [count(kernel) for kernel in kernels] == [3] * 40
"""
    limit = limited(resource.RLIMIT_NOFILE, 64)
    run = check(sys.executable, "-c", PRELUDE + script, preexec_fn=limit)
    assert run.returncode == 0, run.stderr


def test_only_live_memory_counts_against_the_file_size_limit():
    script = """
small = [cl.csvm_empty(context, 1, np.int32) for _ in range(200)]
for turn in range(200):
    size = 1_500_000 + 20_000 * turn
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, size)
    mapped, _ = cl.enqueue_map_buffer(queue, buffer, cl.map_flags.WRITE, 0, (size,), np.uint8)
    assert not mapped[::4096].any()
    mapped[::4096] = 1
    mapped.base.release(queue)
    queue.finish()
    buffer.release()
"""
    limit = limited(resource.RLIMIT_FSIZE, 100 << 20)
    run = check(sys.executable, "-c", PRELUDE + script, preexec_fn=limit)
    assert run.returncode == 0, run.stderr


def test_a_later_process_finds_the_device_after_the_cache_was_cleared(tmp_path):
    clear = shlex.join([*CLSCOPE, "cache", "clear"])
    host = shlex.join([sys.executable, "-c", PRELUDE])
    run = check("sh", "-c", f"{clear} && {host}", env={"CLSCOPE_CACHE": tmp_path})
    assert run.returncode == 0, run.stderr


def test_every_path_may_have_odd_characters(tmp_path):
    pocl_runtime()
    folder = tmp_path / os.fsdecode(b"a%2F b:c,@'\"$;\xc3\xa9\xff")
    folder.mkdir()
    (folder / "all.h").write_text(ADD)
    session = write_session(folder, source='#include "all.h"\n')
    places = {"env": {"CLSCOPE_CACHE": folder / "cache", "TMPDIR": folder}, "cwd": folder}
    for command in (
        ["run", session, "--device", "pocl"],
        ["run", session, "-o", folder / "outputs"],
        ["compile", folder / "kernel.cl"],
    ):
        run = clscope(*command, **places)
        assert run.returncode == 0, run.stdout + run.stderr
    session.write_text(session.read_text().replace("b = { count = 64", "b = { count = 63"))
    outputs = [word for kind in ("json", "sarif", "html") for word in (f"--{kind}", folder / kind)]
    run = clscope("check", *outputs, session, **places)
    assert run.returncode == 1, run.stderr
    saved = json.loads((folder / "json").read_text("utf-8"))
    assert saved["findings"][0]["stack"][0]["file"] == str(folder / "all.h")
    assert all("all.h" in (folder / kind).read_text("utf-8") for kind in ("sarif", "html"))


@pytest.mark.parametrize("half", ["\ud800", "\udc00", "\udcff"])
def test_half_a_character_in_saved_results_is_shown_in_every_view(tmp_path, half):
    session = write_session(tmp_path)
    session.write_text(session.read_text().replace("b = { count = 64", "b = { count = 63"))
    clscope("check", "--json", "run.json", session, cwd=tmp_path)
    saved = json.loads((tmp_path / "run.json").read_text())
    finding = saved["findings"][0]
    saved["directory"] += half
    saved["command"] = [half]
    finding["message"] += f" \N{ROCKET}{half}"
    finding["stack"][0]["file"] += half
    (tmp_path / "run.json").write_text(json.dumps(saved))
    outputs = [word for kind in ("json", "sarif", "html") for word in (f"--{kind}", kind)]
    run = clscope("report", "run.json", *outputs, cwd=tmp_path)
    assert run.returncode == 1 and "Traceback" not in run.stderr, run.stderr
    assert "\N{ROCKET}" in run.stdout + run.stderr
    for kind in ("json", "sarif", "html"):
        assert "out-of-bounds-read" in (tmp_path / kind).read_text("utf-8")


def test_compile_lists_a_utf16_file(tmp_path):
    (tmp_path / "kernel.cl").write_bytes(ADD.replace("\n", "\r\n").encode("utf-16"))
    run = clscope("compile", tmp_path / "kernel.cl")
    assert run.returncode == 0 and "c[i] = a[i] + b[i];" in run.stdout, run.stderr


def test_doctor_agrees_with_devices_and_debug(tmp_path):
    old_gdb = tmp_path / "gdb"
    old_gdb.write_text(f"#!{needs('sh')}\necho found 7 3 4\n")
    old_gdb.chmod(0o700)
    env = {"PATH": tmp_path, "OCL_ICD_VENDORS": tmp_path, "OCL_ICD_FILENAMES": pocl_runtime()}
    doctor = clscope("doctor", env=env).stdout
    assert "pocl" in clscope("devices", env=env).stdout
    assert any(
        line.startswith("ok      runtimes") and "pocl" in line for line in doctor.split("\n")
    )
    refusal = clscope("debug", write_session(tmp_path), env=env).stderr.split("\n")[0]
    assert f"absent  gdb        {refusal.removeprefix('clscope: error: ')}\n" in doctor
