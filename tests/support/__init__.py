"""Helpers that tests of every layer share."""

from support.commands import CLSCOPE, Checked, check, clscope
from support.hosts import build_c_host
from support.tools import intel_runtime, missing, needs, needs_module, pocl_runtime, vendors_folder

__all__ = [
    "CLSCOPE",
    "Checked",
    "build_c_host",
    "check",
    "clscope",
    "intel_runtime",
    "missing",
    "needs",
    "needs_module",
    "pocl_runtime",
    "vendors_folder",
]
