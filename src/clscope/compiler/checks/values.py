"""The checks `values` and `numerics`, which `passes.hazards` has prepared.

They only watch: the instrumenter calls `before` and `after` around each instruction's own handler,
and what they emit has no effect on the kernel's values.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from clscope.compiler.analysis import printf_formats
from clscope.compiler.analysis.taints import NANS, UNDEFINED, builtin_name, can_hold_nan
from clscope.compiler.checks import hazards, taint_rules
from clscope.compiler.checks.emitter import Emitter
from clscope.compiler.checks.objects import Objects
from clscope.compiler.checks.taint_rules import filled, taint_type
from clscope.compiler.checks.taints import Taints
from clscope.compiler.ir import types
from clscope.compiler.ir.editing import sink
from clscope.compiler.ir.model import Instruction, Value, number, zero
from clscope.compiler.ir.operations import Id, calls_defined
from clscope.compiler.ir.types import I1, I32, I64
from clscope.compiler.passes.simplify import needed_values
from clscope.compiler.tables import Hazard, Site
from clscope.native import functions as runtime
from clscope.native.events import Kind

_LABEL_BITS = 8
_FINITE_TESTS = ("isnan", "isinf", "isfinite", "isordered", "isunordered")
_KEEP_NAN = re.compile(r"llvm\.fmuladd\..*|fma|mad")
"""Like most operators, these give no finite number for a NaN or an infinity."""


class ValueChecks:
    """Those of one function."""

    def __init__(self, emitter: Emitter, objects: Objects, taints: Taints) -> None:
        self.emitter, self.objects, self.taints = emitter, objects, taints
        self.facts, self.analysis = emitter.facts, taints.analysis
        checks = self.facts.variant.checks if self.facts.variant.race_mode != "inspect" else ()
        self.checks_formats = "values" in checks
        self.is_on = "values" in checks or "numerics" in checks
        keeps_dead_code = self.facts.unit.debug and "numerics" in checks
        self.needed = needed_values(emitter.function) if keeps_dead_code else None
        """In the debug form: what would not be dropped as dead code in the others."""
        self.twins: dict[Instruction, Value] = {}
        """See `_watch_product`."""
        self._operands: list[Value] = []
        """Those of the current instruction, before its handler has changed them."""

    def before(self, instruction: Instruction) -> None:
        if not self.is_on:
            return
        for hazard in instruction.notes.hazards:
            if hazard.kind == "overflow":
                self._check_overflow(instruction, hazard)
        if instruction.op == "printf" and self.checks_formats:
            self._check_format(instruction)
        if self.analysis:
            self.taints.report_addresses(instruction)
            if effect := self.taints.effects.get(instruction.op):
                effect(instruction)
            elif self.analysis.promises_finite and _tests_finiteness(instruction):
                for operand in dict.fromkeys(instruction.operands):
                    if self.analysis.in_value(operand) & NANS:
                        self.taints.report(operand, "finite-test")
            self._operands = list(instruction.operands)

    def after(self, instruction: Instruction) -> None:
        """Emits the taint of the instruction's result."""
        emitter, known = self.emitter, self.taints.known
        if not (self.is_on and self.analysis.in_value(instruction)) or instruction in known:
            return
        type = taint_type(instruction.type)
        if calls_defined(instruction):
            known[instruction] = emitter.load(type, emitter.scratch(type))
            return
        is_tested = self.analysis.in_value(instruction) & NANS
        if instruction.op == "fmul" and "contract" in instruction.flags and is_tested:
            self._watch_product(instruction)
        parts = [self._inherited(instruction)]
        for hazard in instruction.notes.hazards:
            if hazard.label:
                goes_wrong = self._test(instruction, hazard)
                self._note_birth(instruction, hazard, goes_wrong)
                parts.append(emitter.select(goes_wrong, filled(type, hazard.label), 0))
        known[instruction] = taint_rules.union(emitter, *parts) if any(parts) else zero(type)

    def finish(self) -> None:
        """Puts each watched product beside its sum again, since LLVM fuses only within a block."""
        if self.twins:
            sink(self.emitter.function, self.twins)

    def _inherited(self, instruction: Instruction) -> Value | None:
        """The taint that it gets from its operands."""
        emitter, labels = self.emitter, self.analysis.in_operands(instruction)
        taints = [self.taints.known.get(operand) for operand in self._operands]
        if not any(taints):
            return None
        taint = taint_rules.propagate(emitter, instruction, taints)
        if not labels & NANS or _keeps_nan(instruction):
            return taint
        stays = [taint_rules.is_undefined(emitter, taint)] if labels & UNDEFINED else []
        if isinstance(instruction.type.scalar, types.FloatType):
            stays.append(hazards.is_special(emitter, instruction, self.analysis.promises_finite))
        if len(stays) > 1:
            stays = [emitter.binary("or", *stays)]
        return emitter.select(stays[0], taint, 0) if stays else None

    def _watch_product(self, product: Instruction) -> None:
        """LLVM fuses a product into a sum only if nothing else uses it, and that changes the sum's
        last bit. So the tests look at a twin, whose factor has an opaque 0 mixed in."""
        emitter, (left, right) = self.emitter, self._watched(product.operands)
        type = taint_type(left.type)
        nothing = emitter.binary("lshr", emitter.emit("id", I64, (), Id("work_dim", 0)), 8)
        nothing = emitter.splat(emitter.resize(nothing, type.scalar), type)
        bits = emitter.binary("or", emitter.reinterpret(left, type), nothing)
        self.twins[product] = emitter.binary("fmul", emitter.reinterpret(bits, left.type), right)

    def _watched(self, values: Sequence[Value]) -> list[Value]:
        return [self.twins.get(v, v) if isinstance(v, Instruction) else v for v in values]

    def _test(self, instruction: Instruction, hazard: Hazard) -> Value:
        result, *operands = self._watched([instruction, *instruction.operands])
        if hazard.kind == "conversion":
            return hazards.conversion_overflows(self.emitter, hazard, operands[0])
        if hazard.kind == "domain":
            return hazards.is_outside_domain(self.emitter, hazard, instruction)
        is_lanewise = taint_rules.is_lanewise(instruction)
        return hazards.nan_is_born(self.emitter, hazard, result, operands, is_lanewise)

    def _note_birth(self, instruction: Instruction, hazard: Hazard, goes_wrong: Value) -> None:
        emitter, lanes = self.emitter, goes_wrong.type.lanes
        hazard = replace(
            hazard, is_range_tested=bool(self.analysis.range_tested >> hazard.label & 1)
        )
        with emitter.when(emitter.any_bit(goes_wrong)):
            lane: Value = zero(I32)
            label: Value = number(I32, hazard.label)
            if isinstance(goes_wrong.type, types.VectorType):
                mask = emitter.resize(
                    emitter.cast("bitcast", goes_wrong, types.integer(lanes)), I32
                )
                lane = emitter.intrinsic("cttz", I32, mask, zero(I1))
                label = emitter.binary("or", emitter.binary("shl", lane, _LABEL_BITS), label)
            scalars = [
                emitter.emit("extractelement", each.type.scalar, (each, lane))
                if isinstance(each.type, types.VectorType)
                else each
                for each in self._watched(instruction.operands)
            ]
            site = emitter.site(Site("hazard", hazard=hazard))
            emitter.runtime(runtime.TAINT_BORN, site, label, *self._bits(scalars))

    def _bits(self, scalars: Sequence[Value]) -> list[Value]:
        """Three arguments for the runtime."""
        emitter = self.emitter
        bits = (emitter.reinterpret(each, types.integer(each.type.bits)) for each in scalars)
        return [*(emitter.resize(each, I64) for each in bits), *[zero(I64)] * 3][:3]

    def _report(self, condition: Value, kind: Kind, site: Site, *operands: Value) -> None:
        emitter = self.emitter
        with emitter.when(condition):
            arguments = emitter.site(site), number(I32, kind), *self._bits(operands)
            emitter.runtime(runtime.VALUE_FAULT, *arguments)

    def _check_overflow(self, arithmetic: Instruction, hazard: Hazard) -> None:
        is_dead = self.needed is not None and arithmetic not in self.needed
        if is_dead or arithmetic in self.facts.proofs.safe:
            return
        is_proven = arithmetic in self.facts.proven.safe
        site = Site("hazard", hazard=hazard, proven=("no-wrap",) if is_proven else ())
        overflows = hazards.arithmetic_overflows(self.emitter, arithmetic)
        self._report(overflows, Kind.OVERFLOW, site, *arithmetic.operands)

    def image_use(self, use: Instruction) -> None:
        (hazard,), (image, type, *sampler) = use.notes.hazards, use.operands
        if self.is_on:
            is_wrong = hazards.image_mismatches(self.emitter, hazard, type, *sampler)
            facts = self.objects.field(image, "id"), type, *sampler
            self._report(is_wrong, Kind.IMAGE_MISMATCH, Site("hazard", hazard=hazard), *facts)

    def _check_format(self, call: Instruction) -> None:
        """A call is judged when compiling, and reported when it is made."""
        emitter, format = self.emitter, call.operands[0]
        for root, mismatch in printf_formats.mismatches(self.facts.unit, self.facts.pointers, call):
            wanted = self.objects.field_of(root, "id")
            is_given = emitter.compare("eq", self.objects.field(format, "id"), wanted)
            self._report(is_given, Kind.PRINTF_MISMATCH, Site("printf", mismatch=mismatch))


def _keeps_nan(instruction: Instruction) -> bool:
    """Whether the result is sure to be no number where an operand is none."""
    if not isinstance(instruction.type.scalar, types.FloatType):
        return can_hold_nan(instruction)
    if instruction.op == "call":
        return bool(_KEEP_NAN.fullmatch(builtin_name(instruction)))
    return instruction.op not in ("fdiv", "frem", "sitofp", "uitofp")


def _tests_finiteness(instruction: Instruction) -> bool:
    """Whether it is a test that finite maths lets a compiler drop, such as `x != x`."""
    if instruction.op != "fcmp":
        return builtin_name(instruction) in _FINITE_TESTS
    left, right = map(_without_reload, instruction.operands)
    return left is right


def _without_reload(value: Value) -> Value:
    return value.operands[0] if isinstance(value, Instruction) and value.op == "reload" else value
