"""Notes which operations of the source the checks `values` and `numerics` look at.

It runs on clang's own IR. That still says which arithmetic is signed, and the builtins' own
conversions and arithmetic are not yet mixed with the user's.
"""

import itertools
import re
from collections.abc import Collection, Iterator
from dataclasses import replace

from clscope.compiler.builtins import images
from clscope.compiler.builtins.domains import DOMAINS
from clscope.compiler.builtins.mangling import demangle
from clscope.compiler.builtins.types import INTEGERS, REALS, SIGNED, UNSIGNED, NumberType
from clscope.compiler.frontend.options import BuildOptions
from clscope.compiler.ir import types
from clscope.compiler.ir.builder import Builder
from clscope.compiler.ir.editing import rewrite
from clscope.compiler.ir.model import Instruction, Value
from clscope.compiler.ir.types import I32, I64, VOID
from clscope.compiler.passes.library import plain_name
from clscope.compiler.passes.normalize import SATURATING_CASTS
from clscope.compiler.tables import NAN_LABELS, UNDEFINED_LABELS, Hazard
from clscope.compiler.unit import Unit

_CONVERSION = re.compile(rf"convert_({'|'.join(INTEGERS)})\d*(_rt[ezpn])?")
_IMAGE_ACCESS = re.compile(r"(read|write)_image(f|h|i|ui)")
_OPERATORS = {
    **{"add": "+", "sub": "-", "mul": "*", "sdiv": "/", "srem": "%"},
    **{"fadd": "+", "fsub": "-", "fmul": "*", "fdiv": "/", "frem": "%"},
}
_STAYS_FINITE = re.compile(
    r"f?(min|max)(mag)?|clamp|fabs|floor|ceil|trunc|round|rint|copysign|sign|step|atan2?(pi)?|tanh"
    r"|erfc?|cbrt|asinh|(bit)?select|shuffle2?|(sub|work)_group_.*|atomic_.*|_.*"
)
"""The builtins that give a finite number for finite numbers, and no NaN for an infinity."""
_ONLY_OVERFLOWS = re.compile(r"(native_|half_)?exp(2|10|m1)?|sinh|cosh|ldexp|hypot|convert_.*|")
"""Those that can give an infinity, but no NaN. The empty name is a cast's."""
_MOVES_DATA = re.compile(r"v(load|store)|.*image")
"""For the name of a builtin that reaches memory, and does no arithmetic that the user asked for."""


def mark_hazards(unit: Unit, checks: Collection[str], options: BuildOptions) -> None:
    if "values" not in checks and "numerics" not in checks:
        return
    marker = _Marker(checks, options.promises_finite)
    for function in unit.functions:
        if function not in unit.builtins:
            rewrite(unit.module, function, marker.mark)
        elif "numerics" in checks and not _MOVES_DATA.search(function.name):
            for call in function.instructions():  # Such as the sine that `sincos` takes.
                if call.op == "call":
                    marker.note(call, marker.births(call))


class _Marker:
    def __init__(self, checks: Collection[str], promises_finite: bool) -> None:
        self.values, self.numerics = "values" in checks, "numerics" in checks
        self.promises_finite = promises_finite
        undefined = itertools.cycle(UNDEFINED_LABELS)
        self.labels = {
            "nan": itertools.cycle(NAN_LABELS),
            "conversion": undefined,
            "domain": undefined,
        }

    def mark(self, builder: Builder, instruction: Instruction) -> Value:
        if self.values:
            self.note(instruction, _conversions(instruction))
            if instruction.op == "call":
                _announce_image_use(builder, instruction)
        if self.numerics:
            for found in _overflows, _domains, self.births:
                self.note(instruction, found(instruction))
        return instruction

    def note(self, instruction: Instruction, hazards: Iterator[Hazard]) -> None:
        for hazard in hazards:
            label = next(self.labels[hazard.kind]) if hazard.kind in self.labels else 0
            is_vector = isinstance(instruction.type, types.VectorType)
            all_of_them = (
                *instruction.notes.hazards,
                replace(hazard, label=label, is_vector=is_vector),
            )
            instruction.notes = instruction.notes._replace(hazards=all_of_them)

    def births(self, instruction: Instruction) -> Iterator[Hazard]:
        """Of a NaN, or of an infinity that was promised not to occur."""
        if not _is_real(instruction) or not any(map(_is_real, instruction.operands)):
            return
        if instruction.op == "call" and not instruction.callee.defined:
            name = plain_name(instruction.callee)
            if name.startswith("llvm."):
                name = name.split(".")[1].replace("fmuladd", "*+")
        elif instruction.op in _OPERATORS or instruction.op == "fptrunc":
            name = _OPERATORS.get(instruction.op, "")
        else:
            return
        may_overflow_only = _ONLY_OVERFLOWS.fullmatch(name) and not self.promises_finite
        if not (_STAYS_FINITE.fullmatch(name) or may_overflow_only):
            operands = tuple(_element(value.type) for value in instruction.operands)
            yield Hazard("nan", name, operands, promises_finite=self.promises_finite)


