"""`--warp`: warp-synchronous code gives the result that it has on a GPU, and only its true races."""

import os

import numpy as np
import pytest
from support import lock_step
from support.kernels import FORMS, run_kernel

from clscope.errors import ClscopeError

RACE = "data-race"
SEEDS = range(4 * int(os.environ.get("CLSCOPE_TEST_SEEDS", "6")))
TILE = "volatile local int t[16]; t[l] = l; t[l + 8] = 0;\n"
REDUCE = "for (int s = 4; s; s /= 2) if (l < s) t[l] += t[l + s];\n"

# Each has the first eight results in `b`.
RIGHT = {
    "reduction": (TILE + REDUCE + "b[i] = t[0];", [28] * 8),
    "scan": (TILE + "for (int s = 1; s < 8; s *= 2) if (l >= s) t[l] += t[l - s];\nb[i] = t[l];", [0, 1, 3, 6, 10, 15, 21, 28]),
    "in place": ("b[i] = l; b[i] = b[i ^ 1] * 2;", [2, 0, 6, 4, 10, 8, 14, 12]),
    "after a branch": (TILE + "if (l < 4) t[l] = 9;\nif (l >= 4) b[i] = t[l - 4];", [0] * 4 + [9] * 4),
    "after a loop with a break": (TILE + "for (int k = 0; ; k++) { if (k == l) break; t[l] += 2; }\nb[i] = t[7 - l];", [21, 18, 15, 12, 9, 6, 3, 0]),
    "after a negated loop": (TILE + "int k = 0; while (!(k++ == l)) t[l] += 2;\nb[i] = t[7 - l];", [21, 18, 15, 12, 9, 6, 3, 0]),
    "a vote": ("bool any_of(volatile local int *p, bool x) { if (x) *p = 1; bool r = *p; *p = 0; return r; }\n--- local int f; f = 0; b[i] = any_of(&f, l > 5) + 2 * any_of(&f, l > 9) + 4 * any_of(&f, !l);", [5] * 8),
    "all lanes mask and shift one value": ("local int m; m = 30; m &= ~4; m >>= 1; b[i] = m;", [13] * 8),
    "atomics": ("local int c; if (!l) c = 0; atomic_inc(&c); b[i] = atomic_or(&c, 0);", [8] * 8),
    "after a branch that some have left": (TILE + "for (int k = 0; k < 2; k++) { if (l < 4) { t[l] = 9 + k; if (l) continue; } if (l >= 4) b[i] = t[l - 4]; }", [0] * 4 + [10] * 4),
    "a switch": (TILE + "switch (l & 3) { case 0: t[l] = 7; break; case 1: t[l] = 8; default: t[l + 8] = 1; }\nb[i] = t[l ^ 1] + t[(l ^ 1) + 8];", [9, 7, 4, 3, 9, 7, 8, 7]),
    "some have returned": (TILE + "if (l >= 4) return; t[l] = t[l + 4]; b[i] = t[3 - l];", [7, 6, 5, 4, 0, 0, 0, 0]),
    "with a sub-group function": (TILE + "if (l & 1) t[l] = 0; b[i] = sub_group_reduce_add(t[l ^ 1]) + get_max_sub_group_size();", [20] * 8),
}  # fmt: skip
RACES = {
    "one store, different values": "b[group] = l; HERE",
    "lost updates": "b[group] += 1; HERE",
    "lost products": "((global float *)b)[group] += 0.5f * n; HERE",
    "the two arms of a branch": TILE + "if (l < 4) t[l] = 9; HERE\nelse b[i] = t[l - 4]; HERE",
    "a lane that has returned": TILE + "if (!l) { t[5] = 9; return; } HERE\nb[i] = t[5]; HERE",
    "between groups": "b[i] = l + 1; HERE\nfresh[i] = b[i ^ 8]; HERE",
}


@pytest.mark.parametrize("name", RIGHT)
def test_the_result_is_that_of_a_gpu(snippet, name):
    text, expected = RIGHT[name]
    for more in ({}, {"checks": ()}, {"audit": True}, {"kernels": ("another",)}):
        run = snippet(text, warp=8, options="-cl-std=CL2.0", **more)
        assert run.arrays[1][:16].tolist() == 2 * expected


