"""Structs, unions and words of which only a part is initialized, from launch to launch."""

import numpy as np
import pytest
from support.kernels import FORMS, Buffer, run_kernel

every_form = pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
UNSET = ["uninitialized"]

TYPES = {
    "a field named pad": "typedef struct { int first; int pad; } S;\n#define SECOND pad\n",
    "in a large struct": "typedef struct { int first; int pad[63]; } S;\n#define SECOND pad[0]\n",
    "a union": "typedef union { int first; int both[2]; } S;\n#define SECOND both[1]\n",
}
KERNELS = """
void put(global S *to, S *from) { *to = *from; }
kernel void store(global S *out) { S s; s.first = 1; out[0] = s; }
kernel void store_by_helper(global S *out) { S s; s.first = 1; put(out, &s); }
kernel void move(global S *in, global S *out) { *out = *in; }
kernel void use_first(global S *in) { if (in->first > 1) in->first = 0; }
kernel void use_second(global S *in) { if (in->SECOND > 1) in->first = 0; }
kernel void store_and_use(global S *out, global S *in) {
    S s; s.first = 1; out[0] = s; if (in->SECOND > 1) in->first = 0; }"""


@every_form
@pytest.mark.parametrize("store", ["store", "store_by_helper"])
@pytest.mark.parametrize("type", TYPES)
def test_bytes_that_a_copy_excuses_stay_uninitialized(type, store, form):
    def kinds(name, *buffers):
        return run_kernel(TYPES[type] + KERNELS, 1, 1, *buffers, name=name, **form).kinds

    first, second, third = (Buffer(np.zeros(64, "i4")) for _ in range(3))
    assert kinds(store, first) == kinds("move", first, second) == kinds("use_first", second) == []
    assert kinds("use_second", first) == kinds("use_second", second) == UNSET
    assert kinds("store_and_use", third, third) == UNSET


@every_form
def test_true_padding_may_be_moved_as_words(form):
    source = """typedef struct { char c; int i; } S;
        kernel void store(global S *out, int n) { S s; s.c = 1; if (n) s.i = 2; out[0] = s; }
        kernel void move(global long *p) { p[1] = p[0]; }"""
    buffer = Buffer(4)
    assert run_kernel(source, 1, 1, buffer, 1, name="store", **form).kinds == []
    assert run_kernel(source, 1, 1, buffer, name="move", **form).kinds == []


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("union { char c; int w; } u; u.c = 1; b[i] = u.w; HERE", UNSET),
        ("union { char c; int w; } u; u.c = 1; b[i] = u.w & 255;", []),
        ("struct { int k; union { char c; int w; }; } s; s.k = s.c = 1; b[i] = s.w; HERE", UNSET),
        (
            "union { struct { char c; int k; } s; char all[8]; } u; u.s.c = u.s.k = 1;"
            "b[i] = u.all[2]; HERE",
            UNSET,
        ),
    ],
)
def test_each_byte_of_a_union_is_followed(snippet, text, kinds):
    snippet(text, *kinds)


EITHER = "if (l & 1) atomic_or({0}, 1 << l); else atomic_and({0}, ~(1 << l));"


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        (f"local int w; {EITHER.format('&w')} barrier(L); b[i] = w & 255;", []),
        (f"local int w; {EITHER.format('&w')} barrier(L); b[i] = w & 256; HERE", UNSET),
        (f"{EITHER.format('fresh + group')} barrier(G); b[i] = fresh[group] & 255;", []),
        (f"{EITHER.format('fresh + group')} barrier(G); b[i] = fresh[group]; HERE", UNSET),
        ("atomic_and(fresh + i, 0); b[i] = fresh[i];", []),
        ("atomic_or(fresh, 1 << l); HERE", UNSET),
        ("local int w; atomic_or(&w, 1 << l); barrier(L); b[i] = w; HERE", UNSET),
        ("local int w; int u; atomic_and(&w, 0); barrier(L); atomic_or(&w, u); barrier(L); b[i] = w; HERE", UNSET),
        ("int u; atomic_and(fresh + i, 0); atomic_or(fresh + i, u); HERE", UNSET),
    ],
)  # fmt: skip
def test_atomics_set_the_bits_that_they_decide(snippet, text, kinds):
    snippet(text, *kinds)


def test_bits_of_one_word_that_many_threads_set():
    source = """kernel void set(global uint *w) { uint g = get_group_id(0), bit = 1u << g % 32;
            atomic_and(w + g / 32, ~bit); if (g & 1) atomic_or(w + g / 32, bit); }
        kernel void use(global uint *w) { w[get_global_id(0)] += 1; }"""
    words = Buffer(4096, "u4")
    assert run_kernel(source, 32 * 4096, 1, words, name="set", threads=4).kinds == []
    run = run_kernel(source, 4096, 1, words, name="use")
    assert (run.kinds, set(run.arrays[0])) == ([], {0xAAAAAAAB})
