"""Collectives and loops that retry an exchange run as loops over work-items. Those that wait do not."""

import numpy as np
import pytest
from support.launching import Launcher

N = 480
GIVEN = np.random.default_rng(1).integers(-99, 99, N).astype("i4")


def launcher(body, **settings):
    head = "kernel void k(global int *out, global int *in) { int i = get_global_id(0);"
    return Launcher(f"{head} {body} }}", "-cl-std=CL3.0", **settings)


def in_rows(function, width):
    """The function of each group of 80, or of each of its sub-groups."""
    groups = GIVEN.reshape(-1, 80)
    rows = [group[start : start + width] for group in groups for start in range(0, 80, width)]
    return np.concatenate([np.broadcast_to(function(row), row.shape) for row in rows])


COLLECTIVES = {
    "reduce_add(in[i])": np.sum,
    "reduce_min(in[i])": np.min,
    "reduce_add((float)in[i])": np.sum,
    "scan_inclusive_max(in[i])": np.maximum.accumulate,
    "scan_exclusive_add((long)in[i])": lambda row: np.cumsum(row) - row,
    "broadcast(in[i], 7)": lambda row: row[7],
    "any(in[i] > 94)": lambda row: (row > 94).any(),
}


@pytest.mark.parametrize(("scope", "width"), [("work", 80), ("sub", 32)])
@pytest.mark.parametrize("call", COLLECTIVES)
def test_a_collective_agrees_with_numpy(call, scope, width):
    run = launcher(f"out[i] = {scope}_group_{call};")
    got = run(N, 80, np.zeros(N, "i4"), GIVEN)
    assert (got.findings, run.manifest.uses_fibers) == ([], False)
    assert got.arrays[0].tolist() == in_rows(COLLECTIVES[call], width).tolist()


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ("int x; if (in[i] < 90) x = 1; if (work_group_reduce_add(x)) out[i] = 1;", "uninitialized"),
        ("int x; if (i % 80 == 7) x = 1; if (work_group_broadcast(x, 7)) out[i] = 1;", None),
        ("int x; if (i % 80 == 7) x = 1; if (work_group_broadcast(x, 8)) out[i] = 1;", "uninitialized"),
        ("if (in[i] < 90) out[i] = work_group_reduce_add(1);", "barrier-divergence"),
        ("if (i % 80 < 32) out[i] = sub_group_reduce_add(1);", None),
        ("int x = in[i]; while (work_group_any(x > 0)) x -= 9; out[i] = x;", None),
        ("out[i] = i; int x = work_group_reduce_add(1); in[i] = out[i ^ 1] + x;", "data-race"),
        ("out[i] = in[work_group_reduce_add((int)(in[i] * 1e30f)) & 1];", "conversion-overflow"),
    ],
)  # fmt: skip
def test_collectives_get_the_findings_that_they_get_on_fibers(body, kind):
    got, wanted = (
        launcher(body, specialise=policy, threads=1)(N, 80, np.zeros(N, "i4"), GIVEN)
        for policy in ("always", "never")
    )
    assert sorted(got.kinds) == sorted(wanted.kinds)
    assert set(got.kinds) == ({kind} if kind else set())
    assert kind or got.arrays[0].tolist() == wanted.arrays[0].tolist()


UPDATES = {
    "read again": "int old; do old = *out; while (atomic_cmpxchg(out, old, old + 2) != old);",
    "carried": """int old = 0, guess;
        do { guess = old; old = atomic_cmpxchg(out, guess, guess + 2); } while (old != guess);""",
    "union": """union { int i; float f; } old, new;
        do { old.f = *(volatile global float *)out; new.i = old.i + 2; }
        while (atomic_cmpxchg(out, old.i, new.i) != old.i);""",
    "break": "for (;;) { int old = atomic_or(out, 0); if (atomic_cmpxchg(out, old, old + 2) == old) break; }",
    "C11": """global atomic_int *sum = (global atomic_int *)out; int old = atomic_load(sum);
        while (!atomic_compare_exchange_weak(sum, &old, old + 2)) {}""",
    "in a loop": """for (int k = 0; k < 2; k++) {
        int old; do old = *out; while (atomic_cmpxchg(out, old, old + 1) != old); }""",
}


