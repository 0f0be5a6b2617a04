"""Calls of pure functions. A standard builtin is called by its name, so that the vendor's own maths
computes it. The rest get their bodies from clscope's library."""

from functools import reduce

from clscope.compiler.builtins.mangling import demangle
from clscope.compiler.builtins.types import NumberType, Overload
from clscope.compiler.ir import types
from clscope.compiler.ir.model import Aggregate, Function, Instruction, Value, zero
from clscope.compiler.passes.intrinsics import lower_intrinsics
from clscope.compiler.passes.library import link_builtins
from clscope.compiler.passes.normalize import normalize
from clscope.compiler.targets.opencl import parts
from clscope.compiler.targets.opencl.arithmetic import to_integer
from clscope.compiler.targets.opencl.body import Body
from clscope.compiler.targets.opencl.manifest import Unsupported
from clscope.compiler.targets.opencl.parts import Parts, from_real, to_real
from clscope.compiler.unit import Unit, callees_first

_HELPER_PREFIX = "__clscope_helper"
_NEWER_THAN_1_2 = ("ctz",)
_SAME_NAME = (
    "fma fabs sqrt floor ceil trunc rint round copysign sin cos exp exp2 log log2 log10 pow"
)
_REAL_INTRINSICS = {
    "fmuladd": "{0} * {1} + {2}",
    "minnum": "fmin({0}, {1})",
    "maxnum": "fmax({0}, {1})",
    "roundeven": "rint({0})",
    "nearbyint": "rint({0})",
    **{name: f"{name}({{all}})" for name in _SAME_NAME.split()},
}
_INTEGER_INTRINSICS = {
    "umin": "{0} < {1} ? {0} : {1}",
    "umax": "{0} > {1} ? {0} : {1}",
    "smin": "min({s0}, {s1})",
    "smax": "max({s0}, {s1})",
    "abs": "abs({s0})",
    "usub.sat": "{0} > {1} ? {0} - {1} : 0",
    "uadd.sat": "add_sat({0}, {1})",
    "sadd.sat": "add_sat({s0}, {s1})",
    "ssub.sat": "sub_sat({s0}, {s1})",
    "ctpop": "popcount({0})",
    "ctlz": "clz({0})",
    "cttz": "popcount(({type})(~{0} & ({0} - 1)))",
    "fshl": "{2} % {bits} ? {0} << {2} % {bits} | {1} >> ({bits} - {2} % {bits}) : {0}",
    "fshr": "{2} % {bits} ? {1} >> {2} % {bits} | {0} << ({bits} - {2} % {bits}) : {1}",
}
_REDUCTIONS = {"umax": "max({}, {})", "or": "({} | {})", "and": "({} & {})"}


def _standard(symbol: str, result: types.Type) -> Overload | None:
    """The builtin, if every vendor has it. Many have none for `half`."""
    overload = demangle(symbol)
    if not overload or overload.name.startswith("_") or overload.name in _NEWER_THAN_1_2:
        return None
    is_plain = all(isinstance(p, NumberType) and p.element != "half" for p in overload.parameters)
    return overload if is_plain and result.scalar is not types.HALF else None


def link_helpers(unit: Unit) -> list[Function]:
    """Defines the builtins that a vendor may lack. Returns them, each after those that it calls."""
    module = unit.module
    linked = link_builtins(module, [unit.entry], True, lambda f: not _standard(f.name, f.result))
    for function in linked:
        for call in function.instructions():
            if call.op == "call":
                callee = call.callee
                symbol = callee.name.removeprefix(_HELPER_PREFIX).partition(".")[0]
                if _standard(symbol, callee.result):
                    wanted = [each.type for each in callee.parameters]
                    call.detail = module.declare(symbol, callee.result, wanted)
    *helpers, _ = callees_first(unit.entry)
    for function in helpers:
        normalize(module, function)
        lower_intrinsics(module, function)
    return helpers


