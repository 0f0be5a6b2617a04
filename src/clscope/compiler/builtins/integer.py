"""Integer functions."""

from collections.abc import Callable

from clscope.compiler.builtins.templates import BINARY, TERNARY, UNARY, Template, with_scalars
from clscope.compiler.builtins.types import BITS, INTEGERS, SIGNED, UNSIGNED, WIDTHS, NumberType

_LONGS = ("long", "ulong")
_WORDS = ("int", "uint")
_NARROW = tuple(element for element in INTEGERS if element not in _LONGS)


def _doubled(gentype: NumberType) -> str:
    """The type whose lanes hold any product of two of the gentype's. For longs, scalars only."""
    is_signed = gentype.element in SIGNED
    if gentype.bits == 64:
        return "signed _BitInt(128)" if is_signed else "unsigned _BitInt(128)"
    family = SIGNED if is_signed else UNSIGNED
    return str(gentype.of(next(e for e in family if BITS[e] == 2 * gentype.bits)))


def _in_doubled(body: str) -> Callable[[NumberType], str]:
    return lambda gentype: f"typedef {_doubled(gentype)} wide; {body}"


def _multiplying(name: str, signature: str, body: str) -> list[Template]:
    statements = _in_doubled(f"wide product = $cast(x, wide) * $cast(y, wide); {body}")
    return [
        Template(name, signature, _NARROW, statements),
        Template(name, signature, _LONGS, statements, by_lane=True),
    ]


def _upsample(gentype: NumberType) -> Template:
    wide = _doubled(gentype)
    body = f"$cast(high, {wide}) << $BITS | $cast(low, {wide})"
    signature = f"{wide} ($T high, $U low)"
    return Template("upsample", signature, (gentype.element,), body, (gentype.width,))


TEMPLATES = [
    Template("abs", "$U ($T x)", SIGNED, "x < ($T)0 ? ($U)-$as(x, $U) : $as(x, $U)"),
    Template("abs", UNARY, UNSIGNED, "x"),
    Template("abs_diff", "$U ($T x, $T y)", INTEGERS, "$as(@max(x, y), $U) - $as(@min(x, y), $U)"),
    Template("add_sat", BINARY, INTEGERS, "__builtin_elementwise_add_sat(x, y)"),
    Template("sub_sat", BINARY, INTEGERS, "__builtin_elementwise_sub_sat(x, y)"),
    Template("hadd", BINARY, INTEGERS, "(x & y) + ((x ^ y) >> 1)"),
    Template("rhadd", BINARY, INTEGERS, "(x | y) - ((x ^ y) >> 1)"),
    *with_scalars(Template("min", BINARY, INTEGERS, "__builtin_elementwise_min(x, y)"), "y"),
    *with_scalars(Template("max", BINARY, INTEGERS, "__builtin_elementwise_max(x, y)"), "y"),
    *with_scalars(Template("clamp", TERNARY, INTEGERS, "@min(@max(x, y), z)"), "y", "z"),
    Template("clz", UNARY, INTEGERS, "__builtin_elementwise_clzg(x, ($T)$BITS)"),
    Template("ctz", UNARY, INTEGERS, "__builtin_elementwise_ctzg(x, ($T)$BITS)"),
    Template("popcount", UNARY, INTEGERS, "__builtin_elementwise_popcount(x)"),
    Template("rotate", BINARY, INTEGERS, "__builtin_elementwise_fshl(x, x, y)"),
    *_multiplying("mul_hi", BINARY, "return $cast(product >> $BITS, $T);"),
    Template("mad_hi", TERNARY, INTEGERS, "$as(($U)($as(@mul_hi(x, y), $U) + $as(z, $U)), $T)"),
    *_multiplying(
        "mad_sat",
        TERNARY,
        """
        wide sum = product + $cast(z, wide), least = $cast($MIN, wide), most = $cast($MAX, wide);
        return $cast(sum < least ? least : sum > most ? most : sum, $T);
        """,
    ),
    # With operands beyond 24 bits the result is the implementation's choice.
    Template("mul24", BINARY, _WORDS, "$as($as(x, $U) * $as(y, $U), $T)"),
    Template("mad24", TERNARY, _WORDS, "$as($as(x, $U) * $as(y, $U) + $as(z, $U), $T)"),
    *(_upsample(NumberType(element, width)) for element in _NARROW for width in WIDTHS),
]
