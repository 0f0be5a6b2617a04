"""Barriers, hangs, and what the work-items of a group do together."""

import numpy as np
import pytest
from support.kernels import Buffer, run_kernel

DIVERGENCE = "barrier-divergence"
COPY = "local int t[16]; event_t e = async_work_group_copy(%s); HERE\n"

DIVERGING = {
    "trip counts differ": ("for (int k = 0; k < l; k++) barrier(L); HERE", "not-reached"),
    "loaded condition": ("if (a[i] > 2) barrier(L); HERE", "not-reached"),
    "break": ("for (int k = 0; k < n; k++) { if (k == l) break; barrier(L); HERE }", "not-reached"),
    "outer iteration": (
        "for (int j = 0; j < 2; j++) for (int k = 0; k < n; k++) if (j == (l & 1)) barrier(L); HERE",
        "different-iterations",
    ),
    "helper in a loop": (
        "void f() { barrier(L); HERE }\n--- for (int k = 0; k < 2; k++) if (k == (l & 1)) f();",
        "different-iterations",
    ),
    "flags": ("barrier(l ? L : G); HERE", "different-flags"),
    "no trail": (
        "local int t[8]; t[l] = 1; if (l < 4) barrier(L); HERE\nb[i] = t[7 - l];",
        "not-reached",
    ),
    "copy source": (COPY % "t, a + l, 8, 0" + "wait_group_events(1, &e);", "copy-differs"),
    "copy count": (COPY % "t, a, l + 1, 0" + "wait_group_events(1, &e);", "copy-differs"),
    "copy by one": (
        "local int t[8]; event_t e = 0; if (!l) e = async_work_group_copy(t, a, 8, 0); HERE\nwait_group_events(1, &e);",
        "copy-skipped",
    ),
    "copy not waited for": (COPY % "t, a, 8, 0", "copy-not-waited"),
    "different events": (
        "local int t[16]; event_t e[2] = {async_work_group_copy(t, a, 8, 0), async_work_group_copy(t + 8, a, 8, 0)};\nwait_group_events(1, e + (l & 1)); HERE",
        "different-events",
    ),
    "wait by one": (
        "local int t[8]; event_t e = async_work_group_copy(t, a, 8, 0);\nif (!l) wait_group_events(1, &e); HERE",
        "not-reached",
    ),
}


@pytest.mark.parametrize("name", DIVERGING)
def test_divergence(snippet, name):
    text, cause = DIVERGING[name]
    run = snippet(text, DIVERGENCE)
    assert (run.findings[0].details["cause"], run.completed) == (cause, True)


def test_a_report_says_who_went_where(snippet):
    (finding,) = snippet("if (l >= 6) return;\nbarrier(L);", DIVERGENCE).findings
    assert finding.notes[0].startswith("6 work-items, local ids (0) to (5): at barrier")
    assert finding.notes[1] == "2 work-items, local ids (6) to (7): finished without it"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("for (int k = l; k < 24; k += 8) { barrier(L); b[i] += k; }", lambda lid: 3 * lid + 24),
        ("local int go; int s = 0; do { barrier(L); if (!l) go = s < 3; barrier(L); s++; } while (go); b[i] = s;", lambda lid: 4),
        ("int t[3] = {l, 0, 0}; for (int k = 1; k < 3; k++) { barrier(L); t[k] = t[k - 1] + 1; } b[i] = t[n / 2];", lambda lid: lid + 2),
        ("int x = l, y = 1; for (int k = 0; k < n + 1; k++) { barrier(L); int t = x; x = y; y = t; } b[i] = 10 * x + y;", lambda lid: 10 + lid),
        ("int x = 1; if (n > 2) { barrier(L); if (l & 1) return; x = 2; } b[i] = x;", lambda lid: 0 if lid & 1 else 2),
        ("int k = 0; while (k < l) k++; barrier(L); b[i] = k;", lambda lid: lid),
        ("switch (n) { case 3: barrier(G); case 4: case 5: b[i] = l; barrier(L); default: b[i]++; }", lambda lid: lid + 1),
        ("for (int k = 0; k < a[3]; k++) { barrier(L); b[i] += l; }", lambda lid: 3 * lid),
        ("float s = 0; for (int k = 0; k < 100 * n; k++) s += l & 1 ? 1 : fabs(-2.0f); b[i] = s;", lambda lid: 400 if lid & 1 else 800),
        ("local int turn; if (!l) turn = 7; barrier(L); while (atomic_or(&turn, 0) != l); b[i] = atomic_dec(&turn);", lambda lid: lid),
    ],
)  # fmt: skip
def test_values_survive_barriers_and_waits(snippet, text, expected):
    assert snippet(text).arrays[1][:16].tolist() == [expected(i % 8) for i in range(16)]


