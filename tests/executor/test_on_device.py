"""Kernels that are printed as OpenCL C and run on Intel's runtime, with the CPU as the oracle."""

from pathlib import Path

import numpy as np
import pytest
from support import intel_runtime
from support.kernels import Buffer, Case, run_kernel

from clscope.compiler.targets.opencl.manifest import Unsupported
from clscope.executor.launch import BufferArgument, LocalArgument

ALL_CASES = map(Case, sorted((Path(__file__).parents[1] / "cases").glob("*.cl")))
NEEDS_A_GPU = "race_work_queue_drained_by_one_group"
CASES = [c for c in ALL_CASES if c.expected != "build-error" and c.path.stem != NEEDS_A_GPU]
DEPEND_ON_TIMING = ("data-race", "barrier-divergence")


@pytest.fixture(autouse=True)
def _needs_intel():
    intel_runtime()


def words(finding):
    if finding.kind in DEPEND_ON_TIMING:
        return finding.kind, finding.object and finding.object.name, finding.help
    facts = finding.message, finding.label, finding.notes, finding.help, finding.count
    is_shared_out = any("async" in note for note in finding.notes)
    return finding.kind, *facts, finding.stack, is_shared_out or finding.work_item


def both(*launch, **settings):
    """Buffers are made anew for each side, so give them as arrays or as functions."""

    def run(device):
        arguments = (each() if callable(each) else each for each in launch)
        return run_kernel(*arguments, on=device, **settings)

    ours, theirs = run(None), run("intel")
    assert sorted(map(words, theirs.findings)) == sorted(map(words, ours.findings))
    return ours, theirs


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.path.stem)
def test_a_case_reads_as_on_the_cpu(case):
    """The forms take turns, since the vendor's compiler is slow."""
    form = ("never", "always")[CASES.index(case) % 2]
    ours, theirs = (case.run(specialise=form, on=device) for device in (None, "intel"))
    assert set(map(words, theirs.findings)) == set(map(words, ours.findings))
    assert theirs.lines & case.marked or not case.marked
    for position, total in case.sums().items():
        assert sum(theirs.arrays[position].tolist()) == pytest.approx(total, rel=1e-5)


FENCED = "if (!l) { mem_fence(CLK_GLOBAL_MEM_FENCE); %s }"


@pytest.mark.parametrize(
    ("body", "verdict"),
    [
        ("int a = *p, b; while ((b = atomic_cmpxchg(p, a, a + 1)) != a) a = b;", "warning"),
        ("if (atomic_add(p, 1) + 1 == get_global_size(0)) *p = 0;", "warning"),
        (FENCED % "if (atomic_inc(p) == 0) *p = 5;", "error"),
        ("int x = sub_group_reduce_add(*p); if (!l && !get_group_id(0)) *p = x + 1;", "error"),
        ("local int t[16]; async_work_group_copy(t, p, 8, 0);", "error"),
    ],
    ids=["seed read", "all arrive", "the first resets", "another sub-group", "copy left pending"],
)  # fmt: skip
def test_an_idiom_gets_the_same_verdict(body, verdict):
    source = f"kernel void k(global int *p) {{ int l = get_local_id(0); {body} }}"
    size = 16 if "sub_group" in body else 32
    for device in None, "intel":
        settings = {"options": "-cl-std=CL3.0", "sub_group_size": 8, "on": device}
        run = run_kernel(source, size, 16, np.zeros(8, "i4"), **settings)
        assert {finding.severity for finding in run.findings} == {verdict}


def test_a_write_past_a_sub_buffer_reaches_its_parent():
    parent = Buffer(np.zeros(4096, "i4"))
    source = "kernel void k(global int *p) { p[3000] = 7; }"
    run = run_kernel(source, 1, 1, BufferArgument(parent.storage, 0, 128), on="intel")
    assert (run.kinds, parent.array[3000]) == (["out-of-bounds-write"], 7)


def test_the_inlined_copies_of_a_variable_are_told_apart():
    source = """typedef struct { private int *at; } View;
    int second(int x, int n) {
        int pair[2] = {x, x + 1};
        View v[2] = {{pair}, {pair}};
        return v[n].at[n];
    }
    kernel void k(global int *p, int n) { p[0] = second(1, n) + 10 * second(3, n); }"""
    ours, theirs = both(source, 1, 1, np.zeros(1, "i4"), 1)
    assert (ours.kinds, theirs.arrays[0].tolist()) == ([], [42])


def test_a_struct_argument_has_no_part_in_a_race():
    source = """typedef struct { int n; } Given;
    kernel void k(global int *p, Given given) {
        int own, i = get_global_id(0), *either[2] = {p, &own};
        either[given.n][i] = given.n;
    }"""
    ours, _ = both(source, 8, 8, np.ones(8, "i4"), 0, options="-cl-std=CL3.0")
    assert ours.kinds == []


def test_printf_comes_in_the_same_order():
    source = """kernel void k(global int *p) {
        printf("%d %s %v2f\\n", p[get_global_id(0)], "text", (float2)(1, get_group_id(0)));
    }"""
    ours, theirs = both(source, 8, 2, np.arange(8, dtype="i4"), threads=1)
    assert theirs.printed == ours.printed != ""


