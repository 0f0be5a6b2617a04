"""A report names the user's own line, however deep in a library the call was made."""

import json
import re
import subprocess
import sys
from dataclasses import replace

import pytest
from support import build_c_host, check, clscope, needs
from support.debugging import debug

import clscope as api

DEPTH = 40

PYTHON_LIBRARY = """\
import ctypes, pyopencl as cl
context = cl.create_some_context(False)
def overrun():
    data = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
    program = cl.Program(context, "kernel void k(global int *p) { p[1] = 0; }").build()
    program.k(cl.CommandQueue(context), (1,), None, data).wait()
def bad_call():
    try:
        cl.Buffer(context, cl.mem_flags.READ_WRITE, 0)
    except cl.Error:
        pass
def released():
    data = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
    handle = data.int_ptr
    data.release()
    ctypes.CDLL("libOpenCL.so.1").clRetainMemObject(ctypes.c_void_p(handle))
def nested(depth, work):
    return nested(depth - 1, work) if depth else work()
"""
PYTHON_HOST = f"""\
import deep
deep.nested({DEPTH}, deep.overrun)
deep.nested({DEPTH}, deep.bad_call)
deep.nested({DEPTH}, deep.bad_call)
"""
C_LIBRARY = """\
#include <CL/cl.h>
void nested(int depth) {
    if (depth) nested(depth - 1);
    else clCreateBuffer(clCreateContextFromType(0, CL_DEVICE_TYPE_ALL, 0, 0, 0), 0, 0, 0, 0);
}
"""


def test_a_python_line_is_found_beyond_a_deep_library(tmp_path):
    packages = tmp_path / "env" / "site-packages"
    packages.mkdir(parents=True)
    (packages / "deep.py").write_text(PYTHON_LIBRARY)
    (tmp_path / "app.py").write_text(
        f"import sys; sys.path.append({str(packages)!r}); " + PYTHON_HOST
    )
    flags = ["--sarif", "out.sarif", "--html", "out.html"]
    run = check(sys.executable, "app.py", cwd=tmp_path, flags=flags)
    for text in (run.stderr, (tmp_path / "out.html").read_text()):
        assert "created at env/site-packages/deep.py:4, reached from app.py:2" in text
        assert "launched at env/site-packages/deep.py:6, reached from app.py:2" in text
        assert "reached from here" in text and "also called from app.py:4" in text
    assert "--> env/site-packages/deep.py:9" in run.stderr and "::: app.py:3" in run.stderr
    _, call = json.loads((tmp_path / "out.sarif").read_text())["runs"][0]["results"]
    place = call["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("app.py", 3)

    # A baseline whose stacks stop before the user's frame still matches.
    (tmp_path / "now.json").write_text(json.dumps(run.saved))
    results = api.load(tmp_path / "now.json")
    cut = [replace(each, stack=each.stack[:8]) for each in results.findings[:2]]
    api.save(replace(results, findings=tuple(cut)), tmp_path / "old.json")
    api.save(replace(results, findings=results.findings[:2]), tmp_path / "now.json")
    compared = clscope("report", "now.json", "--baseline", "old.json", cwd=tmp_path)
    assert "0 new, 2 unchanged, 0 fixed" in compared.stdout


def test_notes_and_gdb_name_both_lines_of_a_creation(tmp_path):
    (tmp_path / "site-packages").mkdir()
    (tmp_path / "site-packages" / "deep.py").write_text(PYTHON_LIBRARY)
    calls = "import deep\ndeep.overrun()\ndeep.released()\n"
    (tmp_path / "app.py").write_text(f"import sys; sys.path.append('site-packages'); {calls}")
    run = check(sys.executable, "app.py", cwd=tmp_path)
    assert "it was created at deep.py:13, reached from app.py:3" in run.stderr
    _, described = debug([sys.executable, "app.py"], "run", "cl info", cwd=tmp_path)
    assert "created at site-packages/deep.py:4, reached from app.py:2" in described


@pytest.mark.parametrize(("flag", "inner"), [("-g", "deep.c:4"), ("-g0", "nested in ")])
def test_a_c_line_is_found_beyond_a_deep_library(tmp_path, flag, inner):
    (tmp_path / "site-packages").mkdir()
    built = build_c_host(C_LIBRARY, tmp_path, "-shared", "-fPIC", flag, name="deep")
    library = built.rename(tmp_path / "site-packages" / "libdeep.so")
    source = f"void nested(int);\nint main(void) {{\n    nested({DEPTH});\n}}\n"
    run = check(build_c_host(source, tmp_path, library), cwd=tmp_path)
    assert f"--> {inner}" in run.stderr and "reached from main at host.c:3" in run.stderr


def test_a_frame_with_no_name_has_an_offset_that_leads_to_its_line(tmp_path):
    host = build_c_host(C_LIBRARY + "int main(void) { nested(0); }\n", tmp_path)
    subprocess.run([needs("strip", "binutils"), "-o", "stripped", host], cwd=tmp_path, check=True)
    run = check("./stripped", cwd=tmp_path)
    (offset,) = re.findall(r"--> stripped\+(0x[0-9a-f]+)", run.stderr)
    found = subprocess.check_output([needs("addr2line", "binutils"), "-e", host, offset], text=True)
    assert "host.c:4" in found
