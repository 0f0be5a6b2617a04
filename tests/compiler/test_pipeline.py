"""The list of passes: its verifier, its dumps, and IR that stays valid until a target lowers it."""

import re
from dataclasses import dataclass
from pathlib import Path

import pytest

from clscope.compiler.backend import KernelBuild
from clscope.compiler.build import build
from clscope.compiler.compilation import unit_pass
from clscope.compiler.extension import Extension
from clscope.compiler.ir.model import Instruction, number
from clscope.compiler.ir.types import I32, I64
from clscope.compiler.variant import KERNEL_CHECKS, Variant
from clscope.errors import ClscopeError
from clscope.settings import Settings
from clscope.toolchain import tools

KERNELS = {
    "CL1.2": """
        constant int table[4] = {1, 2, 3, 4};
        typedef struct { int a[3]; float f; } pair;
        kernel void k(global pair *p, global int *count, read_only image2d_t image, int n) {
            local int tile[64]; int own[4];
            int l = get_local_id(0), i = get_global_id(0);
            event_t copied = async_work_group_copy(tile, count, 64, 0);
            wait_group_events(1, &copied);
            for (int j = 0; j < n; j++) own[j] = tile[l] / table[j];
            barrier(CLK_LOCAL_MEM_FENCE);
            p[i] = p[own[n]];
            p[i].a[n] = atomic_inc(count) + read_imagei(image, (int2)(i, 0)).x;
            printf("%d\\n", i);
        }""",
    "CL2.0": """
        global int total;
        int *either(int *a, int *b, int n) { return n > 2 ? a : b; }
        kernel void k(global int *out, int n) {
            local int tile[64]; int own = n, *kept[2] = {&own, tile};
            tile[get_local_id(0)] = work_group_reduce_add(n);
            barrier(CLK_LOCAL_MEM_FENCE);
            *either(out, tile, n) = *kept[n & 1] + total;
        }""",
}


def kernel_build(language="CL1.2", *extensions, **variant):
    program = build(KERNELS[language].encode(), f"-cl-std={language}", Path.cwd(), Settings())
    uninitialized = (2,)
    form = Variant(KERNEL_CHECKS, uninitialized=uninitialized, **variant)
    return KernelBuild(program, "k", form, extensions=extensions)


@pytest.mark.parametrize("language", KERNELS)
def test_llvm_accepts_each_stage_with_its_address_spaces(language, tmp_path, monkeypatch):
    monkeypatch.setenv("CLSCOPE_DUMP_IR", str(tmp_path / "stages"))
    kernel_build(language).run(through="insert-checks")
    stages = sorted((tmp_path / "stages").iterdir())
    assert (stages[0].name, stages[-1].stem.partition("-")[2]) == ("k.00-load.ll", "insert-checks")
    for stage in stages:
        triple = ("-cc1", "-triple", "spir64-unknown-unknown", "-disable-llvm-passes")
        done = tools.clang([*triple, "-emit-llvm-bc", "-x", "ir", stage, "-o", "-"])
        assert (stage.name, done.returncode, done.stderr) == (stage.name, 0, b"")


def test_the_last_stage_holds_the_helpers_of_builtins(tmp_path, monkeypatch):
    monkeypatch.setenv("CLSCOPE_DUMP_IR", str(tmp_path))
    source = b"kernel void k(global float *p) { p[0] = cos(p[1]); }"
    KernelBuild(build(source, "", Path.cwd(), Settings()), "k", Variant()).run()
    (last,) = tmp_path.glob("*-finish.ll")
    done = tools.clang(
        ["-cc1", "-disable-llvm-passes", "-emit-llvm-bc", "-x", "ir", last, "-o", "-"]
    )
    assert done.returncode == 0, done.stderr


def test_the_checks_leave_ids_barriers_and_atomics_to_the_target(tmp_path, monkeypatch):
    monkeypatch.setenv("CLSCOPE_DUMP_IR", str(tmp_path))
    kernel_build().run()
    (checked,) = (path.read_text() for path in tmp_path.glob("*insert-checks.ll"))
    operations = set(re.findall(r"call [^@]*@\"?clscope\.(\w+)", checked))
    assert {"id", "barrier", "atomic", "watch", "object_field", "runtime"} <= operations
    assert "addrspace(3)" in checked and "%worker" not in checked
    (lowered,) = (path.read_text() for path in tmp_path.glob("*-lower.ll"))
    assert "@clscope." not in lowered and "addrspace" not in lowered


def first(unit, op):
    return next(i for i in unit.entry.instructions() if i.op == op)


def use_before_definition(unit):
    block = next(b for b in unit.entry.blocks if first(unit, "sdiv") in b.instructions)
    division = first(unit, "sdiv")
    block.instructions.insert(0, Instruction("add", I32, (division, division)))


def mix_types(unit):
    first(unit, "sdiv").operands[1] = number(I64, 1)


def mix_address_spaces(unit):
    first(unit, "getelementptr").operands[0] = first(unit, "alloca")
    first(unit, "getelementptr").type = unit.entry.parameters[0].type


def drop_a_terminator(unit):
    unit.entry.blocks[-1].instructions.pop()


def drop_a_predecessor(unit):
    del first(unit, "phi").operands[0], first(unit, "phi").targets[0]


def give_a_wrong_detail(unit):
    first(unit, "id").detail = "global_id"


def drop_an_argument(unit):
    first(unit, "runtime").operands.pop()


def leave_an_operation(unit):
    unit.entry.blocks[0].instructions.insert(0, Instruction("stop_requested"))


FAULTS = [
    (use_before_definition, "inline", "does not dominate it"),
    (mix_types, "inline", "type i64, where i32 is needed"),
    (mix_address_spaces, "inline", "where ptr addrspace\\(1\\) is needed"),
    (drop_a_terminator, "inline", "exactly one terminator"),
    (drop_a_predecessor, "inline", "does not list the predecessors"),
    (give_a_wrong_detail, "inline", "detail of type str"),
    (drop_an_argument, "insert-checks", "does not match the prototype"),
    (leave_an_operation, "lower", "should have been lowered"),
]


@pytest.mark.parametrize(("spoil", "after", "complaint"), FAULTS)
def test_the_verifier_names_the_pass_that_spoils_the_ir(spoil, after, complaint, monkeypatch):
    @dataclass(frozen=True)
    class Spoiler(Extension):
        def edit(self, passes):
            passes.insert_after(after, unit_pass("spoil", spoil))

    monkeypatch.setenv("CLSCOPE_VERIFY", "1")
    with pytest.raises(ClscopeError, match=f"after the pass spoil, .*{complaint}"):
        kernel_build("CL1.2", Spoiler()).run()
