"""The help of a finding fits what the launch did."""

import numpy as np
import pytest
from support.kernels import Buffer, run_kernel

from clscope.executor.launch import LocalArgument

OWN = "kernel void k(global int *a) { a[get_global_id(0)] = 1; %s }"
TILE = "kernel void k(local int *t) { t[get_local_id(0)] = 1; }"
CASES = {
    "rounded up": (OWN % "", np.zeros(13, "i4"), "16 work-items for 13 elements: let the extra"),
    "no barrier to miss": (OWN % "", np.zeros(13, "i4"), "return early"),
    "a barrier to miss": (OWN % "barrier(0);", np.zeros(13, "i4"), "skip the access"),
    "elements for bytes": (OWN % "", np.zeros(16, "u1"), "multiply it by sizeof(int)"),
    "local elements for bytes": (TILE, LocalArgument(8), "clSetKernelArg takes a size in bytes"),
    "small local": (TILE, LocalArgument(16), "more bytes in clSetKernelArg"),
    "another type": (
        "kernel void k(global float3 *a) { a[get_global_id(0)] = 1; }",
        np.zeros(15 * 3, "f4"),
        "takes 16 bytes in a kernel",
    ),
    "a vector's tail": (
        "kernel void k(global int *a) { vstore4((int4)1, get_global_id(0), a); }",
        np.zeros(62, "i4"),
        "the last elements one at a time",
    ),
    "negative": (
        "kernel void k(global int *a) { a[(int)get_global_id(0) - 1] = 1; }",
        np.zeros(16, "i4"),
        "from going below 0",
    ),
    "another index": (
        "kernel void k(global int *a) { a[2 * get_global_id(0)] = 1; }",
        np.zeros(14, "i4"),
        "keep the index inside `a`",
    ),
    "misaligned atomic": (
        "kernel void k(global char *a) { atomic_inc((global int *)(a + 1)); }",
        np.zeros(16, "i4"),
        "keep the offset a multiple of 4.",
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_cure(name):
    source, argument, cure = CASES[name]
    (finding,) = run_kernel(source, 16, 8, argument).findings
    assert cure in finding.help + "."


def test_a_buffers_flags():
    buffer = Buffer(np.zeros(16, "i4"), writable=False)
    (finding,) = run_kernel(OWN % "", 16, 8, buffer).findings
    assert "CL_MEM_READ_WRITE" in finding.help
