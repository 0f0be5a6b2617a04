"""Writes sessions for tests, and plans them in this process."""

from clscope.sessions import formats
from clscope.sessions.outputs import saving
from clscope.sessions.plan import planning

ADD = """
__kernel void Add_1D(__global const float *a, __global const float *b, __global float *c, int n)
{
    int i = get_global_id(0);
    if (i < n) c[i] = a[i] + b[i];
}
"""

ADD_SESSION = """\
format = 1
source = "kernel.cl"

[variables]
a = { count = 64, range = { start = 0, step = 0.5 } }
b = { count = 64, fill = 2 }
c = { count = 64 }

[configurations.add]
kernel = "Add_1D"
global = 64
local = 32
arguments = { n = 64 }
expected.c = { range = { start = 2, step = 0.5 } }
"""


def write_session(folder, text=ADD_SESSION, source=ADD):
    (folder / "kernel.cl").write_text(source)
    (folder / "session.toml").write_text(text)
    return folder / "session.toml"


def inputs_of(path):
    """The first trial, and the arrays that its buffers start as."""
    with planning.planned(formats.load(path)) as plan:
        trial = plan.trials[0]
        memory = trial.memory.items()
        return trial, {name: saving.as_array(b, plan.data(trial, name)) for name, b in memory}
