"""PoCL, the runtime that results are compared with."""

from pathlib import Path

from suites.model import SuiteError

ICD = Path("/etc/OpenCL/vendors/pocl.icd")


def require() -> None:
    if not ICD.exists():
        raise SuiteError("PoCL is not installed (Debian package pocl-opencl-icd)")
