"""An ordinary test. It passes with both bugs in the kernel. Try: pytest --clscope"""

import runpy
from pathlib import Path


def test_a_ramp_is_unchanged():
    program = runpy.run_path(str(Path(__file__).with_name("smooth.py")))
    assert program["smoothed"][100] == 100
