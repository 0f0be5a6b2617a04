"""Outside tools. A test that lacks one skips and names it; in CI, conftest.py fails any skip."""

import importlib.util
import os
import shutil
import sys
from pathlib import Path

import pytest

DEBIAN_PACKAGES = {
    "addr2line": "binutils",
    "cc": "gcc",
    "spirv-as": "spirv-tools",
    "dot": "graphviz",
    "gprof": "binutils",
    "mpirun": "openmpi-bin",
    "objdump": "binutils",
    "oclgrind-kernel": "oclgrind",
    "spirv-val": "spirv-tools",
}


def missing(what):
    pytest.skip(f"needs {what}")


def needs(program, package=None):
    """The path of a program. Call it inside a test or a fixture."""
    package = package or DEBIAN_PACKAGES.get(program, program)
    return shutil.which(program) or missing(f"`{program}` (Debian package {package})")


def needs_module(name):
    if importlib.util.find_spec(name) is None:
        missing(f"the Python package {name}")


def pocl_runtime():
    """The name of PoCL's library."""
    icd = Path("/etc/OpenCL/vendors/pocl.icd")
    return icd.read_text().strip() if icd.exists() else missing("PoCL (Debian: pocl-opencl-icd)")


def intel_runtime():
    """The path of Intel's CPU runtime, in this environment or the one in $INTEL_OPENCL_PREFIX."""
    library = Path(os.environ.get("INTEL_OPENCL_PREFIX", sys.prefix), "lib", "libintelocl.so")
    if not library.exists():
        missing("Intel's CPU runtime (pip install intel-opencl-rt intel-cmplr-lib-rt)")
    return str(library)


def vendors_folder(folder, *libraries):
    """Makes a folder for $OCL_ICD_VENDORS that offers just these runtimes."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, library in enumerate(libraries):
        (folder / f"{number}.icd").write_text(f"{library}\n")
    return f"{folder}/"
