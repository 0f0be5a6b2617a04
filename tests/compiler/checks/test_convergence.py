"""Code that assumes a group takes a branch alike runs off fibers, and is undone if that is false."""

import numpy as np
import pytest
from support.kernels import Buffer
from support.launching import Launcher

N = 1024
BARRIER = "barrier(CLK_LOCAL_MEM_FENCE);"
EXCHANGE = f"t[l] = a[i]; {BARRIER} a[i] = t[63 - l] + 1; {BARRIER}"

KERNELS = {
    "early return": f"if (i >= n) return; {EXCHANGE}",
    "row": f"if (i / 64 < n / 128) {{ {EXCHANGE} }}",
    "tiles": f"for (int j = l; j < n / 4; j += 64) {{ {EXCHANGE} }}",
    "flag": f"""local int again;
        do {{ {BARRIER} if (!l) again = 0; {EXCHANGE} if (a[i] < 9) again = 1; {BARRIER} }}
        while (again);""",
    "switch": f"switch ((i - l) / 64 % 3) {{ case 0: {EXCHANGE} break; case 1: {BARRIER} }}",
    "written": f"if (a[{N} + get_group_id(0)] & 1) {{ {EXCHANGE} }}",
}


def launcher(body, **settings):
    head = "kernel void k(global int *a, int n) { local int t[64];"
    ids = "int i = get_global_id(0), l = get_local_id(0);"
    return Launcher(f"{head} {ids} {body} }}", **settings)


def launch(run, n=N, **fields):
    return run(N, 64, np.arange(2 * N, dtype="i4"), n, **fields)


@pytest.mark.parametrize("settings", [{}, {"audit": True}, {"checks": ()}, {"vector_bits": 256}])
@pytest.mark.parametrize("name", KERNELS)
def test_it_agrees_with_fibers(name, settings):
    assuming, general = (
        launcher(KERNELS[name], **settings),
        launcher(KERNELS[name], specialise="never"),
    )
    got, wanted = launch(assuming), launch(general)
    assert (got.findings, got.arrays[0].tolist()) == ([], wanted.arrays[0].tolist())
    assert general.manifest.uses_fibers and not assuming.manifest.uses_fibers


@pytest.mark.parametrize("threads", [1, 3])
@pytest.mark.parametrize("n", [N - 1, N - 63, 1])
def test_divergence_is_reported_as_on_fibers(n, threads):
    body = KERNELS["early return"]
    run = launcher(body, threads=threads)
    assert launch(run).findings == []
    got, wanted = launch(run, n), launch(launcher(body, specialise="never"), n)
    assert "barrier-divergence" in got.kinds
    assert got.kinds == wanted.kinds
    # A work-item whose partner has returned reads unset local memory, which may hold anything.
    defined = [i for i in range(N) if i >= n or i ^ 63 < n]
    values = [i if i >= n else (i ^ 63) + 1 for i in defined]
    assert got.arrays[0][defined].tolist() == wanted.arrays[0][defined].tolist() == values
    launch(run)
    assert run.modes == ["exact"] and run.manifest.uses_fibers


def test_work_items_may_part_and_still_meet():
    body = f'if (l & 1 || n) {{ {EXCHANGE} }} if (!i) printf("once");'
    run = launcher(body)
    got, wanted = launch(run), launch(launcher(body, specialise="never"))
    assert (got.findings, got.printed, len(run.modes)) == ([], "once", 2)
    assert got.arrays[0].tolist() == wanted.arrays[0].tolist()
    launch(run)
    assert run.modes == ["exact"] and run.manifest.uses_fibers


def test_a_race_between_the_two_ways_is_found():
    """The assumption would prove it away, since a group could take only one of them."""
    ways = f"if (a[i] == n) {{ t[0] = 1; if (n < 0) {BARRIER} }} else a[i] = t[0];"
    assert "data-race" in launch(launcher(f"if (!l) t[0] = 0; {BARRIER} {ways}"), 5).kinds


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (f"a[i + {N + 1}] = 1;", "out-of-bounds-write"),
        ("t[l] = i; a[i] = t[63 - l];", "data-race"),
        ("a[l] = i;", "data-race"),
    ],
)
def test_other_faults_are_reported_once(fault, kind):
    body = f"{KERNELS['early return']} {fault}"
    got, wanted = (
        launch(launcher(body, threads=1)),
        launch(launcher(body, specialise="never", threads=1)),
    )
    assert kind in got.kinds
    assert [(f.kind, f.count) for f in got.findings] == [(f.kind, f.count) for f in wanted.findings]


def test_unset_bytes_are_as_they_were_for_the_second_run():
    body = f"int x = a[i]; a[i] = 1; if (l & 1 || n) {BARRIER} if (x) t[l] = 1;"
    assert "uninitialized" in launcher(body)(N, 64, Buffer(4 * N), 1).kinds


def test_a_host_that_may_watch_sees_no_run_that_is_undone():
    run = launcher(KERNELS["early return"])
    launch(run)
    launch(run, is_watched_by_host=True)
    assert run.modes == ["exact"] and run.manifest.uses_fibers
    launch(run)
    assert not run.manifest.uses_fibers