@pytest.mark.parametrize(
    "text",
    [
        "for (uint k = n; k >= 0; k--) b[i] = k; HERE",
        "while (n) {} HERE",
        "again: if (n) goto again; HERE",
        "while (n) barrier(L); HERE",
        "if (l) barrier(L); else while (!atomic_or(b, 0)); HERE",
    ],
)
def test_a_hang_is_stopped_and_shown_at_its_loop(snippet, text):
    run = snippet(text, "timeout", kernel_timeout=0.05)
    assert not run.completed
    assert run.findings[0].notes


def test_a_hang_shows_those_that_wait_too(snippet):
    text = "if (!l) while (!atomic_or(b, 0));\nbarrier(L);"
    notes = snippet(text, "timeout", kernel_timeout=0.05, size=8).findings[0].notes
    assert [note.rpartition(": ")[2] for note in notes[:-1]] == [
        "running at line 7",
        "waiting at line 8",
    ]


@pytest.mark.parametrize("type", ["int", "ulong", "float"])
def test_work_group_and_sub_group_functions(type):
    source = f"""kernel void k(global const int *in, global int *out) {{
        int i = get_global_id(0); {type} x = in[i]; out += 8 * i;
        out[0] = work_group_reduce_add(x); out[1] = work_group_scan_inclusive_max(x);
        out[2] = work_group_scan_exclusive_add(x); out[3] = work_group_broadcast(x, 33);
        out[4] = sub_group_reduce_min(x); out[5] = sub_group_broadcast(x, 1);
        out[6] = 2 * work_group_all(x > 0) + work_group_any(x > 90);
        out[7] = get_sub_group_size() + 100 * get_sub_group_id() + 1000 * get_num_sub_groups(); }}"""
    data = np.random.default_rng(1).integers(0, 100, 40, dtype="i4")
    run = run_kernel(source, 40, 40, data, Buffer(320), options="-cl-std=CL2.0")
    first = np.arange(40) < 32
    expected = [
        np.full(40, data.sum()),
        np.maximum.accumulate(data),
        np.cumsum(data) - data,
        np.full(40, data[33]),
        np.where(first, data[:32].min(), data[32:].min()),
        np.where(first, data[1], data[33]),
        np.full(40, 2 * (data > 0).all() + (data > 90).any()),
        np.where(first, 2032, 2108),
    ]
    assert run.findings == []
    assert run.arrays[1].reshape(40, 8).T.tolist() == np.array(expected).tolist()


@pytest.mark.parametrize("debug", [False, True])
def test_ids_with_an_offset_and_smaller_last_groups(debug):
    source = """kernel void k(global int *out) { barrier(0); out += 3 * get_global_linear_id();
        out[0] = get_global_id(0) + 100 * get_global_id(1) + get_global_id(7);
        out[1] = get_local_linear_id(); out[2] = get_local_size(0) + 10 * get_local_size(1); }"""
    run = run_kernel(
        source, (5, 3), (4, 2), Buffer(45), offset=(2, 1), options="-cl-std=CL2.0", debug=debug
    )
    sizes = {(x, y): (1 if x == 4 else 4, 1 if y == 2 else 2) for y in range(3) for x in range(5)}
    expected = [
        [x + 2 + 100 * (y + 1), y % 2 * w + x % 4, w + 10 * h] for (x, y), (w, h) in sizes.items()
    ]
    assert run.arrays[0].reshape(15, 3).tolist() == expected


@pytest.mark.parametrize("debug", [False, True])
def test_groups_of_1024(debug):
    source = """kernel void k(global int *out) { local int t[1024]; int l = get_local_id(0);
        t[l] = l; barrier(CLK_LOCAL_MEM_FENCE); out[get_global_id(0)] = t[1023 - l]; }"""
    run = run_kernel(source, 2048, 1024, Buffer(2048), debug=debug)
    assert (run.findings, run.arrays[0].tolist()) == ([], 2 * list(range(1023, -1, -1)))


def test_printf_comes_in_the_order_of_the_groups(snippet):
    run = snippet(
        'if (!l) printf("%s %d %v2hlf\\n", "group", group, (float2)(0.5f));', size=64, threads=2
    )
    assert run.printed == "".join(f"group {n} 0.500000,0.500000\n" for n in range(8))


@pytest.mark.parametrize(
    "text",
    [
        "event_t e = 0;\nwait_group_events(1, &e); HERE",
        "event_t e;\nwait_group_events(1, &e); HERE",
        "local int t[8]; event_t none = 0, e[2] = {async_work_group_copy(t, a, 8, 0), none};\nwait_group_events(2, e); HERE",
    ],
)
def test_a_wait_for_an_event_that_no_copy_returned(snippet, text):
    assert "invalid event" in snippet(text, DIVERGENCE).findings[0].message
