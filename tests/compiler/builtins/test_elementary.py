"""The math functions that are polynomials of our own: their errors, and that they vectorise."""

import re

import mpmath
import numpy as np
import pytest
from compiler.builtins import fits
from compiler.builtins.calls import (
    EXACT,
    assert_calls,
    combinations,
    lanewise,
    real_edges,
    type_name,
)
from compiler.builtins.references import rounded_to_exact
from compiler.builtins.running import run_kernel
from support import clscope

from clscope.compiler.builtins.polynomials import COEFFICIENTS

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")
both_types = pytest.mark.parametrize("dtype", [np.float32, np.float64])

COUNT = 300
"""Of each kind of argument."""

# mpmath's function, the ulps that the specification allows, and the arguments of most interest.
UNARY = {
    "exp": (mpmath.exp, 3, lambda info: np.log([info.smallest_subnormal, info.max])),
    "exp2": (lambda x: 2**x, 3, lambda info: np.log2([info.smallest_subnormal, info.max])),
    "exp10": (lambda x: 10**x, 3, lambda info: np.log10([info.smallest_subnormal, info.max])),
    "expm1": (mpmath.expm1, 3, lambda info: (-45, np.log(info.max))),
    "sinh": (mpmath.sinh, 4, lambda info: (0, np.arcsinh(info.max))),
    "cosh": (mpmath.cosh, 4, lambda info: (0, np.arccosh(info.max))),
    "tanh": (mpmath.tanh, 5, lambda info: (-22, 22)),
    "erf": (mpmath.erf, 16, lambda info: (-6.5, 6.5)),
    "erfc": (mpmath.erfc, 16, lambda info: (-6.5, np.sqrt(-np.log(info.smallest_subnormal)))),
    "log": (mpmath.log, 3, lambda info: (0, 8)),
    "log2": (lambda x: mpmath.log(x, 2), 3, lambda info: (0, 8)),
    "log10": (mpmath.log10, 3, lambda info: (0, 20)),
    "log1p": (mpmath.log1p, 2, lambda info: (-1, 4)),
    "asinh": (mpmath.asinh, 4, lambda info: (-8, 8)),
    "acosh": (mpmath.acosh, 4, lambda info: (1, 8)),
    "atanh": (mpmath.atanh, 5, lambda info: (-1, 1)),
    "sin": (mpmath.sin, 4, lambda info: (-1e4, 1e4)),
    "cos": (mpmath.cos, 4, lambda info: (-1e4, 1e4)),
    "tan": (mpmath.tan, 5, lambda info: (-1e4, 1e4)),
    "asin": (mpmath.asin, 4, lambda info: (0.45, 0.55)),
    "acos": (mpmath.acos, 4, lambda info: (0.45, 0.55)),
    "atan": (mpmath.atan, 5, lambda info: (-8, 8)),
    "cbrt": (lambda x: mpmath.sign(x) * mpmath.cbrt(abs(x)), 2, lambda info: (-64, 64)),
}
EXPONENTIAL = ("exp", "exp2", "exp10", "expm1", "sinh", "cosh", "tanh", "erf", "erfc")
"""mpmath is slow for their huge arguments, whose results are limits anyway."""
CALLS = [
    *(f"{name}(a)" for name in (*UNARY, "rsqrt", "sinpi")),
    *(f"{name}(a, b)" for name in ("pow", "powr", "atan2", "hypot", "fmod")),
    *("pown(a, 5)", "ldexp(a, convert_int(b))", "sincos(a, &b) - b"),
]


def by_mpmath(function, *arguments):
    """The arguments for which the function has a real value, and those values."""
    with mpmath.workprec(100):
        values = [function(*map(mpmath.mpf, row)) for row in np.stack(arguments, 1).tolist()]
    is_real = [isinstance(value, mpmath.mpf) and mpmath.isfinite(value) for value in values]
    expected = [rounded_to_exact(v) for v, keeps in zip(values, is_real, strict=True) if keeps]
    return [argument[is_real] for argument in arguments], np.array(expected, EXACT)


