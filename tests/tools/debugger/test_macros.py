"""Macros are expanded as they are defined at the line of the stop."""

import sys

import pytest
from support import check
from support.debugging import debug, stop, value

HEADER = "#define SCALE 3\n#define SCALED(x) ((x) * SCALE)\n"
FIRST = """\
#include "scale.h"
#define BLOCK 4
#define IDX(i, j) \\
    ((i) * BLOCK + (j))
#define STEP 1
int helper(int n) {
    return n + STEP;
}
#undef STEP
"""
SECOND = """\
#define STEP 2
#define NOTE "a \\"quoted\\" text\\n"
kernel void fill(global int *data) {
    int i = get_global_id(0), j = 2;
    data[i] = helper(IDX(i, j)) + STEP;
}
#define LATER 1
"""
HOST = """\
import os, sys
import pyopencl as cl

context = cl.create_some_context(False)
devices, options = context.devices, ["-DWIDTH=7", "-DWIDTH=8", "-DTWICE(x)=(2*(x))", "-w"]
first, second = open("first.cl").read(), open("second.cl").read()
if sys.argv[1] == "linked":
    parts = first, "#define BLOCK 5\\n#define IDX(i, j) 0\\nint helper(int);\\n" + second
    objects = [cl.Program(context, part).compile(options) for part in parts]
    program = cl.link_program(context, objects)
elif sys.argv[1] == "renumbered":
    text = "\\n" * 20 + "#define PREFIX 9\\n#line 1\\nkernel void fill(global int *p) { *p = 1; }"
    program = cl.Program(context, text.replace("*p = 1", "p[0] = 2")).build()
elif os.path.exists("stored"):
    program = cl.Program(context, devices, [open("stored", "rb").read()]).build()
else:
    program = cl.Program(context, "#define PREFIX 9\\n" + first + second).build(options)
    if sys.argv[1] == "stored":
        open("stored", "wb").write(program.binaries[0])
queue = cl.CommandQueue(context)
program.fill(queue, (4,), (4,), cl.Buffer(context, cl.mem_flags.READ_WRITE, 16))
queue.finish()
"""


@pytest.fixture
def program(tmp_path, monkeypatch):
    files = {"scale.h": HEADER, "first.cl": FIRST, "second.cl": SECOND, "host.py": HOST}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    return lambda how: [sys.executable, "host.py", how]


def test_macros_of_the_source_its_headers_and_the_options(program):
    expected = {
        "BLOCK": "4",
        "IDX(i, j)": "14",
        "SCALED(j)": "6",
        "TWICE(WIDTH)": "16",
        "IDX(get_global_id(0), 0)": "12",
        "PREFIX": "9",
        "STEP": "2",
        "NOTE": r'"a \"quoted\" text\n"',
        "INT_MAX": "2147483647",
    }
    _, stopped, *printed, later, where, option, expanded, each, _, earlier = debug(
        program("joined"),
        *("break second.cl:5 if IDX(i, 0) == 12", "run", *(f"print {e}" for e in expected)),
        *("print LATER", "info macro SCALE", "info macro WIDTH", "macro expand IDX(a, SCALE)"),
        *("cl print IDX(i, 1)", "step", "print STEP"),
    )
    assert stop(stopped) == (5, 3)
    assert dict(zip(expected, map(value, printed), strict=True)) == expected
    assert 'No symbol "LATER"' in later and value(earlier) == "1"
    assert "scale.h:1\n" in where and "first.cl:1\n" in where and "#define SCALE 3" in where
    assert "-DWIDTH=8" in option
    assert "expands to: ((a) * 4 + (3))" in expanded
    assert "(3)         13" in each


def test_each_part_of_a_linked_program_has_its_own(program):
    _, _, outer, _, inner = debug(
        program("linked"), "break second.cl:5", "run", "print BLOCK", "step", "print BLOCK"
    )
    assert (value(outer), value(inner)) == ("5", "4")


def test_a_macro_stays_in_force_after_the_lines_are_renumbered(program):
    _, printed = debug(program("renumbered"), "start", "print PREFIX")
    assert value(printed) == "9"


def test_a_check_stores_no_macros_and_its_binary_gets_them_under_the_debugger(program, tmp_path):
    assert check(*program("stored")).returncode == 0
    assert b"DIMacro" not in (tmp_path / "stored").read_bytes()
    _, printed = debug(program("stored"), "start", "print SCALED(BLOCK)")
    assert value(printed) == "12"
