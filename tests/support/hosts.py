"""Builds host programs with the system's compiler and OpenCL loader."""

import subprocess
from pathlib import Path

from support.tools import missing, needs


def build_c_host(source, folder, *flags, name="host"):
    """`source` is a Path, or C text that is saved as FOLDER/NAME.c. Returns FOLDER/NAME."""
    compiler = needs("cc")
    if not Path("/usr/include/CL/cl.h").exists():
        missing("OpenCL's headers and loader (Debian package ocl-icd-opencl-dev)")
    if isinstance(source, str):
        text, source = source, Path(folder, f"{name}.c")
        source.write_text(text)
    program = Path(folder, name)
    options = ["-g", "-DCL_TARGET_OPENCL_VERSION=300", "-Wno-deprecated-declarations", "-pthread"]
    command = [compiler, *options, source, "-o", program, "-lOpenCL", "-lm", *flags]
    built = subprocess.run(command, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return program
