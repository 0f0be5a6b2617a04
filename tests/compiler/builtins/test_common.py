import numpy as np
import pytest
from compiler.builtins.calls import (
    EXACT,
    REALS,
    Call,
    assert_calls,
    combinations,
    in_lanes,
    lanewise,
    real_edges,
    widths_for,
)
from compiler.builtins.references import PI

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def smoothstep(low, high, x):
    t = np.clip((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


@pytest.mark.parametrize("dtype", REALS.values())
def test_common_functions(dtype):
    edges, eps = real_edges(dtype), float(np.finfo(dtype).eps)
    finite = edges[np.isfinite(edges)]
    low, high = dtype([-3, -0.5, 0.25]), dtype([0.5, 1, 7])
    ramp = np.linspace(-4, 8, 49).astype(dtype)
    rows = [
        ("degrees(a)", [edges], lambda x: x * 180 / PI, {"ulps": 2}),
        ("radians(a)", [edges], lambda x: x * PI / 180, {"ulps": 2}),
        ("sign(a)", [edges], lambda x: np.where(x == 0, x, np.nan_to_num(np.sign(x))), {}),
        ("step(a, b)", [edges, edges], lambda edge, x: np.where(x < edge, 0, 1), {}),
        ("min(a, b)", [finite, finite], lambda x, y: np.where(y < x, y, x), {}),
        ("max(a, b)", [finite, finite], lambda x, y: np.where(x < y, y, x), {}),
        ("clamp(a, b, c)", [edges, low, high], lambda x, y, z: np.fmin(np.fmax(x, y), z), {}),
        (
            "mix(a, b, c)",
            [ramp, high, high / 7],
            lambda x, y, t: x + (y - x) * t,
            {"slack": 8 * eps},
        ),
        ("smoothstep(a, b, c)", [low, high, ramp], smoothstep, {"slack": 4 * eps}),
    ]
    scalars = {"step": "a", "min": "b", "max": "b", "clamp": "bc", "mix": "c", "smoothstep": "ab"}
    calls = []
    for expression, values, reference, bound in rows:
        arguments = combinations(*values)
        expected = reference(*(argument.astype(EXACT) for argument in arguments))
        for width in widths_for(expression, dtype):
            calls.append(lanewise(expression, arguments, dtype, expected, width, **bound))
        if names := scalars.get(expression.partition("(")[0]):
            mixed = [
                in_lanes(argument, 4)[:, : 1 if name in names else 4]
                for name, argument in zip("abc", arguments, strict=False)
            ]
            expected = reference(*(argument.astype(EXACT) for argument in mixed))
            calls.append(Call(expression, mixed, dtype, expected, **bound))
    assert_calls(calls)
