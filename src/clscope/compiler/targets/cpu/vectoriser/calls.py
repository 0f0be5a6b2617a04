"""Calls in vector code: of an intrinsic's vector form, or of a function for one lane at a time."""

import re
from collections.abc import Callable, Sequence

from clscope.compiler.ir import types
from clscope.compiler.ir.builder import BlockBuilder, Builder
from clscope.compiler.ir.model import Argument, Block, Function, Module, Value, zero
from clscope.compiler.ir.types import I1, I32, VOID

_ELEMENTWISE = frozenset(
    """fmuladd fma sqrt fabs minnum maxnum copysign floor ceil trunc rint nearbyint round roundeven
    smin smax umin umax ctpop bswap bitreverse fshl fshr sadd.sat ssub.sat uadd.sat usub.sat
    fptosi.sat fptoui.sat""".split()  # noqa: SIM905
)
_WITH_CONSTANT = frozenset({"abs", "ctlz", "cttz", "is.fpclass", "smul.fix"})
"""Elementwise too, but their last argument is a constant scalar."""
_INTRINSIC = re.compile(r"llvm\.(.+?)((?:\.(?:v\d+)?[if]\d+)+)")
OUT_OF_LINE = ("nounwind", "uwtable", "noinline", '"prefer-vector-width"="512"')


def is_elementwise(function: Function) -> bool:
    match = _INTRINSIC.fullmatch(function.name)
    return bool(match and match[1] in _ELEMENTWISE | _WITH_CONSTANT)


def call_elementwise(
    builder: Builder, function: Function, arguments: list[Value], widen: Callable[[Value], Value]
) -> Value:
    match = _INTRINSIC.fullmatch(function.name)
    assert match
    count = len(arguments) - (match[1] in _WITH_CONSTANT)
    vectors = [widen(argument) for argument in arguments[:count]]
    lanes = vectors[0].type.lanes
    name = f"llvm.{match[1]}{match[2].replace('.', f'.v{lanes}')}"
    result = types.vector(function.result, lanes)
    return builder.external(name, result, *vectors, *arguments[count:])


def call_in_each_lane(
    builder: Builder, function: Function, arguments: Sequence[Value], mask: Value
) -> Value:
    """An argument is a scalar if it is uniform. The lowest lane goes first."""
    shapes = "".join("v" if isinstance(each.type, types.VectorType) else "u" for each in arguments)
    name = f"{function.name}.lanes{mask.type.lanes}.{shapes}"
    if name not in builder.module.functions:
        parameters = [Argument(each.type) for each in arguments]
        made = for_each_lane(builder.module, name, function, parameters, mask.type.lanes)
        made.prefix = ("internal",)
        made.attributes = (*OUT_OF_LINE, *(word for word in function.attributes if word == "cold"))
        builder.module.functions[name] = made
    return builder.call(builder.module.functions[name], *arguments, mask)


def for_each_lane(
    module: Module, name: str, function: Function, parameters: list[Argument], lanes: int
) -> Function:
    """A function that calls `function` for each lane of a mask, which is its last parameter."""
    mask = Argument(types.vector(I1, lanes))
    result = VOID if function.result is VOID else types.vector(function.result, lanes)
    builder, entry, loop, done = BlockBuilder(module), Block(), Block(), Block()

    builder.enter(entry)
    wanted = lane_bits(builder, mask)
    builder.branch(builder.compare("ne", wanted, 0), loop, done)

    builder.enter(loop)
    pending = builder.phi(I32, (wanted, entry))
    results = [] if result is VOID else [builder.phi(result, (zero(result), entry))]
    lane = builder.external("llvm.cttz.i32", I32, pending, zero(I1))
    answer = builder.call(function, *(in_lane(builder, each, lane) for each in parameters))
    filled = [builder.emit("insertelement", result, (each, answer, lane)) for each in results]
    rest = builder.binary("and", pending, builder.binary("sub", pending, 1))
    for phi, value in zip((pending, *results), (rest, *filled), strict=True):
        phi.operands.append(value)
        phi.targets.append(loop)
    builder.branch(builder.compare("ne", rest, 0), loop, done)

    builder.enter(done)
    returned = [builder.phi(result, (zero(result), entry), (each, loop)) for each in filled]
    builder.emit("ret", operands=returned)
    made = Function(name, result, [*parameters, mask])
    made.blocks = builder.blocks
    return made


def lane_bits(builder: Builder, mask: Value) -> Value:
    """The mask as an `i32`, with the first lane in bit 0."""
    return builder.resize(builder.cast("bitcast", mask, types.integer(mask.type.lanes)), I32)


def first_lane(builder: Builder, mask: Value) -> Value:
    return builder.external("llvm.cttz.i32", I32, lane_bits(builder, mask), zero(I1))


def last_lane(builder: Builder, mask: Value) -> Value:
    above = builder.external("llvm.ctlz.i32", I32, lane_bits(builder, mask), zero(I1))
    return builder.binary("xor", above, 31)


def in_lane(builder: Builder, value: Value, lane: Value) -> Value:
    if not isinstance(value.type, types.VectorType):
        return value
    return builder.emit("extractelement", value.type.scalar, (value, lane))
