"""`clscope compile` for our own device."""

import re
import subprocess
from pathlib import Path

import pytest
from support import CLSCOPE, build_c_host, clscope, needs

from clscope.compiler import build
from clscope.toolchain import tools

HERE = Path(__file__).parent
SUPPORT = HERE.parents[1] / "support"
INSTRUCTION = re.compile(r"^ +([0-9a-f]+):  ((?:[0-9a-f]{2} )+) +(.*)$", re.MULTILINE)


def compile_(*words, file="kernels.cl", cwd=HERE):
    run = clscope("compile", file, *words, cwd=cwd)
    assert (run.returncode, run.stderr) == (0, "")
    return run.stdout


@pytest.fixture(scope="module")
def listing():
    return compile_()


def test_instructions_follow_their_lines_with_inlined_calls_marked(listing):
    marked = "return x * x; }   [square inlined at kernels.cl:11 < kernels.cl:17]\n"
    assert re.match(r" +\w+:  .*mul", listing.partition(marked)[2])
    assert "\nscale:\n" in listing
    assert "cl.scale" not in listing


def test_each_kernel_is_described(listing):
    scale, reverse, walk = re.split(r"^; kernel ", listing, flags=re.MULTILINE)[1:]
    assert "__global const float *restrict in\n" in scale
    assert re.search(r"work-items: vectorised, \d+ at a time", scale)
    assert re.search(r"local memory +64 bytes, and what the host gives spare\n", reverse)
    assert re.search(r"barriers +1\n", reverse)
    assert "work-items: not vectorised: each has a loop of its own" in walk
    assert "the loop at kernels.cl:32: not vectorised: an iteration depends on the one" in walk


