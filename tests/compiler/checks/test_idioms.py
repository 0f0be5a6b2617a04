"""Races that cannot change a result are warnings, and their near misses stay errors."""

import numpy as np
import pytest
from support.kernels import run_kernel

from clscope.results.reports import reports

RACE = "data-race"
C11 = {"options": "-cl-std=CL2.0"}
ADD = """void add(volatile global float *p, float x) {
    union { uint u; float f; } next, expected, current;
    current.f = *p;
    %s
    do {
        expected.f = current.f;
        next.f = expected.f + x;
        current.u = atomic_cmpxchg((volatile global uint *)p, expected.u, next.u);
    } while (current.u != expected.u);
}
--- add((global float *)b, 1);"""
ATTEMPT = """expected.f = current.f; next.f = expected.f + x;
    current.u = atomic_cmpxchg((volatile global uint *)p, expected.u, next.u);
    if (current.u == expected.u) return;"""
LOOP = "int old = b[0], guess; %s\ndo { guess = old; old = atomic_cmpxchg(b, guess, %s); } while (old != guess); %s"
LAST = "if (!l) { mem_fence(G); %s }"
ELECTED = "local int last; if (!l) %s; barrier(L);\nif (%s && !l) b[0] = 0;"

SEEDS = {
    "plain": LOOP % ("", "guess + 1", ""),
    "through unions": ADD % "",
    "unrolled": ADD % (3 * ATTEMPT),
    "the confirmed value is used": LOOP % ("", "guess + 1", "fresh[i] = guess;"),
    "a choice of new values": LOOP % ("", "guess > a[i] ? guess / 2 : i * guess + 1", ""),
    "computed by a helper": "int f(int x) { return x % 5 + 1; }\n---" + LOOP % ("", "f(guess)", ""),
    "read in the loop": "int old; do old = b[a[l] & 1]; while (atomic_cmpxchg(&b[a[l] & 1], old, old + 1) != old);",
    "read again after a failure": "int old = *b; while (atomic_cmpxchg(b, old, old + 1) != old) old = *b;",
    "with a flag": "int old = *b; bool done = false; while (!done) { int got = atomic_cmpxchg(b, old, old + 1); done = got == old; old = got; }",
    "exchange in a helper": "int swap(global int *p, int x, int y) { return atomic_cmpxchg(p, x, y); }\n--- int old = *b, got; while ((got = swap(b, old, old + 1)) != old) old = got;",
    "in local memory": "local long t; if (!l) t = 0; barrier(L); long old = t, guess; do { guess = old; old = atom_cmpxchg(&t, guess, guess + 1); } while (old != guess);",
    "in an outer loop": "for (int k = 0; k < n; k++) { int old = b[k], guess; do { guess = old; old = atomic_cmpxchg(b + k, guess, guess + 1); } while (old != guess); }",
    "the first of two lanes": "int2 old = *(global int2 *)b; int guess; do { guess = old.x; old.x = atomic_cmpxchg(b, guess, guess + old.y + 1); } while (old.x != guess);",
    "in C11": "int old = *b; while (!atomic_compare_exchange_weak((global atomic_int *)b, &old, old + 1));",
}
RESETS = {
    "directly": LAST % "if (atomic_inc(b) == get_num_groups(0) - 1) b[0] = 0;",
    "counting down": LAST % "if (atomic_dec(a + 2) <= 1) a[2] = 2;",
    "every work-item arrives": "if (atomic_add(b, 1) + 1 == get_global_size(0)) b[0] = 0;",
    "the ticket is shared": ELECTED % ("last = atomic_inc(b)", "last == 1"),
    "a flag is shared": ELECTED % ("{ last = 0; if (atomic_inc(b) == 1) last = 1; }", "last"),
    "64 bits": "global long *c = (global long *)b;" + LAST % "if (atom_inc(c) == 1) *c = 0;",
}
FINISHED_READS = {
    "global memory": "int x = a[i ^ 1]; barrier(L); a[i] = x + 64;",
    "local memory": "local int t[8]; t[l] = l; barrier(L); int x = t[7 - l]; barrier(G); t[l] = x + 8;",
    "all read one word": "int x = a[group]; barrier(L); if (!l) a[group] = x + 1;",
    "work-group function": "a[i] = work_group_reduce_add(a[i ^ 1]);",
    "sub-group function": "a[group] = 1 + sub_group_reduce_add(a[group]);",
    "bytes": "global char *c = (global char *)a; char x = c[i ^ 1]; barrier(L); c[i] = x + 70;",
}
HARMFUL = {
    "the seed is stored": LOOP % ("fresh[i] = old;", "guess + 1", ""),
    "the seed is used afterwards": LOOP % ("int first = old;", "guess + 1", "fresh[i] = first;"),
    "the seed decides whether to try": LOOP % ("if (old > 99) return;", "guess + 1", ""),
    "the seed is an index": LOOP % ("", "a[guess & 7] + 1", ""),
    "the new value is not made again": LOOP % ("int next = old + 1;", "next", ""),
    "the seed leaves through a union": ADD % "((global uint *)p)[1 + get_global_id(0)] = current.u;",
    "the seed leaves through an array": LOOP % ("int t[4] = {0}; t[i & 3] = old;", "guess + 1", "fresh[i] = t[1];"),
    "no retry": "int old = *b; atomic_cmpxchg(b, old, old + 1);",
    "few retries": "int old = *b; for (int k = 0; k < n; k++) { int got = atomic_cmpxchg(b, old, old + 1); if (got == old) break; old = got; }",
    "another address": "int old = b[1], guess; atomic_inc(b + 1); do { guess = old; old = atomic_cmpxchg(b, guess, guess + 1); } while (old != guess);",
    "the pointer moves on": "int old, k = 0; do { global int *p = b + k; if (!k) old = *p; k++; if (atomic_cmpxchg(p, old, old + 1) == old || k == 9) break; } while (1);",
    "half is confirmed": "int2 old = *(global int2 *)b; int guess; do { guess = old.x; old.x = atomic_cmpxchg(b, guess, guess + old.y + 1); } while (old.x != guess); atomic_inc(b + 1);",
    "the seed moves to another lane": "int2 old = *(global int2 *)b; old.y = old.x; int guess; do { guess = old.x; old.x = atomic_cmpxchg(b, guess, guess + old.y + 1); } while (old.x != guess);",
    "another read beside the seed": LOOP % ("if (i == 5) fresh[0] = b[0];", "guess + 1", ""),
    "a plain store beside the loop": LOOP % ("if (i == 5) b[0] = 77;", "guess + 1", ""),
    "the first to arrive resets": LAST % "if (atomic_inc(b) == 0) b[0] = 5;",
    "the last group by id resets": LAST % "atomic_inc(b); if (group == 1) b[0] = 0;",
    "the ticket hardly matters": LAST % "if (atomic_inc(b) >= 0 && group == 1) b[0] = 0;",
    "the counter is read too": LAST % "if (!group) fresh[0] = b[0]; if (atomic_inc(b) == 1) b[0] = 0;",
    "another counter is reset": LAST % "int t = atomic_inc(b); atomic_inc(b + 1); if (t == 1) b[1] = 0;",
    "a write and then a read": "a[i] = l; barrier(L); b[i] = a[i ^ 1];",
    "both ways round in a loop": "for (int k = 0; k < n; k++) { int x = a[i ^ 1]; barrier(L); a[i] = x + 64; barrier(L); }",
    "a read on each side of the barrier": "int x = a[group]; barrier(L); if (l == 3) x += a[group]; b[i] = x; if (l == 7) a[group] = 99;",
    "another group reads too": "int x = a[0]; barrier(L); if (!i) a[0] = x + 1;",
    "a wait is no barrier": "local int t[8]; int x = a[i ^ 1]; event_t e = async_work_group_copy(t, a + 32, 8, 0); wait_group_events(1, &e); a[i] = x + 64;",
}  # fmt: skip
# One work-item stores element 0 of `a`, as all read elements 0 to 3.
LANES = "typedef struct { int p, q[3]; } S;\n--- int4 v = *(global int4 *)a; %s\nif (!i) a[0] = 9;"
UNUSED = [
    "b[i] = v.y;",
    "int4 w = v * 2 + (int4)(i); b[i] = max(w, 3).z;",
    "int4 w = 0; for (int k = 0; k < n; k++) w += v.wzyx; b[i] = w.x + w.z;",
    "v.x = i; vstore4(v, i, fresh);",
    "b[i] = as_short8(v).s2 + convert_float4(v).w;",
    "int4 t[2] = {v, v.yxzw}; b[i] = t[0].y + t[1].x;",
    "S s = *(global S *)a, t = s; b[i] = v.y + t.q[1];",
    "b[i] = v.y + vload3(0, a).z;",
]
USED = [
    "b[i] = v.x;",
    "b[i] = v[l & 3];",
    "int4 w = v; for (int k = 0; k < n; k++) w = w.yzwx; b[i] = w.y;",
    "b[i] = as_short8(v).s1;",
    "b[i] = length(convert_float4(v));",
    "b[i] = normalize(convert_float4(v)).y;",
    "b[i] = shuffle(v, (uint4)(1, 0, 2, 3)).y;",
    "int4 t[2] = {v, v}; b[i] = t[l & 1].x;",
    "S s = *(global S *)a, t = s; b[i] = v.y + t.p;",
]


