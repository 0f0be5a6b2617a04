"""The model of a GPU, on kernels whose behaviour can be worked out."""

from pathlib import Path

import numpy as np
import pytest
from support.profiles import line_of, profile_kernel

TRANSPOSE = Path(__file__).with_name("transpose.cl").read_text()


def modelled(*launch, warp=32, **more):
    return profile_kernel(*launch, warp=warp, **more)


def transposed(name, tile):
    n = 256
    matrix = np.arange(n * n, dtype="f4")
    launch = TRANSPOSE, (n, n), (tile, tile), np.zeros_like(matrix), matrix, n
    run = modelled(*launch, name=name, options=f"-DTILE={tile}")
    assert (run.arrays[0].reshape(n, n) == matrix.reshape(n, n).T).all()
    return run


def access(run, variable, action):
    (found,) = (
        a for a in run.kernel.warps.accesses if (a.variable, a.action) == (variable, action)
    )
    return found.transactions / found.steps, found.fewest / found.steps


def branch(run, line):
    (found,) = (each for each in run.kernel.warps.branches if each.line == line)
    return found


@pytest.mark.parametrize("tile", [16, 32])
def test_a_naive_transpose_is_uncoalesced(tile):
    run = transposed("naive", tile)
    assert run.hints == [("uncoalesced", line_of(TRANSPOSE, "out[x * n + y]"))]
    assert "1,024 bytes apart" in run.profile.hints[0].message
    assert (access(run, "out", "store"), access(run, "in", "load")) == ((tile, 4), (4, 4))
    assert run.kernel.warps.modelled_groups < run.kernel.warps.groups
    assert {each.steps for each in run.kernel.warps.accesses} == {256 * 256 / 32}


@pytest.mark.parametrize(("tile", "passes"), [(16, 8), (32, 32)])
def test_a_tiled_transpose_has_bank_conflicts(tile, passes):
    run = transposed("tiled", tile)
    assert run.hints == [("bank-conflict", line_of(TRANSPOSE, "= tile[lx][ly]"))]
    assert (access(run, "tile", "load"), access(run, "tile", "store")) == ((passes, 1), (1, 1))


@pytest.mark.parametrize("tile", [16, 32])
def test_a_padded_transpose_has_neither(tile):
    run = transposed("padded", tile)
    assert run.hints == []
    assert access(run, "out", "store") == (4, 4)


def test_broadcasts_and_wide_accesses_are_no_conflicts_but_a_stride_of_two_is():
    source = """kernel void k(global float4 *a, global const float *one) {
        local float4 wide[64];
        local float narrow[128], same[1];
        int i = get_local_id(0);
        wide[i] = a[i] * one[0];
        narrow[2 * i] = same[0];
    }"""
    run = modelled(source, 64, 64, np.ones(256, "f4"), np.ones(1, "f4"))
    assert access(run, "a", "load") == (16, 16)
    assert access(run, "one", "load") == access(run, "same", "load") == (1, 1)
    assert access(run, "wide", "store") == (4, 4)
    assert access(run, "narrow", "store") == (2, 1)
    assert run.hints == [("bank-conflict", 6)]


BRANCHES = """kernel void k(global float *a) {
    int i = get_global_id(0);
    float x = a[i];
    if (i / 32 % 2)
        x += 1;
    if (i % 2)
        for (int n = 0; n < 20; n++) x = x * x + 1;
    if (i < 40)
        x += 2;
    switch (i % 2) { case 0: case 1: x += 3; break; default: x -= 3; }
    a[i] = x;
}"""


@pytest.mark.parametrize(("warp", "rates"), [(32, (0, 1, 0.25, 0)), (64, (1, 1, 0.5, 0))])
def test_divergence_depends_on_the_width_of_a_warp(warp, rates):
    run = modelled(BRANCHES, 128, 128, np.ones(128, "f4"), warp=warp)
    found = [branch(run, line) for line in (4, 6, 8, 10)]
    assert tuple(each.divergent / each.steps for each in found) == rates
    assert branch(run, 7).divergent == 0
    assert run.hints == [("divergence", 6)]


