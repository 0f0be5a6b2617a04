"""The C for LLVM's pure instructions on numbers: an expression for each part of the result."""

from collections.abc import Callable

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Aggregate, Instruction, Integer
from clscope.compiler.ir.opcodes import Op
from clscope.compiler.ir.types import DOUBLE, HALF, Type
from clscope.compiler.targets.opencl import parts
from clscope.compiler.targets.opencl.body import Body
from clscope.compiler.targets.opencl.manifest import Unsupported
from clscope.compiler.targets.opencl.parts import Parts, from_real, signed, to_real

_OPERATORS: dict[Op, str] = {
    "add": "+", "sub": "-", "mul": "*", "udiv": "/", "urem": "%", "sdiv": "/", "srem": "%",
    "shl": "<<", "lshr": ">>", "ashr": ">>", "and": "&", "or": "|", "xor": "^",
    "fadd": "+", "fsub": "-", "fmul": "*", "fdiv": "/",
}  # fmt: skip
_RELATIONS = {"eq": "==", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}
_REAL_RELATIONS = {
    **{f"o{name}": f"{{0}} {sign} {{1}}" for name, sign in _RELATIONS.items()},
    "one": "{0} < {1} || {0} > {1}",
    "ueq": "!({0} < {1} || {0} > {1})",
    "une": "{0} != {1}",
    "ult": "!({0} >= {1})",
    "ule": "!({0} > {1})",
    "ugt": "!({0} <= {1})",
    "uge": "!({0} < {1})",
    "ord": "{0} == {0} && {1} == {1}",
    "uno": "{0} != {0} || {1} != {1}",
    "true": "true",
    "false": "false",
}


def _is_wide(type: Type) -> bool:
    return parts.part_bits(type) < type.bits


def _too_wide(type: Type) -> Unsupported:
    return Unsupported(f"it computes with integers of {type.bits} bits")


def _pairs(body: Body, instruction: Instruction) -> list[tuple[str, str]]:
    return list(zip(*map(body.of, instruction.operands), strict=True))


def _bitwise(body: Body, instruction: Instruction) -> Parts:
    return [f"{a} {_OPERATORS[instruction.op]} {b}" for a, b in _pairs(body, instruction)]


def _integer(body: Body, instruction: Instruction) -> Parts:
    op, type, sign = instruction.op, instruction.type, _OPERATORS[instruction.op]
    if _is_wide(type):
        return _double_word(body, instruction)
    pairs = _pairs(body, instruction)
    # C's signed arithmetic tells the vendor's compiler what `nsw` does.
    if op in ("sdiv", "srem", "ashr") or ("nsw" in instruction.flags and type.bits >= 32):
        return [f"{signed(a, type)} {sign} {signed(b, type)}" for a, b in pairs]
    if type.bits >= 32:
        return [f"{a} {sign} {b}" for a, b in pairs]
    return [f"((uint){a} {sign} (uint){b}) & {(1 << type.bits) - 1}" for a, b in pairs]


def _double_word(body: Body, instruction: Instruction) -> Parts:
    """The checks test 64-bit arithmetic by doing it in 128 bits."""
    type = instruction.type
    if type is not types.integer(128) or instruction.op not in ("add", "sub", "mul"):
        raise _too_wide(type)
    (a, high_a), (b, high_b) = (
        [body.variable("ulong", each) for each in parts.bit_pieces(body.of(value), type, 64)]
        for value in instruction.operands
    )
    halves = {
        "add": (f"{a} + {b}", f"{high_a} + {high_b} + ({a} + {b} < {a})"),
        "sub": (f"{a} - {b}", f"{high_a} - {high_b} - ({a} < {b})"),
        "mul": (f"{a} * {b}", f"mul_hi({a}, {b}) + {a} * {high_b} + {high_a} * {b}"),
    }[instruction.op]
    return parts.from_pieces([body.variable("ulong", each) for each in halves], 64, type)


def _real(body: Body, instruction: Instruction) -> Parts:
    type, op = instruction.type, instruction.op
    form = "fmod({}, {})" if op == "frem" else f"{{}} {_OPERATORS[op]} {{}}"
    pairs = _pairs(body, instruction)
    return [from_real(form.format(to_real(a, type), to_real(b, type)), type) for a, b in pairs]


def _negate(body: Body, instruction: Instruction) -> Parts:
    form = "{} ^ 0x8000" if instruction.type.scalar is HALF else "-{}"
    return list(map(form.format, body.of(instruction.operands[0])))


def _compare_integers(body: Body, instruction: Instruction) -> Parts:
    predicate, type = instruction.predicate, instruction.operands[0].type
    pairs, relation = _pairs(body, instruction), _RELATIONS[predicate[-2:]]
    if _is_wide(type):
        if predicate not in ("eq", "ne"):
            raise _too_wide(type)
        return [f"({' | '.join(f'({a} ^ {b})' for a, b in pairs)}) {relation} 0"]
    return [related(predicate, a, b, type) for a, b in pairs]


def related(predicate: str, left: str, right: str, type: Type = types.I64) -> str:
    if predicate[0] == "s":
        left, right = signed(left, type), signed(right, type)
    return f"{left} {_RELATIONS[predicate[-2:]]} {right}"


def _compare_reals(body: Body, instruction: Instruction) -> Parts:
    form, type = _REAL_RELATIONS[instruction.predicate], instruction.operands[0].type
    return [form.format(to_real(a, type), to_real(b, type)) for a, b in _pairs(body, instruction)]


