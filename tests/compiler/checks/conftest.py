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


@pytest.fixture(params=[{"specialise": "always"}, {"debug": True}], ids=["optimised", "debug"])
def snippet(request):
    """Runs a kernel body on two groups of 8, and checks the kinds found and the `HERE` lines.

    `a` holds 0 to 63, `b` 64 zeros and `fresh` 64 uninitialized ints; `n` is 4. What comes before
    a line of `---` goes before the kernel.
    """

    def run(text, *kinds, size=16, local=8, **settings):
        before, _, body = text.rpartition("---")
        source = PRELUDE + before + HEAD + body + "\n}"
        buffers = np.arange(64, dtype="i4"), np.zeros(64, "i4"), Buffer(64)
        result = run_kernel(source, size, local, *buffers, 4, name="k", **request.param | settings)
        assert result.kinds == sorted(kinds), [(f.message, f.label) for f in result.findings]
        lines = enumerate(source.split("\n"), 1)
        assert {n for n, line in lines if "HERE" in line and "#define" not in line} <= result.lines
        return result

    return run