@pytest.mark.parametrize("offset", [2**31 - 4, 2**31 + 4, 2**32 - 4, 5 * 2**32 + 7])
def test_a_global_offset_keeps_all_its_bits(offset):
    source = """kernel void k(global ulong2 *p) {
        p[get_local_id(1)] = (ulong2)(get_global_id(1), get_global_offset(1) + get_global_id(0));
    }"""
    for run in both(source, (1, 8), (1, 8), np.zeros(16, "u8"), offset=(3, offset)):
        assert run.arrays[0].reshape(8, 2).tolist() == [[offset + n, offset + 3] for n in range(8)]


def test_integers_are_clamped_at_zero_alike():
    source = """kernel void k(global int4 *out, global const int *in) {
        int i = get_global_id(0), x = in[i];
        int4 v = (int4)(x, -(uint)x, x / 2, ~x);
        out[4 * i] = (int4)(max(min(x, 5), 0) == 5, max(0, x), clamp(x, 0, 5), clamp(0, x, 99));
        out[4 * i + 1] = max(v, 0);
        out[4 * i + 2] = clamp(v, 0, 5);
        out[4 * i + 3] = clamp(v, (int4)0, (int4)(1, 2, 3, 4));
    }"""
    given = np.array([-(2**31), -1, 0, 1, 4, 5, 6, 99], "i4")
    ours, theirs = both(source, 8, 8, np.zeros(128, "i4"), given)
    assert theirs.arrays[0].tolist() == ours.arrays[0].tolist()
    assert ours.arrays[0][::16].tolist() == (given >= 5).tolist()


def test_the_compilers_own_maximum_is_clamped_at_zero_alike():
    source = """kernel void k(global int4 *out, global const int *in) {
        int i = get_global_id(0), x = in[i];
        out[2 * i] = __builtin_elementwise_max(__builtin_elementwise_min(x, 5), 0) == 5;
        out[2 * i + 1] = __builtin_elementwise_max((int4)0, (int4)(x, -(uint)x, x / 2, ~x));
    }"""
    given = np.array([-(2**31), -1, 0, 1, 4, 5, 6, 99], "i4")
    ours, theirs = both(source, 8, 8, np.zeros(64, "i4"), given)
    assert theirs.arrays[0].tolist() == ours.arrays[0].tolist()
    assert ours.arrays[0][::8].tolist() == (given >= 5).tolist()
    assert ours.arrays[0][4::8].tolist() == np.maximum(given, 0).tolist()


def test_halves_are_rounded_alike():
    source = """#pragma OPENCL EXTENSION cl_khr_fp16 : enable
    kernel void k(global half *p, global const float *in) {
        int i = get_global_id(0);
        p[i] = (half)in[i] * 3.3h + 0.1h;
    }"""
    given = np.random.default_rng(1).normal(size=64).astype("f4")
    ours, theirs = both(source, 64, 8, np.zeros(64, "f2"), given)
    assert theirs.arrays[0] == pytest.approx(ours.arrays[0], rel=1e-3, abs=1e-3)
    assert ours.arrays[0].any()


def test_an_origin_is_followed_through_a_choice():
    source = """kernel void k(global int *p, int n) {
        int few[4], many[300];
        few[0] = many[0] = 1;
        int x = few[n & 1];
        for (int k = 0; k < n; k++)
            x = p[k] ? many[k + 200] : x;
        p[8] = x;
    }"""
    ours, _ = both(source, 1, 1, np.arange(9, dtype="i4"), 4)
    assert "many" in ours.findings[0].label + ours.findings[0].message


def test_checks_that_do_not_fit_local_memory_go_to_global_memory():
    source = """kernel void k(global int *out, local int *big) {
        local int unset[8];
        int l = get_local_id(0);
        big[out[l] * 1000] = l;
        barrier(CLK_GLOBAL_MEM_FENCE);
        out[l] = big[(l + 1) % 8 * 1000];
        out[l] = unset[l];
    }"""
    ours, _ = both(source, 8, 8, np.arange(8, dtype="i4"), LocalArgument(250_000))
    assert ours.kinds == ["data-race", "uninitialized"]


def test_without_that_check_an_unset_buffer_is_no_obstacle():
    source = "kernel void k(global int *p) { p[get_global_id(0)] = 9; }"
    _, theirs = both(source, 8, 8, lambda: Buffer(8), checks=("memory",))
    assert theirs.arrays[0].tolist() == [9] * 8


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("global int g; kernel void k(global int *p) { p[0] = g++; }", "program-scope"),
        (
            "kernel void k(global int *p) { if (p[get_global_id(0)]) sub_group_barrier(0); }",
            "sub-groups may not all",
        ),
    ],
)
def test_what_cannot_be_printed_is_refused_by_name(source, reason):
    with pytest.raises(Unsupported, match=reason):
        run_kernel(source, 1, 1, np.zeros(1, "i4"), options="-cl-std=CL3.0", on="intel")
