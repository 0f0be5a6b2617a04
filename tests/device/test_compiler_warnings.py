"""The compiler's warnings that predict a failure elsewhere become findings."""

import sys

from support import check

SOURCE = """#include "helper.h"
int *leak(void) { int kept = 1; return &kept; }
kernel void k(global int *data) {
    int address = data;
    int rounded = 2.5f, twice = rounded++ + rounded++;
    data[0] == 1;
}
"""
HOST = """import sys, warnings, pyopencl as cl
warnings.simplefilter("ignore")
context = cl.create_some_context(interactive=False)
for _ in range(2):
    cl.Program(context, open("warned.cl").read()).build(["-I", "."])
"""


def test_each_is_shown_once_at_its_line_and_style_is_left_out(tmp_path):
    (tmp_path / "helper.h").write_text("int sign_of(int x) { if (x) return 1; }\n")
    (tmp_path / "warned.cl").write_text(SOURCE)
    run = check(sys.executable, "-c", HOST, cwd=tmp_path)
    assert run.returncode == 0 and set(run.kinds) == {"compiler-warning"}
    found = [
        (f["details"]["cause"], f["stack"][0]["text"].split()[1], f["count"]) for f in run.findings
    ]
    assert found == [
        ("return-type", "sign_of(int", 1),
        ("return-stack-address", "*leak(void)", 1),
        ("int-conversion", "address", 1),
        ("unsequenced", "rounded", 1),
    ]
    assert not check(
        sys.executable, "-c", HOST, flags=["--checks", "all,-values"], cwd=tmp_path
    ).findings
