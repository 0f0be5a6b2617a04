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
