"""How a value of the IR is kept in C: as a list of scalars, its *parts*.

A vector has a part for each lane, and an integer too wide for C is cut into pieces. Integers are
unsigned, a pointer is a `ulong`, and a `half` is its bits in a `ushort`. A part is a variable
or a literal, so it can go into any expression without brackets.
"""

import math
import struct

from clscope.compiler.ir import types
from clscope.compiler.ir.model import Constant, Integer
from clscope.compiler.ir.types import DOUBLE, FLOAT, HALF, Type
from clscope.compiler.targets.opencl.manifest import Unsupported

Parts = list[str]

_UNSIGNED = {8: "uchar", 16: "ushort", 32: "uint", 64: "ulong"}
_REAL_FORMATS: dict[Type, str] = {HALF: "<e", FLOAT: "<f", DOUBLE: "<d"}


def unsigned(bits: int) -> str:
    return "bool" if bits == 1 else _UNSIGNED[max(bits, 8)]


def part_bits(type: Type) -> int:
    bits = type.bits
    if type.nesting or (bits > 8 and bits % 8):
        raise Unsupported(f"it computes with values of the type `{type}`")
    return bits if bits < 8 or bits in _UNSIGNED else math.gcd(bits, 32)


def c_type(type: Type) -> str:
    """That of each part."""
    return type.scalar.text if type.scalar in (FLOAT, DOUBLE) else unsigned(part_bits(type))


def c_types(type: Type) -> list[str]:
    if isinstance(type, types.StructType):
        return [each for field in type.fields for each in c_types(field)]
    return [c_type(type)] * (type.lanes * type.bits // part_bits(type))


def integer(value: int, bits: int = 64) -> str:
    value %= 1 << bits
    if bits < 32:
        return f"(({unsigned(bits)}){value})"
    return f"{value if value < 4096 else hex(value)}{'u' if bits == 32 else 'ul'}"


def signed(part: str, type: Type) -> str:
    bits = part_bits(type)
    return f"(-(int){part})" if bits == 1 else f"(({unsigned(bits)[1:]}){part})"


def to_bits(part: str, type: Type) -> str:
    return f"as_{unsigned(type.bits)}({part})" if type.scalar in (FLOAT, DOUBLE) else part


def from_bits(bits: str, type: Type) -> str:
    return f"as_{type.scalar.text}({bits})" if type.scalar in (FLOAT, DOUBLE) else bits


def to_real(part: str, type: Type) -> str:
    """Arithmetic on a `half` is done on floats, which are wide enough to round it exactly."""
    return f"cs_from_half({part})" if type.scalar is HALF else part


def from_real(real: str, type: Type) -> str:
    return f"cs_to_half({real})" if type.scalar is HALF else real


def regrouped(pieces: Parts, bits: int, new_bits: int) -> Parts:
    """The same bits in unsigned pieces of another width, the lowest first."""
    new = unsigned(new_bits)
    if new_bits < bits:
        mask = f" & {(1 << new_bits) - 1}" if new_bits < 8 else ""
        shifts = range(0, bits, new_bits)
        return [f"(({new})({piece} >> {shift}{mask}))" for piece in pieces for shift in shifts]
    count = new_bits // bits
    if count == 1:
        return pieces
    runs = (pieces[start : start + count] for start in range(0, len(pieces), count))
    joined = (" | ".join(f"({new}){x} << {n * bits}" for n, x in enumerate(run)) for run in runs)
    return [f"(({new})({each}))" for each in joined]


def bit_pieces(parts: Parts, type: Type, bits: int) -> Parts:
    """A value's bits, in unsigned pieces of this width."""
    return regrouped([to_bits(part, type) for part in parts], part_bits(type), bits)


def from_pieces(pieces: Parts, bits: int, type: Type) -> Parts:
    """The inverse of `bit_pieces`. Pieces that are left over are ignored."""
    own = regrouped(pieces, bits, part_bits(type))[: len(c_types(type))]
    return [from_bits(piece, type) for piece in own]


def is_zero(constant: Constant) -> bool:
    return constant.name in ("zeroinitializer", "undef", "poison", "null")


def real_bits(constant: Constant) -> int:
    """LLVM spells a `half` by its own bits, and any other real as a double."""
    text = constant.name
    if text.startswith("0xH"):
        return int(text[3:], 16)
    if text.startswith("0x"):
        bits = int(text, 16)
        if constant.type is DOUBLE:
            return bits
        value = struct.unpack("<d", bits.to_bytes(8, "little"))[0]
        if math.isnan(value):  # A conversion might change its payload.
            return bits >> 32 & 1 << 31 | 0xFF << 23 | bits >> 29 & (1 << 23) - 1
    else:
        value = float(text)
    return int.from_bytes(struct.pack(_REAL_FORMATS[constant.type], value), "little")


def literal(constant: Constant) -> Parts:
    """For any constant that is no aggregate of others."""
    type = constant.type
    if is_zero(constant):
        return [f"(({each})0)" for each in c_types(type)]
    bits = part_bits(type)
    if isinstance(constant, Integer):
        return [integer(constant.value >> shift, bits) for shift in range(0, type.bits, bits)]
    return [from_bits(integer(real_bits(constant), bits), type)]
