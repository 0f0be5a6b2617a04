"""`clscope compile` for GPUs, SPIR-V and installed runtimes."""

import re
import subprocess
from pathlib import Path

import pytest
from support import clscope, intel_runtime, needs, pocl_runtime

from clscope.toolchain import tools

HERE = Path(__file__).parent
SUPPORT = HERE.parents[1] / "support"
AWKWARD = """
kernel void copies(global float *data, read_only image2d_t image, sampler_t sampler) {
    local float tile[64];
    event_t done = async_work_group_copy(tile, data, 64, 0);
    wait_group_events(1, &done);
    data[0] = tile[3] + read_imagef(image, sampler, (float2)(1, 2)).x;
    atomic_inc((global int *)data + 1);
    printf("%s %f\\n", "first", data[0]);
}
"""


def instructions(listing):
    return re.findall(r"^ +[0-9a-f]+:  .*", listing, re.MULTILINE)


@pytest.mark.parametrize(
    "source", [(HERE / "kernels.cl").read_text(), AWKWARD], ids=["k", "awkward"]
)
def test_spirv_is_valid(tmp_path, source):
    (tmp_path / "k.cl").write_text(source)
    run = clscope("compile", "k.cl", "--emit", "spirv", "-o", "k.spv", cwd=tmp_path)
    assert (run.returncode, run.stderr) == (0, "")
    subprocess.run([needs("spirv-val"), tmp_path / "k.spv"], check=True)
    text = subprocess.check_output(
        [needs("spirv-dis", "spirv-tools"), tmp_path / "k.spv"], text=True
    )
    entries = re.findall(r'OpEntryPoint Kernel \S+ "(\w+)"', text)
    assert entries == re.findall(r"kernel void (\w+)", source)


def test_ptx_has_lines_and_names_what_is_unresolved():
    text = clscope("compile", "kernels.cl", "--emit", "ptx", "--cpu", "sm_80", cwd=HERE).stdout
    assert "unresolved, as calls to a vendor's library: exp\n" in text
    assert re.search(r"^\.target sm_80(?!.*debug)", text, re.MULTILINE)
    assert re.search(r"// kernels.cl:25  barrier\(.*\n +bar", text)
    assert "[square inlined at kernels.cl:11 < kernels.cl:17]" in text
    assert re.findall(r"\.entry (\w+)", text) == ["scale", "reverse", "walk"]


def test_amdgcn_has_lines_and_still_assembles(tmp_path):
    output = tmp_path / "k.s"
    run = clscope("compile", "kernels.cl", "--emit", "amdgcn", "-o", output, cwd=HERE)
    assert "unresolved" in run.stderr
    assert re.search(r"; kernels.cl:33  at = next\[at\];\n +[vsg]\w+", output.read_text())
    target = ("-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a")
    tools.checked_clang([*target, "-c", output, "-o", tmp_path / "k.o"])


def test_pocl_has_lines_and_they_leave_its_code_alone():
    pocl_runtime()
    words = ("compile", "deep.cl", "--device", "pocl", "--local-size", 64)
    lined = clscope(*words, cwd=SUPPORT).stdout
    plain = clscope(*words, "--no-debug-info", cwd=SUPPORT).stdout
    assert "; note" not in lined
    assert "deep.cl:3  return in[i];   [fetch inlined at deep.cl:11 < deep.cl:17]" in lined
    assert "deep.cl:3" not in plain
    assert instructions(lined) == instructions(plain) != []


def test_intels_listing_is_what_objdump_makes_of_its_object(tmp_path):
    intel_runtime()
    words = ("compile", "kernels.cl", "--device", "intel", "-k", "scale")
    text = clscope(*words, cwd=HERE).stdout
    clscope(*words, "--emit", "object", "-o", tmp_path / "k.o", cwd=HERE)
    options = ("--disassemble=scale", "--insn-width=15")
    theirs = subprocess.check_output([needs("objdump"), *options, tmp_path / "k.o"], text=True)
    code = re.compile(r"^ +([0-9a-f]+):\s+((?:[0-9a-f]{2} )+)", re.MULTILINE)
    assert code.findall(text) == code.findall(theirs) != []
    assert "[square inlined at kernels.cl:11 < kernels.cl:17]" in text
    assert "work-items: vectorised" in text


def test_the_vendors_compiler_has_the_last_word(tmp_path):
    pocl_runtime()
    (tmp_path / "k.cl").write_text(
        "kernel void k(global int *a) { *a = POCL_DEVICE_ADDRESS_BITS; }"
    )
    built = clscope("compile", "k.cl", "--device", "pocl", cwd=tmp_path)
    assert "$0x40" in built.stdout
    assert "arguments are not listed" in built.stdout
    (tmp_path / "k.cl").write_text("\nkernel void k(global int *a) { *a = b; }")
    failed = clscope("compile", "k.cl", "--device", "pocl", cwd=tmp_path)
    assert failed.returncode == 1
    assert "k.cl:2:37" in failed.stderr
