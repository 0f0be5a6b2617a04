"""The one list of passes, and the wrapper that runs each.

Two variables in the environment help with work on the compiler:

    CLSCOPE_VERIFY=1        verifies the IR after every pass
    CLSCOPE_DUMP_IR=FOLDER  writes it there after every pass, as KERNEL.NN-PASS.ll
"""

import gc
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from clscope.compiler.analysis.effects import find_effects
from clscope.compiler.analysis.facts import Facts
from clscope.compiler.analysis.idioms.summary import Idioms
from clscope.compiler.analysis.speculation import mark_speculated_loads
from clscope.compiler.checks.inspector import keep_inspector
from clscope.compiler.checks.kernel import insert_checks
from clscope.compiler.compilation import (
    Compilation,
    Pass,
    PassList,
    Target,
    function_pass,
    unit_pass,
)
from clscope.compiler.extension import Extension
from clscope.compiler.ir import verifier
from clscope.compiler.ir.printer import render
from clscope.compiler.passes.alignment import require_natural_alignment
from clscope.compiler.passes.hazards import mark_hazards
from clscope.compiler.passes.image_formats import specialise_images
from clscope.compiler.passes.inline import inline_all_calls, inline_calls
from clscope.compiler.passes.intrinsics import lower_intrinsics, lower_sub_group_queries
from clscope.compiler.passes.lanes import narrow_lanes
from clscope.compiler.passes.library import link_impure_builtins, name_builtin_calls
from clscope.compiler.passes.loading import load_unit
from clscope.compiler.passes.normalize import normalize
from clscope.compiler.passes.numbering import number_accesses
from clscope.compiler.passes.padding import mark_padding
from clscope.compiler.passes.promote import promote_variables
from clscope.compiler.passes.provenance import keep_provenance
from clscope.compiler.passes.subscripts import mark_subscripts
from clscope.compiler.passes.variables import declare_privates, list_objects
from clscope.compiler.program import Program
from clscope.compiler.variant import LaunchShape, Variant
from clscope.errors import ClscopeError
from clscope.files import write_atomically

_IMAGE_TYPE = re.compile(r'target\("spirv\.Image"[^)]*\)')
_HANDLE_TYPE = re.compile(r'target\("spirv\.\w+"[^)]*\)')


def _preparing_passes(inlines_all: bool = False) -> list[Pass]:
    return [
        # Bring clang's IR to a few known forms. No access is added, removed or moved.
        unit_pass("link-builtins", link_impure_builtins),
        Pass(
            "mark-hazards",
            lambda each: mark_hazards(each.unit, each.variant.checks, each.program.options),
        ),
        function_pass("normalize", normalize),
        unit_pass("name-builtin-calls", name_builtin_calls),
        function_pass("require-alignment", require_natural_alignment),
        Pass("lower-intrinsics", _lower_intrinsics),
        function_pass("narrow-lanes", narrow_lanes),
        # Note what the source meant, while its variables are still in memory.
        unit_pass("number-accesses", number_accesses),
        unit_pass("mark-padding", mark_padding),
        unit_pass("mark-subscripts", mark_subscripts),
        unit_pass("mark-speculated", mark_speculated_loads),
        unit_pass("declare-privates", declare_privates),
        # Make it easy to analyse.
        unit_pass("promote", promote_variables),
        unit_pass("inline", inline_all_calls if inlines_all else inline_calls),
        Pass("specialise-images", lambda each: specialise_images(each.unit, each.variant)),
        function_pass("keep-provenance", keep_provenance),
        unit_pass("list-objects", list_objects),
    ]


def standard_passes(target: Target) -> PassList:
    return PassList(
        [
            *_preparing_passes(target.inlines_all),
            # Decide what to check, and say so in neutral operations.
            Pass("analyse", _analyse),
            Pass("keep-inspector", _keep_inspector),
            *target.passes_before_checks(),
            Pass("insert-checks", insert_checks),
            # Decide how it runs.
            *target.passes_after_checks(),
        ]
    )


def _lower_intrinsics(compilation: Compilation) -> None:
    unit = compilation.unit
    for function in unit.functions:
        lower_sub_group_queries(unit.module, function, compilation.variant.sub_group_size)
        lower_intrinsics(unit.module, function)


