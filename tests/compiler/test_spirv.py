"""Kernels that arrive as SPIR-V, or in C++ for OpenCL."""

import random
from pathlib import Path

import numpy as np
import pytest
from support.kernels import Case, run_kernel
from support.spirv import assembled, compiled

from clscope.compiler.build import BuildError, build, compile_object, link
from clscope.compiler.frontend.kernel_names import readable_names
from clscope.compiler.frontend.spirv import translator
from clscope.errors import ClscopeError
from clscope.settings import Settings
from fuzz.adapter import compile_all
from fuzz.modules import damaged

ALL_CASES = map(Case, sorted((Path(__file__).parents[1] / "cases").glob("*.cl")))
CASES = [case for case in ALL_CASES if case.expected != "build-error"]
FOLDED = "convert_infinity_to_int"
"""The compiler that makes the SPIR-V folds its faulty conversion away."""
SHIFT = "kernel void k(global int *p) { p[get_global_id(0) + 1] = 1; }"


def module_of(case, *options):
    return compiled(case.path, *options, *" ".join(case.header.get("options", ())).split())


def cases(chosen):
    return pytest.mark.parametrize("case", chosen, ids=lambda case: case.path.stem)


def built(module):
    return build(module, "", Path.cwd(), Settings())


def assert_right(case, run):
    assert set(run.kinds) == {case.expected} - {"clean"}
    for position, total in case.sums().items():
        assert sum(run.arrays[position].tolist()) == pytest.approx(total, rel=1e-5)


@cases([case for case in CASES if case.path.stem != FOLDED])
def test_a_case_gives_the_same_kind_at_the_same_line(case):
    run = case.run(module_of(case, "-g"))
    assert_right(case, run)
    assert run.lines & case.marked or not case.marked


@cases([case for case in CASES if case.expected == "clean"])
def test_an_optimised_module_raises_no_false_alarm(case):
    assert_right(case, case.run(module_of(case, "-O2")))


@cases(
    [c for c in CASES if c.path.stem in ("race_local_missing_barrier", "uninit_local_histogram")]
)
def test_an_optimised_module_is_still_checked(case):
    module = module_of(case, "-O2", "-g")
    assert case.run(module).kinds[0] == case.expected
    assert "is optimised" in built(module).log


def test_without_debug_information_the_instruction_is_shown():
    module = compiled(SHIFT)
    (finding,) = run_kernel(module, 4, 4, np.zeros(4, "i4")).findings
    assert (finding.stack[0].function, finding.stack[0].text.split()[:3]) == (
        "k",
        ["store", "i32", "1,"],
    )
    assert finding.label == "arg0[4], but `arg0` holds 4 int"
    assert "compile it with -g" in built(module).log


def test_modules_link_with_each_other_and_with_source():
    parts = [
        compiled("int twice(int), one(void); kernel void k(global int *p) { *p = twice(one()); }"),
        compiled("int twice(int x) { return 2 * x; }", "-g"),
        b"int one(void) { return 1; }",
    ]
    objects = [compile_object(each, "", Path.cwd(), Settings(), {}) for each in parts]
    assert list(link(objects, "").kernels) == ["k"]
    with pytest.raises(BuildError, match="'twice' is declared, but defined nowhere"):
        link(objects[::2], "")


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("sub_group_shuffle(x, 3u)", lambda lane: 3 + 0 * lane),
        ("sub_group_shuffle_xor(x, 5u)", lambda lane: lane ^ 5),
        ("l < 7 & sub_group_shuffle_down(x, 1u) > x", lambda lane: lane < 7),
        ("intel_sub_group_shuffle_down(x, x + 8, 3u)", lambda lane: lane + 3),
        ("intel_sub_group_shuffle_up(x - 8, x, 3u)", lambda lane: lane - 3),
        ("intel_sub_group_shuffle((int2)(0, x), 7u - l).y", lambda lane: 7 - lane),
        ("intel_sub_group_block_read2(in).y", lambda lane: lane + 8),
        ("sub_group_ballot(l % 3).x", lambda lane: 0b10110110 + 0 * lane),
        ("sub_group_reduce_mul(x + 1)", lambda lane: 40320 + 0 * lane),
        ("work_group_scan_exclusive_mul(-1.0f)", lambda lane: (-1) ** lane),
        ("work_group_scan_inclusive_xor(x)", np.bitwise_xor.accumulate),
        ("sub_group_reduce_bitwise_and(~x)", lambda lane: ~7 + 0 * lane),
        ("work_group_reduce_bitwise_or(1 << x)", lambda lane: 255 + 0 * lane),
        ("sub_group_scan_exclusive_logical_and(3 - x)", lambda lane: lane < 4),
    ],
)
def test_sub_groups_move_values(call, expected):
    source = f"""#define DECLARE __attribute__((overloadable))
    DECLARE int sub_group_shuffle(int, uint), DECLARE sub_group_shuffle_xor(int, uint);
    DECLARE int sub_group_shuffle_down(int, uint);
    DECLARE int intel_sub_group_shuffle_down(int, int, uint);
    DECLARE int intel_sub_group_shuffle_up(int, int, uint);
    DECLARE int2 intel_sub_group_shuffle(int2, uint);
    DECLARE uint2 intel_sub_group_block_read2(const global uint *);
    DECLARE uint4 sub_group_ballot(int);
    DECLARE int sub_group_reduce_mul(int), DECLARE work_group_scan_inclusive_xor(int);
    DECLARE int sub_group_reduce_bitwise_and(int), DECLARE work_group_reduce_bitwise_or(int);
    DECLARE int sub_group_scan_exclusive_logical_and(int);
    DECLARE float work_group_scan_exclusive_mul(float);
    kernel void k(global int *out, const global uint *in) {{
        int l = get_local_id(0) % 8, x = l;
        out[get_local_id(0)] = {call};
    }}"""
    given = np.zeros(16, "i4"), np.arange(16, dtype="u4")
    run = run_kernel(source, 16, 16, *given, sub_group_size=8)
    assert (run.kinds, run.arrays[0].tolist()) == ([], expected(np.arange(16) % 8).tolist())


