"""Patterns from outside programs that clscope must run, and judge, correctly."""

import numpy as np
import pytest
from support.kernels import Buffer, run_kernel

from clscope.executor import selection

STORE_PARTLY_SET = """
typedef struct {{ int low; int {field}; }} Inner;
struct outer {{ Inner parts[2]; int count; }};
kernel void k(global struct outer *out) {{
    struct outer value;
    value.parts[0].low = value.parts[1].low = value.count = 1;
    out[0] = value;
    out[1].parts[0] = value.parts[1];
}}"""


@pytest.mark.parametrize(
    ("field", "reports"), [("pad", 0), ("_unused2", 0), ("high", 1), ("pad_left", 1)]
)
def test_a_field_named_as_padding_may_stay_uninitialized(field, reports):
    run = run_kernel(STORE_PARTLY_SET.format(field=field), 1, 1, Buffer(10))
    assert set(run.kinds) == ({"uninitialized"} if reports else set())


def test_denormal_results_are_flushed_only_on_request():
    source = "kernel void k(global float *x) { x[get_global_id(0)] *= 0.5f; }"
    least = np.full(64, np.finfo("f4").tiny)
    assert not run_kernel(source, 64, 1, least, options="-cl-denorms-are-zero").arrays[0].any()
    assert run_kernel(source, 64, 1, least).arrays[0].all()


def test_a_draft_finds_the_same_fault_as_optimised_code(monkeypatch):
    source = """kernel void k(global int *out) {
        local int t[8];
        int l = get_local_id(0);
        t[l] = l;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[l] = t[l + 1];
    }"""
    drafts = []
    compile_kernel = selection.backend.compile_kernel

    def spy(program, kernel, variant, extensions):
        drafts.append(variant.draft)
        return compile_kernel(program, kernel, variant, extensions)

    monkeypatch.setattr(selection.backend, "compile_kernel", spy)
    for huge in (1, 10**6):
        monkeypatch.setattr(selection, "HUGE_PROGRAM", huge)
        run = run_kernel(source, 8, 8, Buffer(8))
        assert run.kinds == ["out-of-bounds-read"]
        assert list(run.arrays[0]) == [1, 2, 3, 4, 5, 6, 7, 0]
    assert drafts == [True, False]


def test_an_integer_power_that_llvm_leaves_to_a_library():
    source = "kernel void k(global float *p, int n) { p[0] = __builtin_powif(p[0], n); }"
    assert run_kernel(source, 1, 1, np.float32([2]), -2).arrays[0].tolist() == [0.25]


@pytest.mark.parametrize("between", [29, 30, 31, 32, 63])
def test_a_fault_does_not_hide_an_unrelated_one_many_accesses_later(between):
    source = f"""kernel void k(global int *p, int one, int far) {{
        p[far] = 1;
        {"p[one] = 2; " * between}
        p[far / one + 1] = 3;
        p[p[one] + far] = p[far + 2];
        p[p[far + 3] + far] = 4; }}"""
    run = run_kernel(source, 1, 1, np.zeros(2, "i4"), 1, 100, specialise="never")
    assert sorted((f.stack[0].line, f.access.action) for f in run.findings) == [
        (2, "write"),
        (4, "write"),
        (5, "read"),
        (5, "write"),
        (6, "read"),  # The write on this line has its index from the read that was skipped.
    ]