def causes(run):
    return {(finding.severity, finding.details.get("cause")) for finding in run.findings}


@pytest.mark.parametrize(
    ("cause", "text"),
    [
        pytest.param(cause, text, id=f"{cause}: {name}")
        for cause, table in [
            ("seed-read", SEEDS),
            ("counter-reset", RESETS),
            ("read-before-barrier", FINISHED_READS),
        ]
        for name, text in table.items()
    ],
)
def test_a_harmless_race_is_a_warning_unless_races_are_strict(run_snippet, cause, text):
    run = run_snippet(text, threads=1, **C11)
    assert causes(run) == {("warning", cause)}
    assert "it works because" in run.findings[0].notes[0]
    assert "by the book" in run.findings[0].help
    assert causes(run_snippet(text, threads=2, **C11)) <= causes(run)
    strict = run_snippet(text, threads=1, strict_races=True, **C11)
    assert causes(strict) == {("error", None)}
    assert [a.tolist() for a in strict.arrays[:2]] == [a.tolist() for a in run.arrays[:2]]


@pytest.mark.parametrize("name", HARMFUL)
def test_a_race_that_can_change_a_result_stays_an_error(run_snippet, name):
    for threads in (1, 2):
        run = run_snippet(HARMFUL[name], threads=threads)
        assert RACE in {finding.kind for finding in run.findings if finding.severity == "error"}


