"""Evaluates many builtins over arrays in one kernel, and compares them with references."""

import zlib
from dataclasses import dataclass

import numpy as np
from compiler.builtins.running import run_kernel

INTEGERS = {
    "char": np.int8,
    "uchar": np.uint8,
    "short": np.int16,
    "ushort": np.uint16,
    "int": np.int32,
    "uint": np.uint32,
    "long": np.int64,
    "ulong": np.uint64,
}
REALS = {"half": np.float16, "float": np.float32, "double": np.float64}
TYPES = INTEGERS | REALS
NAMES = {np.dtype(dtype): name for name, dtype in TYPES.items()}
VECTOR_WIDTHS = (2, 3, 4, 8, 16)
EXACT = np.longdouble
"""x87's 64-bit significand holds every long, and leaves 11 bits to judge a double by."""


@dataclass
class Call:
    """`expression` uses a, b and c. An array has a row for each call and a column for each lane."""

    expression: str
    arguments: list
    result: type
    expected: np.ndarray
    ulps: float = 0
    """Beyond this, zeros must have the right sign and NaNs must be NaNs."""
    slack: object = 0
    """An absolute error that is allowed too."""
    setup: str = ""


def type_name(dtype, width=1):
    return NAMES[np.dtype(dtype)] + (str(width) if width > 1 else "")


def widths_for(*key):
    """Scalars, and one vector width that varies with the key. Templates are alike for the rest."""
    return 1, VECTOR_WIDTHS[zlib.crc32(repr(key).encode()) % len(VECTOR_WIDTHS)]


def in_lanes(values, width):
    values = np.asarray(values)
    return np.resize(values, (-(-values.size // width), width))


def lanewise(expression, arguments, result, expected, width, **more):
    """A Call from flat arrays."""
    if np.ndim(more.get("slack")):
        more["slack"] = in_lanes(more["slack"], width)
    arguments = [in_lanes(argument, width) for argument in arguments]
    return Call(expression, arguments, result, in_lanes(expected, width), **more)


def combinations(*arrays):
    return [grid.ravel() for grid in np.meshgrid(*arrays, indexing="ij")]


def integer_edges(dtype, count=12):
    info = np.iinfo(dtype)
    near = (info.min, info.max, 0, info.max // 2, 1 << (info.bits // 2))
    edges = {value + step for value in near for step in (-1, 0, 1)}
    random = np.random.default_rng(1).integers(info.min, info.max, count, dtype, endpoint=True)
    return np.concatenate(
        [np.array(sorted(v for v in edges if info.min <= v <= info.max), dtype), random]
    )


def real_edges(dtype):
    info = np.finfo(dtype)
    whole = 2.0**info.nmant
    limits = [info.smallest_subnormal, info.smallest_normal, info.max, np.inf, 1 - info.epsneg]
    values = np.array([0, 0.25, 0.5, 1, 1.5, 2, 2.5, 3, np.pi, whole - 0.5, whole + 1, *limits])
    return np.concatenate([values, -values, [np.nan]]).astype(dtype)


def real_samples(dtype, count, seed=1):
    """A third each of any bit pattern, of moderate sizes, and of numbers below 1."""
    generator = np.random.default_rng(seed)
    patterns = np.frombuffer(generator.bytes(count // 3 * np.dtype(dtype).itemsize), dtype)
    moderate = generator.uniform(-1, 1, count // 3) * generator.choice([4, 20, 110], count // 3)
    small = generator.uniform(-1, 1, count // 3)
    return np.concatenate([patterns[~np.isnan(patterns)], moderate, small]).astype(dtype)


def assert_calls(calls, options=""):
    results = evaluate(calls, options)
    failures = [text for pair in zip(calls, results, strict=True) if (text := _failure(*pair))]
    assert not failures, "\n".join([f"{len(failures)} calls are wrong:", *failures[:40]])


def evaluate(calls, options=""):
    inputs, size, functions, places = bytearray(), 0, [], []
    for number, call in enumerate(calls):
        loads = ""
        for name, argument in zip("abc", call.arguments, strict=False):
            type_ = type_name(argument.dtype, argument.shape[1])
            loads += f"{type_} {name} = ((global {type_} *)(in + {len(inputs)}))[i]; "
            inputs += _padded(argument).tobytes()
            inputs += bytes(-len(inputs) % 128)
        place = _padded(np.zeros(call.expected.shape, call.result))
        target = f"((global {type_name(call.result, call.expected.shape[1])} *)(out + {size}))[i]"
        functions.append(
            f"__attribute__((noinline)) void call{number}(global char *in, global char *out, int i)"
            f"{{ if (i < {len(place)}) {{ {loads}{call.setup} {target} = {call.expression}; }} }}\n"
        )
        places.append((size, place))
        size += place.nbytes + -place.nbytes % 128
    body = "".join(f"call{number}(in, out, i);\n" for number in range(len(calls)))
    source = f"""
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        {"".join(functions)}
        kernel void test(global char *in, global char *out) {{ int i = get_global_id(0); {body} }}
        """
    count = max(len(call.expected) for call in calls)
    _, output = run_kernel(source, [bytes(inputs), bytes(size)], count, f"-cl-std=CL3.0 {options}")
    return [
        np.frombuffer(output, place.dtype, place.size, offset).reshape(place.shape)[
            :, : call.expected.shape[1]
        ]
        for call, (offset, place) in zip(calls, places, strict=True)
    ]


def _padded(array):
    return np.pad(array, ((0, 0), (0, 1))) if array.shape[1] == 3 else array


@np.errstate(all="ignore")
def _wrong(call, actual):
    if np.issubdtype(call.result, np.integer):
        return actual != call.expected.astype(call.result)
    info, exact = np.finfo(call.result), call.expected.astype(EXACT)
    rounded = call.expected.astype(call.result)
    same = (actual == rounded) & (np.signbit(actual) == np.signbit(rounded))
    same |= np.isnan(actual) & np.isnan(rounded)
    exponent = np.clip(np.frexp(exact)[1] - 1, info.minexp, info.maxexp - 1)
    ulp = np.where(exact != 0, np.ldexp(EXACT(1), exponent - info.nmant), 0)
    allowed = call.ulps * ulp + call.slack
    beyond_max = np.ldexp(EXACT(1), info.maxexp)
    error = abs(np.clip(actual.astype(EXACT), -beyond_max, beyond_max) - exact)
    return ~(same | ((error <= allowed) & (allowed > 0) & np.isfinite(exact)))


def _failure(call, actual):
    wrong = np.argwhere(_wrong(call, actual))
    if not len(wrong):
        return None
    row, lane = wrong[0]
    given = ", ".join(f"({type_name(a.dtype, a.shape[1])}){a[row]}" for a in call.arguments)
    return (
        f"{call.setup} {call.expression} of {given}: lane {lane} is {actual[row, lane]!r}, "
        f"not {call.expected[row, lane]!r} ({len(wrong)} of {actual.size} are wrong)"
    )
