import numpy as np
import pytest
from compiler.builtins import references
from compiler.builtins.calls import (
    EXACT,
    REALS,
    Call,
    assert_calls,
    combinations,
    in_lanes,
    lanewise,
    real_edges,
    real_samples,
    type_name,
    widths_for,
)
from compiler.builtins.references import PI

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

# The reference, and the ulps that the specification allows a float or a double.
UNARY = {
    "acos": (np.arccos, 4),
    "acosh": (np.arccosh, 4),
    "acospi": (lambda x: np.arccos(x) / PI, 5),
    "asin": (np.arcsin, 4),
    "asinh": (np.arcsinh, 4),
    "asinpi": (lambda x: np.arcsin(x) / PI, 5),
    "atan": (np.arctan, 5),
    "atanh": (np.arctanh, 5),
    "atanpi": (lambda x: np.arctan(x) / PI, 5),
    "cbrt": (np.cbrt, 2),
    "ceil": (np.ceil, 0),
    "cos": (np.cos, 4),
    "cosh": (np.cosh, 4),
    "cospi": (references.cospi, 4),
    "erf": (references.erf, 16),
    "erfc": (references.erfc, 16),
    "exp": (np.exp, 3),
    "exp2": (np.exp2, 3),
    "exp10": (lambda x: 10**x, 3),
    "expm1": (np.expm1, 3),
    "fabs": (np.abs, 0),
    "floor": (np.floor, 0),
    "lgamma": (references.lgamma, 16),
    "log": (np.log, 3),
    "log2": (np.log2, 3),
    "log10": (np.log10, 3),
    "log1p": (np.log1p, 2),
    "logb": (references.logb, 0),
    "rint": (np.rint, 0),
    "round": (lambda x: np.trunc(x + np.copysign(0.5, x)), 0),
    "rsqrt": (lambda x: 1 / np.sqrt(x), 2),
    "sin": (np.sin, 4),
    "sinh": (np.sinh, 4),
    "sinpi": (references.sinpi, 4),
    "sqrt": (np.sqrt, 0.5),
    "tan": (np.tan, 5),
    "tanh": (np.tanh, 5),
    "tanpi": (lambda x: references.sinpi(x) / references.cospi(x), 6),
    "tgamma": (references.tgamma, 16),
    "trunc": (np.trunc, 0),
}
BINARY = {
    "atan2": (np.arctan2, 6),
    "atan2pi": (lambda y, x: np.arctan2(y, x) / PI, 6),
    "copysign": (np.copysign, 0),
    "fdim": (lambda x, y: np.where(x <= y, 0, x - y), 0.5),
    "fmax": (np.fmax, 0),
    "fmin": (np.fmin, 0),
    "fmod": (np.fmod, 0),
    "hypot": (np.hypot, 4),
    "maxmag": (references.by_magnitude(np.greater, np.fmax), 0),
    "minmag": (references.by_magnitude(np.less, np.fmin), 0),
    "pow": (np.power, 16),
    "powr": (references.powr, 16),
    "remainder": (references.remainder, 0),
}
WITH_INT = {"ldexp": (np.ldexp, 0), "pown": (np.power, 16), "rootn": (references.rootn, 16)}
EITHER_ZERO = ("fmax", "fmin", "maxmag", "minmag")
INLINE = ("exp", "exp2", "log", "log2", "sin", "cos")
BUILDS = [(dtype, "") for dtype in REALS.values()] + [(np.float32, "-cl-opt-disable")]


def calls_of(name, row, arguments):
    reference, ulps = row
    dtype = arguments[0].dtype.type
    expected = reference(*(a.astype(EXACT) if a.dtype == dtype else a for a in arguments))
    expression = f"{name}({', '.join('abc'[: len(arguments)])})"
    ulps = min(ulps, 2) if dtype is np.float16 else ulps
    slack = EXACT("1e-4000") if name in EITHER_ZERO else EXACT(0)
    return [
        lanewise(expression, arguments, dtype, expected, width, ulps=ulps, slack=slack)
        for width in widths_for(name, dtype)
    ]


def singles(dtype):
    return np.concatenate([real_edges(dtype), real_samples(dtype, 300)])


def pairs(dtype):
    edges = combinations(real_edges(dtype), real_edges(dtype))
    samples = [np.resize(real_samples(dtype, 900, seed), 900) for seed in (1, 2)]
    return [np.concatenate(parts) for parts in zip(edges, samples, strict=True)]


@pytest.mark.parametrize(("dtype", "options"), BUILDS)
def test_math_functions_are_within_their_bounds(dtype, options):
    integers = np.array([0, 1, -1, 2, -2, 3, -3, 7, 24, -150, 280, 2100, 2**31 - 1, -(2**31)], "i4")
    tables = (
        (UNARY, [singles(dtype)]),
        (BINARY, pairs(dtype)),
        (WITH_INT, combinations(singles(dtype), integers)),
    )
    calls = [
        call
        for table, arguments in tables
        for name, row in table.items()
        for call in calls_of(name, row, arguments)
    ]
    assert_calls(calls, options)


