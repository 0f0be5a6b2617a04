"""Ordinary kernels lose their checks, also while their arguments change, and near misses do not."""

import numpy as np
import pytest
from support.kernels import Buffer
from support.launching import Launcher

from clscope.compiler import backend

HEAD = """typedef struct { int p, q; } Pair;
kernel void k(global int *a, global const int *to, int n, int step) {
    int x = get_global_id(0), y = get_global_id(1), l = get_local_id(0); %s }"""
L = "barrier(CLK_LOCAL_MEM_FENCE);"
TO = np.arange(64, dtype="i4")
RACE, UNSET = "data-race", "uninitialized"

# A body with a hole, what fills that in the correct kernel, and in one with the bug named last.
KERNELS = {
    "mad24": ("a[mad24(y, %s, x)] = x + y;", "n", "n / 2 - 1", RACE),
    "fields": ("global Pair *s = (global Pair *)a; if (!y) s[x].p = 1 + s[to[x] & 15].%s;", "q", "p + s[0].p", RACE),
    "parity": ("int i = (y + 1) * n + 2 * x + 1 + (y + %s & 1); if (x < 31) a[i] += a[i - 1] + a[i + n] + 1;", "step", "y", RACE),
    "four rows": ("for (int r = 4 * y, i = r * n + x; r < min(n, 4 * y + %s); r++, i += n) a[i] = y;", "4", "5", RACE),
    "carried": ("int i = 32 * y + x; for (int r = 0; r < 4; r++) for (int k = 0; k < %s; k++, i += 256) a[i] = y;", "4", "5", "out-of-bounds-write"),
    "row and column": ("int i = step + %s + y, j = step + 1 + x; if (j < n) a[i * n + j] -= a[i * n + step] * a[step * n + j] + 1;", "1", "0", RACE),
    "pairs": ("int low = 2 * x - (x & step - 1); if (!y) a[low] += a[low + %s]++;", "step", "2 * step", RACE),
    "scratch": ("a[y * n + x] = x; barrier(%s); a[2048 + y * n + x] = a[y * n + 31 - l];", "CLK_GLOBAL_MEM_FENCE", "CLK_LOCAL_MEM_FENCE", RACE),
    "own scratch": ("a[y * n + x] = x; barrier(CLK_GLOBAL_MEM_FENCE); a[2048 + y * n + x] = a[y * n + %s - l];", "63", "64", RACE),
    "level": ("a[to[x] / 2] = step + %s;", "1", "x", RACE),
    "tree": ("local int t[32]; t[l] = x; for (int s = 16; s; s /= 2) { %s if (l < s) t[l] += t[l + s]; } if (!l) a[y] = t[0];", L, "", RACE),
    "tile": ("local int t[33]; t[l] = x; if (l == %s) t[32] = 0; " + L + " a[y * n + x] = t[l + 1];", "31", "32", UNSET),
    "filled": ("int w[8]; for (int k = 0; k < %s; k++) w[k] = k; a[y * n + x] = w[to[x] & 7];", "8", "7", UNSET),
    "filled in a loop": ("int s = 0; for (int r = 0; r < to[3]; r++) { int w[4]; for (int k = 0; k < 4; k++) %s w[k] = r; s += w[to[x] & 3]; } a[y * n + x] = s;", "", "if (r)", UNSET),
    "flag": ("bool inside = x + step >= 2 && x + step %s n; if (inside) a[65 * n - n + x + step - y * n] = 1;", "<", "<= 2 *", "out-of-bounds-write"),
}  # fmt: skip


def launch(run, step, **sizes):
    return run((32, 8), (32, 1), np.zeros(65 * 64, "i4"), TO, 64, step, **sizes)


@pytest.mark.parametrize("audit", [False, True])
@pytest.mark.parametrize("name", KERNELS)
def test_a_correct_kernel_needs_no_shadow(name, audit):
    body, correct, *_ = KERNELS[name]
    run = Launcher(HEAD % (body % correct), audit=audit)
    for step in (1, 2, 4, 8):
        assert launch(run, step).findings == []
        assert audit or (run.modes, run.manifest.watched, run.manifest.shadowed) == (
            ["exact"],
            [],
            [],
        )


@pytest.mark.parametrize("name", KERNELS)
def test_its_near_miss_is_found(name):
    body, _, faulty, kind = KERNELS[name]
    run = Launcher(HEAD % (body % faulty))
    assert kind in {found for step in (1, 2, 40) for found in launch(run, step).kinds}


def test_one_analysis_serves_changing_arguments_and_sizes(monkeypatch):
    analyses = []
    proved = backend.Proved
    monkeypatch.setattr(backend, "Proved", lambda *given: analyses.append(1) or proved(*given))
    run, buffer = Launcher(HEAD % "a[step + x] += n;"), Buffer(np.zeros(4096, "i4"))
    for step in range(100, 2000, 7):
        assert not run(32 * (2 + step % 50), 32, buffer, TO, 1, step).findings
    assert len(analyses) <= 3
    assert run(64, 32, buffer, TO, 1, 4033).kinds == ["out-of-bounds-read", "out-of-bounds-write"]


@pytest.mark.parametrize("audit", [False, True])
def test_padding_that_is_never_set(audit):
    source = """kernel void k(global int *a, global int *out, int pitch, int columns) {
        int x = get_global_id(0), y = get_global_id(1);
        if (x < columns) out[y * 32 + x] = a[y * pitch + x]; }"""
    run, image = Launcher(source, audit=audit), Buffer(8 * 40)
    for row in range(8):
        image.storage.mark_initialized(row * 160, 4 * 30)
    for columns, kinds in (30, []), (29, []), (31, [UNSET]), (30, []):
        assert run((32, 8), (32, 1), image, np.zeros(256, "i4"), 40, columns).kinds == kinds
        assert audit or bool(run.manifest.shadowed) == bool(kinds)


@pytest.mark.parametrize(("other", "kinds"), [(7, set()), (8, {RACE})])
@pytest.mark.parametrize("specialise", ["always", "never"])
def test_a_read_of_its_own_store_races_only_with_another_value(specialise, other, kinds):
    body = f"local int t[33]; t[l] = 7; a[y * n + x] = t[l]; t[l + 1] = {other};"
    assert set(launch(Launcher(HEAD % body, specialise=specialise), 0).kinds) == kinds


def test_probing_a_table_needs_no_fibers():
    body = "for (int s = x & 7; atomic_cmpxchg(a + s, 0, 1); s = s + 1 & 1023);"
    run = Launcher(HEAD % body)
    assert (launch(run, 0).arrays[0].sum(), run.manifest.uses_fibers) == (256, False)
