"""What the compiler tells LLVM must be true, and an audit must notice when a proof is not."""

import numpy as np
import pytest
from support.kernels import FORMS, Buffer, run_kernel

from clscope.compiler.analysis import prover, uniformity, uninitialized
from clscope.errors import ClscopeError

every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
ITEMS = 256


@pytest.mark.parametrize("checks", [(), ("memory", "races", "uninitialized")], ids=str)
@pytest.mark.parametrize("stride", [2, 3, 4])
def test_a_work_item_sees_its_own_strided_writes(stride, checks):
    source = f"""kernel void k(global int *p, global int *q, global int *out) {{
        int i = get_global_id(0) * {stride};
        p[i + 1] += 1; out[i] = 1; p[i] += p[i + 1];
        p[i] *= 3; q[i] += 5; p[i + 1] = q[i]; }}"""
    both = Buffer(np.arange(ITEMS * stride, dtype="i4"))
    expected = both.array.reshape(-1, stride).copy()
    expected[:, :2] = (3 * (expected[:, 0] + expected[:, 1] + 1) + 5)[:, None]
    out = np.zeros(ITEMS * stride, "i4")
    run = run_kernel(source, ITEMS, 64, both, both, out, specialise="always", checks=checks)
    assert (run.findings, run.arrays[0].tolist()) == ([], expected.ravel().tolist())


NARROW_INDICES = {
    "l & 3": lambda ids: ids % 4,
    "l % 8": lambda ids: ids % 8,
    "l - l / 4 * 4": lambda ids: ids % 4,
    "l << 29 >> 29": lambda ids: ids % 8,
    "(uchar)(l * 1u)": lambda ids: ids % 256,
    "convert_uchar(l)": lambda ids: ids % 256,
    "low_bits(l)": lambda ids: ids % 4,
    "((uint2)(l, 0) & 3).x": lambda ids: ids % 4,
    "min(l & 7, 100u)": lambda ids: ids % 8,
    "(kept[1] = l & 3, kept[1])": lambda ids: ids % 4,
    "(out[i + n] = l & 3, out[i + n])": lambda ids: ids % 4,
}


@pytest.mark.parametrize("specialise", ["never", "always"])
@pytest.mark.parametrize("index", NARROW_INDICES)
def test_an_index_that_wraps_is_not_taken_for_a_consecutive_one(index, specialise):
    source = f"""__attribute__((noinline)) uint low_bits(uint x) {{ return x & 3; }}
        kernel void k(global uint *out, global const uint *table, uint n) {{
        uint i = get_global_id(0), l = get_local_id(0), kept[2];
        uint found = table[{index}]; out[i + n] = found; }}"""
    ids = np.arange(512, dtype="u4")
    run = run_kernel(
        source, 512, 512, np.zeros(515, "u4"), ids, 3, specialise=specialise, checks=()
    )
    assert run.arrays[0][3:].tolist() == NARROW_INDICES[index](ids).tolist()


@pytest.mark.parametrize(
    "loop",
    [
        "for (ulong j = 0; j < 1000; j++) sum += p[(uint)j + n] * p[j & 3];",
        "for (uint j = 0, c = 0; j < 1000; j++, c = (c & 255) + 1) sum += c * p[j + n];",
    ],
)
def test_a_loop_of_the_kernels_own_may_wrap_too(loop):
    source = f"""kernel void k(global uint *out, global const uint *p, uint n) {{
        uint sum = 0; {loop} *out = sum; }}"""
    arguments = np.zeros(1, "u4"), np.arange(1003, dtype="u4"), 3
    unoptimised = run_kernel(source, 1, 1, *arguments, specialise="draft", checks=())
    optimised = run_kernel(source, 1, 1, *arguments, specialise="always", checks=())
    assert optimised.arrays[0][0] == unoptimised.arrays[0][0] > 0


def test_a_guarded_load_is_not_made_for_those_that_skip_it():
    source = """kernel void k(global int *out, global const int *null, int n) {
        int i = get_global_id(0); out[i] = i >= n ? null[i] : 1; }"""
    run = run_kernel(source, ITEMS, 64, Buffer(ITEMS), None, ITEMS, specialise="always", checks=())
    assert (run.findings, set(run.arrays[0])) == ([], {1})