def test_work_items_reconverge_in_each_iteration():
    source = """kernel void k(global float *a) {
        int i = get_global_id(0);
        for (int turn = 0; turn < 8; turn++)
            if (turn >= i % 8)
                a[turn * 32 + i] = 1;
    }"""
    run = modelled(source, 32, 32, np.ones(256, "f4"))
    (store,) = run.kernel.warps.accesses
    assert (store.steps, store.transactions) == (8, 32)
    assert (branch(run, 4).steps, branch(run, 4).divergent) == (8, 7)


def test_a_loop_of_uneven_length_is_named():
    source = """kernel void k(global float *a) {
        int i = get_global_id(0);
        for (int n = 0; n < (i % 32 ? 1 : 500); n++)
            a[i] = a[i] * 3 + 1;
    }"""
    run = modelled(source, 64, 64, np.ones(64, "f4"))
    assert run.hints[0] == ("divergence", 3)
    assert "leave the loop" in run.profile.hints[0].message


def test_a_long_kernel_is_sampled_without_bias():
    source = """kernel void k(global float *a) {
        int i = get_global_id(0);
        for (int n = 0; n < 40000; n++)
            if (n >= 30000 && i % 2)
                a[8 * i] = n;
    }"""
    run = modelled(source, 64, 64, np.ones(512, "f4"))
    (store,) = run.kernel.warps.accesses
    assert store.steps == pytest.approx(20000, rel=0.1)
    assert access(run, "a", "store") == (16, 2)


def test_many_launches_are_sampled_and_scaled():
    source = "kernel void k(global int *a) { a[get_global_id(0)] = 1; }"
    run = modelled(source, 8, 8, np.ones(8, "i4"), launches=400)
    assert run.kernel.warps.modelled_groups < 150
    assert run.kernel.warps.groups == pytest.approx(400, rel=0.35)
    assert run.hints == [("partial-warp", 1)]


def test_groups_that_wait_for_each_other_all_run():
    source = """kernel void k(global int *done) {
        if (get_local_id(0) == 0) {
            while (atomic_add(done, 0) < get_group_id(0)) {}
            atomic_inc(done);
        }
    }"""
    run = modelled(source, 256 * 80, 256, np.zeros(1, "i4"))
    assert run.kernel.warps.modelled_groups < run.kernel.warps.groups == run.arrays[0][0] == 80


@pytest.mark.parametrize(
    ("index", "local", "cause", "advice"),
    [
        ("y * 100 + x", (16, 16), "contiguous, but a warp spans rows of 16", "32 wide, and start"),
        ("y * 100 + x / 2", (16, 16), "contiguous, but a warp spans rows", "32 wide, and start"),
        ("y * 100", (16, 16), "share an address, but a warp spans rows", "work-group 32 wide"),
        ("y * 64 + x + 1", (64, 1), "contiguous, but a warp's bytes are misaligned", "starts at"),
        ("y * 100 + x", (2, 32), "touches", "rows of 2: make the work-group wider"),
    ],
)
def test_contiguous_neighbours_are_not_told_to_be_so(index, local, cause, advice):
    source = f"""kernel void k(global uchar *a, global int *out) {{
        int x = get_global_id(0), y = get_global_id(1);
        if (a[{index}]) out[0] = 1;
    }}"""
    run = modelled(source, (64, 64), local, np.zeros(6400, "u1"), np.zeros(1, "i4"))
    (hint,) = run.profile.hints
    assert cause in hint.message
    assert advice in hint.help
    assert "neighbours" not in hint.help


def test_rows_that_share_banks_are_told_to_be_padded():
    source = """kernel void k(global float *a) {
        local float tile[16][32];
        tile[get_local_id(1)][get_local_id(0)] = 1;
    }"""
    (hint,) = modelled(source, (16, 16), (16, 16), np.zeros(1, "f4")).profile.hints
    assert (hint.kind, hint.help[:12]) == ("bank-conflict", "pad the rows")
