"""The check of the host's side, on the scenarios of hosts/host_side.c and on PyOpenCL programs."""

import re
import sys
from pathlib import Path

import pytest
from support import build_c_host, check, clscope

SOURCE = Path(__file__).with_name("hosts") / "host_side.c"
TEXT = SOURCE.read_text()
SCENARIOS = re.findall(r"^SCENARIO\((\w+)\)", TEXT, re.M)
WARNINGS = ("unmapped-access", "argument-type")


def marks_of(name):
    """The kind, severity and line of each mark in a function, and in the helper that it names."""
    start = re.search(rf"^\S.*\b{name}\b.*\{{( /\* with (\w+) \*/)?$", TEXT, re.M)
    first_line = TEXT.count("\n", 0, start.start()) + 1
    body = TEXT[start.start() : TEXT.index("\n}", start.start())].split("\n")
    marks = {
        (mark[1], "warning" if mark[2] or mark[1] in WARNINGS else "error", line)
        for line, text in enumerate(body, first_line)
        if (mark := re.search(r"/\* ([a-z-]+)(, a warning)? \*/", text))
    }
    return marks | (marks_of(start[2]) if start[2] else set())


def parties(finding):
    stacks = finding["stack"], finding.get("other_stack")
    if finding["launch"]:
        stacks = [finding["launch"]["host_stack"]]
    return {(finding["kind"], finding["severity"], each[0]["line"]) for each in stacks if each}


def assert_as_marked(run, scenario):
    marks = marks_of(scenario)
    found = [parties(each) for each in run.findings if each["kind"] != "data-race"]
    assert run.saved["program_status"] == 0, run.stdout + run.stderr
    if any("hardware watchpoint" in each for each in run.saved["not_checked"]):
        pytest.skip("this machine has no hardware watchpoints")
    assert [each for each in found if not each & marks] == [], run.stderr
    assert marks - set().union(*found) == set(), run.stderr


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_scenario_has_the_findings_that_are_marked(host, scenario):
    run = check(host("host_side"), scenario, flags=["--checks", "all,-api"])
    assert_as_marked(run, scenario)


@pytest.mark.parametrize("scenario", ["arrays_are_too_short", "one_array_goes_out_and_comes_back"])
def test_optimised_code_has_the_same_findings(tmp_path, scenario):
    program = build_c_host(SOURCE, tmp_path, "-O2", "-fno-optimize-sibling-calls", "-w")
    assert_as_marked(check(program, scenario), scenario)


def test_a_program_under_address_sanitizer_is_checked_by_its_allocations(tmp_path):
    program = build_c_host(SOURCE, tmp_path, "-fsanitize=address", "-w")
    for scenario in "arrays_are_too_short", "one_array_goes_out_and_comes_back":
        run = check(program, scenario, env={"ASAN_OPTIONS": "detect_leaks=0"})
        assert_as_marked(run, scenario)


def test_another_allocator_is_named_in_the_summary(tmp_path):
    allocator = """
        #include <string.h>
        static _Alignas(64) char pool[1 << 26];
        static size_t used;
        void *malloc(size_t size) {
          size_t start = __atomic_fetch_add(&used, (size + 127) / 64 * 64, 0) + 64;
          return ((size_t *)(pool + start))[-2] = size, pool + start;
        }
        void free(void *block) {}
        void *calloc(size_t count, size_t size) { return malloc(count * size); }
        void *realloc(void *old, size_t size) {
          size_t had = old ? ((size_t *)old)[-2] : 0;
          return memcpy(malloc(size), old, had < size ? had : size);
        }"""
    (tmp_path / "allocator.c").write_text(allocator)
    program = build_c_host(SOURCE, tmp_path, tmp_path / "allocator.c", "-w")
    run = check(program, "one_array_goes_out_and_comes_back")
    assert (run.returncode, run.findings) == (0, [])
    assert "clscope: not checked: the ends of the host's allocations" in run.stderr