@pytest.mark.parametrize("name", UPDATES)
def test_a_loop_that_only_retries_needs_no_fibers(name):
    run = launcher(UPDATES[name], threads=3)
    got = run(N, 80, np.zeros(2, "i4"), GIVEN)
    assert (got.arrays[0][0], run.manifest.uses_fibers) == (2 * N, False)
    assert all(finding.severity == "warning" for finding in got.findings)


@pytest.mark.parametrize(
    "wait",
    [
        "while (atomic_cmpxchg(out, 1, 2) != 1) {}",
        "int old; do old = atomic_or(out, 0); while (!old || atomic_cmpxchg(out, old, 2) != old);",
        "int old; do old = atomic_or(out, 0); while (atomic_cmpxchg(out, old, old) != old || !old);",
        "int old; do old = atomic_or(out, 0) | 1; while (atomic_cmpxchg(out, old, 2) != old);",
        "int old = 0; do old = atomic_cmpxchg(out, old, old); while (old != 1);",
        "union { int i; float f; } one = {1}; while (atomic_cmpxchg(out, one.i, 2) != one.i) {}",
        "int old; do old = atomic_or(out, 0); while (atomic_cmpxchg(out, old, old) == old && !old);",
    ],
)
def test_a_loop_that_waits_by_exchanging_lets_a_later_work_item_run(wait):
    body = f"if (i == 0) {{ {wait} atomic_inc(out + 1); }} if (i == 79) atomic_xchg(out, 1);"
    got = launcher(body, threads=1, kernel_timeout=60)(80, 80, np.zeros(2, "i4"), GIVEN)
    assert (got.findings, got.arrays[0][1]) == ([], 1)


@pytest.mark.parametrize("vector_bits", [0, 256])
@pytest.mark.parametrize("type", ["int", "uint"])
@pytest.mark.parametrize("name", ["min", "max"])
def test_an_atomic_that_may_change_nothing_returns_what_it_finds(name, type, vector_bits):
    body = f"in[i] = atomic_{name}((global {type} *)out + i, ({type})in[i]);"
    old, given = (each.view(type[0] + "4") for each in (GIVEN[::-1].copy(), GIVEN))
    got = launcher(body, vector_bits=vector_bits)(N, 80, old, given)
    assert got.arrays[0].tolist() == getattr(np, name)([old, given], axis=0).tolist()
    assert got.arrays[1].tolist() == old.tolist()


def test_tickets_from_such_a_loop_are_still_dealt_out():
    body = """for (;;) {
        int old; do old = atomic_or(out, 0); while (atomic_cmpxchg(out, old, old + 1) != old);
        if (old >= 64) break;
        in[old / 2] = old;
    }"""
    assert "data-race" in launcher(body, threads=1)(80, 80, np.zeros(2, "i4"), GIVEN).kinds


@pytest.mark.parametrize(
    ("between", "is_race"), [("barrier(CLK_LOCAL_MEM_FENCE);", False), ("", True)]
)
def test_local_arrays_that_swap_go_through_the_filter(between, is_race):
    run = launcher(f"""local int t[80], u[80], *a = t, *b = u; int l = i % 80;
        a[l] = b[l] = in[i]; barrier(CLK_LOCAL_MEM_FENCE);
        for (int d = 1; d < 80; d *= 2) {{
            b[l] = a[l] + (l >= d ? a[l - d] : 0); {between}
            local int *c = a; a = b; b = c;
        }}
        out[i] = a[l];""")
    got = run(N, 80, np.zeros(N, "i4"), GIVEN)
    assert (run.modes, "data-race" in got.kinds) == (["speculate", *["exact"] * is_race], is_race)
    assert is_race or got.arrays[0].tolist() == in_rows(np.cumsum, 80).tolist()