def _resize(body: Body, instruction: Instruction) -> Parts:
    source, type = instruction.operands[0], instruction.type
    given = body.of(source)
    if _is_wide(type) and source.type.bits == 64:
        high = (
            f"(ulong)({signed(given[0], source.type)} >> 63)" if instruction.op == "sext" else "0ul"
        )
        return parts.from_pieces([given[0], f"({high})"], 64, type)
    if _is_wide(type) or _is_wide(source.type):
        raise _too_wide(max(type, source.type, key=lambda each: each.bits))
    if instruction.op == "sext":
        return [signed(each, source.type) for each in given]
    return [f"{each} & {(1 << type.bits) - 1}" if type.bits < 8 else each for each in given]


def to_integer(real: str, type: Type, is_signed: bool) -> str:
    """A plain cast that overflows would let the vendor's compiler drop the checks that follow."""
    name = "long" if type.bits == 64 else "int"
    if not is_signed and type.bits >= 32:
        name = "u" + name
    return f"convert_{name}_sat({real})"


def _to_integer(body: Body, instruction: Instruction) -> Parts:
    source, is_signed = instruction.operands[0], instruction.op == "fptosi"
    reals = (to_real(each, source.type) for each in body.of(source))
    return [to_integer(each, instruction.type, is_signed) for each in reals]


def _to_real(body: Body, instruction: Instruction) -> Parts:
    source, type = instruction.operands[0], instruction.type
    given = [to_real(each, source.type) for each in body.of(source)]
    if instruction.op == "sitofp":
        given = [signed(each, source.type) for each in given]
    if type.scalar is HALF and source.type.scalar is DOUBLE:
        return [f"cs_double_to_half({each})" for each in given]
    c_type = "double" if type.scalar is DOUBLE else "float"
    return [from_real(f"({c_type}){each}", type) for each in given]


def _bitcast(body: Body, instruction: Instruction) -> Parts:
    source, type = instruction.operands[0], instruction.type
    pieces = parts.bit_pieces(body.of(source), source.type, parts.part_bits(type))
    return [parts.from_bits(piece, type) for piece in pieces]


def choose(conditions: Parts, chosen: Parts, others: Parts) -> Parts:
    conditions = conditions * (len(chosen) // len(conditions))
    return [f"{c} ? {a} : {b}" for c, a, b in zip(conditions, chosen, others, strict=True)]


def _select(body: Body, instruction: Instruction) -> Parts:
    return choose(*map(body.of, instruction.operands))


def _extract(body: Body, instruction: Instruction) -> Parts:
    (*lanes, last), (index,) = map(body.of, instruction.operands)
    return ["".join(f"{index} == {n} ? {lane} : " for n, lane in enumerate(lanes)) + last]


def _insert(body: Body, instruction: Instruction) -> Parts:
    lanes, (new,), (index,) = map(body.of, instruction.operands)
    return [f"{index} == {n} ? {new} : {lane}" for n, lane in enumerate(lanes)]


def _member(instruction: Instruction) -> slice:
    """The parts that an `extractvalue` or `insertvalue` is about."""
    type, start = instruction.operands[0].type, 0
    for index in instruction.indices:
        if not isinstance(type, types.StructType):
            raise Unsupported("it takes an array as one value")
        start += sum(len(parts.c_types(field)) for field in type.fields[:index])
        type = type.fields[index]
    return slice(start, start + len(parts.c_types(type)))


def moved_parts(body: Body, instruction: Instruction) -> Parts | None:
    """For an instruction that only rearranges its operands' parts, and so needs no code."""
    op, operands = instruction.op, instruction.operands
    index = operands[-1].value if operands and isinstance(operands[-1], Integer) else None
    if op == "freeze":
        return body.of(operands[0])
    if op == "extractelement" and index is not None:
        return [body.of(operands[0])[index]]
    if op == "insertelement" and index is not None:
        lanes = body.of(operands[0])
        return [*lanes[:index], body.one(operands[1]), *lanes[index + 1 :]]
    if op == "shufflevector":
        lanes, mask = body.of(operands[0]) + body.of(operands[1]), operands[2]
        picks = mask.elements if isinstance(mask, Aggregate) else [mask] * mask.type.lanes
        return [lanes[pick.value if isinstance(pick, Integer) else 0] for pick in picks]
    if op == "extractvalue":
        return body.of(operands[0])[_member(instruction)]
    if op == "insertvalue":
        whole = list(body.of(operands[0]))
        whole[_member(instruction)] = body.of(operands[1])
        return whole
    return None


RULES: dict[Op, Callable[[Body, Instruction], Parts]] = {
    **dict.fromkeys(("and", "or", "xor"), _bitwise),
    **dict.fromkeys(("add", "sub", "mul", "udiv", "sdiv", "urem", "srem"), _integer),
    **dict.fromkeys(("shl", "lshr", "ashr"), _integer),
    **dict.fromkeys(("fadd", "fsub", "fmul", "fdiv", "frem"), _real),
    **dict.fromkeys(("trunc", "zext", "sext"), _resize),
    **dict.fromkeys(("fptosi", "fptoui"), _to_integer),
    **dict.fromkeys(("sitofp", "uitofp", "fpext", "fptrunc"), _to_real),
    "fneg": _negate,
    "icmp": _compare_integers,
    "fcmp": _compare_reals,
    "bitcast": _bitcast,
    "select": _select,
    "extractelement": _extract,
    "insertelement": _insert,
}
