import numpy as np
import pytest
from compiler.builtins.calls import (
    REALS,
    TYPES,
    Call,
    assert_calls,
    combinations,
    in_lanes,
    integer_edges,
    lanewise,
    real_edges,
    widths_for,
)

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TESTS = {
    "isequal(a, b)": np.equal,
    "isnotequal(a, b)": np.not_equal,
    "isgreater(a, b)": np.greater,
    "isgreaterequal(a, b)": np.greater_equal,
    "isless(a, b)": np.less,
    "islessequal(a, b)": np.less_equal,
    "islessgreater(a, b)": lambda a, b: (a < b) | (a > b),
    "isordered(a, b)": lambda a, b: ~np.isnan(a) & ~np.isnan(b),
    "isunordered(a, b)": lambda a, b: np.isnan(a) | np.isnan(b),
    "isfinite(a)": lambda a, _: np.isfinite(a),
    "isinf(a)": lambda a, _: np.isinf(a),
    "isnan(a)": lambda a, _: np.isnan(a),
    "isnormal(a)": lambda a, _: np.isfinite(a) & (abs(a) >= np.finfo(a.dtype).smallest_normal),
    "signbit(a)": lambda a, _: np.signbit(a),
}


def test_true_is_one_for_scalars_and_all_ones_in_vectors():
    calls = []
    for dtype in REALS.values():
        arguments = combinations(real_edges(dtype), real_edges(dtype))
        for expression, reference in TESTS.items():
            truth = reference(*arguments).astype(int)
            mask, width = f"i{np.dtype(dtype).itemsize}", widths_for(expression, dtype)[1]
            calls.append(lanewise(expression, arguments, np.int32, truth, 1))
            calls.append(lanewise(expression, arguments, np.dtype(mask).type, -truth, width))
    assert_calls(calls)


def test_any_and_all_look_at_the_top_bits():
    calls = []
    for dtype in (np.int8, np.int16, np.int32, np.int64):
        for width in (1, 3, 16):
            values = in_lanes(np.sort(np.repeat(integer_edges(dtype), 5)), width)
            for name, reduce in (("any", np.any), ("all", np.all)):
                expected = reduce(values < 0, axis=1, keepdims=True)
                calls.append(Call(f"{name}(a)", [values], np.int32, expected))
    assert_calls(calls)


def test_select_and_bitselect():
    calls = []
    for dtype in TYPES.values():
        signed, unsigned = (np.dtype(f"{kind}{np.dtype(dtype).itemsize}") for kind in "iu")
        x, y, z = combinations(*[integer_edges(signed, 3)] * 3)
        a, b = x.view(dtype), y.view(dtype)
        for width, mask in zip(widths_for(dtype), (signed, unsigned), strict=True):
            chosen = np.where(z != 0 if width == 1 else z < 0, b, a)
            mixed = (x & ~z | y & z).view(dtype)
            calls.append(lanewise("select(a, b, c)", [a, b, z.view(mask)], dtype, chosen, width))
            calls.append(lanewise("bitselect(a, b, c)", [a, b, z.view(dtype)], dtype, mixed, width))
    assert_calls(calls)
