import mpmath
import numpy as np
import pytest
from compiler.builtins.calls import EXACT, REALS, Call, assert_calls, real_edges

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def dot(x, y):
    return (x * y).sum(axis=1, keepdims=True)


def length(x):
    return np.sqrt(dot(x, x))


def normalize(x):
    infinite = np.isinf(x)
    x = np.where(infinite.any(axis=1, keepdims=True), np.where(infinite, np.sign(x), 0 * x), x)
    return np.where(length(x) == 0, x, x / length(x))


def calls_at(dtype, width):
    generator, eps = np.random.default_rng(width), float(np.finfo(dtype).eps)
    a, b = generator.uniform(-2, 2, (2, 200, width)).astype(dtype)
    edges = generator.choice(real_edges(dtype), (2000, width))
    x, y, extreme = (array.astype(EXACT) for array in (a, b, edges))
    yield Call("dot(a, b)", [a, b], dtype, dot(x, y), slack=4 * (2 * width - 1) * eps)
    yield Call("length(a)", [edges], dtype, length(extreme), ulps=2.75 + width / 2)
    yield Call("distance(a, b)", [a, b], dtype, length(x - y), ulps=2.5 + 2 * width)
    yield Call("normalize(a)", [edges], dtype, normalize(extreme), ulps=2 + width)
    if width > 2:
        product = np.pad(np.cross(x[:, :3], y[:, :3]), ((0, 0), (0, width - 3)))
        yield Call("cross(a, b)", [a, b], dtype, product, slack=12 * eps)
    if dtype is np.float32:
        a = a.copy()
        a[0] = 0
        x = a.astype(EXACT)
        yield Call("fast_length(a)", [a], dtype, length(x), ulps=8192)
        yield Call("fast_distance(a, b)", [a, b], dtype, length(x - y), ulps=8192)
        yield Call("fast_normalize(a)", [a], dtype, normalize(x), ulps=8192)


def test_geometric_functions_neither_overflow_nor_underflow():
    shapes = [(dtype, width) for dtype in REALS.values() for width in (1, 2, 3, 4)]
    assert_calls([call for shape in shapes for call in calls_at(*shape)])


def mixed_magnitudes(dtype, width, seed):
    """Exponents are spread over the whole range. In every other row they are near each other."""
    info, generator, count = np.finfo(dtype), np.random.default_rng(seed), 600
    least = info.minexp - info.nmant
    exponents = generator.integers(least, info.maxexp, (count, width))
    exponents[::2] = exponents[::2, :1] - generator.integers(0, 4, (count // 2, width))
    significands = generator.uniform(1, 1.99, exponents.shape)
    return np.ldexp(significands * generator.choice([-1, 1], exponents.shape), exponents).astype(
        dtype
    )


def by_mpmath(function, *arrays):
    """`function` takes the rows of finite numbers as lists, and gives a list."""

    def exact(value):
        significand, exponent = mpmath.frexp(value)
        return np.ldexp(EXACT(mpmath.nstr(significand, 22)), exponent)

    with mpmath.workprec(240):
        rows = zip(*(array.tolist() for array in arrays), strict=True)
        results = (function(*(list(map(mpmath.mpf, each)) for each in row)) for row in rows)
        return np.array([list(map(exact, result)) for result in results])


def exact_direction(a):
    direction = by_mpmath(lambda x: [lane / (mpmath.norm(x) or 1) for lane in x], a)
    return np.copysign(direction, a)


def exact_distance(a, b):
    return by_mpmath(lambda x, y: [mpmath.norm(mpmath.matrix(x) - mpmath.matrix(y))], a, b)


@pytest.mark.parametrize("dtype", REALS.values())
def test_no_lane_is_lost_beside_one_of_another_magnitude(dtype):
    calls = []
    for width in (1, 2, 3, 4):
        a, b = (mixed_magnitudes(dtype, width, seed) for seed in (1, 2))
        near = np.nextafter(a, b)
        size = exact_distance(a, 0 * a)
        calls += [
            Call("length(a)", [a], dtype, size, ulps=2.75 + width / 2),
            Call("normalize(a)", [a], dtype, exact_direction(a), ulps=2 + width),
            Call("distance(a, b)", [a, b], dtype, exact_distance(a, b), ulps=2.5 + 2 * width),
            Call("distance(a, b)", [a, near], dtype, exact_distance(a, near), ulps=2.5 + 2 * width),
        ]
        if width == 2:
            calls.append(Call("hypot(a.x, a.y)", [a], dtype, size, ulps=2))
    assert_calls(calls)


@pytest.mark.parametrize("dtype", REALS.values())
def test_products_are_within_their_bounds_at_any_magnitude(dtype):
    """Only those of halves may overflow on the way."""
    info = np.finfo(dtype)
    a, b = (mixed_magnitudes(dtype, 3, seed) for seed in (1, 2))
    b[::4] = np.nextafter(a[::4], dtype(0))
    largest = length(a.astype(EXACT)) * length(b.astype(EXACT))
    kept = (largest[:, 0] < info.max) | (dtype is np.float16)
    a, b, slack = (
        a[kept],
        b[kept],
        largest[kept] * 3 * info.eps + 2 * EXACT(info.smallest_subnormal),
    )

    def cross(x, y):
        return [x[i - 2] * y[i - 1] - x[i - 1] * y[i - 2] for i in range(3)]

    dots = by_mpmath(lambda x, y: [mpmath.fdot(x, y)], a, b)
    assert_calls(
        [
            Call("dot(a, b)", [a, b], dtype, dots, slack=slack),
            Call("cross(a, b)", [a, b], dtype, by_mpmath(cross, a, b), slack=slack),
        ]
    )


def test_fast_normalize_is_accurate_unless_the_squares_overflow():
    calls = []
    for width in (1, 2, 3, 4):
        a = mixed_magnitudes(np.float32, width, 1)
        a = a[abs(a).max(axis=1) < 2.0**62]
        calls.append(Call("fast_normalize(a)", [a], np.float32, exact_direction(a), ulps=8192))
    assert_calls(calls)
