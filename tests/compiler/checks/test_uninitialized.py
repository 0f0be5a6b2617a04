"""The check for uninitialized values, beyond the cases."""

import pytest
from support.kernels import Buffer, run_kernel

UNSET = "uninitialized"
PAIR = "typedef struct { int x, y; } Pair;\n"

# Each with the variable that the report must name.
FAULTS = {
    "one path only": ("int x; if (l) x = 1;\nb[i] = x; HERE", "x"),
    "through a copy": ("int x, y = 1; y += x;\nb[i] = y; HERE", "x"),
    "one of two": ("int x, y; if (n) x = 1; if (!n) y = 1;\nb[i] = x + y; HERE", "y"),
    "through local memory": (
        "local int t[8]; int x; t[l] = x; barrier(L);\nb[i] = t[7 - l]; HERE",
        "x",
    ),
    "through a private array": (
        "int t[4] = {0}; t[l & 3] = fresh[i];\nif (t[a[l] & 3]) b[i] = 1; HERE",
        "fresh",
    ),
    "through a struct copy": (
        PAIR + "--- Pair p, q[2]; p.x = 1; q[0] = q[1] = p;\nb[i] = q[l & 1].y; HERE",
        "p",
    ),
    "through a call": (
        "int twice(int v) { return 2 * v; }\n--- int x;\nb[i] = twice(x); HERE",
        "x",
    ),
    "out-parameter not set": (
        "void f(int *p, int k) { if (k) *p = 1; }\n--- int x; f(&x, l);\nb[i] = x; HERE",
        "x",
    ),
    "missing return": (
        "int f(int k) { if (k) return 1; }\n--- b[i] = f(l); HERE",
        "the value that `f` returns",
    ),
    "each iteration anew": (
        "for (int k = 0; k < n; k++) { int x; if (!k) x = 1;\nb[i] += x; HERE }",
        "x",
    ),
    "array anew": (
        "for (int k = 0; k < n; k++) { int t[2]; if (!k) t[l & 1] = 1;\nb[i] += t[l & 1]; HERE }",
        "t",
    ),
    "builtin": ("float x;\nb[i] = sqrt(x) + clamp(x, 0.0f, 1.0f); HERE", "x"),
    "lane": ("int4 v; v.xyz = 1;\nb[i] = v.w; HERE", "v"),
    "vector store": ("int4 v; v.xyz = 1;\n((global int4 *)b)[i] = v; HERE", "v"),
    "dot product": ("float4 v; v.xyz = 1;\nb[i] = dot(v, v); HERE", "v"),
    "chosen by select": ("int2 v; v.x = 1;\nb[i] = select((int2)(0), v, (int2)(-n)).y; HERE", "v"),
    "field stored": (PAIR + "--- Pair p; p.x = 1;\n((global Pair *)b)[i] = p; HERE", "p"),
    "switch": ("int x;\nswitch (x) { case 1: b[i] = 1; } HERE", "x"),
    "pointer": ("global int *p;\n*p = 1; HERE", "p"),
    "divisor": ("int x;\nb[i] = 8 / x; HERE", "x"),
    "global atomic": ("atomic_inc(fresh); HERE", "fresh"),
    "bits left by a shift": (
        "((global char *)fresh)[4 * i] = 1;\nb[i] = fresh[i] >> 4; HERE",
        "fresh",
    ),
    "local of another group": ("local int t; if (!i) t = 1; barrier(L);\nb[i] = t; HERE", "t"),
    "async copy out": (
        "local int t[8]; event_t e = async_work_group_copy(b + 8 * group, t, 8, 0); HERE\nwait_group_events(1, &e);",
        "t",
    ),
    "async copy in": (
        "local int t[8]; event_t e = async_work_group_copy(t, fresh, 8, 0); wait_group_events(1, &e);\nb[i] = t[l]; HERE",
        "fresh",
    ),
    "used twice": ("int x;\nif (x) a[i] = 1; HERE\nb[i] = x;", "x"),
    "large struct": (
        "typedef struct { int t[40]; } S;\n--- S s; for (int k = 0; k < 39; k++) s.t[k] = k; S u = s;\nif (!i) *(global S *)b = u; HERE",
        "s",
    ),
}