def test_it_can_be_left_out_or_suppressed(host, tmp_path):
    program = host("host_side"), "result_is_summed_too_early"
    assert check(*program, flags=["--checks", "all,-host"]).findings == []
    rules, sarif, page = (tmp_path / name for name in ("rules.toml", "out.sarif", "out.html"))
    flags = ["--gen-suppressions", rules, "--sarif", sarif, "--html", page]
    assert clscope("check", *flags, "--", *program).returncode == 1
    assert all("the host uses the target of a read" in each.read_text() for each in (sarif, page))
    run = check(*program, flags=["--suppressions", rules])
    assert (run.returncode, run.saved["suppressed"]) == (0, 1)


PYTHON = """
import numpy as np, pyopencl as cl, pyopencl.cltypes
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
program = cl.Program(context, '''
    typedef struct { char kind; int level; } Cell;
    kernel void reals(global float *a, float x) { a[0] *= x; }
    kernel void ints(global int *a) { a[0] += a[1]; }
    kernel void bits(global uint *a) { a[0] ^= 1; }
    kernel void triples(global float3 *a) { a[0] += a[1]; }
    kernel void cells(global Cell *a) { a[0].level += a[1].kind; }
    kernel void mark(global Cell *a) { a[0].kind = a[0].level = 1; }
''').build()
kernels = {kernel.function_name: kernel for kernel in program.all_kernels()}
def run(name, array, *values):
    buffer = cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array)
    kernels[name](queue, (1,), None, buffer, *values)
fields = [("kind", np.int8), ("level", np.int32)]
run("reals", np.ones(8, np.float32), np.float32(1e-40))
run("reals", np.ones(8, np.complex64), np.float32(2))
run("reals", np.ones(8, np.float32), np.int32(2))  # argument-type
run("reals", np.ones(8, np.int32), np.float32(2))  # argument-type
run("ints", np.arange(8))  # argument-type
run("ints", np.ones(8, np.uint32))
run("bits", np.ones(8, np.float32))
run("triples", np.ones((8, 3), np.float32))  # argument-type
run("triples", np.ones((8, 4), np.float32))
run("triples", np.zeros(8, cl.cltypes.float3))
run("cells", np.zeros(8, np.dtype(fields)))  # argument-type
run("cells", np.zeros(8, np.dtype(fields, align=True)))
fresh, result = cl.Buffer(context, 0, 16), np.empty(16, np.uint8)
cl.enqueue_copy(queue, result, fresh)  # unset-readback
kernels["mark"](queue, (1,), None, fresh)
cl.enqueue_copy(queue, result[:8], fresh)
cl.enqueue_copy(queue, result, fresh)  # unset-readback
marker = cl.enqueue_marker(queue)
while marker.command_execution_status: pass  # missing-flush
"""


def test_numpy_tells_the_types_and_unset_results_are_found(tmp_path):
    (script := tmp_path / "host.py").write_text(PYTHON)
    run = check(sys.executable, script, flags=["--checks", "all,readback"])
    lines = enumerate(PYTHON.split("\n"), 1)
    marked = {(text.partition("# ")[2], line) for line, text in lines if "# " in text}
    found = {(each["kind"], each["stack"][-1]["line"]) for each in run.findings}
    assert (run.returncode, found) == (0, marked), run.stderr


SVM_ARRAYS = """
import numpy as np, pyopencl as cl, pyopencl.array, pyopencl.tools
context = cl.create_some_context(False)
queue = cl.CommandQueue(context)
allocator = cl.tools.SVMAllocator(context, queue=queue)
print((cl.array.to_device(queue, np.arange(2000), allocator=allocator) + 4000).get()[-1])
"""


def test_the_search_for_a_numpy_object_touches_no_guarded_page(tmp_path):
    (script := tmp_path / "host.py").write_text(SVM_ARRAYS)
    run = check(sys.executable, script)
    assert (run.stdout, run.kinds) == ("5999\n", [])