def _analyse(compilation: Compilation) -> None:
    facts = compilation.facts = Facts(compilation.unit, compilation.variant, compilation.shape)
    compilation.effects = find_effects(compilation.unit, facts.pointers)
    if compilation.unit.debug and facts.proven.conflicting:
        facts.idioms = _idioms_of_optimised_form(compilation)


def _keep_inspector(compilation: Compilation) -> None:
    if compilation.variant.race_mode == "inspect":
        facts = compilation.facts
        assert facts.race_filter and facts.race_filter.inspection
        keep_inspector(compilation.unit, facts.race_filter.inspection)
        facts.find_waiting()


def _idioms_of_optimised_form(compilation: Compilation) -> Idioms:
    """The debugger must stop at the same findings as a check reports."""
    program, variant = compilation.program, compilation.variant._replace(debug=False)
    unit = load_unit(program, compilation.unit.signature.name, debug=False)
    twin = Compilation(program, unit, variant, None)
    for each in _preparing_passes():
        each.run(twin)
    facts = Facts(unit, variant, None)
    idioms = facts.find_idioms(facts.proven.shared | facts.proven.conflicting)
    return idioms.carried_over(unit, compilation.unit)


class Pipeline:
    """Takes one form of one kernel through the passes. It can stop after one and go on later."""

    def __init__(
        self,
        program: Program,
        kernel: str,
        variant: Variant,
        shape: LaunchShape | None,
        target: Target,
        extensions: Sequence[Extension] = (),
    ) -> None:
        self._passes = standard_passes(target)
        for extension in extensions:
            extension.edit(self._passes)
        self._done = 0
        self._verifies = os.environ.get("CLSCOPE_VERIFY", "") not in ("", "0")
        self._dump_folder = os.environ.get("CLSCOPE_DUMP_IR")
        with garbage_collection_paused():
            unit = load_unit(program, kernel, variant.debug)
        self.compilation = Compilation(program, unit, variant, shape)
        self._inspect("load")

    def run(self, through: str | None = None) -> Compilation:
        """Runs the remaining passes, or stops after the one called `through`."""
        end = self._passes.position_of(through) + 1 if through else len(self._passes)
        with garbage_collection_paused():
            for each in self._passes[self._done : end]:
                each.run(self.compilation)
                self._done += 1
                self._inspect(each.name)
        return self.compilation

    def _inspect(self, last_pass: str) -> None:
        """Dumps and verifies the IR, if the environment asks for that."""
        unit = self.compilation.unit
        if self._dump_folder:
            name = f"{unit.signature.name}.{self._done:02}-{last_pass}.ll"
            is_finished = any(each.name == "finish" for each in self._passes[: self._done])
            _dump(self.compilation, Path(self._dump_folder, name), is_finished)
        if not self._verifies:
            return
        for function in unit.functions:
            for fault in verifier.faults(unit.module, function, self.compilation.allowed_ops):
                raise ClscopeError(
                    f"after the pass {last_pass}, the IR of `{function.name}` is invalid: {fault}",
                    "this is a bug in clscope: please report it with the kernel",
                )


def _dump(compilation: Compilation, path: Path, is_finished: bool) -> None:
    """Writes IR that LLVM can read.

    The passes treat images and other opaque handles as pointers, so their types are written as
    pointers too.
    """
    unit = compilation.unit
    callees = (callee for function in unit.functions for callee in function.callees())
    # Until the pass `finish`, the module also declares what only other kernels call.
    functions = None if is_finished else dict.fromkeys([*unit.functions, *callees])
    text = render(unit.module, functions)
    text = _HANDLE_TYPE.sub("ptr", _IMAGE_TYPE.sub("ptr addrspace(1)", text))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ClscopeError(
            f"cannot make {path.parent} (CLSCOPE_DUMP_IR): {error.strerror}"
        ) from None
    write_atomically(path, text)


@contextmanager
def garbage_collection_paused() -> Iterator[None]:
    """The IR is many small objects that all stay alive, and Python's cycle collector would spend
    40% of the time in scanning them."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
