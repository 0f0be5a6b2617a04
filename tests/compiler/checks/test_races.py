"""The race check, beyond the cases."""

import numpy as np
import pytest
from support.kernels import Buffer, run_kernel

from clscope.executor.launch import BufferArgument

RACE = "data-race"
C11 = "#define FLAG ((global atomic_int *)b)\n#define DEVICE memory_scope_device\n---"
LOCK = "while (atomic_cmpxchg(&b[%s], 0, 1)); mem_fence(G);\nb[9] += 1; %s\nmem_fence(G); atomic_xchg(&b[%s], 0);"
HAND_OVER = """if (i == 0) { a[20] = 5; %s }
if (i == 8) { while (!%s); fresh[0] = a[20]; }"""

RACES = {
    "counter": "b[0] += 1; HERE",
    "different values": "b[group] = l; HERE",
    "between groups only": "b[l] = group; HERE",
    "value rewritten": "if (!i) b[0] = 2;\nb[0] = 1; HERE",
    "read before the same write": "if (!l && !group) fresh[0] = b[0]; HERE\nb[0] = 1;",
    "first reader writes after a wrong fence": "int x = a[group]; HERE\nbarrier(L); if (!l) a[group] = x + 1; HERE",
    "last group writes what all read": "int x = a[0]; HERE\nbarrier(G); if (i == 15) a[0] = x + 1; HERE",
    "first group writes what all read": "int x = a[0]; HERE\nbarrier(G); if (i == 0) a[0] = x + 1; HERE",
    "byte within a word": "if (i == 0) b[0] = 1; HERE\nif (i == 1) ((global char *)b)[3] = 2; HERE",
    "third byte writer": "global char *c = (global char *)b; c[i] = i + 1; HERE\nfresh[i] = c[i ^ 2]; HERE",
    "packed bytes": "global char *c = (global char *)b; c[a[i]] += 1; HERE\nif (i == 5) fresh[0] = c[6]; HERE",
    "rows that overlap": "b[i / n * 3 + i % n] = i; HERE",
    "stride too short": "for (int k = i; k < 64; k += get_global_size(0) - 1) b[k] = i; HERE",
    "overlapping vectors": "vstore4((int4)(i), 0, b + 3 * i); HERE",
    "struct copies": "typedef struct { int x[3]; } S;\n--- S s = {{i, i, i}}; ((global S *)b)[i / 2] = s; HERE",
    "atomic against a store": "local int t; if (!l) t = 0; HERE\natomic_inc(&t); HERE",
    "barrier without flags": "local int t[8]; t[l] = l; HERE\nbarrier(0); b[i] = t[7 - l]; HERE",
    "through a helper": "void put(local int *p, int v) { *p = v; HERE }\n--- local int t; put(&t, l);",
    "builtin output": "frexp((float)(1 << l), b + group); HERE",
    "copy from what is being written": "local int t[8]; t[l] = l; HERE\nevent_t e = async_work_group_copy(b + 8 * group, t, 8, 0); HERE\nwait_group_events(1, &e);",
    "barrier is no wait": "local int t[8]; event_t e = async_work_group_copy(t, a, 8, 0); HERE\nbarrier(L); b[i] = t[l]; HERE\nwait_group_events(1, &e);",
    "flag without a fence": HAND_OVER % ("atomic_xchg(b, 1);", "atomic_or(b, 0)"),
    "flag before the data": "if (i == 0) { mem_fence(G); atomic_xchg(b, 1); a[20] = 5; } HERE\nif (i == 8) { while (!atomic_or(b, 0)); fresh[0] = a[20]; } HERE",
    "fence of the wrong memory": HAND_OVER
    % ("mem_fence(L); atomic_xchg(b, 1);", "atomic_or(b, 0)"),
    "different locks": "if (!l) {" + LOCK % ("group", "HERE", "group") + "}",
}
C11_RACES = {
    "relaxed store": HAND_OVER
    % ("atomic_store_explicit(FLAG, 1, memory_order_relaxed, DEVICE);", "atomic_load(FLAG)"),
    "relaxed load": HAND_OVER
    % ("atomic_store(FLAG, 1);", "atomic_load_explicit(FLAG, memory_order_relaxed, DEVICE)"),
    "narrow scope": HAND_OVER
    % (
        "atomic_store_explicit(FLAG, 1, memory_order_release, memory_scope_work_group);",
        "atomic_load(FLAG)",
    ),
    "collective is no barrier": "local int t[8]; t[l] = l; int s = work_group_reduce_add(l); b[i] = s + t[7 - l];",
}
CLEAN = {
    "bytes in any order": "global char *c = (global char *)b; c[a[i] * 5 % 16] += 1; barrier(G); c[16 + a[i]] += 1;",
    "neighbouring bytes": "global char *c = (global char *)b; c[i] = i; c[i] += 1;",
    "neighbouring local shorts": "local short t[8]; for (int k = 0; k < n; k++) { t[l] = l + k; barrier(L); b[i] += t[7 - l]; barrier(L); }",
    "lanes of one vector": "global int4 *v = (global int4 *)b + i / 4; if (i % 4 == 0) v->x += 1; else if (i % 4 == 1) v->yw += 2; else if (i % 4 == 2) v->z = 3;",
    "fields of one struct": "typedef struct { char p, q; short r; } S;\n--- global S *s = (global S *)b + i / 3; if (i % 3 == 0) s->p++; else if (i % 3 == 1) s->q++; else s->r++;",
    "same value, then read": "local int t; t = n; b[i] = t;",
    "flags in a variable": "local int t[8]; t[l] = l; barrier(n == 4 ? L : 0); b[i] = t[7 - l];",
    "fence, then a local barrier": "b[i] = i; mem_fence(G); barrier(L); fresh[i] = b[i ^ 1];",
    "fence and flag": HAND_OVER % ("mem_fence(G); atomic_xchg(b, 1);", "atomic_or(b, 0)"),
    "first group waits for the last": "if (i == 8) { a[20] = 5; mem_fence(G); atomic_xchg(b, 1); }\nif (i == 0) { while (!atomic_or(b, 0)); fresh[0] = a[20]; }",
    "lock": LOCK % (0, "", 0),
    "local lock": "local int lock, t; if (!l) lock = t = 0; barrier(L); while (atomic_xchg(&lock, 1)); t += l; mem_fence(L); atomic_xchg(&lock, 0); barrier(L); b[i] = t;",
    "last group sums up": "local int last; a[i] = i; mem_fence(G); barrier(L); if (!l) last = atomic_inc(b) == 1; barrier(L); if (last) fresh[l] = a[l] + a[l + 8];",
    "grid barrier": "a[i] = 2 * i; barrier(G); if (!l) { atomic_inc(b); while (atomic_or(b, 0) < 2); } barrier(G); fresh[i] = a[15 - i];",
    "wait without a barrier": "local int t[8]; event_t e = async_work_group_copy(t, a, 8, 0); wait_group_events(1, &e); b[i] = t[7 - l];",
    "double buffering": "local int t[2][8]; event_t e[2]; e[0] = async_work_group_copy(t[0], a, 8, 0);\nfor (int k = 0; k < n; k++) { if (k + 1 < n) e[~k & 1] = async_work_group_copy(t[~k & 1], a + 8 * k, 8, 0); wait_group_events(1, &e[k & 1]); b[i] += t[k & 1][7 - l]; barrier(L); }",
}
C11_CLEAN = {
    "sequential": HAND_OVER % ("atomic_store(FLAG, 1);", "atomic_load(FLAG)"),
    "fences around relaxed": "if (i == 0) { a[20] = 5; atomic_work_item_fence(G, memory_order_release, DEVICE); atomic_store_explicit(FLAG, 1, memory_order_relaxed, DEVICE); }\nif (i == 8) { while (!atomic_load_explicit(FLAG, memory_order_relaxed, DEVICE)); atomic_work_item_fence(G, memory_order_acquire, DEVICE); fresh[0] = a[20]; }",
    "chain of three": "if (i == 0) { a[20] = 5; atomic_store(FLAG, 1); }\nif (i == 1) { while (!atomic_load(FLAG)); atomic_store(FLAG + 1, 1); }\nif (i == 8) { while (!atomic_load(FLAG + 1)); fresh[0] = a[20]; }",
    "atomic load beside plain loads": "fresh[i] = l & 1 ? atomic_load(FLAG) : b[0]; b[1 + i] = 1;",
    "sub-group barrier": "local int t[8]; t[l] = l; sub_group_barrier(L); b[i] = t[7 - l];",
}


