import numpy as np
import pytest
from compiler.builtins.calls import (
    EXACT,
    INTEGERS,
    REALS,
    TYPES,
    assert_calls,
    integer_edges,
    lanewise,
    real_edges,
    real_samples,
    type_name,
    widths_for,
)
from compiler.builtins.running import run_kernel

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

TO_WHOLE = {"": np.trunc, "_rte": np.rint, "_rtz": np.trunc, "_rtp": np.ceil, "_rtn": np.floor}
POWERS = (7, 8, 11, 15, 16, 24, 31, 32, 53, 63, 64)


def samples(dtype):
    """Values beside every type's limits, and beside the ties of every real type."""
    near = [sign * 2**p + step for p in POWERS for sign in (1, -1) for step in range(-3, 4)]
    near += [65504, 65505, 65519, 65520, -65520, 2**62 + 2**38, 2**62 + 2**38 + 1]
    if np.issubdtype(dtype, np.integer):
        info = np.iinfo(dtype)
        inside = np.array([value for value in near if info.min <= value <= info.max], dtype)
        return np.concatenate([integer_edges(dtype, 60), inside])
    ties = [1 + 2.0**-11, 1 + 3 * 2.0**-11, 1 + 2.0**-24, 2.0**-25, 2.0**-150, 2.0**128]
    values = np.array([*map(float, near), *ties, *(-tie for tie in ties)]).astype(dtype)
    beside = [np.nextafter(values, dtype(limit)) for limit in (np.inf, -np.inf)]
    return np.concatenate([real_edges(dtype), real_samples(dtype, 150), values, *beside])


def to_real(values, dtype, rounding):
    exact, info = values.astype(EXACT), np.finfo(dtype)
    unit = np.ldexp(EXACT(1), np.maximum(np.frexp(exact)[1] - 1, info.minexp) - info.nmant)
    rounded = TO_WHOLE[rounding or "_rte"](exact / unit) * unit
    lowest = -info.max if rounding in ("_rtz", "_rtp") else -np.inf
    highest = info.max if rounding in ("_rtz", "_rtn") else np.inf
    return np.where(np.isfinite(exact), np.clip(rounded, lowest, highest), exact).astype(dtype)


def saturated(values, dtype, rounding):
    whole, info = TO_WHOLE[rounding](values.astype(EXACT)), np.iinfo(dtype)
    return np.clip(np.where(np.isnan(whole), 0, whole), info.min, info.max).astype(dtype)


def conversions(source, target):
    """Suffixes and results. Without `_sat`, this device saturates reals and wraps integers."""
    values = samples(source)
    if target in REALS.values():
        return [(rounding, to_real(values, target, rounding)) for rounding in TO_WHOLE]
    if source in INTEGERS.values():
        return [("", values.astype(target)), ("_sat_rtp", saturated(values, target, ""))]
    suffixes = ("", "_sat", "_sat_rte", "_rtz", "_sat_rtp", "_rtn")
    return [(s, saturated(values, target, s.removeprefix("_sat"))) for s in suffixes]


@pytest.mark.parametrize("source", TYPES.values())
def test_conversions_round_and_saturate(source):
    values = samples(source)
    calls = [
        lanewise(f"convert_{type_name(target, width)}{suffix}(a)", [values], target, result, width)
        for target in TYPES.values()
        for suffix, result in conversions(source, target)
        for width in widths_for(source, target, suffix)
    ]
    assert_calls(calls)


def half_accesses():
    """The suffix of each family, its width and the halves between two of its vectors."""
    for width in (1, 2, 3, 4, 8, 16):
        yield f"_{type_name(np.float16, width)}", width, width
        if width > 1:
            yield f"a_half{width}", width, 4 if width == 3 else width


def test_half_loads_read_every_half_from_their_own_places():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    families, count = list(half_accesses()), 2**12 - 1
    body = ""
    for number, (suffix, width, _) in enumerate(families):
        value = f"vload{suffix}(i, in + {int(suffix.startswith('_'))})"
        place = f"out + {number * 2**16}"
        body += f"vstore{width}({value}, i, {place});" if width > 1 else f"({place})[i] = {value};"
    parameters = "global half *in, global float *out"
    source = f"kernel void test({parameters}) {{ int i = get_global_id(0); {body} }}"
    _, output = run_kernel(source, [halves.tobytes(), bytes(len(families) * 2**18)], count)
    results = np.frombuffer(output, np.float32).reshape(len(families), -1)
    for (suffix, width, stride), result in zip(families, results, strict=True):
        places = np.arange(count)[:, None] * stride + np.arange(width) + suffix.startswith("_")
        np.testing.assert_array_equal(result[: places.size], halves[places.ravel()], suffix)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_half_stores_round_and_touch_only_their_own_places(dtype):
    count, untouched = 600, 0x1234
    values, room = np.resize(samples(dtype), count * 16), count * 16 + 16
    families = [(*family, rounding) for family in half_accesses() for rounding in TO_WHOLE]
    body = ""
    for number, (suffix, width, _, rounding) in enumerate(families):
        value = f"vload{width}(i, in)" if width > 1 else "in[i]"
        start = number * room + suffix.startswith("_")
        body += f"vstore{suffix}{rounding}({value}, i, out + {start});"
    parameters = f"global {type_name(dtype)} *in, global half *out"
    source = f"kernel void test({parameters}) {{ int i = get_global_id(0); {body} }}"
    blank = np.full((len(families), room), untouched, np.uint16).view(np.float16)
    _, output = run_kernel(source, [values.tobytes(), blank.tobytes()], count)
    results = np.frombuffer(output, np.float16).reshape(blank.shape)
    for family, result, expected in zip(families, results, blank, strict=True):
        suffix, width, stride, rounding = family
        places = np.arange(count)[:, None] * stride + np.arange(width) + suffix.startswith("_")
        expected[places.ravel()] = to_real(values[: places.size], np.float16, rounding)
        np.testing.assert_array_equal(result, expected, suffix + rounding)