def any_size(generator, dtype, count=COUNT):
    """Finite numbers of both signs and every exponent, a tenth of them subnormal."""
    info = np.finfo(dtype)
    exponents = generator.integers(info.minexp, info.maxexp, count)
    exponents[::10] = generator.integers(info.minexp - info.nmant, info.minexp, count // 10)
    significands = generator.uniform(1, 1.9999, count) * generator.choice([-1, 1], count)
    return np.ldexp(significands, exponents).astype(dtype)


def near_zero(generator, dtype):
    sizes = np.exp2(generator.uniform(-np.finfo(dtype).nmant - 10, 0, COUNT))
    return sizes * generator.choice([-1, 1], COUNT)


def near_quarter_turns(dtype):
    """The numerators of the convergents of pi / 2 times a power of two come closest of all."""
    bits, angles = np.finfo(dtype).nmant + 1, []
    with mpmath.workprec(2400):
        for exponent in (*range(1 - bits, 20), *range(20, np.finfo(dtype).maxexp - bits, 7)):
            rest, before, numerator = mpmath.ldexp(mpmath.pi / 2, -exponent), 0, 1
            while (following := int(rest) * numerator + before) < 2**bits:
                rest, before, numerator = 1 / mpmath.frac(rest), numerator, following
            angles.append(numerator * 2.0**exponent)
    return np.concatenate([angles, np.negative(angles)])


@both_types
def test_functions_of_one_argument_are_within_their_bounds(dtype):
    generator, calls = np.random.default_rng(1), []
    for name, (function, ulps, interval) in UNARY.items():
        low, high = map(float, interval(np.finfo(dtype)))
        parts = [
            generator.uniform(low, high, COUNT),
            generator.uniform(-2, 2, COUNT),
            near_zero(generator, dtype),
            1 + near_zero(generator, dtype),
            near_zero(generator, dtype) - 1,
            [end + step for end in (low, high) for step in np.linspace(-2, 2, 41)],
        ]
        if name not in EXPONENTIAL:
            parts += [any_size(generator, dtype), np.exp2(generator.uniform(0, 70, COUNT))]
        if name in ("sin", "cos", "tan"):
            parts.append(near_quarter_turns(dtype))
        x = np.concatenate(parts).astype(dtype)
        arguments, expected = by_mpmath(function, x[x != 0])
        calls.append(lanewise(f"{name}(a)", arguments, dtype, expected, 1, ulps=ulps))
    assert_calls(calls)


@both_types
def test_a_steep_arctangent_is_about_as_accurate_as_the_hosts(dtype):
    """The specification allows 5 ulps, but programs that compare with numpy allow less."""
    x = np.linspace(1.6, 10, 10 * COUNT).astype(dtype)
    arguments, expected = by_mpmath(mpmath.atan, x)
    assert_calls([lanewise("atan(a)", arguments, dtype, expected, 1, ulps=1.1)])


@both_types
def test_powers_are_within_their_bound_up_to_overflow_and_underflow(dtype):
    generator, info = np.random.default_rng(1), np.finfo(dtype)
    bases = [abs(any_size(generator, dtype)), generator.uniform(0.5, 2, 4 * COUNT)]
    x = np.concatenate([*bases, 1 + near_zero(generator, dtype)]).astype(dtype)
    x = x[x != 1]
    sizes = generator.uniform(info.minexp - info.nmant - 3, info.maxexp + 3, len(x))
    y = (sizes / np.log2(x)).astype(dtype)
    arguments, expected = by_mpmath(mpmath.power, x, y)
    calls = [
        lanewise(f"{f}(a, b)", arguments, dtype, expected, 1, ulps=16) for f in ("pow", "powr")
    ]
    n = np.clip(y, -1e9, 1e9).astype(np.int32)
    _, expected = by_mpmath(mpmath.power, -x, n)
    assert_calls([*calls, lanewise("pown(a, b)", [-x, n], dtype, expected, 1, ulps=16)])


@both_types
def test_functions_of_two_arguments_are_within_their_bounds(dtype):
    generator = np.random.default_rng(1)
    x = np.tile(any_size(generator, dtype), 4)
    quotients = [
        generator.uniform(-2, 2, COUNT),
        np.exp2(generator.uniform(-10, 70, COUNT)),
        np.rint(np.exp2(generator.uniform(0, np.finfo(dtype).nmant + 2, COUNT))),
    ]
    y = np.concatenate([x[: 3 * COUNT] / np.concatenate(quotients), any_size(generator, dtype)])
    y = y.astype(dtype)
    x, y = (each[np.isfinite(y) & (y != 0)] for each in (x, y))
    assert_calls(
        [
            lanewise("atan2(a, b)", [x, y], dtype, by_mpmath(mpmath.atan2, x, y)[1], 1, ulps=6),
            lanewise("hypot(a, b)", [x, y], dtype, by_mpmath(mpmath.hypot, x, y)[1], 1, ulps=4),
            lanewise("fmod(a, b)", [x, y], dtype, np.fmod(x, y), 1),
        ]
    )


@both_types
def test_results_that_programs_take_for_exact_are_exact(dtype):
    """The specification does not ask for it, but `(int)pow(10, n)` and its like are common."""
    limit = 2 ** (np.finfo(dtype).nmant + 1)
    powers = [(x, n, x**n) for x in range(-200, 200) for n in range(54) if abs(x**n) < limit]
    x, n, power = np.array(powers, dtype).T
    exponents = np.arange(11 if dtype is np.float32 else 23).astype(dtype)
    tens = np.array([10 ** int(k) for k in exponents], dtype)
    info, whole, one = np.finfo(dtype), np.arange(-255, 256).astype(dtype), np.ones(1, dtype)
    binary = np.arange(info.minexp - info.nmant, info.maxexp)
    twos = np.ldexp(dtype(1), binary)
    rows = [
        ("pow(a, b)", [x, n], power),
        ("pow(a, b)", [whole**2, np.full_like(whole, 0.5)], abs(whole)),
        ("pow(2, a)", [binary.astype(dtype)], twos),
        ("exp2(a)", [binary.astype(dtype)], twos),
        ("log2(a)", [twos], binary),
        ("exp10(a)", [exponents], tens),
        ("log10(a)", [tens], exponents),
        ("cbrt(a)", [whole**3], whole),
        ("hypot(3 * a, 4 * a)", [whole], 5 * abs(whole)),
        *((call, [one], dtype(np.pi) * one) for call in ("4 * atan(a)", "acos(-a)", "2 * asin(a)")),
    ]
    assert_calls([lanewise(call, arguments, dtype, exact, 1) for call, arguments, exact in rows])


def kernel_for(name, call, dtype):
    type_ = type_name(dtype)
    return f"""
        kernel void {name}(global {type_} *out, global {type_} *as, global {type_} *bs) {{
            {type_} a = as[get_global_id(0)], b = bs[get_global_id(0)];
            out[get_global_id(0)] = {call};
        }}"""


@both_types
@pytest.mark.parametrize(
    "call", ["sin(a)", "tan(a)", "fmod(a, b)", "ldexp(a, convert_int(b))", "pow(a, b)"]
)
def test_a_vectorised_loop_with_rare_arguments_in_some_lanes_gives_the_same(call, dtype):
    generator = np.random.default_rng(1)
    values = np.concatenate([real_edges(dtype), any_size(generator, dtype, 30), [5000]])
    a, b = (np.resize(each, 4096).astype(dtype) for each in combinations(values, values))
    order = generator.permutation(len(a))
    arguments = [bytes(a.nbytes), a[order].tobytes(), b[order].tobytes()]
    alone, together = (
        np.frombuffer(
            run_kernel(kernel_for("test", call, dtype), arguments, len(a), group=n)[0], dtype
        )
        for n in (1, 64)
    )
    np.testing.assert_array_equal(together, alone)


@both_types
def test_loops_over_work_items_are_vectorised_for_avx2(dtype, tmp_path):
    calls = [*CALLS, "(vstore_half(a, get_global_id(0), (global half *)bs), a)"]
    calls.append("vload_half(get_global_id(0), (global const half *)as)")
    source = "".join(kernel_for(f"k{n}", call, dtype) for n, call in enumerate(calls))
    (tmp_path / "k.cl").write_text(source)
    listing = clscope("compile", "k.cl", "--cpu", "avx2", "--local-size", 64, cwd=tmp_path).stdout
    verdicts = re.findall(r"work-items: (\w+)", listing)
    assert dict(zip(calls, verdicts, strict=True)) == dict.fromkeys(calls, "vectorised")


@pytest.mark.parametrize(("calls", "is_inlined"), [(8, True), (200, False)])
def test_a_large_builtin_is_inlined_only_for_a_bounded_number_of_calls(calls, is_inlined, tmp_path):
    total = " + ".join(f"pow(a + {k}, b) + fabs(a - {k})" for k in range(calls))
    (tmp_path / "k.cl").write_text(kernel_for("k", total, np.float64))
    ir = clscope("compile", "k.cl", "--emit", "llvm-opt", cwd=tmp_path).stdout
    assert set(re.findall(r"call .*@_Z\d+(pow|fabs)", ir)) == (set() if is_inlined else {"pow"})


@pytest.mark.parametrize(("name", "element"), COEFFICIENTS)
def test_the_coefficients_are_those_that_the_fit_gives(name, element):
    listed = np.array(COEFFICIENTS[name, element], fits.TYPES[element]).tolist()
    assert listed == fits.fit(name, element, len(listed))
    assert fits.error_in_ulps(name, element, listed) < (1 if "erf" in name else 0.31)


@pytest.mark.parametrize("option", ["-cl-fast-relaxed-math", "-cl-unsafe-math-optimizations"])
@pytest.mark.parametrize(("name", "dtype"), [("float", np.float32), ("double", np.float64)])
def test_relaxed_math_around_a_function_does_not_reach_into_it(name, dtype, option):
    around = ("{} - c", "c - {}", "{} + c", "{} * c", "{} / c", "c / {}")
    expressions = [form.format(f"{function}(x)") for function in UNARY for form in around]
    # Each expression has an argument of its own, or LLVM would share the function's result.
    lines = [f"x = in[{n}]; out[{n}] = {text};" for n, text in enumerate(expressions)]
    source = f"""kernel void test(global {name} *in, global {name} *out) {{
        {name} x, c = in[{len(lines)}]; {" ".join(lines)} }}"""
    given = np.array([1.7 if "acosh" in text else 0.7 for text in expressions] + [0.3], dtype)
    arguments = [given.tobytes(), bytes(given.nbytes)]
    strict, relaxed = (
        np.frombuffer(run_kernel(source, arguments, 1, options)[1], dtype)
        for options in ("", option)
    )
    np.testing.assert_allclose(relaxed, strict, rtol=8 * np.finfo(dtype).eps)
