import itertools

import numpy as np
from compiler.builtins.calls import TYPES, Call, assert_calls


def test_shuffles_use_only_the_low_bits_of_the_mask():
    generator, calls = np.random.default_rng(1), []
    shapes = itertools.product((2, 4, 8, 16), repeat=2)
    for (source_width, width), dtype in zip(shapes, itertools.cycle(TYPES.values())):
        a, b = generator.integers(0, 128, (2, 50, source_width)).astype(dtype)
        mask = np.frombuffer(generator.bytes(50 * width * a.itemsize), f"u{a.itemsize}")
        mask = mask.reshape(50, width)
        for expression, lanes in (("shuffle(a, c)", a), ("shuffle2(a, b, c)", np.hstack([a, b]))):
            expected = np.take_along_axis(lanes, (mask % lanes.shape[1]).astype(int), axis=1)
            calls.append(Call(expression, [a, b, mask], dtype, expected))
    assert_calls(calls)
