import numpy as np
import pytest
from support.kernels import Buffer, run_kernel

PRELUDE = """
#define L CLK_LOCAL_MEM_FENCE
#define G CLK_GLOBAL_MEM_FENCE
#define HERE
"""
HEAD = """kernel void k(global int *a, global int *b, global int *fresh, int n) {
int i = get_global_id(0), l = get_local_id(0), group = get_group_id(0);
"""


def _source(text):
    before, _, body = text.rpartition("---")
    return PRELUDE + before + HEAD + body + "\n}"


@pytest.fixture(params=[{"specialise": "always"}, {"debug": True}], ids=["optimised", "debug"])
def run_snippet(request):
    """Runs a kernel body on two groups of 8.

    `a` holds 0 to 63, `b` 64 zeros and `fresh` 64 uninitialized ints; `n` is 4. What comes before
    a line of `---` goes before the kernel.
    """

    def run(text, size=16, local=8, **settings):
        buffers = np.arange(64, dtype="i4"), np.zeros(64, "i4"), Buffer(64)
        settings = request.param | settings
        return run_kernel(_source(text), size, local, *buffers, 4, name="k", **settings)

    return run


@pytest.fixture
def snippet(run_snippet):
    """Like `run_snippet`, and checks the kinds found and the `HERE` lines."""

    def run(text, *kinds, **settings):
        result = run_snippet(text, **settings)
        assert result.kinds == sorted(kinds), [(f.message, f.label) for f in result.findings]
        lines = enumerate(_source(text).split("\n"), 1)
        assert {n for n, line in lines if "HERE" in line and "#define" not in line} <= result.lines
        return result

    return run