@pytest.mark.parametrize("checks", ["none", "all"])
def test_the_bytes_are_those_in_the_running_device(tmp_path, checks):
    host = build_c_host(SUPPORT / "crashing_host.c", tmp_path)
    options = ["--checks"] if checks == "all" else []
    text = compile_("-k", "scale", *options)
    command = [*CLSCOPE, "check", "--checks", checks, "--", host, "kernels.cl", "scale", "wait"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=HERE, **pipes) as launcher:
        assert launcher.stdout.readline() == b"ready\n"
        tasks = Path(f"/proc/{launcher.pid}/task").iterdir()
        children = [pid for task in tasks for pid in (task / "children").read_text().split()]
        ((device, base),) = [
            (pid, int(found[1], 16))
            for pid in children
            if (found := re.search(r"(\w+)-.*kernel.*\.so", Path(f"/proc/{pid}/maps").read_text()))
        ]
        instructions = INSTRUCTION.findall(text)
        with open(f"/proc/{device}/mem", "rb", buffering=0) as memory:
            for address, code, _ in instructions:
                memory.seek(base + int(address, 16))
                assert memory.read(len(code) // 3) == bytes.fromhex(code)
    assert len(instructions) > 20


@pytest.mark.parametrize(
    ("tool", "package"), [("addr2line", "binutils"), ("llvm-addr2line", "llvm")]
)
def test_where_agrees_with_addr2line_on_every_instruction(tmp_path, tool, package):
    library = tmp_path / "scale.so"
    compile_("-k", "scale", "--emit", "object", "-o", library)
    addresses = [f"0x{found[0]}" for found in INSTRUCTION.findall(compile_("-k", "scale"))]
    ours = clscope("where", library, "--context", 0, *addresses, cwd=HERE).stdout
    theirs = subprocess.check_output([needs(tool, package), "-afi", "-e", library, *addresses])
    answers = zip(
        re.split(r"^0x\w+ is scale\+.*\n", ours, flags=re.MULTILINE)[1:],
        re.split(r"^0x\w+\n", theirs.decode(), flags=re.MULTILINE)[1:],
        strict=True,
    )
    depths = []
    for our, their in answers:
        expected = re.findall(r"^(?:cl\.)?(\w+)\n.*kernels.cl:([1-9]\d*)", their, re.MULTILINE)
        found = re.findall(r"in(?:lined into)? (\w+) at kernels.cl:(\d+)", our)
        if found and tool == "addr2line":  # In OpenCL C, GNU's names the innermost by the symbol.
            expected[0] = (found[0][0], expected[0][1])
        assert found == expected
        depths.append(len(expected))
    assert (len(depths), max(depths)) == (len(addresses), 3)


def test_one_object_holds_all_kernels(tmp_path):
    run = clscope("compile", "kernels.cl", "--emit", "object", "-o", tmp_path / "all", cwd=HERE)
    assert "pick one with -k" in run.stderr
    found = clscope("where", tmp_path / "all", "scale", "walk+0", cwd=HERE).stdout
    assert re.findall(r"  in (\w+) at kernels.cl", found) == ["scale", "walk"]


def test_checks_and_sizes_pick_the_form():
    general = clscope("compile", "--checks", "kernels.cl", "-k", "scale", cwd=HERE).stdout
    special = compile_("-k", "scale", "--checks", "memory", "--local-size", "64")
    assert "general, as small launches run it; checked for memory, races" in general
    assert "<global 1048576, local 64>" in special
    assert "call" in general
    assert "call" not in special.partition("\nscale:\n")[2]


@pytest.mark.parametrize(
    ("cpu", "present", "absent"),
    [
        ("sse4.2", "mulps", "%ymm"),
        ("avx2", "%ymm", "%zmm"),
        ("AVX512", "%zmm", " mulps"),
        ("cortex-a72", ".4s", "%xmm"),
    ],
)
def test_cpu_picks_the_instruction_set(cpu, present, absent):
    text = compile_("-k", "scale", "--cpu", cpu)
    assert present in text
    assert absent not in text


@pytest.mark.parametrize(
    "words", [["llvm"], ["llvm", "--checks", "-k", "walk"], ["llvm-opt", "-kwalk"]]
)
def test_ir_has_its_source_and_is_still_a_module(words):
    text = compile_("--emit", *words)
    assert "  ; kernels.cl:33  at = next[at];\n" in text
    tools.checked_clang(["-cc1", "-x", "ir", "-emit-llvm", "-o", "-", "-"], stdin=text.encode())


def test_the_binary_is_one_that_the_device_loads(tmp_path):
    compile_("--emit", "binary", "-D", "TILE=8", "-o", tmp_path / "k.bin")
    kernels = build.from_binary((tmp_path / "k.bin").read_bytes()).kernels
    assert kernels["reverse"].local_bytes == 32


def test_headers_macros_and_awkward_files(tmp_path):
    (tmp_path / "my headers").mkdir()
    (tmp_path / "my headers/h.h").write_text("int twice(int x) { return x * FACTOR; }\n")
    source = '#include "h.h"\r\nkernel void k(global int *a) { *a = twice(*a); } // é\x1b[2J\r\n'
    (tmp_path / "a b.cl").write_bytes(b"\xef\xbb\xbf" + source.encode())
    text = compile_("-I", "my headers", "-DFACTOR=(3 + 74)", file="a b.cl", cwd=tmp_path)
    assert "my headers/h.h:1  int twice" in text
    assert "[twice inlined at a b.cl:2]" in text
    assert "$0x4d" in text
    assert "\x1b" not in text


def test_diagnostics(tmp_path):
    (tmp_path / "k.cl").write_text("kernel void k(global int *a) { int unused; *a = VALUE; }")
    failed = clscope("compile", "k.cl", "-o", "out", cwd=tmp_path, env={"FORCE_COLOR": 1})
    assert (failed.returncode, failed.stdout) == (1, "")
    assert re.search(r"k.cl:1:49: .*\x1b\[.*error.*undeclared identifier", failed.stderr)
    assert not (tmp_path / "out").exists()
    warned = clscope("compile", "k.cl", "-DVALUE=1", cwd=tmp_path)
    assert warned.returncode == 0
    assert "k.cl:1:36: warning: unused variable" in warned.stderr


def test_build_options_may_stand_by_themselves(tmp_path):
    (tmp_path / "k.cl").write_text("#if __OPENCL_C_VERSION__ == 200\n#warning two\n#endif\n")
    run = clscope("compile", "-cl-std=CL2.0", "k.cl", "--options", "-Werror", "-O2", cwd=tmp_path)
    assert run.returncode == 1
    assert "error: two" in run.stderr


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("absent.cl", "cannot read absent.cl"),
        ("kernels.cl -k scal", "did you mean scale?"),
        ("kernels.cl --cpu avx3", "did you mean avx"),
        ("kernels.cl --cpu sm_80", "add --emit ptx"),
        ("kernels.cl --options=-fplugin=x", "-fplugin"),
        ("kernels.cl --local-size 64,64", "at most 1024"),
        ("kernels.cl --local-size 0", "should be like 64"),
        ("kernels.cl --local-size 64 --global-size 100", "does not divide"),
        ("kernels.cl --device pocl --checks", "do not go together"),
        ("kernels.cl -o ./kernels.cl", "would replace"),
    ],
)
def test_mistakes_are_named(tmp_path, words, message):
    (tmp_path / "kernels.cl").write_text((HERE / "kernels.cl").read_text())
    run = clscope("compile", *words.split(), cwd=tmp_path)
    assert run.returncode == 2
    assert message in run.stderr
