"""Code that was specialised for one launch must never run another that it does not fit."""

from pathlib import Path

import numpy as np
import pytest
from support.kernels import Buffer

from clscope.compiler.build import build
from clscope.executor.engine import Executor
from clscope.executor.launch import Launch
from clscope.settings import Settings

ITEMS = 1 << 16
SOURCE = b"""kernel void k(global int *out, global const int *in, int shift, int stride) {
    int i = get_global_id(0); out[i * stride] = in[i + shift]; }"""


@pytest.mark.parametrize("specialise", ["auto", "always"])
def test_each_launch_is_checked_for_its_own_arguments(specialise):
    settings, findings = Settings(specialise=specialise), []
    program, executor = build(SOURCE, "", Path.cwd(), settings), Executor(settings, findings.append)
    out, data, short = (Buffer(np.arange(n, dtype="i4")) for n in (ITEMS, ITEMS, ITEMS - 1))
    launches = [
        (data, 0, 1, []),
        (data, 1, 1, ["out-of-bounds-read"]),
        (data, 0, 1, []),
        (data, 0, 0, ["data-race"]),
        (short, 0, 1, ["out-of-bounds-read"]),
        (Buffer(ITEMS), 0, 1, ["uninitialized"]),
        (data, 0, 1, []),
        (data, -1, 1, ["out-of-bounds-read"]),
    ]
    for source, shift, stride, expected in launches:
        arguments = out.argument, source.argument, *(np.int32(n).tobytes() for n in (shift, stride))
        executor.run(Launch(program, program.kernels["k"], arguments, (ITEMS,), (64,), (0,)))
        assert [finding.kind for finding in findings] == expected
        findings.clear()


WRAPPING = b"""typedef struct { uint state; } Random;
    kernel void k(global uint *out, uint seed) {
        Random random; random.state = seed * seed;
        int bins[512] = {0};
        bins[random.state >> 22] = 1;
        out[get_global_id(0)] = (random.state >> 22) + bins[get_global_id(0) % 512]; }"""


def test_no_proof_outlives_an_argument_that_reaches_an_index_only_through_memory():
    settings, findings = Settings(), []
    program = build(WRAPPING, "", Path.cwd(), settings)
    executor, out = Executor(settings, findings.append), Buffer(ITEMS)
    for seed, expected in [(1, []), (46400, ["out-of-bounds-write"]), (2, [])]:
        arguments = out.argument, np.uint32(seed).tobytes()
        executor.run(Launch(program, program.kernels["k"], arguments, (ITEMS,), (64,), (0,)))
        assert [finding.kind for finding in findings] == expected
        assert out.array[1] == seed * seed >> 22
        findings.clear()