def test_a_reset_is_an_error_if_another_group_arrived_in_between(run_snippet):
    """The first to arrive waits for the other before it stores, so no atomic follows its store."""
    text = LAST % "if (atomic_inc(b) == 0) { while (atomic_or(b, 0) < 2); b[0] = 0; }"
    assert causes(run_snippet(text, debug=False)) == {("error", None)}


def test_a_reset_stays_a_warning_when_groups_arrive_at_the_same_moment():
    """The groups chase each other along many counters, on more threads than there are cores."""
    source = """kernel void k(global int *counters, int n) {
        for (int c = 0; c < n; c++)
            if (atomic_inc(counters + c) == get_num_groups(0) - 1) counters[c] = 0;
    }"""
    count = 1 << 20
    run = run_kernel(source, 8, 1, np.zeros(count, "i4"), count, name="k", threads=8)
    assert causes(run) == {("warning", "counter-reset")}
    assert not run.arrays[0].any()


@pytest.mark.parametrize("reader", [0, 15])
def test_a_sub_group_function_holds_up_only_its_own_sub_group(run_snippet, reader):
    text = f"int x = sub_group_reduce_add(a[0]); if (i == {reader}) a[0] = x + 1;"
    run = run_snippet(text, local=16, sub_group_size=8, **C11)
    assert causes(run) == {("error", None)}


@pytest.mark.parametrize("text", UNUSED)
def test_a_lane_that_is_never_used_is_in_no_race(snippet, text):
    snippet(LANES % text)


@pytest.mark.parametrize("text", USED)
def test_a_lane_that_is_used_is(run_snippet, text):
    assert causes(run_snippet(LANES % text)) == {("error", None)}


def test_an_unused_lane_races_if_races_are_strict_and_always_has_bounds(snippet):
    snippet(LANES % UNUSED[0], RACE, strict_races=True)
    snippet("int4 v = vload4(0, a + 61); a[i] = v.x;", "out-of-bounds-read")


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("int x = a[0]; if (!i) a[0] = x + 1; b[i] = x;", "no barrier orders different work-groups"),
        ("b[group] += l + 1;", "use an atomic such as atomic_add"),
        ("local int t; if (!l) t = 0; barrier(L); t = t + l + 1;", "use an atomic such as"),
        ("local int t[9]; t[l] = l; t[8] = 0; barrier(L); t[l] += t[l + 1];", "put a barrier"),
        ("if (l > 5) return;\nbarrier(L);", "not return early"),
        ("void f(int l) { if (l) return; barrier(L); }\n--- f(l);", "not return early"),
        ("int f() { return 6; }\n--- // no return\nif (l < f()) barrier(L);", "move the barrier"),
    ],
)  # fmt: skip
def test_the_cure_fits_the_fault(run_snippet, text, cure):
    (finding,) = run_snippet(text).findings
    assert cure in finding.help


TALLY = """int now = b[1]; if (!l) atomic_add(a + now, 1); if (now < 2) fresh[i] = b[2]; %s
if (!l && atomic_inc(b) == %s) {
    b[2] += a[now];
    b[1] = 1 - now;
}"""


def test_the_races_of_the_last_group_have_one_report_and_one_cure(run_snippet):
    findings = run_snippet(TALLY % ("", "get_num_groups(0) - 1"), threads=1).findings
    (report,) = reports(findings)
    assert len(findings) == 3
    assert "then call barrier(CLK_GLOBAL_MEM_FENCE), and then count itself" in report.first.help
    assert run_snippet(TALLY % ("barrier(G);", "get_num_groups(0) - 1")).findings == []


def test_that_cure_is_not_offered_to_the_first_group(run_snippet):
    findings = run_snippet(TALLY % ("", "0"), threads=1).findings
    assert len(reports(findings)) == len(findings) == 2


def test_a_race_explains_an_unset_value_only_if_its_write_was_meant_to_come_first(snippet):
    snippet("if (i == 15) fresh[0] = 1;\nb[i] = fresh[0];", RACE)
    snippet("b[i] = fresh[0];\nif (i == 15) fresh[0] = 1;", RACE, "uninitialized")
