"""The memory check, beyond the cases."""

import numpy as np
import pytest
from support.kernels import Buffer, run_kernel

from clscope.executor.launch import BufferArgument

READ, WRITE = "out-of-bounds-read", "out-of-bounds-write"
VIEW = "typedef struct { global int *p; int n; } View;\n---"

FAULTS = {
    "constant table": ("constant int t[3] = {1, 2, 3};\n--- b[i] = t[l]; HERE", READ),
    "string": ('constant char *s = "ab"; b[i] = s[l]; HERE', READ),
    "scalar as array": ("int x = 1; int *p = &x; b[i] = p[l]; HERE", READ),
    "private through helper": (
        "void f(int *p, int k) { p[k] = 1; HERE }\n--- int t[4]; f(t, l);",
        WRITE,
    ),
    "one of two arrays": (
        "int s[2] = {0}, t[8] = {0}; int *p = l & 1 ? s : t; b[i] = p[l]; HERE",
        READ,
    ),
    "walking pointer": (
        "global int *p = a; int s = 0;\nfor (int k = 0; k < 17 * n; k++) s += *p++; HERE\nb[i] = s;",
        READ,
    ),
    "pointer from memory": (
        VIEW + "View v[2] = {{a, 1}, {b, 1}}; fresh[i] = v[l & 1].p[60 + l]; HERE",
        READ,
    ),
    "out-of-bounds pointer from memory": (
        VIEW + "View v[2] = {{a + 5000, 1}, {a, 1}}; b[i] = *v[l & 1].p; HERE",
        READ,
    ),
    "private pointer from memory": (
        "int s[2] = {0}, t[2] = {0}; int *p[2] = {s, t}; b[i] = p[l & 1][l]; HERE",
        READ,
    ),
    "pointer from an integer": ("b[i] = *(global int *)((ulong)a + 20 * i); HERE", READ),
    "made-up address": ("*(global int *)(ulong)(0x123450000 + 4 * i) = 1; HERE", WRITE),
    "returned pointer": (
        "global int *at(global int *p, int k) { return p + k; }\n--- *at(b, 60 + i) = 1; HERE",
        WRITE,
    ),
    "struct copy": (
        "typedef struct { int x[10]; } S;\n--- S s = ((global S *)a)[i]; HERE\nb[i] = s.x[1];",
        READ,
    ),
    "array in a private struct": (
        "struct { int t[2]; int u[8]; } s = {0}; b[i] = s.t[l]; HERE",
        READ,
    ),
    "last array in a struct": (
        "typedef struct { int u; int t[3]; } S;\n--- b[i] = ((global S *)a)[1].t[l]; HERE",
        READ,
    ),
    "atomic in a row": (
        "local int t[4][4]; if (!l) for (int k = 0; k < 16; k++) t[k / 4][k % 4] = 0; barrier(L);\natomic_inc(&t[0][l]); HERE",
        WRITE,
    ),
    "row of vectors": ("int2 t[4][2] = {0}; b[i] = t[0][l].y; HERE", READ),
    "middle of three": ("int t[4][2][2] = {0}; b[i] = t[0][l & 3][0]; HERE", READ),
    "output of a builtin": ("fract(1.5f, (global float *)b + 60 + i); HERE", WRITE),
    "half load": ("b[i] = vload_half4(3 * i, (global half *)a).x; HERE", READ),
    "half store": ("vstore_half(1.0f, 120 + i, (global half *)b); HERE", WRITE),
    "index above 2^32": ("b[i] = a[(1L << 36) * (i == 3)]; HERE", READ),
    "strided copy": (
        "local int t[8]; event_t e = async_work_group_strided_copy(t, a, 8, 10, 0); HERE\nwait_group_events(1, &e); b[i] = t[l];",
        READ,
    ),
    "copy too long for local": (
        "local int t[4]; event_t e = async_work_group_copy(t, a, 8, 0); HERE\nwait_group_events(1, &e);",
        WRITE,
    ),
    "null variable": ("global int *p = 0; if (i) p = a; b[i] = *p; HERE", "null-access"),
    "misaligned local": (
        "local int t[8]; *(local int *)((local char *)t + 2) = 1; HERE",
        "misaligned-access",
    ),
    "misaligned struct": (
        "typedef struct { long x, y; } S;\n--- S s = *(global S *)(a + 1); HERE\nb[i] = s.x;",
        "misaligned-access",
    ),
    "misaligned atomic": (
        "atomic_inc((global int *)((global char *)b + 1)); HERE",
        "misaligned-access",
    ),
    "remainder": ("b[i] = 7 % a[i]; HERE", "division-by-zero"),
    "vector lane": ("b[i] = ((int2)(4, 4) / (int2)(1, a[i])).x; HERE", "division-by-zero"),
    "unsigned long": ("b[i] = 7UL / (ulong)a[i]; HERE", "division-by-zero"),
    "no division after a skipped read": ("int d = a[60 + i]; HERE\nb[i] = 100 / d;", READ),
    "no bad index after a skipped read": ("int k = a[60 + i]; HERE\nb[i] = a[k - 1];", READ),
    "no race after a skipped read": ("int k = a[60 + i]; HERE\nb[k] = i;", READ),
    "no uninitialized value after a skipped write": (
        "int t[4]; t[4 + l] = 1; HERE\nb[i] = t[0];",
        WRITE,
    ),
}

