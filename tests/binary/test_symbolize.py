"""Addresses to lines, against addr2line."""

import os
import random
import re

import pytest
from support import needs
from support.binaries import GMON, cross_compile, link, run, symbols

from clscope.binary import names
from clscope.binary.disassemble import Disassembler
from clscope.binary.elf import Elf
from clscope.binary.symbolize import Symbolizer, frames_at
from clscope.errors import ClscopeError

SOURCE = """
static inline float square(float x) { return x * x; }
static inline float distance(const float *a, const float *b, int n)
{
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += square(a[i] - b[i]);
    return sum;
}
float data[4096];
__attribute__((noinline)) int nearest(const float *p, int count, int n)
{
    int best = 0;
    for (int i = 1; i < count; i++)
        if (distance(p, data + i * n, n) < distance(p, data + best * n, n))
            best = i;
    return best;
}
int unused(int n) { return distance(data, data + n, n); }
int main(int count, char **words) { return nearest(data, count, count * 3) + square(*data); }
"""
KERNEL = """
int read_at(__global const int *in, long i) { return in[i] * 3; }
int window(__global const int *in, long i, int n)
{
    int sum = 0;
    for (int k = 0; k < n; k++)
        sum += read_at(in, i + k) ^ read_at(in, i - k);
    return sum;
}
__kernel void blur(__global const int *in, __global int *out, int n, int m)
{
    for (long i = 0; i < m; i++)
        out[i] = window(in, i, n) / (window(in, i + 1, 4) | 1);
}
"""


@pytest.fixture
def source(tmp_path):
    (tmp_path / "near.c").write_text(SOURCE)
    return tmp_path / "near.c"


def instructions(program):
    disassembler = Disassembler(program)
    return [
        instruction.address
        for function in program.functions.functions
        for instruction in disassembler.between(function.start, function.end)
    ]


def assert_agrees_with_addr2line(path, tool="addr2line", *, names=True):
    program = Symbolizer(Elf.open(path))
    addresses = instructions(program)
    command = needs(tool, "llvm" if "llvm" in tool else "binutils")
    text = run(command, "-afi", "-e", path, input="".join(f"{at:#x}\n" for at in addresses))
    answers = re.split(r"^0x[0-9a-f]+\n", text.replace(":?", ":0"), flags=re.MULTILINE)[1:]

    def written(function):
        """We give the name in the source where they give the symbol of a clone or kernel body."""
        return function.partition(".")[0].removeprefix("__clang_ocl_kern_imp_") if names else ""

    def comparable(frames):
        return [
            (written(function), os.path.normpath(file) if int(line) else "", int(line))
            for function, file, line, *_ in frames
        ]

    deepest = 0
    for address, answer in zip(addresses, answers, strict=True):
        theirs = comparable(re.findall(r"(.*)\n(.*):(\d+).*\n", answer))
        ours = comparable(program.frames_at(address))
        if any(line for *_, line in ours + theirs):
            assert ours == theirs, hex(address)
        deepest = max(deepest, len(ours))
    assert deepest >= 3


@pytest.mark.parametrize(
    "flags",
    [
        "-gdwarf-2",
        "-gdwarf-4",
        "-gdwarf-5",
        "-gdwarf-5 -gz",
        "-gdwarf-5 -Wl,--compress-debug-sections=zstd",
        "-g -flto",
        "-g -c -fno-reorder-functions",
        "-gdwarf-4 -ffunction-sections -Wl,--gc-sections",
    ],
)
def test_agrees_with_addr2line_on_gcc_code(source, flags):
    output = source.with_name("near")
    run(needs("cc"), "-O3", *flags.split(), source, "-o", output)
    # GNU's names the wrong file after link-time optimisation.
    assert_agrees_with_addr2line(output, "llvm-addr2line" if "lto" in flags else "addr2line")