def _is_real(value: Value) -> bool:
    return isinstance(value.type.scalar, types.FloatType)


def _element(type: types.Type, is_signed: bool = True) -> str:
    if isinstance(type.scalar, types.FloatType):
        return type.scalar.text
    return (SIGNED if is_signed else UNSIGNED)[min(type.scalar.size, 8).bit_length() - 1]


def _builtin(call: Instruction) -> tuple[str, tuple[str, ...]]:
    """The name of the pure builtin that it calls, if any, and its parameters' element types."""
    is_declared = call.op == "call" and not call.callee.defined
    if not (is_declared and (overload := demangle(call.callee.name))):
        return "", ()
    numbers = (each.element for each in overload.parameters if isinstance(each, NumberType))
    return overload.name, tuple(numbers)


def _conversions(instruction: Instruction) -> Iterator[Hazard]:
    op = instruction.op
    if op == "call":
        op = SATURATING_CASTS.get(instruction.callee.name.rsplit(".", 2)[0], op)
    if op in ("fptosi", "fptoui") and instruction.type.bits in (8, 16, 32, 64):
        source = _element(instruction.operands[0].type)
        yield Hazard("conversion", "", (source,), _element(instruction.type, op == "fptosi"))
    elif op == "call" and "convert_" in instruction.callee.name:
        name, operands = _builtin(instruction)
        if (match := _CONVERSION.fullmatch(name)) and operands[0] in REALS:
            yield Hazard("conversion", name, operands, match[1])


def _overflows(instruction: Instruction) -> Iterator[Hazard]:
    is_signed = "nsw" in instruction.flags or (
        instruction.op in ("sdiv", "srem") and "exact" not in instruction.flags
    )
    is_scalar = instruction.type in (I32, I64)
    if is_signed and is_scalar and instruction.op in _OPERATORS:
        yield Hazard("overflow", _OPERATORS[instruction.op], (_element(instruction.type),) * 2)


def _domains(instruction: Instruction) -> Iterator[Hazard]:
    name, operands = _builtin(instruction)
    if name in DOMAINS and operands[0] in DOMAINS[name].elements:
        yield Hazard("domain", name, operands)


def _announce_image_use(builder: Builder, call: Instruction) -> None:
    overload = demangle(call.callee.name) if "_image" in call.callee.name else None
    is_builtin = "!dbg" not in call.callee.metadata
    if not (overload and is_builtin and _IMAGE_ACCESS.fullmatch(overload.name)):
        return
    image = call.operands[0]
    field = builder.emit("image_field", I64, [image], images.FIELDS.index("channel_type"))
    operands = [image, builder.resize(field, I32)]
    if str(overload.parameters[1]) == "ocl_sampler":
        operands.append(builder.cast("ptrtoint", call.operands[1], I32))
    coordinates = next(each for each in overload.parameters if isinstance(each, NumberType))
    use = builder.emit("image_use", VOID, operands)
    use.notes = use.notes._replace(
        hazards=(Hazard("image", overload.name, (coordinates.element,)),)
    )
