"""The race filter passes correct launches by itself, and leaves all others to the exact check."""

import threading

import numpy as np
import pytest
from support.kernels import Buffer
from support.launching import Launcher

from clscope.errors import ClscopeError
from clscope.executor import engine

N = 4096
PLACES = np.random.default_rng(1).permutation(N).astype("i4")
TWICE = np.where(np.arange(N) == N - 1, PLACES[0], PLACES).astype("i4")
INSPECTED, SPECULATED = ["inspect", "trust"], ["speculate"]


def launcher(body, type="int", **settings):
    head = f"kernel void k(global {type} *a, global const int *to, global int *count)"
    return Launcher(f"{head} {{ int i = get_global_id(0); {body} }}", **settings)


def launch(run, places=PLACES, size=4 * N, **fields):
    return run(N, 64, np.arange(size, dtype="i4"), places, np.zeros(1, "i4"), **fields)


KERNELS = {
    "scatter": ("a[to[i]] = i;", "int", INSPECTED),
    "bytes": ("a[to[i]] = i >> 6;", "char", INSPECTED),
    "vectors": ("a[to[i]].yz += i;", "int4", INSPECTED),
    "update": ("a[to[i]] += a[4096 + i];", "int", INSPECTED),
    "swap": ("int x = a[to[i]]; if (x & 1) { a[to[i]] = a[4096 + i]; a[4096 + i] = x; } else a[to[i]]++;", "int", INSPECTED),
    "through local": ("local int t[64]; t[i % 64] = to[i]; barrier(CLK_LOCAL_MEM_FENCE); a[t[63 - i % 64]] = i;", "int", INSPECTED),
    "either": ("(i == 7 ? count : a)[i == 7 ? 0 : to[i]] = i;", "int", INSPECTED),
    "ticket": ("a[to[atomic_inc(count)]]++;", "int", SPECULATED),
    "own write": ("a[4096 + i] = to[i]; a[a[4096 + i] & 4095] += i + 1;", "int", SPECULATED),
}  # fmt: skip


@pytest.mark.parametrize("threads", [1, 2, 64])
@pytest.mark.parametrize("name", KERNELS)
def test_it_agrees_with_the_exact_check(name, threads):
    body, type, modes = KERNELS[name]
    filtered = launcher(body, type, threads=threads)
    exact = launcher(body, type, specialise="never", threads=1)
    got = launch(filtered)
    assert (got.findings, filtered.modes) == ([], modes)
    assert (got.arrays[0] == launch(exact).arrays[0]).all()

    assert set(launch(filtered, TWICE).kinds) == {"data-race"}
    assert filtered.modes == [modes[0], "exact"]
    assert set(launch(filtered, TWICE).kinds) == {"data-race"}
    assert filtered.modes == ["exact"]


def test_a_second_run_repeats_nothing():
    run = launcher('int t = atomic_inc(count); a[to[t]]++; if (t == 7) printf("7");', threads=1)
    got = launch(run, TWICE)
    assert (run.modes, got.printed, got.arrays[2][0]) == (["speculate", "exact"], "7", N)
    assert (got.arrays[0] - np.arange(4 * N)).sum() == N


def test_a_second_run_finds_unset_bytes_as_they_were():
    run = launcher("int t = atomic_inc(count); if (!t) a[9999] = a[1]; a[to[t]] = t;", threads=1)
    assert "uninitialized" in run(N, 64, Buffer(4 * N), TWICE, np.zeros(1, "i4")).kinds


def test_a_host_that_may_watch_sees_no_speculation():
    run = launcher(KERNELS["ticket"][0])
    launch(run, is_watched_by_host=True)
    assert run.modes == ["exact"]


def test_repeated_claims_get_tags():
    run = launcher("for (int k = 0; k < to[0] % 2 + 2; k++) a[to[i]] += k;")
    assert (launch(run).findings, run.modes) == ([], ["inspect", "exact"])
    assert (launch(run).findings, run.modes) == ([], ["inspect with tags", "trust"])
    assert set(launch(run, TWICE).kinds) == {"data-race"}


@pytest.mark.parametrize(
    ("body", "is_race"),
    [
        ("a[to[i] / 2] = 1; count[0] = a[4096 + to[0]];", False),
        ("a[to[i] / 2] = 1; if (!i) count[0] = a[to[1] / 2];", True),
        ("a[to[i] / 2] = i % 2 ? 1 : 2;", True),
        ("atomic_inc(a + to[i] / 2); a[4096 + to[i]] = i;", False),
        ("atomic_inc(a + to[i] / 2); if (!i) a[to[1] / 2] = 0;", True),
    ],
)
def test_accesses_that_may_share_an_element(body, is_race):
    assert ("data-race" in launch(launcher(body)).kinds) == is_race