@pytest.mark.parametrize("name", RACES)
def test_race(snippet, name):
    snippet(RACES[name], RACE, threads=1)
    snippet(RACES[name], RACE, threads=2)


@pytest.mark.parametrize("name", C11_RACES)
def test_race_with_c11_atomics(snippet, name):
    snippet(C11 + C11_RACES[name], RACE, options="-cl-std=CL2.0")


@pytest.mark.parametrize("name", CLEAN)
def test_no_race(snippet, name):
    waits_for_a_later_group = name in ("grid barrier", "first group waits for the last")
    for threads in (1, 2):
        snippet(
            CLEAN[name], threads=threads, **({"debug": False} if waits_for_a_later_group else {})
        )


@pytest.mark.parametrize("name", C11_CLEAN)
def test_no_race_with_c11_atomics(snippet, name):
    snippet(C11 + C11_CLEAN[name], options="-cl-std=CL2.0")


@pytest.mark.parametrize("specialise", ["never", "always"])
@pytest.mark.parametrize("who", ["true", "i % 8 == 0", "i % 8 > 5"])
def test_a_store_among_equal_ones_is_one_race_wherever_it_falls(specialise, who):
    source = f"""kernel void k(global int *b, int odd_one) {{ int i = get_global_id(0);
        if (i == odd_one) b[0] = 2;
        if ({who}) b[0] = 1; }}"""
    for item in range(16):  # One thread runs the work-items in order.
        found = run_kernel(source, 16, 8, np.zeros(1, "i4"), item, threads=1, specialise=specialise)
        assert found.kinds == [RACE], item


