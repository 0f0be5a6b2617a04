"""Sizes far above the usual, and the runtime under AddressSanitizer."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support import missing, needs
from support.kernels import run_kernel

from clscope.errors import ClscopeError
from clscope.executor.launch import BufferArgument
from clscope.executor.memory import Storage
from clscope.launcher.checking import Check
from clscope.results.messages import Found


def test_a_hundred_million_faults_are_one_finding():
    source = "kernel void k(global int *p, int n) { for (int k = 0; k < n; k++) p[k + 1] = 1; }"
    collector = Check().collector()  # A launch that takes over a second reports as it goes, too.
    for report in run_kernel(source, 100, 1, np.zeros(1, "i4"), 10**6).findings:
        collector.add(Found(report))
    (finding,) = collector.results().findings
    assert (finding.count, finding.work_item.global_id) == (10**8, (0,))


def test_offsets_above_four_gigabytes():
    size = 5 << 30
    storage = Storage(size)
    source = """kernel void k(global char *p) { long i = get_global_id(0), far = 1L << 32;
        p[far + (i ^ 1)] = 1;
        p[far + 64] = i;
        if (p[far + 128]) p[0] = 1;
        p[far + 200] = p[(5L << 30) + i]; }"""
    run = run_kernel(source, 2, 1, BufferArgument(storage, 0, size))
    labels = {finding.kind: finding.label for finding in run.findings}
    assert bytes(storage.view(1 << 32, 3)) + bytes(storage.view(0, 1)) == b"\1\1\0\0"
    storage.free()
    assert f"p[{2**32 + 64}]" in labels["data-race"]
    assert f"p[{2**32 + 128}]" in labels["uninitialized"]
    assert f"p[{size}]" in labels["out-of-bounds-read"]


def test_global_ids_above_four_billion():
    source = "kernel void k(global int *p) { p[get_global_id(0) - (1L << 33)] = 1; }"
    (finding,) = run_kernel(
        source, 8, 4, np.zeros(7, "i4"), offset=2**33, specialise="always"
    ).findings
    assert finding.work_item.global_id == (2**33 + 7,)


def test_a_kernel_of_fifty_thousand_lines():
    lines = [
        f"x = x * 3 + {n};" if n % 10 else f"if (x & 4) x += in[{n % 8}];" for n in range(50_000)
    ]
    head = "kernel void k(global const int *in, global int *out) { int i = get_global_id(0), x = i;"
    source = "\n".join([head, *lines, "out[i + 1] = x; }"])
    run = run_kernel(source, 2048, 64, np.arange(8, dtype="i4"), np.zeros(2048, "i4"))
    x = 0
    for n in range(50_000):
        if n % 10:
            x = (x * 3 + n) % 2**32
        elif x & 4:
            x = (x + n % 8) % 2**32
    assert (run.kinds, run.lines) == (["out-of-bounds-write"], {50_002})
    assert run.arrays[1].view("u4")[1] == x


def test_calls_that_multiply_keep_their_stacks():
    levels = [
        f"int f{n}(global int *p, int i) {{ return f{n - 1}(p, 2 * i) + f{n - 1}(p, 2 * i + 1); }}"
        for n in range(1, 15)
    ]
    source = "\n".join(
        [
            "int f0(global int *p, int i) { return p[i]; }",
            *levels,
            "kernel void k(global int *p) { p[0] = f14(p, 0); }",
        ]
    )
    (finding,) = run_kernel(source, 1, 1, np.ones(2**14 - 1, "i4")).findings
    assert [frame.function for frame in finding.stack] == [*(f"f{n}" for n in range(15)), "k"]


def test_more_private_memory_than_there_is_gives_a_clear_error():
    source = "kernel void k(global int *p) { char t[1L << 40]; t[p[0]] = 1; barrier(p[0]); p[0] = t[1]; }"
    with pytest.raises(ClscopeError, match="memory"):
        run_kernel(source, 1024, 1024, np.zeros(1, "i4"))


def test_the_runtime_under_address_sanitizer():
    library = subprocess.check_output(
        [needs("gcc"), "-print-file-name=libasan.so"], text=True
    ).strip()
    if not os.path.isabs(library):
        missing("AddressSanitizer (Debian package libasan8)")
    tests = Path(__file__).parents[2]
    chosen = [f"{tests}/compiler/checks/test_{name}.py" for name in ("races", "groups")]
    environment = {
        "CLSCOPE_SANITIZE": "address",
        "LD_PRELOAD": library,
        "ASAN_OPTIONS": "detect_leaks=0:handle_segv=0",
    }
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-qx",
        "-p",
        "no:cacheprovider",
        "-k",
        "not debug",
        *chosen,
    ]
    run = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout[-3000:] + run.stderr[-3000:]
    where = "from clscope.native.runtime_build import runtime_library as path; print(path())"
    built = subprocess.check_output(
        [sys.executable, "-c", where], env=os.environ | environment, text=True
    )
    assert b"__asan_report_load8" in Path(built.strip()).read_bytes()