@pytest.mark.parametrize(
    ("preamble", "words"),
    [
        ("OpCapability Pipes\nOpMemoryModel Physical64 OpenCL", "lacks: Pipes"),
        ("OpCapability Shader\nOpMemoryModel Logical GLSL450", "lacks: Shader"),
        ("OpCapability Kernel\nOpCapability Addresses\nOpMemoryModel Physical32 OpenCL", "64 bits"),
        ('OpExtension "SPV_KHR_multiview"\nOpMemoryModel Physical64 OpenCL', "SPV_KHR_multiview"),
    ],
)  # fmt: skip
def test_what_the_device_lacks_is_refused_by_name(preamble, words):
    with pytest.raises(BuildError, match=words):
        built(assembled(preamble))


@pytest.mark.parametrize("its_type", ["%takes_int", "%int"])
def test_a_function_that_does_not_fit_its_type_is_refused(its_type):
    module = assembled(f"""
        OpCapability Kernel
        OpCapability Addresses
        OpMemoryModel Physical64 OpenCL
        OpEntryPoint Kernel %k "k"
        %void = OpTypeVoid
        %int = OpTypeInt 32 0
        %takes_int = OpTypeFunction %void %int
        %k = OpFunction %void None {its_type}
        %entry = OpLabel
        OpReturn
        OpFunctionEnd""")
    with pytest.raises(BuildError, match="does not fit its type"):
        built(module)


def test_a_damaged_module_is_refused_or_builds():
    whole, rng = compiled(SHIFT, "-g"), random.Random(1)
    modules = [whole[:-4], whole[:-41], *(damaged(whole, rng) for _ in range(30))]
    assert 10 <= list(map(compile_all, modules)).count(False) < len(modules)


STRUCTS = """
typedef struct { global int *to; int at[2]; } View;
typedef union { struct { char tag; int n; } with_gap; char bytes[8]; } Either;
View moved(View view, int by) { view.at[1] += by; return view; }
kernel void k(global int *p, global int *q) {
    View view;
    view.to = p;
    view.at[1] = 0;
    Either first, second, third;
    first.bytes[q[0] + 2] = 5;
    second = first;
    third = second;
    View copy = moved(view, q[1]);
    copy.to[copy.at[%d]] = third.bytes[q[0] + 2];
}"""


@pytest.mark.parametrize(
    ("field", "by", "kinds"),
    [(1, 1, []), (1, 10**6, ["out-of-bounds-write"]), (0, 1, ["uninitialized"])],
)
def test_structs_keep_their_pointers_padding_and_unset_fields(field, by, kinds):
    run = run_kernel(compiled(STRUCTS % field, "-g"), 1, 1, np.zeros(2, "i4"), np.int32([0, by]))
    assert run.kinds == kinds
    assert kinds or run.arrays[0].tolist() == [0, 5]
    assert by == 1 or "`p`" in run.findings[0].message


def test_without_the_translator_the_cure_is_named(monkeypatch):
    module = compiled("kernel void never_built_before(void) {}")
    monkeypatch.setattr(translator, "_PACKAGE", "absent")
    with pytest.raises(ClscopeError, match="translator is not installed") as error:
        built(module)
    assert "clscope[spirv]" in error.value.hint


def test_mangled_kernels_get_short_names_that_differ():
    symbols = "_ZTSZ4mainEUlN4sycl3_V17nd_itemILi1EEEE0_", "_ZTS5Named", "_Z1fPi", "_Z1fPf", "plain"
    expected = ["main::lambda2", "Named", "f", "f#2", "plain"]
    assert list(readable_names(symbols).values()) == expected


SPAN = """template <typename T> struct Span {
    global T *start;
    global T &operator[](int i) { return start[i]; }
};
kernel void k(global int *p) {
    Span<int> span{p};
    auto set = [&](int i) { span[i] = work_group_reduce_add(i); };
    set(get_global_id(0));
}"""


@pytest.mark.parametrize("language", ["CLC++", "clc++2021"])
def test_cxx_for_opencl_is_checked(language):
    run = run_kernel(SPAN, 4, 4, np.zeros(3, "i4"), options=f"-cl-std={language}")
    assert (run.kinds, run.lines, run.arrays[0].tolist()) == (["out-of-bounds-write"], {7}, [6] * 3)


def test_a_constructor_that_would_not_run_is_refused():
    source = "struct S { int x; S() : x(2) {} }; S s; kernel void k(global int *p) { *p = s.x; }"
    with pytest.raises(BuildError, match="constructors and destructors"):
        run_kernel(source, 1, 1, np.zeros(1, "i4"), options="-cl-std=CLC++")
