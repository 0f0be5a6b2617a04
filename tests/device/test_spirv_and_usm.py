"""SPIR-V and unified shared memory through the API, and through the commands."""

import sys

import pytest
from support import check, clscope, intel_runtime
from support.spirv import assembled, compiled

WITH_CONSTANTS = """
OpCapability Addresses
OpCapability Kernel
OpMemoryModel Physical64 OpenCL
OpEntryPoint Kernel %k "k"
OpDecorate %amount SpecId 3
OpDecorate %is_on SpecId 4
%void = OpTypeVoid
%bool = OpTypeBool
%int = OpTypeInt 32 0
%pointer = OpTypePointer CrossWorkgroup %int
%type = OpTypeFunction %void %pointer
%one = OpConstant %int 1
%amount = OpSpecConstant %int 5
%is_on = OpSpecConstantFalse %bool
%k = OpFunction %void None %type
%out = OpFunctionParameter %pointer
%entry = OpLabel
%chosen = OpSelect %int %is_on %amount %one
OpStore %out %chosen
OpReturn
OpFunctionEnd
"""
SETS_CONSTANTS = """
import sys, numpy as np, pyopencl as cl
context = cl.create_some_context(False)
queue, module = cl.CommandQueue(context), open(sys.argv[1], "rb").read()
def result(*constants):
    program, out = cl.Program(context, module), cl.Buffer(context, cl.mem_flags.READ_WRITE, 4)
    try:
        for number, value in constants:
            program._get_prg().set_specialization_constant(number, value)
    except cl.Error as error:
        return error.code
    program.build().k(queue, (1,), None, out)
    cl.enqueue_copy(queue, array := np.zeros(1, "i4"), out)
    return array[0]
print(result(), result((4, b"\\1")), result((3, np.int32(9)), (4, b"\\1")))
print(result((5, b"\\1")), result((3, b"\\1")))
"""
SHIFT = "kernel void k(global int *p) {\n    p[get_global_id(0) + 1] = 1;\n}\n"
SESSION = """format = 1
source = "{}"
[variables.p]
type = "int"
count = 4
fill = 0
[configurations.k]
kernel = "k"
global = 4
arguments = {{ p = "p" }}
"""


@pytest.mark.parametrize(
    ("scenario", "kinds"),
    [
        ("correct", []),
        ("overrun_through_a_captured_pointer", ["out-of-bounds-write"]),
        ("unset_on_the_device", ["uninitialized"]),
        ("one_shared_element_unset", ["uninitialized"]),
        ("freed_behind_a_captured_pointer", ["use-after-release"]),
        ("freed_and_replaced", ["use-after-release"]),
        ("many_freed", []),
        ("race_between_an_argument_and_a_captured_pointer", ["data-race"]),
        ("freed_twice", ["api-error"]),
        ("device_memory_on_the_host", ["unmapped-access"]),
    ],
)
def test_unified_shared_memory(host, scenario, kinds):
    run = check(host("usm"), scenario)
    assert (run.stdout, run.kinds, run.saved["program_status"]) == ("", kinds, 0), run.stderr


def test_specialisation_constants(tmp_path):
    (tmp_path / "k.spv").write_bytes(assembled(WITH_CONSTANTS))
    run = check(sys.executable, "-c", SETS_CONSTANTS, tmp_path / "k.spv")
    assert run.stdout == "1 5 9\n-71 -30\n", run.stderr


@pytest.mark.parametrize("name", ["k.spv", "k.clcpp"])
def test_the_commands_take_it(tmp_path, name):
    intel_runtime()
    (tmp_path / "k.cl").write_text(SHIFT)
    (tmp_path / "k.clcpp").write_text(SHIFT.replace("= 1;", "= [] { return 1; }();"))
    (tmp_path / "k.spv").write_bytes(compiled(tmp_path / "k.cl", "-g"))
    (tmp_path / "k.toml").write_text(SESSION.format(name))
    listing = clscope("compile", name, cwd=tmp_path)
    assert "p[get_global_id(0) + 1]" in listing.stdout, listing.stderr
    first = check("k.toml", flags=["--save-repro", "saved"], cwd=tmp_path)
    (saved,) = (tmp_path / "saved").glob("*/session.toml")
    for run in first, check(saved), check(saved, flags=["--device", "intel"]):
        (finding,) = run.findings
        assert (finding["kind"], finding["stack"][0]["line"]) == ("out-of-bounds-write", 2)
        assert run.saved["fallback_launches"] == 0