@pytest.mark.parametrize("dtype", REALS.values())
def test_functions_with_two_results(dtype):
    a, b = pairs(dtype)
    x, y = a.astype(EXACT), b.astype(EXACT)
    significand, exponent = np.frexp(x)
    small = singles(dtype)
    rows = [
        ("sincos(a, &r)", [a], (np.sin(x), 2), (np.cos(x), 2, dtype)),
        ("modf(a, &r)", [a], (np.modf(x)[0], 0), (np.trunc(x), 0, dtype)),
        ("fract(a, &r)", [a], (references.fract(x, dtype), 0.5), (np.floor(x), 0, dtype)),
        ("frexp(a, &r)", [a], (significand, 0), (exponent * np.isfinite(x), 0, np.int32)),
        (
            "remquo(a, b, &r)",
            [a, b],
            (references.remainder(x, y), 0),
            (references.quotient(x, y), 0, np.int32),
        ),
        (
            "lgamma_r(a, &r)",
            [small],
            (references.lgamma(small.astype(EXACT)), 16),
            (references.gamma_sign(small), 0, np.int32),
        ),
    ]
    calls = []
    for call, arguments, (first, first_ulps), (second, second_ulps, type_) in rows:
        for width in widths_for(call, dtype):
            setup = f"{type_name(type_, width)} r;"
            calls += [
                lanewise(call, arguments, dtype, first, width, ulps=first_ulps, setup=setup),
                lanewise(
                    "r", arguments, type_, second, width, ulps=second_ulps, setup=f"{setup}{call};"
                ),
            ]
    assert_calls(calls)


@pytest.mark.parametrize("dtype", REALS.values())
def test_functions_of_the_representation(dtype):
    a, b = pairs(dtype)
    codes = np.array([0, 1, 0xFFFF], f"u{a.itemsize}")
    eps = np.finfo(dtype).eps
    factors = [np.array(v, dtype) for v in ([1 + eps, 2, 0], [1 - eps, 3, np.inf], [-1, 4, 1])]
    rows = [
        ("nextafter(a, b)", [a, b], dtype, np.where(a == b, b, np.nextafter(a, b))),
        ("ilogb(a)", [a], np.int32, references.ilogb(a)),
        ("nan(a)", [codes], dtype, np.full(3, np.nan)),
        ("fma(a, b, c)", factors, dtype, np.array([-(EXACT(eps) ** 2), 10, np.nan])),
        ("mad(a, b, c)", [f[1:] for f in factors], dtype, np.array([10, np.nan])),
    ]
    calls = [lanewise(*row, width) for row in rows for width in widths_for(row[0], dtype)]
    vectors, scalars = in_lanes(real_samples(dtype, 90), 4), np.ones((1, 1), dtype)
    calls += [
        Call("fmin(a, b)", [vectors[:1], scalars], dtype, np.fmin(vectors[:1], 1)),
        Call("fmax(a, b)", [vectors[-1:], scalars], dtype, np.fmax(vectors[-1:], 1)),
        Call("ldexp(a, -3)", [vectors], dtype, np.ldexp(vectors, -3)),
    ]
    assert_calls(calls)


@pytest.mark.parametrize("options", ["", "-cl-opt-disable"])
def test_inline_float_functions_over_the_whole_range(options):
    spread = np.arange(0, 2**32, 40009, dtype=np.int64).astype(np.uint32).view(np.float32)
    near_one = 1 + np.arange(-2000, 2000, dtype=np.float32) * np.float32(2**-23)
    quarter_turns = (np.arange(1, 2**23, 997) * (np.pi / 2)).astype(np.float32)
    nearest_to_a_quarter_turn = np.float32([float.fromhex("0x1.f37c8ap+95")])
    thresholds = np.linspace(-152, 130, 5000, dtype=np.float32)
    x = np.concatenate([spread, near_one, quarter_turns, nearest_to_a_quarter_turn, thresholds])
    names = (*INLINE, "asin", "acos")
    assert_calls([c for name in names for c in calls_of(name, UNARY[name], [x])], options)


def test_native_and_half_functions_are_within_the_bound_for_half():
    x = singles(np.float32)
    x = x[~(np.isfinite(x) & (abs(x) > 2**16))]
    names = (*INLINE, "exp10", "log10", "rsqrt", "sqrt", "tan")
    rows = [
        *((name, UNARY[name][0], [x]) for name in names),
        ("recip", np.reciprocal, [x]),
        ("divide", np.divide, pairs(np.float32)),
        ("powr", references.powr, pairs(np.float32)),
    ]
    calls = [
        call
        for prefix in ("native_", "half_")
        for name, reference, arguments in rows
        for call in calls_of(prefix + name, (reference, 8192), arguments)
    ]
    huge = np.float32([1e10, -3e20, 3e38])
    calls.append(lanewise("fabs(native_sin(a)) <= 1", [huge], np.int32, np.ones(3), 1))
    assert_calls(calls)


def test_fma_of_halves_rounds_once():
    """Each product lies halfway between two halves, and the addend is too small for a float."""
    a, b, c = combinations(
        np.float16([1025, 1027, -1029]), np.float16([1.5, 24]), np.float16([2**-24, -(2**-24)])
    )
    expected = a.astype(float) * b.astype(float) + c.astype(float)
    assert_calls([lanewise("fma(a, b, c)", [a, b, c], np.float16, expected, w) for w in (1, 4)])


@pytest.mark.parametrize(("dtype", "options"), BUILDS)
def test_fmin_and_its_kin_pass_over_a_signalling_nan(dtype, options):
    infinity = np.array([np.inf], dtype)
    a = (infinity.view(f"u{infinity.itemsize}") + 1).view(dtype)
    calls = [f"{name}({order})" for name in EITHER_ZERO for order in ("a, b", "b, a")]
    one = np.ones(1, dtype)
    assert_calls(
        [
            lanewise(call, [a, one], dtype, one, width)
            for call in [*calls, "clamp(a, b, b + b)"]
            for width in (1, 4)
        ],
        options,
    )