@pytest.mark.parametrize("name", RACES)
def test_a_true_race_is_still_an_error(snippet, name):
    assert snippet(RACES[name], RACE, warp=8).findings[0].severity == "error"


@pytest.mark.parametrize("item", [0, 8])
def test_a_value_that_another_warp_overwrites_is_an_error_in_either_order(snippet, item):
    text = f"if (i == {item}) b[0] = 2;\nif (!l) b[0] = 1; HERE"
    assert snippet(text, RACE, warp=8, threads=1).findings[0].severity == "error"


def test_warps_have_no_order_among_themselves(run_snippet):
    assert set(run_snippet(TILE + REDUCE, warp=4).kinds) == {RACE}


def test_a_warp_that_waits_for_another_lets_it_run(snippet):
    text = """local int flag, data; if (!l) flag = 0; barrier(L);
    if (l < 4) { while (!atomic_or(&flag, 0)); b[i] = data; }
    else if (l == 7) { data = 5; mem_fence(L); atomic_xchg(&flag, 1); }"""
    assert snippet(text, warp=4).arrays[1][:8].tolist() == [5] * 4 + [0] * 4


def test_a_lock_among_the_lanes_of_a_warp_hangs_as_on_a_gpu(snippet):
    text = "while (atomic_cmpxchg(b, 0, 1)); HERE\natomic_xchg(b, 0);"
    (finding,) = snippet(text, "timeout", size=8, warp=8, kernel_timeout=0.2).findings
    assert any("waiting for the rest of the warp" in note for note in finding.notes)


def test_a_jump_into_a_loop_is_refused(snippet):
    text = (
        TILE + "int k = 0; if (l) goto inside; while (k < n) { t[l] = k; inside: k += t[0] + 1; }"
    )
    with pytest.raises(ClscopeError, match="jumps into the middle of a loop"):
        snippet(text, warp=8)


@pytest.mark.parametrize(
    ("declaration", "guard", "reach", "suggested"),
    [
        ("volatile local", "l < 16", 16, "--warp 32"),
        ("volatile local", "l < 16", 32, "--warp 64"),
        ("local", "l % 32 < 16", 16, "--warp 32"),
        ("local", "l < 16", 16, None),
        ("volatile local", "l < 16", 64, None),
    ],
)
def test_the_help_suggests_a_warp_where_one_would_do(declaration, guard, reach, suggested):
    source = f"""kernel void k(global int *out) {{ {declaration} int t[128]; int l = get_local_id(0);
        t[l] = l;
        if ({guard}) out[l] = t[l + {reach}]; }}"""
    (finding,) = run_kernel(source, 128, 128, np.zeros(128, "i4")).findings
    assert finding.help.endswith(suggested) if suggested else "--warp" not in finding.help
    if suggested:
        warp = int(suggested.split()[1])
        assert run_kernel(source, 128, 128, np.zeros(128, "i4"), warp=warp).findings == []


@pytest.mark.parametrize("width", [1, 8, 64])
def test_sub_groups_have_the_width_of_the_device(width):
    source = """kernel void k(global int4 *out) { out[get_global_id(0)] = (int4)(get_sub_group_id(),
        get_sub_group_size(), get_num_sub_groups(), sub_group_scan_inclusive_add(1)); }"""
    options = {"options": "-cl-std=CL2.0", "sub_group_size": width}
    run = run_kernel(source, 100, 100, np.zeros(400, "i4"), **options)
    expected = [
        [n // width, min(width, 100 - n // width * width), -(-100 // width), n % width + 1]
        for n in range(100)
    ]
    assert run.arrays[0].reshape(100, 4).tolist() == expected


@pytest.mark.parametrize("seed", SEEDS)
def test_random_kernels_agree_with_a_model_that_runs_under_masks(seed):
    statements = lock_step.generate(seed)
    source, form = lock_step.source(statements), list(FORMS.values())[seed % len(FORMS)]
    words = np.tile(np.arange(lock_step.WORDS, dtype="i4"), 4)
    run = run_kernel(source, 32, 16, words, np.zeros(32, "i4"), warp=lock_step.LANES, **form)
    try:
        model = lock_step.Model(statements)
    except lock_step.RaceFound:
        assert set(run.kinds) == {RACE}, source
    else:
        assert run.findings == [], source
        assert [array.tolist() for array in run.arrays] == [4 * model.words, 4 * model.x], source
