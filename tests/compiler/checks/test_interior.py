"""Groups that pass a kernel's edge tests whole run other code than those at the edge."""

from unittest import mock

import numpy as np
import pytest
from support.kernels import Buffer, run_kernel

from clscope.compiler.targets.cpu import codegen, interior_code
from clscope.errors import ClscopeError
from clscope.toolchain import tools

ITEMS = 1024
IDS = np.arange(ITEMS)
SPECIALISED = {"specialise": "always"}

# Each gives the usual answer at both ends of a group of 256, and another between them.
WRAPPING = {
    "(int)(i * 0x2020202u) < n": (IDS * 0x2020202).astype("i4") < 300,
    "(char)(i + 1) < n - 200": (IDS + 1).astype("i1") < 100,
    "(uchar)(i + 1) < n - 200": (IDS + 1) % 256 < 100,
    "(uint)(i - 100) > 20": (IDS - 100).astype("u4") > 20,
    "(int)((uint)(i + 1) << 24) < n": ((IDS + 1) << 24).astype("i4") < 300,
    "i != n": IDS != 300,
    "i * i - n * i > -n": IDS * IDS - 300 * IDS > -300,
}


def marking(test):
    return f"""kernel void k(global int *out, int n) {{
        int i = get_global_id(0); if ({test}) out[i] = 1; }}"""


@pytest.mark.parametrize("test", WRAPPING)
def test_a_group_is_not_judged_by_its_ends_where_a_position_wraps(test):
    run = run_kernel(marking(test), ITEMS, 256, np.zeros(ITEMS, "i4"), 300, **SPECIALISED)
    assert (run.findings, run.arrays[0].tolist()) == ([], WRAPPING[test].tolist())


def test_an_audit_fails_if_a_group_is_wrongly_taken_for_interior(monkeypatch, tmp_path):
    monkeypatch.setattr(interior_code.InteriorCode, "_require_no_wrap", lambda *_: None)
    source = marking("(uchar)(i + 1) < n") + f" // {tmp_path}"
    with pytest.raises(ClscopeError, match=r"audit failed: .*whole work-group.*:2,"):
        run_kernel(source, 256, 256, np.zeros(256, "i4"), 100, audit=True, **SPECIALISED)


SUMS = """kernel void k(global int *out, global const int *in, int n, int trips) {
    int i = get_global_id(0), sums[3] = {0};
    if (i >= n) return;
    for (int k = 0; k < trips; k++)
        for (int j = 0; j < 3; j++) sums[j] += in[i + k] * (j + 1);
    out[i] = sums[0] + sums[2]; }"""


@pytest.mark.parametrize("n", [0, 1, 63, 64, 65, 200, 256])
def test_a_loop_behind_an_edge_test_gives_the_same_in_every_group(n):
    data = np.arange(300, dtype="i4")
    run = run_kernel(SUMS, 256, 64, np.full(256, -1, "i4"), data, n, 5, **SPECIALISED)
    expected = np.where(data[:256] < n, 4 * (5 * data[:256] + 10), -1)
    assert (run.findings, run.arrays[0].tolist()) == ([], expected.tolist())


@pytest.mark.parametrize("size", [100, 199], ids=["interior", "edge"])
def test_a_fault_is_found_in_either_kind_of_group(size):
    run = run_kernel(SUMS, 256, 64, Buffer(size), np.ones(300, "i4"), 200, 5, **SPECIALISED)
    assert (run.kinds, run.lines) == (["out-of-bounds-write"], {6})
    assert run.findings[0].count == 200 - size


@pytest.mark.parametrize("n", [10, 64], ids=["edge", "interior"])
def test_a_loop_that_never_ends_is_stopped_in_either_kind_of_group(n):
    source = """kernel void k(global uint *out, int n, uint end) {
        uint i = get_global_id(0), x = i;
        if (i >= n) return;
        for (uint k = 0; k != end; k += 2) x = x * x + k;
        out[i] = x; }"""
    run = run_kernel(source, 64, 64, Buffer(64), n, 1, kernel_timeout=0.2, **SPECIALISED)
    assert (run.kinds, run.lines) == (["timeout"], {4})


BEHIND_EDGE_TESTS = {
    "bytes": "if (x < n && y < n) out[y * n + x] = max(in[y * n + x], (uchar)9);",
    "a product": """if (x >= n || y >= n) return;
        uchar sum = 0;
        for (int k = 0; k < n; k++) sum += in[y * n + k] * in[k * n + x];
        out[y * n + x] = sum;""",
}


@pytest.mark.parametrize("body", BEHIND_EDGE_TESTS.values(), ids=BEHIND_EDGE_TESTS)
def test_the_work_behind_an_edge_test_is_vectorised_for_avx2(body, tmp_path):
    """AVX2 has no masks for bytes. The result's buffer is unset, so it has a shadow too."""
    source = f"""kernel void k(global uchar *out, global const uchar *in, int n) {{ // {tmp_path}
        int x = get_global_id(0), y = get_global_id(1);
        {body} }}"""
    buffers = Buffer(250 * 250, "u1"), np.ones(250 * 250, "u1")
    with mock.patch.object(codegen, "build_library", wraps=codegen.build_library) as spy:
        run = run_kernel(source, (256, 256), (32, 8), *buffers, 250, **SPECIALISED)
    assert run.findings == []
    avx2 = "-target", "x86_64-linux-gnu", "-march=haswell"
    arguments = [*codegen.clang_arguments(True, avx2), "-S", "-o", "-"]
    assembly = tools.checked_clang(arguments, stdin=spy.call_args.args[0].encode()).stdout
    assert (b"vpmaxub" if "max" in body else b"vpaddb") in assembly