@pytest.mark.parametrize("flags", ["-gdwarf-4", "-gdwarf-5", "-g -march=skylake-avx512"])
def test_agrees_with_addr2line_on_an_optimised_kernel(tmp_path, flags):
    (tmp_path / "blur.cl").write_text(KERNEL)
    options = ["-O3", "-fPIC", "-cl-no-stdinc", *flags.split()]
    code = cross_compile("x86_64-linux-gnu", tmp_path / "blur.cl", *options)
    program = Symbolizer(Elf.open(code))
    assert ["read_at", "window"] in [
        [frame.function for frame in program.frames_at(address)[:2]]
        for address in instructions(program)
    ]
    linked = link(tmp_path / "blur.so", "-shared", code)
    assert_agrees_with_addr2line(linked, "llvm-addr2line")
    # GNU's 2.40 misses clang's DWARF 5 ranges, and names the wrong innermost OpenCL function.
    if flags == "-gdwarf-4":
        assert_agrees_with_addr2line(linked, names=False)


@pytest.mark.parametrize(
    "target",
    ["x86_64", "i386", "aarch64", "powerpc", "powerpc64le", "riscv64", "armv7", "s390x"],
)
def test_an_object_has_the_lines_of_the_linked_file(source, target):
    code = cross_compile(f"{target}-linux-gnu", source, "-O1", "-g", "-ffunction-sections")
    linked = link(source.with_name("near"), "--no-relax", "--unresolved-symbols=ignore-all", code)

    def frames(path):
        program = Symbolizer(Elf.open(path))
        (function,) = program.functions_called("nearest")
        return {tuple(program.frames_at(at)) for at in range(function.start, function.end)}

    assert frames(code) == frames(linked)
    assert (7, 15) in {(stack[-2].line, stack[-1].line) for stack in frames(code) if stack[1:]}


def test_names_come_from_symbols_without_debug_information(source):
    output = source.with_name("near")
    run(needs("cc"), "-O1", source, "-o", output)
    assert frames_at(output, symbols(output)["nearest"] + 1) == [("nearest", "", 0, 0)]
    assert frames_at(output, 1 << 40) == frames_at(source, 0) == frames_at("absent", 0) == []


def test_follows_the_link_to_a_separate_debug_file(source):
    output, debug = source.with_name("near"), source.with_name("near.debug")
    run(needs("cc"), "-O1", "-g", source, "-o", output)
    address = symbols(output)["nearest"]
    run(needs("objcopy", "binutils"), "--only-keep-debug", output, debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", output)
    assert frames_at(output, address)[-1][:2] == ("nearest", str(source))


def test_damaged_files_give_only_clean_errors():
    original = (GMON / "cxx-cycle/pie/app").read_bytes()
    chance, answered = random.Random(1), 0
    for _ in range(250):
        data = bytearray(original)
        for _ in range(chance.choice((1, 4, 40))):
            low, high = chance.choice(
                ((0, 800), (0x3000, len(data)), (len(data) - 2600, len(data)))
            )
            data[chance.randrange(low, high)] = chance.choice((0, 0xFF, chance.randrange(256)))
        try:
            program = Symbolizer(Elf.from_bytes(bytes(data), "app"))
            Disassembler(program).between(0x1080, 0x1100)
            answered += bool(program.frames_at(0x12CA))
        except ClscopeError:
            pass
    assert answered > 100


@pytest.mark.parametrize(
    ("symbol", "file", "name"),
    [
        ("_ZN4demo4burnEd", "", "demo::burn(double)"),
        ("_ZL1fi.isra.0.cold", "", "f(int) [clone .isra.0.cold]"),
        ("_Znot_mangled", "", "_Znot_mangled"),
        ("__heat_flow_MOD_relax", "", "heat_flow::relax"),
        ("__heat_NMOD_relax", "", "heat::relax"),
        ("heat_mp_relax_", "", "heat::relax"),
        ("solve_", "solve.F90", "solve"),
        ("solve_", "solve.c", "solve_"),
        ("MAIN__", "main.f", "MAIN (the main program)"),
    ],
)
def test_names_are_readable(symbol, file, name):
    assert names.in_file(symbol, file) == name


def test_long_names_are_shortened_and_found_by_their_last_part():
    full = "bool app::Less<std::function<int (long)>>::operator()<Pair<int, long>>(Pair<int, long>)"
    assert names.brief(full) == "bool app::Less<...>::operator()<...>(Pair<...>)"
    assert names.brief("demo::Grid<long>::at(int)") == "demo::Grid<long>::at(int)"
    assert names.is_short_for("operator()", full)
    assert not names.is_short_for("Pair", full)
    assert not names.is_short_for("Less", full)
