"""Builtins at the arguments for which the obvious C is undefined.

A machine instruction gives some value there, but an optimiser that knows the arguments makes poison
of it, and then folds a comparison or an index to anything. So each call is made twice: with
constants, and with the same bits read from memory, which the other tests hold to their references.
"""

import itertools
import re

import numpy as np
import pytest
from compiler.builtins.calls import INTEGERS, REALS, TYPES
from compiler.builtins.running import run_kernel

INTEGER_CALLS = (
    *("abs(a)", "clz(a)", "ctz(a)", "popcount(a)", "abs_diff(a, b)", "add_sat(a, b)"),
    *("sub_sat(a, b)", "hadd(a, b)", "rhadd(a, b)", "rotate(a, b)", "mul_hi(a, b)"),
    *("mad_hi(a, b, a)", "mad_sat(a, b, a)", "convert_half_rtz(a)", "convert_float_rtp(a)"),
    "shuffle((long4)(1, 2, 3, 4), (ulong2)(a, b)).x",
    "shuffle2((uchar2)(1, 2), (uchar2)(3, 4), (uchar2)(a, b)).y",
)
REAL_CALLS = (
    *("convert_char(a)", "convert_uint(a)", "convert_int_rtn(a)", "convert_ulong_sat_rte(a)"),
    *("convert_long3_rtp(($3)a).z", "convert_half_rtn(a)", "ilogb(a)", "logb(a)"),
    *("nextafter(a, b)", "(remquo(a, b, &n), n)", "(frexp(a, &n), n)", "(lgamma_r(a, &n), n)"),
    *("ldexp(a, INT_MAX)", "ldexp(a, INT_MIN)", "pown(a, INT_MIN)", "rootn(a, INT_MIN)"),
    *("rootn(a, 0)", "fabs(sin(a)) <= 1", "fabs(cospi(a)) <= 1", "exp(a) > 1", "log2(a) > 1"),
)


def extremes(name):
    dtype = TYPES[name]
    if name in INTEGERS:
        info = np.iinfo(dtype)
        return np.array(sorted({info.min, 0, info.bits, info.max, info.min and -1}), dtype)
    info = np.finfo(dtype)
    return np.array([np.nan, -np.nan, np.inf, -info.max, info.smallest_subnormal, 0], dtype)


def calls_for(name):
    if name in REALS:
        return [call.replace("$", name) for call in REAL_CALLS]
    calls = list(INTEGER_CALLS)
    if name in ("int", "uint"):
        calls += ["mul24(a, b)", "mad24(a, b, a)"]
    if "long" not in name:
        calls.append(f"upsample(a, (u{name.removeprefix('u')})b)")
    return calls


@pytest.mark.parametrize("name", TYPES)
def test_the_optimiser_gives_the_same_results(name):
    values = extremes(name)
    bits = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}[values.itemsize]
    constants = [f"as_{name}(({bits}){word}UL)" for word in values.view(f"u{values.itemsize}")]
    cases, statements = [], []
    for call in calls_for(name):
        seconds = range(len(values) if re.search(r"\bb\b", call) else 1)
        for first, second in itertools.product(range(len(values)), seconds):
            statements.append(
                f"a = in[{first}]; b = in[{second}]; {{ __auto_type computed = {call};"
                f"a = {constants[first]}; b = {constants[second]}; __auto_type folded = {call};"
                "bool agree = folded == computed || (folded != folded && computed != computed);"
                f"out[{2 * len(cases)} + agree] = 1; }}"
            )
            cases.append(f"{call} of {values[first]} and {values[second]}")
    body = "\n".join(statements)
    source = f"""
        #pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void test(global {name} *in, global char *out) {{ {name} a, b; int n; {body} }}
        """
    _, output = run_kernel(source, [values.tobytes(), bytes(2 * len(cases))], 1, "-cl-std=CL3.0")
    marks = np.frombuffer(output, np.int8).reshape(-1, 2).tolist()
    assert [case for case, mark in zip(cases, marks, strict=True) if mark != [0, 1]] == []
