"""`clscope where`."""

import sys

import pytest
from support import clscope, intel_runtime, needs_module, pocl_runtime, vendors_folder
from support.binaries import GMON, cross_compile, run

from clscope.binary import containers, pasted
from clscope.binary.disassemble import Disassembler
from clscope.binary.disassembly.processors import PROCESSORS
from clscope.binary.locate import Locator
from clscope.binary.sources import SourceFinder
from clscope.binary.symbolize import Symbolizer
from clscope.errors import ClscopeError

APP = GMON / "cxx-cycle/pie/app"
SAVE_BINARY = """
import os, sys, pyopencl as cl
program = cl._cl._Program(cl.Context(cl.get_platforms()[0].get_devices()), sys.argv[1])
program.build(b"-g")
with open(sys.argv[2], "wb") as stream:
    stream.write(program.get_info(cl.program_info.BINARIES)[0])
"""
KERNELS = """int deep(__global int *in, long i) { return in[i] * 3; }
__kernel void first(__global int *in, __global int *out)
{ out[get_global_id(0)] = deep(in, in[get_global_id(0)]); }
__kernel void second(__global float *a) { a[get_global_id(0)] *= 2; }
"""


def locator(path, **options):
    return Locator(containers.load(path), SourceFinder(path), **options)


def test_prints_the_inlined_chain_and_the_instructions():
    done = clscope("where", APP, "--base", "0x555555554000", "0x5555555552ca")
    assert done.returncode == 0
    for text in ("in mix at", "mix.h:7:29", "inlined into cloned at", "cycle.cpp:45", "v >> 29"):
        assert text in done.stdout
    (marked,) = [line for line in done.stdout.splitlines() if "=>" in line]
    assert "imul" in marked


def test_decodes_bare_words():
    assert "lfpdx f4,r7,r8" in clscope("where", "--cpu", "ppc450", "--bytes", "7C87439C").stdout


def test_exits_with_1_when_it_cannot_tell():
    done = clscope("where", APP, "0x5555555552ca")
    assert done.returncode == 1
    assert "cannot tell" in done.stdout
    assert "--base" in done.stdout


@pytest.mark.parametrize(
    "question",
    ["12ca", "0X12CA", "00000000`000012cah", "cloned+42", "<_ZN4demoL6clonedEi.constprop.0+0x2a>:"],
)
def test_ways_to_write_an_address(question):
    assert [place.address for place in locator(APP).address(question).places] == [0x12CA]


@pytest.mark.parametrize(
    "question",
    [
        "[0x5555555552ca]",
        "app+0x12ca",
        "./app(+0x12ca)[0x7f00000012ca]",
        "app(cloned+0x2a)",
        "app!cloned+0x2a",
        "app`cloned + 42",
    ],
)
def test_an_address_as_a_backtrace_gives_it(question):
    answer = locator(APP, base=0x555555554000).address(question)
    assert [place.address for place in answer.places] == [0x12CA]


def test_an_offset_into_another_file_is_not_answered():
    assert not locator(APP).address("libc.so.6+0x12ca").places


def test_bytes_need_no_quotes():
    done = clscope(
        "where", APP, "--bytes", *["48", "81", "fa", "00", "09", "3d", "00"], "--context", "0"
    )
    assert done.returncode == 0
    assert "at 0x12d6" in done.stdout


def test_the_base_of_a_fixed_program_is_its_first_segment():
    answer = locator(GMON / "x86_64-ex1/nopie/app", base=0x400000).address("0x4012de")
    assert answer.places[0].frames[0].function == "axpy_asm"


@pytest.mark.parametrize(
    ("question", "problem"),
    [
        ("mian", "did you mean main"),
        ("main+0x400", "not that long"),
        ("burn", "fits 2 places"),
        ("0x2004", "holds data"),
        ("0x1024", "no known function"),
    ],
)
def test_does_not_guess(question, problem):
    assert problem in locator(APP).address(question).problem


def test_notices_the_middle_of_an_instruction():
    assert "middle of an instruction" in locator(APP).address("12cb").places[0].notes[0]


def test_finds_bytes_only_if_they_are_in_one_place():
    assert locator(APP).bytes("48 81 fa 00 09 3d 00").places[0].address == 0x12D6
    assert "give more bytes" in locator(APP).bytes("48 c1 e8 1d").problem
    assert "nowhere" in locator(APP).bytes("0f 0b 0f 0b").problem