def test_stores_that_do_differ_are_reported_beside_a_third(snippet):
    snippet("if (i == 8) b[0] = -1; HERE\nb[0] = i + 1; HERE", RACE, RACE, threads=1)


def test_equal_values_race_only_if_asked(snippet):
    snippet("b[0] = 1;")
    snippet("b[0] = 1; HERE", RACE, uniform_writes=True)


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("local int t[8]; t[l] = l; b[i] = t[7 - l];", "put a barrier(CLK_LOCAL_MEM_FENCE)"),
        ("a[i] = l; barrier(L); b[i] = a[i ^ 1];", "add CLK_GLOBAL_MEM_FENCE"),
        ("a[i] = l; barrier(G); b[i] = a[i ^ 8];", "different work-groups"),
    ],
)
def test_a_report_names_the_cure(snippet, text, cure):
    assert cure in snippet(text, RACE).findings[0].help


@pytest.mark.parametrize("specialise", ["never", "always"])
def test_two_arguments_that_are_one_buffer(specialise):
    source = "kernel void k(global int *out, global const int *in, int d) { int i = get_global_id(0); out[i] = in[i + d] + 1; }"
    both = Buffer(np.arange(17, dtype="i4"))
    assert run_kernel(source, 16, 8, both, both, 0, specialise=specialise).findings == []
    (finding,) = run_kernel(source, 16, 8, both, both, 1, specialise=specialise).findings
    assert "same memory" in finding.notes[0]


def test_threads_that_store_the_same_value_at_once_never_seem_to_race():
    source = "kernel void k(global int *flags) { for (int k = 0; k < 4096; k++) flags[k] = k + 1; }"
    for _ in range(20):
        assert run_kernel(source, 8, 1, np.zeros(4096, "i4"), threads=4).findings == []


@pytest.mark.parametrize(
    ("gap", "kinds"), [(0, ["aliased-arguments"]), (128, ["aliased-arguments", RACE]), (256, [])]
)
def test_sub_buffers_race_where_they_overlap(gap, kinds):
    source = "kernel void k(global int *out, global int *in) { int i = get_global_id(0); out[i] = in[i] + 1; }"
    whole = Buffer(np.arange(128, dtype="i4"))
    parts = (BufferArgument(whole.storage, offset, 256) for offset in (gap, 0))
    assert run_kernel(source, 64, 8, *parts, specialise="always").kinds == kinds
