"""The vectoriser, against numpy and against scalar code. `fuzz/lanes.py` has random kernels."""

import re

import numpy as np
import pytest
from support import clscope
from support.kernels import run_kernel

SCALAR = {"specialise": "never"}


@pytest.fixture(params=[256, 512])
def vectorised(request):
    return {"specialise": "always", "vector_bits": request.param}


def run_body(body, *arrays, width=16, **settings):
    """`out` and then `in` are buffers of `uint`, with an element for each work-item."""
    source = f"""kernel void k(global uint *out, global const uint *in, int n) {{
        uint i = get_global_id(0), a = in[i];
        {body} }}"""
    return run_kernel(source, len(arrays[0]), width, *arrays, 3, **settings)


@pytest.mark.parametrize("width", [1, 6, 8, 16, 24, 48])
def test_lanes_leave_a_loop_one_by_one(vectorised, width):
    def collatz(value):
        return 0 if value == 1 else 1 + collatz(3 * value + 1 if value % 2 else value // 2)

    body = "uint steps = 0; for (; a != 1; steps++) a = a & 1 ? 3 * a + 1 : a / 2; out[i] = steps;"
    given = np.arange(1, 97, dtype="u4")
    run = run_body(body, np.zeros(96, "u4"), given, width=width, **vectorised)
    assert (run.findings, list(run.arrays[0])) == ([], [collatz(int(each)) for each in given])


def test_a_constant_depends_on_which_exit_a_lane_took(vectorised):
    """Only the first test differs between lanes, and it leads to neither exit."""
    body = """uint way;
        for (int k = 0;; k++) {
            if (a == k) continue;
            if (k == n) { way = 10; break; }
            if (k > n) { way = 20; break; }
        }
        out[i] = way;"""
    given = np.arange(32, dtype="u4") % 5
    run = run_body(body, np.zeros(32, "u4"), given, **vectorised)
    assert list(run.arrays[0]) == list(np.where(given == 3, 20, 10))


def test_code_that_no_lane_reaches_does_nothing(vectorised):
    body = """if (a & 1) { if (a & 2) return; a *= 3; } else if (a & 4) return;
        out[0] = 7;"""
    assert not run_body(body, np.zeros(16, "u4"), np.full(16, 3, "u4"), **vectorised).arrays[0][0]
    assert run_body(body, np.zeros(16, "u4"), np.arange(16, dtype="u4"), **vectorised).arrays[0][0]


@pytest.mark.parametrize("dtype", ["i4", "u4", "i8"])
def test_quotients_and_remainders_are_exact(vectorised, dtype):
    type = {"i4": "int", "u4": "uint", "i8": "long"}[dtype]
    source = f"""kernel void k(global {type} *a, global {type} *b) {{
        int i = get_global_id(0);
        {type} x = a[i], y = b[i];
        if (y) {{ a[i] = x / y; b[i] = x % y; }} }}"""
    limits = np.iinfo(dtype)
    ends = [0, 1, 2, 3, 65535, limits.max, limits.max - 1, limits.max // 3]
    values = [*ends, *(-each if limits.min else each // 2 for each in ends)]
    pairs = [(x, y) for x in values for y in values]
    run = run_kernel(source, len(pairs), 16, *np.array(pairs, dtype).T.copy(), **vectorised)
    quotients = [abs(x) // abs(y) * (1 if (x < 0) == (y < 0) else -1) if y else x for x, y in pairs]
    assert (run.findings, list(run.arrays[0])) == ([], quotients)
    rests = [x - q * y if y else 0 for (x, y), q in zip(pairs, quotients, strict=True)]
    assert list(run.arrays[1]) == rests


FAULTS = {
    "past the end in a loop": "for (int k = 0; k < a % 8; k++) out[i] += in[i + k];",
    "before the start": "if (a & 1) out[i] = in[(int)i - 2 * n];",
    "the same for all lanes": "if (a & 1) out[i] = in[100 * n];",
    "in a private array": "uint w[4] = {1, 2, 3, 4}; w[a % 5] = i; out[i] = w[0] + w[3];",
    "misaligned": "out[i] = *(global const ulong *)(in + i / 4 * 2 + (a == 21));",
    "division": "out[i] = 100 / (a % 7);",
    "an unset value": "uint x; for (int k = 0; k < a % 3; k++) x = k; if (x) out[i] = 1;",
    "a conversion": "for (int k = 0; k < a % 3; k++) out[i] = (int)(a * 1e8f);",
}


@pytest.mark.parametrize("body", FAULTS.values(), ids=FAULTS)
def test_a_fault_is_told_as_by_scalar_code(vectorised, body):
    def told(settings):
        run = run_body(body, np.zeros(48, "u4"), np.arange(48, dtype="u4"), **settings)
        return [(f.kind, f.label, f.work_item, f.count, f.stack) for f in run.findings]

    assert told(vectorised) == told(SCALAR) != []


def test_a_lane_that_never_leaves_its_loop_is_the_one_named(vectorised):
    body = "while (a % 2) a += 2;\nout[i] = a;"
    given = (np.arange(16) == 5).astype("u4")
    (finding,) = run_body(
        body, np.zeros(16, "u4"), given, kernel_timeout=0.2, **vectorised
    ).findings
    assert (finding.kind, finding.stack[0].line, finding.work_item.global_id) == (
        "timeout",
        3,
        (5,),
    )


def test_work_items_that_take_turns_at_a_lock_all_get_it(vectorised):
    body = "while (atomic_xchg(out, 1)); atomic_add(out + 1, a); atomic_xchg(out, 0);"
    arrays = np.zeros(32, "u4"), np.ones(32, "u4")
    run = run_body(body, *arrays, checks=("memory",), kernel_timeout=20, **vectorised)
    assert (run.findings, run.arrays[0][1]) == ([], 32)


VERDICTS = {
    "for (int k = 0; k < in[i]; k++) a = a * a + 1;": "vectorised, 8 at a time",
    "for (int k = 0; k < *in; k++) a += in[i + k];": "vectorised, 8 at a time",
    "float4 v = a * (float4)(1, 2, 3, 4); a = dot(v * v, v.yzwx);": "vectorised, 8 at a time",
    "for (int k = in[i]; k < in[i + 1]; k++) a += in[in[k]];": "not vectorised: it would not be",
    'for (int k = 0; k < *in; k++) printf("%d", k);': "not vectorised: it has a check or a call",
}


@pytest.mark.parametrize("body", VERDICTS)
def test_it_is_used_where_it_pays_and_the_listing_says_so(body, tmp_path):
    (tmp_path / "k.cl").write_text(f"""kernel void k(global float *out, global const int *in) {{
        int i = get_global_id(0);
        float a = out[i];
        {body}
        out[i] = a; }}""")
    words = "compile", "k.cl", "--cpu", "avx2", "--local-size", 64, "--checks", "memory"
    (verdict,) = re.findall(r"work-items: (.*)", clscope(*words, cwd=tmp_path).stdout)
    assert verdict.startswith(VERDICTS[body])
