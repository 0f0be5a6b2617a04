import math
import re
from pathlib import Path

import numpy as np
import pytest
from support.tools import missing

from clscope.compiler.frontend import clang, features
from clscope.compiler.frontend.clang import BuildError
from clscope.compiler.frontend.options import parse

HALF = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\n"


def translate(source, options=""):
    return clang.translate(source.encode(), parse(options, Path.cwd()), Path.cwd())


def assert_all_hold(conditions, options=""):
    """clang evaluates each condition, and names those that are false."""
    lines = [f'_Static_assert({each}, "");' for each in conditions]
    assert translate(HALF + "\n".join(lines), f"-w {options}").log == ""


@pytest.mark.parametrize("language", features.LANGUAGES)
def test_each_language_version_has_its_types_macros_and_builtins(language):
    number = 10 * int(language[2] + language[4])
    source = f"""
        #if __OPENCL_C_VERSION__ != {number} || __OPENCL_VERSION__ != 300
        #error version
        #elif !__ENDIAN_LITTLE__ || !__IMAGE_SUPPORT__ || defined __SPIR__ || defined __SPIR64__
        #error target
        #endif
        #pragma OPENCL EXTENSION cl_khr_fp64 : enable
        constant sampler_t s = CLK_ADDRESS_CLAMP | CLK_FILTER_LINEAR | CLK_NORMALIZED_COORDS_TRUE;
        kernel void k(global float *f, local uint *l, read_only image2d_t i, global half *h) {{
            double3 d = convert_double3(vload3(get_global_id(0), f));
            barrier(CLK_LOCAL_MEM_FENCE);
            f[0] = read_imagef(i, s, (float2)(0)).x + as_float(atom_inc(l)) + vload_half(0, h);
            printf("%f %u", sin(d.x), sub_group_reduce_add(get_sub_group_size()));
        }}"""
    assert translate(source, f"-cl-std={language} -Wall").log == ""


@pytest.mark.parametrize("language", ["CL2.0", "CL3.0"])
def test_the_optional_features_compile(language):
    source = """
        global atomic_long total = ATOMIC_VAR_INIT(0);
        float first(float *p) { return vload4(0, p).x + (to_global(p) != NULL); }
        kernel void k(global float *f, read_write image2d_t i, write_only image3d_t v,
                      read_only image2d_depth_t d, local atomic_flag *flag) {
            atomic_fetch_or_explicit(&total, 1, memory_order_acq_rel, memory_scope_all_svm_devices);
            work_group_barrier(CLK_IMAGE_MEM_FENCE, memory_scope_device);
            f[0] = work_group_scan_inclusive_add(first(f)) + atomic_flag_test_and_set(flag);
            write_imagef(v, (int4)(0), read_imagef(i, (int2)(0)) + read_imagef(d, (int2)(0)));
        }"""
    assert translate(source, f"-cl-std={language}").log == ""


def test_clang_defines_just_what_the_device_advertises():
    arguments = clang.language_arguments(parse("-cl-std=CL3.0", Path.cwd()))
    command = ["-cc1", "-triple", clang.TRIPLE, *arguments, "-E", "-dM"]
    macros = clang.tools.checked_clang(command).stdout.decode()
    defined = set(re.findall(r"#define (cl_\w+|__opencl_c_\w+)", macros))
    defined.remove("__opencl_c_named_address_space_builtins")
    assert defined == {*features.EXTENSIONS, *features.FEATURES}


def test_limits_and_constants_agree_with_numpy():
    conditions = []
    for prefix, dtype, suffix in ("HALF", "f2", "_H"), ("FLT", "f4", "_F"), ("DBL", "f8", ""):
        info = np.finfo(dtype)
        values = {
            f"{prefix}_MAX": info.max,
            f"{prefix}_MIN": info.tiny,
            f"{prefix}_EPSILON": info.eps,
            f"{prefix}_DIG": info.precision,
            f"{prefix}_MANT_DIG": info.nmant + 1,
            f"{prefix}_MAX_EXP": info.maxexp,
            f"{prefix}_MIN_EXP": info.minexp + 1,
            f"{prefix}_MAX_10_EXP": math.floor(math.log10(info.max)),
            f"{prefix}_MIN_10_EXP": math.ceil(math.log10(info.tiny)),
        }
        one = np.longdouble(1)
        pi, ln2, ln10 = 4 * np.arctan(one), np.log(2 * one), np.log(10 * one)
        exact = {"E": np.exp(one), "LOG2E": 1 / ln2, "LOG10E": 1 / ln10, "LN2": ln2, "LN10": ln10}
        exact |= {"PI": pi, "PI_2": pi / 2, "PI_4": pi / 4, "1_PI": 1 / pi, "2_PI": 2 / pi}
        exact |= {
            "2_SQRTPI": 2 / np.sqrt(pi),
            "SQRT2": np.sqrt(2 * one),
            "SQRT1_2": np.sqrt(one / 2),
        }
        values |= {f"M_{name}{suffix}": value.astype(dtype) for name, value in exact.items()}
        conditions += [f"{name} == {float(value).hex()}" for name, value in values.items()]
    for prefix, size in ("CHAR", 1), ("SHRT", 2), ("INT", 4), ("LONG", 8):
        signed, unsigned = np.iinfo(f"i{size}"), np.iinfo(f"u{size}")
        conditions += [f"{prefix}_MAX == {signed.max}", f"{prefix}_MIN + 1 == {signed.min + 1}"]
        conditions += [f"U{prefix}_MAX == {unsigned.max}UL"]
    assert_all_hold([*conditions, "NAN != NAN", "INFINITY > MAXFLOAT", "sizeof(HUGE_VAL) == 8"])


def test_image_constants_agree_with_the_khronos_header():
    api = Path("/usr/include/CL/cl.h")
    if not api.exists():
        missing("CL/cl.h (Debian package opencl-headers)")
    numbers = dict(re.findall(r"#define CL_(\w+) +(0x10[B-E]\w)\b", api.read_text()))
    ours = re.findall(r"#define CLK_(\w+) 0x10\w\w", clang.HEADER.read_text())
    assert len(ours) > 30
    assert_all_hold(f"CLK_{name} == {numbers[name]}" for name in ours)


def test_what_older_compilers_only_warn_of_still_builds():
    source = "void f(global int *p); kernel void k(global float *a) { f(a); }"
    assert "warning: incompatible pointer types" in translate(source).log
    with pytest.raises(BuildError, match="error: incompatible pointer types"):
        translate(source, "-Werror")


def test_a_global_pointer_is_not_a_private_one_before_opencl_c_2():
    source = "void f(int *p) {}\nkernel void k(global int *a) { f(a); }"
    with pytest.raises(BuildError, match=r":2:34: error: .* changes address space"):
        translate(source)
    assert translate(source, "-cl-std=CL2.0").log == ""


def test_a_library_has_no_debug_info():
    ir = clang.translate_library(HALF + "half twice(half *x) { return 2 * *x; }")
    assert "half @twice(ptr addrspace(4)" in ir
    assert "!dbg" not in ir
