import re

import numpy as np
import pytest
from compiler.builtins.calls import (
    INTEGERS,
    Call,
    assert_calls,
    combinations,
    in_lanes,
    integer_edges,
    lanewise,
    widths_for,
)


def references(info):
    """Python's integers are exact. Results wrap to their type afterwards."""
    bits = info.bits

    def saturate(value):
        return max(info.min, min(value, info.max))

    def unsigned(value):
        return value % 2**bits

    return {
        "abs(a)": abs,
        "clz(a)": lambda a: bits - unsigned(a).bit_length(),
        "ctz(a)": lambda a: (a & -a).bit_length() - 1 if a else bits,
        "popcount(a)": lambda a: unsigned(a).bit_count(),
        "abs_diff(a, b)": lambda a, b: abs(a - b),
        "add_sat(a, b)": lambda a, b: saturate(a + b),
        "sub_sat(a, b)": lambda a, b: saturate(a - b),
        "hadd(a, b)": lambda a, b: (a + b) >> 1,
        "rhadd(a, b)": lambda a, b: (a + b + 1) >> 1,
        "max(a, b)": max,
        "min(a, b)": min,
        "mul_hi(a, b)": lambda a, b: a * b >> bits,
        "rotate(a, b)": lambda a, b: unsigned(a) << b % bits | unsigned(a) >> bits - b % bits,
        "clamp(a, min(b, c), max(b, c))": lambda a, b, c: sorted((a, b, c))[1],
        "mad_hi(a, b, c)": lambda a, b, c: (a * b >> bits) + c,
        "mad_sat(a, b, c)": lambda a, b, c: saturate(a * b + c),
    }


def calls_of(expression, reference, arguments, result):
    rows = zip(*(argument.tolist() for argument in arguments), strict=True)
    expected = np.array([reference(*row) % 2**64 for row in rows], np.uint64).astype(result)
    widths = widths_for(expression, result)
    return [lanewise(expression, arguments, result, expected, width) for width in widths]


@pytest.mark.parametrize("dtype", INTEGERS.values())
def test_integer_functions_are_exact(dtype):
    info, edges = np.iinfo(dtype), integer_edges(dtype, 6)
    unsigned = np.dtype(f"u{info.bits // 8}").type
    calls = []
    for expression, reference in references(info).items():
        arity = len(set(re.findall(r"\b[abc]\b", expression)))
        arguments = combinations(*[edges] * arity)
        result = unsigned if expression.startswith("abs") else dtype
        calls += calls_of(expression, reference, arguments, result)
    if info.bits < 64:
        wide = np.dtype(f"{np.dtype(dtype).kind}{info.bits // 4}").type
        halves = combinations(edges, integer_edges(unsigned))
        calls += calls_of("upsample(a, b)", lambda a, b: a << info.bits | b, halves, wide)
    if info.bits == 32:
        small = edges >> 8
        calls += calls_of("mul24(a, b)", lambda a, b: a * b, combinations(small, small), dtype)
        arguments = combinations(small, small, edges)
        calls += calls_of("mad24(a, b, c)", lambda a, b, c: a * b + c, arguments, dtype)
    vectors = in_lanes(edges, 3)
    low, high = (np.full((len(vectors), 1), value, dtype) for value in (1, 100))
    calls += [
        Call("min(a, b)", [vectors, high], dtype, np.minimum(vectors, high)),
        Call("max(a, b)", [vectors, low], dtype, np.maximum(vectors, low)),
        Call("clamp(a, b, c)", [vectors, low, high], dtype, np.clip(vectors, low, high)),
    ]
    assert_calls(calls)
