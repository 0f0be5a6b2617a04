"""Random kernels give the same bits unchecked, checked, unoptimised and on PoCL."""

import json
import os
import subprocess
import sys

import numpy as np
from support import needs_module, pocl_runtime, vendors_folder
from support.kernels import run_kernel
from support.random_programs import GROUP, ITEMS, program

SEEDS = range(int(os.environ.get("CLSCOPE_TEST_SEEDS", "5")))
INPUT = np.random.default_rng(0).integers(0, 2**32, ITEMS, dtype="u4")
FORMS = ({"checks": (), "specialise": "always"}, {"specialise": "always"}, {}, {"debug": True})
HOST = f"""
import json, sys, numpy as np, pyopencl as cl, pyopencl.array as array
queue = cl.CommandQueue(cl.create_some_context(False))
sources, data = json.load(sys.stdin)
for source in sources:
    out, given = array.zeros(queue, {4 * ITEMS}, "u4"), array.to_device(queue, np.array(data, "u4"))
    kernel = cl.Program(queue.context, source).build("-w").random
    kernel(queue, [{ITEMS}], [{GROUP}], out.data, given.data, np.uint32(3))
    print(out.get().tolist(), flush=True)
"""


def test_random_kernels_agree(tmp_path):
    needs_module("pyopencl")
    sources = [program(seed) for seed in SEEDS]
    settings = {"OCL_ICD_VENDORS": str(vendors_folder(tmp_path, pocl_runtime()))}
    request = json.dumps([sources, INPUT.tolist()])
    host = subprocess.run(
        [sys.executable, "-c", HOST],
        input=request,
        env=os.environ | settings,
        text=True,
        capture_output=True,
        check=True,
        timeout=60 * len(sources),
    )
    for source, expected in zip(sources, host.stdout.splitlines(), strict=True):
        for form in FORMS:
            run = run_kernel(source, ITEMS, GROUP, np.zeros(4 * ITEMS, "u4"), INPUT, 3, **form)
            assert run.findings == [], source
            assert run.arrays[0].tolist() == json.loads(expected), (form, source)