CLEAN = {
    "one-based indexing": VIEW
    + "View v[2] = {{a - 1, 1}, {a - 1000, 1}}; b[i] = v[0].p[1] + v[n & 1 ^ 1].p[1000];",
    "struct with a tail": "typedef struct { int n; int t[1]; } S;\n--- b[i] = ((global S *)a)->t[l];",
    "flat walk of rows": "int t[2][4] = {0}; int *p = &t[0][0]; b[i] = p[l];",
    "address of the end": "int t[2][4] = {0}; int *end = &t[1][4]; b[i] = end[-1] + *(&t[0][4] - 1);",
    "swapped pointers": "global int *p = a, *q = b; for (int k = 0; k < n; k++) { q[i] = p[i]; global int *t = p; p = q; q = t; }",
    "pointers swapped as integers": "ulong p = (ulong)a, q = (ulong)b; p ^= q; q ^= p; p ^= q; ((global int *)p)[i] = ((global int *)q)[i];",
    "distance between buffers": "b[i] = *(global int *)((ulong)b + ((ulong)a - (ulong)b));",
    "union": "union { int4 v; char c[16]; } u; u.v = i; b[i] = u.c[l + 8];",
    "least int by -1": "b[i] = (INT_MIN + a[0]) / (a[0] - 1) + (INT_MIN + a[0]) % (a[0] - 1);",
    "lanes by pointer": "float4 v = i; b[i] = ((float *)&v)[l & 3];",
    "own names for libm's": "float expf(float x) { return 2; }\nvoid memcpy(int *p) { *p = 1; }\n--- int x; memcpy(&x); b[i] = expf(1) + tan(0.0f) + x;",
    "kernel called as a function": "kernel void other(global int *p) { p[get_global_id(0)] = 1; }\n--- other(b);",
    "goto into a loop": "int k = 0; if (l & 1) goto inside; while (k < n) { k++; inside: k++; } b[i] = k;",
    "switch": "switch (l) { int t; case 0: case 1: t = 1; b[i] = t; break; case 2: return; default: b[i] = 2; }",
    "large private array": "int t[262144]; for (int k = 0; k < 262144; k++) t[k] = k; barrier(L); b[i] = t[a[i] * 1000];",
}


@pytest.mark.parametrize("name", FAULTS)
def test_fault(snippet, name):
    snippet(*FAULTS[name])


@pytest.mark.parametrize("name", CLEAN)
def test_no_fault(snippet, name):
    snippet(CLEAN[name])


def test_a_report_has_the_index_the_count_and_the_lowest_work_item(snippet):
    (finding,) = snippet("b[i] = a[5 * i]; HERE", READ, threads=2).findings
    assert finding.label == "a[65], but `a` holds 64 int"
    assert (finding.count, finding.work_item.global_id, finding.object.argument) == (3, (13,), 0)


def test_a_faulty_write_changes_nothing(snippet):
    run = snippet("struct { int t[2]; int u; } s = {0}; s.t[n / 2] = 7; b[i] = s.u + 1;", WRITE)
    assert set(run.arrays[1][:16]) == {1}


def test_independent_faults_are_all_reported(snippet):
    text = "int x = a[60 + i]; HERE\nfresh[60 + i] = x; HERE\nb[0] = i; HERE\nint u; if (u) b[1] = 1; HERE"
    snippet(text, READ, WRITE, "data-race", "uninitialized")


def test_a_released_buffer_is_not_touched():
    buffer = Buffer(np.ones(4, "i4"))
    released = BufferArgument(buffer.storage, 0, 16, released_at=tuple)
    run = run_kernel("kernel void k(global int *p) { p[0] = 2; }", 1, 1, released)
    assert run.kinds == ["use-after-release"]
    assert buffer.array[0] == 1


def test_a_struct_argument_has_bounds_and_is_each_work_items_own():
    source = """typedef struct { int t[4]; } S;
    kernel void k(global int *out, S s) { int i = get_global_id(0); s.t[0] += i; out[i] = s.t[0] + s.t[i]; }"""
    run = run_kernel(source, 5, 5, Buffer(5), np.arange(4, dtype="i4").tobytes())
    assert run.kinds == [READ]
    assert run.arrays[0].tolist() == [0, 2, 4, 6, 4]


def test_program_scope_variables_have_bounds(snippet):
    text = "global int t[8]; global int *global p = t;\n--- if (!group) p[l + 1] = 1; HERE"
    snippet(text, WRITE, options="-cl-std=CL2.0")


def test_an_unchecked_kernel_that_crashes_is_reported_with_its_line():
    run = run_kernel(
        "kernel void k(global int *p) {\np[(1L << 44) + get_global_id(0)] = 1; }",
        1,
        1,
        Buffer(1),
        checks=(),
    )
    assert (run.kinds, run.lines, run.completed) == (["crash"], {2}, False)


def test_a_trap_ends_the_launch(snippet):
    assert not snippet("if (i == 3) __builtin_trap(); HERE", "crash").completed
