"""The cases as a user meets them: a PyOpenCL host under `clscope check`. One of each kind."""

import sys
from pathlib import Path

import pytest
from support import check, needs_module
from support.kernels import Case

FOLDER = Path(__file__).parents[2] / "cases"
BY_KIND = {case.expected: case for case in map(Case, sorted(FOLDER.glob("*.cl")))}
BUILD_ERROR = 4
WARNINGS = ("conversion-overflow", "not-a-number")


@pytest.mark.parametrize("kind", BY_KIND)
def test_case(kind):
    needs_module("pyopencl")
    case = BY_KIND[kind]
    flags = " ".join(case.header.get("flags", ())).split()
    run = check(sys.executable, FOLDER / "run_case.py", case.path, flags=flags)
    if kind == "build-error":
        assert run.returncode == BUILD_ERROR
        assert f"{case.path.name}:{min(case.marked)}:" in run.stderr
    elif kind == "clean":
        assert (run.returncode, run.kinds, run.saved["launches"]) == (0, [], 1)
    else:
        frame = run.findings[0]["stack"][0]
        assert (run.returncode, run.kinds) == (int(kind not in WARNINGS), [kind])
        assert Path(frame["file"]).name == case.path.name
        assert frame["line"] in case.marked