@pytest.mark.parametrize(
    ("body", "is_race"),
    [
        ("t[own] = i; %s x = t[63 - l];", False),
        ("t[own] = i; x = t[63 - l];", True),
        ("t[own] = i; t[own] += t[own];", False),
        ("t[own / 2] = own / 2 + 1;", False),
        ("t[own / 2] = own + 1;", True),
        ("t[own / 2] = 0; t[own / 2] = own / 2 + 1;", True),
        ("t[l] = 0; %s x = t[own / 2]; t[own / 2] = own / 2;", True),
        ("t[l] = 0; %s atomic_inc(t + own / 2); if (own > 40) t[own] = 1;", False),
        ("t[l] = 0; %s atomic_inc(t + own / 2); if (own > 20) x = t[own];", True),
        ("((local char *)t)[own] = i; %s x = t[own / 4];", False),
        ("((local char *)t)[own] = i; if (!l) t[3] = -7;", True),
    ],
)
def test_local_memory(body, is_race):
    body = body.replace("%s", "barrier(CLK_LOCAL_MEM_FENCE);")
    run = launcher(f"local int t[64]; int x = 0, l = i % 64, own = to[l]; {body} a[i] = x;")
    kinds = launch(run, np.random.default_rng(2).permutation(64).astype("i4")).kinds
    assert (set(kinds), run.modes) == (
        ({"data-race"}, ["speculate", "exact"]) if is_race else (set(), SPECULATED)
    )


def test_stamps_come_round_again():
    """A mark that one launch left must not make up for a missing one 255 launches later."""
    run, buffer = launcher("a[to[i]] = i;"), Buffer(np.zeros(2 * N, "i4"))
    places, count = Buffer(PLACES + N), Buffer(np.zeros(1, "i4"))
    first = Buffer(PLACES)
    run(N, 64, buffer, places, count)
    for _ in range(254):
        assert not run(N, 64, buffer, first, count).findings
    assert run(N, 64, buffer, TWICE, count).kinds == ["data-race"]


@pytest.mark.parametrize("places", [PLACES, TWICE], ids=["correct", "racing"])
def test_few_elements_of_a_large_buffer(places):
    run = launcher("a[to[i] * 61] += 1 + a[to[i] * 61 + 1];")
    assert bool(launch(run, places, size=64 * N).findings) == (places is TWICE)
    assert run.modes[-1] == ("exact" if places is TWICE else "trust")


def test_overlapping_buffers_share_their_marks():
    source = "kernel void k(global int *a, global int *b, global int *to) { a[to[get_global_id(0)]] = b[0]; }"
    whole = Buffer(np.zeros(2 * N, "i4"))
    for start, is_race in (4 * N, False), (256, True):
        part = type(whole.argument)(whole.storage, start, 64)
        assert ("data-race" in Launcher(source)(N, 64, whole, part, PLACES).kinds) == is_race


@pytest.mark.parametrize("index", ["to[i]", "to[atomic_inc(count)]"])
def test_a_long_launch_reports_while_it_runs(index, monkeypatch):
    monkeypatch.setattr(engine, "_REPORT_SECONDS", 0.1)
    run = launcher(f"a[{index}] = i; if (i == {N - 1}) while (to[1] >= 0);", threads=1)
    found = threading.Event()

    def report(finding):
        run.run.findings.append(finding)
        if not found.is_set():
            found.set()
            run.executor.interrupt()

    run.executor._report = report
    assert launch(run, TWICE).kinds == ["data-race", "timeout"]


def test_a_timeout_hides_no_race():
    run = launcher(f"a[to[i]] = i; if (i == {N - 1}) while (to[1] >= 0);", kernel_timeout=0.3)
    assert launch(run, TWICE).kinds == ["data-race", "timeout"]


def test_an_audit_tests_the_verdict(monkeypatch):
    run = launcher("a[to[i]] = i;", audit=True)
    assert (launch(run).findings, run.modes) == ([], ["inspect", "exact"])
    execute = run.executor._execute

    def blind(kernel, launch, job, *rest):
        status = execute(kernel, launch, job, *rest)
        return 0 if job.is_trial else status

    run.executor._execute = blind
    with pytest.raises(ClscopeError, match="proved that there is no race"):
        launch(run, TWICE)