def test_bytes_match_an_object_whose_operands_were_relocated(tmp_path):
    (tmp_path / "f.s").write_text("f: nop\nmovabs $data,%rdi\ncall other\nud2\n.globl f\n")
    code = cross_compile("x86_64-linux-gnu", tmp_path / "f.s")
    answer = locator(code).bytes("48 bf 10 20 30 40 ff 7f 00 00 e8 11 22 33 44 <0f> 0b")
    assert [place.symbol for place in answer.places] == ["f+0x10"]


@pytest.mark.parametrize(
    ("text", "focus"),
    [
        ("48 01 c8 c3", 0),
        ("4801C8C3", 0),
        ("4801 c8c3", 0),
        ("0x48, 0x01, 0xc8, 0xc3,", 0),
        (r'"\x48\x01\xc8\xc3"', 0),
        ("\ufeff48 01\r\n\r\nC8 C3\r\n", 0),
        ("0x7ffff7fc1104 <k+4>:\t0x48\t0x01\t0xc8\t0xc3", 0),
        ("   0x00007ffff7fc1104 <+4>:\t48 01 c8\tadd    %rcx,%rax\n=> 0x07 <+7>:\tc3\tret", 3),
        ("000007FEF1A21104 48 01 C8   add  rax,rcx\n000007FEF1A21107 C3   ret", 0),
        ("000007fe`f1a21104 4801c8  add rax,rcx\n000007fe`f1a21107 c3  ret", 0),
        ("Code: 48 01 c8 <c3>", 3),
        ("0x1104 <k>:\t0xc3c80148", 0),
        ("0x1104 <k>:\t0x0148\t0xc3c8", 0),
        (
            "k.cl:\n10\t\n11\ta++;\n 0x04 <+4>:\t48 01 c8\tadd\n12\t}\n=> 0x07 <+7>:\tc3\tret",
            3,
        ),
        ("a.out`k:\n    0x1104 <+4>: 48 01 c8  addq %rcx, %rax\n->  0x1107 <+7>: c3  retq", 3),
        (
            "  12: a++;\n0x555555555149  <+    4>  48 01 c8  add\n0x55555555514c <+ 7>  c3  ret",
            0,
        ),
    ],
)
def test_reads_bytes_as_debuggers_show_them(text, focus):
    assert pasted.parse(text, PROCESSORS["x86-64"]) == (b"\x48\x01\xc8\xc3", focus)


def test_words_are_in_the_order_of_the_processor():
    assert pasted.parse("d65f03c0", PROCESSORS["aarch64"]).data == b"\xc0\x03\x5f\xd6"
    assert pasted.parse("c0 03 5f d6", PROCESSORS["aarch64"]).data == b"\xc0\x03\x5f\xd6"


@pytest.mark.parametrize(
    "text", ["", "48 8", "48 zz", "48 8g0 c3", "mov %rax,%rbx", "=> 0x1104 <+4>:\tadd %rcx,%rax"]
)
def test_refuses_what_is_not_bytes(text):
    with pytest.raises(ClscopeError, match="--bytes"):
        pasted.parse(text, PROCESSORS["x86-64"])


@pytest.mark.parametrize(
    ("content", "message"),
    [(b"", "is empty"), (b"kernel", "not an ELF"), (APP.read_bytes()[:5000], "truncated")],
    ids=["empty", "text", "truncated"],
)
def test_a_file_that_is_no_binary_is_named(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(ClscopeError, match=message):
        containers.load(tmp_path / "file")


@pytest.mark.parametrize(
    ("runtime", "symbol"), [(pocl_runtime, "_pocl_kernel_first"), (intel_runtime, "first")]
)
def test_reads_the_program_binaries_of_real_runtimes(tmp_path, monkeypatch, runtime, symbol):
    needs_module("pyopencl")
    monkeypatch.setenv("OCL_ICD_VENDORS", vendors_folder(tmp_path / "vendors", runtime()))
    monkeypatch.setenv("POCL_CACHE_DIR", str(tmp_path / "pocl"))
    path = tmp_path / "program.bin"
    run(sys.executable, "-c", SAVE_BINARY, KERNELS, path)
    program, function = next(
        (program, function)
        for program in map(Symbolizer, containers.load(path))
        for function in program.functions_called(symbol)
    )
    finder = locator(path)
    chains = [
        [(frame.function, frame.line) for frame in answer.places[0].frames]
        for each in Disassembler(program).between(function.start, function.end)
        for answer in [finder.address(f"{symbol}+{each.address - function.start}")]
    ]
    assert [("deep", 1), ("first", 3)] in [chain[:2] for chain in chains]
