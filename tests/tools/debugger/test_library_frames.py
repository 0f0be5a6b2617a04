"""The headers of SYCL stay out of the way. OpenCL C in a folder of that name stands for them."""

import re
import sys

import pytest
from support.debugging import debug, stop, value

HEADER = """\
int own(int n);
int position(void) {
    return get_global_id(0);
}
void put(global int *p, int at) {
    p[at] = 1;
}
int call_back(int n) {
    return own(n) + 1;
}
"""
KERNEL = """\
#include <sycl/library.h>
typedef struct { int a, b; } Pair;
int own(int n) {
    return n * 2;
}
int first(int extra, Pair pair) {
    return pair.a + extra;
}
kernel void k(global int *p) {
    int i = position();
    int j = call_back(i);
    int sum = first(7, (Pair){i, j});
    put(p, sum);
}
"""
HOST = """\
import os, pyopencl as cl
context = cl.create_some_context(False)
program = cl.Program(context, open("k.cl").read()).build(["-I", os.path.abspath("include")])
queue = cl.CommandQueue(context)
program.k(queue, (1,), None, cl.Buffer(context, cl.mem_flags.READ_WRITE, 4))
queue.finish()
"""


@pytest.fixture
def session(tmp_path):
    (tmp_path / "include" / "sycl").mkdir(parents=True)
    for name, text in {"include/sycl/library.h": HEADER, "k.cl": KERNEL, "host.py": HOST}.items():
        (tmp_path / name).write_text(text)
    return lambda *commands: debug([sys.executable, "host.py"], *commands, cwd=tmp_path)


def places(backtrace):
    return re.findall(r"[\w.]+:\d+$", backtrace, re.MULTILINE)


def test_step_passes_over_a_header_and_a_finding_in_one_stops_at_the_call(session):
    _, stepped, found, backtrace = session("start", "step", "continue", "backtrace")
    assert stop(stepped) == (11, 0)
    assert "error[out-of-bounds-write]" in found and places(backtrace) == ["k.cl:13"]


def test_a_header_between_two_of_the_users_frames_is_folded(session):
    *_, folded, whole = session("break own", "run", "backtrace", "backtrace -no-filters")
    assert places(folded) == ["k.cl:4", "k.cl:11"]
    assert places(whole) == ["k.cl:4", "library.h:9", "k.cl:11"]


def test_parameters_are_set_beside_a_struct_that_is_passed_by_value(session):
    *_, extra = session("break first", "run", "print extra")
    assert value(extra) == "7"