@every_form
@pytest.mark.parametrize(
    "index",
    [
        "convert_int(1e30f) | 64",
        "(int)(1e30f * n) | 64",
        "__builtin_clz(0 * n) + 64",
        "__builtin_abs(INT_MIN + 0 * n) | 64",
    ],
)
def test_an_undefined_value_does_not_switch_its_check_off(index, form):
    source = f"kernel void k(global int *p, int n) {{ p[{index}] = 1; }}"
    run = run_kernel(source, 1, 1, np.zeros(64, "i4"), 1, **form)
    conversions = ["conversion-overflow"] if "1e30f" in index else []
    assert run.kinds == [*conversions, "out-of-bounds-write"]


@every_form
@pytest.mark.parametrize("alignment", [32, 256, 4096])
def test_variables_have_the_alignment_that_they_ask_for(alignment, form):
    source = f"""#define ALIGNED __attribute__((aligned({alignment})))
        kernel void k(global int *out) {{
        local char odd[3]; local int shared[3] ALIGNED;
        int l = get_local_id(0); char small[3] = {{l}}; int own[5] ALIGNED = {{l}};
        volatile size_t addresses[2] = {{(size_t)own, (size_t)shared}};
        if (!l) odd[0] = shared[0] = 0;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[l] = (addresses[0] | addresses[1]) % {alignment} + own[odd[0]] - small[shared[0]]; }}"""
    run = run_kernel(source, 5, 5, Buffer(5), **form)
    assert (run.findings, set(run.arrays[0])) == ([], {0})


def test_too_large_an_alignment_in_local_memory_is_refused():
    source = "kernel void k() { local int t __attribute__((aligned(8192))); t = 1; }"
    with pytest.raises(ClscopeError, match="`t` asks for an alignment of 8192"):
        run_kernel(source, 1, 1)


def always(monkeypatch, owner, name, value):
    monkeypatch.setattr(owner, name, lambda *_, **__: value)


def everything_fits(monkeypatch):
    always(monkeypatch, prover._Prover, "accessible_bytes", 1 << 40)


def everything_is_aligned(monkeypatch):
    add = prover.Pointers._add
    monkeypatch.setattr(prover.Pointers, "_add", lambda *given: add(*given[:-1], 128))


def nothing_wraps(monkeypatch):
    monkeypatch.setattr(
        prover._Prover, "is_safe", lambda _, i, *__: i.op in ("mul", "subscript", "sdiv")
    )


def nothing_races(monkeypatch):
    always(monkeypatch, prover, "conflicting", set())


def loops_are_short(monkeypatch):
    monkeypatch.setattr(
        prover._Prover, "count_trips", lambda self, header, _: self.proofs.trips.update({header: 2})
    )


def nothing_varies(monkeypatch):
    monkeypatch.setattr(uniformity, "_is_source_of_divergence", lambda i, _: i.op == "store")


def one_store_fills(monkeypatch):
    monkeypatch.setattr(uninitialized, "value_bytes", lambda type: b"\xff".ljust(type.size, b"\0"))


WRONG_PROOFS = {
    "stays inside its object": (everything_fits, "p[i + 1] = 1;"),
    "is aligned": (everything_is_aligned, "*(global int *)((global char *)p + 1) = 1;"),
    "does not wrap": (nothing_wraps, "p[i] = n * 1000000000;"),
    "inside its array": (nothing_wraps, "int t[2][2] = {0}; p[i] = t[0][n - 1];"),
    "divisor": (nothing_wraps, "p[i] = 1 / (n - 4);"),
    "cannot race": (nothing_races, "p[0] = i;"),
    "ends sooner": (loops_are_short, "for (int k = 0; k < n; k++) p[i] += k;"),
    "whole work-group": (nothing_varies, "if (i < n) barrier(CLK_LOCAL_MEM_FENCE);"),
    "has been set": (one_store_fills, "int t[2]; t[0] = 1; p[i] = t[n / 4];"),
}


@pytest.mark.parametrize("claim", WRONG_PROOFS)
def test_an_audit_fails_on_a_wrong_proof(claim, monkeypatch, tmp_path):
    spoil, statement = WRONG_PROOFS[claim]
    # The comment keeps this program's code apart from any other in the cache.
    source = f"""kernel void k(global int *p, int n) {{ // {tmp_path}
        int i = get_global_id(0); {statement} }}"""
    spoil(monkeypatch)
    with pytest.raises(ClscopeError, match=f"audit failed: .*{claim}.*:2,"):
        run_kernel(source, 8, 8, np.zeros(8, "i4"), 4, specialise="always", audit=True)
