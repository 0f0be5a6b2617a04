"""The vector data loads and stores that convert from and to half.

`vload_half` and `vstore_half` need only the alignment of one half, like `vloadn` and `vstoren`,
over which they are written. The `vloada_` and `vstorea_` forms need that of the whole vector, and
give a vector of three the room of four without touching the fourth.
"""

from collections.abc import Iterator

from clscope.compiler.builtins.conversions import ROUNDINGS
from clscope.compiler.builtins.templates import DOUBLE, FLOAT, HALF, Template
from clscope.compiler.builtins.types import WIDTHS, NumberType


def _accesses(bits: NumberType, *, aligned: bool) -> tuple[str, str]:
    """Statements that load `bits` from `p` at `offset`, and statements that store it there."""
    if aligned and bits.width == 3:
        pair = "(($SPACE ushort2 *)p)[2 * offset]"
        third = "(($SPACE ushort *)p)[4 * offset + 2]"
        return f"bits = (ushort3)({pair}, {third});", f"{pair} = bits.xy; {third} = bits.z;"
    if aligned or bits.width == 1:
        place = f"(($SPACE {bits} *)p)[offset]"
        return f"bits = {place};", f"{place} = bits;"
    return (
        f"bits = vload{bits.width}(offset, (const $SPACE ushort *)p);",
        f"vstore{bits.width}(bits, offset, ($SPACE ushort *)p);",
    )


def _family(width: int, *, aligned: bool) -> Iterator[Template]:
    bits, halves = NumberType("ushort", width), NumberType("half", width)
    load, store = _accesses(bits, aligned=aligned)
    suffix = f"a_{halves}" if aligned else f"_{halves}"
    yield Template(
        f"vload{suffix}",
        "$F (ulong offset, const half *p)",
        HALF,
        f"{bits} bits; {load} return $cast($as(bits, $H), $F);",
        (width,),
    )
    for rounding in ROUNDINGS:
        yield Template(
            f"vstore{suffix}{rounding}",
            "void ($T x, ulong offset, half *p)",
            FLOAT + DOUBLE,
            f"{bits} bits = $as(@convert_{halves}{rounding}(x), {bits}); {store}",
            (width,),
        )


TEMPLATES = [
    template
    for width in WIDTHS
    for aligned in (False, True)
    for template in _family(width, aligned=aligned)
]
