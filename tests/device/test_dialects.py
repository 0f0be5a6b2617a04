"""The OpenCL C of imitated devices."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

from clscope.compiler.build import BuildError, build
from clscope.compiler.frontend import clang
from clscope.compiler.frontend.dialect import dialect_of
from clscope.compiler.frontend.options import BuildOptions
from clscope.device.abilities import abilities_of
from clscope.settings import Settings
from clscope.vendors.imitating import imitation
from clscope.vendors.presets import PRESETS


def built(body, device, options=""):
    source = f"kernel void k(global float *p) {{\n{body}\n}}"
    return build(source.encode(), options, Path.cwd(), Settings(imitate=imitation(device)))


@pytest.mark.parametrize("preset", PRESETS)
def test_the_compiler_defines_just_what_the_device_advertises(preset):
    abilities, dialect = abilities_of(imitation(preset)), dialect_of(imitation(preset))
    has_features = abilities.version == 300
    options = replace(BuildOptions(language="CL3.0" if has_features else "CL1.2"), dialect=dialect)
    command = ["-cc1", "-triple", clang.TRIPLE, *clang.language_arguments(options), "-E", "-dM"]
    macros = clang.tools.checked_clang(command).stdout.decode()
    of_the_api = re.compile("icd|suggested|attribute_query|il_program|cl_intel_")
    extensions = {name for name in abilities.extensions if not of_the_api.search(name)}
    assert set(re.findall(r"#define (cl_\w+)", macros)) == extensions
    assert f"#define __OPENCL_VERSION__ {abilities.version}\n" in macros
    assert ("__NV_CL_C_VERSION" in macros) == (preset == "nvidia")
    if has_features:
        features = set(re.findall(r"#define (__opencl_c_\w+)", macros))
        assert features - {"__opencl_c_named_address_space_builtins"} == set(abilities.features)


@pytest.mark.parametrize(
    ("device", "options", "body", "absent"),
    [
        ("apple", "", "double d = p[0];", "cl_khr_fp64"),
        ("mobile", "-cl-std=CL3.0", "double4 d = 0;", "cl_khr_fp64"),
        ("nvidia", "", "float4 f = convert_float4(*(global half4 *)p);", "cl_khr_fp16"),
        ("nvidia", "-cl-std=CL2.0", "p[0] = sub_group_reduce_add(1);", "cl_khr_subgroups"),
        ("apple", "", "atom_inc((global long *)p);", "cl_khr_int64_base_atomics"),
        ("nvidia", "-cl-std=CL3.0", "p[0] = work_group_all(1);", "__opencl_c_work_group_coll"),
    ],
)
def test_what_the_device_lacks_is_an_error_at_its_line(device, options, body, absent):
    assert built(body, "gpu", options).kernels  # The cache must not answer for the other device.
    with pytest.raises(BuildError, match=r":2:\d+: error: ") as raised:
        built(body, device, options)
    assert f"note: the device that clscope imitates does not have {absent}" in raised.value.log


def test_a_language_newer_than_the_device_fails_the_build():
    with pytest.raises(BuildError, match=r"CL2.0` is too new: the imitated device has OpenCL 1\.2"):
        built("", "apple", "-cl-std=CL2.0")


@pytest.mark.parametrize(
    "statement",
    [
        'asm volatile("mov.u32 %0, %%laneid;" : "=r"(lane));',
        'asm("mov.u32 %0, %laneid;" : "=r"(lane));',
        '__asm__("atom.global.add.f32 %0, [%1], 1.0;" : "=f"(p[1]) : "l"(p));',
    ],
)
def test_inline_ptx_is_refused_with_a_way_round(statement):
    with pytest.raises(BuildError, match=r":2:\d+: error: .*(inline assembly|in asm)") as raised:
        built(f"uint lane; {statement} p[0] = lane;", "nvidia")
    assert "inline assembly such as PTX only on the real device" in raised.value.log


def test_nvidias_hints_are_accepted():
    loop = "#pragma unroll 4\nfor (int i = 0; i < 8; i++) p[i] = 0;"
    assert built(loop, "nvidia", "-cl-nv-verbose -cl-nv-maxrregcount=32").log == ""