def call(body: Body, instruction: Instruction) -> Parts:
    """For a callee that has no body."""
    name, type = instruction.callee.name, instruction.type
    if name.startswith("llvm."):
        return _intrinsic(body, instruction)
    overload = _standard(name, type)
    if not overload:
        raise Unsupported(f"it needs `{name}`, which OpenCL C does not have")
    first = overload.parameters[0] if overload.name in ("max", "clamp") else None
    is_of_int = isinstance(first, NumberType) and first.element == "int"
    if is_of_int and (clamped := _clamped_at_zero(body, instruction)):
        return clamped
    arguments = []
    for wanted, value in zip(overload.parameters, instruction.operands, strict=True):
        assert isinstance(wanted, NumberType)
        lanes = ", ".join(f"({wanted.element}){part}" for part in body.of(value))
        arguments.append(lanes if wanted.width == 1 else f"({wanted})({lanes})")
    text = f"{overload.name}({', '.join(arguments)})"
    if type.lanes == 1:
        return [text]
    vector = f"{parts.c_type(type)}{type.lanes}"
    result = body.variable(vector, f"as_{vector}({text})")
    return [f"{result}.s{lane:x}" for lane in range(type.lanes)]


def _clamped_at_zero(body: Body, instruction: Instruction) -> Parts | None:
    """For a signed `max` or `clamp` of an `int` with a bound of zero: see `cs_at_least_zero`."""
    type, (one, other, *highest) = instruction.type, instruction.operands
    if type.scalar is not types.I32 or not (_is_zero(one) or _is_zero(other)):
        return None

    def lanes_of(value: Value) -> Parts:  # One scalar may stand for all lanes.
        return body.of(value) * (type.lanes // value.type.lanes)

    lanes = [f"cs_at_least_zero({each})" for each in lanes_of(other if _is_zero(one) else one)]
    for bounds in map(lanes_of, highest):
        lanes = [f"min({lane}, (int){bound})" for lane, bound in zip(lanes, bounds, strict=True)]
    return lanes


def _is_zero(value: Value) -> bool:
    if isinstance(value, Aggregate):
        return all(map(_is_zero, value.elements))
    return value is zero(value.type)


def _intrinsic(body: Body, instruction: Instruction) -> Parts:
    type, operands = instruction.type, instruction.operands
    name = instruction.callee.name.removeprefix("llvm.").rpartition(".")[0]
    if form := _REDUCTIONS.get(name.removeprefix("vector.reduce.")) if "." in name else None:
        return [reduce(form.format, body.of(operands[0]))]
    if name.startswith(("fptosi.sat.", "fptoui.sat.")):
        reals = (to_real(each, operands[0].type) for each in body.of(operands[0]))
        return [to_integer(each, type, name.startswith("fptosi")) for each in reals]
    if name == "smax" and (clamped := _clamped_at_zero(body, instruction)):
        return clamped
    rows = zip(*(body.of(each) for each in operands if each.type is type), strict=True)
    if name in _REAL_INTRINSICS:
        columns = ([to_real(each, type) for each in row] for row in rows)
        form = _REAL_INTRINSICS[name]
        return [from_real(form.format(*each, all=", ".join(each)), type) for each in columns]
    if name == "bswap" and type.bits <= 64:
        swapped = (parts.regrouped([part], type.bits, 8)[::-1] for (part,) in rows)
        return [parts.regrouped(each, 8, type.bits)[0] for each in swapped]
    if name not in _INTEGER_INTRINSICS or type.bits not in (8, 16, 32, 64):
        raise Unsupported(f"it uses the compiler builtin behind `{instruction.callee.name}`")
    form, c_type = _INTEGER_INTRINSICS[name], parts.c_type(type)
    return [
        form.format(
            *row,
            **{f"s{n}": parts.signed(part, type) for n, part in enumerate(row)},
            type=c_type,
            bits=type.bits,
        )
        for row in rows
    ]
