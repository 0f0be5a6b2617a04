"""The tables that were written from the specification, against Khronos's headers."""

import re
import subprocess
from pathlib import Path

import pytest
from support import build_c_host, missing

from clscope.native import constants
from clscope.native.api import dispatch_slots, entry_points

HEADERS = Path("/usr/include/CL")
NOT_IN_3_0 = ("clGetKernelSuggestedLocalWorkSize", "clUnknownFunction", "clscopeNotice")
SIZES = {"u32": 4, "i32": 4}


@pytest.fixture(autouse=True)
def _headers():
    if not (HEADERS / "cl_icd.h").exists():
        missing("OpenCL's headers (Debian package opencl-headers)")


def compiles(tmp_path, assertions):
    lines = [f'_Static_assert({text}, "{text}");' for text in assertions]
    source = "\n".join(["#include <stddef.h>", "#include <CL/cl_icd.h>", *lines, "int main() {}"])
    return subprocess.run([build_c_host(source, tmp_path)]).returncode == 0


def test_constants(tmp_path):
    values = {name: value for name, value in vars(constants).items() if isinstance(value, int)}
    assert compiles(tmp_path, [f"CL_{name} == {value}" for name, value in values.items()])


def test_each_entry_point_is_in_its_slot(tmp_path):
    slots = [name for name in dispatch_slots() if name not in NOT_IN_3_0]
    places = [f"offsetof(cl_icd_dispatch, {n}) == {8 * i}" for i, n in enumerate(slots) if n]
    assert compiles(tmp_path, [*places, f"sizeof(cl_icd_dispatch) >= {8 * len(slots)}"])


def test_parameters_have_the_count_and_sizes_of_the_prototypes(tmp_path):
    text = "".join(path.read_text() for path in HEADERS.glob("cl*.h"))
    text = re.sub(r"/\*.*?\*/", "", text, flags=re.DOTALL)
    text = re.sub(r"\(\s*CL_CALLBACK[^)]*\)\s*\([^)]*\)", "* callback", text)
    assertions = []
    for entry in entry_points():
        if entry.name in NOT_IN_3_0:
            continue
        declared = re.search(rf"CL_API_CALL\s+{entry.name}\s*\(([^)]*)\)", text)[1]
        theirs = [] if declared.strip() == "void" else declared.split(",")
        assert len(theirs) == len(entry.parameters) + entry.has_errcode, entry.name
        for ours, declaration in zip(entry.parameters, theirs, strict=False):
            kind = "void *" if re.search(r"[*\[]", declaration) else declaration.split()[-2]
            size = 8 if ours.bound else SIZES.get(ours.type, 8)
            assertions.append(f"sizeof({kind}) == {size} /* {entry.name} {ours.name} */")
    assert compiles(tmp_path, assertions)