CLEAN = {
    "copied but not used": "int x, y = x, t[2]; t[l & 1] = y + fresh[i]; b[i] = 1;",
    "not chosen": "int x; b[i] = n ? 1 : x; a[i] = select(x, 1, n) + bitselect(x, 1, -1);",
    "masked": "int x; b[i] = (x & 0) + (x | -1) + ((x << 8) & 0xFF) + ((x * 256) & 0xFF);",
    "low byte alone": "uint x; *(uchar *)&x = 1; b[i] = x % 256 + convert_uchar(x) + (rotate(x, 8u) >> 8 & 255) + (x << 24) / 4096;",
    "bit by bit": "uint x; x &= ~1u; x |= 2; if (x & 3) b[i] = x & 3; if (x != 0) a[i] = 1;",
    "other lanes": "float4 v; v.xy = 1; v = sqrt(v * v + 1.0f); b[i] = convert_int4(fmin(v, 2.0f)).y + length(v.xy);",
    "shuffled away": "int4 v; v.x = 1; b[i] = shuffle(v, (uint2)(n - 4)).y;",
    "division of other lanes": "int4 v; v.x = 1; b[i] = (8 / v).x;",
    "decided by one lane": "int2 v; v.x = -1; if (any(v)) b[i] = 1;",
    "cross product": "float4 v; v.xyz = 1; b[i] = cross(v, v).x;",
    "padding through a pointer": "typedef struct { char c; float3 v; short s[3]; } S;\nvoid put(global S *to, S *from) { *to = *from; }\n--- S s; s.c = 1; s.v = 1; s.s[0] = s.s[1] = s.s[2] = 1; if (i < 4) put((global S *)b + i, &s);",
    "padding within global memory": "typedef struct { char c; int x; } S;\n--- global S *s = (global S *)fresh; s[i].c = 1; s[i].x = 2; s[i + 16] = s[i];",
    "padding in a nested array": "typedef struct { char c; int x; } S; typedef struct { S s[2]; } T;\n--- T t; for (int k = 0; k < 2; k++) t.s[k].c = t.s[k].x = 1; ((global T *)b)[i] = t;",
    "small member of a union": "typedef union { char c; long x; } U;\n--- U u; u.c = 1; ((global U *)b)[i] = u;",
    "set by an exchange": "atomic_xchg(&fresh[i], 1); b[i] = fresh[i];",
    "partly initialised array": "int t[8] = {1}; b[i] = t[l];",
    "three lanes by async copy": "local float3 t[8]; t[l] = 1; barrier(L); event_t e = async_work_group_copy((global float3 *)b + 8 * group, t, 8, 0); wait_group_events(1, &e);",
    "struct by value": PAIR
    + "int first(Pair p) { return p.x; }\n--- Pair p; p.x = 1; b[i] = first(p);",
}


@pytest.mark.parametrize("name", FAULTS)
def test_use_is_reported_with_its_origin(snippet, name):
    text, origin = FAULTS[name]
    assert snippet(text, UNSET).findings[0].details["origin"] == origin


@pytest.mark.parametrize("name", CLEAN)
def test_no_alarm(snippet, name):
    snippet(CLEAN[name])


def test_what_one_launch_sets_the_next_may_use():
    source = """kernel void set(global int *p) { p[get_global_id(0)] = 1; }
    kernel void use(global int *p) { p[get_global_id(0)] += 1; }"""
    buffer = Buffer(8)
    run_kernel(source, 7, 1, buffer, name="set")
    assert run_kernel(source, 7, 1, buffer, name="use").findings == []
    (finding,) = run_kernel(source, 8, 1, buffer, name="use").findings
    assert "p[7]" in finding.label
    assert buffer.storage.initialized


def test_what_an_unchecked_launch_may_write_counts_as_initialized():
    buffer = Buffer(8)
    run_kernel("kernel void k(global int *p) { p[0] = 1; }", 1, 1, buffer, kernels=("other",))
    assert buffer.storage.initialized
