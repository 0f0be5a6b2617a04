"""A store to some lanes of a vector writes those lanes, and reads none."""

import numpy as np
import pytest
from support.kernels import Buffer, run_kernel

SWIZZLES = [
    (2, "yx", [1, 0]),
    (2, "xy", [0, 1]),
    (2, "y", [1]),
    (3, "zyx", [2, 1, 0]),
    (3, "zx", [2, 0]),
    (4, "xyzw", [0, 1, 2, 3]),
    (4, "wzyx.xy", [3, 2]),
    (4, "even", [0, 2]),
    (8, "s76543210", [7, 6, 5, 4, 3, 2, 1, 0]),
    (8, "hi", [4, 5, 6, 7]),
]


# clang folds a constant into the store, so that no shuffle stands between the two.
@pytest.mark.parametrize("value", ["39", "given"])
@pytest.mark.parametrize(("width", "swizzle", "lanes"), SWIZZLES)
def test_a_swizzled_store_to_a_write_only_buffer(width, swizzle, lanes, value):
    part = f"int{len(lanes)}" if len(lanes) > 1 else "int"
    source = f"""kernel void k(global int{width} *out, int given) {{
        out[0].{swizzle} = ({part})({value}); }}"""
    run = run_kernel(source, 1, 1, Buffer(np.zeros(8, "i4"), readable=False), 39)
    assert run.kinds == []
    assert run.arrays[0].tolist() == [39 if lane in lanes else 0 for lane in range(8)]


@pytest.mark.parametrize(
    ("operator", "kinds"),
    [("=", ["out-of-bounds-write"]), ("+=", ["out-of-bounds-read", "out-of-bounds-write"])],
)
def test_a_swizzled_store_out_of_bounds_is_a_read_only_if_it_is_compound(operator, kinds):
    source = f"kernel void k(global int2 *out) {{ out[1].yx {operator} (int2)(39); }}"
    assert run_kernel(source, 1, 1, np.zeros(2, "i4")).kinds == kinds
